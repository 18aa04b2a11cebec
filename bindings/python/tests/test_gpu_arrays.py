"""Arrays of CuPy and PyTorch."""

import contextlib
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import beadvox
from beadvox import volume


def upload(library, array):
    return library.asarray(array) if library.__name__ == "cupy" else library.from_numpy(array).cuda()


def fetch(array):
    return array.get() if hasattr(array, "get") else array.cpu().numpy()


def own_stream(library):
    return (
        library.cuda.Stream(non_blocking=True)
        if library.__name__ == "cupy"
        else library.cuda.stream(library.cuda.Stream())
    )


@pytest.mark.parametrize("kind", ["u1", "u2", "f4", "i4", "f8"])
def test_any_type_and_stride_is_tracked_on_its_gpu(gpu_library, golden, kind):
    rois, tracker = golden("syn32.npy").astype(kind), beadvox.Tracker(32)
    on_gpu, expected = upload(gpu_library, rois), tracker.track_rois(rois)
    assert_array_equal(tracker.track_rois(on_gpu[1:])["x"], expected["x"][1:])
    assert_allclose(tracker.track_rois(on_gpu.swapaxes(1, 2))["x"], expected["y"], atol=1e-3, equal_nan=False)
    assert_allclose(beadvox.BeadSet(tracker, [(0, 0)]).track(on_gpu[:1])["x"], expected["x"][0], atol=1e-3)
    assert len(tracker.track_rois(on_gpu[:0])) == 0
    with pytest.raises(beadvox.InputError, match="is on cuda:0, but the tracker is on cpu"):
        beadvox.Tracker(32, device="cpu").track_rois(on_gpu)


@pytest.mark.parametrize("is_default_stream", [True, False])
def test_work_waits_for_the_arrays_stream(gpu_library, golden, is_default_stream):
    rois, tracker = golden("syn32.npy"), beadvox.Tracker(32)
    expected, source = tracker.track_rois(rois), upload(gpu_library, rois)
    ballast = upload(gpu_library, np.zeros(1 << 27, np.float32))

    def written_late():
        late = source * 0
        for _ in range(100):
            ballast.__iadd__(1)
        late += source
        return late

    def check():
        for _ in range(2):
            assert_array_equal(tracker.track_rois(written_late())["x"], expected["x"])
            assert_array_equal(fetch(volume.gaussian(written_late(), 0)), rois)

    if is_default_stream:
        check()
    else:
        fetch(source)
        with own_stream(gpu_library):
            check()


def test_volumes_come_back_as_the_same_kind_of_array(gpu_library):
    voxels = np.random.default_rng(0).random((20, 22, 25))
    on_gpu = upload(gpu_library, voxels)
    for operation in [
        lambda array: volume.lowpass(array, 1.5),
        lambda array: volume.gaussian(array[:, ::2], 1),
        lambda array: volume.transform(array, volume.rotation((10, 20, 30)), border="mirror"),
        lambda array: volume.project(array, [(0, 0, 0), (0, 90, 0)]),
        lambda array: volume.pad(array[3], 31, border="edge_mean"),
        lambda array: volume.resize(array, 15),
        lambda array: volume.bin(array, 2),
        lambda array: volume.threshold_mask(array, 0.99),
        volume.median,
        volume.normalize,
        volume.denoise,
    ]:
        result = operation(on_gpu)
        assert type(result) is type(on_gpu) and result.device == on_gpu.device
        assert_allclose(fetch(result), operation(voxels), atol=2e-3, equal_nan=False)
    assert volume.statistics(on_gpu).mean == pytest.approx(voxels.mean())
    assert volume.fsc(on_gpu, on_gpu).correlations == pytest.approx(1, abs=1e-4)


@pytest.mark.gpu
def test_cupys_managed_memory_is_tracked_where_it_is(golden):
    cupy = pytest.importorskip("cupy")
    rois, tracker = golden("syn32.npy"), beadvox.Tracker(32)
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        assert_array_equal(tracker.track_rois(cupy.asarray(rois))["x"], tracker.track_rois(rois)["x"])
        assert_array_equal(fetch(volume.gaussian(cupy.asarray(rois), 0)), rois)


class StandIn:
    """As much of an array on cuda:1 as is asked for before its memory is."""

    dtype, shape, ndim = np.dtype("f4"), (8, 8, 8), 3

    def __init__(self, dlpack_kind):
        self.dlpack_kind, self.is_current = dlpack_kind, False

    @property
    @contextlib.contextmanager
    def device(self):
        self.is_current = True
        yield
        self.is_current = False

    def __dlpack_device__(self):
        return self.dlpack_kind, 1

    def __dlpack__(self, stream):
        raise BufferError(f"its GPU is current: {self.is_current}")


@pytest.mark.parametrize("dlpack_kind", [2, 13])
def test_an_array_is_handed_over_with_its_own_gpu_current(monkeypatch, dlpack_kind):
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=StandIn))
    monkeypatch.setattr("beadvox._arrays.chooser_for", {"cuda:1": types.SimpleNamespace(stream=lambda: 7)}.get)
    with pytest.raises(BufferError, match="is current: True"):
        volume.statistics(StandIn(dlpack_kind))


def test_an_array_of_a_third_library_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(StandIn, "device", "a device that is no context")
    with pytest.raises(beadvox.InputError, match="CuPy or PyTorch, and not a StandIn"):
        volume.gaussian(StandIn(2), 1)
