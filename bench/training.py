"""How each kind of model is trained and saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench import records
from bench.datasets import Dataset, Matrix
from bench.timing import cpu_seconds


@dataclass(frozen=True)
class Recipe:
    title: str
    framework: str
    trees: int  # or rounds, where each has a tree for each class
    size: int = 0  # depth, or LightGBM's leaves
    estimator: str = "RandomForestRegressor"  # scikit-learn's
    classifies: bool = False
    categorical: int = 0  # how many of the first columns are
    jitter: bool = False  # flights' delays are whole minutes; noise makes each one distinct
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    dtype: type[np.floating] = np.float32  # of the rows
    sparse: bool = False  # rows arrive as CSR, without their missing values


def _xgboost(recipe: Recipe, rows: Matrix, target: Any, classes: int) -> Any:
    import xgboost

    options = {"max_depth": recipe.size, "eta": 0.1, "nthread": 1, "seed": 0, **recipe.options}
    if classes > 2:
        options |= {"objective": "multi:softprob", "num_class": classes}
    elif classes:
        options["objective"] = "binary:logistic"
    kinds = ["c" if column < recipe.categorical else "q" for column in range(rows.shape[1])]
    data = xgboost.DMatrix(
        rows, target, feature_types=kinds if recipe.categorical else None, enable_categorical=True
    )
    return xgboost.train(options, data, recipe.trees)


def _lightgbm(recipe: Recipe, rows: Matrix, target: Any, classes: int) -> Any:
    import lightgbm

    options: dict[str, Any] = {
        "num_leaves": recipe.size,
        "num_threads": 1,
        "seed": 0,
        "verbose": -1,
    }
    if classes > 2:
        options |= {"objective": "multiclass", "num_class": classes}
    elif classes:
        options["objective"] = "binary"
    data = lightgbm.Dataset(rows, target, categorical_feature=list(range(recipe.categorical)))
    return lightgbm.train(options | dict(recipe.options), data, recipe.trees)


def _catboost(recipe: Recipe, rows: Matrix, target: Any, classes: int) -> Any:
    import catboost

    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    model = kind(recipe.trees, 0.1, recipe.size, thread_count=1, allow_writing_files=False)
    return model.fit(rows, target, verbose=False)


def _sklearn(recipe: Recipe, rows: Matrix, target: Any, _classes: int) -> Any:
    from sklearn import ensemble

    options = {"n_estimators": recipe.trees, "max_features": 0.33, "random_state": 0}
    options |= recipe.options
    return getattr(ensemble, recipe.estimator)(**options).fit(rows, target)


_FITS = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "sklearn": _sklearn}


def train(recipe: Recipe, data: Dataset, path: Path) -> None:
    target: Any
    rows, target, classes = data.rows[data.held_out :], data.target[data.held_out :], 0
    if recipe.jitter:
        target = target + np.random.default_rng(0).uniform(-0.5, 0.5, len(target))
    if recipe.classifies:
        labels, target = np.unique(target, return_inverse=True)
        classes = len(labels)
    start = cpu_seconds()
    model = _FITS[recipe.framework](recipe, rows.astype(recipe.dtype), target, classes)
    spent = cpu_seconds() - start
    if recipe.framework == "sklearn":
        import joblib

        joblib.dump(model, path)
    elif recipe.framework == "catboost":
        model.save_model(str(path), format="json")
    else:
        model.save_model(str(path))
    records.write(path, {"cpu_seconds": spent})
