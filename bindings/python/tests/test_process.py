"""What needs an interpreter of its own: the program, Ctrl-C and NVIDIA's wheel."""

import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import beadvox

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, or a C compiler")


def test_the_program_is_installed_and_takes_our_table(golden, tmp_path):
    np.save(tmp_path / "beads.npy", golden("syn64.npy"))
    beadvox.build_z_table(beadvox.Tracker(64), golden("syn64_zstack.npy")).write(tmp_path / "t.zlut")

    def run(arguments):
        program = Path(sysconfig.get_path("scripts")) / "beadvox"
        return subprocess.run([program, *arguments.split()], cwd=tmp_path, capture_output=True, text=True)

    assert run("--version").stdout.split() == ["beadvox", beadvox.__version__]
    assert (run("track").returncode, run("track absent.tif -o t.csv").returncode) == (2, 1)
    assert run("track beads.npy --lut t.zlut -o t.csv").returncode == 0
    trace = np.genfromtxt(tmp_path / "t.csv", delimiter=",", names=True)
    assert np.abs(trace["z"] - golden("syn64.csv")["true_z"]).max() < 0.25


# What is prepared, and a call that would take many seconds.
LONG_CALLS = {
    "tracking": (
        "data = np.random.rand(3000, 64, 64).astype('f4')",
        "beadvox.Tracker(64, device='cpu', preset='qtrk', iterations=20).track_frames(data, [(0, 0)] * 500)",
    ),
    "finding": (
        "data = np.random.randint(0, 256, (9000, 9000), 'u1')",
        "beadvox.Tracker(64, device='cpu', threads=1).find_beads(data)",
    ),
    "building": (
        "data = np.tile(beadvox.simulation.Scene(64, 64).add_bead(32, 32).render(), (3000, 1, 1))",
        "beadvox.ZTableBuilder(beadvox.Tracker(64)).add(data, 0, [(0, 0)] * 500)",
    ),
    "waiting": ("", "beadvox.Acquisition(beadvox.Tracker(64), (64, 64), 'u1', [(0, 0)]).collect(timeout_s=None)"),
    "median": ("data = np.random.rand(250, 250, 250).astype('f4')", "beadvox.volume.median(data, 15, device='cpu')"),
    "aligning": (
        "data = np.random.rand(64, 64, 64).astype('f4')",
        "beadvox.volume.align(data, data, step_degrees=3, device='cpu')",
    ),
}


@posix_only
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call_within_a_second_and_nothing_keeps_its_array(python, name):
    """The timer can send the signal only if the GIL is free."""
    preparation, call = LONG_CALLS[name]
    code = f"""
import gc, os, signal, threading, time, weakref, beadvox, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(60)
data = np.zeros(1)
{preparation}
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
started = time.monotonic()
try:
    {call}
except KeyboardInterrupt:
    late_s = time.monotonic() - started - 1
data = weakref.ref(data)
gc.collect()
print(late_s, data() is None, beadvox.volume.statistics([[1, 3]]).mean)
"""
    run = python("-c", code)
    assert (run.returncode, run.stderr, run.stdout.split()[1:]) == (0, "", ["True", "2.0"])
    assert float(run.stdout.split()[0]) < 1


@posix_only
def test_cufft_is_taken_from_nvidias_wheel(python, tmp_path):
    folder = tmp_path / "nvidia/cufft/lib"
    folder.mkdir(parents=True)
    (tmp_path / "nvidia/__init__.py").touch()
    compile_it = ["cc", "-shared", "-xc", "-", "-Wl,-soname,libcufft.so.11", "-o", folder / "libcufft.so.11"]
    subprocess.run(compile_it, input=b"int mark(void) { return 77; }", check=True)
    code = "import ctypes, beadvox._cufft as c; c.load_from_wheel(); print(ctypes.CDLL('libcufft.so.11').mark())"
    assert python("-c", code).stdout == "77\n"
