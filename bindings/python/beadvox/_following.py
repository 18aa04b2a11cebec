"""ROIs that follow their beads."""

import numpy as np

from . import _native
from ._arrays import PIXEL_TYPES, AnyArray, as_array, as_images, borrow, on_host, pixel_pieces
from ._errors import InputError
from ._rois import ROI_TYPE, roi_table
from ._rows import Records, records_of
from ._tracker import Tracker


def _first_frame(frames: AnyArray) -> _native.Array:
    return borrow(on_host(as_images(as_array(frames, "frame"), "frame")[:1], "frame"), PIXEL_TYPES)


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
        for left, top, bead in roi_table(rois).tolist():
            self._native.add(left, top, bead)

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
            self._native.remember(_first_frame(images))
        rows = _native.Rows(len(images), len(self._native.rois()), self._tracked_frames)
        for piece in pixel_pieces(images):
            self._native.track(self._tracker._native, piece, rows)
        self._tracked_frames += len(images)
        return records_of(rows)

    def search(self, frame: AnyArray) -> list[int]:
        """Looks for each lost bead up to one ROI from where it was last seen, and returns those that it finds.

        It passes over whatever was there already in the first frame, such as neighbours and dust.
        """
        return self._native.search(self._tracker._native, _first_frame(frame))
