"""Smoothing, Fourier filters and denoising."""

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
    mirror: int | None = None,
    device: str = "auto",
) -> AnyArray:
    """Removes fine detail. Give either `cutoff` or `resolution`.

    Args:
        volume: A volume or an image.
        cutoff: For the cos² filter, the frequency at which it reaches zero, in radians per unit of the spacing.
        resolution: For the flat filter, the finest wavelength that is kept whole.
        edge: The width over which the flat filter then falls to zero, in Fourier voxels.
        spacing: The distance between voxels.
        stack: Whether each slice is an image of its own.
        mirror: The margin that is mirrored around the volume meanwhile. With 0 the volume is periodic. By default it is
            mirrored along each axis whose two faces differ.
        device: See `beadvox.volume`.
    """
    return _filtered(Source(volume, device, spacing), _pass_filter(True, cutoff, resolution, edge), stack, mirror)


def highpass(
    volume: AnyArray,
    cutoff: float | None = None,
    *,
    resolution: float | None = None,
    edge: float = 3.0,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    mirror: int | None = None,
    device: str = "auto",
) -> AnyArray:
    """The volume less its `lowpass` with the same arguments."""
    return _filtered(Source(volume, device, spacing), _pass_filter(False, cutoff, resolution, edge), stack, mirror)


def bandpass(
    volume: AnyArray,
    centre: float,
    octaves: float = 2.0,
    *,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    mirror: int | None = None,
    device: str = "auto",
) -> AnyArray:
    """Keeps a log-normal band around the frequency `centre`, in radians per unit of the spacing."""
    return _filtered(Source(volume, device, spacing), _native.Filter.band_pass(centre, octaves), stack, mirror)


def sharpen(
    volume: AnyArray,
    b_factor: float,
    *,
    resolution: float | None = None,
    edge: float = 3.0,
    spacing: PerAxis = 1.0,
    stack: bool = False,
    mirror: int | None = None,
    device: str = "auto",
) -> AnyArray:
    """Applies exp(-B k²/4), so a negative `b_factor` sharpens, up to Nyquist. A `resolution` adds that `lowpass`."""
    gains = _native.Filter.b_factor(b_factor, resolution, edge)
    return _filtered(Source(volume, device, spacing), gains, stack, mirror)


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


def _pass_filter(is_low: bool, cutoff: float | None, resolution: float | None, edge: float) -> _native.Filter:
    if cutoff is not None and resolution is None:
        return _native.Filter.at_cutoff(is_low, cutoff)
    if cutoff is None and resolution is not None:
        return _native.Filter.at_resolution(is_low, resolution, edge)
    raise InputError("give either cutoff or resolution")


def _filtered(source: Source, gains: _native.Filter, stack: bool, mirror: int | None) -> AnyArray:
    return source.make(lambda job, target: job.filter(target, gains, stack, mirror))
