"""scikit-learn's decision trees, random forests and extra trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._interface import Interface, Recipe, describe_labels
from .._options import Array
from .sklearn_trees import Estimator, accepts_nan, view_tree
from .source import Choices, Tree


class Forest(Estimator):
    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self._estimators = self.keep_first(getattr(model, "estimators_", [model]))
        if hasattr(model, "estimators_"):
            self.model.estimators_ = self._estimators
        self.averaged_trees = len(self._estimators)
        self._one_output = model.n_outputs_ == 1
        self._classes: list[Array] = []
        if hasattr(model, "classes_"):
            self._classes = [model.classes_] if self._one_output else list(model.classes_)

    def trees(self) -> Iterator[Tree]:
        # Every output has as many values in a leaf as the one with the most classes.
        counts = np.array([len(classes) for classes in self._classes] or [1])
        used = (np.arange(counts.max()) < counts[:, None]).ravel()
        for estimator in self._estimators:
            values = estimator.tree_.value.reshape(estimator.tree_.node_count, -1)
            yield view_tree(estimator.tree_, values if used.all() else values[:, used])

    def input_rules(self) -> dict[str, Any]:
        return {
            "absent": "refused" if self.categories else "zero",
            "refuse_missing": not accepts_nan(self._estimators[0]),
            "refuse_infinity": True,
        }

    def base(self) -> list[float]:
        return [0.0] * (sum(map(len, self._classes)) or self.model.n_outputs_)

    def head(self) -> dict[str, Any]:
        return {
            "to_margin": [{"op": "average", "arguments": [self.averaged_trees]}],
            "targets": [{"rule": "argmax"} | describe_labels(labels) for labels in self._classes],
        }

    def interface(self) -> Interface:
        if not self._classes:
            return Interface({"predict": Recipe("score", flat=self._one_output)})
        methods = {
            "predict": Recipe("label", self._classes[0].dtype.str, self._one_output),
            "predict_proba": Recipe("score", finish=None if self._one_output else "split"),
        }
        return Interface(methods, self.model.classes_)

    def answers(self, rows: Any) -> dict[str, Any]:
        found = {"predict": self.model.predict(rows), "leaf": self.model.apply(rows)}
        if self._classes:
            found["predict_proba"] = self.model.predict_proba(rows)
        return found
