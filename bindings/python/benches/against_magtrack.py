"""Speed and error of `stack_to_xyzp_advanced`, by beadvox and by MagTrack, on the same simulated beads."""

import importlib
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

import beadvox
from beadvox.simulation import BeadShape, Scene

IMAGES = 400
PLANE_Z_UM = np.linspace(3.0, 8.0, 101)


def draw(width: int, positions: NDArray[np.float64], photons: float) -> NDArray[np.uint16]:
    """In MagScope's order of axes."""
    scenes = (Scene(width, width, photons=photons).add_bead(x, y, z, BeadShape.sphere()) for x, y, z in positions)
    return np.stack([scene.render(2000, seed=seed, dtype="uint16") for seed, scene in enumerate(scenes)], axis=2)


def best_seconds(call: Callable[..., Any], *arguments: Any) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    trackers = {name: importlib.import_module(name).stack_to_xyzp_advanced for name in ("magtrack", "beadvox.magtrack")}
    print(f"beadvox tracks on {beadvox.Tracker(64).device}")
    for width in 64, 100:
        middle, random = width / 2, np.random.default_rng(width)
        planes = draw(width, np.array([(middle + 0.2, middle - 0.3, z) for z in PLANE_Z_UM]), 50_000)
        stored_table = np.vstack([PLANE_Z_UM, trackers["magtrack"](planes.astype(float))[3]])
        truth = random.uniform((middle - 2, middle - 2, 3.5), (middle + 2, middle + 2, 7.5), (IMAGES, 3))
        stack = draw(width, truth, 5000)
        # As in MagScope, the table is on the GPU if MagTrack is.
        table = importlib.import_module("cupy").asarray(stored_table) if find_spec("cupy") else stored_table
        for name, track in trackers.items():
            errors = np.column_stack(track(stack, table)[:3]) - truth
            xy_px, z_nm = np.sqrt(np.nanmean(errors[:, :2] ** 2)), 1000 * np.sqrt(np.nanmean(errors[:, 2] ** 2))
            rate, unknown = IMAGES / best_seconds(track, stack, table), np.isnan(errors).any(axis=1).sum()
            print(f"{width} px, {name}: {rate:,.0f} images/s, xy {xy_px:.4f} px, z {z_nm:.1f} nm, {unknown} NaN")


if __name__ == "__main__":
    main()
