"""One way of answering, bound to an open model."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native, _rows
from ._errors import ArgumentError, BadRowsError, BadRowsWarning
from ._interface import Recipe, target_labels
from ._options import OUTPUTS, UNKNOWN_RULES, Array, OnBadRow, Unknown, choose
from ._widening import Widening


class Method:
    def __init__(
        self,
        model: _native.Model,
        names: Sequence[str],
        recipe: Recipe,
        stopping: tuple[int, float, float],
        widen: Widening,
    ) -> None:
        self._model = model
        self._names = names
        self._recipe = recipe
        self.widen = widen
        self._predictor = _native.Predictor(
            model,
            OUTPUTS[recipe.output],
            _example(model, recipe),
            recipe.flat,
            recipe.finish == "complement",
        ).stopping(*stopping)
        # Answers for a plain array without leaving C++, and returns None for anything else.
        self.quick: Callable[[object], Array | None] = self._predictor.quick
        if recipe.finish not in (None, "complement"):
            self.quick = lambda rows: None

    def run(
        self, rows: Any, offset: Any, unknown: Unknown | None, on_bad_row: OnBadRow | None
    ) -> Any:
        rule = choose("unknown", unknown, UNKNOWN_RULES)
        go_on = callable(on_bad_row) or bool(
            choose("on_bad_row", on_bad_row, {None: 0, "error": 0, "null": 1})
        )
        offsets = None if offset is None else self._offsets(offset)
        parts: list[Array] = []
        reasons: dict[int, str] = {}
        first = 0
        for batch in _rows.batches(self.widen(rows), self._names):
            end = first + len(batch)
            if offsets is not None and end > len(offsets):
                raise ArgumentError(f"there are more rows than the {len(offsets)} offsets")
            # The library counts rows from the start of the batch, which suits only the first.
            part, bad = self._predictor.run(
                batch, None if offsets is None else offsets[first:end], rule, go_on or first > 0
            )
            for row, reason in sorted(bad):
                reasons[first + row] = reason.decode(errors="replace")
                if not go_on:
                    raise BadRowsError(f"row {first + row}, {reasons[first + row]}")
            parts.append(part)
            first = end
        if offsets is not None and first != len(offsets):
            raise ArgumentError(f"there are {first} rows, but {len(offsets)} offsets")
        if not parts:
            parts.append(self._no_answers())
        answers = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if reasons:
            _report(reasons, on_bad_row)
            if self._recipe.output == "label":
                answers = answers.astype(object)
                answers[list(reasons)] = None
        return self._finish(answers)

    def _no_answers(self) -> Array:
        nothing = _native.Rows.matrix(np.empty((0, len(self._model.column_names()))))
        return self._predictor.run(nothing, None, 0, False)[0]

    def _offsets(self, offset: Any) -> Array:
        width = self._model.width(OUTPUTS["margin"])
        offsets = np.ascontiguousarray(offset, dtype=np.float64)
        if offsets.ndim == 1 and width == 1:
            offsets = offsets[:, None]
        if offsets.shape[1:] != (width,):
            raise ArgumentError(f"offset has the shape {offsets.shape}, not (rows, {width})")
        return offsets

    def _finish(self, answers: Array) -> Any:
        match self._recipe.finish:
            case "split":
                ends = np.cumsum([len(labels) for _, labels in self._model.targets()])
                return np.split(answers, ends[:-1], axis=1)
            case "by_margin":
                margins = self._model.width(OUTPUTS["margin"])
                return answers.reshape(len(answers), margins, answers.shape[1] // margins)
            case "subtract":
                return answers - self._recipe.amount
        return answers


def _example(model: _native.Model, recipe: Recipe) -> Array:
    """An array of the answers' type. For labels it lists them, target after target."""
    if recipe.output == "label":
        model.width(OUTPUTS["label"])  # raises, if the model has no labels
        return np.concatenate(target_labels(model, recipe.dtype))
    if recipe.output == "leaf":
        return np.empty(0, np.int64)
    return np.empty(0, recipe.dtype or (np.float32 if model.scores_are_float32() else np.float64))


def _report(reasons: dict[int, str], on_bad_row: OnBadRow | None) -> None:
    if callable(on_bad_row):
        for row, reason in reasons.items():
            on_bad_row(row, reason)
        return
    row, reason = next(iter(reasons.items()))
    warning = BadRowsWarning(f"rows with no answer: {len(reasons)}. The first: row {row}, {reason}")
    warning.reasons = reasons
    warnings.warn(warning, stacklevel=4)
