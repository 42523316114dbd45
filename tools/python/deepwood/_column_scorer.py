"""Arrow columns in, one Arrow column out: what the DuckDB and Spark functions are made of."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from . import _interface, _native
from ._errors import ArgumentError, BadRowsError
from ._model import Model
from ._options import OUTPUTS, UNKNOWN_RULES, Array, Output, Unknown, choose

Answer: TypeAlias = Output | Literal["probability"]
BadRowRule: TypeAlias = Literal["error", "null"]

_ANSWERS = OUTPUTS | {"probability": OUTPUTS["score"]}
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType


class ColumnScorer:
    """Threads may share it. `type` is the Arrow type of its answers."""

    def __init__(
        self,
        model: Model,
        output: Answer,
        label: object,
        unknown: Unknown | None,
        on_bad_row: BadRowRule,
    ) -> None:
        source = choose("output", output, _ANSWERS)
        self._unknown = choose("unknown", unknown, UNKNOWN_RULES)
        self._go_on = choose("on_bad_row", on_bad_row, {"error": 0, "null": 1})
        if label is not None and output != "probability":
            raise ArgumentError('a label goes only with output="probability"')
        native = model._native
        self._columns = model.n_features_in_
        self._is_probability = output == "probability"
        self._labels = self._place = None
        width, complement = native.width(source), False
        like: Array = np.empty(0, np.float32 if native.scores_are_float32() else np.float64)
        if output == "label":
            self._labels = pa.array(np.concatenate(_interface.target_labels(native)))
            like = np.arange(len(self._labels))
        elif output == "leaf":
            like = np.empty(0, np.int64)
        elif output == "probability":
            complement = _needs_complement(native)
            self._place = None if label is None else _place_of(native, label)
            width = 1 if label is not None else 2 if complement else width
        predictor = _native.Predictor(native, source, like, False, complement)
        self._predictor = predictor.stopping(*model._stopping)
        self._is_list = width > 1 or output in ("leaf", "per-tree")
        item = pa.from_numpy_dtype(like.dtype) if self._labels is None else self._labels.type
        self.type = pa.list_(item) if self._is_list else item

    def __call__(self, columns: Sequence[Any], names: Sequence[str] | None = None) -> Any:
        """Without names, the columns match by position, unless the only one is a struct or list."""
        columns = [_whole(column) for column in columns]
        count = len(columns[0])
        if names is None and len(columns) == 1:
            if isinstance(columns[0].type, _LISTS):
                return self._score_lists(columns[0])
            if isinstance(columns[0].type, pa.StructType):
                names, columns = [field.name for field in columns[0].type], columns[0].flatten()
        views = [
            (name, _readable(column).__arrow_c_array__(), None, None)
            for name, column in zip(names or [""] * len(columns), columns, strict=True)
        ]
        return self._score(_native.Rows.table(count, list(views)))

    def _score_lists(self, lists: Any) -> Any:
        import pyarrow.compute as pc

        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        fits = lengths == self._columns
        if not fits.all():
            if not self._go_on:
                raise BadRowsError(
                    f"a row is a list of {lengths[~fits][0]} values, "
                    f"but the model takes {self._columns}"
                )
            places = pa.array(np.cumsum(fits) - 1, mask=~fits)
            return self._score_lists(lists.filter(fits)).take(places)
        values = _readable(lists.flatten())
        if not pa.types.is_floating(values.type):
            values = values.cast(pa.float64())
        matrix = values.to_numpy(zero_copy_only=False).reshape(len(lists), self._columns)
        return self._score(_native.Rows.matrix(matrix))

    def _score(self, rows: _native.Rows) -> Any:
        # A row's number within a batch would tell the user nothing, so only the reason is raised.
        answers, bad = self._predictor.run(rows, None, self._unknown, True)
        if bad and not self._go_on:
            raise BadRowsError(min(bad)[1].decode(errors="replace"))
        # Some classifiers have no link. A sum of probabilities may still round a little past 1.
        if self._is_probability and (np.abs(answers - 0.5) > 0.5001).any():
            raise ArgumentError("the model's scores are not probabilities: one is outside 0 to 1")
        mask = None
        if bad:
            mask = np.zeros(len(answers), bool)
            mask[[row for row, _ in bad]] = True
        cells = answers.ravel() if self._place is None else answers[:, self._place]
        values = pa.array(cells, mask=None if self._is_list else mask)
        if self._labels is not None:
            values = self._labels.take(values)
        if not self._is_list:
            return values
        starts = pa.array(np.arange(len(answers) + 1) * answers.shape[1], pa.int32())
        return pa.ListArray.from_arrays(starts, values, mask=pa.array(mask) if bad else None)


def _needs_complement(model: _native.Model) -> bool:
    """Whether the score is only the second label's probability, and not one for each label."""
    counts = [len(labels) for _, labels in model.targets()]
    scores = model.width(OUTPUTS["score"])
    if counts == [2] and scores == model.width(OUTPUTS["margin"]) == 1:
        return True
    if counts != [scores]:
        raise ArgumentError(
            "the model does not give a probability for each label of one target; ask for its scores"
        )
    return False


def _place_of(model: _native.Model, label: object) -> int:
    labels: list[object] = _interface.target_labels(model)[0].tolist()
    if label not in labels:
        more = " and more" if len(labels) > 10 else ""
        raise ArgumentError(f"the model has no label {label!r}; it has {labels[:10]}{more}")
    return labels.index(label)


def _whole(column: Any) -> Any:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _readable(column: Any) -> Any:
    """A decimal becomes what its digits mean in a CSV file, which Arrow's own cast can miss."""
    kind = column.type
    if not pa.types.is_decimal(kind):
        return column
    if isinstance(kind, pa.Decimal128Type) and 0 <= kind.scale <= 22 and len(column):
        halves = np.frombuffer(column.buffers()[1], np.int64, 2 * len(column), 16 * column.offset)
        low, high = halves[::2], halves[1::2]
        numbers = low.astype(np.float64)
        exact = (high == low >> 63) & (np.abs(numbers) < 2.0**53)
        nulls = column.is_null().to_numpy(zero_copy_only=False) if column.null_count else None
        if (exact if nulls is None else exact | nulls).all():
            # Both operands are exact, so the quotient is the nearest double.
            return pa.array(numbers / float(10**kind.scale), mask=nulls)
    return column.cast(pa.string())
