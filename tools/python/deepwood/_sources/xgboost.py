"""XGBoost's Booster and its scikit-learn wrappers."""

import itertools
import json
from typing import Any

import numpy as np
import xgboost

from .. import _native
from .._errors import ArgumentError, BadModelError, UnsupportedError
from .._interface import Interface, Recipe, describe_labels
from .._probes import Space, Splits
from .source import Choices, Source, recipe_like, saved_form

_PROBED_ROUNDS = 8


class Booster(Source):
    """Booster.predict uses every round, whatever the best one was."""

    default_iterations = "all"
    float32 = True

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        try:
            self.booster = self._find_booster()
            self._columns = self.booster.num_features()
        except (ValueError, AttributeError):
            raise BadModelError(f"this {self.name} is not fitted; train it first") from None
        if (
            json.loads(self.booster.save_config())["learner"]["gradient_booster"]["name"]
            == "gblinear"
        ):
            raise UnsupportedError("a linear booster has no trees; predict with XGBoost itself")
        self._iterations: Any = choices.iterations or self.default_iterations
        self._rounds = self.booster.num_boosted_rounds()
        if self._iterations == "best" and self.booster.attr("best_iteration") is not None:
            self._rounds = self.booster.best_iteration + 1
        elif isinstance(self._iterations, int):
            self._rounds = min(self._rounds, self._iterations)
        self.range = (0, self._rounds)
        self.marker = np.nan
        self.blank = np.zeros((2, self._columns))

    def _find_booster(self) -> Any:
        return self.model

    def add_to(self, packer: _native.Packer) -> None:
        missing = self.choices.missing if np.isnan(self.marker) else self.marker
        if self.choices.missing not in (None, missing):
            raise ArgumentError(f"this {self.name} has its own missing marker, {self.marker}")
        choices = self.choices._replace(iterations=self._iterations, missing=missing)
        with saved_form(packer, f"{self.name}.ubj", choices) as path:
            self.booster.save_model(path)

    def interface(self) -> Interface:
        found = self.answers(self.blank)
        # With multi:softmax, `predict` gives only the winning class.
        output = "score" if found["predict"].size == found["margin"].size else "label"
        return Interface({"predict": recipe_like(output, found["predict"])})

    def answers(self, rows: Any) -> dict[str, Any]:
        plain = not hasattr(rows, "columns")
        matrix = xgboost.DMatrix(
            rows,
            missing=self.marker,
            feature_names=self.booster.feature_names if plain else None,
            feature_types=self.booster.feature_types if plain else None,
            enable_categorical=True,
        )

        def predict(**options: bool) -> Any:
            return self.booster.predict(matrix, iteration_range=self.range, **options)

        return {
            "predict": predict(),
            "margin": predict(output_margin=True),
            "leaf": predict(pred_leaf=True).astype(np.int64),
        }

    def width(self) -> int:
        return int(self.answers(self.blank)["margin"].size // len(self.blank))

    def frame_categories(self) -> dict[int, list[Any]]:
        if "c" not in (self.booster.feature_types or []):
            return {}
        found: dict[int, list[Any]] = {}
        for column, listed in enumerate(_saved(self.booster).get("cats", {}).get("enc", [])):
            if listed.get("offsets"):
                text = np.array(listed["values"], np.int8).tobytes()
                names = (text[a:b] for a, b in itertools.pairwise(listed["offsets"]))
                # XGBoost 3.2 garbles the rest.
                found[column] = [
                    name.decode() for name in itertools.takewhile(bytes.isascii, names)
                ]
            elif listed["values"]:
                found[column] = listed["values"]
        return found

    def space(self, *, every_tree: bool = False) -> Space:
        rounds = self._rounds if every_tree else min(self._rounds, _PROBED_ROUNDS)
        model = _saved(self.booster[:rounds] if rounds else self.booster)
        types = self.booster.feature_types or []
        codes = {column: {0} for column, kind in enumerate(types) if kind == "c"}
        trees = []
        for tree in model["trees"]:
            left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
            # Pruned nodes keep their children, but have no column.
            columns = np.array(tree["split_indices"]) % self._columns
            trees.append(Splits(left, right, columns, np.array(tree["split_conditions"], "f4")))
            keys = ("categories_nodes", "categories_segments", "categories_sizes")
            for node, start, size in zip(*(tree[key] for key in keys), strict=True):
                codes.setdefault(columns[node], {0}).update(
                    tree["categories"][start : start + size]
                )
        pools: dict[int, Any] = {column: [*sorted(pool), np.nan] for column, pool in codes.items()}
        return Space(self._columns, trees, pools, [np.nan, self.marker])


def _saved(booster: Any) -> Any:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return model.get("gbtree", model)["model"]


class Wrapper(Booster):
    """A wrapper stops at the best round, and has a missing marker that its file does not keep."""

    default_iterations = "best"

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self.marker = np.nan if model.missing is None else float(model.missing)

    def _find_booster(self) -> Any:
        return self.model.get_booster()

    def answers(self, rows: Any) -> dict[str, Any]:
        own = self.model.predict(rows, iteration_range=self.range)
        return super().answers(rows) | {"predict": own}


class Classifier(Wrapper):
    def answers(self, rows: Any) -> dict[str, Any]:
        own = self.model.predict_proba(rows, iteration_range=self.range)
        return super().answers(rows) | {"predict_proba": own}

    def amendment(self) -> dict[str, Any]:
        found = self.answers(self.blank)
        margins = found["margin"].size // len(self.blank)
        if margins > 1 and found["predict"].ndim == 1:
            target = describe_labels(np.arange(margins))
            head = {"labels_from_margins": self.model.objective == "multi:softmax"}
            return {"head": head | {"targets": [target | {"rule": "argmax"}]}}
        target = describe_labels(np.arange(2)) | {"rule": "above", "threshold": 0.5}
        return {"head": {"targets": [target] * margins, "labels_from_margins": False}}

    def interface(self) -> Interface:
        found = self.answers(self.blank)
        chances = Recipe("score", finish="complement" if found["margin"].ndim == 1 else None)
        methods = {"predict": recipe_like("label", found["predict"]), "predict_proba": chances}
        return Interface(methods, self.model.classes_)
