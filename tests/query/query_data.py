"""Rows for the tests of queries."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["age", "net income", "debt"]


def make_frame(rows):
    """Numbers with gaps and zeros, a category, and a target that depends on them all."""
    generator = np.random.default_rng(rows)
    X = pd.DataFrame(
        {
            "age": generator.integers(18, 80, rows).astype(float),
            "net income": generator.normal(0, 1, rows).round(2),
            "debt": generator.normal(0, 2, rows).round(),
            "city": pd.Categorical(generator.choice(["Oslo", "Lima", "Pune", "Kyiv"], rows)),
        }
    )
    y = X["age"] / 20 + X["net income"] * (X["city"].cat.codes - 1) + 2 * (X["debt"] == 0)
    X.loc[3::11, "age"] = X.loc[5::13, "debt"] = np.nan
    return X, y.to_numpy()


def make_pipeline(last):
    """Imputes and scales the numbers, and gives the category an output for each value."""
    numbers = Pipeline([("fill", SimpleImputer()), ("scale", StandardScaler())])
    steps = [("numbers", numbers, NUMBERS), ("city", OneHotEncoder(), ["city"])]
    return Pipeline([("columns", ColumnTransformer(steps)), ("last", last)])
