"""The examples of docs/clusters.md, and what becomes of a pickled model."""

import importlib.util
import multiprocessing
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sql_cases import TABLE

import deepwood

MANUAL = Path(__file__).parents[2] / "docs/clusters.md"

# Every Python process of an example loads this, which stops it short of any other address.
LOOPBACK_ONLY = """
import multiprocessing, os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    else:
        host = arguments[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        raise OSError(f"{host!r} is not loopback")

sys.addaudithook(refuse)
if "START_METHOD" in os.environ:
    multiprocessing.set_start_method(os.environ["START_METHOD"])
"""


def run_example(title, case, folder, **environment):
    code = re.search(rf"### {title}\n\n```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (folder / "example.py").write_text(code)
    (folder / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    shutil.copy(case.path, folder / "model.wood")
    shutil.copy(case.rows, folder / "rows.csv")
    path = f"{folder}:{Path(deepwood.__path__[0]).parent}"
    environment |= {"PYTHONPATH": path, "HOME": str(folder), "PATH": os.environ["PATH"]}
    command = [sys.executable, "example.py"]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=600)
    assert np.load(folder / "answers.npy").tolist() == case.expected("label")


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing(cases, tmp_path, method):
    run_example("multiprocessing", cases["nameless"], tmp_path, START_METHOD=method)


def test_dask(cases, tmp_path):
    run_example("Dask", cases["nameless"], tmp_path)


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")
def test_ray(cases, tmp_path):
    # Without this file Ray asks the clouds' metadata servers, even when it reports no usage.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    # Despite its name, the second keeps Ray to loopback on Linux too.
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    run_example("Ray", cases["nameless"], tmp_path, **settings)


def test_tasks_share_one_open_model_and_its_budget(cases):
    case = cases["regression"]
    model = deepwood.open(case.path, memory="2M")
    for task in 1, 2, 3:
        copy = pickle.loads(pickle.dumps(model))
        assert copy.predict(TABLE).tolist() == case.expected("score")
        assert copy.stats()["rows"] == task * len(TABLE)
    assert type(copy) is deepwood.Model
    assert "memory='2M'" in repr(copy)
    assert model.stats()["rows"] == 0
    other = pickle.loads(pickle.dumps(deepwood.open(case.path, memory="2M")))
    assert other.context is not copy.context


def test_a_pickle_keeps_the_rule_for_stopping_early(tmp_path):
    from sklearn.ensemble import RandomForestRegressor

    X = np.random.default_rng(0).random((200, 2))
    deepwood.pack(RandomForestRegressor(200, max_depth=2).fit(X, X[:, 0]), tmp_path / "m.wood")
    whole = deepwood.open(tmp_path / "m.wood")
    sampled = whole.early_exit("always", tolerance=0.3)
    assert (sampled.predict(X) != whole.predict(X)).any()
    for model in sampled, whole:
        assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_changed_or_absent_file_is_the_tasks_error(cases, tmp_path):
    path = Path(shutil.copy(cases["regression"].path, tmp_path))
    model = deepwood.open(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        os.replace(shutil.copy(cases["binary"].path, tmp_path), path)
        with pytest.raises(deepwood.IoError, match="not the model that was pickled"):
            pool.apply_async(_predict, [model]).get(60)
        newer = deepwood.open(path)
        assert pool.apply_async(_predict, [newer]).get(60) == cases["binary"].expected("score")
        absent = deepwood.open(path)
        path.unlink()
        for method in model.predict, absent.predict_proba:
            with pytest.raises(FileNotFoundError):
                pool.apply_async(method, [TABLE]).get(60)


def _predict(model):
    return model.predict(TABLE, output="score").tolist()


def test_a_scheduler_passes_a_model_on_without_the_file(cases, tmp_path):
    path = Path(shutil.copy(cases["regression"].path, tmp_path))
    pickled = pickle.dumps(deepwood.open(path).predict)
    path.unlink()
    pickled = pickle.dumps(pickle.loads(pickled))
    shutil.copy(cases["regression"].path, path)
    assert pickle.loads(pickled)(TABLE).tolist() == cases["regression"].expected("score")
