"""Changing the Z table and the calibration of whatever tracks."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import AnyArray, as_images, borrow, on_host
from .._errors import InputError
from .z_table import ZTable


class Calibration(NamedTuple):
    """Each has three axes, and both the same shape."""

    offset: NDArray[np.float32] | None
    gain: NDArray[np.float32] | None


class Changeable(ABC):
    """A tracker, or a queue in which a change holds for the frames that are submitted after it."""

    @abstractmethod
    def _change(self, change: _native.TrackerChange) -> None: ...

    def set_z_table(self, table: ZTable | None) -> None:
        """Finds z from now on, or with None no longer. The table must be for this ROI size and preset."""
        self._change(_native.TrackerChange.table(None if table is None else table._native))

    def set_bead_table(self, bead: int, table: ZTable, table_bead: int = 0) -> None:
        """Gives `bead` the table of `table_bead` in `table`, and leaves the other beads theirs."""
        self._change(_native.TrackerChange.bead_table(bead, table._native, table_bead))

    def set_calibration(self, *, offset: AnyArray = None, gain: AnyArray = None) -> None:
        """Turns each pixel into `(pixel + offset) * gain` from now on. Without either, it ends the correction.

        Each is an image of the frame's size, or has one of the ROI's size for each bead. The offset is added, so it is
        minus the dark frame. A NaN marks a pixel as invalid.
        """
        offsets, gains = _copied(offset, "offset"), _copied(gain, "gain")
        if offsets is not None and gains is not None and offsets.shape != gains.shape:
            raise InputError(f"offset has the shape {offsets.shape}, but gain has {gains.shape}")
        self._calibrate(Calibration(offsets, gains))

    def _calibrate(self, calibration: Calibration) -> None:
        offsets, gains = (None if images is None else borrow(images, ("float32",)) for images in calibration)
        self._change(_native.TrackerChange.calibration(offsets, gains))


def _copied(images: AnyArray, name: str) -> NDArray[Any] | None:
    return None if images is None else np.array(as_images(on_host(images, name), name), np.float32)
