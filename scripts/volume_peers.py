"""Times the peers for benches/volume.rs: volume_peers.py cpu|gpu THREADS SIDE ADAPTIVE_SIDE MATRIX_ENTRY...

They are SciPy on the CPU, with that many threads where it can use them, and CuPy on a GPU.

The numpy oracle of the adaptive filter is not part of the repository. It is timed if
$BEADVOX_SHARED/volumes/volume_oracle.py exists; BEADVOX_SHARED defaults to ../shared.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A peer is run again while its runs have taken less than this, but at most this often.
ENOUGH_SECONDS = 2.0
MOST_RUNS = 5
# The aligner's first search.
GRID_ROTATIONS = 4416
GRID_SIDE = 32
# Only one in so many of them is timed.
GRID_THINNING = 32


class Peer:
    """SciPy or CuPy, which have the same functions."""

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        self.name = "cupy" if device == "gpu" else "scipy"
        package = "cupyx.scipy" if device == "gpu" else "scipy"
        self.arrays = importlib.import_module("cupy" if device == "gpu" else "numpy")
        self.ndimage = importlib.import_module(f"{package}.ndimage")
        self.fft = importlib.import_module(f"{package}.fft")
        self.threads = {} if device == "gpu" else {"workers": threads}

    def noise(self, side: int) -> Any:
        return self.arrays.random.default_rng(side).random((side,) * 3, dtype=self.arrays.float32)

    def forward(self, volume: Any) -> Any:
        return self.fft.rfftn(volume, **self.threads)

    def inverse(self, spectrum: Any) -> Any:
        return self.fft.irfftn(spectrum, overwrite_x=True, **self.threads)

    def report(self, figure: str, work: Callable[[], object], name: str = "", factor: int = 1) -> None:
        """Prints the best time, which favours the peer. On a GPU the first run compiles, so there is a second."""
        seconds: list[float] = []
        while len(seconds) < 1 + (self.device == "gpu") or (sum(seconds) < ENOUGH_SECONDS and len(seconds) < MOST_RUNS):
            start = time.perf_counter()
            work()
            if self.device == "gpu":
                self.arrays.cuda.Device().synchronize()
            seconds.append(time.perf_counter() - start)
        print(f"volume.{self.device}.{figure} {name or self.name} {1e3 * factor * min(seconds)}")


def time_in_space(peer: Peer, side: int, pull: Any) -> None:
    source, ndimage = peer.noise(side), peer.ndimage
    target = peer.arrays.empty_like(source)
    centre = peer.arrays.full(3, side // 2)
    offset = (centre - pull @ centre).tolist()

    def rotate(order: int) -> Any:
        return ndimage.affine_transform(source, pull, offset, output=target, order=order)

    def mask() -> Any:
        distance = ndimage.distance_transform_edt(source < 0.999)
        return 0.5 + 0.5 * peer.arrays.cos(peer.arrays.pi * ((distance - 3) / 6).clip(0, 1))

    peer.report("gaussian", lambda: ndimage.gaussian_filter(source, 2, output=target, mode="nearest", truncate=3))
    peer.report("rotation_from_a_volume", lambda: rotate(1))
    peer.report("cubic_rotation_from_a_volume", lambda: rotate(3))
    peer.report("projection", lambda: rotate(1).sum(axis=0))
    peer.report("median", lambda: ndimage.median_filter(source, 3, output=target))
    peer.report("mask", mask)
    peer.report("block_average", lambda: source.reshape((side // 2, 2) * 3).mean(axis=(1, 3, 5)))


def time_in_frequency(peer: Peer, side: int) -> None:
    """The tables of gains and shells are made beforehand, which favours the peer."""
    arrays, source = peer.arrays, peer.noise(side)
    other = source[::-1].copy()
    cycles = arrays.fft.fftfreq(side).astype(arrays.float32)
    radius = arrays.sqrt(cycles[:, None, None] ** 2 + cycles[:, None] ** 2 + cycles[: side // 2 + 1] ** 2)
    shells = arrays.rint(radius * side).astype(arrays.int32).ravel()

    def apply(gain: Any) -> Any:
        spectrum = peer.forward(source)
        spectrum *= gain
        return peer.inverse(spectrum)

    def correlate() -> Any:
        first, second = peer.forward(source).ravel(), peer.forward(other).ravel()
        pairs = ((first, second), (first, first), (second, second))
        product, *powers = (arrays.bincount(shells, (a * b.conj()).real) for a, b in pairs)
        return product / arrays.sqrt(powers[0] * powers[1])

    def halve() -> Any:
        kept = arrays.concatenate([arrays.arange(side // 4), arrays.arange(side - side // 4, side)])
        return peer.inverse(peer.forward(source)[kept[:, None], kept, : side // 4 + 1])

    low_pass = arrays.cos(arrays.pi / 2 * (2 * arrays.pi * radius / 1.5).clip(0, 1)) ** 2
    sharpening = arrays.exp(5 * radius**2)
    peer.report("low_pass", lambda: apply(low_pass))
    peer.report("sharpening", lambda: apply(sharpening))
    peer.report("fsc", correlate)
    peer.report("fourier_binning", halve)


def time_grid_search(peer: Peer, pull: Any) -> None:
    """The peers have no aligner, so this is only the first step of ours, written with their functions."""
    small = peer.noise(GRID_SIDE)
    reference = peer.fft.rfftn(small).conj()
    centre = peer.arrays.full(3, GRID_SIDE // 2)
    offset = (centre - pull @ centre).tolist()

    def search() -> None:
        for _ in range(GRID_ROTATIONS // GRID_THINNING):
            turned = peer.ndimage.affine_transform(small, pull, offset, order=1)
            peer.fft.irfftn(peer.fft.rfftn(turned) * reference).argmax()

    peer.report("rigid_alignment", search, f"{peer.name}_grid_search_extrapolated", GRID_THINNING)


def time_oracle(peer: Peer, side: int) -> None:
    folder = Path(os.environ.get("BEADVOX_SHARED", "../shared")) / "volumes"
    if not (folder / "volume_oracle.py").is_file():
        sys.exit(f"no numpy oracle in {folder}")
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    oracle, noise = importlib.import_module("volume_oracle"), peer.noise(side)
    peer.report("adaptive_conrad", lambda: oracle.anisotropic(noise, (1, 1, 1)), "numpy_oracle")


def main() -> None:
    try:
        peer = Peer(sys.argv[1], int(sys.argv[2]))
    except ImportError as error:
        sys.exit(f"no peers: {error}")
    side, adaptive_side = int(sys.argv[3]), int(sys.argv[4])
    pull = peer.arrays.array([float(entry) for entry in sys.argv[5:14]]).reshape(3, 3).T.copy()
    time_in_frequency(peer, side)
    time_in_space(peer, side, pull)
    time_grid_search(peer, pull)
    if peer.device == "cpu":
        time_oracle(peer, adaptive_side)


if __name__ == "__main__":
    main()
