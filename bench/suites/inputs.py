"""What it costs to take rows from a data frame or a CSV file."""

from functools import partial
from typing import Any

import numpy as np

from bench import product, records, workloads
from bench.agreement import require_exact
from bench.config import Config
from bench.datasets import SOURCES
from bench.report import VERDICT, Target, duration, figure, size, table
from bench.suites.suite import Suite
from bench.timing import best_seconds
from bench.workloads import Workload

_ROWS = 2 * workloads.BATCH_ROWS
_CSV_BYTES = 100_000_000
# The fastest models, on which the cost of input shows most.
_FRAME_RECIPES = ("xgb6", "lgb31")


def _frame(workload: Workload) -> Any:
    """With the types that pandas.read_csv would give: int64 and float64."""
    import pandas as pd

    rows = workload.rows(_ROWS)
    columns = (column.astype(np.int64 if (column % 1 == 0).all() else float) for column in rows.T)
    return pd.DataFrame(dict(enumerate(columns)))


def _prepare_frames(config: Config) -> None:
    for workload in workloads.select(config, *_FRAME_RECIPES):
        product.prepare(workload)


def _run_frames(config: Config) -> str:
    rows = []
    for workload in workloads.select(config, *_FRAME_RECIPES):
        model, seconds = product.DEEPWOOD.open(workload), []
        for data in (workload.rows(_ROWS), _frame(workload)):
            seconds.append(best_seconds(partial(model.predict, data), runs=10, seconds=0.3) / _ROWS)
            require_exact(workload.name, model.predict(data), workload.answers(_ROWS))
        verdict = Target(most=1.5).judge(seconds[1] / seconds[0])
        rows.append([workload.title, *map(duration, seconds), *verdict])
    return table(["Model", "NumPy, for a row", "pandas, for a row", *VERDICT], rows)


def _prepare_csv(config: Config) -> None:
    for workload in workloads.select(config, "small"):
        product.prepare(workload)
        path = workload.file("csv")
        if records.read(path):
            continue
        frame = _frame(workload)
        # Back to float32, which prints as briefly as the data set's own file does.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(float), np.float32))
        lines = frame.to_csv(header=False, index=False)
        copies = -(-_CSV_BYTES // len(lines))
        path.write_text(",".join(SOURCES[workload.dataset].features) + "\n" + lines * copies)
        records.write(path, {"copies": copies})


def _run_csv(config: Config) -> str:
    rows = []
    for workload in workloads.select(config, "small"):
        path, model = workload.file("csv"), product.DEEPWOOD.artifact(workload)
        # LightGBM compares in float64, so the answers are those for the digits as printed.
        printed = workload.rows(_ROWS).astype(str).astype(float)
        expected = np.tile(workload.load().predict(printed), records.read(path)["copies"])
        runs = (product.predict_file(config, model, path, expected) for _ in range(3))
        best, length = min(runs, key=lambda run: run.seconds), path.stat().st_size
        times = map(duration, (best.seconds, product.stats(best)["seconds"]))
        verdict = Target(300, unit=" MB/s").judge(length / best.seconds / 1e6)
        rows.append([workload.dataset, size(length), figure(len(expected)), *times, *verdict])
    header = ["Data", "File", "Rows", "Start to exit", "Of which scoring", "Rate", *VERDICT[1:]]
    return table(header, rows)


FRAME = Suite("frame", "a pandas DataFrame against a NumPy array", _prepare_frames, _run_frames)
CSV = Suite("csv", "CSV input through the command line", _prepare_csv, _run_csv)
