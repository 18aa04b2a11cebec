"""Turning, resampling, padding and masking."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arrays import AnyArray, on_host
from .._errors import InputError
from ._source import Lengths, PerAxis, Source

Border: TypeAlias = float | Literal["background", "edge_mean", "edge", "mirror"]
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
    centre: Centre | None = None,
    shape: Lengths | None = None,
    interpolation: Interpolation | None = None,
    border: Border = "background",
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> AnyArray:
    """Moves the point p to `scale * matrix @ (p - centre) + centre + shift`, in the order of the axes.

    With `shape`, the second centre is that of the result.

    Args:
        volume: A volume or an image.
        matrix: Any invertible one, such as a `rotation`.
        shift: In voxels of the result.
        scale: The magnification.
        centre: "voxel" is n // 2, as in EMAN2. "middle" is (n - 1) / 2, as in SciPy. By default it is "voxel", but
            mirrors and quarter turns lose no plane.
        shape: That of the result, if it is not the volume's, or for a quarter turn that turned.
        interpolation: "cubic" blurs least, and overshoots at sharp edges. By default it is "linear", and for labels
            "nearest".
        border: What lies outside the volume. "background" is the median of its faces.
        spacing: The distance between voxels. The matrix acts in space, so a rotation is rigid.
        device: See `beadvox.volume`.
    """
    source = Source(volume, device, spacing)
    axes, whole = len(source.shape), np.eye(3)
    if matrix is not None:
        given = on_host(matrix, "matrix")
        if given.shape != (axes, axes):
            raise InputError(f"the matrix must have the shape {(axes, axes)}, not {given.shape}")
        whole[-axes:, -axes:] = given
    about = None if centre is None else _point(source, centre)
    motion = _native.Transform(whole.tolist(), scale, source.per_axis(shift, "shift", 0.0), about)
    suited = motion.target_shape((1, *source.shape)[-3:], source.spacing)
    lengths = suited if shape is None else source.lengths(shape, "shape", 1)
    chosen = _interpolation_for(source, interpolation) or "linear"
    return source.make(
        lambda job, target: job.transform(target, motion, chosen, border), shape=source.own_axes(lengths)
    )


def resample(
    volume: AnyArray,
    shape: Lengths,
    *,
    spacing: PerAxis,
    new_spacing: PerAxis,
    origin: PerAxis = 0.0,
    new_origin: PerAxis = 0.0,
    interpolation: Interpolation | None = None,
    border: Border = "background",
    device: str = "auto",
) -> AnyArray:
    """The volume on another grid. An origin is where the first voxel lies. For the rest see `transform`."""
    source = Source(volume, device, spacing)
    steps = source.per_axis(new_spacing, "new_spacing", None)
    origins = [source.per_axis(origin, "origin", 0.0), source.per_axis(new_origin, "new_origin", 0.0)]
    chosen = _interpolation_for(source, interpolation) or "linear"
    return source.make(
        lambda job, target: job.onto(target, steps, origins, chosen, border),
        shape=source.own_axes(source.lengths(shape, "shape", 1)),
    )


def project(
    volume: AnyArray,
    degrees: ArrayLike = (0.0, 0.0, 0.0),
    convention: Convention = "eman",
    *,
    interpolation: Interpolation = "linear",
    border: Border = "background",
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> AnyArray:
    """The sums along z after a `rotation`: an image for three angles, or a stack for angles of the shape (n, 3)."""
    source, angles = Source(volume, device, spacing), on_host(degrees, "degrees")
    if len(source.shape) != 3 or angles.ndim not in (1, 2) or angles.shape[-1] != 3 or angles.size == 0:
        raise InputError(f"a volume is projected at three angles, but the shapes are {source.shape} and {angles.shape}")
    views = [_native.Transform.view(convention, view, source.shape[1:]) for view in angles.reshape(-1, 3).tolist()]
    return source.make(
        lambda job, target: job.project(target, views, interpolation, border),
        shape=angles.shape[:-1] + source.shape[1:],
    )


def pad(volume: AnyArray, shape: Lengths, *, border: Border = 0.0, device: str = "auto") -> AnyArray:
    """The volume in a larger box, whose centre voxel n // 2 is the volume's."""
    source = Source(volume, device)
    padded_shape = source.own_axes(source.lengths(shape, "shape", 1))
    return source.make(lambda job, target: job.pad(target, border), shape=padded_shape)


def resize(
    volume: AnyArray,
    shape: Lengths,
    *,
    interpolation: Interpolation | None = None,
    mirror: int | None = None,
    device: str = "auto",
) -> AnyArray:
    """Another number of voxels over the same extent, with the centre voxel n // 2 in its place.

    By default the spectrum is cropped or padded, and labels take the nearest voxel. For `mirror` see `lowpass`.
    """
    source = Source(volume, device)
    new_shape = source.own_axes(source.lengths(shape, "shape", 1))
    chosen = _interpolation_for(source, interpolation)
    return source.make(lambda job, target: job.resize(target, chosen, mirror), shape=new_shape)


def bin(volume: AnyArray, block: Lengths, *, device: str = "auto") -> AnyArray:
    """The mean of each block of voxels. Those beyond the last whole block are left out."""
    source = Source(volume, device)
    sides = source.lengths(block, "block", 1)
    binned_shape = [length // side for length, side in zip(source.shape, source.own_axes(sides), strict=True)]
    if 0 in binned_shape:
        raise InputError(f"a block of {source.own_axes(sides)} is larger than the shape {source.shape}")
    return source.make(lambda job, target: job.bin(target, sides), shape=binned_shape)


def sphere_mask(
    volume: AnyArray,
    radius: float,
    *,
    edge: float = 5.0,
    centre: Centre = "voxel",
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> AnyArray:
    """A mask of the volume's shape: 1 within `radius` of the centre, and falling to 0 over `edge` more.

    Both count the shortest side of a voxel.
    """
    source = Source(volume, device, spacing)
    return source.make(lambda job, target: job.sphere_mask(target, _point(source, centre), radius, edge))


def threshold_mask(
    volume: AnyArray,
    level: float,
    *,
    grow: float = 0.0,
    edge: float = 5.0,
    spacing: PerAxis = 1.0,
    device: str = "auto",
) -> AnyArray:
    """A mask that is 1 within `grow` of the voxels that reach `level`. For the lengths see `sphere_mask`."""
    return Source(volume, device, spacing).make(lambda job, target: job.threshold_mask(target, level, grow, edge))


def _interpolation_for(source: Source, asked: Interpolation | None) -> Interpolation | None:
    return "nearest" if asked is None and source.holds_labels() else asked


def _point(source: Source, centre: Centre) -> str | list[float]:
    return centre if isinstance(centre, str) else source.per_axis(centre, "centre", 0.0)
