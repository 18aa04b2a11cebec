"""What is worked out from a trace."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import AnyArray, borrow, floats, on_host, whole_numbers
from ._errors import InputError
from ._rows import Records

_AXES = ("x", "y", "z")
_ALLAN_TYPE = np.dtype([("window_frames", "i8"), ("deviation", "f8"), ("pairs", "i8")])
_DRIFT_TYPE = np.dtype([("frame", "i8"), ("x", "f8"), ("y", "f8"), ("z", "f8")])


def _counts(values: AnyArray, name: str) -> _native.Array:
    return borrow(whole_numbers(values, name, 0, 2**62), ("uint64",))


def advice(reasons: str) -> list[str]:
    """What can be done about each of a row's `reasons`."""
    return _native.advice(reasons)


def allan_deviation(values: ArrayLike, frames: ArrayLike | None = None) -> Records:
    """The overlapping Allan deviation of one coordinate of one bead, for windows of 1, 2, 4, ... frames.

    The result has the fields `window_frames`, `deviation` and `pairs`. NaN and absent frames are gaps.

    Args:
        values: The coordinate in each frame.
        frames: The number of each value's frame. By default they are consecutive.
    """
    samples = on_host(values, "values")
    if samples.ndim != 1:
        raise InputError(f"values must have one axis, and has the shape {samples.shape}")
    numbers = np.arange(len(samples)) if frames is None else on_host(frames, "frames")
    if numbers.shape != samples.shape:
        raise InputError(f"there are {len(samples)} values, but frames has the shape {numbers.shape}")
    return np.array(_native.allan_deviation(_counts(numbers, "frames"), floats(samples)), _ALLAN_TYPE)


def drift(rows: AnyArray, references: Sequence[int]) -> Records:
    """The mean motion of the beads that are stuck to the glass, with no step where one is lost.

    `rows` is a tracker's result, or a data frame of one. Only rows that are "ok" count. The result has the fields
    `frame`, `x`, `y` and `z`, with NaN where no reference tells the drift.
    """
    beads, wanted = np.asarray(rows["bead"]), np.atleast_1d(references)
    if wanted.size == 0:
        raise InputError("drift needs at least one reference bead")
    if absent := np.setdiff1d(wanted, beads).tolist():
        raise InputError(f"there are no rows of the reference beads {absent}")
    chosen = np.isin(beads, wanted)
    positions = np.column_stack([np.asarray(rows[axis], np.float64)[chosen] for axis in _AXES])
    positions[np.asarray(rows["status"])[chosen] != "ok"] = np.nan
    frames, shifts = _native.drift_by_frame(
        _counts(np.asarray(rows["frame"])[chosen], "frames"), _counts(beads[chosen], "beads"), floats(positions)
    )
    result = np.empty(len(np.asarray(frames)), _DRIFT_TYPE)
    result["frame"] = frames
    for axis, shift in zip(_AXES, np.asarray(shifts).reshape(-1, 3).T, strict=True):
        result[axis] = shift
    return result


def subtract_drift(rows: AnyArray, references: Sequence[int]) -> AnyArray:
    """A copy of `rows` with the `drift` taken from x, y and z. They are NaN where the drift is not known."""
    motion = drift(rows, references)
    frames = np.asarray(rows["frame"])
    places = np.searchsorted(motion["frame"], frames).clip(max=len(motion) - 1)
    is_known = motion["frame"][places] == frames
    corrected = rows.copy()
    for axis in _AXES:
        corrected[axis] -= np.where(is_known, motion[axis][places], np.nan)
    return corrected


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
