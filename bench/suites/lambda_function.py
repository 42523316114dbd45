"""The Lambda function on the reference forest, in 128 MB and without io_uring."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from bench import product
from bench.agreement import require_exact
from bench.config import ROOT, Config
from bench.isolation import confinement, evict, memory_cgroup
from bench.report import duration, paragraphs, size, table
from bench.serving.bodies import json_arrays
from bench.serving.lambda_host import Function, unpack
from bench.serving.server import memory_of
from bench.suites import reference
from bench.suites.suite import Suite
from bench.workloads import BATCH_ROWS

_MEGABYTES = 128
_COLD_STARTS = 9
_WARM_ROWS = 500


def _archive(config: Config) -> Path:
    return config.cache / "function.zip"


def _prepare(config: Config) -> None:
    reference.prepare(config)
    command = [ROOT / "tools/lambda/build_zip", "-o", _archive(config), "--built", config.build]
    subprocess.run([sys.executable, *map(str, command)], stdout=sys.stderr, check=True)


def _run(config: Config) -> str:
    forest = reference.forest(config)
    model, rows, answers = product.DEEPWOOD.artifact(forest), forest.rows(), forest.answers()

    def seconds_to_answer(function: Function, part: slice, start: float | None = None) -> float:
        event = json_arrays(rows[part]).body
        start = start or time.perf_counter()
        result = function.invoke(event)
        seconds = time.perf_counter() - start
        if result.kind != "response":
            raise RuntimeError(f"the function failed: {result.payload}")
        require_exact("the function", np.array(result.payload["predictions"]), answers[part])
        return seconds

    with tempfile.TemporaryDirectory() as folder, memory_cgroup(_MEGABYTES << 20) as group:
        task, environment = unpack(_archive(config), Path(folder)), {"DEEPWOOD_MODEL": str(model)}
        cold = []
        for row in range(_COLD_STARTS):
            evict(model)
            with Function(task, environment, _MEGABYTES, group) as function:
                cold.append(seconds_to_answer(function, slice(row, row + 1), time.perf_counter()))
        with Function(task, environment, _MEGABYTES, group) as function:
            warm = [seconds_to_answer(function, slice(row, row + 1)) for row in range(_WARM_ROWS)]
            batch = min(seconds_to_answer(function, slice(BATCH_ROWS)) for _ in range(3))
            peak = memory_of(function.process.pid, "VmHWM")
    figures = [
        ["From starting `bootstrap` to the first answer", duration(median(cold))],
        ["One row after that, median", duration(median(warm))],
        ["One row after that, 99th percentile", duration(float(np.percentile(warm, 99)))],
        [f"{BATCH_ROWS:,} rows in one event", duration(batch)],
        ["Peak RSS", size(peak)],
        ["The model's file", size(model.stat().st_size)],
        ["The zip, with libcurl and no model", size(_archive(config).stat().st_size)],
    ]
    limit = _MEGABYTES << 20 if group else None
    return paragraphs(table(["Measure", "deepwood"], figures), confinement(limit, "The function"))


SUITE = Suite("lambda", "the Lambda function in 128 MB, on a stand-in", _prepare, _run)
