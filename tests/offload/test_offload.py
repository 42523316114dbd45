"""Devices through the program and the package, with real models, on the emulated GPU."""

import ctypes
import json
import os
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier

import deepwood

ROWS = 10_000
# By these terms the device wins every job.
FREE_DEVICE = """cuda open_seconds 1e-9
cuda load_seconds_per_split 1e-15
cuda call_seconds 1e-9
cuda cpu_factor 1e6
"""


def make_rows(count):
    generator = np.random.default_rng(count)
    rows = generator.normal(size=(count, 5)).round(2)
    rows[:, 4] = generator.integers(0, 12, count)
    target = rows[:, 0] * rows[:, 1] + np.sin(rows[:, 4]) + (rows[:, 2] > 0) + rows[:, 3]
    rows[generator.random(rows.shape) < 0.05] = np.nan
    rows[generator.random(rows.shape) < 0.05] = 0
    return rows, target


def train(kind):
    rows, target = make_rows(1000)
    if kind == "xgboost":
        return xgboost.XGBClassifier(n_estimators=9, n_jobs=1, missing=0).fit(rows, target > 0)
    if kind == "forest":
        return RandomForestClassifier(5, random_state=0).fit(rows, np.digitize(target, [0, 1]))
    options = {"linear": {"linear_tree": True}, "lightgbm": {"zero_as_missing": True}}[kind]
    model = lightgbm.LGBMRegressor(n_estimators=9, n_jobs=1, verbose=-1, **options)
    return model.fit(rows, target, categorical_feature=[4])


@pytest.fixture(scope="module")
def packed_kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offload")
    sources = {kind: train(kind) for kind in ("xgboost", "lightgbm", "linear", "forest")}
    for kind, source in sources.items():
        deepwood.pack(source, folder / kind)
    return {kind: (source, folder / kind) for kind, source in sources.items()}


@pytest.fixture
def tuning(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPWOOD_TUNING", str(tmp_path / "tuning"))
    return tmp_path / "tuning"


@pytest.fixture
def emulator(cli, tuning, monkeypatch):
    folder = cli.program.parent.parent / "lib/emulated"
    monkeypatch.setenv("DEEPWOOD_MODULE_PATH", str(folder))
    library = ctypes.CDLL(str(folder / "libdeepwood_cuda.so"))
    library.emulated_upload.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    library.emulated_upload.restype = library.emulated_fetched.restype = ctypes.c_size_t
    return library


class OnEmulatedGpu:
    """A copy of an array, which presents itself as a CUDA tensor does."""

    def __init__(self, emulator, array, view=lambda array: array):
        address = emulator.emulated_upload(array.ctypes.data, array.nbytes)
        memory = (ctypes.c_char * array.nbytes).from_address(address)
        self.array = view(np.ndarray(array.shape, array.dtype, memory, strides=array.strides))

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None):
        assert stream == 1
        capsule = self.array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 8).value = 2  # the type of its device
        return capsule


@pytest.fixture
def job(cli, packed_kinds):
    """The arguments of a job, and its answers from the CPU."""
    path, rows = packed_kinds["xgboost"][1], cli.path(".npy")
    np.save(rows, make_rows(ROWS)[0].astype(np.float32))
    return (path, rows), cli.run("predict", path, rows, "--device", "cpu").stdout


def predict(cli, job, *options):
    """The statistics of a run that gave the right answers."""
    assert cli.run("predict", *job[0], "--stats", "--memory", "2G", *options).stdout == job[1]
    return json.loads(cli.notices.splitlines()[-1])


@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "linear", "forest"])
def test_real_models_give_their_own_answers(kind, packed_kinds, emulator):
    source, path = packed_kinds[kind]
    rows = make_rows(3000)[0]
    rows[:8, 4] = [-1, -0.5, 0.9, 1e-40, 3e9, 2**24, 11.5, 50]
    on_cpu = deepwood.open(path, device="cpu")
    for memory in ("8M", "24K"):
        model = pickle.loads(pickle.dumps(deepwood.open(path, device="cuda", device_memory=memory)))
        np.testing.assert_allclose(model.predict(rows), source.predict(rows), rtol=1e-12)
        expected = on_cpu.predict(rows, output="score")
        for form in (rows, pd.DataFrame(rows), OnEmulatedGpu(emulator, rows)):
            np.testing.assert_array_equal(model.predict(form, output="score"), expected)
        assert model.stats()["device"] == "cuda"


def test_dlpack_rows_are_scored_in_place_or_copied(packed_kinds, emulator):
    path, rows = packed_kinds["xgboost"][1], np.nan_to_num(make_rows(500)[0] * 3)
    views = [lambda a: a, lambda a: a[3::7], lambda a: a[17], lambda a: a[:0]]
    for device in ("cuda", "auto"):
        model = deepwood.open(path, device=device, device_memory="1M")
        for dtype in (np.float32, np.float64, np.float16, np.int16):
            for array in (rows.astype(dtype), np.asfortranarray(rows, dtype)):
                before = emulator.emulated_fetched()
                for view in views:
                    found = model.predict_proba(OnEmulatedGpu(emulator, array, view))
                    np.testing.assert_array_equal(found, model.predict_proba(view(array)))
                in_place = device == "cuda" and array.itemsize >= 4
                assert (emulator.emulated_fetched() == before) == in_place

    for array, error, words in [
        (rows[:, :4].copy(), deepwood.BadRowsError, "4 columns"),
        (rows.reshape(2, -1, 5), ValueError, "two dimensions"),
        (rows.astype(np.complex64), TypeError, "must hold integers"),
    ]:
        with pytest.raises(error, match=words):
            model.predict(OnEmulatedGpu(emulator, array))


def test_stats_give_each_stage(cli, job, emulator):
    stats = predict(cli, job, "--device", "cuda", "--device-memory", "4M")
    assert (stats["device"], stats["kernel"]) == ("cuda", "perfect/cuda")
    assert stats["offload"]["rows"] == ROWS
    stages = ["open", "load", "keys", "upload", "kernel", "download", "finish"]
    assert [stage for stage, spent in stats["offload"]["seconds"].items() if spent > 0] == stages


def test_tune_enables_an_untried_device_only_on_request(cli, job, emulator, tuning, monkeypatch):
    def tune(*options):
        return cli.run("tune", *job[0], "--device-memory", "4M", *options).stdout.decode()

    report = tune()
    assert report.split()[:4] == ["rows", "cpu", "cuda", "fastest"]
    assert [line.split()[0] for line in report.splitlines()[1:6]] == [str(10**n) for n in range(5)]
    assert "needs --allow-untried" in report and "cuda" not in tuning.read_text()

    assert "`auto` may use it" in tune("--allow-untried")
    assert "cuda upload_rate" in tuning.read_text()

    monkeypatch.setenv("EMULATED_GARBLES", "1")
    assert "where the CPU gives" in tune("--allow-untried")
    assert "cuda" not in tuning.read_text()

    np.save(job[0][1], make_rows(10)[0])
    cli.run("tune", *job[0], status=1)
    assert "needs at least 10000" in cli.notices


def test_a_short_run_does_not_load_the_module(cli, job, emulator, tuning):
    def loads_module():
        environment = {**os.environ, "LD_DEBUG": "files"}
        cli.run("predict", *job[0], "--memory", "2G", "--device-memory", "4M", env=environment)
        return "libdeepwood_cuda" in cli.notices

    assert not loads_module()
    tuning.write_text("cuda open_seconds 0.3\n")
    assert not loads_module()
    tuning.write_text(FREE_DEVICE)
    assert loads_module()


def test_auto_says_when_the_cpu_took_over(cli, job, emulator, tuning, monkeypatch):
    tuning.write_text(FREE_DEVICE)
    monkeypatch.setenv("EMULATED_CALLS", "12")
    stats = predict(cli, job, "--device-memory", "4M")
    assert "the CPU took over: the emulated GPU has fallen off the bus" in stats["device_error"]
    assert cli.notices.startswith("deepwood: cuda failed, so the CPU took over")

    tuning.write_text("cuda fast\n")
    assert "line 1" in predict(cli, job)["device_error"]


def test_cuda_says_what_is_missing(cli, job, tuning, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cli.run("predict", *job[0], "--device", "cuda", status=1)
    assert "the device cuda " in cli.notices
    monkeypatch.setenv("DEEPWOOD_MODULE_PATH", str(tmp_path))
    with pytest.raises(deepwood.UnsupportedError, match=r"libdeepwood_cuda\.so, which is not"):
        deepwood.open(job[0][0], device="cuda")


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_rows_on_a_real_gpu(library, packed_kinds, tuning):
    rows = make_rows(300_000)[0].astype(np.float32)
    try:
        deepwood.open(packed_kinds["xgboost"][1], device="cuda").predict(rows[:1])
    except deepwood.UnsupportedError as error:
        pytest.skip(str(error))
    arrays = pytest.importorskip(library)
    on_gpu = arrays.asarray(rows, **({"device": "cuda"} if library == "torch" else {}))
    for _, path in packed_kinds.values():
        expected = deepwood.open(path, device="cpu").predict(rows, output="margin")
        for device in ("cuda", "auto"):
            # The product is still being made when the call starts.
            found = deepwood.open(path, device=device).predict(on_gpu * 1, output="margin")
            np.testing.assert_array_equal(found, expected)
