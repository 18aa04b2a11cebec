"""Making Z tables."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arrays import AnyArray, as_array, as_images, on_host, pixel_pieces
from .._errors import InputError
from .rois import borrow_rois, roi_table
from .tracker import Tracker
from .z_table import ZTable


class ZTableBuilder:
    """Collects frames while the stage steps, and makes a `ZTable` of them.

    Args:
        tracker: Gives the settings and the calibration.
        images: Whether to model each bead's whole image, and not only its radial profile. That is more precise through
            imperfect optics, and slower. It is the default, except for the preset "qtrk".
        references: With `images`, the beads that are stuck to the glass. Their sideways motion is taken for drift.
    """

    def __init__(self, tracker: Tracker, *, images: bool | None = None, references: Sequence[int] = ()) -> None:
        if len(references) > 0 and images is False:
            raise InputError("references serve only a table with images")
        self._roi_shape = tracker.roi_shape
        self._native = _native.ZTableBuilder(tracker._native, images, [int(bead) for bead in references])

    def add(self, frames: AnyArray, stage_position: float, rois: AnyArray = None) -> None:
        """Adds frames that were taken at one measured position.

        Without `rois`, all frames are cut-out ROIs of the same bead. For several beads, give whole frames and `rois`.
        """
        images = as_images(on_host(frames, "frames"), "frames")
        if rois is None and images.shape[1:] != self._roi_shape:
            raise InputError(f"frames of the shape {images.shape[1:]} are not ROIs of {self._roi_shape}; give rois")
        table = borrow_rois(roi_table([(0, 0)] if rois is None else rois))
        for piece in pixel_pieces(images):
            self._native.add(piece, table, stage_position)

    def finish(self, *, unit: str = "", focal_shift: float = 1.0, check: bool = True) -> ZTable:
        """The table of what has been added.

        Args:
            unit: That of the stage positions, such as "um". It changes no position, but a length sets the
                tolerance of z to 100 nm.
            focal_shift: The bead's travel per travel of the stage, such as 0.88 for oil immersion into water.
            check: Whether to refuse frames that do not fit their positions, as when the stage never moved.
        """
        return ZTable(self._native.finish(check).labelled(unit or "stage units", focal_shift))


def build_z_table(
    tracker: Tracker,
    stack: AnyArray,
    stage_positions: ArrayLike | None = None,
    rois: AnyArray = None,
    *,
    images: bool | None = None,
    references: Sequence[int] = (),
    unit: str = "",
    focal_shift: float = 1.0,
    check: bool = True,
) -> ZTable:
    """Makes a Z table of a stack that has been recorded.

    `stack` has the shape (n, height, width), and `stage_positions` has a position for each of its frames. Without
    them z is in planes. The other arguments are those of `ZTableBuilder`.
    """
    frames = as_images(as_array(stack, "stack"), "stack")
    if stage_positions is None:
        stage_positions, unit = np.arange(len(frames)), unit or "planes"
    positions = on_host(stage_positions, "stage_positions").astype(np.float64)
    if positions.shape != (len(frames),):
        raise InputError(f"stack has {len(frames)} frames, but stage_positions has the shape {positions.shape}")
    builder = ZTableBuilder(tracker, images=images, references=references)
    starts = np.flatnonzero(np.diff(positions, prepend=np.nan) != 0).tolist()
    for start, end in zip(starts, [*starts[1:], len(frames)], strict=False):
        builder.add(frames[start:end], positions[start], rois)
    return builder.finish(unit=unit, focal_shift=focal_shift, check=check)


def read_radialzlut(
    path: str | os.PathLike[str],
    tracker: Tracker,
    stage_positions: ArrayLike | None = None,
    *,
    unit: str = "",
    focal_shift: float = 1.0,
) -> ZTable:
    """Reads a table of qtrk. `tracker` has the preset "qtrk", and the settings with which the table was measured."""
    positions = None if stage_positions is None else on_host(stage_positions, "stage_positions").ravel().tolist()
    table = _native.ZTable.read_radialzlut(path, tracker._native, positions)
    return ZTable(table.labelled(unit or ("planes" if positions is None else "stage units"), focal_shift))
