"""The one call through which MagScope tracks, with the arrays and the radial profiles that MagTrack has."""

import functools
import logging
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import PIXEL_TYPES, AnyArray, borrow, floats, on_host, packed
from ._errors import InputError
from ._tracking.rows import Records, distinct_texts
from ._tracking.tracker import Tracker

__all__ = ["stack_to_xyzp_advanced"]

_Floats = NDArray[np.float64]

# These tune steps that beadvox does not have. MagScope passes them on every call, by default with these values.
_UNTUNED: Mapping[str, Any] = {
    "center_of_mass": {"background": "median"},
    "auto_conv": {"return_conv": False},
    "auto_conv_multiline_sub_pixel": {"line_ratio": 0.1, "n_local": 5},
    "n auto_conv_multiline_sub_pixel": 5,
    "lookup_z": {"n_local": 7},
}
# With these problems a position may be far off.
_UNUSABLE = ("lost", "invalid_pixels", "not_converged")
# The images that are turned round and tracked at a time hold about this many pixels.
_PIECE_PIXELS = 1 << 22


def stack_to_xyzp_advanced(
    stack: AnyArray, zlut: AnyArray = None, **options: Any
) -> tuple[_Floats, _Floats, _Floats, _Floats]:
    """Tracks one bead in each image, and returns x, y and z, and the radial profiles of the shape (bins, images).

    All of an image's results are NaN if it shows no bead, and z is NaN outside the table. A bead that is found but has
    a flaw, such as saturation, keeps its numbers and causes a warning. MagScope discards warnings, so each also goes
    once to the logger "beadvox".

    Args:
        stack: Of the shape (width, width, images). x runs along axis 1.
        zlut: None, or of the shape (1 + bins, planes): each plane's z, and below it that plane's profile.
        **options: `radial_profile={"oversample": N}` gives N bins for each pixel of radius.

    Raises:
        InputError: An option is unknown, or asks for Fourier profiles.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = _track(stack, zlut, _oversample_of(options))
    for warning in caught:
        _log_once(str(warning.message))
        warnings.warn(warning.message, stacklevel=2)
    return results


@functools.lru_cache(maxsize=256)
def _log_once(message: str) -> None:
    logging.getLogger("beadvox").warning("beadvox: %s", message)


def _track(stack: AnyArray, zlut: AnyArray, oversample: int) -> tuple[_Floats, _Floats, _Floats, _Floats]:
    images = on_host(stack, "stack")
    if images.ndim != 3 or images.shape[0] != images.shape[1]:
        raise InputError(f"stack must have the shape (width, width, images), not {images.shape}")
    width, _, count = images.shape
    tracker, bins = _tracker_for(width), width // 2 * oversample
    table = None if zlut is None else _table_of(on_host(zlut, "zlut"), bins)

    centres, profiles = np.empty((count, 2)), np.empty((count, bins))
    step = _PIECE_PIXELS // width**2
    for start in range(0, count, step):
        piece = slice(start, start + step)
        rois = _images_first(images, start, min(step, count - start))
        centres[piece] = _usable_centres(tracker.track_rois(rois))
        binned = _native.binned_profiles(borrow(rois, PIXEL_TYPES), floats(centres[piece]), oversample)
        profiles[piece] = binned.reshape(-1, bins)
    z = np.full(count, np.nan) if table is None else table.z_of(floats(profiles))
    return centres[:, 0].copy(), centres[:, 1].copy(), z, np.ascontiguousarray(profiles.T)


def _images_first(images: NDArray[Any], start: int, count: int) -> AnyArray:
    """Some images, one after the other. Where they are interleaved, NumPy would take longer than the tracking."""
    if images.flags.c_contiguous and images.dtype.isnative and images.dtype.name in PIXEL_TYPES:
        return _native.images_first(borrow(images, PIXEL_TYPES), start, count)
    return packed(images[:, :, start : start + count].transpose(2, 0, 1), PIXEL_TYPES)


def _oversample_of(options: Mapping[str, Any]) -> int:
    """Also refuses each option that cannot be honoured, and warns of those without effect."""
    if options.get("use fft_profile"):
        raise InputError("beadvox has no Fourier profile, so it cannot honour the option 'use fft_profile'")
    for name, value in options.items():
        # The Fourier profile's options have no effect while it is off.
        if name in ("use fft_profile", "fft_profile", "radial_profile"):
            continue
        if name not in _UNTUNED:
            raise InputError(f"there is no option {name!r}")
        untuned = _UNTUNED[name]
        is_part = isinstance(value, Mapping) and isinstance(untuned, Mapping) and value.items() <= untuned.items()
        if not is_part and value != untuned:
            message = f"{name}={value!r} has no effect, since it tunes a step of MagTrack's own"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
    of_profile = dict(options.get("radial_profile") or {})
    oversample = of_profile.pop("oversample", 1)
    if of_profile:
        raise InputError(f"radial_profile has no option {next(iter(of_profile))!r}")
    if not 1 <= oversample <= 256 or oversample != int(oversample):
        raise InputError(f"oversample must be a whole number from 1 to 256, not {oversample}")
    return int(oversample)


def _usable_centres(rows: Records) -> _Floats:
    centres = np.column_stack([rows["x"], rows["y"]])
    statuses, places = distinct_texts(rows["status"], "ok")
    for place, status in enumerate(statuses):
        if any(problem in status for problem in _UNUSABLE):
            centres[places == place] = np.nan
        elif status != "ok":
            warnings.warn(f"some positions may be less precise: {status}", RuntimeWarning, stacklevel=1)
    return centres


@functools.lru_cache(maxsize=4)
def _tracker_for(width: int) -> Tracker:
    return Tracker(width)


def _table_of(zlut: NDArray[Any], bins: int) -> _native.BinnedTable | None:
    if zlut.ndim != 2:
        raise InputError(f"zlut must have the shape (1 + bins, planes), not {zlut.shape}")
    if len(zlut) != 1 + bins:
        problem = f"the table has {len(zlut) - 1} bins and the profiles have {bins}"
    elif zlut.shape[1] < _native.LEAST_TABLE_PLANES:
        problem = f"the table has {zlut.shape[1]} planes and needs {_native.LEAST_TABLE_PLANES}"
    else:
        return _prepared_table(zlut.astype(np.float64).tobytes(), bins)
    # For this class, and for no other, MagScope opens a dialog.
    category = getattr(sys.modules.get("magtrack"), "LookupZProfileSizeWarning", RuntimeWarning)
    warnings.warn(f"z is NaN, because {problem}", category, stacklevel=1)
    return None


@functools.lru_cache(maxsize=4)
def _prepared_table(contents: bytes, bins: int) -> _native.BinnedTable:
    """MagScope passes the same table with every call, and smoothing it takes longer than the call."""
    zlut = np.frombuffer(contents).reshape(1 + bins, -1)
    return _native.BinnedTable(floats(zlut[0]), borrow(zlut[1:].T, ("float32",)))
