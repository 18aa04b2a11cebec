"""The tracker."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import PIXEL_TYPES, AnyArray, as_array, as_images, borrow, gpu_of, on_host, pixel_pieces
from ._devices import GPU_FAILURES, is_automatic, open_device, warn_of_cpu
from ._errors import InputError
from ._rois import ROI_TYPE, borrow_rois, roi_table
from ._rows import Records, records_of
from ._z_table import ZTable

_FOUND_TYPE = np.dtype(
    [*ROI_TYPE.descr, ("x", "f8"), ("y", "f8"), ("radius_px", "f4"), ("strength", "f4"), ("is_clump", "?")]
)


def _setting_text(value: object) -> str:
    if value is None:
        return "auto"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return " ".join(map(str, value))
    return str(value)


def calibration_images(offset: AnyArray, gain: AnyArray) -> tuple[_native.Array | None, _native.Array | None, int]:
    """The offsets, the gains, and the number of images in each."""
    given = {"offset": offset, "gain": gain}
    images = {name: as_images(on_host(values, name), name) for name, values in given.items() if values is not None}
    shapes = [array.shape for array in images.values()]
    if len(set(shapes)) > 1:
        raise InputError(f"offset has the shape {shapes[0]}, but gain has {shapes[1]}")
    borrowed = {name: borrow(array, ("float32",)) for name, array in images.items()}
    return borrowed.get("offset"), borrowed.get("gain"), shapes[0][0] if shapes else 1


class Tracker:
    """Finds the x and y of beads to thousandths of a pixel, and with a `ZTable` their z.

    Results are structured arrays, which `pandas.DataFrame` takes as they are. A value that is not known is NaN.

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
        for name, number in (("roi_width", width), ("roi_height", height), ("threads", threads or 0)):
            if number < 0:
                raise InputError(f"{name} cannot be {number}")
        changes = [(name, _setting_text(value)) for name, value in settings.items()]
        self._roi_shape = (height, width)
        self._threads = threads
        self._device = open_device(device, threads)
        self._may_leave_gpu = self._device.is_gpu and is_automatic(device)
        self._table_beads: int | None = None
        self._calibrated_beads = 1
        try:
            self._native = _native.Tracker(self._device, width, height, changes)
        except GPU_FAILURES as failure:
            if not self._may_leave_gpu:
                raise
            warn_of_cpu(self._device, failure)
            self._device, self._may_leave_gpu = open_device("cpu", threads), False
            self._native = _native.Tracker(self._device, width, height, changes)
        if z_table is not None:
            self.set_z_table(z_table)

    def __repr__(self) -> str:
        return f"<Tracker of {self._roi_shape[1]}x{self._roi_shape[0]} ROIs on {self.device}>"

    @property
    def device(self) -> str:
        """Where the tracker runs, such as "cpu (8 threads)"."""
        return str(self._device)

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
        return self._track(images, None, 1, self._table_beads or self._calibrated_beads)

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
        """Finds the beads that lie wholly in one frame, from top to bottom.

        The result serves as `rois`. Its fields are `left`, `top`, `bead`, `x`, `y`, `radius_px`, `strength` and
        `is_clump`.

        Args:
            frame: Of the shape (height, width). Of a stack the first is taken.
            clumps: Whether to keep beads that touch others, whose positions are biased.
            least_strength: Below this share of the typical bead's strength a pattern is dust. 0.3 by default.
        """
        first = on_host(as_images(as_array(frame, "frame"), "frame")[:1], "frame")
        found = self._native.find_beads(borrow(first, PIXEL_TYPES), least_strength)
        kept = [bead for bead in found if clumps or not bead[-1]]
        return np.array([(left, top, number, *rest) for number, (left, top, *rest) in enumerate(kept)], _FOUND_TYPE)

    def rois_around(self, centres: ArrayLike) -> Records:
        """The ROI around each (x, y), with the fields `left`, `top` and `bead`."""
        points = np.atleast_2d(on_host(centres, "centres"))
        if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
            raise InputError("each centre must be a finite (x, y)")
        corners = (self._native.corner_around(x, y) for x, y in points.tolist())
        return np.array([(*corner, bead) for bead, corner in enumerate(corners)], ROI_TYPE)

    def set_z_table(self, table: ZTable | None) -> None:
        """Finds z from now on, or with None no longer. The table must be for this ROI size and preset."""
        self._native.set_z_table(None if table is None else table._native)
        self._table_beads = None if table is None else table.beads

    def set_bead_table(self, bead: int, table: ZTable, table_bead: int = 0) -> None:
        """Gives `bead` the table of `table_bead` in `table`, and leaves the other beads theirs."""
        self._native.set_bead_table(bead, table._native, table_bead)
        self._table_beads = max(self._table_beads or 0, bead + 1)

    def set_calibration(self, *, offset: AnyArray = None, gain: AnyArray = None) -> None:
        """Turns each pixel into `(pixel + offset) * gain` from now on. Without either, it ends the correction.

        Each is an image of the frame's size, or has one of the ROI's size for each bead. The offset is added, so it is
        minus the dark frame. A NaN marks a pixel as invalid.
        """
        offsets, gains, images = calibration_images(offset, gain)
        self._native.set_calibration(offsets, gains)
        self._calibrated_beads = images

    def _images(self, values: AnyArray, name: str) -> AnyArray:
        images = as_images(as_array(values, name), name)
        gpu = gpu_of(images)
        if gpu is not None and self.device.split()[0] != gpu:
            raise InputError(f"{name} is on {gpu}, but the tracker is on {self.device}")
        return images

    def _track(self, images: AnyArray, rois: _native.Array | None, rois_per_frame: int, beads_in_turn: int) -> Records:
        def track() -> Records:
            rows = _native.Rows(len(images), rois_per_frame, 0)
            for piece in pixel_pieces(images, beads_in_turn):
                self._native.track(piece, rois, rows)
            return records_of(rows)

        return self._on_any_device(track) if self._may_leave_gpu and gpu_of(images) is None else track()

    def _on_any_device(self, track: Callable[[], Records]) -> Records:
        try:
            return track()
        except GPU_FAILURES as failure:
            warn_of_cpu(self._device, failure)
        cpu = open_device("cpu", self._threads)
        self._native.move_to(cpu)
        self._device, self._may_leave_gpu = cpu, False
        return track()
