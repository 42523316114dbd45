"""The estimators that turn other estimators' answers into their own."""

from typing import Any

import numpy as np

from ..._errors import UnsupportedError
from ..._interface import describe_labels
from .numeric_steps import is_weak
from .parts import Decision, Follow, Part
from .program import Columns, Program, joined
from .target_transforms import invert


class Thresholded(Part):
    def __init__(self, model: Any, follow: Follow) -> None:
        super().__init__(model)
        self._inner = follow(getattr(model, "estimator_", model.estimator))

    def respond(self, program: Program, method: str) -> Columns:
        return self._inner.respond(program, method)

    def decide(self, program: Program) -> Decision:
        model = self.model
        classes = self._inner.model.classes_
        tuned = hasattr(model, "best_threshold_")
        label = model._curve_scorer._get_pos_label() if tuned else model.pos_label
        first_is_positive = label is not None and label == classes[0]
        methods = model._get_response_method()
        methods = [methods] if isinstance(methods, str) else methods
        scores, method = self._inner.respond_first(program, *methods)
        threshold = model.best_threshold_ if tuned else model.threshold
        if isinstance(threshold, str):
            threshold = 0.5 if method == "predict_proba" else 0.0
        if scores.float32 and is_weak(threshold):
            threshold = np.float32(threshold)
        if method == "predict_proba":
            scores = scores.pick(0 if first_is_positive else 1)
        elif first_is_positive:
            scores = program.apply("multiply", scores, -1)
        rule = {"rule": "at_least", "threshold": float(threshold)}
        if first_is_positive:
            scores = program.apply("multiply", scores, -1)
            rule = {"rule": "above", "threshold": -float(threshold)}
        return scores, [rule | describe_labels(classes)]


class TransformedTarget(Part):
    def __init__(self, model: Any, follow: Follow) -> None:
        super().__init__(model)
        self._inner = follow(model.regressor_)

    def respond(self, program: Program, method: str) -> Columns:
        return invert(program, self.model.transformer_, self._inner.respond(program, method))


class MultiOutput(Part):
    def __init__(self, model: Any, follow: Follow) -> None:
        super().__init__(model)
        self._parts = list(map(follow, model.estimators_))

    def respond(self, program: Program, method: str) -> Columns:
        return joined([part.respond(program, method) for part in self._parts])

    def decide(self, program: Program) -> Decision:
        decisions = [part.decide(program) for part in self._parts]
        targets = [target for _, own in decisions for target in own]
        return joined([columns for columns, _ in decisions]), targets


class OneVsRest(MultiOutput):
    def respond(self, program: Program, method: str) -> Columns:
        if method != "predict_proba":
            return super().respond(program, method)
        chances = joined([part.respond(program, method).pick(1) for part in self._parts])
        if len(self._parts) == 1:
            chances = joined([program.complement(chances), chances])
        return chances if self.model.multilabel_ else program.apply("normalize", chances, 0)

    def decide(self, program: Program) -> Decision:
        if not self._parts[0].has("classes_"):
            raise UnsupportedError("a OneVsRestClassifier of regressors is not supported")
        answers = [
            part.respond_first(program, "decision_function", "predict_proba")
            for part in self._parts
        ]
        scores = joined([columns.pick(-1) for columns, _ in answers])
        if self.model.label_binarizer_.y_type_ == "multiclass":
            return scores, [{"rule": "argmax"} | describe_labels(self.model.classes_)]
        rule = {"rule": "above", "threshold": 0.5 if answers[0][1] == "predict_proba" else 0}
        labels = np.arange(2) if self.model.multilabel_ else self.model.classes_
        return scores, [rule | describe_labels(labels)] * len(self._parts)


class Voting(Part):
    def __init__(self, model: Any, follow: Follow) -> None:
        super().__init__(model)
        if getattr(model, "voting", "soft") != "soft":
            raise UnsupportedError('hard voting is not supported; call set_params(voting="soft")')
        self._parts = list(map(follow, model.estimators_))

    def respond(self, program: Program, method: str) -> Columns:
        answers = [part.respond(program, method) for part in self._parts]
        return program.mean(answers, self.model._weights_not_none)
