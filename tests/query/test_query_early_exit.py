"""Labels and estimates that stop before the last tree."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

import deepwood

GENERATOR = np.random.default_rng(0)
X = GENERATOR.random((3000, 4), np.float32)
y = X[:, 0] + 0.3 * X[:, 1] + GENERATOR.normal(0, 0.05, len(X))
CLASSES = np.digitize(y, [0.45, 0.85])
ROWS = GENERATOR.random((1500, 4), np.float32)


def visits(model, call):
    """Cells that were read or found in the cache, for single rows."""
    before = model.stats()["reads"] + model.stats()["cache_hits"]
    for row in ROWS[:40]:
        call(row[None])
    return model.stats()["reads"] + model.stats()["cache_hits"] - before


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (ExtraTreesClassifier(64, random_state=0), CLASSES),
        # Noise for labels gives many exact ties.
        (ExtraTreesClassifier(40, random_state=0), np.c_[CLASSES, np.arange(len(X)) % 2]),
        (xgboost.XGBClassifier(n_estimators=60, max_depth=2, n_jobs=1), y > 0.6),
        (lightgbm.LGBMClassifier(n_estimators=20, num_leaves=4, n_jobs=1, verbose=-1), CLASSES),
    ],
)
def test_early_labels_are_exact(opened, source, target):
    source.fit(X[:500], target[:500])
    for options in {"threads": 1, "memory": "600K"}, {"threads": 3}:
        model = opened(source, **options)
        early = model.early_exit("always")
        np.testing.assert_array_equal(early.predict(ROWS), source.predict(ROWS))
        assert model.stats()["kernel"].startswith("early")
    if isinstance(source, xgboost.XGBClassifier):
        offset = GENERATOR.normal(0, 9, len(ROWS))
        expected = source.predict(ROWS, base_margin=offset)
        np.testing.assert_array_equal(early.predict(ROWS, offset=offset), expected)


def test_labels_stop_early_by_default_on_disk(tmp_path):
    source = ExtraTreesClassifier(64, random_state=0).fit(X, CLASSES)
    deepwood.pack(source, tmp_path / "m.wood", block_size=512, layout="blockset")
    model = deepwood.open(tmp_path / "m.wood", memory="300K")
    assert visits(model, model.predict) < 0.75 * visits(model, model.early_exit("never").predict)


@pytest.mark.parametrize(
    ("kind", "target"), [(ExtraTreesClassifier, CLASSES), (ExtraTreesRegressor, y)]
)
def test_samples_keep_their_tolerance(opened, cli, kind, target):
    source = kind(600, random_state=0).fit(X[:60], target[:60])
    model = opened(source, threads=2)
    sampled = model.early_exit("always", tolerance=0.08, confidence=0.9)
    estimates = sampled.predict(ROWS, output="score")
    errors = abs(estimates - model.predict(ROWS, output="score")).reshape(len(ROWS), -1).max(1)
    assert np.mean(errors > 0.08) <= 0.1 < np.mean(errors > 1e-9)
    assert 2 * visits(model, lambda row: sampled.predict(row, output="score")) < 40 * 600
    options = ["--early-exit", "always", "--tolerance", 0.08, "--confidence", 0.9]
    found = cli.predict(model.path, ROWS, "score", *options, "--batch-rows", 99, "--threads", 1)
    np.testing.assert_array_equal(found.reshape(estimates.shape), estimates)

    tight = model.early_exit("always", tolerance=1e-7).predict(ROWS, output="score")
    np.testing.assert_allclose(tight, model.predict(ROWS, output="score"), 0, 1e-7)


def test_only_averages_are_sampled(opened, cli):
    model = opened(xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, y))
    with pytest.raises(deepwood.ArgumentError, match="averages"):
        model.early_exit(tolerance=0.1).predict(ROWS)
    with pytest.raises(deepwood.ArgumentError, match="confidence"):
        model.early_exit(tolerance=0.1, confidence=1)
    cli.run("predict", model.path, "-", "--tolerance", "-1", status=2)
