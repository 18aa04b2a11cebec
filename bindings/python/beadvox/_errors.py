"""The exceptions and the warning. Each is also the built-in one that a caller would expect."""

import inspect
import re
import warnings
from collections.abc import Sequence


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
    """An acquisition's buffer is full, or every slot of a pipeline is in flight."""


class FileError(Error, OSError):
    """A file cannot be read or written, or is damaged."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""


class RunWarning(RuntimeWarning):
    """Something that the user should hear of, although the work goes on.

    Attributes:
        kind: Such as "cpu_takes_over", "reference_slips", "references_part", "no_table" or "odd_file".
        beads: The beads that it is about. For most kinds there are none.
    """

    def __init__(self, message: str, kind: str = "", beads: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.kind = kind
        self.beads = list(beads)


def warn(message: str, kind: str, beads: Sequence[int] = ()) -> None:
    """Issues a `RunWarning` at the line that called into the package. `kind` is spelled as in Rust."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "beadvox":
        frame, level = frame.f_back, level + 1
    warnings.warn(RunWarning(message, re.sub(r"\B([A-Z])", r"_\1", kind).lower(), beads), stacklevel=level)
