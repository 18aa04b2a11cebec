"""ROIs that follow their beads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import PIXEL_TYPES, AnyArray, as_array, as_images, borrow, on_host, pixel_pieces
from .._errors import InputError
from .rois import ROI_TYPE, borrow_rois, roi_table
from .rows import Records, records_of
from .tracker import Tracker


def _first_frame(frames: AnyArray) -> NDArray[Any]:
    return on_host(as_images(as_array(frames, "frame"), "frame")[:1], "frame")


class BeadSet:
    """The beads of a run. Their ROIs follow them, and their numbers stay fixed as others come and go.

    Args:
        tracker: Does the tracking, with the Z table and the calibration that it has at each call.
        rois: Where the beads start, as for `Tracker.track_frames`.
    """

    def __init__(self, tracker: Tracker, rois: AnyArray = ()) -> None:
        self._tracker = tracker
        self._native = _native.BeadSet(tracker._native)
        self._tracked_frames = 0
        # The first frame and its ROIs, which a search compares with.
        self._start: tuple[NDArray[Any], NDArray[np.int32]] | None = None
        for left, top, bead in roi_table(rois).tolist():
            self._native.add(left, top, bead)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": self._native.store()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = _native.BeadSet(self._tracker._native)
        self._native.restore(state["_native"])
        if self._start is not None:
            self._remember(*self._start)

    def _remember(self, frame: NDArray[Any], rois: NDArray[np.int32]) -> None:
        self._native.remember(borrow(frame, PIXEL_TYPES), borrow_rois(rois))
        self._start = (frame, rois)

    @property
    def rois(self) -> Records:
        """The ROIs for the next frame, with the fields `left`, `top` and `bead`."""
        return np.array(self._native.rois(), ROI_TYPE)

    @property
    def lost(self) -> list[int]:
        """The beads that were not found in the last frame. Their ROIs wait where they were."""
        return self._native.lost()

    def add(self, left: int, top: int, bead: int | None = None) -> int:
        """Adds a ROI, and returns its bead: `bead`, or else a number that was never used."""
        return self._native.add(left, top, bead)

    def remove(self, bead: int) -> None:
        """Drops a bead."""
        if not self._native.remove(bead):
            raise InputError(f"there is no bead {bead}")

    def track(self, frames: AnyArray) -> Records:
        """Tracks the next frames, moving the ROIs after each. `frame` counts on from call to call."""
        images = self._tracker._images(frames, "frames")
        if self._tracked_frames == 0 and len(images) > 0:
            self._remember(_first_frame(images).copy(), roi_table(self.rois))
        rows = _native.Rows(len(images), len(self._native.rois()), self._tracked_frames)
        for piece in pixel_pieces(images):
            self._native.track(self._tracker._native, piece, rows)
        self._tracked_frames += len(images)
        return records_of(rows)

    def search(self, frame: AnyArray) -> list[int]:
        """Looks for each lost bead up to one ROI from where it was last seen, and returns those that it finds.

        It passes over whatever was there already in the first frame, such as neighbours and dust.
        """
        return self._native.search(self._tracker._native, borrow(_first_frame(frame), PIXEL_TYPES))
