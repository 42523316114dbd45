"""CatBoost's models, which are packed by way of their JSON form."""

import math
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from .. import _native
from .._errors import BadModelError, UnsupportedError
from .._interface import Interface, Recipe, describe_labels
from .._probes import Space, Splits
from .source import Choices, Source, recipe_like, saved_form


def add_cbm(packer: _native.Packer, path: bytes, choices: Choices) -> None:
    name = os.fsdecode(path)
    try:
        import catboost
    except ImportError:
        raise UnsupportedError(
            f"{name}: only CatBoost reads a .cbm file; pip install catboost, or pack its JSON form"
        ) from None
    try:
        model = catboost.CatBoost().load_model(name)
    except catboost.CatBoostError as error:
        raise BadModelError(f"{name}: CatBoost cannot load it: {error}") from None
    Booster(model, choices).add_to(packer)


class Booster(Source):
    """The plain class and the ranker, whose `predict` gives margins."""

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        if not model.is_fitted():
            raise BadModelError(f"this {self.name} is not fitted; call its fit first")
        for kind in ("text", "embedding"):
            if getattr(model, f"get_{kind}_feature_indices")():
                raise UnsupportedError(
                    f"CatBoost's {kind} features are not supported; fit the model without them"
                )
        # 0 is all of them. Training has already dropped those after the best.
        self.end = choices.iterations if isinstance(choices.iterations, int) else 0
        self.end = min(self.end, model.tree_count_)
        self._columns = len(model.feature_names_)
        self.blank = np.zeros((2, self._columns), dtype=int)

    def add_to(self, packer: _native.Packer) -> None:
        with saved_form(packer, f"{self.name}.json", self.choices) as path:
            self.model.save_model(path, format="json")

    def output(self) -> str:
        """The one that `predict` gives."""
        return "margin"

    def interface(self) -> Interface:
        return Interface({"predict": recipe_like(self.output(), self.model.predict(self.blank))})

    def answers(self, rows: Any) -> dict[str, Any]:
        import catboost

        pool = catboost.Pool(rows, cat_features=self.model.get_cat_feature_indices())
        return {
            "predict": self.model.predict(pool, ntree_end=self.end),
            "margin": catboost.CatBoost.predict(self.model, pool, ntree_end=self.end),
            "leaf": self.model.calc_leaf_indexes(pool, ntree_end=self.end),
        }

    def width(self) -> int:
        return int(self.answers(self.blank)["margin"].size // len(self.blank))

    def hashed_features(self) -> Collection[int]:
        return set(self.model.get_cat_feature_indices())

    def space(self, *, every_tree: bool = False) -> Space:
        # Each column's borders, as a tree that has only to be drawn from.
        borders = self.model.get_borders()
        columns = np.array([c for c, found in borders.items() for _ in found], np.intp)
        thresholds = np.array([border for found in borders.values() for border in found])
        children = np.append(np.full(len(columns), len(columns)), 0)
        tree = Splits(children, children, np.append(columns, 0), np.append(thresholds, 0))
        # The model keeps only hashes of its categories, so these are guesses.
        guesses = [*map(str, range(10)), *"abcABC", ""]
        pools: dict[int, Any] = dict.fromkeys(self.model.get_cat_feature_indices(), guesses)
        return Space(self._columns, [tree] * 4, pools)


class Regressor(Booster):
    def output(self) -> str:
        raw = self.model._get_default_prediction_type() == "RawFormulaVal"
        return "margin" if raw else "score"


class Classifier(Booster):
    def output(self) -> str:
        return "label"

    def decision(self) -> tuple[str, list[dict[str, Any]]]:
        labels = describe_labels(self.model.classes_)
        if self.width() > 1:
            return "margin", [labels | {"rule": "argmax"}]
        threshold = -math.log(1 / self.model.get_probability_threshold() - 1)
        return "margin", [labels | {"rule": "above", "threshold": threshold}]

    def interface(self) -> Interface:
        chances = Recipe("score", finish="complement" if self.width() == 1 else None)
        methods = super().interface().methods | {"predict_proba": chances}
        return Interface(methods, self.model.classes_)

    def amendment(self) -> dict[str, Any]:
        several_targets = self.model.predict(self.blank).size > len(self.blank)
        if several_targets or len(self.model.classes_) == 0:
            return {}
        return {"head": {"targets": [describe_labels(self.model.classes_)]}}

    def answers(self, rows: Any) -> dict[str, Any]:
        chances = self.model.predict_proba(rows, ntree_end=self.end)
        return super().answers(rows) | {"predict_proba": chances}
