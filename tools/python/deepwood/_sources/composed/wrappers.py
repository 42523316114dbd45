"""The estimators that turn other estimators' answers into their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
import sklearn

from ..._errors import UnsupportedError
from ..._interface import describe_labels
from ..source import Source
from .graph import Table
from .numeric_steps import is_weak
from .program import Columns, Program, joined
from .target_transforms import invert

# The columns that a classifier's labels come from, and the targets that read them.
Decision = tuple[Columns, list[dict[str, Any]]]


def _is_at_least(package: Any, *version: int) -> bool:
    return tuple(map(int, package.__version__.split(".")[:2])) >= version


# From 1.10, calibration starts from probabilities where there are any, and takes their logits.
_CALIBRATES_LOGITS = _is_at_least(sklearn, 1, 10)


class Part(ABC):
    """A fitted estimator. It is asked for one thing in each program."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def respond(self, program: Program, method: str) -> Columns:
        """What that method gives. A classifier's `predict` is `decide`."""

    def decide(self, program: Program) -> Decision:
        target = {"rule": "argmax"} | describe_labels(self.model.classes_)
        return self.respond(program, "predict_proba"), [target]

    def has(self, method: str) -> bool:
        return hasattr(self.model, method)

    def respond_first(self, program: Program, *methods: str) -> tuple[Columns, str]:
        method = next(method for method in methods if self.has(method))
        return self.respond(program, method), method


class Member(Part):
    """A forest, and what it is given."""

    def __init__(self, source: Source, table: Table, number: int, first: int) -> None:
        super().__init__(source.model)
        self.source = source
        self.table = table
        self.number = number
        self.columns = Columns(list(range(first, first + source.width())), source.float32)

    def _output(self, program: Program, output: str) -> Columns:
        if output == "score":
            program.linked.add(self.number)
        return self.columns

    def respond(self, program: Program, method: str) -> Columns:
        recipe = self.source.interface().methods[method]
        if recipe.output == "label" or recipe.finish not in (None, "complement"):
            raise UnsupportedError(f"a wrapper around this {self.source.name} is not supported")
        columns = self._output(program, recipe.output)
        return joined([program.complement(columns), columns]) if recipe.finish else columns

    def decide(self, program: Program) -> Decision:
        output, targets = self.source.decision()
        return self._output(program, output), targets


# Makes the part for an estimator inside a wrapper.
Follow = Callable[[Any], Part]


class Calibrated(Part):
    def __init__(self, model: Any, follow: Follow) -> None:
        super().__init__(model)
        self._folds = [(fold, follow(fold.estimator)) for fold in model.calibrated_classifiers_]

    def respond(self, program: Program, method: str) -> Columns:
        return program.mean([self._calibrate(program, *fold) for fold in self._folds])

    def _calibrate(self, program: Program, fold: Any, part: Part) -> Columns:
        methods = ["decision_function", "predict_proba"]
        scores, method = part.respond_first(program, *methods[:: -1 if _CALIBRATES_LOGITS else 1])
        if method == "predict_proba" and len(scores.places) == 2:
            scores = scores.pick(1)
        if _CALIBRATES_LOGITS and method == "predict_proba" and fold.method != "isotonic":
            scores = _clip(program, scores)
            if fold.method == "sigmoid":
                scores = program.apply("logit", scores)
        if fold.method == "temperature":
            chances = _temper(program, fold.calibrators[0], scores, method)
            return chances._replace(float32=chances.float32 and _CALIBRATES_LOGITS)
        found = [
            _CALIBRATORS[fold.method](program, calibrator, scores.pick(k))._replace(float32=False)
            for k, calibrator in enumerate(fold.calibrators)
        ]
        if len(fold.classes) == 2:
            chances = joined([program.complement(found[0]), found[0]])
            return program.apply("at_most", chances, 1)
        # A fold may have seen only some of the classes.
        seen = dict(
            zip(np.searchsorted(fold.classes, fold.estimator.classes_), found, strict=False)
        )
        every = [seen.get(k) or program.zero(found[0]) for k in range(len(fold.classes))]
        return program.apply("normalize", joined(every), 1 / len(every))


def _clip(program: Program, chances: Columns) -> Columns:
    least = float(np.finfo(np.float32 if chances.float32 else np.float64).eps)
    negated = program.apply("multiply", program.apply("at_most", chances, 1 - least), -1)
    return program.apply("multiply", program.apply("at_most", negated, -least), -1)


def _type_after(calibrator: Any, scores: Columns) -> bool:
    """Whether the calibrator gives float32 for these scores."""
    zero = np.zeros(1, np.float32 if scores.float32 else np.float64)
    return bool(calibrator.predict(zero).dtype == np.float32)


def _sigmoid(program: Program, calibrator: Any, scores: Columns) -> Columns:
    float32 = _type_after(calibrator, scores)
    scores = program.apply("multiply", scores, -calibrator.a_, float32=float32)
    return program.apply("sigmoid", program.apply("add", scores, -calibrator.b_))


def _isotonic(program: Program, calibrator: Any, scores: Columns) -> Columns:
    float32 = _type_after(calibrator, scores)
    blends = float32 and _is_at_least(scipy, 1, 18)
    knots = [*calibrator.X_thresholds_, *calibrator.y_thresholds_]
    return program.apply("blend" if blends else "interpolate", scores, *knots, float32=float32)


_CALIBRATORS = {"sigmoid": _sigmoid, "isotonic": _isotonic}


def _temper(program: Program, calibrator: Any, scores: Columns, method: str) -> Columns:
    float32 = _type_after(calibrator, scores)
    if method == "predict_proba":
        if len(scores.places) == 1:
            scores = joined([program.complement(scores), scores])
        scores = scores if _CALIBRATES_LOGITS else program.apply("add", scores, 1e-12)
        scores = program.apply("log", scores)
    elif len(scores.places) == 1:
        scores = joined([program.apply("multiply", program.copy(scores), -1), scores])
    scaled = program.apply("multiply", scores, calibrator.beta_, float32=float32)
    return program.apply("softmax", scaled)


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
