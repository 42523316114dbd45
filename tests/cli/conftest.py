"""Small real models, and rows for them, that the tests of the command line share."""

import csv
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from versions import XGBOOST_3_4

CITIES = [
    "NA",
    "02134",
    "São Paulo" if XGBOOST_3_4 else "Sao Paulo",
    "Paris, TX",
    'the "Apple"',
    "Oslo",
]
SIZES = [30, 10, 20]


@dataclass
class Trained:
    """A saved model, rows like those that it was trained on, and the framework's scores."""

    path: Path
    booster: object
    frame: pd.DataFrame

    def scores(self, rows=None):
        rows = self.frame if rows is None else rows
        if isinstance(self.booster, xgboost.Booster):
            return self.booster.inplace_predict(rows)
        return self.booster.predict(rows)


def make_frame(rows, categories):
    generator = np.random.default_rng(rows)
    frame = pd.DataFrame(
        {
            "age": generator.integers(-50, 3000, rows).astype(float),
            "net income": generator.normal(0, 100, rows).round(2),
            "score": generator.random(rows),
        }
    )
    if categories:
        frame["city"] = pd.Categorical(generator.choice(CITIES, rows), CITIES)
        frame["size"] = pd.Categorical(generator.choice(SIZES, rows), SIZES)
    for column, name in enumerate(frame):
        frame.loc[column + 3 :: 11, name] = np.nan
    return frame


def make_target(frame):
    """Every column matters, and so does whether it is missing."""
    codes = frame.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
    return ((codes - codes.mean()) / codes.std()).fillna(4).sum(axis=1)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A function that gives each kind of model, trained once."""

    @cache
    def train(framework="xgboost", categories=False, named=True, columns=None, classes=0):
        frame = make_frame(600, categories).iloc[:, :columns]
        rows = frame if named else frame.to_numpy()
        target = make_target(frame)
        if classes:
            target = pd.qcut(target.rank(method="first"), classes, labels=False)
        if framework == "xgboost":
            settings = {"objective": "multi:softprob", "num_class": classes} if classes else {}
            data = xgboost.DMatrix(rows, target, enable_categorical=True)
            booster = xgboost.train({"nthread": 1, **settings}, data, 20)
        else:
            settings = {"min_data_in_leaf": 2, "min_data_per_group": 2, "cat_smooth": 0}
            settings |= {"verbose": -1, "num_threads": 1, "learning_rate": 0.5}
            booster = lightgbm.train(settings, lightgbm.Dataset(rows, target), 20)
        path = tmp_path_factory.mktemp("model") / "model.json"
        booster.save_model(path)
        return Trained(path, booster, frame.iloc[:40].copy())

    return train


class Packed:
    """A packed model, and ways to score text with it."""

    def __init__(self, cli, model):
        self.cli = cli
        self.frame = model.frame
        self.expected = model.scores
        self.booster = model.booster
        self.path = cli.pack(model.path)

    def run(self, text, *options, status=0):
        rows = self.cli.path(".csv")
        rows.write_bytes(text.encode() if isinstance(text, str) else text)
        return self.cli.run("predict", self.path, rows, *options, status=status)

    def table(self, text, *options):
        return list(csv.reader(io.StringIO(self.run(text, *options).stdout.decode(), newline="")))

    def check(self, text, *options, rows=None):
        """The text gives exactly the framework's scores for `rows`, or for `frame`."""
        expected = self.expected(rows)
        answers = np.array(self.table(text, *options)[1:], dtype=expected.dtype)
        np.testing.assert_array_equal(answers.reshape(expected.shape), expected)

    def refusal(self, text, *options, status=1):
        assert self.run(text, *options, status=status).stdout == b""
        return self.cli.notices


@pytest.fixture
def packed(cli, trained):
    """A function that takes the arguments of `trained`."""
    return lambda *arguments, **options: Packed(cli, trained(*arguments, **options))
