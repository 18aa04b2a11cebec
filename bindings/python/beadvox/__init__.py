"""Bead tracking for magnetic tweezers, and volume operations for cryo-EM and CT, on CPU and GPU.

Start with `Tracker`. The modules `beadvox.volume`, `beadvox.simulation` and `beadvox.magtrack` hold the rest.
"""

from . import _native, magtrack, simulation, volume
from ._analysis import Drift, advice, allan_deviation, drift, subtract_drift
from ._devices import DeviceInfo, devices
from ._errors import (
    DeviceError,
    Error,
    FileError,
    InputError,
    LimitError,
    MissingFileError,
    OutOfMemoryError,
    QueueFullError,
)
from ._following import BeadSet
from ._pipeline import Collected, Pipeline
from ._tracker import Tracker
from ._z_table import ZTable, ZTableReport
from ._z_table_builder import ZTableBuilder, build_z_table, read_radialzlut

__version__: str = _native.VERSION

__all__ = [
    "BeadSet",
    "Collected",
    "DeviceError",
    "DeviceInfo",
    "Drift",
    "Error",
    "FileError",
    "InputError",
    "LimitError",
    "MissingFileError",
    "OutOfMemoryError",
    "Pipeline",
    "QueueFullError",
    "Tracker",
    "ZTable",
    "ZTableBuilder",
    "ZTableReport",
    "advice",
    "allan_deviation",
    "build_z_table",
    "devices",
    "drift",
    "magtrack",
    "read_radialzlut",
    "simulation",
    "subtract_drift",
    "volume",
]
