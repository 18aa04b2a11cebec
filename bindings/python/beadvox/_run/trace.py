"""Reading and writing whole traces."""

import os
from collections.abc import Sequence

import numpy as np

from .. import _native
from .._arrays import AnyArray, floats, on_host, whole_numbers
from .._errors import InputError, warn
from .._tracking.rows import ROW_TYPE, Records, column_names, distinct_texts
from .._tracking.tracker import Tracker
from .recording import frame_bounds
from .settings import Path, PixelSize, bead_list, run_settings

_WHOLE_COLUMNS = ("frame", "bead", "iterations", "error_flags")
# In the order in which `trace.rs` takes them.
_WRITTEN_NUMBERS = ("x", "y", "z", "quality", "error_px", "error_z", "z_mismatch")
# The rows that are filled at a time. Ctrl-C works in between.
_PIECE_ROWS = 1 << 16


def read_trace(path: Path, *, beads: Sequence[int] | None = None, frames: range | None = None) -> Records:
    """Reads a trace in CSV, in Arrow or in one of qtrk's formats.

    The result has a field for each column of numbers, and `status` and `reasons`.

    Args:
        path: It may be a partial trace.
        beads: Only the rows of these.
        frames: Only those of these frames, such as `range(1000)`.
    """
    picked = None if beads is None else bead_list(beads, "beads")
    bounds = (0, 2**64 - 1) if frames is None else frame_bounds(frames)
    names, values, places, verdicts, oddities = _native.read_trace(path, picked, bounds)
    for message in oddities:
        warn(f"{os.fspath(path)}: {message}", "OddFile")
    texts = np.array(verdicts, [(name, ROW_TYPE[name]) for name in ("status", "reasons")])
    text_names = [name for name in ("status", "reasons") if name not in names]
    fields = [(name, "i8" if name in _WHOLE_COLUMNS else "f8") for name in names]
    rows = np.empty(len(places), [*fields, *((name, ROW_TYPE[name]) for name in text_names)])
    table = values.reshape(-1, len(names))
    for start in range(0, len(rows), _PIECE_ROWS):
        piece = slice(start, start + _PIECE_ROWS)
        for name, column in zip(names, table[piece].T, strict=True):
            rows[name][piece] = column
        for name in text_names:
            rows[name][piece] = texts[name][places[piece]]
    return rows


def write_trace(
    path: Path,
    rows: AnyArray,
    tracker: Tracker,
    *,
    references: Sequence[int] = (),
    frame_columns: Sequence[str] = (),
    pixel_size_nm: PixelSize = None,
    frame_rate_hz: float | None = None,
    diagnostics: bool = False,
) -> None:
    """Writes rows as a trace that the program reads: Arrow if it is named ".arrow" or ".feather", and otherwise CSV.

    Args:
        path: An older file is replaced only once the new one is whole.
        rows: A tracker's result, or a data frame of one. It needs `frame`, `bead`, `x`, `y` and `status`.
        tracker: The one that made the rows. Its settings and the unit of its z are stored with the trace.
        frame_columns: Further fields of `rows` that have one value a frame.

    The other arguments are those of `Acquisition`.
    """
    names = column_names(rows)
    if lacking := [name for name in ("frame", "bead", "x", "y", "status", *frame_columns) if name not in names]:
        raise InputError(f"rows has no column {lacking[0]!r}")
    frames = whole_numbers(rows["frame"], "frames", 0, 2**53)
    beads = whole_numbers(rows["bead"], "beads", 0, 2**32 - 1)
    if absent := np.setdiff1d(bead_list(references, "references"), beads).tolist():
        raise InputError(f"there are no rows of the reference beads {absent}")
    order = np.lexsort((beads, frames))
    if len(twice := order[1:][(np.diff(frames[order]) == 0) & (np.diff(beads[order]) == 0)]):
        raise InputError(f"bead {beads[twice[0]]} comes twice in frame {frames[twice[0]]}")

    statuses, status_places = distinct_texts(rows["status"], "ok")
    reasons, reason_places = distinct_texts(rows["reasons"] if "reasons" in names else [""] * len(beads), "")
    verdicts = [(status, reason) for status in statuses for reason in reasons]
    unknown = np.full(len(beads), np.nan)
    numbers = [on_host(rows[name], name) if name in names else unknown for name in (*_WRITTEN_NUMBERS, *frame_columns)]
    table = np.column_stack([frames, beads, status_places * len(reasons) + reason_places, *numbers])[order]
    settings = run_settings(
        references,
        pixel_size_nm,
        trace=path,
        frame_columns=frame_columns,
        frame_rate_hz=frame_rate_hz,
        diagnostics=diagnostics,
    )
    _native.write_trace(tracker._native, settings, floats(table), verdicts)
