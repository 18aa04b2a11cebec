"""The exceptions. Each is also the built-in one that a caller would expect."""


class Error(Exception):
    """Any failure of beadvox. The message names the cause."""


class InputError(Error, ValueError):
    """A setting is impossible, or the data cannot be processed."""


class LimitError(InputError):
    """The data exceed a limit of beadvox or of the GPU."""


class DeviceError(Error, RuntimeError):
    """A GPU, its driver or cuFFT is absent, or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """The memory of the host or of the GPU has run out."""


class QueueFullError(Error, RuntimeError):
    """Every slot of a pipeline is in flight."""


class FileError(Error, OSError):
    """A file cannot be read or written, or is damaged."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""
