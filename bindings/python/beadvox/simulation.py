"""Simulated beads with known positions, and the best precision that any tracker could reach on them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native

__all__ = ["BeadShape", "Scene"]


class BeadShape:
    """A bead's pattern, which widens with its defocus z.

    Only a `sphere` is seen through real optics. The others are round, and their useful z runs from about 1.5 to 7. A
    negative contrast inverts them.
    """

    def __init__(self, native: _native.BeadShape) -> None:
        self._native = native

    @staticmethod
    def dark(radius_px: float = 2.0, contrast: float = 1.0) -> "BeadShape":
        """The hologram of an absorbing object: a dark core, in rings that get finer outward."""
        return BeadShape(_native.BeadShape.round("dark", radius_px, contrast))

    @staticmethod
    def bright(radius_px: float = 2.0, contrast: float = 1.0) -> "BeadShape":
        """The hologram of a refracting object, with a bright core."""
        return BeadShape(_native.BeadShape.round("bright", radius_px, contrast))

    @staticmethod
    def rings(period_px: float, contrast: float = 1.0) -> "BeadShape":
        """Evenly spaced, fading rings that move outward with z."""
        return BeadShape(_native.BeadShape.round("rings", period_px, contrast))

    @staticmethod
    def spot(sigma_px: float, contrast: float = 1.0) -> "BeadShape":
        """A Gaussian spot, with this standard deviation at z = 0."""
        return BeadShape(_native.BeadShape.round("spot", sigma_px, contrast))

    @staticmethod
    def sphere(
        radius_um: float = 1.4,
        *,
        wavelength_um: float = 0.64,
        aperture: float = 0.9,
        pixel_um: float = 0.11,
        coma: tuple[float, float] = (0.0, 0.0),
        astigmatism: tuple[float, float] = (0.0, 0.0),
        shifted_lamp: tuple[float, float] = (0.0, 0.0),
    ) -> "BeadShape":
        """A magnetic bead in water, imaged by scalar diffraction. z is in µm, and 0 in focus.

        Each aberration is a size and a direction in radians. The size is in waves at the edge of the pupil, and for the
        lamp a share of the pupil's radius.
        """
        return BeadShape(
            _native.BeadShape.sphere(radius_um, wavelength_um, aperture, pixel_um, coma, astigmatism, shifted_lamp)
        )


class Scene:
    """A frame to be drawn: the light, and any number of beads.

    Args:
        width: In pixels.
        height: In pixels.
        photons: The mean number in a background pixel, which sets the shot noise.
        light_gradient: By what share the light grows from left to right, and from top to bottom.
        vignetting: By what share it falls from the middle to the corners.
        motion_blur_px: How far the beads move along x and y during the exposure.
    """

    def __init__(
        self,
        width: int,
        height: int,
        *,
        photons: float = 5000.0,
        light_gradient: tuple[float, float] = (0.0, 0.0),
        vignetting: float = 0.0,
        motion_blur_px: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        self._shape = (height, width)
        self._native = _native.Scene(width, height, photons, light_gradient, vignetting, motion_blur_px)

    def add_bead(self, x: float, y: float, z: float = 3.0, shape: BeadShape | None = None) -> "Scene":
        """Adds a bead, which is `BeadShape.dark()` unless it has a shape. Returns the scene."""
        self._native.add_bead((shape or BeadShape.dark())._native, (x, y, z))
        return self

    def add_fringes(
        self, contrast: float, period_px: float, direction_rad: float = 0.0, phase_rad: float = 0.0
    ) -> "Scene":
        """Adds straight interference fringes, which change the light by up to `contrast`. Returns the scene."""
        self._native.add_fringes(contrast, period_px, direction_rad, phase_rad)
        return self

    def add_dirt(self, texture: float = 0.03, grain: float = 0.01, seed: int = 0) -> "Scene":
        """Adds a background that stays with the camera. Both are RMS shares of the light. Returns the scene."""
        self._native.add_dirt(texture, grain, seed)
        return self

    def render(self, level: float = 150.0, *, seed: int | None = 0, dtype: DTypeLike = "uint8") -> NDArray[Any]:
        """The image, of uint8, uint16 or float32. Its background averages `level`. The seed None gives no noise."""
        return np.asarray(self._native.render(np.dtype(dtype).str[1:], level, seed)).reshape(self._shape)

    def cramer_rao_bound(self, bead: int = 0) -> tuple[float, float, float]:
        """The least standard deviation of x, y and z that an unbiased tracker can reach under shot noise."""
        x, y, z = self._native.cramer_rao_bound(bead)
        return x, y, z
