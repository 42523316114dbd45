"""The SQLite extension in a new sqlite3 shell, against a new Python process."""

import contextlib
import json
import pickle
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from bench import product, records
from bench.config import ROOT, Config
from bench.report import VERDICT, Target, duration, table
from bench.sql import common
from bench.suites.suite import Suite
from bench.workloads import Workload


def _select(config: Config) -> list[Workload]:
    return common.select(config, ("xgb6", "catboost"))


def _database(config: Config) -> Path:
    return config.cache / "flights.sqlite"


def _prepare(config: Config) -> None:
    common.prepare(config)
    path = _database(config)
    if not common.select(config) or records.read(path):
        return
    records.discard(path)
    names = common.names(config)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for count in common.COUNTS:
            database.execute(f"CREATE TABLE t{count} ({' NUMERIC, '.join(names)} NUMERIC)")
            insert = f"INSERT INTO t{count} VALUES ({', '.join('?' * len(names))})"
            database.executemany(insert, common.rows(config, count).tolist())
    records.write(path, {"rows": sum(common.COUNTS)})


def _shell(config: Config, *commands: str) -> tuple[float, list[str]]:
    """The fastest run's seconds, from start to exit, and its lines."""
    command = ["sqlite3", "-init", "/dev/null", "-bail", str(_database(config)), *commands]
    runs: list[tuple[float, list[str]]] = []
    while sum(seconds for seconds, _ in runs) < 0.1:
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        runs.append((time.perf_counter() - start, done.stdout.splitlines()))
    return min(runs)


def _external(workload: Workload, count: int) -> tuple[float, list[float]]:
    """The sum of the answers, and the seconds of each stage."""
    job = pickle.dumps((workload, _database(workload.config), f"t{count}"))
    command = [sys.executable, "-m", "bench.sql.external"]
    start = time.perf_counter()
    done = subprocess.run(command, input=job, cwd=ROOT, stdout=subprocess.PIPE, check=True)
    whole = time.perf_counter() - start
    total, *stages = json.loads(done.stdout)
    return total, [whole - sum(stages), *stages, whole]


def _compare(workload: Workload, count: int) -> list[list[str]]:
    config = workload.config
    model = "'" + str(product.DEEPWOOD.artifact(workload)).replace("'", "''") + "'"
    load = [f'.load "{config.library("deepwood_sqlite")}"', "SELECT deepwood_config('threads', 1)"]
    start, _ = _shell(config, *load)
    opened, _ = _shell(config, *load, f"SELECT deepwood_open({model})")
    columns = ", ".join(common.names(config))
    queries = {
        "predict": f"SELECT sum(deepwood_predict({model}, {columns})) FROM t{count}",
        "batch": f"SELECT sum(score) FROM deepwood_batch({model}, 'SELECT rowid, * FROM t{count}')",
    }
    runs = (_external(workload, count) for _ in range(2 if count == 1 else 1))
    expected, theirs = min(runs, key=lambda run: run[1][-1])
    lines = [[workload.recipe.title, f"{count:,}", "Python", *map(duration, theirs)]]
    for form, query in queries.items():
        if form == "batch" and count == 1:
            continue
        whole, printed = _shell(config, *load, query, f"SELECT deepwood_stats({model})")
        common.require_same_sum(f"SQLite, {workload.name}", float(printed[-2]), expected)
        score = json.loads(printed[-1])["seconds"]
        stages = [start, opened - start, whole - opened - score, score, whole]
        verdict = Target(50 if count == 1 else None).judge(theirs[-1] / whole)
        lines.append(["", "", f"`deepwood_{form}`", *map(common.stage, stages), *verdict])
    return lines


def _run(config: Config) -> str:
    header = ["Model", "Rows", "Scored by", "Start", "Open", "Read rows", "Score", "Whole"]
    pairs = [(workload, count) for workload in _select(config) for count in common.COUNTS]
    return table([*header, *VERDICT], [line for pair in pairs for line in _compare(*pair)])


SUITE = Suite("sqlite", "the SQLite extension against a Python process", _prepare, _run)
