"""Data and comparisons that the package's tests share. They use nothing of deepwood.check."""

import numpy as np
import pandas as pd

COLOURS = ["red", "NA", "02134", "grün", "blue", "teal"]


def numbers(rows=300, columns=5, nan=0.0, seed=0):
    """Rows, and a continuous target that depends on them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    X[:, -1] = np.round(X[:, -1] * 2)
    y = X[:, 0] * 2 + np.sin(X[:, 1] * 3) + X[:, -1] * X[:, 2] + random.normal(size=rows) / 4
    X[random.random(X.shape) < nan] = np.nan
    return X, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.linspace(0, 1, count + 1)[1:-1]), y)


def frame(rows=400, seed=0):
    """Numbers, text categories and integer categories, with missing values in each."""
    random = np.random.default_rng(seed)
    colour, size = random.integers(len(COLOURS), size=rows), random.integers(3, size=rows)
    x = random.normal(size=rows)
    y = x + np.array([3, -2, 1, 0, -4, 2])[colour] + np.array([2, -3, 0])[size]
    for column, missing in ((colour, -1), (size, -1), (x, np.nan)):
        column[random.random(rows) < 0.05] = missing
    table = {
        "x": x,
        "colour": pd.Categorical.from_codes(colour, COLOURS),
        "count": random.integers(100, size=rows),
        "size": pd.Categorical.from_codes(size, [30, 10, 20]),
    }
    return pd.DataFrame(table), y


def at_thresholds(X, splits, nan=True):
    """X, and copies with one value moved to each (column, threshold) and to its neighbours."""
    random = np.random.default_rng(1)
    splits = sorted({split for split in splits if abs(split[1]) < 1e30})
    rows = [X]
    for number in random.permutation(len(splits))[:150]:
        column, threshold = splits[number]
        values = [threshold, np.float32(threshold)]
        values += [np.nextafter(v, type(v)(end)) for v in values for end in (-np.inf, np.inf)]
        moved = X[random.integers(len(X), size=4)].repeat(len(values), axis=0)
        moved[:, column] = values * 4
        rows.append(moved)
    if nan:
        rows.append(np.where(np.eye(X.shape[1], dtype=bool), np.nan, X[0]))
        rows.append(np.full((1, X.shape[1]), np.nan))
    return np.vstack(rows)


def assert_same(ours, theirs, ulps=0):
    """The same type, shape and values; real numbers within `ulps` of the largest."""
    if isinstance(theirs, list):
        assert isinstance(ours, list)
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, ulps)
    elif ulps and theirs.dtype.kind == "f":
        allowed = ulps * np.finfo(theirs.dtype).eps * np.abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_methods_agree(model, original, X, ulps=0):
    for method in ("predict", "predict_proba", "decision_function", "score_samples"):
        assert hasattr(model, method) == hasattr(original, method), method
        if hasattr(original, method):
            assert_same(getattr(model, method)(X), getattr(original, method)(X), ulps)
    if hasattr(model, "predict_proba"):
        assert_same(model.classes_, original.classes_)
