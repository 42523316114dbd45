"""Models and measures that the repository's tests share."""

import copy

import numpy as np
import xgboost

import deepwood


def numbers(rows=600, columns=8, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)).astype(np.float32)
    y = np.sin(X @ random.normal(size=columns)) + X[:, 0] * X[:, -1] + random.normal(size=rows) / 9
    return X, y.astype(np.float64)


def continued(X, y, counts, **settings):
    """XGBoost models of those numbers of rounds, each trained on from the one before."""
    data, booster, boosters = xgboost.DMatrix(X, y), None, []
    for count in counts:
        done = booster.num_boosted_rounds() if booster else 0
        settings = {"nthread": 1, "eta": 0.05} | settings
        booster = xgboost.train(settings, data, count - done, xgb_model=booster)
        boosters.append(booster)
    return boosters


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def assert_same_model(location, packed, X, outputs=("margin", "leaf", "per-tree")):
    """Resident, and from its cells under a small budget."""
    original = deepwood.open(packed)
    for memory in (None, "3M"):
        model = deepwood.open(location, memory=memory, threads=1)
        for output in outputs:
            expected = original.predict(X, output=output)
            np.testing.assert_array_equal(model.predict(X, output=output), expected, strict=True)
        np.testing.assert_array_equal(model.predict(X[:1]), original.predict(X[:1]), strict=True)
        model.verify()


def only(X, columns):
    """Rows in which the other columns say nothing, so that no tree tests them."""
    return np.where(np.isin(np.arange(X.shape[1]), columns), X, 0)


def with_trees(forest, trees):
    changed = copy.copy(forest)
    changed.estimators_, changed.n_estimators = list(trees), len(trees)
    return changed
