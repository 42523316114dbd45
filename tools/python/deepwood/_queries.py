"""What a model can be asked beside its predictions."""

import copy
import operator
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._errors import ArgumentError
from ._method import Method
from ._options import Array, OnBadRow, Unknown, choose


class Bounds(NamedTuple):
    """Both have the shape of the output that they limit."""

    lower: Array
    upper: Array


class Queries:
    """The part of Model that does so."""

    n_features_in_: int
    _names: list[str]
    _native: _native.Model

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
