import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import beadvox
from beadvox import volume


@pytest.fixture(params=[(12, 14, 17), (14, 17)], ids=["volume", "image"])
def voxels(request):
    """In Fortran order and big-endian, so that nothing works by luck."""
    return np.asfortranarray(np.random.default_rng(1).normal(5, 2, request.param).astype(">f8"))


def assert_near(found, expected, tolerance=1e-4):
    assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def blobs(side):
    rng = np.random.default_rng(3)
    points = np.zeros((side,) * 3)
    points[tuple(rng.integers(side // 3, 2 * side // 3, (3, 12)))] = rng.uniform(1, 3, 12)
    return ndimage.gaussian_filter(points, 1.3)


@pytest.mark.parametrize("kind", ["u1", "i2", "i8", "f4", ">f8"])
def test_statistics_are_numpys(voxels, device, kind):
    voxels = np.abs(voxels * 9).astype(kind)
    found = volume.statistics(voxels, device=device)
    assert_near(
        [found.min, found.max, found.mean, found.std], [voxels.min(), voxels.max(), voxels.mean(), voxels.std()]
    )
    assert voxels[found.max_position] == voxels.max()
    assert_near(volume.normalize(voxels, device=device), (voxels - found.edge_mean) / voxels.std(ddof=1))


def test_neighbourhoods_are_scipys(voxels, device):
    sigma = (1.0, 2.0, 0.0)[-voxels.ndim :]
    assert_near(
        volume.gaussian(voxels, sigma, device=device),
        ndimage.gaussian_filter(voxels, sigma, mode="nearest", truncate=3),
    )
    assert_near(volume.median(voxels, 1, device=device), ndimage.median_filter(voxels, 3))


def test_fourier_filters_follow_their_formulas(voxels, device):
    spacing = (3.0, 2.0, 1.5)[-voxels.ndim :]
    axes = np.meshgrid(*map(np.fft.fftfreq, voxels.shape, spacing), indexing="ij")
    k = np.sqrt(sum(axis**2 for axis in axes))
    low = np.cos(np.pi / 2 * np.minimum(2 * np.pi * k / 1.2, 1)) ** 2
    options = {"spacing": spacing, "device": device}
    for found, gain in [
        (volume.lowpass(voxels, 1.2, **options), low),
        (volume.highpass(voxels, 1.2, **options), 1 - low),
        (volume.lowpass(voxels, resolution=7.3, edge=0, **options), k <= 1 / 7.3),
        (volume.sharpen(voxels, -10, **options), np.exp(2.5 * k**2)),
        (volume.bandpass(voxels, 1, 2, **options), np.exp(-(np.log(2 * np.pi * k + 1e-30) ** 2) / np.log(2))),
    ]:
        assert found.dtype == np.float32
        assert_near(found, np.fft.ifftn(np.fft.fftn(voxels) * gain).real)


def test_a_stack_is_filtered_image_by_image(device):
    stack = np.random.default_rng(2).random((3, 16, 20))
    expected = [volume.lowpass(image, resolution=5, device="cpu") for image in stack]
    assert_near(volume.lowpass(stack, resolution=5, stack=True, device=device), expected)


def test_geometry_is_scipys(voxels, device):
    axes = voxels.ndim
    matrix = volume.rotation((20, 30, 40) if axes == 3 else 25)
    shift, centre = np.array([0.5, -1.25, 2])[-axes:], np.array(voxels.shape) // 2
    expected = ndimage.affine_transform(voxels, matrix.T, centre - matrix.T @ (centre + shift), order=1, mode="nearest")
    assert_near(volume.transform(voxels, matrix, shift=shift, border="edge", device=device), expected, 1e-3)

    assert_near(
        volume.pad(voxels, np.add(voxels.shape, 4), border="mirror", device=device), np.pad(voxels, 2, "symmetric")
    )
    halved = voxels[..., :16].reshape(*voxels.shape[:-1], 8, 2).mean(-1)
    assert_near(volume.bin(voxels, (1, 1, 2)[-axes:], device=device), halved)
    assert_near(volume.resize(voxels, (*voxels.shape[:-1], 9), device=device), signal.resample(voxels, 9, axis=-1))


def test_masks_hold_what_is_near_their_core(voxels, device):
    offsets = np.indices(voxels.shape).T - np.array(voxels.shape) // 2
    assert_array_equal(volume.sphere_mask(voxels, 4.5, edge=0, device=device), np.linalg.norm(offsets, axis=-1).T < 4.5)
    grown = ndimage.distance_transform_edt(voxels < 9) < 1.5
    assert_array_equal(volume.threshold_mask(voxels, 9, grow=1.5, edge=0, device=device), grown)


def test_projections_keep_the_mass(device):
    thing = blobs(24)
    assert_near(volume.project(thing, device=device), thing.sum(0))
    views = volume.project(thing, [(0, 0, 0), (10, 50, 20)], "relion", device=device)
    assert_near(views.sum((1, 2)), [thing.sum()] * 2, 0.05)


def test_shifts_and_rotations_are_found(device):
    thing = blobs(24)
    moved = np.stack([np.roll(thing, shift, (0, 1, 2)) for shift in [(1, -2, 3), (0, 4, 0)]])
    assert_near(volume.find_shifts(moved, thing, device=device), [(1, -2, 3), (0, 4, 0)], 0.01)
    image = thing.sum(0)
    assert_near(volume.find_shifts(moved[0].sum(0), image, device=device), (-2, 3), 0.01)
    turned = volume.transform(image, volume.rotation(70), shift=(1, -2), interpolation="cubic")
    found = volume.align(image, turned, device=device)
    assert_near(found.matrix, volume.rotation(70), 0.02)
    assert_near(found.shift, (1, -2), 0.1)


def test_the_fsc_falls_where_two_volumes_stop_agreeing(device):
    first, noise = np.random.default_rng(4).normal(size=(2, 32, 32, 32))
    limit = {"resolution": 8, "edge": 0, "spacing": 2}
    second = volume.lowpass(first, **limit) + volume.highpass(noise, **limit)
    curve = volume.fsc(first, second, threshold=0.5, spacing=2, device=device)
    assert_near(curve.resolution, 8, 0.5)
    assert_near(curve.frequencies[-1], 0.25)


def test_denoising_brings_a_volume_nearer_the_truth(device):
    clean = np.zeros((24, 24, 24))
    clean[:, :, 12:] = 4
    noisy = clean + np.random.default_rng(5).normal(size=clean.shape)
    assert (volume.denoise(noisy, device=device) - clean).std() < 0.6


ONES = np.ones((4, 4, 4))
MISUSES = {
    "two or three axes": lambda: volume.statistics(np.ones(4)),
    "some voxels": lambda: volume.gaussian(ONES[:0], 1),
    "each of the 3 axes": lambda: volume.gaussian(ONES, (1, 2)),
    "either cutoff or resolution": lambda: volume.lowpass(ONES),
    "NaN": lambda: volume.lowpass(ONES * np.nan, 1),
    "border must be": lambda: volume.pad(ONES, 8, border="wrap"),
    "whole numbers": lambda: volume.median(ONES, -1),
    "larger than the shape": lambda: volume.bin(ONES, 5),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_misuse_names_the_cause(cause):
    with pytest.raises(beadvox.InputError, match=cause):
        MISUSES[cause]()
