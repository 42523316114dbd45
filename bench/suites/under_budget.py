"""The command line on the reference forest, from a cold cache and under 5% of the file."""

from functools import partial
from statistics import median

from bench import fio, product
from bench.config import Config
from bench.isolation import Run, confinement
from bench.report import VERDICT, Target, duration, paragraphs, size, table
from bench.suites import reference
from bench.suites.suite import Suite
from bench.timing import best_seconds
from bench.workers import in_child
from bench.workloads import Workload

_SWEEP_ROWS = 100_000
_HEADER = ["Measure", "deepwood", "Against", *VERDICT]


def _predict(config: Config, count: int) -> Run:
    forest = reference.forest(config)
    model, budget = product.DEEPWOOD.artifact(forest), reference.budget(config)
    return product.predict_rows(config, model, forest.rows(count), forest.answers(count), budget)


def _joblib_seconds(forest: Workload) -> float:
    import sklearn.ensemble  # noqa: F401 (so that the import is not timed)

    row, kept = forest.rows(1), []

    def load_and_predict() -> None:
        kept.append(forest.load())  # nor is freeing the model
        kept[0].predict(row)

    times = []
    for _ in range(3):
        times.append(best_seconds(load_and_predict, runs=1, seconds=0))
        kept.clear()
    return min(times)


def _run_start(config: Config) -> str:
    runs = [_predict(config, 1) for _ in range(21)]
    ours = median(run.seconds for run in runs)
    theirs = in_child(_joblib_seconds, reference.forest(config))
    stats = product.stats(runs[0])
    against = f"`joblib.load` and `predict`, {duration(theirs)}"
    rows = [
        ["Start to exit", duration(ours), against, *Target(300).judge(theirs / ours)],
        ["Read", f"{size(stats['bytes_read'])} in {stats['reads']:,} reads"],
        reference.peak_memory_row(config, *runs),
    ]
    return paragraphs(table(_HEADER, rows), confinement(runs[0].cgroup_limit))


def _resident_seconds(forest: Workload) -> float:
    model = product.DEEPWOOD.open(forest)
    call = partial(model.predict, forest.rows(_SWEEP_ROWS))
    return best_seconds(call, seconds=product.DEEPWOOD.warm_seconds(forest))


def _sklearn_seconds(forest: Workload) -> float:
    return best_seconds(partial(forest.load().predict, forest.rows(_SWEEP_ROWS)), runs=1)


def _run_sweep(config: Config) -> str:
    forest = reference.forest(config)
    runs = [_predict(config, _SWEEP_ROWS) for _ in range(3)]
    ours, stats = min(run.seconds for run in runs), product.stats(runs[0])
    model = product.DEEPWOOD.artifact(forest)
    read, resident = fio.sequential_seconds(model), in_child(_resident_seconds, forest)
    sklearn = in_child(_sklearn_seconds, forest)
    rows = [
        [
            "Start to exit",
            duration(ours),
            f"the larger of resident, {duration(resident)}, and one read, {duration(read)}",
            *Target(most=1.5).judge(ours / max(resident, read)),
        ],
        [
            "Speed-up",
            duration(ours),
            f"scikit-learn in RAM, {duration(sklearn)}",
            *Target().judge(sklearn / ours),
        ],
        [
            "Read",
            f"{size(stats['bytes_read'])} in {stats['reads']:,} reads",
            f"the file, {size(model.stat().st_size)}",
            *Target().judge(stats["bytes_read"] / model.stat().st_size),
        ],
        reference.peak_memory_row(config, *runs),
    ]
    return paragraphs(table(_HEADER, rows), confinement(runs[0].cgroup_limit))


START = Suite("start", "process start to first prediction", reference.prepare, _run_start)
SWEEP = Suite("sweep", "100,000 rows under the budget", reference.prepare, _run_sweep)
