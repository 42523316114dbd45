"""Real models for the FPGA's tests, each packed once, and rows with odd values among them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from threadpoolctl import threadpool_limits

import deepwood

MARKER = -7.5
TOWN = 3  # the column of categories


def _data(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 5)).round(2)
    X[:, TOWN] = random.integers(150, size=rows)
    X[:, 4] = np.round(X[:, 4])
    y = 2 * X[:, 0] + np.sin(3 * X[:, 1]) + np.cos(X[:, TOWN] ** 2) + (X[:, 4] == 0)
    X[random.random(X.shape) < 0.05] = np.nan
    return X, y + random.normal(size=rows) / 4


def _xgboost():
    X, y = _data(1500)
    model = xgboost.XGBClassifier(
        n_estimators=5,
        max_depth=5,
        n_jobs=1,
        missing=MARKER,
        enable_categorical=True,
        feature_types=["q", "q", "q", "c", "q"],
    )
    return model.fit(np.nan_to_num(X, nan=MARKER), np.digitize(y, [-1, 1]))


def _lightgbm(**options):
    X, y = _data(1500)
    options |= {"num_threads": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1}
    return lightgbm.train(options, lightgbm.Dataset(X, y, categorical_feature=[TOWN]), 13)


def _forest(rows, trees, depth):
    X, y = _data(rows)
    model = RandomForestClassifier(trees, max_depth=depth, random_state=0)
    return model.fit(X, np.digitize(y, np.arange(-3, 4)))


_TRAINERS = {
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "lightgbm_zeros": lambda: _lightgbm(zero_as_missing=True, num_leaves=8),
    "lightgbm_linear": lambda: _lightgbm(linear_tree=True),
    "forest": lambda: _forest(1500, 5, 4),
    # More trees than the simulated engines, each with more splits than one holds.
    "deep_forest": lambda: _forest(12_000, 10, None),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=9).fit(*_data(1500)),
}


@dataclass
class Real:
    model: object
    path: Path
    rows: np.ndarray


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A function from a name to its model."""
    folder = tmp_path_factory.mktemp("real")
    rows = _data(600)[0]
    random = np.random.default_rng(1)
    odd = [0.0, -0.0, 1e-36, -0.5, -1.0, 0.5, 149.5, 150, 2.0**24, MARKER, 1e30, -1e30]
    chosen = random.random(rows.shape) < 0.1
    rows[chosen] = random.choice(odd, chosen.sum())

    @cache
    def make(name):
        with threadpool_limits(1):
            model = _TRAINERS[name]()
        deepwood.pack(model, folder / f"{name}.wood")
        return Real(model, folder / f"{name}.wood", rows)

    return make
