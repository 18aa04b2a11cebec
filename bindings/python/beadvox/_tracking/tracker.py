"""The tracker."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arrays import PIXEL_TYPES, AnyArray, as_array, as_images, borrow, gpu_of, on_host, pixel_pieces
from .._devices import chooser_for
from .._errors import InputError
from .changes import Calibration, Changeable
from .rois import ROI_TYPE, borrow_rois, roi_table
from .rows import Records, records_of
from .z_table import ZTable

_FOUND_TYPE = np.dtype(
    [*ROI_TYPE.descr, ("x", "f8"), ("y", "f8"), ("radius_px", "f4"), ("strength", "f4"), ("is_clump", "?")]
)


def _setting_text(value: object) -> str:
    if value is None:
        return "auto"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return " ".join(map(str, value))
    return str(value)


class Tracker(Changeable):
    """Finds the x and y of beads to thousandths of a pixel, and with a `ZTable` their z.

    Results are structured arrays of `ROW_TYPE`, which `pandas.DataFrame` takes as they are. A value that is not known
    is NaN. A tracker can be pickled or copied, with its table and its calibration.

    | Field | Meaning |
    |---|---|
    | `frame`, `bead` | The image's index in the call, and the ROI's bead |
    | `x`, `y` | Pixels along the last axis and the one before. The first pixel's centre is (0, 0) |
    | `z` | In the unit of the Z table |
    | `status`, `reasons` | "ok", or what is wrong; and its largest cause (see `advice`) |
    | `quality` | From 0 to 1: the share of the pattern that is round |
    | `error_px`, `error_z` | Estimates of the standard error |
    | `z_mismatch` | The share of the pattern that the Z table does not explain |

    Args:
        roi_width: The width of the region in which one bead is tracked, from 16 to 512 pixels.
        roi_height: Its height. By default it is the width.
        device: "cpu", "cuda" or "cuda:N". "auto" takes what `BEADVOX_DEVICE` names, or else a GPU if there is one. If
            that GPU fails, the CPU takes over with a warning.
        threads: A number of threads of the tracker's own. By default it shares one for each core.
        z_table: As for `set_z_table`.
        **settings: Any of `Tracker.settings`, such as `preset="qtrk"` or `iterations=3`.
    """

    def __init__(
        self,
        roi_width: int,
        roi_height: int | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
        z_table: ZTable | None = None,
        **settings: Any,
    ) -> None:
        width = operator.index(roi_width)
        height = width if roi_height is None else operator.index(roi_height)
        for name, number in (("roi_width", width), ("roi_height", height)):
            if number < 0:
                raise InputError(f"{name} cannot be {number}")
        self._roi_shape = (height, width)
        self._hardware = (device, threads)
        self._changes = [(name, _setting_text(value)) for name, value in settings.items()]
        self._table: ZTable | None = None
        self._bead_tables: dict[int, tuple[ZTable, int]] = {}
        self._calibration = Calibration(None, None)
        self._native = self._new_native()
        if z_table is not None:
            self.set_z_table(z_table)

    def _new_native(self) -> _native.Tracker:
        height, width = self._roi_shape
        return _native.Tracker(chooser_for(*self._hardware), width, height, self._changes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = self._new_native()
        self.set_z_table(self._table)
        for bead, (table, table_bead) in state["_bead_tables"].items():
            self.set_bead_table(bead, table, table_bead)
        self._calibrate(self._calibration)

    def __repr__(self) -> str:
        return f"<Tracker of {self._roi_shape[1]}x{self._roi_shape[0]} ROIs on {self.device}>"

    @property
    def device(self) -> str:
        """Where the tracker runs, such as "cpu (8 threads)"."""
        return self._native.device()

    @property
    def roi_shape(self) -> tuple[int, int]:
        """The height and the width of a ROI."""
        return self._roi_shape

    @property
    def settings(self) -> dict[str, str]:
        """The value of every setting, by the name that the constructor takes."""
        return dict(self._native.entries())

    def track_rois(self, rois: AnyArray) -> Records:
        """Tracks ROIs that are already cut out, and returns a row for each. x and y are in the ROI's pixels.

        Args:
            rois: Of the shape (n, height, width), and of any real type. A contiguous array of uint8, uint16 or
                float32 is not copied. An array of CuPy or PyTorch is tracked on its GPU. If the Z table or the
                calibration has several beads, the ROIs belong to them in turn.
        """
        images = self._images(rois, "rois")
        if tuple(images.shape[1:]) != self._roi_shape:
            height, width = self._roi_shape
            raise InputError(f"rois has the shape {tuple(images.shape)}, but this tracker takes (n, {height}, {width})")
        table_beads = max([0 if self._table is None else self._table.beads, *(bead + 1 for bead in self._bead_tables)])
        calibrated_beads = max((len(images) for images in self._calibration if images is not None), default=1)
        return self._track(images, None, 1, table_beads or calibrated_beads)

    def track_frames(self, frames: AnyArray, rois: AnyArray) -> Records:
        """Tracks every ROI in every frame, and returns the rows frame by frame. x and y are in the frame's pixels.

        Args:
            frames: Of the shape (n, height, width) or (height, width), and otherwise as for `track_rois`.
            rois: The (left, top) or (left, top, bead) of each ROI, or what `find_beads` or `rois_around` returned.
                The bead picks the Z table, and by default is the ROI's place in the list.
        """
        table = roi_table(rois)
        return self._track(self._images(frames, "frames"), borrow_rois(table), len(table), 1)

    def find_beads(self, frame: AnyArray, *, clumps: bool = False, least_strength: float | None = None) -> Records:
        """Finds the beads that lie wholly in one frame, and numbers them from top to bottom.

        If the tracker has a Z table, each bead gets the number that it has there, also after the stage has moved. One
        whose match is in doubt gets a number beyond the table's, and so no z, with a warning.

        The result serves as `rois`. Its fields are `left`, `top`, `bead`, `x`, `y`, `radius_px`, `strength` and
        `is_clump`.

        Args:
            frame: Of the shape (height, width). Of a stack the first is taken.
            clumps: Whether to keep beads that touch others, whose positions are biased. Either way there is a warning.
            least_strength: Below this share of the typical bead's strength a pattern is dust. 0.3 by default.
        """
        first = on_host(as_images(as_array(frame, "frame"), "frame")[:1], "frame")
        return np.array(self._native.find_beads(borrow(first, PIXEL_TYPES), clumps, least_strength), _FOUND_TYPE)

    def rois_around(self, centres: ArrayLike) -> Records:
        """The ROI around each (x, y), with the fields `left`, `top` and `bead`."""
        points = np.atleast_2d(on_host(centres, "centres"))
        if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
            raise InputError("each centre must be a finite (x, y)")
        corners = (self._native.corner_around(x, y) for x, y in points.tolist())
        return np.array([(*corner, bead) for bead, corner in enumerate(corners)], ROI_TYPE)

    def set_z_table(self, table: ZTable | None) -> None:
        super().set_z_table(table)
        self._table, self._bead_tables = table, {}

    def set_bead_table(self, bead: int, table: ZTable, table_bead: int = 0) -> None:
        super().set_bead_table(bead, table, table_bead)
        self._bead_tables[bead] = (table, table_bead)

    def _calibrate(self, calibration: Calibration) -> None:
        super()._calibrate(calibration)
        self._calibration = calibration

    def _change(self, change: _native.TrackerChange) -> None:
        self._native.change(change)

    def _images(self, values: AnyArray, name: str) -> AnyArray:
        images = as_images(as_array(values, name), name)
        gpu = gpu_of(images)
        if gpu is not None and self.device.split()[0] != gpu:
            raise InputError(f"{name} is on {gpu}, but the tracker is on {self.device}")
        return images

    def _track(self, images: AnyArray, rois: _native.Array | None, rois_per_frame: int, beads_in_turn: int) -> Records:
        rows = _native.Rows(len(images), rois_per_frame, 0)
        for piece in pixel_pieces(images, beads_in_turn):
            self._native.track(piece, rois, rows)
        return records_of(rows)
