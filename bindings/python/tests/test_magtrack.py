"""The call that MagScope makes, against the package MagTrack."""

import warnings
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose

import beadvox
from beadvox.magtrack import stack_to_xyzp_advanced

MAGSCOPE_OPTIONS = {
    "center_of_mass": {"background": "median"},
    "n auto_conv_multiline_sub_pixel": 5,
    "auto_conv_multiline_sub_pixel": {"line_ratio": 0.1, "n_local": 5},
    "use fft_profile": False,
    "fft_profile": {"oversample": 4, "rmin": 0.0, "rmax": 0.5, "gaus_factor": 6.0},
    "radial_profile": {"oversample": 1},
    "lookup_z": {"n_local": 7},
}


@pytest.fixture
def magtrack():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pytest.importorskip("magtrack")


@pytest.fixture
def stack(golden):
    return np.ascontiguousarray(golden("syn64.npy").transpose(1, 2, 0))


def table_of(tracker, golden, **options):
    profiles = tracker(golden("syn64_zstack.npy").transpose(1, 2, 0).astype(float), None, **options)[3]
    return np.vstack([50.0 * np.arange(profiles.shape[1]), profiles])


@pytest.mark.parametrize("oversample", [1, 3])
def test_the_bins_mean_what_magtracks_do(magtrack, stack, oversample):
    x, y, z, profiles = stack_to_xyzp_advanced(stack, None, radial_profile={"oversample": oversample})
    assert np.isnan(z).all() and {array.dtype for array in (x, y, z, profiles)} == {np.dtype("f8")}
    assert_allclose(profiles, magtrack.radial_profile(stack.astype(float), x, y, oversample=oversample), rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("oversample", [1, 2])
def test_each_takes_the_others_table_and_we_are_no_less_precise(magtrack, golden, stack, oversample):
    truth, options = golden("syn64.csv")[4:], {**MAGSCOPE_OPTIONS, "radial_profile": {"oversample": oversample}}

    def errors(tracker, table):
        # As in MagScope, the table is on the GPU if MagTrack is.
        table = import_module("cupy").asarray(table) if find_spec("cupy") else table
        x, _, z, _ = tracker(stack[:, :, 4:].astype(float), table, **options)
        return np.sqrt([np.mean((x - truth["true_x"]) ** 2), np.nanmean((z / 50 - truth["true_z"]) ** 2)])

    theirs = magtrack.stack_to_xyzp_advanced
    stored = table_of(theirs, golden, **options)
    assert (errors(stack_to_xyzp_advanced, stored) <= errors(theirs, stored)).all()
    assert np.isfinite(stack_to_xyzp_advanced(stack[:, :, 4:], stored, **options)[2]).all()
    assert errors(theirs, table_of(stack_to_xyzp_advanced, golden, **options))[1] < 1.5 * errors(theirs, stored)[1]


def test_a_falling_table_and_a_blank_image(golden, stack):
    table, truth = table_of(stack_to_xyzp_advanced, golden), golden("syn64.csv")
    stack[:, :, 5] = 7
    x, y, z, profiles = stack_to_xyzp_advanced(stack[:, :, 4:7], table[:, ::-1], **MAGSCOPE_OPTIONS)
    assert np.isnan([x[1], y[1], z[1], *profiles[:, 1]]).all()
    assert_allclose([x[::2], y[::2]], [truth["true_x"][4:7:2], truth["true_y"][4:7:2]], atol=0.02)
    assert_allclose(z[::2], 50 * truth["true_z"][4:7:2], atol=20)


@pytest.mark.parametrize(("part", "cause"), [(np.s_[:-1], "has 31 bins"), (np.s_[:, :3], "has 3 planes")])
def test_a_table_that_cannot_serve_raises_the_warning_that_magscope_shows(magtrack, golden, stack, part, cause):
    table = table_of(stack_to_xyzp_advanced, golden)
    with pytest.warns(magtrack.LookupZProfileSizeWarning, match=cause):
        x, _, z, _ = stack_to_xyzp_advanced(stack[:, :, 4:7], table[part])
    assert np.isnan(z).all() and np.isfinite(x).all()


@pytest.mark.parametrize("options", [{"lookup_z": {"n_local": 5}}, {"n auto_conv_multiline_sub_pixel": 1}])
def test_an_option_without_effect_is_logged_once_and_stops_nothing(stack, caplog, options):
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="has no effect"):
            assert np.isfinite(stack_to_xyzp_advanced(stack[:, :, 4:7], None, **options)[0]).all()
    assert [next(iter(options)) in message for message in caplog.messages] == [True]


@pytest.mark.filterwarnings("ignore")
def test_a_bead_far_beyond_the_table_has_no_z(golden):
    table, planes = table_of(stack_to_xyzp_advanced, golden), golden("syn64_zstack.npy").transpose(1, 2, 0)
    z = stack_to_xyzp_advanced(planes, table[:, 15:30])[2]
    assert np.isnan(z[:14]).all() and np.isnan(z[31:]).all()
    assert_allclose(z[15:30], table[0, 15:30], atol=10)


@pytest.mark.parametrize(
    "options",
    [
        {"use fft_profile": True},
        {"radial_profile": {"smooth": 2}},
        {"colour": 1},
    ],
)
def test_an_option_that_we_cannot_honour_is_refused_by_name(stack, options):
    with pytest.raises(beadvox.InputError, match=next(iter(options))):
        stack_to_xyzp_advanced(stack, None, **options)
