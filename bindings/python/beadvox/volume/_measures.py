"""Statistics, resolution and alignment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, borrow
from .._errors import InputError
from ._source import FLOAT, Lengths, PerAxis, Source, with_depth

# Measured as they are. Any other becomes the last.
_MEASURED_TYPES = ("uint8", "int8", "uint16", "int16", "float32", "float64")


@dataclass(frozen=True)
class Statistics:
    """The extremes skip NaN, and the means do not. `std` is NumPy's, and `edge_mean` that of the outer shell."""

    min: float
    max: float
    max_position: tuple[int, ...]
    mean: float
    std: float
    edge_mean: float


@dataclass(frozen=True)
class FscCurve:
    """A Fourier shell correlation.

    Attributes:
        frequencies: That of each shell, in cycles per unit of the spacing.
        correlations: That of each shell.
        resolution: The wavelength at which the curve first falls below the threshold, or None if it never does.
    """

    frequencies: NDArray[np.float64]
    correlations: NDArray[np.float64]
    resolution: float | None


@dataclass(frozen=True)
class Alignment:
    """`transform(moving, matrix, shift=shift)` lies on the fixed volume.

    Attributes:
        matrix: The rotation about the centre voxel.
        euler_degrees: The same as EMAN2's angles.
        shift: In voxels.
        correlation: Pearson's, after aligning. A low one means that no pose makes the two alike.
    """

    matrix: NDArray[np.float64]
    euler_degrees: tuple[float, ...]
    shift: tuple[float, ...]
    correlation: float


def statistics(volume: AnyArray, *, device: str = "auto") -> Statistics:
    """The extremes, the mean, the standard deviation and the edge mean. Sums are kept in float64."""
    source = Source(volume, device)
    low, high, position, mean, std, edge_mean = source.job(_MEASURED_TYPES).statistics()
    return Statistics(low, high, source.own_axes(position), mean, std, edge_mean)


def normalize(volume: AnyArray, *, device: str = "auto") -> AnyArray:
    """Subtracts the edge mean and divides by the sample deviation, as EMAN2 does."""
    return Source(volume, device).make(lambda job, target: job.normalize(target))


def fsc(
    first: AnyArray, second: AnyArray, *, threshold: float = 0.143, spacing: PerAxis = 1.0, device: str = "auto"
) -> FscCurve:
    """The Fourier shell correlation of two volumes, or the ring correlation of two images. Mask them first."""
    source = Source(first, device, spacing, "first")
    other = borrow(with_depth(source.beside(second, "second")), FLOAT)
    frequencies, correlations, resolution = source.job().fsc(other, threshold)
    return FscCurve(np.array(frequencies), np.array(correlations), resolution)


def find_shifts(
    boxes: AnyArray, reference: AnyArray, *, reach: Lengths | None = None, device: str = "auto"
) -> NDArray[np.float64]:
    """The shift in voxels that takes `reference` to each box, by their periodic correlation.

    Args:
        boxes: One of the reference's shape, or several along a first axis. The result then has a row for each.
        reference: A volume or an image.
        reach: The largest shift that is looked for. By default it is a quarter of each axis.
        device: See `beadvox.volume`.
    """
    source = Source(reference, device, name="reference")
    stack, axes = source.beside(boxes, "boxes"), len(source.shape)
    if stack.ndim > axes + 1 or tuple(stack.shape[-axes:]) != source.shape or len(stack) == 0:
        raise InputError(f"boxes has the shape {tuple(stack.shape)}, but the reference has {source.shape}")
    count = len(stack) if stack.ndim > axes else 1
    along_z = borrow(stack.reshape(-1, *source.shape[-2:]), FLOAT)
    reaches = None if reach is None else source.lengths(reach, "reach", 0)
    shifts = np.array(source.job().find_shifts(along_z, count, reaches))
    return shifts[:, -axes:] if stack.ndim > axes else shifts[0, -axes:]


def align(
    moving: AnyArray, fixed: AnyArray, *, step_degrees: float = 15.0, candidates: int = 32, device: str = "auto"
) -> Alignment:
    """Finds the rotation and the shift that take one volume or image onto another of the same shape.

    Args:
        moving: The one to be turned.
        fixed: The one to turn it onto.
        step_degrees: The step of the grid of rotations that are tried. Half the step takes eight times as long.
        candidates: How many of the best are refined. An object that is nearly symmetric needs more.
        device: See `beadvox.volume`.
    """
    source = Source(moving, device, name="moving")
    other, axes = borrow(with_depth(source.beside(fixed, "fixed")), FLOAT), len(source.shape)
    matrix, angles, shift, correlation = source.job().align(other, step_degrees, candidates)
    return Alignment(np.array(matrix)[-axes:, -axes:], tuple(angles), source.own_axes(shift), correlation)
