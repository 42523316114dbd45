"""What the random pipelines leave to chance, or do not draw."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from pipeline_fixtures import NUMBERS, TEXTS, assert_agree, classes, pack, people
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_regression
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBRegressor

import deepwood

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = people()
FULL = people(missing=0)[0]
STRANGER = X.head(9).assign(town="Atlantis")


def forest():
    return RandomForestRegressor(4, random_state=0)


def xgboost(**options):
    # Its thresholds are training values, so a last bit that differs changes the answer.
    return XGBRegressor(n_estimators=8, n_jobs=1, **options)


def lightgbm(**options):
    return LGBMRegressor(n_estimators=6, min_child_samples=5, n_jobs=1, verbose=-1, **options)


def catboost(**options):
    return CatBoostRegressor(
        8, depth=4, verbose=0, allow_writing_files=False, thread_count=1, **options
    )


def usual(last, **options):
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler())
    texts = pre.OneHotEncoder(**options or {"handle_unknown": "ignore"})
    return make_pipeline(by_column((numbers, NUMBERS), (texts, TEXTS)), last)


@pytest.mark.parametrize(
    "step",
    [
        pre.StandardScaler(),
        pre.MinMaxScaler(),
        pre.MaxAbsScaler(),
        pre.RobustScaler(),
        pre.FunctionTransformer(np.log),
        pre.FunctionTransformer(np.log1p),
    ],
    ids=repr,
)
@pytest.mark.parametrize("fitted_on", [np.float32, np.float64])
def test_arithmetic_follows_the_type_of_the_rows(tmp_path, step, fitted_on):
    rows = np.random.default_rng(0).uniform(0.5, 3, (250, 2)).astype(np.float32)
    original = make_pipeline(step, xgboost(max_depth=8)).fit(rows.astype(fitted_on), Y[:250])
    model = pack(original, tmp_path)
    for given in (rows, rows.astype(np.float64), (rows * 3 + 1).astype(np.int16)):
        assert_agree(model, original, given)


def test_a_column_that_no_tree_uses_widens_its_neighbours(tmp_path):
    narrow = pd.DataFrame(
        {"x": np.random.default_rng(0).random(250, np.float32), "idle": np.int16(7)}
    )
    original = make_pipeline(pre.StandardScaler(), xgboost(max_depth=8)).fit(narrow, Y[:250])
    model, wide = pack(original, tmp_path), narrow.astype({"idle": np.int64})
    assert (original.predict(narrow) != original.predict(wide)).any()
    assert_agree(model, original, narrow)
    assert_agree(model, original, wide)


@pytest.mark.parametrize(
    ("step", "dtype"), [(pre.StandardScaler(), "f2"), (pre.FunctionTransformer(np.log1p), "u1")]
)
def test_what_numpy_computes_in_float16_is_refused(tmp_path, step, dtype):
    rows = FULL[["age", "visits"]].to_numpy()
    model = pack(make_pipeline(step, forest()).fit(rows, Y), tmp_path)
    with pytest.raises(deepwood.BadRowsError, match="float16"):
        model.predict(rows.astype(dtype))


@pytest.mark.parametrize("threshold", [0, 1])
@pytest.mark.parametrize("last", [xgboost(), xgboost(missing=0), lightgbm(zero_as_missing=True)])
def test_zeros_are_missing_only_where_the_framework_takes_them_so(tmp_path, threshold, last):
    original = usual(last).set_params(columntransformer__sparse_threshold=threshold)
    original.set_params(columntransformer__pipeline__standardscaler__with_mean=False)
    assert_agree(pack(original.fit(X, Y), tmp_path), original, pd.concat([X, STRANGER]))


@pytest.mark.parametrize(
    "steps",
    [
        [SelectKBest(f_regression, k=3)],
        [SimpleImputer(strategy="constant", add_indicator=True), pre.MaxAbsScaler()],
        [make_union(pre.Binarizer(), pre.RobustScaler(with_centering=False))],
    ],
    ids=repr,
)
def test_sparse_rows_keep_their_absent_entries_and_stored_zeros(tmp_path, steps):
    frame = X if isinstance(steps[0], SimpleImputer) else FULL
    rows = sparse.csr_array(frame[NUMBERS].to_numpy())
    rows.data[::7] = 0
    rows.data[3::7] = -5e-324
    original = make_pipeline(*steps, xgboost()).fit(rows, Y)
    model = pack(original, tmp_path)
    assert_agree(model, original, rows)
    assert_agree(model, original, rows.toarray())


def test_sparse_rows_are_refused_as_a_step_refuses_them(tmp_path):
    rows = FULL[NUMBERS].to_numpy()
    model = pack(make_pipeline(pre.StandardScaler(), forest()).fit(rows, Y), tmp_path)
    with pytest.raises(deepwood.BadRowsError, match="no sparse rows"):
        model.predict(sparse.csr_array(rows))


def keeping(step):
    """It scales the numbers, takes the texts through `step`, and gives a data frame."""
    parts = [("numbers", pre.StandardScaler(), NUMBERS), ("texts", step, TEXTS)]
    return ColumnTransformer(parts, verbose_feature_names_out=False).set_output(transform="pandas")


FILL = SimpleImputer(strategy="constant", fill_value="?")
ASCII = X.replace({"Köln": "Koeln"}).astype(dict.fromkeys(TEXTS, "category"))
CODES = pre.OrdinalEncoder(dtype=int, encoded_missing_value=99)
OTHERS = {
    "xgboost's categories": (keeping("passthrough"), xgboost(enable_categorical=True), ASCII),
    "lightgbm's categories": (keeping("passthrough"), lightgbm(min_data_per_group=5), ASCII),
    "histogram categories": (
        keeping("passthrough"),
        HistGradientBoostingRegressor(max_iter=5),
        ASCII,
    ),
    "histogram codes": (
        keeping(CODES),
        HistGradientBoostingRegressor(max_iter=5, categorical_features=TEXTS),
        X,
    ),
    "catboost's categories": (keeping(FILL), catboost(cat_features=TEXTS), X),
    "catboost's codes": (keeping(CODES), catboost(cat_features=TEXTS), X),
    "linear leaves": (
        by_column((pre.MinMaxScaler(), NUMBERS), (pre.OneHotEncoder(), TEXTS)),
        lightgbm(linear_tree=True),
        X,
    ),
    "isolation": (keeping(CODES), IsolationForest(n_estimators=5, random_state=0), X),
    "weights": (
        ColumnTransformer(
            [("a", "passthrough", NUMBERS), ("b", MissingIndicator(), ["income"])],
            transformer_weights={"a": 0.3},
        ),
        xgboost(),
        X,
    ),
    "markers": (
        by_column(
            (SimpleImputer(missing_values=0, strategy="median", add_indicator=True), ["visits"]),
            (
                make_pipeline(
                    SimpleImputer(missing_values="Oslo", strategy="most_frequent"), CODES
                ),
                TEXTS,
            ),
        ),
        forest(),
        FULL,
    ),
    "selection by a model": (SelectFromModel(Ridge()), forest(), FULL[NUMBERS]),
    "elimination": ("passthrough", RFE(forest(), n_features_to_select=2), FULL[NUMBERS]),
    "an array of objects": (
        by_column((CODES, [1, 3]), remainder="passthrough"),
        forest(),
        X.to_numpy(),
    ),
    "None, booleans and long integers": (
        pre.OneHotEncoder(),
        forest(),
        pd.DataFrame(
            {
                "a": X.town.astype(object).where(X.town.notna(), None),
                "b": X.age > 40,
                "c": X.visits + 2**60,
            }
        ),
    ),
}


@pytest.mark.parametrize("case", OTHERS)
def test_others(tmp_path, case, caplog):
    step, last, rows = OTHERS[case]
    original = make_pipeline(step, last).fit(rows, Y)
    assert_agree(pack(original, tmp_path), original, rows, 1e-15)
    # Probes have NaN, and no None.
    assert ("not compared on probes" in caplog.text) == case.startswith("None")


@pytest.fixture(scope="module")
def original():
    return usual(RandomForestClassifier(4, random_state=0)).fit(
        X, np.array(["no", "yes"])[classes(Y, 2)]
    )


def test_every_interface_takes_raw_columns(tmp_path, cli, original):
    model, rows = pack(original, tmp_path), pd.concat([X, STRANGER])
    expected = original.predict_proba(rows)
    assert list(model.feature_names_in_) == list(X)
    categories = rows.astype(dict.fromkeys(TEXTS, "category"))
    for given in (
        categories,
        rows.iloc[:, ::-1],
        pl.from_pandas(rows),
        pa.table(rows),
        rows.to_numpy(),
    ):
        np.testing.assert_array_equal(model.predict_proba(given), expected)
    rows.to_csv(path := cli.path(".csv"), index=False)
    np.testing.assert_array_equal(cli.predict(model.path, path), expected)
    stored = deepwood.open(model.path, memory="1M")
    np.testing.assert_array_equal(
        stored.predict(rows, output="leaf"), original[-1].apply(original[0].transform(rows))
    )
    assert deepwood.check(original, model, rows)


def test_check_finds_another_scaler(tmp_path, original):
    model, other = pack(original, tmp_path), usual(original[-1])
    other[0].fit(X.assign(age=X.age + 0.001))
    assert not deepwood.check(other, model)


@pytest.mark.parametrize("step", ["passthrough", pre.StandardScaler()])
def test_a_dropped_column_may_hold_text(tmp_path, cli, step):
    original = make_pipeline(by_column((step, NUMBERS)), forest()).fit(X, Y)
    X.to_csv(path := cli.path(".csv"), index=False)
    answers = cli.predict(pack(original, tmp_path).path, path)
    np.testing.assert_array_equal(answers[:, 0], original.predict(X))


def test_an_unused_column_is_not_read(tmp_path):
    original = usual(forest()).fit(X.assign(plan="basic"), Y)
    model = pack(original, tmp_path)
    np.testing.assert_array_equal(model.predict(X.drop(columns="plan")), original.predict(X))


@pytest.mark.parametrize("column", ["town", "visits"])
def test_unseen_categories_follow_the_encoder_or_the_option(tmp_path, column):
    new = X.head(9).assign(**{column: "Atlantis" if column == "town" else 77})
    lenient, strict = (
        make_pipeline(by_column((pre.OneHotEncoder(handle_unknown=rule), [column])), forest()).fit(
            X, Y
        )
        for rule in ("ignore", "error")
    )
    model = pack(lenient, tmp_path)
    assert_agree(model, lenient, new)
    assert json.dumps({column: 9}) in json.dumps(model.stats())
    with pytest.raises(deepwood.BadRowsError, match=f'"{column}".*never saw'):
        model.predict(new, unknown="error")
    model = pack(strict, tmp_path)
    with pytest.raises(deepwood.BadRowsError, match=f'row 0, column "{column}".*(Atlantis|77)'):
        model.predict(new)
    gaps = new.assign(**{column: X[column].head(9).mask(np.ones(9, bool))})
    np.testing.assert_array_equal(model.predict(new, unknown="missing"), lenient.predict(gaps))


@pytest.mark.parametrize(
    ("step", "value", "message"),
    [
        (pre.KBinsDiscretizer(encode="ordinal"), np.nan, "missing"),
        (pre.MinMaxScaler(clip=True), np.inf, "infinite"),
        (pre.FunctionTransformer(np.log), 0, "infinite"),
    ],
)
def test_values_are_refused_as_the_original_refuses_them(tmp_path, step, value, message):
    rows = FULL[["income"]]
    original = make_pipeline(step, forest()).fit(rows, Y)
    bad = pd.DataFrame({"income": [5.0, value]})
    with pytest.raises(ValueError, match=r"NaN|inf"):
        original.predict(bad)
    with pytest.raises(deepwood.BadRowsError, match=f'row 1, column "income".*{message}'):
        pack(original, tmp_path).predict(bad)


def test_options_of_pack(tmp_path):
    original = usual(xgboost()).fit(X, Y)
    model = pack(original, tmp_path, iterations=3, missing=-999, sample=X)
    expected = original.predict(X, iteration_range=(0, 3))
    np.testing.assert_array_equal(model.predict(X.fillna({"income": -999})), expected)


class Shifted(pre.StandardScaler):
    def transform(self, X, copy=None):
        return super().transform(X) + 1


NONES = pd.DataFrame({"a": np.array(["x", None, np.nan] * 120, object)}, dtype=object)
REFUSED = {
    "the step PCA": (PCA(), forest(), FULL[NUMBERS]),
    "the step PolynomialFeatures": (by_column((pre.PolynomialFeatures(), ["age"])), forest(), X),
    "FunctionTransformer of sqrt": (pre.FunctionTransformer(np.sqrt), forest(), X[["age"]]),
    "Shifted overrides StandardScaler.transform": (Shifted(), forest(), X[NUMBERS]),
    "a Ridge cannot": (pre.StandardScaler(), Ridge(), FULL[NUMBERS]),
    "tells None from NaN": (pre.OneHotEncoder(), forest(), NONES),
}


@pytest.mark.parametrize("message", REFUSED)
def test_other_steps_are_refused_by_name(tmp_path, message):
    step, last, rows = REFUSED[message]
    with pytest.raises(deepwood.UnsupportedError, match=message):
        pack(make_pipeline(step, last).fit(rows, Y), tmp_path)


def test_an_unfitted_pipeline_is_refused(tmp_path):
    with pytest.raises(deepwood.BadModelError, match="not fitted"):
        pack(usual(forest()), tmp_path)
