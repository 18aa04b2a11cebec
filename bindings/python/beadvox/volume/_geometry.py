"""Turning, resampling, padding and masking."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arrays import AnyArray, on_host
from .._errors import InputError
from ._source import Lengths, PerAxis, Source

Border: TypeAlias = float | Literal["edge_mean", "edge", "mirror"]
Centre: TypeAlias = Sequence[float] | Literal["voxel", "middle"]
Convention: TypeAlias = Literal["eman", "relion"]
Interpolation: TypeAlias = Literal["nearest", "linear", "cubic"]


def rotation(degrees: ArrayLike, convention: Convention = "eman") -> NDArray[np.float64]:
    """The matrix, for `transform`, of three Euler angles. One angle gives the matrix for an image.

    EMAN2's angles turn the axes about z, the new x and the new z. RELION's turn about the new y in the middle.
    """
    angles = on_host(degrees, "degrees")
    if angles.shape == ():
        return rotation((0.0, 0.0, float(angles)), convention)[1:, 1:]
    if angles.shape != (3,):
        raise InputError(f"a rotation has one angle or three, but degrees has the shape {angles.shape}")
    return np.array(_native.Transform.rotation(convention, angles.tolist()))


def transform(
    volume: AnyArray,
    matrix: ArrayLike | None = None,
    *,
    shift: PerAxis = 0.0,
    scale: float = 1.0,
    centre: Centre = "voxel",
    shape: Lengths | None = None,
    interpolation: Interpolation = "linear",
    border: Border = 0.0,
    device: str = "auto",
) -> AnyArray:
    """Moves the point p to `scale * matrix @ (p - centre) + centre + shift`, in voxels and in the order of the axes.

    With `shape`, the second centre is that of the result.

    Args:
        volume: A volume or an image.
        matrix: Any invertible one, such as a `rotation`.
        shift: In voxels of the result.
        scale: The magnification.
        centre: "voxel" is n // 2, as in EMAN2. "middle" is (n - 1) / 2, as in SciPy.
        shape: That of the result, if it is not the volume's.
        interpolation: "cubic" blurs least, and overshoots at sharp edges.
        border: What lies outside the volume.
        device: See `beadvox.volume`.
    """
    source = Source(volume, device)
    axes, whole = len(source.shape), np.eye(3)
    if matrix is not None:
        given = on_host(matrix, "matrix")
        if given.shape != (axes, axes):
            raise InputError(f"the matrix must have the shape {(axes, axes)}, not {given.shape}")
        whole[-axes:, -axes:] = given
    motion = _native.Transform(whole.tolist(), scale, source.per_axis(shift, "shift", 0.0), _point(source, centre))
    return source.make(
        lambda job, target: job.transform(target, motion, interpolation, border),
        shape=None if shape is None else source.own_axes(source.lengths(shape, "shape", 1)),
    )


def project(
    volume: AnyArray,
    degrees: ArrayLike = (0.0, 0.0, 0.0),
    convention: Convention = "eman",
    *,
    interpolation: Interpolation = "linear",
    border: Border = 0.0,
    device: str = "auto",
) -> AnyArray:
    """The sums along z after a `rotation`: an image for three angles, or a stack for angles of the shape (n, 3)."""
    source, angles = Source(volume, device), on_host(degrees, "degrees")
    if len(source.shape) != 3 or angles.ndim not in (1, 2) or angles.shape[-1] != 3 or angles.size == 0:
        raise InputError(f"a volume is projected at three angles, but the shapes are {source.shape} and {angles.shape}")
    matrices = (rotation(view, convention).tolist() for view in angles.reshape(-1, 3))
    views = [_native.Transform(matrix, 1.0, (0.0, 0.0, 0.0), "voxel") for matrix in matrices]
    return source.make(
        lambda job, target: job.project(target, views, interpolation, border),
        shape=angles.shape[:-1] + source.shape[1:],
    )


def pad(volume: AnyArray, shape: Lengths, *, border: Border = 0.0, device: str = "auto") -> AnyArray:
    """The volume in a larger box, whose centre voxel n // 2 is the volume's."""
    source = Source(volume, device)
    padded_shape = source.own_axes(source.lengths(shape, "shape", 1))
    return source.make(lambda job, target: job.pad(target, border), shape=padded_shape)


def resize(volume: AnyArray, shape: Lengths, *, device: str = "auto") -> AnyArray:
    """Another number of voxels over the same extent, by cropping or padding the spectrum."""
    source = Source(volume, device)
    new_shape = source.own_axes(source.lengths(shape, "shape", 1))
    return source.make(lambda job, target: job.resize(target), shape=new_shape)


def bin(volume: AnyArray, block: Lengths, *, device: str = "auto") -> AnyArray:
    """The mean of each block of voxels. Those beyond the last whole block are left out."""
    source = Source(volume, device)
    sides = source.lengths(block, "block", 1)
    binned_shape = [length // side for length, side in zip(source.shape, source.own_axes(sides), strict=True)]
    if 0 in binned_shape:
        raise InputError(f"a block of {source.own_axes(sides)} is larger than the shape {source.shape}")
    return source.make(lambda job, target: job.bin(target, sides), shape=binned_shape)


def sphere_mask(
    volume: AnyArray, radius: float, *, edge: float = 5.0, centre: Centre = "voxel", device: str = "auto"
) -> AnyArray:
    """A mask of the volume's shape: 1 within `radius` voxels of the centre, and falling to 0 over `edge` more."""
    source = Source(volume, device)
    return source.make(lambda job, target: job.sphere_mask(target, _point(source, centre), radius, edge))


def threshold_mask(
    volume: AnyArray, level: float, *, grow: float = 0.0, edge: float = 5.0, device: str = "auto"
) -> AnyArray:
    """A mask that is 1 within `grow` voxels of those that reach `level`, and falls to 0 over `edge` more."""
    return Source(volume, device).make(lambda job, target: job.threshold_mask(target, level, grow, edge))


def _point(source: Source, centre: Centre) -> str | list[float]:
    return centre if isinstance(centre, str) else source.per_axis(centre, "centre", 0.0)
