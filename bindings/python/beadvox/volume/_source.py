"""An operation's input."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .. import _native
from .._arrays import AnyArray, as_array, borrow, empty_like, gpu_of, on_host, whole_numbers
from .._devices import chooser_for
from .._errors import InputError

PerAxis: TypeAlias = float | Sequence[float]
Lengths: TypeAlias = int | Sequence[int]
Result = TypeVar("Result")

FLOAT = ("float32",)
# Measured as they are. Any other becomes the last.
MEASURED_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")


class Source:
    """A volume or an image, which the native half always sees with three axes."""

    def __init__(self, values: AnyArray, device: str, spacing: PerAxis = 1.0, name: str = "volume") -> None:
        self.array = as_array(values, name)
        self.shape: tuple[int, ...] = tuple(self.array.shape)
        if len(self.shape) not in (2, 3) or 0 in self.shape:
            raise InputError(f"{name} must have two or three axes and some voxels, but has the shape {self.shape}")
        self._device = _native.Chooser.resolve(device)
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

    def job(self, types: Sequence[str] = FLOAT) -> _native.VolumeJob:
        chooser = chooser_for(self._gpu or self._device)
        return _native.VolumeJob(chooser, borrow(with_depth(self.array), types), self.spacing)

    def measuring(self, types: Sequence[str] = FLOAT) -> _native.Measuring:
        return _native.Measuring(self.job(types))

    def second(self, values: AnyArray, name: str) -> _native.Array:
        """A second input, as the native half takes it."""
        return borrow(with_depth(self.beside(values, name)), FLOAT)

    def holds_labels(self) -> bool:
        """Whether the voxels are integers or truth values that lie in regions of one value."""
        if "float" in str(self.array.dtype):
            return False
        return self.measuring((*MEASURED_TYPES[:4], "int32")).holds_labels()

    def make(
        self, fill: Callable[[_native.VolumeJob, _native.Array], None], *, shape: Sequence[int] | None = None
    ) -> AnyArray:
        """A new array that `fill` writes. It has the source's shape unless it is given another."""
        result = empty_like(self.array, self.shape if shape is None else shape)
        fill(self.job(), borrow(with_depth(result), FLOAT))
        return result

    def own_axes(self, values: Sequence[Result]) -> tuple[Result, ...]:
        """Of a value for z, y and x, those for the axes that the source has."""
        return tuple(values[-len(self.shape) :])


def with_depth(array: AnyArray) -> AnyArray:
    return array[None] if array.ndim == 2 else array
