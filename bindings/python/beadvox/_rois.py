"""Lists of ROIs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import AnyArray, on_host, whole_numbers
from ._errors import InputError

ROI_TYPE = np.dtype([("left", "i4"), ("top", "i4"), ("bead", "i4")])
_LARGEST = 2**31 - 1


def _column_names(rois: AnyArray) -> tuple[Any, ...]:
    """Those of a structured array, or of a data frame that has named them."""
    names = getattr(getattr(rois, "dtype", None), "names", None) or getattr(rois, "columns", ())
    return tuple(name for name in names if isinstance(name, str))


def roi_table(rois: AnyArray) -> NDArray[np.int32]:
    """A row of left, top and bead for each ROI. Unless the beads are given, they are numbered from 0."""
    if names := _column_names(rois):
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
