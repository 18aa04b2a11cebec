"""Finding cuFFT in NVIDIA's wheels, which are not on the system's search path."""

import contextlib
import ctypes
import functools
import importlib.util
from pathlib import Path

# Within the package `nvidia`: the wheels for CUDA 11 and 12, and the one for CUDA 13.
_PATTERNS = (
    "cufft/lib/libcufft.so.*",
    "cufft/bin/cufft64_*.dll",
    "cu13/lib/libcufft.so.*",
    "cu13/bin/**/cufft64_*.dll",
)


@functools.cache
def load_from_wheel() -> None:
    """Loads each cuFFT that pip has installed. The system then hands that one to whoever asks for it by name."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or []:
        for pattern in _PATTERNS:
            for library in Path(folder).glob(pattern):
                # If no cuFFT loads, the operation that needs one says so.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(library))
