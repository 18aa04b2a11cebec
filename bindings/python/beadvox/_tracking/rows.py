"""The structured array of results, whose records `rows.rs` writes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native

Records: TypeAlias = NDArray[np.void]

# The type of a tracker's results, whatever their statuses.
ROW_TYPE = np.dtype(
    [
        ("frame", "i8"),
        ("bead", "i8"),
        ("x", "f8"),
        ("y", "f8"),
        ("z", "f8"),
        ("quality", "f4"),
        ("error_px", "f4"),
        ("error_z", "f4"),
        ("z_mismatch", "f4"),
        ("status", f"U{_native.STATUS_CHARACTERS}"),
        ("reasons", f"U{_native.REASON_CHARACTERS}"),
    ]
)


def records_of(rows: _native.Rows, row_type: np.dtype[np.void] = ROW_TYPE) -> Records:
    return rows.take().view(np.uint8).view(row_type)


def column_names(table: Any) -> tuple[str, ...]:
    """Those of a structured array, or of a data frame that has named them."""
    names = getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "columns", ())
    return tuple(name for name in names if isinstance(name, str))


def distinct_texts(column: Any, usual: str) -> tuple[list[str], NDArray[np.intp]]:
    """The texts that a column has, and each row's place among them. One that is missing is the `usual` one."""
    texts = np.asarray(column)
    # Sorting text is slow, so only the unusual rows are sorted.
    is_unusual = texts != usual
    if texts.dtype.kind != "U":
        is_unusual[is_unusual] = [isinstance(text, str) for text in texts[is_unusual]]
    others, places_of_others = np.unique(texts[is_unusual], return_inverse=True)
    places = np.zeros(len(texts), np.intp)
    places[is_unusual] = places_of_others + 1
    return [usual, *others.tolist()], places
