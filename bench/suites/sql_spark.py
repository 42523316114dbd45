"""deepwood.spark against the framework's own predictor in an Arrow UDF."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench import product
from bench.config import ROOT, Config
from bench.report import VERDICT, Target, duration, paragraphs, table
from bench.sql import common
from bench.sql.spark_cluster import EXECUTORS, cluster
from bench.suites.suite import Suite
from bench.workloads import Workload

# Adds the column "prediction".
Scorer = Callable[[Any], Any]

# Until the JVMs have compiled Spark's own code, they take several times as long.
_WARM_ROUNDS = 12


def _scan(frame: Any) -> Any:
    return frame.selectExpr(" + ".join(frame.columns) + " AS prediction")


def _with_udf(function: Any, kind: str, frame: Any) -> Any:
    from pyspark.sql import functions

    udf = functions.arrow_udf(function, kind)  # type: ignore[attr-defined]
    return frame.withColumn("prediction", udf(*frame.columns))


_hand_over = partial(_with_udf, lambda *columns: columns[0], "float")


def _scorers(workload: Workload) -> tuple[Scorer, Scorer]:
    """The framework's, which each worker loads once, and ours."""
    predict = product.package(workload.config).spark.predict
    return (
        partial(_with_udf, lambda *columns: common.kept_predictor(workload)(*columns), "double"),
        partial(predict, model=product.DEEPWOOD.artifact(workload)),
    )


def _measure(scorer: Scorer, frame: Any, runs: int = 4, seconds: float = 3) -> tuple[float, float]:
    """The fastest run's seconds, and the sum of its answers. A slow query gets fewer runs."""
    done: list[tuple[float, float]] = []
    while len(done) < runs and sum(spent for spent, _ in done) < seconds:
        start = time.perf_counter()
        [(total,)] = scorer(frame).groupBy().sum("prediction").collect()
        done.append((time.perf_counter() - start, total))
    return min(done)


def _frame(session: Any, config: Config, folder: Path, count: int) -> Any:
    import pyarrow.parquet

    rows, share = common.arrow_table(config, count), -(-count // EXECUTORS)
    folder.mkdir()
    for first in range(0, count, share):
        pyarrow.parquet.write_table(rows[first : first + share], folder / f"{first}.parquet")
    return session.read.parquet(str(folder))


def _run(config: Config) -> str:
    if not (chosen := common.select(config)):
        return ""
    with (
        tempfile.TemporaryDirectory(dir=config.cache) as name,
        cluster(Path(name), [ROOT, config.build / "python"]) as session,
    ):
        frames = {n: _frame(session, config, Path(name) / str(n), n) for n in common.COUNTS}
        _, small, large = frames.values()
        for _ in range(_WARM_ROUNDS):
            _measure(_hand_over, large, 1)
            _measure(_scan, small, 1)
        lines = []
        for workload in chosen:
            for scorer in _scorers(workload):
                _measure(scorer, small, 1)
        for workload in chosen:
            for count, frame in frames.items():
                runs = 4 if frame is large else 2
                theirs, ours = (_measure(each, frame, runs) for each in _scorers(workload))
                common.require_same_sum(f"Spark, {workload.name}", ours[1], theirs[1])
                verdict = Target(5 if frame is large else None).judge(theirs[0] / ours[0])
                times = map(duration, (theirs[0], ours[0]))
                lines.append([workload.recipe.title, f"{count:,}", *times, *verdict])
        floors = [
            [f"{count:,}", *(duration(_measure(each, frame, 3)[0]) for each in (_scan, _hand_over))]
            for count, frame in frames.items()
        ]
    return paragraphs(
        table(["Rows", "Planning and scan", "With a UDF that does nothing"], floors),
        table(["Model", "Rows", "With its framework", "With deepwood", *VERDICT], lines),
    )


SUITE = Suite("spark", "deepwood.spark against the framework's own UDF", common.prepare, _run)
