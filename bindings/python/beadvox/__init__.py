"""Bead tracking for magnetic tweezers, and volume operations for cryo-EM and CT, on CPU and GPU.

Start with `Tracker`, or for a camera with `Acquisition`.
The modules `beadvox.volume`, `beadvox.simulation` and `beadvox.magtrack` hold the rest.
"""

from . import _native, magtrack, simulation, volume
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
    RunWarning,
)
from ._run.acquisition import Acquisition
from ._run.recording import Recording, track_recording
from ._run.trace import read_trace, write_trace
from ._tracking.analysis import Drift, advice, allan_deviation, drift, power_spectrum, subtract_drift, trusted
from ._tracking.background import BackgroundLearner
from ._tracking.following import BeadSet
from ._tracking.pipeline import Collected, Pipeline
from ._tracking.rows import ROW_TYPE
from ._tracking.tracker import Tracker
from ._tracking.z_table import ZTable, ZTableReport
from ._tracking.z_table_builder import ZTableBuilder, build_z_table, read_radialzlut

__version__: str = _native.VERSION

__all__ = [
    "Acquisition",
    "BackgroundLearner",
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
    "ROW_TYPE",
    "Recording",
    "RunWarning",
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
    "power_spectrum",
    "read_radialzlut",
    "read_trace",
    "simulation",
    "subtract_drift",
    "track_recording",
    "trusted",
    "volume",
    "write_trace",
]
