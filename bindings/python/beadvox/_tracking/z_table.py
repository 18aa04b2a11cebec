"""Z tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .rois import ROI_TYPE
from .rows import Records


@dataclass(frozen=True)
class ZTableReport:
    """How good one bead's table is.

    Attributes:
        usable_range: The lowest and the highest z that the tracker reports, or None if no plane is usable.
        held_out_error: The RMS error of z when each plane is matched with the others.
        sensitivity: The share of its contrast by which the profile changes for each unit of z.
        bad_planes: Those in which the bead was not found, or that are unlike their neighbours. They are left out.
        ambiguous_planes: Those that look like distant ones, as on both sides of the focus.
    """

    usable_range: tuple[float, float] | None
    held_out_error: float
    sensitivity: float
    bad_planes: list[int]
    ambiguous_planes: list[int]


class ZTable:
    """What each bead looks like at each stage position, from which a `Tracker` finds z.

    Make one with `build_z_table` or a `ZTableBuilder`, or with `ZTable.read`. It can be pickled.
    """

    def __init__(self, native: _native.ZTable) -> None:
        self._native = native

    def __getstate__(self) -> bytes:
        return self._native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._native = _native.ZTable.from_bytes(state)

    def __repr__(self) -> str:
        return f"<ZTable of {self.beads} beads and {len(self.stage_positions)} planes, in {self.unit}>"

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "ZTable":
        """Reads a table that this module, the program or the C library has written."""
        return ZTable(_native.ZTable.read(path))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the table. The usual extension is `.zlut`."""
        self._native.write(path)

    def select(self, beads: Sequence[int]) -> "ZTable":
        """A table of these beads, in this order. `select([0] * n)` lets n beads share the first one's."""
        return ZTable(self._native.select([int(bead) for bead in beads]))

    def report(self, bead: int = 0) -> ZTableReport:
        """How good this bead's table is."""
        return ZTableReport(*self._native.report(bead))

    def background(self, bead: int = 0) -> NDArray[np.float32] | None:
        """What a `BackgroundLearner` has found around this bead, as a factor on the light."""
        found = self._native.background(bead)
        return None if found is None else found[1].reshape(found[0], -1)

    @property
    def hysteresis(self) -> float | None:
        """If the sweep went up and came back: how much higher the stage was on its way down."""
        return self._native.hysteresis

    @property
    def beads(self) -> int:
        """One more than the highest bead number."""
        return self._native.beads

    @property
    def rois(self) -> Records:
        """The ROIs in which the table was measured, with the fields `left`, `top` and `bead`.

        A table of one cut-out ROI has none. If the stage may have moved since, use `Tracker.find_beads`.
        """
        return np.array(self._native.rois(), ROI_TYPE)

    @property
    def places(self) -> NDArray[np.float64]:
        """The (x, y) at which each bead was measured. It is NaN where the table does not know."""
        return np.array(self._native.places()).reshape(-1, 2)

    @property
    def stage_positions(self) -> NDArray[np.float64]:
        """The position of each plane, rising."""
        return np.array(self._native.stage_positions)

    @property
    def profiles(self) -> NDArray[np.float32]:
        """The radial profiles, of the shape (beads, planes, rings). Those of absent beads are NaN."""
        numbers = self._native.bead_numbers()
        present = self._native.profiles().reshape(len(numbers), len(self.stage_positions), -1)
        profiles = np.full((self.beads, *present.shape[1:]), np.nan, np.float32)
        profiles[numbers] = present
        return profiles

    @property
    def unit(self) -> str:
        """The unit of the stage positions and of z."""
        return self._native.unit

    @property
    def focal_shift(self) -> float:
        """The factor from a stage position to z."""
        return self._native.focal_shift

    @property
    def has_images(self) -> bool:
        """Whether the table also has a model of each bead's whole image, which the tracker then fits."""
        return self._native.has_images
