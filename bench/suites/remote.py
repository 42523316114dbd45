"""The diamonds forest, from a server that answers every request 20 ms late."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from bench import product
from bench.agreement import require_exact
from bench.config import Config
from bench.far_server import FarServer
from bench.layout_forests import FORESTS
from bench.report import Target, duration, figure, paragraphs, table
from bench.suites.suite import Suite

_DELAY = 0.02
_STARTS = 21
_BATCHES = 100, 1000
_LAYOUTS = {"trex": "T-REX", "blockset": "BLOCKSET"}
_DIAMONDS = next(forest for forest in FORESTS if forest.name == "diamonds")


@dataclass(frozen=True)
class _Cost:
    seconds: float
    rounds: int
    requests: int
    percent: float  # of the file


def _prepare(config: Config) -> None:
    if config.data is not None:
        _DIAMONDS.prepare(config)
        for layout in _LAYOUTS:
            _DIAMONDS.packed(config, layout)


def _measure(server: FarServer, work: Callable[[], object]) -> _Cost:
    server.take_log()
    start = time.perf_counter()
    work()
    seconds, log = time.perf_counter() - start, server.take_log()
    rounds = max((served.round for served in log), default=0)
    return _Cost(seconds, rounds, len(log), 100 * sum(served.size for served in log) / server.size)


def _new_process(config: Config, server: FarServer, rows: slice) -> _Cost:
    source, answers = config.cache / "rows.npy", config.cache / "answers.npy"
    np.save(source, _DIAMONDS.rows(config)[rows])
    command = [
        str(config.program("deepwood")),
        "predict",
        server.url,
        str(source),
        "-o",
        str(answers),
    ]
    cost = _measure(server, partial(subprocess.run, command, check=True))
    require_exact("deepwood predict", np.load(answers), _DIAMONDS.answers(config)[rows])
    return cost


def _next_row(config: Config, server: FarServer, model: Any, row: int) -> _Cost:
    rows, answers = _DIAMONDS.rows(config)[row : row + 1], _DIAMONDS.answers(config)[row : row + 1]
    return _measure(server, lambda: require_exact("deepwood", model.predict(rows), answers))


def _cells(costs: list[_Cost]) -> list[str]:
    return [
        duration(median(cost.seconds for cost in costs)),
        f"{median(cost.rounds for cost in costs):g}",
        f"{median(cost.requests for cost in costs):g}",
        f"{figure(median(cost.percent for cost in costs))}%",
    ]


def _run(config: Config) -> str:
    if config.data is None:
        return "Skipped: it needs `diamonds.csv.gz`, in the folder that `--data` names."
    lines, firsts = [], {}
    for layout, title in _LAYOUTS.items():
        with closing(FarServer(_DIAMONDS.packed(config, layout), _DELAY)) as server:
            first = [_new_process(config, server, slice(row, row + 1)) for row in range(_STARTS)]
            model = product.package(config).open(server.url)
            later = [_next_row(config, server, model, row) for row in range(2 * _STARTS)]
            firsts[layout] = first
            lines += [
                [f"{title}, {figure(server.size / 1e6)} MB", "First row", *_cells(first)],
                ["", "A later row", *_cells(later[_STARTS:])],
            ]
            for count in _BATCHES:
                batch = [_new_process(config, server, slice(count)) for _ in range(3)]
                lines.append(["", f"{count:,} rows", *_cells(batch)])
    rounds = max(cost.rounds for cost in firsts["trex"])
    percent = max(cost.percent for cost in firsts["trex"])
    targets = [
        ["Rounds", str(rounds), *Target(most=4, unit="").judge(rounds)[1:]],
        ["Share of the file", *Target(most=5, unit="%").judge(percent)],
    ]
    return paragraphs(
        table(["Layout", "Job", "Time", "Rounds", "Requests", "Share of the file"], lines),
        table([f"First row from T-REX, worst of {_STARTS}", "Figure", "Target", "Result"], targets),
    )


SUITE = Suite("remote", "predictions over HTTP, with 20 ms added to each request", _prepare, _run)
