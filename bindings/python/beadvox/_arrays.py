"""The caller's arrays in the form that the native half takes: in C order, and of one of its types."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._devices import chooser_for
from ._errors import InputError

# Anything that `numpy.asarray` takes, or an array of CuPy or PyTorch.
AnyArray: TypeAlias = Any

PIXEL_TYPES = ("uint8", "uint16", "float32")
# An array that needs converting is converted in pieces of about this many values, since it may be a huge mapped file.
_PIECE_VALUES = 1 << 24
# DLPack's codes for an NVIDIA GPU's own memory, and for managed memory.
_CUDA = (2, 13)


def gpu_of(array: AnyArray) -> str | None:
    """The name of the GPU that holds the array, or None if it is on the host."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return None
    kind, index = array.__dlpack_device__()
    return f"cuda:{index}" if kind in _CUDA else None


def _is_tensor(array: AnyArray) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _cupy_of(array: AnyArray) -> Any:
    cupy = sys.modules.get("cupy")
    if cupy is None or not isinstance(array, cupy.ndarray):
        raise InputError(f"on a GPU, this needs an array of CuPy or PyTorch, and not a {type(array).__name__}")
    return cupy


def _with_its_gpu_current(array: AnyArray) -> contextlib.AbstractContextManager[Any]:
    """CuPy and PyTorch take "the current stream" to be that of the current GPU, whichever the array is on."""
    context: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if _is_tensor(array):
        context = sys.modules["torch"].cuda.device(array.device)
    elif "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray):
        context = array.device
    return context


def type_name(array: AnyArray) -> str:
    """Such as `uint16`, in any of the libraries and either byte order."""
    return array.dtype.name if isinstance(array.dtype, np.dtype) else str(array.dtype).removeprefix("torch.")


def as_array(values: AnyArray, name: str) -> AnyArray:
    """Real numbers, as a NumPy array unless they are on a GPU. A masked value becomes NaN."""
    if _is_tensor(values):
        values = values.detach()
    if gpu_of(values) is None:
        if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "biuf" and np.ma.is_masked(values):
            values = np.where(values.mask, np.nan, values.data)
        elif _is_tensor(values) and type_name(values) == "bfloat16":
            values = values.float()
        values = np.asarray(values)
    if not type_name(values).startswith(("bool", "int", "uint", "float", "bfloat")):
        raise InputError(f"{name} must hold real numbers, and not {type_name(values)}")
    return values


def on_host(values: AnyArray, name: str) -> NDArray[Any]:
    """As `as_array`, but an array on a GPU is fetched."""
    array = as_array(values, name)
    if gpu_of(array) is not None:
        array = as_array(array.cpu() if _is_tensor(array) else _cupy_of(array).asnumpy(array), name)
    return np.asarray(array)


def as_images(array: AnyArray, name: str) -> AnyArray:
    """With three axes. A single image becomes a stack of one."""
    if array.ndim not in (2, 3):
        raise InputError(f"{name} must have the shape (n, height, width) or (height, width), not {tuple(array.shape)}")
    return array[None] if array.ndim == 2 else array


def _is_packed(array: AnyArray) -> bool:
    if isinstance(array, np.ndarray):
        return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
    if _is_tensor(array):
        return bool(array.is_contiguous())
    return not hasattr(array, "flags") or bool(array.flags.c_contiguous)


def packed(array: AnyArray, types: Sequence[str]) -> AnyArray:
    """The array itself if it is contiguous and of one of `types`. Otherwise a copy, if need be of the last type."""
    own_type = type_name(array)
    wanted = own_type if own_type in types else types[-1]
    if wanted == own_type and _is_packed(array):
        return array
    if isinstance(array, np.ndarray):
        return np.array(array, dtype=wanted, order="C")
    if _is_tensor(array):
        return array.to(getattr(sys.modules["torch"], wanted)).contiguous()
    with _with_its_gpu_current(array):
        return _cupy_of(array).ascontiguousarray(array, dtype=wanted)


def borrow(array: AnyArray, types: Sequence[str]) -> _native.Array:
    """Our work on an array on a GPU waits for the current stream of the array's library."""
    array = packed(array, types)
    gpu = gpu_of(array)
    if gpu is None:
        return _native.Array.on_host(array)
    chooser = chooser_for(gpu)
    with _with_its_gpu_current(array):
        return _native.Array.on_gpu(array.__dlpack__(stream=chooser.stream()), chooser)


def pixel_pieces(images: AnyArray, multiple: int = 1) -> Iterator[_native.Array]:
    """All images at once if they need no copy. Otherwise in runs whose length is a multiple of `multiple`."""
    count, height, width = images.shape
    if count == 0 or (type_name(images) in PIXEL_TYPES and _is_packed(images)):
        yield borrow(images, PIXEL_TYPES)
        return
    step = max(1, _PIECE_VALUES // max(1, multiple * height * width)) * multiple
    for start in range(0, count, step):
        yield borrow(images[start : start + step], PIXEL_TYPES)


class FrameFormat:
    """The shape and the type of the frames that a queue takes."""

    def __init__(self, frame_shape: tuple[int, int], dtype: DTypeLike) -> None:
        self.height, self.width = whole_numbers(frame_shape, "frame_shape", 0, 2**31).tolist()
        name = np.dtype(dtype).name
        self._pixel_type = np.dtype(name if name in PIXEL_TYPES else "float32")
        self.element = self._pixel_type.str[1:]

    def images(self, frames: AnyArray) -> NDArray[Any]:
        """One or more frames with three axes, on the host and in this format."""
        images = as_images(on_host(frames, "frames"), "frames")
        if images.shape[1:] != (self.height, self.width):
            raise InputError(f"frames must have the shape {self.height, self.width}, not {images.shape[1:]}")
        if self._pixel_type.kind != "f" and not np.can_cast(images.dtype, self._pixel_type):
            raise InputError(f"the pixels were said to be {self._pixel_type}, which cannot hold {images.dtype}")
        return np.asarray(packed(images, (self._pixel_type.name,)))


def floats(values: ArrayLike) -> _native.Array:
    return borrow(np.asarray(values), ("float64",))


def empty_like(array: AnyArray, shape: Sequence[int]) -> AnyArray:
    """A new `float32` array, of the same library and on the same device."""
    if isinstance(array, np.ndarray):
        return np.empty(shape, np.float32)
    if _is_tensor(array):
        return array.new_empty(tuple(shape), dtype=sys.modules["torch"].float32)
    with _with_its_gpu_current(array):
        return _cupy_of(array).empty(tuple(shape), "float32")


def whole_numbers(values: AnyArray, name: str, lowest: int, highest: int) -> NDArray[np.int64]:
    """Floats are taken if they are whole."""
    array = on_host(values, name)
    is_valid = (array >= lowest) & (array <= highest)
    if array.dtype.kind == "f":
        is_valid &= array == np.round(array)
    if not is_valid.all():
        raise InputError(f"{name} must be whole numbers from {lowest} to {highest}, and not {array[~is_valid][0]}")
    return array.astype(np.int64)
