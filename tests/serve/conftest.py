"""Small real models, and servers for them on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from bench.serving.lambda_host import unpack
from bench.serving.server import Server

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("DEEPWOOD_BIN", ROOT / "build/release/bin/deepwood")).resolve()
CITIES = ["NA", "Oslo", 'the "Apple"', "02134"]


@dataclass
class Served:
    """A packed model, rows for it, and the framework's own answers."""

    path: Path
    source: object
    frame: pd.DataFrame
    scores: np.ndarray

    @property
    def hash(self):
        shown = subprocess.check_output([PROGRAM, "inspect", self.path, "--json"])
        return json.loads(shown)["id"]

    @property
    def records(self):
        return self.frame.astype(object).where(self.frame.notna(), None).to_dict("records")

    def check(self, answers, rows=slice(None)):
        expected = self.scores[rows]
        found = np.array(answers, dtype=expected.dtype).reshape(expected.shape)
        np.testing.assert_array_equal(found, expected)


def _rows(generator, count, categories):
    frame = pd.DataFrame(generator.normal(size=(count, 3)), columns=["age", "income", "rate"])
    frame.iloc[3::7, 0] = np.nan
    target = frame.fillna(3).sum(axis=1)
    if categories:
        frame["city"] = pd.Categorical(generator.choice(CITIES, count), CITIES)
        frame["size"] = pd.Categorical(generator.choice([30, 10, 2], count), [30, 10, 2])
        frame.iloc[5::9, 3] = np.nan
        target += 2 * frame["city"].cat.codes - 2 * frame["size"].cat.codes
    return frame, target


def _train(name, path):
    generator = np.random.default_rng(list(name.encode()))
    frame, target = _rows(generator, 4000 if name == "large" else 400, name in ("towns", "hashed"))
    rows = frame.iloc[:30]
    if name in ("doubles", "towns"):
        settings = {"min_data_per_group": 2, "min_data_in_leaf": 2, "verbose": -1, "num_threads": 1}
        source = lightgbm.train(settings, lightgbm.Dataset(frame, target), 10)
        source.save_model(path)
        return source, rows, source.predict(rows)
    if name == "hashed":
        import catboost

        frame["city"] = frame["city"].astype(object).fillna("")
        rows = frame.iloc[:30]
        source = catboost.CatBoostClassifier(10, thread_count=1, allow_writing_files=False)
        labels = np.array(["low", "mid", 'hi,"gh'])[pd.qcut(target, 3, labels=False)]
        pool = catboost.Pool(frame, labels, cat_features=["city", "size"])
        source.fit(pool, verbose=False).save_model(str(path), format="json", pool=pool)
        return source, rows, source.predict(rows, prediction_type="RawFormulaVal")
    settings = {"nthread": 1} | ({"max_depth": 12, "eta": 0.02} if name == "large" else {})
    source = xgboost.train(settings, xgboost.DMatrix(frame, target), 150 if name == "large" else 10)
    source.save_model(path)
    return source, rows, source.inplace_predict(rows)


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """A function of a name. "doubles" and "towns" are LightGBM's, "hashed" is a classifier of
    CatBoost's, whose `scores` are margins, and any other is XGBoost's."""
    folder = tmp_path_factory.mktemp("served")

    @cache
    def make(name):
        saved, packed = folder / f"{name}.json", folder / f"{name}.wood"
        trained = _train(name, saved)
        subprocess.run([PROGRAM, "pack", saved, "-o", packed], check=True)
        return Served(packed, *trained)

    return make


@pytest.fixture(scope="session")
def program():
    return PROGRAM


@pytest.fixture(scope="session")
def server(served):
    """One with the default settings, for the tests that leave it as it is."""
    models = [served(name).path for name in ("floats", "doubles", "towns", "hashed")]
    with Server(PROGRAM, *models) as running:
        yield running


@pytest.fixture
def serve():
    """A function that starts a server of the test's own."""
    with ExitStack() as stack:
        yield lambda *words, **options: stack.enter_context(Server(PROGRAM, *words, **options))


@pytest.fixture(scope="session")
def build_task(tmp_path_factory):
    """A function of a model, or of none, that gives the folder of Lambda's unpacked zip."""

    def build(*model):
        archive = tmp_path_factory.mktemp("lambda") / "function.zip"
        command = [ROOT / "tools/lambda/build_zip", *model, "-o", archive, "--built"]
        subprocess.run([sys.executable, *command, PROGRAM.parent.parent], check=True)
        return unpack(archive, archive.with_name("task"))

    return build
