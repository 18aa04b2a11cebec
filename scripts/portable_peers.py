"""Times torch.compile for benches/portable.rs: portable_peers.py SIDE..."""

import importlib
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

RUNS = 41


def jobs(torch: Any) -> dict[str, Callable[[Any, Any], Any]]:
    def shifted(padded: Any, z: int, y: int, x: int) -> Any:
        side = len(padded) - 2
        return padded[z : z + side, y : y + side, x : x + side]

    def with_edges(volume: Any) -> Any:
        return torch.nn.functional.pad(volume[None], (1,) * 6, mode="replicate")[0]

    def laplacian(volume: Any, _: Any) -> Any:
        padded = with_edges(volume)
        faces = [(0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2)]
        return sum(shifted(padded, *face) for face in faces) - 6 * volume

    def convolution(volume: Any, _: Any) -> Any:
        padded = with_edges(volume)
        taps = enumerate(itertools.product(range(3), repeat=3))
        return sum(0.01 * (1 + number) * shifted(padded, *tap) for number, tap in taps)

    return {
        "map": lambda x, y: 1.5 * x + y,
        "exp": lambda x, _: torch.exp(-1.5 * x),
        "laplacian": laplacian,
        "convolution": convolution,
        "masked_sum": lambda values, mask: torch.where(mask > 0.5, values, 0).sum(dtype=torch.float64),
    }


def main() -> None:
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        sys.exit(f"no peers: {error}")
    for side in map(int, sys.argv[1:]):
        first, second = (torch.rand((side,) * 3, device="cuda") for _ in range(2))
        for name, job in jobs(torch).items():
            compiled = torch.compile(job, dynamic=False)
            seconds = []
            for _ in range(RUNS + 1):
                start = time.perf_counter()
                compiled(first, second)
                torch.cuda.synchronize()
                seconds.append(time.perf_counter() - start)
            print(f"portable.gpu.{side}.{name} torch_compile {1e3 * statistics.median(seconds[1:])}")


if __name__ == "__main__":
    main()
