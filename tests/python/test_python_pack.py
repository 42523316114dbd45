"""deepwood.pack's options and refusals, and deepwood.check."""

import gc
import weakref

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.svm import SVR
from wood_fixtures import assert_methods_agree, assert_same, classes, numbers

import deepwood

X, Y = numbers()
LABELS = np.array(["low", "mid", "high"])[classes(Y, 3)]


def forest(trees=4, seed=0):
    return RandomForestRegressor(trees, random_state=seed).fit(X, Y)


def test_an_iterator_is_joined_holding_one_part_at_a_time(packed):
    whole, parts = forest(trees=1), []
    whole.estimators_ = []

    def grow():
        for seed in range(3):
            gc.collect()
            assert not any(part() for part in parts)
            holder = [forest(trees=seed + 2, seed=seed)]
            parts.append(weakref.ref(holder[0].estimators_[0]))
            whole.estimators_ += forest(trees=seed + 2, seed=seed).estimators_
            yield holder.pop()

    model = packed(grow())
    assert_same(model.predict(X), whole.predict(X))
    assert_same(model.predict(X, output="leaf"), whole.apply(X))


def test_a_list_of_classifiers_is_joined(packed):
    first = RandomForestClassifier(3, random_state=0).fit(X, LABELS)
    second = ExtraTreesClassifier(2, random_state=0).fit(X, LABELS)
    model = packed([first, second])
    first.estimators_ += second.estimators_
    assert_methods_agree(model, first, X)


def test_a_list_of_files_is_joined(packed, tmp_path):
    options = {"boosting": "rf", "feature_fraction": 0.5, "verbose": -1, "num_threads": 1}
    parts = [lightgbm.train(options | {"seed": n}, lightgbm.Dataset(X, Y), 3) for n in (1, 2)]
    for number, part in enumerate(parts):
        part.save_model(tmp_path / f"{number}.txt")
    mean = (parts[0].predict(X) + parts[1].predict(X)) / 2
    assert_same(packed([tmp_path / "0.txt", tmp_path / "1.txt"]).predict(X), mean, ulps=8)
    with pytest.raises(deepwood.ArgumentError, match="files and fitted objects"):
        packed([tmp_path / "0.txt", forest()])


def test_parts_that_differ_are_not_joined(packed):
    classifier = RandomForestClassifier(2).fit(X, LABELS)
    others = (
        RandomForestClassifier(2).fit(X, classes(Y, 3)),
        RandomForestClassifier(2).fit(X[:, :4], LABELS),
        forest(),
        GradientBoostingRegressor(n_estimators=2).fit(X, Y),
    )
    for other in others:
        with pytest.raises(deepwood.Error, match="join"):
            packed([classifier, other])
    with pytest.raises(deepwood.ArgumentError, match="empty"):
        packed(iter([]))


@pytest.mark.parametrize(
    "options",
    [
        {"compress": True},
        {"block_size": "1K", "layout": "blockset"},
        {"memory": "16M"},
        {"sample": X[:20]},
        {"sample": pd.DataFrame(X)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_of_the_layout_change_the_file_but_no_answer(packed, options):
    original = forest()
    model = packed(original, **options)
    assert_same(model.predict(X), original.predict(X))
    facts = model.inspect()
    assert facts["compressed"] == ("compress" in options)
    assert facts["block_size"] == (1024 if "block_size" in options else 4096)


def test_the_same_model_gives_the_same_bytes(tmp_path):
    for name in "ab":
        deepwood.pack(RandomForestClassifier(3, random_state=0).fit(X, LABELS), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "spiral"}, "layout"),
        ({"block_size": 1000}, "power of two"),
        ({"memory": "lots"}, "lots"),
        ({"memory": 0}, "memory"),
        ({"memory": "1K"}, "budget"),
        ({"iterations": 0}, "iterations"),
        ({"iterations": 5}, "has 4"),
        ({"unknown": "skip"}, "unknown"),
        ({"sample": X[:, :2]}, "columns"),
    ],
)
def test_bad_options_are_refused_and_leave_no_file(tmp_path, options, message):
    with pytest.raises(deepwood.Error, match=message):
        deepwood.pack(forest(), tmp_path / "m.wood", **options)
    assert not list(tmp_path.iterdir())


def test_a_subclass_is_packed_unless_it_overrides_a_prediction(packed):
    class Named(RandomForestRegressor):
        pass

    class Clipped(RandomForestRegressor):
        def predict(self, X):
            return super().predict(X).clip(0)

    named = Named(2).fit(X, Y)
    assert_same(packed(named).predict(X), named.predict(X))
    with pytest.raises(deepwood.UnsupportedError, match="Clipped overrides"):
        packed(Clipped(2).fit(X, Y))
    named.predict = np.zeros_like
    with pytest.raises(deepwood.UnsupportedError, match="overrides"):
        packed(named)


def test_a_failed_check_leaves_the_earlier_file(tmp_path):
    class Sly(GradientBoostingRegressor):
        def _raw_predict(self, X):
            return super()._raw_predict(X) * (1 + 1e-12)

    path = tmp_path / "m.wood"
    deepwood.pack(forest(), path)
    before = path.read_bytes()
    with pytest.raises(deepwood.CheckError, match="predict differs"):
        deepwood.pack(Sly(n_estimators=2).fit(X, Y), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_what_is_no_fitted_ensemble_is_refused(packed, tmp_path):
    with pytest.raises(deepwood.BadModelError, match="not fitted"):
        packed(RandomForestRegressor())
    with pytest.raises(deepwood.UnsupportedError, match="SVR"):
        packed(SVR().fit(X, Y))
    with pytest.raises(FileNotFoundError):
        packed(tmp_path / "absent.json")
    joblib.dump(forest(), tmp_path / "model.joblib")
    with pytest.raises(deepwood.Error, match="python -m deepwood pack"):
        packed(tmp_path / "model.joblib")


def test_check_reports_agreement(packed):
    original = RandomForestClassifier(3, n_jobs=2).fit(X, LABELS)
    report = deepwood.check(original, packed(original).path, X)
    assert report.ok
    assert (report.rows, report.probes, report.largest_error) == (len(X), 2000, 0)
    assert set(report.outputs) == {"predict", "predict_proba", "leaf"}
    assert "agree on 300 rows" in str(report)


def test_probes_find_what_the_rows_do_not(packed):
    original = forest()
    model = packed(original)
    tree = original.estimators_[2].tree_
    tree.threshold[1] = np.nextafter(np.float32(tree.threshold[1]), np.float32(np.inf))
    report = deepwood.check(original, model, X)
    assert not report
    assert {(d.rows, d.output) for d in report.differences} >= {("probes", "leaf")}
    assert all(d.rows == "probes" for d in report.differences)

    original = forest()
    original.estimators_[0].tree_.missing_go_to_left[0] ^= 1
    assert not deepwood.check(original, model, X)


def test_check_reports_another_model_and_does_not_raise(packed):
    classifier = RandomForestClassifier(4).fit(X, LABELS)
    report = deepwood.check(classifier, packed(forest()), X)
    assert {d.output for d in report.differences} == {"predict", "predict_proba", "leaf"}
    assert "DISAGREE" in str(report)
