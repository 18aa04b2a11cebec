"""Times the CPU peers for benches/volume.rs: volume_peers.py SIDE ADAPTIVE_SIDE MATRIX_ENTRY...

The numpy oracle of the adaptive filter is not part of the repository. It is timed if
$BEADVOX_SHARED/volumes/volume_oracle.py exists; BEADVOX_SHARED defaults to ../shared.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def report(figure: str, peer: str, runs: int, work: Callable[[], object]) -> None:
    """Prints the best time, which favours the peer."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"volume.cpu.{figure} {peer} {1e3 * min(seconds)}")


def main() -> None:
    try:
        import numpy as np
        from scipy import ndimage
    except ImportError as error:
        sys.exit(f"no peers: {error}")
    side, adaptive_side = int(sys.argv[1]), int(sys.argv[2])
    random = np.random.default_rng(0)
    source = random.random((side,) * 3, dtype=np.float32)
    target = np.empty_like(source)
    report("gaussian", "scipy", 3, lambda: ndimage.gaussian_filter(source, 2, output=target, mode="nearest", truncate=3))

    pull = np.array(sys.argv[3:12], dtype=float).reshape(3, 3).T
    centre = np.full(3, side // 2)
    offset = centre - pull @ centre
    report("rotation", "scipy", 3, lambda: ndimage.affine_transform(source, pull, offset, output=target, order=1))

    folder = Path(os.environ.get("BEADVOX_SHARED", "../shared")) / "volumes"
    if not (folder / "volume_oracle.py").is_file():
        sys.exit(f"no numpy oracle in {folder}")
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    oracle = importlib.import_module("volume_oracle")
    noise = random.random((adaptive_side,) * 3, dtype=np.float32)
    report("adaptive_conrad", "numpy_oracle", 1, lambda: oracle.anisotropic(noise, (1, 1, 1)))


if __name__ == "__main__":
    main()
