"""What a model can be asked beside its predictions."""

import copy
import operator
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from . import _native, _rows
from ._errors import ArgumentError
from ._method import Method
from ._options import UNKNOWN_RULES, Array, OnBadRow, Unknown, choose, positive

_WHEN = {"auto": 0, "always": 1, "never": 2}


class Bounds(NamedTuple):
    """Both have the shape of the output that they limit."""

    lower: Array
    upper: Array


class Queries:
    """The part of Model that does so."""

    n_features_in_: int
    _names: list[str]
    _native: _native.Model
    _stopping = (0, 0.0, 0.0)  # as Predictor.stopping takes them

    def __copy__(self) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        return view

    def _bind_methods(self) -> None:
        raise NotImplementedError

    def _output(self, output: str) -> Method:
        raise NotImplementedError

    def bounds(
        self,
        X: Any,
        ranges: Mapping[str | int, tuple[Any, Any] | None] | None = None,
        *,
        within: Any = None,
        output: Literal["score", "margin"] = "score",
        offset: Any = None,
        unknown: Unknown | None = None,
        on_bad_row: OnBadRow | None = None,
    ) -> Bounds:
        """Limits that hold while some columns lie anywhere in a range, and the rest are as in X.

        Columns go by name, or by position from 0.
        ranges: for a column, (low, high), or None if it is unknown. An end is a number, one for
            each row, or None if it is open.
        within: for a column, how far it may be from its value in X; or one distance for all the
            columns that have no range.
        """
        choose("output", output, {"score": 0, "margin": 0})
        given = [self._range(column, ends, False) for column, ends in (ranges or {}).items()]
        if within is not None and not isinstance(within, Mapping):
            rest = set(range(self.n_features_in_)) - {column for column, *_ in given}
            within = dict.fromkeys(rest, within)
        for column, distance in (within or {}).items():
            given.append(self._range(column, (np.negative(distance), distance), True))

        method = copy.copy(self._output(output))
        method._predictor = method._predictor.bounding(given)
        lengths = {len(low) for _, low, _, _ in given} - {1}
        try:
            pairs = method.run(X, offset, unknown, on_bad_row)
        except IndexError as error:
            raise ArgumentError(str(error)) from None
        if lengths - {len(pairs)}:
            raise ArgumentError(f"there are {len(pairs)} rows, but a range has {max(lengths)} ends")
        return Bounds(*(pairs.T if pairs.shape[1] == 2 else (pairs[:, ::2], pairs[:, 1::2])))

    def explain(
        self,
        row: Any,
        *,
        top: int = 10,
        margin: int | None = None,
        trees: Iterable[int] = (),
        offset: Any = None,
        unknown: Unknown | None = None,
    ) -> str:
        """Why one row gets its prediction, as text to print.

        It draws the `top` contributions to one margin, by default the greatest, and tells the row's
        path through each of `trees`. Both count from 0.
        """
        method = self._output("margin")
        batches = list(islice(filter(len, _rows.batches(method.widen(row), self._names)), 2))
        if len(batches) != 1:
            raise ArgumentError("an explanation is of one row")
        numbers = [operator.index(tree) for tree in trees]
        if min([*numbers, margin or 0]) < 0:
            raise ArgumentError("margins and trees count from 0")
        return method._predictor.explain(
            batches[0],
            None if offset is None else np.array(offset, np.float64, ndmin=2),
            choose("unknown", unknown, UNKNOWN_RULES),
            positive("top", top),
            margin,
            numbers,
        )

    def early_exit(
        self,
        when: Literal["auto", "always", "never"] = "auto",
        *,
        tolerance: float | None = None,
        confidence: float = 0.95,
    ) -> Self:
        """The same open model, with another rule for stopping before the last tree.

        Labels are exact. With a tolerance, an averaging forest may answer from a random sample of
        its trees, that close to the whole forest's answer with probability `confidence`.
        """
        if not (tolerance is None or tolerance > 0) or not 0 < confidence < 1:
            raise ArgumentError("tolerance must be above 0, and confidence between 0 and 1")
        return self._stopping_at((choose("when", when, _WHEN), tolerance or 0.0, confidence))

    def _stopping_at(self, stopping: tuple[int, float, float]) -> Self:
        view = copy.copy(self)
        view._stopping = stopping
        view._bind_methods()
        return view

    def _column(self, column: str | int) -> int:
        if isinstance(column, str):
            for name in column, column.replace(" ", "_"):
                if name in self._names:
                    return self._names.index(name)
        elif 0 <= operator.index(column) < self.n_features_in_:
            return operator.index(column)
        raise ArgumentError(f"the model has no column {column!r}")

    def _range(
        self, column: str | int, ends: tuple[Any, Any] | None, relative: bool
    ) -> tuple[int, Array, Array, bool]:
        try:
            low, high = (None, None) if ends is None else ends
            both = np.broadcast_arrays(
                -np.inf if low is None else low, np.inf if high is None else high
            )
            low, high = (np.array(end, np.float64, ndmin=1) for end in both)
            if low.ndim != 1:
                raise ValueError(f"its ends have {low.ndim} dimensions")
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"the range of {column!r} is not (low, high): {error}") from None
        return self._column(column), low, high, relative
