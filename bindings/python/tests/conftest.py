import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import beadvox
from beadvox.simulation import Scene

HAS_GPU = any(info.device != "cpu" and info.problem is None for info in beadvox.devices())


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def golden(repository):
    """Reads an array, or qtrk's results with the true positions."""
    folder = repository / "tests/data/tracking"

    def read(name):
        path = folder / name
        return np.load(path) if name.endswith(".npy") else np.genfromtxt(path, delimiter=",", names=True)

    return read


@pytest.fixture(scope="session")
def draw():
    def frame(beads, width=200, height=100, seed=0):
        scene = Scene(width, height)
        for bead in beads:
            scene.add_bead(*bead)
        return scene.render(2000, seed=seed, dtype=np.uint16)

    return frame


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in an empty folder."""

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.gpu) for name in ("cupy", "torch")])
def gpu_library(request):
    if importlib.util.find_spec(request.param) is None:
        pytest.skip(f"needs {request.param}")
    return importlib.import_module(request.param)
