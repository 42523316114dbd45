"""scikit-learn's GradientBoosting and HistGradientBoosting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._errors import UnsupportedError
from .._interface import Interface, Recipe, describe_labels
from .sklearn_trees import Estimator, as_bytes, view_tree
from .source import Choices, Tree

_LINKS: dict[str, list[dict[str, Any]]] = {
    "IdentityLink": [],
    "LogLink": [{"op": "exp"}],
    "LogitLink": [{"op": "sigmoid"}],
    "HalfLogitLink": [{"op": "multiply", "arguments": [2]}, {"op": "sigmoid"}],
    "MultinomialLogit": [{"op": "softmax"}],
}


class _Boosted(Estimator):
    # How a binary margin of exactly 0 is decided.
    binary_rule: str

    def _is_classifier(self) -> bool:
        return hasattr(self.model, "classes_")

    def head(self) -> dict[str, Any]:
        link = type(self.model._loss.link).__name__
        if link not in _LINKS:
            raise UnsupportedError(f"this {self.name} has the link {link}, which is not supported")
        if not self._is_classifier():
            return {"link": _LINKS[link]}
        rule = self.binary_rule if self.model.n_trees_per_iteration_ == 1 else "argmax"
        return {
            "link": _LINKS[link],
            "targets": [{"rule": rule} | describe_labels(self.model.classes_)],
            "labels_from_margins": True,
        }

    def interface(self) -> Interface:
        if not self._is_classifier():
            return Interface({"predict": Recipe("score", flat=True)})
        binary = self.model.n_trees_per_iteration_ == 1
        methods = {
            "predict": Recipe("label", self.model.classes_.dtype.str, flat=True),
            "predict_proba": Recipe("score", finish="complement" if binary else None),
            "decision_function": Recipe("margin", flat=binary),
        }
        return Interface(methods, self.model.classes_)

    def answers(self, rows: Any) -> dict[str, Any]:
        return {method: getattr(self.model, method)(rows) for method in self.interface().methods}


class Boosting(_Boosted):
    binary_rule = "at_least"

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self.model.estimators_ = self.keep_first(model.estimators_)
        init = model.init_
        dummy = type(init) in (DummyClassifier, DummyRegressor) and init.strategy != "stratified"
        if not (dummy or isinstance(init, str)):
            raise UnsupportedError(
                f"this {self.name} starts from init={init!r}, which is not a constant; "
                'fit it with init=None or init="zero"'
            )

    def trees(self) -> Iterator[Tree]:
        for stage in self.model.estimators_:
            for output, estimator in enumerate(stage):
                tree = view_tree(estimator.tree_, estimator.tree_.value[:, 0])
                yield tree._replace(output=output, weight=float(self.model.learning_rate))

    def input_rules(self) -> dict[str, Any]:
        return {"absent": "zero", "refuse_missing": True, "refuse_infinity": True}

    def base(self) -> list[float]:
        row = np.zeros((1, self.model.n_features_in_), np.float32)
        return list(self.model._raw_predict_init(row)[0].tolist())

    def answers(self, rows: Any) -> dict[str, Any]:
        leaves = self.model.apply(rows if hasattr(rows, "shape") else np.asarray(rows))
        return super().answers(rows) | {"leaf": leaves.astype(np.int64)}


class HistBoosting(_Boosted):
    keys = "float64"
    binary_rule = "above"

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self.model._predictors = self.keep_first(model._predictors)

    def trees(self) -> Iterator[Tree]:
        # The trees number the categorical columns first.
        numeric = [column not in self.categories for column in range(self.model.n_features_in_)]
        columns = np.argsort(numeric, kind="stable")
        for stage in self.model._predictors:
            for output, predictor in enumerate(stage):
                nodes = predictor.nodes
                sets = nodes["bitset_idx"].astype(np.int64)
                yield Tree(
                    left=nodes["left"],
                    right=nodes["right"],
                    column=columns[nodes["feature_idx"]],
                    threshold=nodes["num_threshold"],
                    missing_left=nodes["missing_go_to_left"],
                    cover=nodes["count"],
                    values=nodes["value"][:, None],
                    set=np.where(nodes["is_categorical"], sets, -1),
                    sets=as_bytes(predictor.raw_left_cat_bitsets),
                    output=output,
                )

    def input_rules(self) -> dict[str, Any]:
        return {"absent": "refused"}

    def base(self) -> list[float]:
        return list(np.ravel(self.model._baseline_prediction).tolist())
