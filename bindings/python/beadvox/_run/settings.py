"""The settings that shape a trace."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._arrays import on_host, whole_numbers
from .._errors import InputError

Path: TypeAlias = str | os.PathLike[str]
PixelSize: TypeAlias = float | tuple[float, float] | None


def bead_list(beads: Sequence[int], name: str) -> list[int]:
    return list(whole_numbers(beads, name, 0, 2**32 - 1).ravel().tolist())


def run_settings(references: Sequence[int], pixel_size_nm: PixelSize, **others: Any) -> _native.RunSettings:
    sides = None if pixel_size_nm is None else on_host(pixel_size_nm, "pixel_size_nm")
    if sides is not None and sides.shape not in ((), (2,)):
        raise InputError("pixel_size_nm must be one number, or a width and a height")
    return _native.RunSettings(
        references=bead_list(references, "references"),
        pixel_size_nm=None if sides is None else np.broadcast_to(sides, 2).tolist(),
        **others,
    )
