"""Data and comparisons that these tests share. They use nothing of deepwood.check."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import deepwood

NUMBERS = ["age", "income", "visits", "balance"]
TEXTS = ["town", "plan"]
TOWNS = ["Oslo", "Köln", "02134", "Lima", "Port of Spain, Trinidad", "Pune", "Cork"]


def people(rows=360, missing=0.05):
    """Numbers with many ties, text with rare categories, and a target that depends on them all."""
    random = np.random.default_rng(0)
    town = random.choice(len(TOWNS), rows, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.03, 0.02])
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "town": np.array(TOWNS)[town],
            "income": random.lognormal(3, 1, rows).round(1) + 1,
            "plan": random.choice(["basic", "plus"], rows),
            "visits": random.poisson(1.5, rows),
            "balance": random.normal(size=rows).round(2),
        }
    )
    target = frame.age / 20 + np.log(frame.income) + town % 3 + (frame.plan == "plus")
    target += frame.visits * frame.balance / 2 + random.normal(size=rows) / 3
    for name in ("town", "income", "balance"):
        frame[name] = frame[name].mask(random.random(rows) < missing)
    return frame, target.to_numpy()


def classes(target, count):
    return np.searchsorted(np.quantile(target, np.arange(1, count) / count), target)


def pack(original, folder, **options):
    deepwood.pack(original, folder / "model.wood", **options)
    return deepwood.open(folder / "model.wood", threads=1)


def assert_agree(model, original, rows, error=0.0):
    """The same methods, types, shapes and labels; and scores within `error`."""
    for method in ("predict", "predict_proba", "decision_function", "score_samples"):
        assert hasattr(model, method) == hasattr(original, method), method
        if not hasattr(original, method):
            continue
        ours, theirs = (getattr(one, method)(rows) for one in (model, original))
        assert type(ours) is type(theirs)
        for mine, other in zip(
            *([a] if hasattr(a, "shape") else a for a in (ours, theirs)), strict=True
        ):
            if other.dtype.kind == "f":
                assert_allclose(mine, other, rtol=error, atol=error, strict=True)
            else:
                assert_array_equal(mine, other, strict=True)
