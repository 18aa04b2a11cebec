import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage, signal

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
    within_nyquist = k <= 0.5 / min(spacing)
    options = {"spacing": spacing, "device": device}
    for found, gain in [
        (volume.lowpass(voxels, 1.2, **options), low),
        (volume.highpass(voxels, 1.2, **options), 1 - low),
        (volume.lowpass(voxels, resolution=7.3, edge=0, **options), k <= 1 / 7.3),
        (volume.sharpen(voxels, -10, **options), np.exp(2.5 * k**2) * within_nyquist),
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
    about_the_centre = np.fft.fftshift(signal.resample(np.fft.ifftshift(voxels, -1), 9, axis=-1), -1)
    assert_near(volume.resize(voxels, (*voxels.shape[:-1], 9), device=device), about_the_centre)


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


@pytest.mark.parametrize("kind", ["u1", "i4", "f4"])
def test_distributions_are_numpys(voxels, device, kind):
    voxels = np.abs(voxels * 9).astype(kind)
    exact = voxels.astype(float)
    for found, expected in zip(volume.histogram(voxels, 7, device=device), np.histogram(exact, 7), strict=True):
        assert_near(found, expected)
    assert_near(volume.percentiles(voxels, [1, 50, 99.5], device=device), np.percentile(exact, [1, 50, 99.5]))
    assert_near(volume.centre_of_mass(voxels, 0, device=device), ndimage.center_of_mass(exact))
    within, found = exact[exact > 40], volume.statistics(voxels, mask=exact > 40, device=device)
    assert_near(
        [found.count, found.min, found.mean, found.std], [within.size, within.min(), within.mean(), within.std()]
    )


def test_faces_that_differ_give_the_cosine_transform(device):
    scan = np.random.default_rng(2).normal(size=(12, 10, 14)) + 9 * np.indices((12, 10, 14)).sum(0)
    radii = np.linalg.norm(np.meshgrid(*[np.pi * np.arange(n) / n for n in scan.shape], indexing="ij"), axis=0)
    gains = np.cos(np.pi / 2 * np.minimum(radii / 1.5, 1)) ** 2
    assert_near(volume.lowpass(scan, 1.5, device=device), fft.idctn(fft.dctn(scan) * gains), 1e-3)


def test_another_grid_is_scipys(device):
    scan = np.random.default_rng(2).normal(size=(8, 10, 12))
    found = volume.resample(scan, 6, spacing=(2, 1, 1), origin=-3, new_spacing=1.3, new_origin=-2, device=device)
    places = (1 + 1.3 * np.indices((6, 6, 6))) / np.reshape((2, 1, 1), (3, 1, 1, 1))
    assert_near(found, ndimage.map_coordinates(scan, places, order=1))


def test_the_program_gives_the_same_voxels(python, tmp_path):
    """Both are thin layers over the library, with its defaults."""
    scan = (1000 * blobs(16)[:10, :, 1:] + 30 * np.indices((10, 16, 15))[0] - 1000).astype("f4")
    labels = (scan > -870).astype("u1") * 7
    on = {"spacing": (3, 1, 1), "device": "cpu"}
    for voxels, command, expected in [
        (scan, "lowpass --resolution 6", volume.lowpass(scan, resolution=6, **on)),
        (scan, "sharpen --b-factor -20", volume.sharpen(scan, -20, **on)),
        (scan, "resample --shape 15,8,7", volume.resize(scan, (15, 8, 7), device="cpu")),
        (labels, "resample --shape 15,8,7", volume.resize(labels, (15, 8, 7), device="cpu")),
        (scan, "transform --euler 10,40,0", volume.transform(scan, volume.rotation((10, 40, 0)), **on)),
        (scan, "transform --euler 0,90,0", volume.transform(scan, volume.rotation((0, 90, 0)), **on)),
        (scan, "mask --radius 4", volume.sphere_mask(scan, 4, **on)),
        (scan, "project --angles a.txt --convention relion", volume.project(scan, [(5, 50, 9)], "relion", **on)),
    ]:
        np.save(tmp_path / "in.npy", voxels)
        (tmp_path / "a.txt").write_text("5 50 9\n")
        name, *options = command.split()
        ran = python("-m", "beadvox", "volume", name, "in.npy", "out.npy", "--spacing=3,1,1", "--device=cpu", *options)
        assert ran.returncode == 0, ran.stderr
        assert_array_equal(np.load(tmp_path / "out.npy"), expected, command)
        assert voxels is scan or set(expected.flat) == {0, 7}


def test_half_maps_give_their_curves_and_b_factor(device):
    rng = np.random.default_rng(5)
    atoms = volume.sharpen(rng.normal(size=(40, 40, 40)), 80, device=device)
    first, second = (atoms + 0.3 * rng.normal(size=atoms.shape) for _ in range(2))
    mask = volume.sphere_mask(atoms, 13, device=device)
    curve = volume.fsc(first, second, mask=mask, device=device)
    assert_near(curve.unmasked, volume.fsc(first, second, device=device).correlations)
    assert_near(curve.masked, volume.fsc(*((half - half.mean()) * mask for half in (first, second))).correlations)
    assert_near(volume.b_factor(first, 3, spacing=1, other_half=second, mask=mask, device=device), -80, 8)
    frequencies, powers = volume.power_spectrum(first, device=device)
    radii = np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(40)] * 3), axis=0)
    assert_allclose(powers[9], np.mean(abs(np.fft.fftn(first))[abs(radii - frequencies[9]) < 1 / 80] ** 2), 1e-4)
