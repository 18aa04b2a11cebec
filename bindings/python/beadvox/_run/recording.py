"""Recordings on disk."""

import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._cufft import load_from_wheel
from .._devices import chooser_for
from .._errors import InputError, warn
from .settings import Path


class Recording:
    """The frames of a file or a folder, in any format that the program reads. They are read when they are indexed.

    `recording[7]` is a frame, and `recording[10:20]` has the shape (10, height, width). Pixels other than `uint8` and
    `uint16` come as `float32`.

    Args:
        path: NPY, TIFF, MRC, PNG or JPEG, or a folder of frames.
        position: Of several stage positions, the one to read.
        channel: Of several channels, the one to read.
    """

    def __init__(self, path: Path, *, position: int | None = None, channel: int | None = None) -> None:
        self._native = _native.Recording(path, position, channel)
        for message in self._native.warnings:
            warn(f"{os.fspath(path)}: {message}", "OddFile")

    def __repr__(self) -> str:
        return f"<Recording of the shape {self.shape}, {self.dtype}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[frame] for frame in range(len(self)))

    def __getitem__(self, frames: int | slice) -> NDArray[Any]:
        if not isinstance(frames, slice):
            if not -len(self) <= operator.index(frames) < len(self):
                raise IndexError(f"a recording of {len(self)} frames has no frame {frames}")
            return self._read(range(len(self))[frames:][:1]).reshape(self.shape[1:])
        return self._read(range(len(self))[frames])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def _read(self, frames: range) -> NDArray[Any]:
        pixels = self._native.read(max(frames.start, 0), len(frames), frames.step)
        return pixels.view(self.dtype).reshape(len(frames), *self.shape[1:])

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of frames, their height and their width."""
        count, height, width = self._native.shape
        return count, height, width

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the pixels."""
        return np.dtype(self._native.element)

    @property
    def pixel_size_nm(self) -> tuple[float, float] | None:
        """The width and the height of a pixel, if the file states them."""
        return self._native.pixel_size_nm

    @property
    def frame_rate_hz(self) -> float | None:
        """The frame rate, if the file states it."""
        return self._native.frame_rate_hz

    @property
    def frame_numbers(self) -> NDArray[np.int64]:
        """The recording's own number for each frame. They skip the frames that the files show to be missing."""
        return np.array(self._native.frame_numbers(), np.int64)

    @property
    def frame_times_s(self) -> NDArray[np.float64] | None:
        """The time stamp of each frame, if the file has them."""
        times_s = self._native.frame_times_s()
        return None if times_s is None else np.array(times_s, np.float64)


def frame_bounds(frames: range) -> tuple[int, int]:
    if frames.step != 1 or min(frames.start, frames.stop) < 0:
        raise InputError(f"frames must count up from 0 or more in steps of 1, and is {frames}")
    return frames.start, frames.stop


def track_recording(
    recording: Path,
    trace: Path,
    settings: Path,
    *,
    after: Path | Sequence[Path] = (),
    frames: range | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> int:
    """Tracks a recording into a trace, as `beadvox track --settings` does, and returns the number of frames.

    After a failure or Ctrl-C, the rows so far are in a file with ".partial" added to its name.

    Args:
        recording: A file or a folder.
        trace: Arrow if it is named ".arrow" or ".feather", and otherwise CSV.
        settings: The ".settings.json" beside an earlier trace, or an Arrow trace itself.
        after: The trace's parts so far, in order. The run goes on after their last whole frame. It refuses parts that
            were made with other settings, or from another recording.
        frames: Only these, such as `range(1000)`.
        device: As for `Tracker`. With "auto" a short recording stays on the CPU.
        threads: As for `Tracker`.
    """
    earlier = [after] if isinstance(after, str | os.PathLike) else list(after)
    if _native.Chooser.resolve(device) != "cpu":
        load_from_wheel()
    bounds = None if frames is None else frame_bounds(frames)
    return _native.track_recording(recording, trace, settings, earlier, bounds, chooser_for(device, threads))
