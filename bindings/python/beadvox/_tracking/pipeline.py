"""A queue of frames with fixed ROIs."""

from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from .. import _native
from .._arrays import AnyArray, FrameFormat
from .changes import Changeable
from .rois import borrow_rois, roi_table
from .rows import Records, records_of
from .tracker import Tracker


class Collected(NamedTuple):
    """A finished slot: the tag that it was submitted with, and its rows. `frame` counts all submitted frames."""

    tag: Any
    rows: Records


class Pipeline(Changeable):
    """A bounded queue of frames that are being tracked: submit some, go on acquiring, and collect the results.

    On a GPU, one slot's upload overlaps another's tracking. On the CPU the work is done in `submit`. To follow beads
    or to write a trace, use an `Acquisition`.

    Args:
        tracker: The pipeline tracks with a copy of it, as it is now.
        frame_shape: The height and the width of a frame.
        dtype: The type of the camera's pixels.
        frames_per_slot: The most frames in one submission.
        slots: The most submissions in flight. Three or four keep a GPU busy.
    """

    def __init__(
        self,
        tracker: Tracker,
        frame_shape: tuple[int, int],
        dtype: DTypeLike,
        *,
        frames_per_slot: int = 1,
        slots: int = 4,
    ) -> None:
        self._format = form = FrameFormat(frame_shape, dtype)
        self._slots = slots
        self._native = _native.Pipeline(tracker._native, form.element, form.width, form.height, frames_per_slot, slots)

    @property
    def in_flight(self) -> int:
        """The slots that are submitted and not yet collected."""
        return self._native.in_flight()

    @property
    def is_full(self) -> bool:
        """Whether a slot must be collected before the next `submit`."""
        return self.in_flight == self._slots

    def submit(self, frames: AnyArray, rois: AnyArray, tag: Any = None) -> None:
        """Copies one or more frames into the next slot, and starts tracking `rois` in them.

        Raises:
            QueueFullError: Every slot is in flight.
        """
        self._native.submit(_native.Array.on_host(self._format.images(frames)), borrow_rois(roi_table(rois)), tag)

    def collect(self, *, wait: bool = True) -> Collected | None:
        """The oldest slot's results. None if no slot is in flight, or without `wait` if it has not finished."""
        done = self._native.collect(wait)
        return None if done is None else Collected(done[0], records_of(done[1]))

    def _change(self, change: _native.TrackerChange) -> None:
        self._native.change(change)
