"""The structured array of results, whose records `rows.rs` writes."""

import functools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Records: TypeAlias = NDArray[np.void]

_NUMBERS = (
    ("frame", "i8"),
    ("bead", "i8"),
    ("x", "f8"),
    ("y", "f8"),
    ("z", "f8"),
    ("quality", "f4"),
    ("error_px", "f4"),
    ("error_z", "f4"),
    ("z_mismatch", "f4"),
)


@functools.cache
def _record_type(status_characters: int, reason_characters: int) -> np.dtype[np.void]:
    return np.dtype([*_NUMBERS, ("status", f"U{status_characters}"), ("reasons", f"U{reason_characters}")])


def records_of(rows: _native.Rows) -> Records:
    words, status_characters, reason_characters = rows.take()
    return np.asarray(words).view(np.uint8).view(_record_type(status_characters, reason_characters))
