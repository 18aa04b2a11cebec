"""What is worked out from a trace."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arrays import AnyArray, borrow, floats, on_host, whole_numbers
from .._errors import InputError, RunWarning
from .rows import Records, column_names, distinct_texts

_AXES = ("x", "y", "z")
_ROW_USE = [("share_used", "f8"), ("status", "U6")]
_ALLAN_TYPE = np.dtype([("window_frames", "i8"), ("deviation", "f8"), ("pairs", "i8"), *_ROW_USE])
_SPECTRUM_TYPE = np.dtype([("frequency", "f8"), ("density", "f8"), *_ROW_USE])
_TRUSTED_TYPE = np.dtype([(axis, "?") for axis in _AXES])
_DRIFT_TYPE = np.dtype([("frame", "i8"), ("x", "f8"), ("y", "f8"), ("z", "f8")])


def _counts(values: AnyArray, name: str) -> _native.Array:
    return borrow(whole_numbers(values, name, 0, 2**62), ("uint64",))


def _series(
    values: ArrayLike, frames: ArrayLike | None, counts: ArrayLike | None
) -> tuple[tuple[_native.Array, _native.Array], tuple[float, str]]:
    """The frames and the values that count; and their share, with the status of what is worked out from them."""
    samples = on_host(values, "values")
    if samples.ndim != 1:
        raise InputError(f"values must have one axis, and has the shape {samples.shape}")
    numbers = np.arange(len(samples)) if frames is None else on_host(frames, "frames")
    mask = np.ones(len(samples), bool) if counts is None else np.asarray(counts, bool)
    for name, given in (("frames", numbers), ("counts", mask)):
        if given.shape != samples.shape:
            raise InputError(f"there are {len(samples)} values, but {name} has the shape {given.shape}")
    used, order = np.where(mask, samples, np.nan), np.argsort(numbers)
    share, is_biased = _native.row_use(floats(samples[order]), floats(used[order]))
    if is_biased:
        warnings.warn("the rows that are left out change the variance by over 10%", RunWarning, stacklevel=3)
    return (_counts(numbers, "frames"), floats(used)), (share, "biased" if is_biased else "ok")


def trusted(rows: AnyArray, statuses: Sequence[str] | None = None) -> Records:
    """Whether each row's coordinates count in an analysis, in the fields `x`, `y` and `z`.

    By default x and y count unless the status casts doubt on them, and z if it is "ok". With `statuses`, such as
    `["poor_z", "near_edge"]`, a row counts if it is "ok" or has no problems but those.
    """
    allowed = statuses if statuses is None or isinstance(statuses, str) else "+".join(["ok", *statuses])
    names, places = distinct_texts(np.asarray(rows["status"]), "ok")
    return np.array([tuple(_native.trusted_axes(name, allowed)) for name in names], _TRUSTED_TYPE)[places]


def advice(reasons: str) -> list[str]:
    """What can be done about each of a row's `reasons`."""
    return _native.advice(reasons)


def allan_deviation(values: ArrayLike, frames: ArrayLike | None = None, *, counts: ArrayLike | None = None) -> Records:
    """The overlapping Allan deviation of one coordinate of one bead, for windows of 1, 2, 4, ... frames.

    The result has the fields `window_frames`, `deviation`, `pairs`, `share_used` and `status`. NaN and absent frames
    are gaps. The status is "biased", with a warning, if leaving rows out changes the variance by over 10%.

    Args:
        values: The coordinate in each frame.
        frames: The number of each value's frame. By default they are consecutive.
        counts: Whether each value is used, such as `trusted(rows)["x"]`. By default all are.
    """
    series, row_use = _series(values, frames, counts)
    return np.array([(*point, *row_use) for point in _native.allan_deviation(*series)], _ALLAN_TYPE)


def power_spectrum(
    values: ArrayLike,
    frames: ArrayLike | None = None,
    *,
    counts: ArrayLike | None = None,
    segment_samples: int = 1024,
    frame_rate_hz: float = 1.0,
) -> Records:
    """The one-sided power spectral density of one coordinate of one bead, by Welch's method.

    The result has the fields `frequency` and `density`, and `share_used` and `status` as in `allan_deviation`. NaN
    and absent frames are gaps, and a segment that lacks more than a fifth of its samples is left out.

    Args:
        values: The coordinate in each frame.
        frames: The number of each value's frame. By default they are consecutive.
        counts: As for `allan_deviation`.
        segment_samples: Longer segments reach lower frequencies, and leave fewer to average.
        frame_rate_hz: With it the frequency is in hertz, and the density in the values' unit squared per hertz.
    """
    if not 0 < frame_rate_hz < np.inf:
        raise InputError(f"frame_rate_hz must be positive, not {frame_rate_hz}")
    series, row_use = _series(values, frames, counts)
    step_per_frame, densities = _native.power_spectrum(*series, segment_samples)
    if len(densities) == 0:
        raise InputError(f"values has no stretch of {segment_samples} samples with few gaps; lower segment_samples")
    spectrum = np.empty(len(densities), _SPECTRUM_TYPE)
    spectrum["frequency"] = step_per_frame * frame_rate_hz * np.arange(1, len(densities) + 1)
    spectrum["density"] = densities / frame_rate_hz
    spectrum["share_used"], spectrum["status"] = row_use
    return spectrum


def drift(rows: AnyArray, references: Sequence[int]) -> Records:
    """The mean motion of the beads that are stuck to the glass, with no step where one is lost.

    `rows` is a tracker's result, or a data frame of one. A coordinate counts unless the row's status casts doubt on
    it. The result has the fields `frame`, `x`, `y` and `z`, with NaN where no reference tells the drift.
    """
    beads, wanted = np.asarray(rows["bead"]), np.atleast_1d(references)
    if wanted.size == 0:
        raise InputError("drift needs at least one reference bead")
    if absent := np.setdiff1d(wanted, beads).tolist():
        raise InputError(f"there are no rows of the reference beads {absent}")
    chosen = np.isin(beads, wanted)
    counts = trusted(rows)
    positions = np.column_stack([np.where(counts[axis], np.asarray(rows[axis]), np.nan)[chosen] for axis in _AXES])
    frames, shifts = _native.drift_by_frame(
        _counts(np.asarray(rows["frame"])[chosen], "frames"), _counts(beads[chosen], "beads"), floats(positions)
    )
    result = np.empty(len(frames), _DRIFT_TYPE)
    result["frame"] = frames
    for axis, shift in zip(_AXES, shifts.reshape(-1, 3).T, strict=True):
        result[axis] = shift
    return result


def subtract_drift(rows: AnyArray, references: Sequence[int]) -> AnyArray:
    """A copy of `rows` with the `drift` taken from x, y and z, and from `x_nm`, `y_nm` and `z_nm` if it has them.

    They are NaN where the drift is not known.
    """
    motion = drift(rows, references)
    frames = np.asarray(rows["frame"])
    places = np.searchsorted(motion["frame"], frames).clip(max=len(motion) - 1)
    is_known = motion["frame"][places] == frames
    corrected = rows.copy()
    for axis in _AXES:
        shift = np.where(is_known, motion[axis][places], np.nan)
        corrected[axis] -= shift
        if f"{axis}_nm" in column_names(rows):
            corrected[f"{axis}_nm"] -= shift * _scale(np.asarray(rows[axis]), np.asarray(rows[f"{axis}_nm"]))
    return corrected


def _scale(values: NDArray[np.float64], scaled: NDArray[np.float64]) -> float:
    """The factor between two columns, from the row in which rounding matters least."""
    sizes = np.where(np.isfinite(values * scaled), np.abs(values), 0)
    row = sizes.argmax()
    return float(scaled[row] / values[row]) if sizes[row] > 0 else 0.0


class Drift:
    """Follows the mean motion of this many reference beads, frame by frame. For a finished trace, see `drift`."""

    def __init__(self, references: int) -> None:
        self._native = _native.Drift(references)

    def update(self, positions: ArrayLike) -> NDArray[np.float64]:
        """Takes each reference's (x, y, z), with NaN for a lost one, and returns the drift since the first frame."""
        points = np.atleast_2d(on_host(positions, "positions"))
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"each position is (x, y, z), but positions has the shape {points.shape}")
        return np.array(self._native.update(floats(points)))

    @property
    def slipping(self) -> list[int]:
        """The references that the last update left out because they move against the others."""
        return self._native.slipping()
