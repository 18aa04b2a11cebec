"""The rate of tracking x, y and z from a CuPy array. `cargo bench --bench from_device` is the same job in Rust."""

import importlib
import statistics
import time

import numpy as np

import beadvox
from beadvox.simulation import Scene

SIDE = 100
DISTINCT = 100
ROIS = 200_000


def draw(offset_px: float, z: float, seed: int) -> np.typing.NDArray[np.uint8]:
    return Scene(SIDE, SIDE).add_bead(49.0 + offset_px, 50.0 - offset_px, z).render(150, seed=seed)


def main() -> None:
    cupy = importlib.import_module("cupy")
    tracker, steps = beadvox.Tracker(SIDE, device="cuda"), np.arange(DISTINCT)
    stack = np.stack([draw(0.3, 2.0 + 0.04 * step, step) for step in range(DISTINCT)])
    tracker.set_z_table(beadvox.build_z_table(tracker, stack, 2.0 + 0.04 * steps, images=False, check=False))
    rois = np.stack([draw(0.01 * step, 2.5 + 0.03 * step, 1000 + step) for step in range(DISTINCT)])
    for name in "all ok", "one in 100 lost":
        on_gpu, seconds = cupy.tile(cupy.asarray(rois), (ROIS // DISTINCT, 1, 1)), []
        for _ in range(21):
            start = time.perf_counter()
            tracker.track_rois(on_gpu)
            seconds.append(time.perf_counter() - start)
        print(f"{name}: {ROIS / statistics.median(seconds):,.0f} ROIs/s from CuPy on {tracker.device}")
        rois[50] = 150


if __name__ == "__main__":
    main()
