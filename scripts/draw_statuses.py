"""Draws docs/images/statuses.png: a simulated ROI for each flag, with the status and the reason that the tracker gives it."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

import beadvox
from beadvox.simulation import BeadShape, Scene

SIDE = 64
MIDDLE = (31.3, 32.1)
HOLOGRAM = BeadShape.sphere(1.0)
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]


def photograph(*beads: tuple[float, float, float, BeadShape], photons: float = 5000, seed: int = 1) -> NDArray[Any]:
    scene = Scene(SIDE, SIDE, photons=photons)
    for bead in beads:
        scene.add_bead(*bead)
    return scene.render(2000, seed=seed, dtype="float32")


def tracker_for(shape: BeadShape, heights: NDArray[np.float64]) -> beadvox.Tracker:
    tracker = beadvox.Tracker(SIDE, device="cpu")
    stack = [photograph((*MIDDLE, z, shape), photons=50_000, seed=seed) for seed, z in enumerate(heights)]
    tracker.set_z_table(beadvox.build_z_table(tracker, stack, heights, unit="um"))
    return tracker


def examples() -> list[tuple[beadvox.Tracker, NDArray[Any]]]:
    plain, with_z = beadvox.Tracker(SIDE, device="cpu"), tracker_for(HOLOGRAM, np.linspace(3, 7, 41))
    bead, spot = photograph((*MIDDLE, 5, HOLOGRAM)), BeadShape.spot(2.0)
    from_middle_px = np.hypot(COLUMNS - 31.5, ROWS - 31.5)
    return [
        (with_z, bead),
        (plain, photograph()),
        (plain, np.where((ROWS // 4 == 3) & (COLUMNS // 4 == 3), np.nan, bead)),
        (beadvox.Tracker(SIDE, device="cpu", method="com"), photograph((36, 32, 5, HOLOGRAM))),
        (plain, photograph((8, 32, 0, spot))),
        (plain, bead.clip(max=np.quantile(bead, 0.9))),
        (plain, photograph((*MIDDLE, 5, HOLOGRAM), photons=2)),
        (plain, photograph((31, 32, 0, BeadShape.spot(0.7)))),
        (plain, photograph((36, 29, 0, BeadShape.spot(13.0)), (29, 33, 0, BeadShape.spot(1.4, 0.5)))),
        (plain, photograph(*[(x, 32, 0, spot) for x in range(24, 41, 2)])),
        (plain, photograph((33, 32, 7, HOLOGRAM)) * (from_middle_px < 24)),
        (with_z, photograph((*MIDDLE, 8, HOLOGRAM))),
        (with_z, photograph((*MIDDLE, 5, BeadShape.sphere(1.2)))),
        (tracker_for(spot, np.linspace(-4, 4, 41)), photograph((*MIDDLE, 2, spot))),
        (with_z, photograph((*MIDDLE, 5, HOLOGRAM), photons=5)),
    ]


if __name__ == "__main__":
    figure, panels = plt.subplots(3, 5, figsize=(10, 7), layout="constrained")
    for panel, (tracker, pixels) in zip(panels.flat, examples(), strict=True):
        row = tracker.track_rois(pixels)[0]
        panel.imshow(pixels, cmap="gray")
        panel.set_title(f"{row['status']}\n{row['reasons']}", fontsize=11)
        panel.set_axis_off()
    figure.savefig(Path(__file__).parent.parent / "docs/images/statuses.png", dpi=80)
