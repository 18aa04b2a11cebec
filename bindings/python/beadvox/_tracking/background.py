"""Learning the background that stays with the camera."""

from .. import _native
from .._arrays import AnyArray, as_images, on_host, pixel_pieces
from .rois import borrow_rois, roi_table
from .tracker import Tracker
from .z_table import ZTable


class BackgroundLearner:
    """Learns dirt, uneven light and the pixels' own gains from frames in which the beads move.

    A bead gets a background if its table has images, and if that predicts other frames better.

    Args:
        tracker: Gives the settings and the calibration.
        table: The beads' own table.
    """

    def __init__(self, tracker: Tracker, table: ZTable) -> None:
        self._native = _native.BackgroundLearner(tracker._native, table._native)

    def add(self, frames: AnyArray, rois: AnyArray = None) -> None:
        """Adds frames. About 160 are enough, and of more an even choice is kept.

        Without `rois`, all frames are cut-out ROIs of the same bead.
        """
        table = borrow_rois(roi_table([(0, 0)] if rois is None else rois))
        for piece in pixel_pieces(as_images(on_host(frames, "frames"), "frames")):
            self._native.add(piece, table)

    def finish(self) -> ZTable:
        """A table that holds the backgrounds. Give it to `set_z_table`, or store it with `write`."""
        return ZTable(self._native.finish())
