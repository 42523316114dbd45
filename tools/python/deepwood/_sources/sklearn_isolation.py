"""scikit-learn's IsolationForest. Its margin is the mean path's length, over the expected one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble._iforest import _average_path_length

from .._interface import Interface, Recipe, describe_labels
from .sklearn_trees import Estimator, view_tree
from .source import Choices, Tree

_METHODS = ("predict", "decision_function", "score_samples")


class Isolation(Estimator):
    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self.model.estimators_ = self.keep_first(model.estimators_)
        expected_path = float(_average_path_length([model._max_samples])[0])
        # 0 if each tree saw one row, and then every margin is 1.
        self._divisor = len(self.model.estimators_) * expected_path

    def trees(self) -> Iterator[Tree]:
        model = self.model
        for number, estimator in enumerate(model.estimators_):
            depths = model._decision_path_lengths[number]
            paths = depths + model._average_path_length_per_tree[number] - 1.0
            tree = view_tree(estimator.tree_, paths[:, None])
            if model._max_features != model.n_features_in_:
                columns = model.estimators_features_[number].take(tree.column, mode="clip")
                tree = tree._replace(column=columns)
            yield tree if self._divisor else tree._replace(weight=0)

    def input_rules(self) -> dict[str, Any]:
        return {"absent": "zero"}

    def base(self) -> list[float]:
        return [0.0 if self._divisor else 1.0]

    def head(self) -> dict[str, Any]:
        negate = {"op": "multiply", "arguments": [-1]}
        target = {"rule": "at_least", "threshold": self._least_normal_margin()}
        return {
            "to_margin": [{"op": "divide", "arguments": [self._divisor or 1]}],
            "link": [negate, {"op": "exp2"}, negate],
            "targets": [target | describe_labels(np.array([-1, 1]))],
            "labels_from_margins": True,
        }

    def _least_normal_margin(self) -> float:
        """offset_ is often a training row's very score, where exp2's last bit would decide."""
        # Positive floats are in the order of their bits, so this bisects the bits.
        low, high = 0, int(np.float64(2000).view(np.int64))
        while low < high:
            middle = (low + high) // 2
            score = -(2 ** -np.array([middle], np.int64).view(np.float64))[0]
            low, high = (middle + 1, high) if score < self.model.offset_ else (low, middle)
        return float(np.int64(low).view(np.float64))

    def interface(self) -> Interface:
        scores = Recipe("score", flat=True)
        decisions = scores._replace(finish="subtract", amount=float(self.model.offset_))
        labels = Recipe("label", np.dtype(int).str, flat=True)
        return Interface(dict(zip(_METHODS, (labels, decisions, scores), strict=True)))

    def answers(self, rows: Any) -> dict[str, Any]:
        return {method: getattr(self.model, method)(rows) for method in _METHODS}
