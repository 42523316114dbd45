"""scikit-learn's models, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import ensemble, tree
from sklearn.linear_model import LinearRegression
from wood_fixtures import assert_methods_agree, assert_same, at_thresholds, classes, frame, numbers

import deepwood

Forest = ensemble.RandomForestRegressor
ForestClassifier = ensemble.RandomForestClassifier
Boosting = ensemble.GradientBoostingRegressor
BoostingClassifier = ensemble.GradientBoostingClassifier
Hist = ensemble.HistGradientBoostingRegressor
HistClassifier = ensemble.HistGradientBoostingClassifier


def make(kind, **options):
    defaults = {"n_estimators": 6, "max_iter": 6, "random_state": 0}
    known = kind().get_params()
    return kind(**{key: value for key, value in defaults.items() if key in known} | options)


def splits(model):
    if hasattr(model, "_predictors"):
        nodes = np.concatenate([p.nodes for stage in model._predictors for p in stage])
        nodes = nodes[nodes["is_leaf"] == 0]
        return list(zip(nodes["feature_idx"], nodes["num_threshold"], strict=True))
    trees = [each.tree_ for each in np.ravel(getattr(model, "estimators_", [model]))]
    return [(f, t) for e in trees for f, t in zip(e.feature, e.threshold, strict=True) if f >= 0]


def target(y, kind):
    if kind == "positive":
        return np.exp(y / 4)
    if kind == "two values":
        return np.column_stack([y, y**2])
    if kind == "two labels":
        return np.column_stack([classes(y, 2), classes(y**2, 3) * 10])
    return y if kind == "value" else classes(y, kind)


@pytest.mark.parametrize(
    ("kind", "goal", "options"),
    [
        (tree.DecisionTreeRegressor, "value", {}),
        (tree.DecisionTreeRegressor, "two values", {"max_leaf_nodes": 20}),
        (tree.DecisionTreeRegressor, "value", {"min_samples_split": 1000}),
        (tree.DecisionTreeClassifier, 3, {"ccp_alpha": 0.005}),
        (tree.DecisionTreeClassifier, "two labels", {}),
        (tree.ExtraTreeClassifier, 2, {}),
        (Forest, "value", {}),
        (Forest, "positive", {"criterion": "poisson", "max_leaf_nodes": 30}),
        (Forest, "two values", {"min_samples_leaf": 3}),
        (ForestClassifier, 1, {}),
        (ForestClassifier, 2, {}),
        (ForestClassifier, 7, {"class_weight": "balanced", "max_depth": 4}),
        (ForestClassifier, "two labels", {"min_samples_leaf": 2}),
        (ensemble.ExtraTreesRegressor, "value", {}),
        (ensemble.ExtraTreesClassifier, 3, {"bootstrap": True}),
    ],
)
@pytest.mark.parametrize("nan", [0, 0.1])
def test_forests_agree_to_the_bit(packed, kind, goal, options, nan):
    X, y = numbers(nan=nan)
    original = make(kind, **options).fit(X, target(y, goal))
    model, rows = packed(original), at_thresholds(X, splits(original))
    assert_methods_agree(model, original, rows)
    assert_same(model.predict(rows, output="leaf"), original.apply(rows).reshape(len(rows), -1))


@pytest.mark.parametrize(
    ("kind", "goal", "options"),
    [
        (Boosting, "value", {}),
        (Boosting, "value", {"loss": "huber", "subsample": 0.5, "learning_rate": 0.37}),
        (Boosting, "value", {"loss": "quantile", "alpha": 0.2, "init": "zero"}),
        (Boosting, "value", {"loss": "absolute_error", "learning_rate": 0}),
        (BoostingClassifier, 2, {}),
        (BoostingClassifier, 2, {"loss": "exponential"}),
        (BoostingClassifier, 4, {"max_leaf_nodes": 5}),
        (BoostingClassifier, 3, {"init": "zero", "n_iter_no_change": 1, "tol": 0.05}),
        (Hist, "value", {}),
        (Hist, "positive", {"loss": "poisson"}),
        (Hist, "positive", {"loss": "gamma"}),
        (Hist, "value", {"loss": "quantile", "quantile": 0.8}),
        (HistClassifier, 2, {"early_stopping": True}),
        (HistClassifier, 4, {"class_weight": "balanced"}),
    ],
)
def test_boosting_agrees(packed, kind, goal, options):
    takes_nan = kind in (Hist, HistClassifier)
    X, y = numbers(nan=0.1 * takes_nan)
    original = make(kind, **options).fit(X[20:], target(y, goal)[20:])
    model, rows = packed(original), at_thresholds(X, splits(original), takes_nan)
    assert_methods_agree(model, original, rows, ulps=4)
    margins = model.predict(rows, output="margin").reshape(len(rows), -1)
    assert_same(margins, original._raw_predict(rows if takes_nan else rows.astype(np.float32)))
    if not takes_nan:
        leaves = original.apply(rows).reshape(len(rows), -1).astype(np.int64)
        assert_same(model.predict(rows, output="leaf"), leaves)


@pytest.mark.parametrize(
    "options",
    [{}, {"max_features": 0.5}, {"bootstrap": True}, {"contamination": 0.1}, {"max_samples": 1}],
)
def test_isolation_forest_agrees(packed, options):
    X, _ = numbers(rows=301)  # so that the tenth percentile is one row's own score
    original = make(ensemble.IsolationForest, **options).fit(X)
    rows = np.vstack([at_thresholds(X, splits(original)), np.full((1, 5), np.inf)])
    model = packed(original)
    assert_methods_agree(model, original, rows, ulps=16)
    assert_same(model.score_samples(rows), original.score_samples(rows), ulps=2)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([5, 9, -1], np.int8),
        np.array([2**64 - 1, 3, 2**63], np.uint64),
        np.array([1.0, -2.0, 3e10], np.float32),
        np.array([True, False, True]),
        np.array(["b", "", 'é,"\n']),
        np.array(["1", "02", "None"], object),
        np.array(["2020-01-01", "1999-12-31", "2001-02-03"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
@pytest.mark.parametrize("kind", [ForestClassifier, HistClassifier])
def test_labels_keep_their_type(packed, kind, labels):
    X, y = numbers(rows=100)
    original = make(kind).fit(X, labels[classes(y, 3)])
    assert_methods_agree(packed(original), original, X, ulps=4)


def test_only_histogram_boosting_compares_doubles(packed):
    X, y = np.repeat([[0.0], [1.0]], 30, axis=0), np.repeat([0.0, 1.0], 30)
    rows = [[0.5], [0.5 + 1e-12]]
    forest = packed(make(Forest).fit(X, y)).predict(rows)
    boosted = packed(make(Hist).fit(X, y)).predict(rows)
    assert forest.tolist() == [0, 0]
    assert boosted[0] < boosted[1]


def test_a_split_on_missingness_alone_has_an_infinite_threshold(packed):
    X, y = np.repeat([[1.0], [2.0], [np.nan]], 30, axis=0), np.repeat([0.0, 0.0, 1.0], 30)
    original = make(tree.DecisionTreeRegressor).fit(X, y)
    assert original.tree_.threshold[0] == np.inf
    assert packed(original).predict([[3e38], [np.nan]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("kind", "value", "refused"),
    [
        (Forest, np.inf, True),
        (Forest, 1e39, True),
        (Boosting, -np.inf, True),
        (Boosting, np.nan, True),
        (Hist, np.inf, False),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_values_are_refused_as_the_original_refuses_them(packed, kind, value, refused):
    X, y = numbers()
    original = make(kind).fit(X, y)
    model = packed(original)
    X[3, 0] = value
    if not refused:
        assert_same(model.predict(X), original.predict(X))
        return
    with pytest.raises(ValueError, match="Input X contains"):
        original.predict(X)
    with pytest.raises(deepwood.BadRowsError, match="row 3"):
        model.predict(X)


def test_absent_entries_are_zero_but_histogram_boosting_refuses_them(packed):
    X, y = numbers()
    rows = scipy.sparse.csr_matrix(np.where(X > 0, X, 0))
    for kind in (Forest, Boosting, ensemble.IsolationForest):
        original = make(kind).fit(X, y)
        assert_same(packed(original).predict(rows), original.predict(rows))
    with pytest.raises(deepwood.BadRowsError, match="sparse"):
        packed(make(Hist).fit(X, y)).predict(rows)


@pytest.mark.parametrize(
    ("kind", "options", "label"),
    [
        (BoostingClassifier, {}, 1),
        (HistClassifier, {}, 0),
        (ForestClassifier, {"bootstrap": False}, 0),
    ],
)
def test_ties_are_decided_as_the_original_decides_them(packed, kind, options, label):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    original = make(kind, **options).fit(X, y)
    assert packed(original).predict(X[:1])[0] == original.predict(X[:1])[0] == label


def test_numeric_categories_match_exactly_wherever_their_column_is(packed):
    X, y = numbers()
    X[:, -1] = np.array([10, 500, -7.5, np.nan])[classes(y, 4)]
    original = make(HistClassifier, categorical_features=[4]).fit(X, classes(y, 3))
    rows = np.vstack([X, X[:40]])
    rows[-40:, -1] = np.resize([10.5, 0, 1, -7, 7.5], 40)
    model = packed(original)
    assert_methods_agree(model, original, rows, ulps=4)
    assert model.stats()["unseen"] == {"4": 3 * 40}


@pytest.mark.parametrize(
    "kind", [Hist, tree.DecisionTreeRegressor, Forest, ensemble.ExtraTreesRegressor]
)
def test_categories_in_a_data_frame(packed, kind):
    if "categorical_features" not in kind().get_params():
        pytest.skip("this scikit-learn has categories only in HistGradientBoosting")
    X, y = frame()
    original = make(kind, categorical_features="from_dtype").fit(X, y)
    rows = X.assign(colour=X["colour"].cat.rename_categories({"teal": "mauve"}))
    model = packed(original)
    assert_same(model.predict(rows), original.predict(rows))
    assert_same(model.predict(rows.astype(object).to_numpy()), original.predict(rows))
    with pytest.raises(deepwood.BadRowsError, match="mauve"):
        model.predict(rows, unknown="error")
    with pytest.raises(deepwood.BadRowsError, match="mauve"):
        packed(original, unknown="error").predict(rows)


def test_a_trained_category_is_not_the_missing_marker(packed):
    X, y = frame()
    original = make(Hist).fit(X, y)
    assert deepwood.check(original, packed(original, missing=10), X, probes=50)


def test_none_as_a_category_is_refused(packed):
    X = pd.DataFrame({"c": pd.Series(["a", None] * 30, dtype=object)})
    original = make(Hist, categorical_features=["c"]).fit(X, np.arange(60))
    with pytest.raises(deepwood.UnsupportedError, match="None"):
        packed(original)


def test_a_starting_model_that_is_not_constant_is_refused(packed):
    with pytest.raises(deepwood.UnsupportedError, match=r"init=LinearRegression"):
        packed(make(Boosting, init=LinearRegression()).fit(*numbers()))


def test_unknown_fields_of_a_node_are_refused(packed):
    class Future:
        def __init__(self, real):
            self.value, self.node_count = real.value, real.node_count

        def __getstate__(self):
            return {"nodes": np.zeros(self.node_count, [("left_child", "i8"), ("oblique", "f8")])}

    original = make(tree.DecisionTreeRegressor).fit(*numbers())
    original.tree_ = Future(original.tree_)
    with pytest.raises(deepwood.UnsupportedError, match="oblique"):
        packed(original)


@pytest.mark.parametrize("kind", [Forest, Boosting, Hist])
def test_iterations_keeps_the_first_and_leaves_the_original_alone(packed, kind):
    X, y = numbers()
    original = make(kind).fit(X, y)
    before = original.predict(X)
    fewer = make(kind, **{"max_iter" if kind is Hist else "n_estimators": 2}).fit(X, y)
    model = packed(original, iterations=2)
    assert_same(model.predict(X), fewer.predict(X))
    assert_same(original.predict(X), before)
    assert deepwood.check(original, model, X.tolist(), probes=50)


def test_a_missing_marker_acts_as_nan(packed):
    X, y = numbers(nan=0.2)
    original = make(Forest).fit(X, y)
    model, marked = packed(original, missing=-999), np.nan_to_num(X, nan=-999)
    assert_same(model.predict(marked), original.predict(X))
    assert deepwood.check(original, model, marked, probes=50)
