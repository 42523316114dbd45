"""CalibratedClassifierCV, in the arithmetic of the installed scikit-learn and SciPy."""

from typing import Any

import numpy as np
import scipy
import sklearn

from .parts import Follow, Part
from .program import Columns, Program, joined


def _is_at_least(package: Any, *version: int) -> bool:
    return tuple(map(int, package.__version__.split(".")[:2])) >= version


# From 1.10, calibration starts from probabilities where there are any, and takes their logits.
_CALIBRATES_LOGITS = _is_at_least(sklearn, 1, 10)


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
