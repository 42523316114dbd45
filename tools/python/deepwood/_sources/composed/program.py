"""Writes a head: steps that work in place on a row, which starts as the members' outputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Columns(NamedTuple):
    """Places in the row. They belong to whoever asked for them, who may overwrite them."""

    places: list[int]
    float32: bool = False

    def pick(self, position: int) -> "Columns":
        return self._replace(places=[self.places[position]])


def joined(parts: Sequence[Columns]) -> Columns:
    places = [place for part in parts for place in part.places]
    return Columns(places, all(part.float32 for part in parts))


class Program:
    def __init__(self, width: int) -> None:
        self._width = width
        self.steps: list[dict[str, Any]] = []
        self.linked: set[int] = set()  # the members whose scores it reads, and not their margins

    def _add(self, op: str, columns: Columns, arguments: Sequence[float] = ()) -> None:
        self.steps.append(
            {
                "op": op,
                "arguments": [float(argument) for argument in arguments],
                "first": columns.places[0],
                "count": len(columns.places),
                "in_float32": columns.float32,
            }
        )

    def copy(self, columns: Columns) -> Columns:
        made = columns._replace(places=list(range(self._width, self._width + len(columns.places))))
        self._width += len(made.places)
        self._add("copy", made, columns.places)
        return made

    def _in_a_run(self, columns: Columns) -> Columns:
        first, count = columns.places[0], len(columns.places)
        return (
            columns if columns.places == list(range(first, first + count)) else self.copy(columns)
        )

    def apply(
        self, op: str, columns: Columns, *arguments: float, float32: bool | None = None
    ) -> Columns:
        """Computes in the columns' type, unless `float32` says which."""
        columns = self._in_a_run(columns if float32 is None else columns._replace(float32=float32))
        self._add(op, columns, arguments)
        return columns

    def complement(self, chances: Columns) -> Columns:
        """1 - p, in new columns."""
        return self.apply("add", self.apply("multiply", self.copy(chances), -1), 1)

    def zero(self, finite: Columns) -> Columns:
        return self.apply("multiply", self.copy(finite), 0)

    def mean(self, parts: Sequence[Columns], weights: Any = None) -> Columns:
        """As numpy.average."""
        float32 = weights is None and all(part.float32 for part in parts)
        parts = [part._replace(float32=float32) for part in parts]
        if weights is not None:
            parts = [self.apply("multiply", p, w) for p, w in zip(parts, weights, strict=True)]
        total = parts[0]
        for part in parts[1:]:
            total = self.apply("add_column", total, *part.places)
        divisor = len(parts) if weights is None else float(sum(map(float, weights)))
        return total if divisor == 1 else self.apply("divide", total, divisor)

    def finish(self, columns: Columns) -> None:
        """Leaves the row with only these columns."""
        if columns.places != list(range(self._width)):
            self.apply("keep", columns)
