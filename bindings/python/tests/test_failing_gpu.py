"""The CPU takes over from a GPU that `auto` picked. `tests/fake-cuda` stands in for a driver whose launches fail."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not {"BEADVOX_FAKE_CUDA", "BEADVOX_C"} <= os.environ.keys(),
    reason="BEADVOX_FAKE_CUDA and BEADVOX_C must name the fake driver and the C library",
)

PREPARATION = """
import ctypes, os, numpy as np, beadvox
frames = np.tile(beadvox.simulation.Scene(64, 64).add_bead(30.25, 33.5).render(), (3, 1, 1))
def show(values): print(*np.round(values, 1))
"""
# Each shows 33.5 three times.
CALLS = {
    "tracker": "show(beadvox.Tracker(64).track_rois(frames)['y'])",
    "beads": "show(beadvox.BeadSet(beadvox.Tracker(64), [(0, 0)]).track(frames)['y'])",
    "acquisition": """
with beadvox.Acquisition(beadvox.Tracker(64), (64, 64), frames.dtype, [(0, 0)], follow=True) as acquisition:
    acquisition.submit(frames)
show(acquisition.collect()['y'])
""",
    "volume": """
beadvox.Tracker(64)  # A GPU that is open also gets the short jobs that it does faster.
show(beadvox.volume.median(np.full((3, 600, 600), 33.5))[:, 9, 9])
""",
    "c": """
library, size = ctypes.CDLL(os.environ['BEADVOX_C']), ctypes.c_uint64
tracker, rows, text = size(), np.zeros((3, 10)), ctypes.create_string_buffer(999)
assert library.beadvox_tracker_create(b'auto', 64, 64, b'', ctypes.byref(tracker)) == 0
if library.beadvox_track_rois(tracker, frames.ctypes, size(frames.nbytes), 0, rows.ctypes, size(rows.size)) == -9:
    exit('DeviceError')
library.beadvox_next_warning(tracker, text, size(999))
os.write(2, text.value)
show(rows[:, 1])
""",
}


@pytest.mark.parametrize("call", CALLS)
def test_the_cpu_takes_over_unless_the_gpu_was_named(python, tmp_path, call):
    mark, settings = b"fake-cuda-settings: ", b"cuLaunchKernel=719"
    driver = Path(os.environ["BEADVOX_FAKE_CUDA"]).read_bytes()
    (tmp_path / "libcuda.so.1").write_bytes(driver.replace(mark + b" " * len(settings), mark + settings, 1))

    def run(device):
        machine = {"LD_LIBRARY_PATH": tmp_path, "FAKE_CUDA_LOG": tmp_path / "calls.log", "BEADVOX_DEVICE": device}
        return python("-c", PREPARATION + CALLS[call], env={**os.environ, **machine})

    automatic, named = run("auto"), run("cuda:0")
    assert automatic.stdout == "33.5 33.5 33.5\n" and automatic.stderr.count("using the CPU, because cuda:0") == 1
    assert named.returncode == 1 and "DeviceError" in named.stderr
