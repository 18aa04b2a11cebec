"""Opens beadvox's traces in pandas and polars, and checks its power spectrum against SciPy's.

Usage: interop_traces.py PROGRAM SCRATCH_FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.feather
import scipy.signal

FRAMES: int = 300
FRAME_RATE_HZ: float = 50.0


def record(folder: Path) -> None:
    """One restless bead, which is gone in the last frame."""
    random = np.random.default_rng(1)
    x, y = 16 + random.normal(0, 0.5, (2, FRAMES, 1, 1))
    rows, columns = np.mgrid[:32, :32]
    spots = 2000 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 18)
    spots[-1] = 0
    np.save(folder / "movie.npy", random.poisson(1000 + spots).astype(np.uint16))
    pd.DataFrame({"magnet, mm": np.linspace(0, 2, FRAMES)}).to_csv(folder / "magnet.csv", index_label="frame")


def assert_same_rows(found: pd.DataFrame, expected: pd.DataFrame) -> None:
    assert list(found.columns) == list(expected.columns)
    assert list(found["status"]) == list(expected["status"])
    for name in expected.columns.drop(["status", "reason"]):
        tolerance = 1.1e-3 if name == "quality" or name.endswith("_nm") else 1.1e-5
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=tolerance, err_msg=name)


def main(program: str, folder: Path) -> None:
    def beadvox(arguments: str) -> None:
        subprocess.run([program, *arguments.split(), "--device", "cpu"], cwd=folder, check=True)

    record(folder)
    options = f"--pixel-size 100 --frame-rate {FRAME_RATE_HZ} --frame-values magnet.csv --diagnostics"
    for name in ("trace.csv", "trace.arrow"):
        beadvox(f"track movie.npy {options} -o {name}")
    trace = pd.read_csv(folder / "trace.csv")
    assert list(trace["status"]) == ["ok"] * (FRAMES - 1) + ["lost"]
    np.testing.assert_allclose(trace["magnet, mm"], np.linspace(0, 2, FRAMES))
    assert_same_rows(pd.read_feather(folder / "trace.arrow"), trace)
    assert_same_rows(pl.read_ipc(folder / "trace.arrow").to_pandas(), trace)
    metadata = pyarrow.feather.read_table(folder / "trace.arrow").schema.metadata
    assert json.loads(metadata[b"beadvox.settings"])["frame_rate_hz"] == FRAME_RATE_HZ

    trace.to_csv(folder / "pandas.csv", sep=";", decimal=",")
    trace.to_feather(folder / "pandas.arrow")
    pl.read_ipc(folder / "trace.arrow").write_ipc(folder / "polars.arrow", compression="lz4")
    for name in ("pandas.csv", "pandas.arrow", "polars.arrow"):
        beadvox(f"trace convert {name} back.csv")
        assert_same_rows(pd.read_csv(folder / "back.csv"), trace)

    beadvox("allan trace.csv -o allan.csv --spectrum spectrum.csv --segment 64")
    spectrum = pd.read_csv(folder / "spectrum.csv").query("axis == 'x'")
    frequencies, densities = scipy.signal.welch(trace["x_nm"][:-1].to_numpy(), FRAME_RATE_HZ, nperseg=64)
    np.testing.assert_allclose(spectrum["frequency_hz"], frequencies[1:], rtol=1e-6)
    np.testing.assert_allclose(spectrum["density_nm2_per_hz"], densities[1:], rtol=1e-6)
    print("The traces open in pandas and polars, and the spectrum is SciPy's.")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]))
