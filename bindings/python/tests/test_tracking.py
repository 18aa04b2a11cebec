import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import beadvox
from beadvox.simulation import BeadShape, Scene


def assert_near(found, expected, tolerance):
    assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def test_rois_give_the_truth_and_the_preset_gives_qtrks_numbers(golden, device):
    rois, expected = golden("syn48x40.npy"), golden("syn48x40.csv")
    rows = beadvox.Tracker(48, 40, device=device).track_rois(rois)
    table = pd.DataFrame(rows)
    assert (table.status == "ok").all() and list(table.frame) == list(range(16)) and table.z.isna().all()
    assert_near(table[["x", "y"]], np.column_stack([expected["true_x"], expected["true_y"]]), 0.03)
    rows = beadvox.Tracker(48, 40, device=device, preset="qtrk").track_rois(rois)
    assert_near([rows["x"], rows["y"]], [expected["x"], expected["y"]], 0.001)


def unaligned(rois):
    shifted = np.zeros(rois.nbytes * 2 + 1, np.uint8)[1:].view(np.uint16).reshape(rois.shape)
    shifted[:] = rois
    return shifted


TYPES = ["u2", ">u2", "i2", "i4", ">i8", "u8", "f2", "f4", ">f4", "f8", "g"]
FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda rois: np.repeat(rois, 2, axis=2)[:, :, ::2],
    "reversed": lambda rois: rois[::-1, ::-1].copy()[::-1, ::-1],
    "read_only": lambda rois: np.frombuffer(rois.tobytes(), rois.dtype).reshape(rois.shape),
    "unaligned": unaligned,
    "list": lambda rois: rois.tolist(),
    "masked": np.ma.asarray,
    **{
        kind: lambda rois, kind=kind: rois.astype(kind)
        for kind in ["u2", ">u2", "i2", "i4", ">i8", "u8", "f2", "f4", ">f4", "f8", "g"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_order_stride_and_type_gives_the_same(golden, form):
    rois, tracker = golden("syn48x40.npy"), beadvox.Tracker(48, 40, device="cpu")
    found, expected = tracker.track_rois(FORMS[form](rois)), tracker.track_rois(rois)
    assert_near([found["x"], found["y"]], [expected["x"], expected["y"]], 1e-4)


def test_contiguous_pixels_are_not_copied_and_others_only_in_pieces(monkeypatch):
    monkeypatch.setattr("beadvox._arrays._PIECE_VALUES", 1 << 16)
    tracker = beadvox.Tracker(64, device="cpu", method="com")
    for kind, most_bytes in [("u1", 50_000), ("u2", 50_000), ("f4", 50_000), ("f8", 1_000_000)]:
        rois = np.zeros((1000, 64, 64), kind)
        tracemalloc.start()
        rows = tracker.track_rois(rois)
        peak_bytes = tracemalloc.get_traced_memory()[1] - rows.nbytes
        tracemalloc.stop()
        assert peak_bytes < most_bytes
        assert_array_equal(rows["frame"], np.arange(1000))


def test_rows_have_one_type_whatever_their_statuses(golden):
    rois = golden("syn64.npy")[:6].astype(np.float32)
    rois[2], rois[4, 9, 9] = 5, np.nan
    tracker = beadvox.Tracker(64, device="cpu")
    rows = tracker.track_rois(rois)
    assert rows.dtype == tracker.track_rois(rois[0]).dtype == beadvox.ROW_TYPE
    assert list(rows["status"]) == ["ok", "ok", "lost", "ok", "invalid_pixels", "ok"]
    assert list(rows["reasons"]) == ["", "", "no_pattern", "", "", ""] and beadvox.advice(rows["reasons"][2])
    assert_array_equal(rows["x"], np.concatenate([tracker.track_rois(roi) for roi in rois])["x"])
    assert tracker.track_rois(np.ma.masked_invalid(rois[4]))["status"] == ["invalid_pixels"]
    assert len(tracker.track_rois(rois[:0])) == len(tracker.track_frames(rois, [])) == 0


def test_beads_are_found_and_tracked_in_frames(draw, device):
    beads = np.array([(50.3, 40.6), (140.8, 55.1)])
    frames = np.stack([draw(beads + step, seed=step) for step in range(3)])
    tracker = beadvox.Tracker(48, device=device)
    found = tracker.find_beads(frames[0])
    corners = np.column_stack([found["left"], found["top"]])
    for rois in found, pd.DataFrame(found), corners.tolist(), corners.astype(float), tracker.rois_around(beads):
        rows = tracker.track_frames(frames, rois)
        assert list(rows["frame"]) == [0, 0, 1, 1, 2, 2] and list(rows["bead"]) == [0, 1] * 3
        assert_near(rows["x"], np.tile(beads[:, 0], 3) + rows["frame"], 0.03)
        assert_near(rows["y"], np.tile(beads[:, 1], 3) + rows["frame"], 0.03)


def test_rois_follow_their_beads_and_find_a_lost_one(draw, device):
    tracker = beadvox.Tracker(48, device=device)
    beads = beadvox.BeadSet(tracker, tracker.rois_around([(40, 50)]))
    path = np.arange(40, 100, 4.0)
    frames = np.stack([draw([(x, 50)]) for x in path])
    rows = np.concatenate([beads.track(frames[:5]), beads.track(frames[5:])])
    assert_near(rows["x"], path, 0.05)
    assert_array_equal(rows["frame"], np.arange(len(path)))
    jumped = draw([(140, 50)])
    assert beads.track(jumped)["status"] == ["lost"] and beads.lost == [0]
    assert beads.search(jumped) == [0]
    assert_near(beads.track(jumped)["x"], 140, 0.05)
    assert beads.add(0, 0) == 1
    beads.remove(0)
    assert beads.rois.tolist() == [(0, 0, 1)]


@pytest.mark.parametrize("images", [False, True])
def test_z_tables_are_built_stored_and_used(golden, tmp_path, device, images):
    stack, tracker = golden("syn64_zstack.npy"), beadvox.Tracker(64, device=device)
    built = beadvox.build_z_table(tracker, stack, 50.0 * np.arange(len(stack)), images=images, unit="nm", focal_shift=2)
    built.write(tmp_path / "table.zlut")
    table = beadvox.ZTable.read(tmp_path / "table.zlut")
    assert (table.beads, table.unit, table.has_images, table.report().bad_planes) == (1, "nm", images, [])
    assert table.profiles.shape[:2] == (1, len(stack))
    tracker.set_z_table(table)
    assert_near(tracker.track_rois(golden("syn64.npy"))["z"], 100 * golden("syn64.csv")["true_z"], 25)


def test_converted_pieces_keep_the_beads_in_turn(golden, monkeypatch):
    monkeypatch.setattr("beadvox._arrays._PIECE_VALUES", 4 * 64 * 64)
    tracker = beadvox.Tracker(64, device="cpu")
    tracker.set_z_table(beadvox.build_z_table(tracker, golden("syn64_zstack.npy")).select([0] * 3))
    assert list(tracker.track_rois(golden("syn64.npy").astype(float))["bead"]) == [0, 1, 2] * 8


def test_a_table_of_qtrk_gives_its_z(golden, tmp_path):
    profiles = golden("syn64.lut.npy")
    (tmp_path / "t.radialzlut").write_bytes(np.int32([1, *profiles.shape]).tobytes() + profiles.tobytes())
    tracker = beadvox.Tracker(64, device="cpu", preset="qtrk")
    tracker.set_z_table(beadvox.read_radialzlut(tmp_path / "t.radialzlut", tracker))
    assert_near(tracker.track_rois(golden("syn64.npy"))["z"], golden("syn64.csv")["z"], 0.001)


def test_a_calibration_is_applied(golden, device):
    tracker = beadvox.Tracker(32, device=device, preset="qtrk")
    tracker.set_calibration(offset=golden("syn32_cal_offset.npy"), gain=golden("syn32_cal_gain.npy").astype(">f8"))
    assert_near(tracker.track_rois(golden("syn32_cal.npy"))["x"], golden("syn32_cal.applied.csv")["x"], 0.001)
    tracker.set_calibration()
    assert_near(tracker.track_rois(golden("syn32_cal.npy"))["x"], golden("syn32_cal.csv")["x"], 0.001)


def test_a_pipeline_keeps_the_order_and_changes_its_table(golden, device):
    rois, truth, tracker = golden("syn64.npy"), golden("syn64.csv"), beadvox.Tracker(64, device=device)
    pipeline = beadvox.Pipeline(tracker, (64, 64), rois.dtype, frames_per_slot=2, slots=2)
    assert pipeline.collect() is None
    with pytest.raises(beadvox.InputError, match="cannot hold float64"):
        pipeline.submit(rois[0] / 2, [(0, 0)])
    pipeline.submit(rois[6:8], [(0, 0)], tag="first")
    pipeline.set_z_table(beadvox.build_z_table(tracker, golden("syn64_zstack.npy")))
    pipeline.submit(rois[8], [(0, 0)], tag={"time": 2})
    assert pipeline.is_full
    with pytest.raises(beadvox.QueueFullError):
        pipeline.submit(rois[0], [(0, 0)])
    first, second = pipeline.collect(), pipeline.collect()
    assert (first.tag, second.tag, list(second.rows["frame"])) == ("first", {"time": 2}, [2])
    assert_near(first.rows["x"], truth["true_x"][6:8], 0.02)
    assert np.isnan(first.rows["z"]).all()
    assert_near(second.rows["z"], truth["true_z"][8], 0.25)


def test_drift_is_taken_out(draw):
    frames = np.stack([draw([(50 + 0.3 * step, 50), (140 + 0.5 * step, 50)], seed=step) for step in range(5)])
    tracker = beadvox.Tracker(48, device="cpu")
    rows = tracker.track_frames(frames, tracker.rois_around([(50, 50), (140, 50)]))
    assert_near(beadvox.drift(rows, [0])["x"], 0.3 * np.arange(5), 0.03)
    for trace in rows, pd.DataFrame(rows):
        assert_near(beadvox.subtract_drift(trace, [0])["x"][1::2], 140 + 0.2 * np.arange(5), 0.04)
    live = beadvox.Drift(2)
    live.update([(1, 2, 3), (4, 5, 6)])
    assert list(live.update([(1.5, 2, 3), [np.nan] * 3])) == [0.5, 0, 0]


def test_the_allan_deviation_of_alternating_values():
    points = beadvox.allan_deviation(np.arange(100) % 2)
    assert list(points["window_frames"][:3]) == [1, 2, 4]
    assert_near(points["deviation"][:2], [0.5**0.5, 0], 1e-12)


def test_an_analysis_says_when_flags_have_biased_its_rows():
    x = np.sin(0.05 * np.arange(2000))
    rows = {"status": np.where(x > 0.6, "poor_z", "ok")}
    assert beadvox.trusted(rows)["x"].all() and beadvox.trusted(rows, ["poor_z"])["z"].all()
    assert set(beadvox.allan_deviation(x)[["share_used", "status"]].tolist()) == {(1.0, "ok")}
    with pytest.warns(beadvox.RunWarning, match="variance"):
        points = beadvox.allan_deviation(x, counts=beadvox.trusted(rows)["z"])
    assert points["status"][0] == "biased" and abs(points["share_used"][0] - 0.7) < 0.01


def test_a_background_is_learnt_and_stored_with_the_table(tmp_path, device):
    def image(x, y, z, seed):
        return Scene(48, 48, photons=20000).add_dirt().add_bead(x, y, z).render(2000, seed=seed, dtype="u2")

    tracker = beadvox.Tracker(48, device=device)
    table = beadvox.build_z_table(tracker, [image(23.5, 23.5, 2 + plane / 10, plane) for plane in range(21)])
    places = np.random.default_rng(0).uniform((20, 20, 2.5), (27, 27, 3.5), (100, 3))
    frames = np.array([image(*place, seed) for seed, place in enumerate(places, 100)])
    learner = beadvox.BackgroundLearner(tracker, table)
    learner.add(frames)
    learner.finish().write(tmp_path / "t.zlut")
    learnt = beadvox.ZTable.read(tmp_path / "t.zlut")
    assert table.background() is None and learnt.background().shape == (48, 48)
    scatters = []
    for used in (table, learnt):
        tracker.set_z_table(used)
        scatters.append(np.std(tracker.track_rois(frames)["x"] - places[:, 0]))
    assert scatters[1] < scatters[0] / 2


def test_the_scatter_of_simulated_beads_is_near_their_bound():
    scene = Scene(48, 48, photons=2000).add_bead(23.2, 24.1, 3, BeadShape.bright())
    rows = beadvox.Tracker(48, device="cpu").track_rois([scene.render(seed=seed, dtype="f4") for seed in range(100)])
    assert 0.8 < rows["x"].std() / scene.cramer_rao_bound()[0] < 1.5
    sphere = Scene(64, 64).add_bead(31.5, 31.5, 5, BeadShape.sphere()).render(seed=None, dtype="f4")
    assert sphere.std() > 1
    assert_near(sphere, sphere.T, 0.1)


ROI = np.zeros((1, 32, 32), np.uint8)
MISUSES = {
    "roi_width must be 16": lambda _: beadvox.Tracker(3),
    "roi_height cannot be -2": lambda _: beadvox.Tracker(32, -2),
    "`colour` is not a setting": lambda _: beadvox.Tracker(32, colour="red"),
    "quantum": lambda _: beadvox.Tracker(32, device="quantum"),
    r"takes \(n, 32, 32\)": lambda tracker: tracker.track_rois(np.zeros((32, 32, 2))),
    "must have the shape": lambda tracker: tracker.track_rois(np.zeros(1024)),
    "not complex128": lambda tracker: tracker.track_rois(ROI * 1j),
    "real numbers": lambda tracker: tracker.track_rois("beads.tif"),
    "whole numbers": lambda tracker: tracker.track_frames(ROI, [(0.5, 0)]),
    "not 4294967296": lambda tracker: tracker.track_frames(ROI, [(2**32, 0)]),
    "columns left and top": lambda tracker: tracker.track_frames(ROI, pd.DataFrame({"x": [1], "y": [2]})),
    "does not fit": lambda tracker: tracker.track_frames(ROI[:, :20], [(0, 0)]),
    "but gain has": lambda tracker: tracker.set_calibration(offset=np.zeros((4, 2)), gain=np.zeros((2, 4))),
    "stack has 1 frames": lambda tracker: beadvox.build_z_table(tracker, ROI, [1, 2]),
    "no rows of the reference": lambda tracker: beadvox.drift(tracker.track_rois(ROI), [4]),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_misuse_is_a_value_error_that_names_the_cause(cause):
    with pytest.raises(ValueError, match=cause) as raised:
        MISUSES[cause](beadvox.Tracker(32, device="cpu"))
    assert isinstance(raised.value, beadvox.Error)


def test_missing_things_have_their_own_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.zlut"):
        beadvox.ZTable.read(tmp_path / "absent.zlut")
    with pytest.raises(beadvox.DeviceError, match="cuda:99"):
        beadvox.Tracker(32, device="cuda:99")
