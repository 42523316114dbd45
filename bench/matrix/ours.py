"""deepwood's time in each cell, once its answers there have been checked."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import product
from bench.agreement import DisagreementError, count_differences
from bench.matrix.cells import IN_PROCESS, Cell
from bench.matrix.interfaces import INTERFACES
from bench.matrix.models import CHECKED_ROWS, Model
from bench.matrix.trial import Round
from bench.timing import progress
from bench.workers import in_child

# XGBoost's links and SHAP values are in float32.
_TOLERANCES = {"score": 1e-6, "label": 0.0, "leaf": 0.0, "shap": 1e-4}
# What these need beyond the model: for rows in flight, or for the paths of a tree.
_EXTRA_MEMORY = {"CLI": 1 << 20, "HTTP": 1 << 20, "shap": 2 << 20}


@dataclass(frozen=True)
class Result:
    """For a batch."""

    seconds: float
    reads: float
    bytes_read: float
    kernel: str
    memory: int | None  # the budget
    peak_memory: int


def small_budget(model: Model, cell: Cell) -> int:
    """Twice the least that the model opens in, and a tenth of its file."""
    extra = sum(_EXTRA_MEMORY.get(each, 0) for each in (cell.interface, cell.output))
    return int(2 * model.facts["least_memory"] + model.facts["file_bytes"] // 10 + extra)


def _check(model: Model, cell: Cell, batches: list[Any]) -> None:
    expected: Any = model.expected("score" if cell.output == "label" else cell.output)
    expected = expected.reshape(CHECKED_ROWS, -1)
    if cell.output == "label":
        expected = expected.argmax(axis=1, keepdims=True) if model.width > 1 else expected > 0.5
    answers = np.concatenate([np.asarray(batch).ravel() for batch in batches])
    answers = answers.reshape(-1, expected.shape[1])[:CHECKED_ROWS]
    if count := count_differences(answers, expected[: len(answers)], _TOLERANCES[cell.output]):
        raise DisagreementError(f"{model.name}, {cell.describe()}: {count:,} answers differ")


def time_cell(model: Model, cell: Cell) -> Result:
    interface = INTERFACES[cell.interface]
    memory = None if cell.resident else small_budget(model, cell)
    warm = product.DEEPWOOD.warm_seconds(model) if interface.keeps_model and cell.resident else 0
    with ExitStack() as stack:
        opened = interface.ours(stack, model, cell, memory)
        batches = Round.of(opened.trial, model, cell.rows, warm, cell.interface in IN_PROCESS)
        seconds, before = batches.seconds(), opened.stats()
        _check(model, cell, batches.call())
        after = opened.stats()
    reads, size = (
        (after.get(key, 0) - before.get(key, 0)) / batches.batches
        for key in ("reads", "bytes_read")
    )
    kernel = after.get("kernel", "").partition("/")[0]
    return Result(seconds, reads, size, kernel, memory, after.get("peak_memory", 0))


def _time_each(models: Mapping[str, Model], cells: Sequence[Cell]) -> dict[Cell, Result]:
    return {cell: time_cell(models[cell.name], cell) for cell in cells}


def measure(models: Mapping[str, Model], cells: Sequence[Cell], isa: str) -> dict[Cell, Result]:
    progress(f"timing deepwood in {len(cells)} cells with {isa}")
    return in_child(_time_each, models, cells, environment={"DEEPWOOD_ISA": isa})
