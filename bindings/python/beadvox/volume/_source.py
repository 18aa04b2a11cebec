"""An operation's input, and the choice of its device."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .. import _native
from .._arrays import AnyArray, as_array, borrow, empty_like, gpu_of, on_host, whole_numbers
from .._devices import GPU_FAILURES, is_automatic, open_device, warn_of_cpu
from .._errors import InputError

PerAxis: TypeAlias = float | Sequence[float]
Lengths: TypeAlias = int | Sequence[int]
Result = TypeVar("Result")

FLOAT = ("float32",)
# With "auto", a GPU gets the volumes of at least this many voxels. Smaller ones do not repay its start and the upload.
NEVER = math.inf
LARGE = 1 << 26
MEDIUM = 1 << 22
SMALL = 1 << 17


class Source:
    """A volume or an image, which the native half always sees with three axes."""

    def __init__(self, values: AnyArray, device: str, spacing: PerAxis = 1.0, name: str = "volume") -> None:
        self.array = as_array(values, name)
        self.shape: tuple[int, ...] = tuple(self.array.shape)
        if len(self.shape) not in (2, 3) or 0 in self.shape:
            raise InputError(f"{name} must have two or three axes and some voxels, but has the shape {self.shape}")
        self._device = _native.Device.resolve(device)
        self._gpu = gpu_of(self.array)
        if self._gpu is not None and device != "auto" and self._device != self._gpu:
            raise InputError(f"{name} is on {self._gpu}, but the device is {device}")
        self.spacing = self.per_axis(spacing, "spacing", None)

    def per_axis(self, values: PerAxis, name: str, of_depth: float | None) -> list[Any]:
        """A value for z, y and x. An image's z gets `of_depth`, or with None that of y."""
        array = on_host(values, name)
        if array.shape not in ((), (len(self.shape),)):
            raise InputError(f"{name} must be one number, or one for each of the {len(self.shape)} axes")
        numbers = np.broadcast_to(array, len(self.shape)).tolist()
        return [numbers[0] if of_depth is None else of_depth] * (3 - len(numbers)) + list(numbers)

    def lengths(self, values: Lengths, name: str, lowest: int) -> list[int]:
        """As `per_axis`, for whole numbers. An image's z gets the lowest."""
        return self.per_axis(whole_numbers(values, name, lowest, 2**31 - 1).tolist(), name, lowest)

    def beside(self, values: AnyArray, name: str) -> AnyArray:
        """A second input, which must be where the first is."""
        other = as_array(values, name)
        if gpu_of(other) != self._gpu:
            raise InputError(f"{name} is on {gpu_of(other) or 'the host'}, but the other on {self._gpu or 'the host'}")
        return other

    def run(
        self,
        work: Callable[[_native.VolumeJob], Result],
        gpu_from_voxels: float,
        *,
        needs_fft: bool = False,
        types: Sequence[str] = FLOAT,
    ) -> Result:
        source = borrow(with_depth(self.array), types)

        def run_on(device: _native.Device) -> Result:
            return work(_native.VolumeJob(device, source, self.spacing))

        if self._gpu is not None or not is_automatic(self._device):
            return run_on(open_device(self._gpu or self._device))
        if math.prod(self.shape) >= gpu_from_voxels and (gpu := open_device("auto")).is_gpu:
            try:
                if needs_fft:
                    gpu.check_fft()
                return run_on(gpu)
            except GPU_FAILURES as failure:
                warn_of_cpu(gpu, failure)
        return run_on(open_device("cpu"))

    def make(
        self,
        fill: Callable[[_native.VolumeJob, _native.Array], None],
        gpu_from_voxels: float,
        *,
        needs_fft: bool = False,
        shape: Sequence[int] | None = None,
    ) -> AnyArray:
        """A new array that `fill` writes. It has the source's shape unless it is given another."""
        result = empty_like(self.array, self.shape if shape is None else shape)
        target = borrow(with_depth(result), FLOAT)
        self.run(lambda job: fill(job, target), gpu_from_voxels, needs_fft=needs_fft)
        return result

    def own_axes(self, values: Sequence[Result]) -> tuple[Result, ...]:
        """Of a value for z, y and x, those for the axes that the source has."""
        return tuple(values[-len(self.shape) :])


def with_depth(array: AnyArray) -> AnyArray:
    return array[None] if array.ndim == 2 else array
