"""Which combinations are timed."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import combinations, product

from bench.matrix.models import SOURCES, Model
from bench.records import Record

INTERFACES = ("CLI", "C", "Python", "HTTP", "SQLite", "DuckDB")
ROWS = (1, 16, 256, 10_000, 1_000_000)
OUTPUTS = ("score", "label", "leaf", "shap")
IN_PROCESS = ("C", "Python")
_SQL = ("SQLite", "DuckDB")
_MOST_NUMBERS = 100_000_000
_MOST_SQL_NUMBERS = 10_000_000
_MOST_SQL_COLUMNS = 100


@dataclass(frozen=True)
class Cell:
    name: str  # the model's
    interface: str = "Python"
    rows: int = 1
    threads: int = 1
    resident: bool = True
    output: str = "score"
    source: str = "blockset"

    def describe(self) -> str:
        parts = [self.interface, f"{self.rows:,} row{'s' * (self.rows > 1)}"]
        parts += ["2 threads"] * (self.threads > 1) + [self.output] * (self.output != "score")
        return ", ".join(parts + [self.source] * (self.source != "blockset"))

    def bind(self, model: Model) -> Model:
        """As a peer takes it. A peer is not charged for turning scores into labels."""
        output = "score" if self.output == "label" else self.output
        return replace(model, threads=self.threads, output=output)


def _numbers(cell: Cell, facts: Record) -> int:
    """In its rows and, where they are wide, its answers."""
    widths = {"leaf": facts["trees"], "shap": facts["margins"] * facts["columns"]}
    return int(cell.rows * (facts["columns"] + widths.get(cell.output, 0)))


def _exists(cell: Cell, model: Model, facts: Record) -> bool:
    if cell.output not in facts["outputs"]:
        return False
    if cell.interface in IN_PROCESS:
        return True
    if model.recipe.sparse or (cell.interface == "HTTP" and cell.output == "shap"):
        return False
    if cell.interface in _SQL:
        single = cell.output == "label" or (cell.output == "score" and facts["scores"] == 1)
        fits = facts["columns"] <= _MOST_SQL_COLUMNS and not facts["takes_names"]
        return single and fits and cell.resident  # a query has no reads to hold against fio
    # A request is charged to the budget.
    return cell.resident or cell.interface == "CLI" or _numbers(cell, facts) < 5000


def _is_affordable(cell: Cell, facts: Record) -> bool:
    """Whether it takes each engine no more than some seconds, and under a gigabyte."""
    if _numbers(cell, facts) > (_MOST_SQL_NUMBERS if cell.interface in _SQL else _MOST_NUMBERS):
        return False
    quick = cell.resident and cell.interface in IN_PROCESS
    if cell.output == "shap":
        return bool(cell.rows * facts["splits"] <= (2e8 if quick else 2e7))
    return bool(cell.rows * facts["trees"] <= (1e10 if quick else 2e8))


def _possible(model: Model) -> Iterator[Cell]:
    facts = model.facts
    for values in product(INTERFACES, ROWS, (1, 2), (True, False), OUTPUTS, SOURCES):
        cell = Cell(model.name, *values)
        if _exists(cell, model, facts) and _is_affordable(cell, facts):
            yield cell


def _pairs(cell: Cell) -> frozenset[object]:
    return frozenset(combinations(enumerate(astuple(cell)), 2))


def cover(possible: Sequence[Cell], chosen: Sequence[Cell]) -> list[Cell]:
    """Adds cells until any two values that can meet do so in one."""
    cells = list(chosen)
    covered = frozenset().union(*map(_pairs, cells))
    shuffled = random.Random(0).sample(possible, len(possible))
    lacking = {cell: _pairs(cell) - covered for cell in shuffled}
    while lacking := {cell: pairs for cell, pairs in lacking.items() if pairs}:
        cells.append(max(lacking, key=lambda cell: len(lacking[cell])))
        new = lacking[cells[-1]]
        lacking = {cell: pairs - new for cell, pairs in lacking.items()}
    return cells


def plan(models: Sequence[Model]) -> list[Cell]:
    """Each model at each size from Python and a row at a time from C, and the rest pairwise."""
    possible = [cell for model in models for cell in _possible(model)]
    plain = (c for c in possible if c in (Cell(c.name, rows=c.rows), Cell(c.name, "C")))
    return cover(possible, list(plain))
