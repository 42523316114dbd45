"""SHAP values and explanations, against the frameworks' own."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from query_data import make_frame, make_pipeline
from sklearn import ensemble

import deepwood

X, y = make_frame(400)
CLASSES = np.digitize(y, np.quantile(y, [0.3, 0.7]))
PLAIN = X.drop(columns="city").fillna(0)
FEW = {"n_estimators": 10, "n_jobs": 1, "random_state": 0}


def assert_agrees(model, rows, expected, tolerance, **options):
    found = model.predict(rows, output="shap", **options)
    np.testing.assert_allclose(found, np.reshape(expected, found.shape), 0, tolerance)
    margins = model.predict(rows, output="margin", **options)
    np.testing.assert_allclose(found.sum(-1), margins, 0, tolerance)


@pytest.mark.parametrize("options", [{}, {"booster": "dart", "rate_drop": 0.3}, {"max_depth": 12}])
@pytest.mark.parametrize("classes", [1, 3])
def test_xgboost(opened, options, classes):
    kind = xgboost.XGBClassifier if classes > 1 else xgboost.XGBRegressor
    source = kind(enable_categorical=True, **FEW, **options).fit(X, CLASSES)
    offset = np.random.default_rng(0).random((len(X), classes))
    model = opened(source)
    for given in None, offset:
        rows = xgboost.DMatrix(X, enable_categorical=True, base_margin=given)
        expected = source.get_booster().predict(rows, pred_contribs=True)
        assert model.predict(X, output="shap").shape == expected.shape
        assert_agrees(model, X, expected, 1e-5, offset=given)


@pytest.mark.parametrize(
    "options", [{}, {"zero_as_missing": True}, {"boosting_type": "rf", "colsample_bytree": 0.7}]
)
@pytest.mark.parametrize("kind", [lightgbm.LGBMRegressor, lightgbm.LGBMClassifier])
def test_lightgbm(opened, options, kind):
    source = kind(verbose=-1, min_child_samples=3, **FEW, **options).fit(X, CLASSES)
    assert_agrees(opened(source), X, source.predict(X, pred_contrib=True), 1e-12)


def test_catboost(opened):
    rows = catboost.Pool(X.astype({"city": str}), y, ["city"])
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    source = catboost.CatBoostRegressor(20, **quiet).fit(rows)
    expected = source.get_feature_importance(rows, type="ShapValues", thread_count=1)
    assert_agrees(opened(source), X, expected, 1e-9)


@pytest.mark.parametrize(
    "source",
    [
        ensemble.RandomForestClassifier(**FEW),
        ensemble.ExtraTreesRegressor(**FEW),
        ensemble.GradientBoostingRegressor(n_estimators=10),
        ensemble.HistGradientBoostingRegressor(max_iter=10),
    ],
)
def test_the_shap_package(opened, source):
    shap = pytest.importorskip("shap")
    explainer = shap.TreeExplainer(source.fit(PLAIN, CLASSES))
    values = np.moveaxis(explainer.shap_values(PLAIN), 1, -1)
    bias = np.broadcast_to(explainer.expected_value, values.shape[:-1])
    assert_agrees(opened(source), PLAIN, np.concatenate([values, bias[..., None]], -1), 1e-9)


def test_a_pipelines_features_are_summed_by_column(opened):
    source = make_pipeline(lightgbm.LGBMRegressor(verbose=-1, min_child_samples=3, **FEW)).fit(X, y)
    own = source[-1].predict(source[0].transform(X), pred_contrib=True)
    expected = np.c_[own[:, :3], own[:, 3:7].sum(1), own[:, 7]]
    assert_agrees(opened(source), X, expected, 1e-12)


def test_linear_leaves_are_refused_by_name(opened):
    model = opened(lightgbm.LGBMRegressor(linear_tree=True, verbose=-1, **FEW).fit(PLAIN, y))
    with pytest.raises(deepwood.UnsupportedError, match="linear leaves"):
        model.predict(PLAIN, output="shap")
    assert "No contributions" in model.explain(PLAIN[:1], trees=[3])


def test_the_program_names_its_columns(opened, cli):
    model = opened(ensemble.RandomForestClassifier(**FEW).fit(PLAIN, np.where(y > 3, "yes", "no")))
    PLAIN.to_csv(rows := cli.path(".csv"), index=False)
    expected = model.predict(PLAIN, output="shap")
    np.testing.assert_allclose(expected.sum(-1), model.predict_proba(PLAIN), 0, 1e-12)
    np.testing.assert_array_equal(cli.predict(model.path, rows, "shap"), expected.reshape(400, 8))
    header = cli.run("predict", model.path, rows, "--output", "shap").stdout.splitlines()[0]
    assert header.startswith(b"shap_no_age,shap_no_net income,shap_no_debt,shap_no_bias,shap_yes_")


def test_an_explanation(opened, cli):
    source = lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5, **FEW).fit(X, y)
    model = opened(source)
    rows = X[2:4].astype({"city": str}).assign(city="Ro\x1bme")
    text = model.explain(rows[1:], top=2, trees=[0])
    lines = [line.split() for line in text.splitlines()]
    assert ["age", "MISSING"] in lines
    assert ["city", '"Ro\\x1bme"', "UNSEEN", "in", "training"] in lines
    shares = model.predict(rows[1:], output="shap")[0]
    assert f"{max(shares[:-1], key=abs):+.4g}" in next(
        line for line in lines if "█" * 20 in "".join(line)
    )
    assert ["2", "more"] in [line[:2] for line in lines]
    assert f"leaf {model.predict(rows[1:], output='leaf')[0, 0]} adds" in text
    assert "age is missing, which counts as" in text

    rows.to_csv(path := cli.path(".csv"), index=False)
    done = cli.run("explain", model.path, path, "--row", 2, "--top", 2, "--tree", 0)
    assert done.stdout.decode() == text
    cli.run("explain", model.path, path, "--row", 3, status=1)
    assert "there is no row 3" in cli.notices
    for wrong, message in [({"trees": [10]}, "no tree 10"), ({"margin": 1}, "no margin 1")]:
        with pytest.raises(deepwood.ArgumentError, match=message):
            model.explain(rows[1:], **wrong)
    with pytest.raises(deepwood.ArgumentError, match="one row"):
        model.explain(rows)
