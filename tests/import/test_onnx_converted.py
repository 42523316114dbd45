"""What the converters write, against the frameworks that trained it."""

import gzip

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble

X = np.random.default_rng(1).normal(size=(300, 3)).astype(np.float32)
X[:, 2] = np.abs(X[:, 2] * 5).round()
SIGNAL = X[:, 0] + X[:, 1] * np.where(X[:, 2] % 3 == 0, 1, -0.2) + X[:, 2] % 2
TWO = (SIGNAL > 0.5).astype(int)
THREE = np.digitize(SIGNAL, [0, 1])
SMALL = {"n_estimators": 5, "max_depth": 4, "random_state": 0}
LIGHT = {**SMALL, "verbose": -1, "n_jobs": 1, "learning_rate": 0.5}
CAT = {**SMALL, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}


def convert(cli, model, **options):
    path = cli.path(".onnx")
    types = [("rows", FloatTensorType([None, X.shape[1]]))]
    package = type(model).__module__.split(".")[0]
    if package == "catboost":
        model.save_model(str(path), format="onnx")
    elif package == "sklearn":
        # Its release 1.20 does not load beside scikit-learn 1.10.
        skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
        onnx.save(skl2onnx.to_onnx(model, X, options=options or None), path)
    else:
        converter = getattr(onnxmltools, f"convert_{package}")
        onnx.save(converter(model, initial_types=types, **options), path)
    return path


REGRESSORS = {
    "forest": (ensemble.RandomForestRegressor(**SMALL), X[:, :2]),
    "boosting": (ensemble.GradientBoostingRegressor(**SMALL), SIGNAL),
    "xgboost": (xgboost.XGBRegressor(**SMALL, n_jobs=1), SIGNAL),
    "xgboost poisson": (xgboost.XGBRegressor(**SMALL, objective="count:poisson"), THREE),
    "lightgbm poisson": (lightgbm.LGBMRegressor(**LIGHT, objective="poisson"), THREE),
    # The converter divides a forest's sum by 100, however many trees it has.
    "lightgbm forest": (lightgbm.LGBMRegressor(**LIGHT | {"n_estimators": 100}, **BAGGED), SIGNAL),
    "catboost": (catboost.CatBoostRegressor(**CAT), SIGNAL),
}


@pytest.mark.parametrize("case", REGRESSORS)
def test_regressors(cli, case):
    model, target = REGRESSORS[case]
    expected = model.fit(X, target).predict(X).reshape(len(X), -1)
    assert_allclose(cli.predict(cli.pack(convert(cli, model)), X), expected, rtol=1e-5, atol=1e-6)


CLASSIFIERS = {
    "binary forest": (ensemble.RandomForestClassifier(**SMALL), TWO * 4 + 5, {}),
    "forest": (ensemble.ExtraTreesClassifier(**SMALL), np.array(["ant", "bee", "cow"])[THREE], {}),
    "binary boosting": (ensemble.GradientBoostingClassifier(**SMALL), TWO, {"zipmap": False}),
    "histogram boosting": (ensemble.HistGradientBoostingClassifier(max_iter=3), THREE, {}),
    "binary xgboost": (xgboost.XGBClassifier(**SMALL, n_jobs=1), TWO, {}),
    "binary lightgbm": (lightgbm.LGBMClassifier(**LIGHT), TWO, {}),
    "lightgbm": (lightgbm.LGBMClassifier(**LIGHT), THREE, {"zipmap": False}),
    "binary catboost": (catboost.CatBoostClassifier(**CAT, boost_from_average=True), TWO, {}),
    "catboost": (catboost.CatBoostClassifier(**CAT), THREE, {}),
}


@pytest.mark.parametrize("case", CLASSIFIERS)
def test_classifiers(cli, case):
    model, target, options = CLASSIFIERS[case]
    packed = cli.pack(convert(cli, model.fit(X, target), **options))
    scores = cli.predict(packed, X)
    assert_allclose(scores, model.predict_proba(X)[:, -scores.shape[1] :], atol=1e-6)
    np.save(rows := cli.path(".npy"), X)
    labels = cli.run("predict", packed, rows, "--output", "label").stdout.decode().split()[1:]
    assert labels == [str(label) for label in model.predict(X).ravel()]


def test_raw_binary_scores_are_cut_at_zero(cli):
    model = ensemble.GradientBoostingClassifier(**SMALL).fit(X, TWO)
    packed = cli.pack(convert(cli, model, raw_scores=True))
    assert_allclose(cli.predict(packed, X)[:, 0], model.decision_function(X), atol=1e-6)
    assert_array_equal(cli.predict(packed, X, "label")[:, 0], model.predict(X))


def test_categories_and_missing_values(cli):
    rows = X.copy()
    rows[::5, 0] = np.nan
    model = lightgbm.LGBMRegressor(**LIGHT, min_data_per_group=5, cat_smooth=1)
    model.fit(rows, SIGNAL, categorical_feature=[2])
    path = convert(cli, model)
    assert b"BRANCH_EQ" in path.read_bytes()
    assert_allclose(cli.predict(cli.pack(path), rows)[:, 0], model.predict(rows), atol=1e-6)


def test_large_gzipped_forest_packs_in_less_memory_than_it_takes(cli):
    rows = np.random.default_rng(0).normal(size=(700, 3)).astype(np.float32)
    model = ensemble.ExtraTreesRegressor(n_estimators=150, random_state=0).fit(rows, rows[:, 0])
    content = convert(cli, model).read_bytes()
    assert len(content) > 6 << 20
    (path := cli.path(".gz")).write_bytes(gzip.compress(content, 1))
    packed = cli.pack(path, "--memory", "6M")
    assert_allclose(cli.predict(packed, X)[:, 0], model.predict(X), atol=1e-5)


def test_operators_of_a_pipeline_are_named(cli):
    model = lightgbm.LGBMClassifier(**LIGHT, **BAGGED).fit(X, TWO)
    assert "ArgMax, ArrayFeatureExtractor, Concat, Sub" in cli.refusal(convert(cli, model))
