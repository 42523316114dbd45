"""What more rows, trees, features and threads cost."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from bench import product
from bench.config import Config
from bench.matrix import models
from bench.matrix.cells import ROWS, Cell
from bench.matrix.models import Model
from bench.matrix.ours import Result
from bench.matrix.trial import Round, calling
from bench.peers.peer import Scorer
from bench.report import VERDICT, Target, duration, table

_COLUMNS = (50, 500, 5000)
_MANY_TREES = "diamonds-lgb10000"
_BATCH = 10_000


def prepare(config: Config) -> None:
    for columns in _COLUMNS:
        models.with_columns(config, columns).prepare()


def _seconds(model: Model, path: Path, rows: int) -> float:
    opened = product.package(model.config).open(path, threads=1)
    warm = product.DEEPWOOD.warm_seconds(model)
    return Round.of(calling(Scorer(opened.predict)), model, rows, warm).seconds()


def _series(every: Mapping[str, Model], config: Config) -> Iterator[tuple[str, dict[int, float]]]:
    wide = {columns: models.with_columns(config, columns) for columns in _COLUMNS}
    narrow = wide[_COLUMNS[0]]
    sizes = (_BATCH, 10 * _BATCH, 100 * _BATCH)
    yield "Rows", {rows: _seconds(narrow, narrow.packed("blockset"), rows) for rows in sizes}
    for rows in (1, _BATCH):
        each = f"{rows:,} row{'s' * (rows > 1)}"
        times = {n: _seconds(model, model.packed("blockset"), rows) for n, model in wide.items()}
        yield f"Features, {each}", times
        if model := every.get(_MANY_TREES):
            path, times = model.file("shortened.wood"), {}
            for trees in (100, 1000, 10_000):
                product.package(config).pack(model.model_file, path, iterations=trees)
                times[trees] = _seconds(model, path, rows)
            yield f"Trees, {each}", times


def tenfold(every: Mapping[str, Model], config: Config) -> str:
    lines = []
    for title, times in _series(every, config):
        steepest = max(after / before for before, after in pairwise(times.values()))
        steps = [f"{count:,}: {duration(seconds)}" for count, seconds in times.items()]
        lines.append([title, *steps, *Target(most=12).judge(steepest)])
    return table(["Ten times the", "From", "To", "And to", *VERDICT], lines)


def large_batches(planned: list[Cell]) -> dict[Cell, Cell]:
    """Each model's largest batch from Python, on one thread and on two."""
    plain = (cell for cell in planned if cell == Cell(cell.name, rows=cell.rows))
    largest = {cell.name: cell for cell in sorted(plain, key=lambda cell: ROWS.index(cell.rows))}
    return {cell: replace(cell, threads=2) for cell in largest.values()}


def threads(
    every: Mapping[str, Model], pairs: Mapping[Cell, Cell], ours: Mapping[Cell, Result]
) -> str:
    gains = {one: ours[one].seconds / ours[two].seconds for one, two in pairs.items()}
    order = sorted(gains, key=gains.__getitem__)
    picks = {"Least": order[0], "Median": order[len(order) // 2], "Most": order[-1]}
    lines = (
        [title, every[cell.name].title, cell.describe(), *Target(1.8).judge(gains[cell])]
        for title, cell in picks.items()
    )
    return table(["Gain from a second thread", "Model", "Call", *VERDICT], lines)
