"""deepwood.duckdb against the framework's own predictor in an Arrow UDF."""

import time
from collections.abc import Callable
from typing import Any

from bench import product
from bench.config import Config
from bench.report import VERDICT, Target, duration, table
from bench.sql import common
from bench.suites.suite import Suite
from bench.workloads import Workload

# Makes the function f, and gives a way to ask how long it has spent scoring.
Register = Callable[[Any, Workload], Callable[[], float]]


def _ours(connection: Any, workload: Workload) -> Callable[[], float]:
    path = product.DEEPWOOD.artifact(workload)
    model = product.package(workload.config).duckdb.register(connection, "f", path)
    return lambda: float(model.stats()["seconds"])


def _theirs(connection: Any, workload: Workload) -> Callable[[], float]:
    predict, spent = common.arrow_predictor(workload), []

    def score(*columns):  # type: ignore[no-untyped-def]  # DuckDB interprets annotations
        start = time.perf_counter()
        answers = predict(*columns)
        spent.append(time.perf_counter() - start)
        return answers

    connection.create_function(
        "f", score, return_type="DOUBLE", type="arrow", null_handling="special"
    )
    return lambda: sum(spent)


def _measure(connection: Any, workload: Workload, count: int, register: Register) -> list[float]:
    """The fastest run's seconds in all, opening and scoring, and the sum of its answers."""
    runs: list[list[float]] = []
    while sum(run[0] for run in runs) < 0.3:
        start = time.perf_counter()
        scoring = register(connection, workload)
        opening = time.perf_counter() - start
        [(total,)] = connection.sql(f"SELECT sum(f(*COLUMNS(*))) FROM t{count}").fetchall()
        runs.append([time.perf_counter() - start, opening, scoring(), total])
        connection.remove_function("f")
    return min(runs)


def _compare(connection: Any, workload: Workload, count: int) -> list[list[str]]:
    theirs, ours = (_measure(connection, workload, count, each) for each in (_theirs, _ours))
    common.require_same_sum(f"DuckDB, {workload.name}", ours[-1], theirs[-1])
    stages = [
        list(map(duration, (opening, whole - opening - scoring, scoring, whole)))
        for whole, opening, scoring, _ in (theirs, ours)
    ]
    verdict = Target(5 if count == common.COUNTS[-1] else None).judge(theirs[0] / ours[0])
    return [
        [workload.recipe.title, f"{count:,}", "its framework", *stages[0]],
        ["", "", "deepwood", *stages[1], *verdict],
    ]


def _run(config: Config) -> str:
    import duckdb

    lines = []
    with duckdb.connect(config={"threads": 1}) as connection:
        for count in common.COUNTS if common.select(config) else ():
            connection.from_arrow(common.arrow_table(config, count)).create(f"t{count}")
        for workload in common.select(config):
            # Imports are not timed.
            for register in _theirs, _ours:
                register(connection, workload)
                connection.remove_function("f")
            for count in common.COUNTS:
                lines += _compare(connection, workload, count)
    header = ["Model", "Rows", "Scored by", "Open", "Scan and hand-over", "Score", "Whole"]
    return table([*header, *VERDICT], lines)


SUITE = Suite("duckdb", "a DuckDB function against the framework's own", common.prepare, _run)
