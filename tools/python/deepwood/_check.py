"""Compares a packed model with its original."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _model, _sources
from ._errors import ArgumentError, BadRowsError, Error
from ._interface import METHODS, Recipe
from ._options import Array, Path, positive
from ._sources.source import Choices, Source

# Margins agree to the bit, but a link's exp() differs from one library to the next.
_ULPS = 16


@dataclass(frozen=True)
class Difference:
    """One output on which the two disagree."""

    rows: str  # "X" or "probes"
    output: str  # a method's name, "margin" or "leaf"
    count: int  # of the rows that differ
    detail: str  # the first of them, with both answers

    def __str__(self) -> str:
        return f"{self.output} differs on {self.count} rows of {self.rows}: {self.detail}"


@dataclass
class Report:
    """What `check` found. It is true if the two models agree."""

    rows: int = 0  # of X
    probes: int = 0
    outputs: list[str] = field(default_factory=list)  # what was compared
    largest_error: float = 0.0  # the greatest absolute difference between two scores or margins
    differences: list[Difference] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "agree" if self.ok else "DISAGREE"
        summary = (
            f"The models {verdict} on {self.rows} rows and {self.probes} probes. "
            f"Compared: {', '.join(self.outputs)}. Largest error: {self.largest_error:.3g}."
        )
        return "\n".join([summary, *map(str, self.differences)])


def check(
    original: Any, model: _model.Model | Path, X: Any = None, *, probes: int = 2000
) -> Report:
    """Compares a fitted object with a packed model, on the rows `X` and on generated probes.

    Labels and leaves must be equal, and scores and margins equal to their last few bits.
    """
    if not isinstance(model, _model.Model):
        model = _model.open(model)
    options = model._interface
    choices = Choices(options.iterations, options.missing, options.unknown)
    source = _sources.recognise(original, choices)
    report = Report(probes=positive("probes", probes))
    # A model that was packed from a file answers as a booster, whatever its original is.
    recipes = {} if model._stored else source.interface().methods
    if X is not None:
        expected = answers(source, _without_marker(X, options.missing))
        report.rows = len(_flatten(expected["predict"]))
        compare(report, "X", X, expected, model, recipes)
    rows = make_probes(source, probes, X)
    report.probes = 0 if rows is None else probes
    compare(report, "probes", rows, answers(source, rows), model, recipes)
    return report


def make_probes(source: Source, count: int, like: Any = None) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return source.probes(count, like)


def answers(source: Source, rows: Any) -> dict[str, Any]:
    # Probes have no column names, which scikit-learn remarks on, and may overflow a link.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return source.answers(rows)


def compare(
    report: Report,
    title: str,
    rows: Any,
    expected: Mapping[str, Any],
    model: _model.Model,
    recipes: Mapping[str, Recipe],
    roundings: int = 0,
) -> None:
    """Adds to `report` how `model` differs from `expected`, which rounded that many times more."""
    for name, theirs in expected.items():
        if name not in report.outputs:
            report.outputs.append(name)
        want = _flatten(theirs)
        try:
            ours = _answer(model, name, recipes, rows)
        except (AttributeError, Error, ValueError) as error:
            if isinstance(error, Error) and not isinstance(error, BadRowsError | ArgumentError):
                raise
            report.differences.append(Difference(title, name, len(want), str(error)))
            continue
        got = _flatten(ours)
        if got.shape != want.shape or (name in METHODS and _form(ours) != _form(theirs)):
            detail = f"the original gives {_form(theirs)}, and deepwood {_form(ours)}"
            report.differences.append(Difference(title, name, len(want), detail))
            continue
        agree = want == got
        if want.dtype.kind == got.dtype.kind == "f":
            finite = np.isfinite(want) & np.isfinite(got)
            error_size = np.abs(np.subtract(want, got, out=np.zeros(want.shape), where=finite))
            scale = np.abs(want).max(where=finite, initial=0)
            share = (_ULPS + roundings) * float(np.finfo(want.dtype).eps)
            allowed = max(share, model._interface.tolerance) * scale
            agree |= (finite & (error_size <= allowed)) | (np.isnan(want) & np.isnan(got))
            report.largest_error = max(report.largest_error, float(error_size.max(initial=0)))
        if len(differing := np.flatnonzero(~agree.all(axis=1))):
            row = differing[0]
            column = np.argmin(agree[row])
            detail = (
                f"in row {row}, column {column}, the original gives "
                f"{want.item(row, column)!r}, and deepwood {got.item(row, column)!r}"
            )
            report.differences.append(Difference(title, name, len(differing), detail))


def _answer(model: _model.Model, name: Any, recipes: Mapping[str, Recipe], rows: Any) -> Any:
    if name in recipes:
        return model._bind(recipes[name]).run(rows, None, None, None)
    return getattr(model, name)(rows) if name in METHODS else model.predict(rows, output=name)


def _without_marker(rows: Any, marker: float | None) -> Any:
    """The rows as the original has to see them, since it does not know the marker."""
    if marker is None:
        return rows
    if hasattr(rows, "mask") and hasattr(rows, "columns"):
        # A trained category stays itself, even if it is the marker.
        return rows.apply(lambda c: c if c.dtype.name == "category" else c.mask(c == marker))
    if hasattr(rows, "tocsr"):
        rows = rows.tocsr().astype(np.promote_types(rows.dtype, np.float32))
        rows.data[rows.data == marker] = np.nan
        return rows
    return np.where(np.asarray(rows) == marker, np.nan, rows)


def _flatten(answer: Any) -> Array:
    """A row for each row, whatever the framework's arrangement."""
    array = np.hstack(answer) if isinstance(answer, list) else np.asarray(answer)
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def _form(answer: Any) -> str:
    if isinstance(answer, list):
        return f"[{', '.join(map(_form, answer))}]"
    return f"{answer.dtype} of shape {answer.shape}"
