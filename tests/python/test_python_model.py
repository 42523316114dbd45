"""An open model: its attributes, its budget, and threads, processes and signals."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from wood_fixtures import assert_same, classes, numbers

import deepwood

X, Y = numbers(rows=2000)
NAMES = list("abcde")


@pytest.fixture(scope="module")
def original():
    return RandomForestClassifier(20, random_state=0).fit(X, classes(Y, 3))


@pytest.fixture(scope="module")
def path(original, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "forest.wood"
    deepwood.pack(original, path)
    return path


def test_attributes_exist_only_where_the_source_has_them(packed, path):
    model = deepwood.open(path)
    assert model.n_features_in_ == 5
    assert not hasattr(model, "feature_names_in_")
    named = RandomForestClassifier(1).fit(pd.DataFrame(X, columns=NAMES), Y > 0)
    assert_same(packed(named).feature_names_in_, named.feature_names_in_)


def test_outputs(original, path):
    model = deepwood.open(path)
    assert_same(model.predict(X, output="score"), original.predict_proba(X))
    assert_same(model.predict(X, output="label"), original.predict(X))
    by_tree = np.hstack([tree.predict_proba(X) for tree in original.estimators_])
    assert_same(model.predict(X, output="per-tree"), by_tree)
    with pytest.raises(deepwood.ArgumentError, match="per-tree"):
        model.predict(X, output="trees")


def test_the_least_budget_holds(original, path):
    least = deepwood.open(path).inspect()["least_memory"]
    model = deepwood.open(path, memory=least, threads=1, io="buffered", device="cpu")
    assert_same(model.predict_proba(X), original.predict_proba(X))
    stats = model.stats()
    assert stats["rows"] == len(X)
    assert 0 < stats["peak_memory"] <= least
    with pytest.raises(deepwood.BudgetError):
        deepwood.open(path, memory="2K").predict(X)


def test_models_share_a_context_through_a_pickle_too(original, path, monkeypatch):
    context = deepwood.Context(memory="8M", threads=2)
    monkeypatch.chdir(path.parent)
    pickled = pickle.dumps([deepwood.open(path.name, context=context) for _ in range(2)])
    assert len(pickled) < 1000
    monkeypatch.undo()
    first, second = pickle.loads(pickled)
    assert first.context is second.context
    assert "8M" in repr(first)
    assert_same(pickle.loads(pickle.dumps(first.predict_proba))(X), original.predict_proba(X))
    assert second.stats()["peak_memory"] == first.stats()["peak_memory"] > 0
    with pytest.raises(deepwood.ArgumentError, match="context"):
        deepwood.open(path, context=context, threads=1)


def test_damage_and_absence_are_errors(path, tmp_path):
    deepwood.open(path).verify()
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "bad.wood").write_bytes(damaged)
    with pytest.raises(deepwood.DamagedError, match=r"bad\.wood"):
        deepwood.open(tmp_path / "bad.wood").verify()
    with pytest.raises(FileNotFoundError):
        deepwood.open(tmp_path / "absent.wood")
    with pytest.raises(deepwood.ArgumentError, match="cuda"):
        deepwood.open(path, device="abacus")


def test_threads_share_a_model(original, path):
    model = deepwood.open(path)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.array_split(X, 40)))
    assert_same(np.vstack(parts), original.predict_proba(X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_predict(original, path):
    model, expected = deepwood.open(path, threads=2), original.predict(X)
    assert_same(model.predict(X), expected)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if np.array_equal(model.predict(X), expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_ends_a_long_call_that_released_the_gil(original, path):
    model = deepwood.open(path, threads=1)
    endless = np.broadcast_to(X[0], (100_000_000, 5))
    # A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can run only if the call releases the GIL.
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.predict(endless)
    assert model.stats()["rows"] < len(endless)
    assert_same(model.predict(X), original.predict(X))


def test_only_numpy_is_imported_and_only_when_needed(path):
    program = f"""
import sys, deepwood
assert "numpy" not in sys.modules
deepwood.open({str(path)!r}).predict([[0] * 5])
assert not {{"pandas", "pyarrow", "scipy", "sklearn"}} & set(sys.modules)"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
