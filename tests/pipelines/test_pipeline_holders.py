"""A step's arithmetic depends on what holds its narrow columns, and not only on their types."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pipeline_fixtures import pack
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer as by_column
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBRegressor

import deepwood

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {"x": RANDOM.uniform(0.5, 3, 250).astype("f4"), "n": RANDOM.integers(1, 120, 250, "i2")}
)
Y = RANDOM.normal(size=250)

HOLDERS = {
    "NumPy": PLAIN,
    "Float32": PLAIN.astype({"x": "Float32"}),
    "Int16": PLAIN.astype({"n": "Int16"}),
    "Int8": PLAIN.astype({"n": "Int8"}),
    "boolean": PLAIN.assign(n=pd.array([True] * 250)),
    "Float32 beside int64": PLAIN.astype({"x": "Float32", "n": "i8"}),
    "Arrow in pandas": PLAIN.astype({"x": "float32[pyarrow]"}),
    "sparse": PLAIN.astype({"x": pd.SparseDtype("f4")}),
    "Polars": pl.from_pandas(PLAIN),
    "Polars beside int64": pl.from_pandas(PLAIN.astype({"n": "i8"})),
    "Arrow": pa.Table.from_pandas(PLAIN),
}
NULLABLE = {"Float32", "Int16", "Int8", "boolean", "Arrow in pandas"}
TABLES = {"Polars", "Polars beside int64", "Arrow"}
BYTES = {"Int8", "boolean"}  # whose logarithm NumPy takes in float16


def log(**options):
    return pre.FunctionTransformer(np.log, **options)


def scaler():
    return pre.StandardScaler()


# The steps, and the holders that are refused.
CASES = {
    "scaler": ([scaler()], {"sparse"}),
    "imputer": ([SimpleImputer(), scaler()], {"sparse"}),
    "imputer of any type": ([SimpleImputer(strategy="most_frequent"), scaler()], set()),
    "selector": ([VarianceThreshold(), scaler()], set()),
    "log": ([log()], BYTES),
    "checked log": ([log(validate=True)], set()),
    "log, scaler": ([log(), scaler()], NULLABLE | {"sparse"}),
    "a step each": ([by_column((log(), ["x"]), (scaler(), ["n"]))], set()),
    "two steps": (
        [make_union(log(), scaler())],
        set(HOLDERS) - {"NumPy", "Float32 beside int64", "Polars beside int64"},
    ),
    "passed through": ([by_column(("passthrough", ["x", "n"])), scaler()], NULLABLE),
    "pandas between": (
        [VarianceThreshold().set_output(transform="pandas"), scaler()],
        TABLES | {"sparse"},
    ),
    "Polars between": ([SimpleImputer().set_output(transform="polars"), scaler()], {"sparse"}),
}


@pytest.mark.parametrize("case", CASES)
def test_each_holder_agrees_or_is_refused_by_name(tmp_path, case):
    steps, refused = CASES[case]
    # XGBoost's thresholds are training values, so a last bit that differs changes the answer.
    original = make_pipeline(*steps, XGBRegressor(n_estimators=20, max_depth=8, n_jobs=1))
    model = pack(original.fit(PLAIN, Y), tmp_path)
    for name, rows in HOLDERS.items():
        if name in refused:
            with pytest.raises(deepwood.BadRowsError, match=r"column '[xn]'|float16"):
                model.predict(rows)
            continue
        try:
            expected = original.predict(rows)
        except (TypeError, ValueError):
            assert name in ("Arrow", "sparse")  # which some of scikit-learn's steps do not take
            continue
        assert_array_equal(model.predict(rows), expected, err_msg=name)


def test_the_holder_changes_the_original_answers():
    original = make_pipeline(scaler(), XGBRegressor(n_estimators=20, n_jobs=1)).fit(PLAIN, Y)
    for name in "Int16", "Polars":
        assert (original.predict(HOLDERS[name]) != original.predict(PLAIN)).any()
