"""Lists of ROIs."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import AnyArray, on_host, whole_numbers
from .._errors import InputError
from .rows import column_names

ROI_TYPE = np.dtype([("left", "i4"), ("top", "i4"), ("bead", "i4")])
_LARGEST = 2**31 - 1


def roi_table(rois: AnyArray) -> NDArray[np.int32]:
    """A row of left, top and bead for each ROI. Unless the beads are given, they are numbered from 0."""
    if names := column_names(rois):
        if "left" not in names or "top" not in names:
            raise InputError(f"rois needs the columns left and top, and has {', '.join(names)}")
        rois = np.column_stack([rois[name] for name in ("left", "top", "bead") if name in names])
    table = on_host(rois, "rois")
    table = table.reshape(0, 2) if table.size == 0 else np.atleast_2d(table)
    if table.ndim != 2 or table.shape[1] not in (2, 3):
        raise InputError(f"each ROI is (left, top) or (left, top, bead), but rois has the shape {table.shape}")
    result = np.empty((len(table), 3), np.int32)
    result[:, :2] = whole_numbers(table[:, :2], "the corners of ROIs", -_LARGEST, _LARGEST)
    result[:, 2] = whole_numbers(table[:, 2], "beads", 0, _LARGEST) if table.shape[1] == 3 else np.arange(len(table))
    return result


def borrow_rois(table: NDArray[np.int32]) -> _native.Array:
    return _native.Array.on_host(table)
