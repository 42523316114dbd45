"""Recognises fitted objects, without importing any framework."""

import sys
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
    # Only an object of scikit-learn's can have loaded it.
    if "sklearn" in sys.modules and source.find_base(model, _SOURCES, METHODS) is None:
        from .composed.source import Composed, is_composed

        if is_composed(model):
            return Composed(model, choices)
    return recognise_forest(model, choices)


def recognise_forest(model: Any, choices: Choices) -> Source:
    base = source.find_base(model, _SOURCES, METHODS)
    if base is None:
        raise UnsupportedError(
            f"a {type(model).__name__} cannot be packed: deepwood takes scikit-learn's decision "
            "trees, RandomForest, ExtraTrees, GradientBoosting, HistGradientBoosting and "
            "IsolationForest; XGBoost, LightGBM and CatBoost models; pipelines and wrappers around "
            "those; and the paths of model files"
        )
    module, name = _SOURCES[base]
    found: Source = getattr(import_module(f".{module}", __name__), name)(model, choices)
    return found


def add_file(packer: _native.Packer, path: bytes, choices: Choices) -> None:
    if _program.is_cbm(path):
        from .catboost import add_cbm

        add_cbm(packer, path, choices)
    else:
        source.add_file(packer, path, choices)
