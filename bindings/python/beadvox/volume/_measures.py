"""Statistics, resolution and alignment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import AnyArray, borrow, on_host
from .._errors import InputError
from ._source import FLOAT, MEASURED_TYPES, Lengths, PerAxis, Source


@dataclass(frozen=True)
class Statistics:
    """The extremes skip NaN, and the means do not. `std` is NumPy's, and `edge_mean` that of the outer shell."""

    min: float
    max: float
    max_position: tuple[int, ...]
    mean: float
    std: float
    edge_mean: float
    count: int


@dataclass(frozen=True)
class FscCurve:
    """A Fourier shell correlation.

    Attributes:
        frequencies: That of each shell, in cycles per unit of the spacing.
        correlations: That of each shell. With a mask it is corrected for that, by random phases.
        resolution: The wavelength at which the curve first falls below the threshold, or None if it never does.
        masked: With a mask, the correlations before the correction.
        unmasked: With a mask, those without it.
    """

    frequencies: NDArray[np.float64]
    correlations: NDArray[np.float64]
    resolution: float | None
    masked: NDArray[np.float64] | None = None
    unmasked: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Alignment:
    """`transform(moving, matrix, shift=shift, shape=fixed.shape)` lies on the fixed volume.

    Attributes:
        matrix: It takes voxels of the moving volume to those of the fixed one, about their centre voxels.
        euler_degrees: The rotation, as EMAN2's angles.
        shift: In voxels.
        correlation: Pearson's, after aligning. A low one means that no pose makes the two alike.
        is_mirrored: Whether the mirror image fits better. The matrix then negates x after the rotation.
    """

    matrix: NDArray[np.float64]
    euler_degrees: tuple[float, ...]
    shift: tuple[float, ...]
    correlation: float
    is_mirrored: bool


def statistics(volume: AnyArray, *, mask: AnyArray | None = None, device: str = "auto") -> Statistics:
    """The extremes, the mean, the standard deviation and the edge mean. Sums are kept in float64.

    With a `mask`, all but the edge mean are of the voxels where that is at least 0.5.
    """
    source = Source(volume, device)
    within = None if mask is None else source.second(mask, "mask")
    low, high, position, mean, std, edge_mean, count = source.measuring(MEASURED_TYPES).statistics(within)
    return Statistics(low, high, source.own_axes(position), mean, std, edge_mean, count)


def histogram(
    volume: AnyArray, bins: int = 256, range: tuple[float, float] | None = None, *, device: str = "auto"
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The counts and the edges of equal bins, as `numpy.histogram` gives them. NaN is left out."""
    if bins < 1:
        raise InputError(f"a histogram needs at least one bin, not {bins}")
    counts, (low, high) = Source(volume, device).measuring(MEASURED_TYPES).histogram(bins, range)
    return np.array(counts, np.int64), np.linspace(low, high, bins + 1)


def percentiles(volume: AnyArray, percents: ArrayLike, *, device: str = "auto") -> NDArray[np.float64]:
    """The exact percentiles for numbers from 0 to 100, as `numpy.nanpercentile` gives them."""
    wanted = on_host(percents, "percents")
    found = Source(volume, device).measuring(MEASURED_TYPES).percentiles(wanted.ravel().tolist())
    return np.array(found).reshape(wanted.shape)


def centre_of_mass(volume: AnyArray, background: float | None = None, *, device: str = "auto") -> tuple[float, ...]:
    """The centre, in voxels, of what lies above `background`. By default that is the median of the faces."""
    source = Source(volume, device)
    return source.own_axes(source.measuring(MEASURED_TYPES).centre_of_mass(background))


def normalize(volume: AnyArray, *, device: str = "auto") -> AnyArray:
    """Subtracts the edge mean and divides by the sample deviation, as EMAN2 does."""
    return Source(volume, device).make(lambda job, target: job.normalize(target))


def fsc(
    first: AnyArray,
    second: AnyArray,
    *,
    mask: AnyArray | None = None,
    threshold: float = 0.143,
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> FscCurve:
    """The Fourier shell correlation of two volumes, or the ring correlation of two images, within a `mask` if given."""
    source = Source(first, device, spacing, "first")
    weights = None if mask is None else source.second(mask, "mask")
    shell_width, curves, resolution = source.measuring().fsc(source.second(second, "second"), weights, threshold)
    correlations, *others = np.array(curves)
    return FscCurve(shell_width * np.arange(len(correlations), dtype=np.float64), correlations, resolution, *others)


def power_spectrum(
    volume: AnyArray, *, spacing: PerAxis = 1.0, device: str = "auto"
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The frequency of each shell in cycles per unit of the spacing, and the mean of `abs(fftn(volume)) ** 2` in it."""
    shell_width, powers = Source(volume, device, spacing).measuring().power_spectrum()
    return shell_width * np.arange(len(powers), dtype=np.float64), np.array(powers)


def b_factor(
    volume: AnyArray,
    resolution: float,
    *,
    spacing: PerAxis,
    fit_from: float = 10.0,
    other_half: AnyArray | None = None,
    mask: AnyArray | None = None,
    device: str = "auto",
) -> float:
    """The B factor for `sharpen` that makes the spectrum flat from `fit_from` to `resolution`.

    If the volume is a half map, give the `other_half` and a `mask`. Their `fsc` then takes the noise out of the fit.
    """
    source = Source(volume, device, spacing)
    second = None if other_half is None else source.second(other_half, "other_half")
    weights = None if mask is None else source.second(mask, "mask")
    return source.measuring().b_factor(fit_from, resolution, second, weights)


def find_shifts(
    boxes: AnyArray, reference: AnyArray, *, reach: Lengths | None = None, device: str = "auto"
) -> NDArray[np.float64]:
    """The shift in voxels that takes `reference` to each box, by their correlation. A ramp of light is taken out.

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
    shifts = np.array(source.measuring().find_shifts(along_z, count, reaches))
    return shifts[:, -axes:] if stack.ndim > axes else shifts[0, -axes:]


def align(
    moving: AnyArray,
    fixed: AnyArray,
    *,
    step_degrees: float = 15.0,
    candidates: int = 32,
    keep_hand: bool = False,
    spacing: PerAxis = 1.0,
    fixed_spacing: PerAxis | None = None,
    device: str = "auto",
) -> Alignment:
    """Finds the rotation and the shift that take one volume or image onto another.

    Args:
        moving: The one to be turned.
        fixed: The one to turn it onto.
        step_degrees: The step of the grid of rotations that are tried. Half the step takes eight times as long.
        candidates: How many of the best are refined. An object that is nearly symmetric needs more.
        keep_hand: Whether to leave out the mirror image, which a volume is otherwise tried as too.
        spacing: The distance between the voxels of `moving`.
        fixed_spacing: That of `fixed`, if it differs.
        device: See `beadvox.volume`.
    """
    source = Source(moving, device, spacing, "moving")
    steps = source.spacing if fixed_spacing is None else source.per_axis(fixed_spacing, "fixed_spacing", None)
    found = source.measuring().align(source.second(fixed, "fixed"), steps, step_degrees, candidates, keep_hand)
    (matrix, angles, shift, correlation, is_mirrored), axes = found, len(source.shape)
    return Alignment(np.array(matrix)[-axes:, -axes:], tuple(angles), source.own_axes(shift), correlation, is_mirrored)
