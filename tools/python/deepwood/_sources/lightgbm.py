"""LightGBM's Booster and its scikit-learn wrappers."""

import re
from typing import Any

import numpy as np

from .. import _native
from .._errors import BadModelError, UnsupportedError
from .._interface import Interface, Recipe, describe_labels
from .._options import Array
from .._probes import Space, Splits
from .source import Choices, Source, recipe_like, saved_form

_PROBED_ITERATIONS = 8


class Booster(Source):
    keys = "float64"

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self.booster = self._find_booster()
        named: dict[Any, Any] = {"best": None, "all": -1}
        # As LightGBM's own methods take it: None stops at the best iteration.
        self.iterations = named.get(choices.iterations, choices.iterations)
        self.outputs = self.booster.num_model_per_iteration()

    def _find_booster(self) -> Any:
        return self.model

    def add_to(self, packer: _native.Packer) -> None:
        counted = isinstance(self.choices.iterations, int)
        with saved_form(packer, f"{self.name}.txt", self.choices) as path:
            self.booster.save_model(path, num_iteration=-1 if counted else self.iterations)

    def interface(self) -> Interface:
        return Interface({"predict": Recipe("score", flat=self.outputs == 1)})

    def answers(self, rows: Any) -> dict[str, Any]:
        def predict(**options: bool) -> Any:
            return self.model.predict(rows, num_iteration=self.iterations, **options)

        return {
            "predict": predict(),
            "margin": predict(raw_score=True),
            "leaf": predict(pred_leaf=True),
        }

    def width(self) -> int:
        return int(self.outputs)

    def frame_categories(self) -> dict[int, list[Any]]:
        lists = self.booster.pandas_categorical or []
        return dict(zip(self.space().categories, lists, strict=False)) if lists else {}

    def has_linear_leaves(self) -> bool:
        return "\nis_linear=1" in self.booster.model_to_string(num_iteration=2)

    def space(self, *, every_tree: bool = False) -> Space:
        text = self.booster.model_to_string(num_iteration=-1 if every_tree else _PROBED_ITERATIONS)

        def lines(key: str) -> list[list[str]]:
            return [line.split() for line in re.findall(f"^{key}=(.*)$", text, re.MULTILINE)]

        keys = ("left_child", "right_child", "split_feature", "threshold")
        trees = [_splits(*tree) for tree in zip(*map(lines, keys), strict=True)]
        pools: dict[int, Any] = {
            column: [*(code for code in map(int, info.split(":")) if code >= 0), np.nan]
            for column, info in enumerate(lines("feature_infos")[0])
            if info != "none" and not info.startswith("[")
        }
        return Space(self.booster.num_feature(), trees, pools)


def _splits(left: list[str], right: list[str], column: list[str], threshold: list[str]) -> Splits:
    """LightGBM lists only splits. One more node here stands for every leaf."""

    def children(texts: list[str]) -> Array:
        numbers = np.array(texts, dtype=np.intp)
        return np.append(np.where(numbers < 0, len(numbers), numbers), 0)

    columns, thresholds = np.array([*column, 0], np.intp), np.array([*threshold, 0], np.float64)
    return Splits(children(left), children(right), columns, thresholds)


class Wrapper(Booster):
    def _find_booster(self) -> Any:
        if not self.model.__sklearn_is_fitted__():
            raise BadModelError(f"this {self.name} is not fitted; call its fit first")
        if self.model.get_params().get("pred_early_stop"):
            raise UnsupportedError(
                "pred_early_stop makes answers approximate, and is not supported; "
                "call set_params(pred_early_stop=False) first"
            )
        return self.model.booster_


class Classifier(Wrapper):
    def _methods(self) -> dict[str, Recipe]:
        margins = Recipe("margin", flat=self.outputs == 1)
        methods = {"predict": margins, "predict_proba": margins}
        # With its own objective, the wrapper knows no link and gives margins for everything.
        if not callable(self.model.objective_):
            methods["predict"] = recipe_like("label", self.model.classes_)
            methods["predict_proba"] = Recipe(
                "score", finish="complement" if margins.flat else None
            )
        if hasattr(self.model, "decision_function"):
            methods["decision_function"] = margins
        return methods

    def interface(self) -> Interface:
        return Interface(self._methods(), self.model.classes_)

    def amendment(self) -> dict[str, Any]:
        if callable(self.model.objective_):
            return {}
        rule = {"rule": "above", "threshold": 0.5} if self.outputs == 1 else {"rule": "argmax"}
        # Training on one class still gives the columns of two.
        labels = np.resize(self.model.classes_, max(self.outputs, 2))
        return {"head": {"targets": [rule | describe_labels(labels)], "labels_from_margins": False}}

    def answers(self, rows: Any) -> dict[str, Any]:
        return super().answers(rows) | {
            method: getattr(self.model, method)(rows, num_iteration=self.iterations)
            for method in self._methods().keys() - {"predict"}
        }
