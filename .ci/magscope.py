# The check `magscope` puts the manual's recipe before this. It places ROIs on the simulated camera's stuck beads, and
# compares what MagScope reports with their true places.

import time
from pathlib import Path

import magscope
import magtrack
import numpy as np
from magscope.ipc_commands import QuitCommand, UpdateBeadRoisCommand

ROWS = 300
PATIENCE_S = 200
RESULT = "tracks.npy"
track = magtrack.stack_to_xyzp_advanced


def track_and_leave_a_mark(*arguments, **options):
    Path(f"tracked by {track.__module__}").touch()
    return track(*arguments, **options)


magtrack.stack_to_xyzp_advanced = track_and_leave_a_mark


def true_centres() -> np.ndarray:
    camera = magscope.camera.DummyCameraBeads()
    camera._reinit_centers_and_fixed()
    return camera._centers_fixed


class Operator(magscope.HardwareManagerBase):
    """Runs in a process of MagScope's, as a motor's driver would."""

    def connect(self) -> None:
        pass

    def disconnect(self) -> None:
        pass

    def setup(self) -> None:
        super().setup()
        side = self.settings["ROI"]
        corners = (true_centres().round().astype(int) - side // 2).tolist()
        self.bead_roi_buffer.add_beads({bead: (x, x + side, y, y + side) for bead, (x, y) in enumerate(corners)})
        self.send_ipc(UpdateBeadRoisCommand())
        self.deadline = time.monotonic() + PATIENCE_S

    def fetch(self) -> None:
        time.sleep(0.2)
        tracks = self.tracks_buffer.peak_unsorted()
        tracks = tracks[np.isfinite(tracks[:, 0])]
        if self.deadline and (len(tracks) >= ROWS or time.monotonic() > self.deadline):
            tracks[:, 1:3] /= self.camera_type.nm_per_px / self.settings["magnification"]
            np.save(RESULT, tracks)
            self.deadline = None
            self.send_ipc(QuitCommand())


if __name__ == "__main__":
    scope = magscope.MagScope()
    scope.add_hardware(Operator())
    scope.start()
    _, x, y, z, bead, *_ = np.load(RESULT).T
    errors_px = np.column_stack([x, y]) - true_centres()[bead.astype(int)]
    print(f"{len(x)} rows. Errors: mean {errors_px.mean(0)} px, deviation {errors_px.std(0)} px. z: {np.nanmean(z)} nm.")
    assert [path.name for path in Path().glob("tracked by *")] == ["tracked by beadvox.magtrack"]
    # The stuck beads are at z = 0.
    assert len(x) >= ROWS and np.abs(errors_px).max() < 0.2 and np.abs(z).max() < 100
