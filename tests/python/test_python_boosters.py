"""Fitted XGBoost, LightGBM and CatBoost objects, against their own methods."""

import json

import catboost
import lightgbm
import numpy as np
import pytest
import scipy.sparse
import xgboost
from versions import XGBOOST_3_4
from wood_fixtures import assert_methods_agree, assert_same, at_thresholds, classes, frame, numbers

import deepwood

X, Y = numbers(nan=0.1)
WORDS = np.array(["pear", "apple", "fig"])
GOALS = {
    "value": Y,
    "positive": np.exp(Y / 4),
    "two values": np.column_stack([Y, Y**2]),
    "two labels": np.column_stack([classes(Y, 2), classes(Y**2, 2)]),
    1: classes(Y, 1),
    2: classes(Y, 2),
    3: classes(Y, 3),
    "5 or 9": classes(Y, 2) * 4 + 5,
    "2 words": WORDS[classes(Y, 2)],
    "3 words": WORDS[classes(Y, 3)],
    "boolean": Y > 0,
}
XGB = {"n_estimators": 5, "max_depth": 4, "n_jobs": 1}
LGB = {"n_estimators": 5, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
CAT = {"iterations": 6, "depth": 4, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def squared_error(truth, margin):
    return margin - truth, np.ones_like(margin)


def xgboost_rows(booster):

    def walk(node):
        if "children" in node:
            yield int(node["split"][1:]), float(np.float32(node["split_condition"]))
            for child in node["children"]:
                yield from walk(child)

    trees = map(json.loads, booster.get_dump(dump_format="json"))
    return at_thresholds(X, [split for tree in trees for split in walk(tree)])


@pytest.mark.parametrize(
    ("kind", "goal", "options"),
    [
        (xgboost.XGBRegressor, "value", {}),
        (xgboost.XGBRegressor, "two values", {}),
        (xgboost.XGBRegressor, "positive", {"objective": "count:poisson"}),
        (xgboost.XGBRegressor, "value", {"objective": squared_error}),
        (xgboost.XGBRegressor, "value", {"tree_method": "exact", "gamma": 5}),
        (xgboost.XGBRFRegressor, "value", {}),
        (xgboost.XGBClassifier, 1, {}),
        (xgboost.XGBClassifier, 2, {}),
        (xgboost.XGBClassifier, 2, {"objective": "binary:logitraw"}),
        (xgboost.XGBClassifier, 2, {"objective": "binary:hinge"}),
        (xgboost.XGBClassifier, 2, {"objective": "multi:softprob", "num_class": 2}),
        (xgboost.XGBClassifier, 3, {}),
        (xgboost.XGBClassifier, 3, {"objective": "multi:softmax"}),
        (xgboost.XGBClassifier, "two labels", {}),
        (xgboost.XGBRFClassifier, 3, {}),
    ],
)
def test_xgboost_wrappers(packed, kind, goal, options):
    original = kind(**XGB, **options).fit(X, GOALS[goal])
    model, rows = packed(original), xgboost_rows(original.get_booster())
    assert_methods_agree(model, original, rows, ulps=4)
    assert_same(model.predict(rows, output="margin"), original.predict(rows, output_margin=True))
    leaves = original.apply(rows).reshape(len(rows), -1).astype(np.int64)
    assert_same(model.predict(rows, output="leaf"), leaves)


@pytest.mark.parametrize(
    ("goal", "options"),
    [
        (3, {"multi_strategy": "multi_output_tree"}),
        (2, {"booster": "dart", "rate_drop": 0.5}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*dart")
def test_xgboost_vector_leaves_and_dart(packed, goal, options):
    original = xgboost.XGBClassifier(**XGB, **options).fit(X, GOALS[goal])
    assert_methods_agree(packed(original), original, X, ulps=4)


def test_xgboost_ranker(packed):
    original = xgboost.XGBRanker(**XGB).fit(X, GOALS[3], qid=np.arange(len(X)) // 30)
    assert_methods_agree(packed(original), original, X)


def test_an_xgboost_wrapper_stops_at_its_best_round_and_its_booster_does_not(packed):
    original = xgboost.XGBRegressor(**XGB | {"n_estimators": 50}, early_stopping_rounds=3)
    original.fit(X, Y, eval_set=[(X, Y / 2)], verbose=False)
    every = original.get_booster().predict(xgboost.DMatrix(X))
    assert not np.array_equal(every, original.predict(X))
    assert_same(packed(original).predict(X), original.predict(X))
    assert_same(packed(original.get_booster()).predict(X), every)
    assert_same(packed(original, iterations="all").predict(X), every)
    first = original.predict(X, iteration_range=(0, 2))
    assert_same(packed(original, iterations=2).predict(X), first)


def test_an_xgboost_wrapper_keeps_its_missing_marker(packed):
    marked = np.nan_to_num(X, nan=-999)
    original = xgboost.XGBRegressor(**XGB, missing=-999).fit(marked, Y)
    assert_same(packed(original).predict(marked), original.predict(marked))
    with pytest.raises(deepwood.ArgumentError, match="own missing marker"):
        packed(original, missing=0)


def test_offsets_follow_each_framework(packed):
    offset = np.linspace(-1, 1, len(X))
    replaced = xgboost.XGBClassifier(**XGB).fit(X, GOALS[2])
    theirs = replaced.predict_proba(X, base_margin=offset)
    assert_same(packed(replaced).predict_proba(X, offset=offset), theirs, ulps=4)
    added = lightgbm.LGBMRegressor(**LGB).fit(X, Y)
    assert_same(packed(added).predict(X, offset=offset), added.predict(X) + offset)


@pytest.mark.parametrize(
    ("kind", "goal", "options"),
    [
        (lightgbm.LGBMRegressor, "value", {}),
        (lightgbm.LGBMRegressor, "value", {"linear_tree": True}),
        (lightgbm.LGBMRegressor, "value", {"min_child_samples": 1000}),
        (lightgbm.LGBMRegressor, "value", {"boosting_type": "rf", "colsample_bytree": 0.5}),
        (lightgbm.LGBMRegressor, "positive", {"objective": "tweedie", "zero_as_missing": True}),
        (lightgbm.LGBMClassifier, "5 or 9", {}),
        (lightgbm.LGBMClassifier, "boolean", {"objective": "cross_entropy"}),
        (lightgbm.LGBMClassifier, "2 words", {"objective": "multiclass", "num_class": 2}),
        (lightgbm.LGBMClassifier, "3 words", {}),
        (lightgbm.LGBMClassifier, 3, {"objective": "multiclassova"}),
        (lightgbm.LGBMClassifier, 2, {"objective": squared_error}),
    ],
)
def test_lightgbm_wrappers(packed, kind, goal, options):
    original = kind(**LGB | options).fit(X, GOALS[goal])
    nodes = original.booster_.trees_to_dataframe().dropna(subset="threshold")
    columns = [int(name.removeprefix("Column_")) for name in nodes["split_feature"]]
    rows = at_thresholds(X, zip(columns, nodes["threshold"], strict=True))
    model = packed(original)
    assert_methods_agree(model, original, rows, ulps=4)
    leaves = original.predict(rows, pred_leaf=True).astype(np.int64)
    assert_same(model.predict(rows, output="leaf"), leaves)


def test_a_lightgbm_booster_stops_at_its_best_iteration(packed):
    original = lightgbm.train(
        {"verbose": -1, "num_threads": 1},
        lightgbm.Dataset(X, Y),
        50,
        [lightgbm.Dataset(X, Y / 3)],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert original.best_iteration < original.current_iteration()
    for ours, theirs in ((None, None), ("all", -1), (2, 2)):
        model = packed(original, iterations=ours)
        assert_same(model.predict(X), original.predict(X, num_iteration=theirs))


@pytest.mark.parametrize(
    ("kind", "goal", "options"),
    [
        (catboost.CatBoostRegressor, "value", {}),
        (catboost.CatBoostRegressor, "value", {"grow_policy": "Lossguide"}),
        (catboost.CatBoostRegressor, "positive", {"loss_function": "Poisson"}),
        (catboost.CatBoostRegressor, "value", {"loss_function": "RMSEWithUncertainty"}),
        (catboost.CatBoostRegressor, "two values", {"loss_function": "MultiRMSE"}),
        (catboost.CatBoostClassifier, "5 or 9", {"nan_mode": "Max"}),
        (catboost.CatBoostClassifier, "2 words", {}),
        (catboost.CatBoostClassifier, "boolean", {}),
        (catboost.CatBoostClassifier, 2, {"loss_function": "CrossEntropy"}),
        (catboost.CatBoostClassifier, "3 words", {}),
        (catboost.CatBoostClassifier, 3, {"loss_function": "MultiClassOneVsAll"}),
        (catboost.CatBoostClassifier, "two labels", {"loss_function": "MultiLogloss"}),
    ],
)
def test_catboost_wrappers(packed, kind, goal, options):
    original = kind(**CAT, **options).fit(X, GOALS[goal])
    borders = [(c, b) for c, found in original.get_borders().items() for b in found]
    model, rows = packed(original), at_thresholds(X, borders)
    assert_methods_agree(model, original, rows, ulps=16)
    leaves = original.calc_leaf_indexes(rows).astype(np.int64)
    assert_same(model.predict(rows, output="leaf"), leaves)


def test_a_plain_catboost_model_gives_margins_and_its_file_gives_scores(packed, tmp_path):
    original = catboost.CatBoost(CAT | {"loss_function": "Logloss"}).fit(X, GOALS[2])
    assert_same(packed(original).predict(X), original.predict(X))
    original.save_model(tmp_path / "model.cbm")
    chances = original.predict(X, "Probability")
    assert_same(packed(tmp_path / "model.cbm").predict(X), chances[:, 1], ulps=16)


def test_catboost_keeps_its_probability_threshold(packed):
    original = catboost.CatBoostClassifier(**CAT).fit(X, GOALS["2 words"])
    even = original.predict(X)
    original.set_probability_threshold(0.7)
    assert (original.predict(X) != even).any()
    assert_same(packed(original).predict(X), original.predict(X))


@pytest.mark.parametrize(
    "original",
    [xgboost.XGBRegressor(**XGB, enable_categorical=True), lightgbm.LGBMRegressor(**LGB)],
    ids=["xgboost", "lightgbm"],
)
def test_categories_match_by_name_in_any_order(packed, original):
    rows, y = frame()
    if not XGBOOST_3_4:
        rows["colour"] = rows["colour"].cat.rename_categories({"grün": "green"})
    model = packed(original.fit(rows, y))
    expected = original.predict(rows)
    backwards = rows["colour"].cat.reorder_categories(rows["colour"].cat.categories[::-1])
    assert_same(model.predict(rows.assign(colour=backwards)), expected)
    assert_same(model.predict(rows.astype({"colour": object}).iloc[:, ::-1]), expected)
    codes = rows.assign(**{c: rows[c].cat.codes.replace(-1, None) for c in ("colour", "size")})
    assert_same(model.predict(codes.to_numpy().tolist()), expected)
    assert deepwood.check(original, model, rows, probes=200)


def test_catboost_categories(packed):
    rows, y = frame()
    rows = rows.astype({"colour": object, "size": float}).fillna({"colour": "none", "size": 0})
    rows = rows.astype({"size": int})
    original = catboost.CatBoostRegressor(**CAT, cat_features=["colour", "size"]).fit(rows, y)
    rows.loc[:10, "colour"] = "mauve"
    model = packed(original)
    assert_same(model.predict(rows), original.predict(rows))
    assert_same(model.predict(rows.to_numpy().tolist()), original.predict(rows))
    assert deepwood.check(original, model, rows, probes=200)


@pytest.mark.parametrize(
    "original",
    [xgboost.XGBRegressor(**XGB), lightgbm.LGBMRegressor(**LGB), catboost.CatBoostRegressor(**CAT)],
    ids=["xgboost", "lightgbm", "catboost"],
)
def test_unfitted_models_are_refused_and_sparse_rows_follow_the_framework(packed, original):
    with pytest.raises(deepwood.BadModelError, match="not fitted"):
        packed(original)
    rows = scipy.sparse.csr_matrix(np.where(X > 0, X, 0))
    assert_same(packed(original.fit(X, Y)).predict(rows), original.predict(rows))


def test_a_file_answers_as_a_booster(packed, tmp_path):
    original = xgboost.XGBClassifier(**XGB).fit(X, GOALS[2])
    original.save_model(tmp_path / "model.json")
    model = packed(tmp_path / "model.json")
    assert_same(model.predict(X), original.predict_proba(X)[:, 1], ulps=4)
    assert_same(model.predict_proba(X), original.predict_proba(X), ulps=4)
    assert_same(model.predict(X, output="label"), original.predict(X))
    assert deepwood.check(original, model, X, probes=50)


def test_what_has_no_exact_form_is_refused(packed):
    with pytest.raises(deepwood.UnsupportedError, match="linear booster"):
        packed(xgboost.XGBRegressor(booster="gblinear", n_estimators=2).fit(X, Y))
    with pytest.raises(deepwood.UnsupportedError, match="pred_early_stop"):
        packed(lightgbm.LGBMClassifier(**LGB, pred_early_stop=True).fit(X, GOALS[2]))
