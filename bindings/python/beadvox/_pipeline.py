"""Tracking while the camera goes on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import PIXEL_TYPES, AnyArray, as_images, borrow, on_host
from ._errors import InputError
from ._rois import borrow_rois, roi_table
from ._rows import Records, records_of
from ._tracker import Tracker, calibration_images
from ._z_table import ZTable


class Collected(NamedTuple):
    """A finished slot: the tag that it was submitted with, and its rows. `frame` counts all submitted frames."""

    tag: Any
    rows: Records


class Pipeline:
    """A bounded queue of frames that are being tracked: submit some, go on acquiring, and collect the results.

    On a GPU, one slot's upload overlaps another's tracking. On the CPU the work is done in `submit`.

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
        height, width = frame_shape
        name = np.dtype(dtype).name
        self._frame_shape = (height, width)
        self._pixel_type = np.dtype(name if name in PIXEL_TYPES else "float32")
        self._slots = slots
        element = self._pixel_type.str[1:]
        self._native = _native.Pipeline(tracker._native, element, width, height, frames_per_slot, slots)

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
        images = as_images(on_host(frames, "frames"), "frames")
        if images.shape[1:] != self._frame_shape:
            raise InputError(f"the pipeline takes frames of the shape {self._frame_shape}, not {images.shape[1:]}")
        if self._pixel_type.kind != "f" and not np.can_cast(images.dtype, self._pixel_type):
            raise InputError(f"the pipeline's pixels are {self._pixel_type}, which cannot hold {images.dtype}")
        self._native.submit(borrow(images, (self._pixel_type.name,)), borrow_rois(roi_table(rois)), tag)

    def collect(self, *, wait: bool = True) -> Collected | None:
        """The oldest slot's results. None if no slot is in flight, or without `wait` if it has not finished."""
        done = self._native.collect(wait)
        return None if done is None else Collected(done[0], records_of(done[1]))

    def set_z_table(self, table: ZTable | None) -> None:
        """As `Tracker.set_z_table`, for the frames that are submitted from now on."""
        self._native.set_z_table(None if table is None else table._native)

    def set_bead_table(self, bead: int, table: ZTable, table_bead: int = 0) -> None:
        """As `Tracker.set_bead_table`, for the frames that are submitted from now on."""
        self._native.set_bead_table(bead, table._native, table_bead)

    def set_calibration(self, *, offset: AnyArray = None, gain: AnyArray = None) -> None:
        """As `Tracker.set_calibration`, for the frames that are submitted from now on."""
        offsets, gains, _ = calibration_images(offset, gain)
        self._native.set_calibration(offsets, gains)
