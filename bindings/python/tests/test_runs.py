"""Acquisitions, recordings and traces, and which bead is which."""

import copy
import ctypes
import os
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import beadvox

FRAMES = 40
ROIS = [(16, 26), (86, 26), (156, 26)]
SHAPE = (100, 280)


@pytest.fixture(scope="module")
def movie(draw):
    """All beads drift out of their first ROIs. The last one is also pulled aside."""

    def frame(step):
        return draw([(40 + step, 50), (110 + step, 50), (180 + 1.1 * step, 50)], width=SHAPE[1], seed=step)

    return np.stack([frame(step) for step in range(FRAMES)])


def acquire(device="cpu", **settings):
    return beadvox.Acquisition(beadvox.Tracker(48, device=device), SHAPE, np.uint16, ROIS, follow=True, **settings)


def test_an_acquisition_follows_corrects_and_writes(movie, tmp_path, device):
    path = tmp_path / "trace.arrow"
    with acquire(device, references=[0, 1], frame_columns=["time_s"], trace=path, pixel_size_nm=100) as acquisition:
        parts = [acquisition.collect()]
        for step, frame in enumerate(movie):
            acquisition.submit(frame, {"time_s": step / 4}, number=10 + 2 * step)
            parts.append(acquisition.collect())
        assert not path.exists()
    rows = np.concatenate([*parts, acquisition.collect()])
    assert {part.dtype for part in parts} == {acquisition.row_type} and (rows["status"] == "ok").all()
    pulled = rows[rows["bead"] == 2]
    assert_array_equal([pulled["frame"], pulled["time_s"]], [10 + 2 * np.arange(FRAMES), np.arange(FRAMES) / 4])
    assert_allclose(pulled["x_corrected"], 180 + 0.1 * np.arange(FRAMES), atol=0.04, rtol=0)

    stored = beadvox.read_trace(path, beads=[2], frames=range(20))
    assert list(stored["frame"]) == [10, 12, 14, 16, 18] and list(stored["status"]) == ["ok"] * 5
    assert_allclose(stored["x_corrected_nm"], 100 * pulled["x_corrected"][:5], atol=0.01, rtol=0)


def track_through_c(library, movie, path):
    handle, size = ctypes.c_uint64, ctypes.c_uint64
    tracker, acquisition = handle(), handle()
    rois = np.array([(*corner, bead) for bead, corner in enumerate(ROIS)], np.int32)
    assert library.beadvox_tracker_create(b"cpu", 48, 48, b"", ctypes.byref(tracker)) == 0
    layout, settings = (1, SHAPE[1], SHAPE[0], 0), (b"follow=1; references=0,1", os.fsencode(path))
    made = ctypes.byref(acquisition)
    assert library.beadvox_acquisition_create(tracker, *layout, rois.ctypes, size(rois.size), *settings, made) == 0
    frames = (movie.ctypes, size(movie.nbytes), ctypes.c_int64(-1))
    assert library.beadvox_acquisition_submit(acquisition, *frames, None, size(0), -1) == 0
    assert library.beadvox_acquisition_finish(acquisition) == library.beadvox_free(acquisition) == 0


@pytest.mark.skipif("BEADVOX_C" not in os.environ, reason="BEADVOX_C must name the C library")
def test_the_program_python_and_c_write_the_same_trace(movie, python, tmp_path):
    np.save(tmp_path / "movie.npy", movie)
    pd.DataFrame(ROIS, columns=["left", "top"]).to_csv(tmp_path / "rois.csv", index=False)
    options = "movie.npy --rois rois.csv --roi-size 48 --follow --references 0,1 --device cpu -o program.csv"
    assert python("-m", "beadvox", "track", *options.split()).returncode == 0
    recording, settings = tmp_path / "movie.npy", tmp_path / "program.csv.settings.json"

    with acquire(references=[0, 1], trace=tmp_path / "live.csv") as acquisition:
        for frame in beadvox.Recording(recording):
            acquisition.submit(frame)
    beadvox.write_trace(tmp_path / "rows.csv", acquisition.collect(), beadvox.Tracker(48), references=[0, 1])
    assert beadvox.track_recording(recording, tmp_path / "run.csv", settings, device="cpu") == FRAMES
    library = ctypes.CDLL(os.environ["BEADVOX_C"])
    track_through_c(library, movie, tmp_path / "c_live.csv")
    paths = [os.fsencode(path) for path in (recording, settings, "", tmp_path / "c_run.csv")]
    assert library.beadvox_track_recording(b"cpu", *paths, ctypes.create_string_buffer(99), ctypes.c_uint64(99)) == 0

    expected = (tmp_path / "program.csv").read_text()
    assert expected.count(",ok,") == 3 * FRAMES
    for name in "live", "rows", "run", "c_live", "c_run":
        assert (tmp_path / f"{name}.csv").read_text() == expected, name


def test_a_run_is_continued_only_with_its_own_recording(movie, tmp_path):
    np.save(tmp_path / "movie.npy", movie)
    np.save(tmp_path / "other.npy", movie[::-1])
    with acquire(trace=tmp_path / "live.csv") as acquisition:
        acquisition.submit(movie)

    def track(recording, trace, **options):
        return beadvox.track_recording(tmp_path / recording, tmp_path / trace, settings, device="cpu", **options)

    settings = tmp_path / "live.csv.settings.json"
    assert track("movie.npy", "a.csv", frames=range(15)) == 15
    assert track("movie.npy", "b.csv", after=tmp_path / "a.csv") == FRAMES - 15
    parts = np.concatenate([beadvox.read_trace(tmp_path / name) for name in ("a.csv", "b.csv")])
    assert_allclose(parts["x"], acquisition.collect()["x"], atol=1e-4, rtol=0)
    with pytest.raises(beadvox.InputError, match="first frames differ"):
        track("other.npy", "c.csv", after=[tmp_path / "a.csv"])


def test_a_thread_that_collects_does_not_hold_up_one_that_submits(movie):
    acquisition, frames = acquire(), []

    def watch():
        while len(rows := acquisition.collect(timeout_s=None)):
            frames.extend(rows["frame"][::3])

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    for frame in movie:
        acquisition.submit(frame)
    acquisition.finish()
    watcher.join(30)
    assert frames == list(range(FRAMES)) and not watcher.is_alive()


def test_beads_come_and_go_and_warnings_name_them(movie):
    acquisition = acquire(references=[0, 2])
    with pytest.warns(beadvox.RunWarning) as caught, acquisition:
        acquisition.submit(movie[:20])
        acquisition.remove_bead(1)
        assert acquisition.add_bead(106, 26) == 3
        acquisition.submit(movie[20:])
    assert (caught[0].message.kind, caught[0].message.beads) == ("references_part", [0, 2])
    assert caught[0].filename == __file__
    rows = acquisition.collect()
    assert list(rows["bead"][57:63]) == [0, 1, 2, 0, 2, 3] and np.isnan(rows["x_corrected"][-1])


def test_an_exception_leaves_the_trace_partial(movie, tmp_path):
    acquisition = acquire(trace=tmp_path / "t.csv")
    with pytest.warns(beadvox.RunWarning, match="t.csv.partial"), pytest.raises(ZeroDivisionError), acquisition:
        acquisition.submit(movie[:2])
        raise ZeroDivisionError
    assert len(beadvox.read_trace(tmp_path / "t.csv.partial")) == 6 and not (tmp_path / "t.csv").exists()


MISUSES = {
    "no bead 7": lambda _: acquire(references=[7]),
    "two fields named 'x'": lambda _: acquire(frame_columns=["x"]),
    r"needs the values \['a'\]": lambda movie: acquire(frame_columns=["a"]).submit(movie[0]),
    "one for each of the 2": lambda movie: acquire(frame_columns=["a"]).submit(movie[:2], {"a": [1, 2, 3]}),
    "must have the shape": lambda movie: acquire().submit(movie[:, 1:]),
    "exceed the buffer": lambda movie: acquire(buffer_frames=2).submit(movie),
    "no column 'status'": lambda _: beadvox.write_trace(
        "t.csv", pd.DataFrame(columns=["frame", "bead", "x", "y"]), None
    ),
    "comes twice": lambda _: beadvox.write_trace("t.csv", np.zeros(2, beadvox.ROW_TYPE), None),
    "no stretch of 1024": lambda _: beadvox.power_spectrum(np.arange(100)),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_misuse_names_the_cause(movie, cause):
    with pytest.raises(beadvox.InputError, match=cause):
        MISUSES[cause](movie)


def test_a_recording_is_indexed_like_an_array(movie, tmp_path):
    np.save(tmp_path / "movie.npy", movie.astype(">i4"))
    recording = beadvox.Recording(tmp_path / "movie.npy")
    assert (recording.shape, recording.dtype, recording.frame_rate_hz) == (movie.shape, np.float32, None)
    for index in 3, -1, slice(None), slice(5, 99, 7), slice(None, None, -3), slice(4, 4):
        assert_array_equal(recording[index], movie[index])
    with pytest.raises(IndexError, match="no frame 40"):
        recording[FRAMES]
    with pytest.raises(FileNotFoundError, match="absent.tif"):
        beadvox.Recording(tmp_path / "absent.tif")


def test_a_trace_comes_back_with_its_statuses_and_loses_its_drift_in_nanometres(movie, tmp_path):
    tracker = beadvox.Tracker(48, device="cpu")
    rows = tracker.track_frames(np.concatenate([movie[:4], movie[:1] * 0]), ROIS)
    beadvox.write_trace(tmp_path / "t.csv", pd.DataFrame(rows[::-1]), tracker, pixel_size_nm=80, diagnostics=True)
    stored = beadvox.read_trace(tmp_path / "t.csv")
    assert stored[["status", "reasons"]].tolist() == rows[["status", "reasons"]].tolist()
    assert stored["status"][-1] == "lost"
    for trace in stored, pd.read_csv(tmp_path / "t.csv"):
        assert_allclose(beadvox.subtract_drift(trace, [0])["x_nm"][1:12:3], 80 * 110, atol=3, rtol=0)


def test_the_spectrum_has_a_wave_at_its_frequency_and_with_its_power():
    spectrum = beadvox.power_spectrum(np.sin(np.arange(4096) * np.pi / 4), segment_samples=64, frame_rate_hz=400)
    assert spectrum["frequency"][spectrum["density"].argmax()] == 50
    assert spectrum["density"].sum() * spectrum["frequency"][0] == pytest.approx(0.5)


@pytest.fixture(scope="module")
def field(draw):
    """Three beads at different heights, so that none can use another's table."""
    places = np.array([(50, 49.4, 0), (130, 50.6, 0.5), (235, 62, 1)])
    return lambda z, right=0, swap=0: draw(places + [(right, swap, z), (right, -swap, z), (right, 0, z)], width=320)


@pytest.fixture(scope="module")
def table(field):
    tracker, heights = beadvox.Tracker(48, device="cpu"), np.linspace(2, 4, 21)
    return beadvox.build_z_table(tracker, [field(z) for z in heights], heights, tracker.find_beads(field(3)))


def test_found_beads_keep_their_tables_after_the_stage_has_moved(field, table, draw):
    tracker = beadvox.Tracker(48, device="cpu", z_table=table)
    assert_allclose(table.places, [(50, 49.4), (130, 50.6), (235, 62)], atol=0.1)
    assert_allclose(tracker.track_frames(field(3), table.rois)["z"], 3, atol=0.03)
    moved = field(3, right=35, swap=2)
    assert_allclose(tracker.track_frames(moved, tracker.find_beads(moved))["z"], 3, atol=0.03)
    with pytest.warns(beadvox.RunWarning, match="no z"):
        assert list(tracker.find_beads(draw([(90, 30), (280, 70)], width=320))["bead"]) == [3, 4]


@pytest.mark.parametrize("duplicate", [lambda thing: pickle.loads(pickle.dumps(thing)), copy.copy, copy.deepcopy])
def test_trackers_tables_and_beads_can_be_pickled_and_copied(field, table, duplicate):
    tracker = beadvox.Tracker(48, device="cpu", z_table=duplicate(table), iterations=4)
    tracker.set_bead_table(4, table, 1)
    tracker.set_calibration(gain=np.linspace(1, 1.2, 320) * np.ones((100, 1)))
    rois = [*table.rois.tolist(), (*table.rois.tolist()[1][:2], 4)]
    twin, expected = duplicate(tracker), tracker.track_frames(field(3), rois)
    assert np.isfinite(expected["z"]).all() and twin.track_frames(field(3), rois).tobytes() == expected.tobytes()
    twin.set_z_table(None)
    assert tracker.track_frames(field(3), rois).tobytes() == expected.tobytes()

    beads = beadvox.BeadSet(tracker, table.rois)
    beads.track([field(3), field(3, right=6)])
    other = duplicate(beads)
    assert other.track(field(3, right=12)).tobytes() == beads.track(field(3, right=12)).tobytes()
    assert other.search(field(3, right=12)) == []
