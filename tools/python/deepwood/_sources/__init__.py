"""Recognises fitted objects, without importing any framework."""

from importlib import import_module
from typing import Any

from .. import _native, _program
from .._errors import UnsupportedError
from .._interface import METHODS
from . import source
from .source import Choices, Source

# By package and class: the module here, and the class in it.
_SOURCES = {
    ("sklearn", "DecisionTreeClassifier"): ("sklearn_forest", "Forest"),
    ("sklearn", "DecisionTreeRegressor"): ("sklearn_forest", "Forest"),
    ("sklearn", "RandomForestClassifier"): ("sklearn_forest", "Forest"),
    ("sklearn", "RandomForestRegressor"): ("sklearn_forest", "Forest"),
    ("sklearn", "ExtraTreesClassifier"): ("sklearn_forest", "Forest"),
    ("sklearn", "ExtraTreesRegressor"): ("sklearn_forest", "Forest"),
    ("sklearn", "IsolationForest"): ("sklearn_isolation", "Isolation"),
    ("sklearn", "GradientBoostingClassifier"): ("sklearn_boosting", "Boosting"),
    ("sklearn", "GradientBoostingRegressor"): ("sklearn_boosting", "Boosting"),
    ("sklearn", "HistGradientBoostingClassifier"): ("sklearn_boosting", "HistBoosting"),
    ("sklearn", "HistGradientBoostingRegressor"): ("sklearn_boosting", "HistBoosting"),
    ("xgboost", "Booster"): ("xgboost", "Booster"),
    ("xgboost", "XGBClassifier"): ("xgboost", "Classifier"),
    ("xgboost", "XGBRanker"): ("xgboost", "Wrapper"),
    ("xgboost", "XGBModel"): ("xgboost", "Wrapper"),
    ("lightgbm", "Booster"): ("lightgbm", "Booster"),
    ("lightgbm", "LGBMClassifier"): ("lightgbm", "Classifier"),
    ("lightgbm", "LGBMModel"): ("lightgbm", "Wrapper"),
    ("catboost", "CatBoostClassifier"): ("catboost", "Classifier"),
    ("catboost", "CatBoostRegressor"): ("catboost", "Regressor"),
    ("catboost", "CatBoostRanker"): ("catboost", "Booster"),
    ("catboost", "CatBoost"): ("catboost", "Booster"),
}


def recognise(model: Any, choices: Choices) -> Source:
    name = type(model).__name__
    for base in type(model).__mro__:
        home = _SOURCES.get((base.__module__.partition(".")[0], base.__name__))
        if home is None:
            continue
        for method in METHODS:
            own = getattr(type(model), method, None)
            if hasattr(base, method) and (
                own is not getattr(base, method) or method in vars(model)
            ):
                raise UnsupportedError(
                    f"{name} overrides {base.__name__}.{method}, and a .wood file holds no code; "
                    f"pack a plain {base.__name__}, and apply the change to its answers"
                )
        found: Source = getattr(import_module(f".{home[0]}", __name__), home[1])(model, choices)
        return found
    raise UnsupportedError(f"a {name} cannot be packed: {_remedy(model)}")


def _remedy(model: Any) -> str:
    if hasattr(model, "named_steps"):
        return "pipelines are not supported; pack its last step, and run the others on the rows"
    if hasattr(model, "best_estimator_"):
        return "pack its best_estimator_"
    return (
        "deepwood takes scikit-learn's decision trees, RandomForest, ExtraTrees, GradientBoosting, "
        "HistGradientBoosting and IsolationForest; XGBoost, LightGBM and CatBoost models; and the "
        "paths of model files"
    )


def add_file(packer: _native.Packer, path: bytes, choices: Choices) -> None:
    if _program.is_cbm(path):
        from .catboost import add_cbm

        add_cbm(packer, path, choices)
    else:
        source.add_file(packer, path, choices)
