"""Opening devices by name."""

import functools
import warnings
from dataclasses import dataclass

from . import _native
from ._cufft import load_from_wheel
from ._errors import DeviceError, Error, LimitError, OutOfMemoryError

# The failures of a GPU after which the CPU may succeed.
GPU_FAILURES = (DeviceError, LimitError, OutOfMemoryError)


@dataclass(frozen=True)
class DeviceInfo:
    """One entry of `devices`. Pass `device` to use it. `problem` says why it is not usable, if it is not."""

    device: str
    name: str
    memory_bytes: int | None
    problem: str | None


def devices() -> list[DeviceInfo]:
    """The CPU and the GPUs. If there is no GPU, an entry says why."""
    return [DeviceInfo(*listing) for listing in _native.Device.listings()]


@functools.cache
def _open_once(name: str) -> _native.Device:
    device = _native.Device(name)
    if device.is_gpu:
        load_from_wheel()
    return device


def open_device(name: str, threads: int | None = None) -> _native.Device:
    """A GPU stays open until the process ends, because starting one takes half a second."""
    device = _open_once(_native.Device.resolve(name))
    return device if threads is None else device.with_threads(threads)


def is_automatic(name: str) -> bool:
    """Whether neither the caller nor `BEADVOX_DEVICE` has named a device."""
    return _native.Device.resolve(name) == "auto"


def warn_of_cpu(gpu: _native.Device, failure: Error) -> None:
    warnings.warn(f"using the CPU, because {gpu} cannot do this job: {failure}", RuntimeWarning, stacklevel=4)
