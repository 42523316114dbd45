"""`bounds`, on real frameworks' models, through Python and the program."""

import io

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from query_data import NUMBERS, make_frame, make_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestClassifier

import deepwood


def trained(name):
    X, y = make_frame(500)
    classes = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    few = {"n_estimators": 12, "n_jobs": 1}
    if name == "xgboost":
        return X, xgboost.XGBClassifier(enable_categorical=True, **few).fit(X, classes)
    if name == "marker":
        X = X[NUMBERS].fillna({"age": 50, "debt": 0})
        return X, xgboost.XGBRegressor(missing=0, objective="count:poisson", **few).fit(X, abs(y))
    if name in ("zero", "linear"):
        options = {"zero_as_missing": name == "zero", "linear_tree": name == "linear"}
        return X, lightgbm.LGBMRegressor(verbose=-1, **options, **few).fit(X, y)
    if name == "linear pipeline":
        X = X.astype(dict.fromkeys(NUMBERS, np.float32))
        return X, make_pipeline(lightgbm.LGBMRegressor(verbose=-1, linear_tree=True, **few)).fit(
            X, y
        )
    if name in ("isotonic", "sigmoid"):
        forest = RandomForestClassifier(max_depth=4, random_state=0, **few)
        X = X.astype(dict.fromkeys(NUMBERS, np.float32))
        return X, make_pipeline(CalibratedClassifierCV(forest, method=name, cv=2)).fit(X, classes)
    if name == "catboost":
        X = X.astype({"city": str})
        options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        return X, catboost.CatBoostRegressor(12, cat_features=["city"], **options).fit(X, y)
    X = X[NUMBERS].fillna(1)
    if name == "boosting":
        return X, GradientBoostingRegressor(n_estimators=12).fit(X, y)
    return X, RandomForestClassifier(random_state=0, **few).fit(X, classes)


@pytest.mark.parametrize(
    "name",
    [
        "xgboost",
        "marker",
        "zero",
        "linear",
        "catboost",
        "boosting",
        "forest",
        "linear pipeline",
        "isotonic",
        "sigmoid",
    ],
)
def test_points_in_the_ranges_obey_the_limits(name, opened):
    X, source = trained(name)
    model = opened(source)
    scores = model.predict(X, output="score")
    for limit in model.bounds(X, {"age": (X["age"], X["age"])}, within={"debt": 0}):
        np.testing.assert_array_equal(limit, scores)

    ranges = {"debt": (0, 2)} | ({"city": None} if "city" in X else {})
    lower, upper = model.bounds(X.drop(columns=list(ranges)), ranges, within={"age": 5})
    generator = np.random.default_rng(0)
    for _ in range(8):
        moved = X.assign(age=X["age"] + generator.integers(-5, 6, len(X)))
        moved["debt"] = generator.choice([0, 0.3, 1, 1.7, 2], len(X))
        if "city" in X:
            moved["city"] = X["city"].sample(frac=1, random_state=generator).array
        scores = model.predict(moved.astype(X.dtypes), output="score")
        assert (lower <= scores).all() and (scores <= upper).all()
    least, most = model.bounds(X[:1], dict.fromkeys(X))
    assert (least <= lower).all() and (upper <= most).all()
    if name != "linear pipeline":  # whose leaves multiply the encoded city, which may be anything
        assert np.mean(upper - lower) < 0.9 * np.mean(most - least)


def test_one_trees_limits_are_reached(opened):
    X, y = make_frame(300)
    X = X[NUMBERS]
    model = opened(lightgbm.LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(X, y))
    scores = [model.predict(X.assign(age=age)) for age in range(30, 61)]
    lower, upper = model.bounds(X, {"age": (30, 60)})
    np.testing.assert_array_equal([lower, upper], [np.min(scores, 0), np.max(scores, 0)])


@pytest.mark.parametrize("layout", ["blockset", "trex"])
def test_a_narrow_range_reads_few_cells(tmp_path, layout):
    X = np.random.default_rng(0).random((20000, 2))
    forest = ExtraTreesRegressor(2, random_state=0).fit(X, np.sin(50 * X).sum(1))
    deepwood.pack(forest, tmp_path / "m.wood", block_size=512, layout=layout)
    model = deepwood.open(tmp_path / "m.wood")
    model.bounds(X[:1], within=0)
    before = model.stats()["bytes_read"]
    model.bounds(X[1:2], within=0.01)
    assert 0 < model.stats()["bytes_read"] - before < (tmp_path / "m.wood").stat().st_size / 4


def test_bad_ranges_are_named(opened):
    X, source = trained("xgboost")
    model = opened(source)
    for ranges, message in [
        ({"age": (2, 1)}, 'row 0, column "age": its range ends below'),
        ({"age": (np.nan, 1)}, "one end of its range is missing"),
        ({"city": (0, 1)}, "categories have no order"),
        ({"height": None}, "no column 'height'"),
        ({"age": None, 0: None}, "two ranges"),
        ({"age": 3}, "is not .low, high."),
        ({"age": ([1, 2], 3)}, "more rows than ends"),
        ({"age": (np.zeros(501), 3)}, "500 rows, but a range has 501"),
    ]:
        with pytest.raises(deepwood.Error, match=message):
            model.bounds(X, ranges)
    with pytest.warns(deepwood.BadRowsWarning):
        lower, _ = model.bounds(X[:2], {"age": ([5, 1], 3)}, on_bad_row="null")
    assert np.isnan(lower).all(1).tolist() == [True, False]


def test_the_program_gives_the_same_limits(opened, cli):
    X, source = trained("xgboost")
    model = opened(source)
    ends = np.arange(len(X)) / 10
    X.drop(columns=["city", "debt"]).assign(most=ends).to_csv(rows := cli.path(".csv"), index=False)
    ranges = ["--range", "debt=..most", "--any", "city", "--within", "age=3"]
    table = pd.read_csv(io.BytesIO(cli.run("bounds", model.path, rows, *ranges).stdout), dtype="f4")
    lower, upper = model.bounds(X, {"debt": (None, ends), "city": None}, within={"age": 3})
    assert list(table)[:2] == ["score_0_lower", "score_0_upper"]
    np.testing.assert_array_equal([table.iloc[:, ::2], table.iloc[:, 1::2]], [lower, upper])
    for wrong in ["--any", "height"], ["--range", "age=3"], ["--within", "age=-1"]:
        cli.run("bounds", model.path, rows, *wrong, status=2)


def test_the_program_guards_kept_text_unless_it_is_told_not_to(opened, cli):
    X, source = trained("xgboost")
    model = opened(source)
    X.head(1).assign(id="=1+1").to_csv(rows := cli.path(".csv"), index=False)
    command = ["bounds", model.path, rows, "--any", "debt", "--keep", "id"]
    assert b"\n'=1+1," in cli.run(*command).stdout
    assert b"\n=1+1," in cli.run(*command, "--verbatim").stdout
