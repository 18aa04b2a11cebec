"""Smoothing, Fourier filters and denoising."""

import math
from typing import Literal

from .. import _native
from .._arrays import AnyArray
from .._errors import InputError
from ._source import Lengths, PerAxis, Source


def gaussian(volume: AnyArray, sigma: PerAxis, *, device: str = "auto") -> AnyArray:
    """A Gaussian blur of `sigma` voxels, with the edge voxel repeated outside. A sigma of 0 leaves its axis alone."""
    source = Source(volume, device)
    sigmas = source.per_axis(sigma, "sigma", 0.0)
    return source.make(lambda job, target: job.gaussian(target, sigmas))


def median(volume: AnyArray, radius: Lengths = 1, *, device: str = "auto") -> AnyArray:
    """The median of the box that reaches `radius` voxels to either side. Beyond its faces the volume is mirrored."""
    source = Source(volume, device)
    radii = source.lengths(radius, "radius", 0)
    return source.make(lambda job, target: job.median(target, radii))


def lowpass(
    volume: AnyArray,
    cutoff: float | None = None,
    *,
    resolution: float | None = None,
    edge: float = 3.0,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    device: str = "auto",
) -> AnyArray:
    """Removes fine detail. Give either `cutoff` or `resolution`. The volume counts as periodic.

    Args:
        volume: A volume or an image.
        cutoff: For the cos² filter, the frequency at which it reaches zero, in radians per unit of the spacing.
        resolution: For the flat filter of cryo-EM, the finest wavelength that is kept whole.
        edge: The width over which the flat filter then falls to zero, in Fourier voxels.
        spacing: The distance between voxels.
        stack: Whether each slice is an image of its own.
        device: See `beadvox.volume`.
    """
    source = Source(volume, device, spacing)
    return _filtered(source, _pass_filter(source, True, cutoff, resolution, edge, stack), stack)


def highpass(
    volume: AnyArray,
    cutoff: float | None = None,
    *,
    resolution: float | None = None,
    edge: float = 3.0,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    device: str = "auto",
) -> AnyArray:
    """The volume less its `lowpass` with the same arguments."""
    source = Source(volume, device, spacing)
    return _filtered(source, _pass_filter(source, False, cutoff, resolution, edge, stack), stack)


def bandpass(
    volume: AnyArray,
    centre: float,
    octaves: float = 2.0,
    *,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    device: str = "auto",
) -> AnyArray:
    """Keeps a log-normal band around the frequency `centre`, in radians per unit of the spacing."""
    return _filtered(Source(volume, device, spacing), _native.Filter.band_pass(centre, octaves), stack)


def sharpen(
    volume: AnyArray,
    b_factor: float,
    *,
    resolution: float | None = None,
    edge: float = 3.0,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    device: str = "auto",
) -> AnyArray:
    """Applies the gain exp(-B k²/4), so a negative `b_factor` sharpens. A `resolution` adds that `lowpass`."""
    source = Source(volume, device, spacing)
    limit = None if resolution is None else _soft_limit(source, resolution, edge, stack)
    return _filtered(source, _native.Filter.b_factor(b_factor, limit), stack)


def denoise(
    volume: AnyArray,
    *,
    preset: Literal["default", "conrad"] = "default",
    thresholds: tuple[float, float] | None = None,
    thresholds_in: Literal["intensity", "medians", "percentiles"] = "intensity",
    mirror: int | None = None,
    memory_budget_bytes: int | None = None,
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> AnyArray:
    """Smooths along edges, sheets and tubes, but not across them. The default needs no tuning.

    Args:
        volume: The noisy volume.
        preset: "conrad" gives the numbers of CONRAD's adaptive filter.
        thresholds: The strengths of structure between which detail fades in. By default 1 and 3 times the median.
        thresholds_in: What `thresholds` counts.
        mirror: The margin that is mirrored around the volume meanwhile, in voxels.
        memory_budget_bytes: A volume that needs more is processed in tiles.
        spacing: The distance between voxels.
        device: See `beadvox.volume`.
    """
    denoiser = _native.Denoiser(preset, thresholds, thresholds_in, mirror, memory_budget_bytes)
    source = Source(volume, device, spacing)
    return source.make(lambda job, target: job.denoise(target, denoiser))


def _soft_limit(source: Source, resolution: float, edge: float, stack: bool) -> tuple[float, float]:
    """Where the soft edge starts and how wide it is, in radians per unit of the spacing."""
    if not resolution > 0 or not min(source.spacing) > 0:
        raise InputError(f"the resolution {resolution} and the spacing must be positive")
    axes = list(zip(source.shape, source.own_axes(source.spacing), strict=True))[-2 if stack else 0 :]
    shortest = min((length * step for length, step in axes if length > 1), default=1.0)
    return math.tau / resolution, edge * math.tau / shortest


def _pass_filter(
    source: Source, is_low: bool, cutoff: float | None, resolution: float | None, edge: float, stack: bool
) -> _native.Filter:
    if cutoff is not None and resolution is None:
        return _native.Filter.low_or_high_pass(is_low, cutoff, None)
    if cutoff is None and resolution is not None:
        return _native.Filter.low_or_high_pass(is_low, *_soft_limit(source, resolution, edge, stack))
    raise InputError("give either cutoff or resolution")


def _filtered(source: Source, gains: _native.Filter, stack: bool) -> AnyArray:
    return source.make(lambda job, target: job.filter(target, gains, stack))
