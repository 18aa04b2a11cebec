"""Devices by name."""

import functools
from dataclasses import dataclass

from . import _native
from ._errors import InputError


@dataclass(frozen=True)
class DeviceInfo:
    """One entry of `devices`. Pass `device` to use it. `problem` says why it is not usable, if it is not."""

    device: str
    name: str
    memory_bytes: int | None
    problem: str | None


def devices() -> list[DeviceInfo]:
    """The CPU and the GPUs. If there is no GPU, an entry says why."""
    return [DeviceInfo(*listing) for listing in _native.Chooser.listings()]


@functools.cache
def _shared_chooser(name: str) -> _native.Chooser:
    return _native.Chooser(name)


def chooser_for(name: str, threads: int | None = None) -> _native.Chooser:
    """What gives work its device. A GPU stays open until the process ends, because starting one takes half a second."""
    if threads is not None and threads < 0:
        raise InputError(f"threads cannot be {threads}")
    chooser = _shared_chooser(_native.Chooser.resolve(name))
    return chooser if threads is None else chooser.with_threads(threads)
