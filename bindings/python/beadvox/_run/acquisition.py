"""A live experiment."""

from collections.abc import Mapping, Sequence
from types import TracebackType

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .._arrays import AnyArray, FrameFormat, floats, on_host
from .._errors import InputError, warn
from .._tracking.changes import Changeable
from .._tracking.rois import ROI_TYPE, borrow_rois, roi_table
from .._tracking.rows import ROW_TYPE, Records, records_of
from .._tracking.tracker import Tracker
from .settings import Path, PixelSize, run_settings

_CORRECTED = ("x_corrected", "y_corrected", "z_corrected")


class Acquisition(Changeable):
    """Tracks a camera's frames on threads of its own: submit frames, and collect their rows whenever it suits.

    A bead is never confused with a neighbour that enters its ROI. One thread may wait in `collect` while another
    submits. What goes wrong on the way comes as a `RunWarning`, from `submit`, `collect` or `finish`.

    A `with` block finishes the acquisition. If an exception ends the block, an older trace stays, and this one is left
    with ".partial" added to its name.

    Args:
        tracker: The acquisition tracks with a copy of it, as it is now.
        frame_shape: The height and the width of a frame.
        dtype: The type of the camera's pixels.
        rois: Where the beads start, as for `Tracker.track_frames`.
        follow: Whether the ROIs move with their beads.
        refind_every_frames: Follow, and search this often for lost beads up to one ROI from where they were.
        references: The beads that are stuck to the glass. Rows then also have `x_corrected`, `y_corrected` and
            `z_corrected`, without their drift.
        frame_columns: The names of the values that each frame is submitted with, which the rows also get. Name time
            stamps in seconds "time_s".
        buffer_frames: How many frames may wait to be tracked. By default they take 128 MiB, and are 8 to 4,096.
        trace: A file that gets the rows as they come: Arrow if it is named ".arrow" or ".feather", and otherwise CSV.
        pixel_size_nm: One number, or a width and a height. It gives the trace columns in nanometres.
        frame_rate_hz: It gives the trace the column `time_s`, for frames that have no time stamps.
        diagnostics: Whether the trace has each row's errors and reasons.
    """

    def __init__(
        self,
        tracker: Tracker,
        frame_shape: tuple[int, int],
        dtype: DTypeLike,
        rois: AnyArray,
        *,
        follow: bool = False,
        refind_every_frames: int | None = None,
        references: Sequence[int] = (),
        frame_columns: Sequence[str] = (),
        buffer_frames: int | None = None,
        trace: Path | None = None,
        pixel_size_nm: PixelSize = None,
        frame_rate_hz: float | None = None,
        diagnostics: bool = False,
    ) -> None:
        self._columns = [frame_columns] if isinstance(frame_columns, str) else list(frame_columns)
        further = [*(_CORRECTED if np.size(references) else ()), *self._columns]
        if taken := [name for name in self._columns if name in (ROW_TYPE.names or ()) or further.count(name) > 1]:
            raise InputError(f"the rows would have two fields named {taken[0]!r}")
        self._row_type = np.dtype([*ROW_TYPE.descr, *((name, "f8") for name in further)])
        self._has_trace = trace is not None
        self._format = form = FrameFormat(frame_shape, dtype)
        settings = run_settings(
            references,
            pixel_size_nm,
            trace=trace,
            frame_columns=self._columns,
            frame_rate_hz=frame_rate_hz,
            diagnostics=diagnostics,
            follow=follow,
            refind_every_frames=refind_every_frames,
            buffer_frames=buffer_frames,
        )
        corners = borrow_rois(roi_table(rois))
        self._native = _native.Acquisition(tracker._native, form.element, form.width, form.height, corners, settings)

    def __enter__(self) -> "Acquisition":
        return self

    def __exit__(self, kind: type | None, raised: BaseException | None, traceback: TracebackType | None) -> None:
        if raised is None:
            self.finish()
        elif (message := self._native.abandon()) and self._has_trace:
            warn(message, "Unfinished")

    @property
    def row_type(self) -> np.dtype[np.void]:
        """The type of every result of `collect`."""
        return self._row_type

    @property
    def rois(self) -> Records:
        """The ROIs after the last frame that has been tracked, with the fields `left`, `top` and `bead`."""
        return np.array(self._native.rois(), ROI_TYPE)

    @property
    def device(self) -> str:
        """Where the frames are tracked now."""
        return self._native.device()

    def submit(
        self,
        frames: AnyArray,
        values: Mapping[str, ArrayLike] | None = None,
        *,
        number: int | None = None,
        timeout_s: float | None = 0.0,
    ) -> None:
        """Copies one or more frames, and returns without waiting for them to be tracked.

        Args:
            frames: Of the shape (height, width) or (n, height, width).
            values: For each of the `frame_columns`, a number, or one for each frame.
            number: That of the first frame. By default it counts on. Numbers must rise, and may skip dropped frames.
            timeout_s: How long to wait for room in the buffer. None sets no limit, for a source that can wait.

        Raises:
            QueueFullError: The buffer has no room. None of the frames has been taken.
        """
        images = self._format.images(frames)
        if sorted(values or ()) != sorted(self._columns):
            raise InputError(f"each frame needs the values {self._columns}, but has {list(values or ())}")
        table = np.empty((len(images), len(self._columns)))
        for name, value in (values or {}).items():
            numbers = on_host(value, name)
            if numbers.shape not in ((), (len(images),)):
                raise InputError(f"{name} must be one number, or one for each of the {len(images)} frames")
            table[:, self._columns.index(name)] = numbers
        self._native.submit(_native.Array.on_host(images), number, floats(table), timeout_s)
        self._native.issue_warnings()

    def collect(self, *, timeout_s: float | None = 0.0) -> Records:
        """The rows of all frames that have been tracked since the last call. There may be none.

        Rows wait until they are collected. With a trace only about the last million do, since that has them all.

        Args:
            timeout_s: How long to wait for the first of them. None waits until some come, or the acquisition ends.
        """
        self._native.issue_warnings()
        return records_of(self._native.collect(timeout_s), self._row_type)

    def add_bead(self, left: int, top: int, bead: int | None = None) -> int:
        """Adds a ROI from the next frame on, and returns its bead: `bead`, or else a number that was never used."""
        return self._native.add_bead(left, top, bead)

    def remove_bead(self, bead: int) -> None:
        """Drops a bead from the next frame on."""
        self._native.remove_bead(bead)

    def finish(self) -> int:
        """Tracks the frames that wait, completes the trace, and returns the number of all frames.

        Rows can still be collected afterwards.
        """
        try:
            return self._native.finish()
        finally:
            self._native.issue_warnings()

    def _change(self, change: _native.TrackerChange) -> None:
        self._native.change(change)
