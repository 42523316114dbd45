"""One row at a time from disk, under a budget of 5% of the file."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bench import baselines, fio, product, records
from bench.agreement import require_exact
from bench.config import Config
from bench.isolation import Run, confinement, launch
from bench.report import VERDICT, Target, duration, figure, paragraphs, table
from bench.suites import reference
from bench.suites.suite import Suite

# Of the rows that a process scores, the first fill the canopy and the cache, and are not counted.
_WARM_ROWS = 1000
_TIMED_ROWS = 1000
_SECTOR = 512


@dataclass(frozen=True)
class Latency:
    run: Run
    seconds: list[float]
    reads: list[int]

    @property
    def mean(self) -> float:
        return fmean(self.seconds)

    def row(self, title: str) -> list[str]:
        times = self.mean, *np.percentile(self.seconds, [50, 99])
        return [title, figure(fmean(self.reads)), *map(duration, times)]


def _deepwood(config: Config, environment: dict[str, str]) -> Latency:
    forest, budget = reference.forest(config), reference.budget(config)
    model, rows = product.DEEPWOOD.artifact(forest), forest.rows(_WARM_ROWS + _TIMED_ROWS)
    answers = forest.answers(len(rows))
    run = product.predict_singly(config, model, rows, answers, budget, environment)
    reads = np.diff([line["stats"]["reads"] for line in run.lines[_WARM_ROWS - 1 :]]).tolist()
    return Latency(run, [line["seconds"] for line in run.lines[_WARM_ROWS:]], reads)


def _mmap(config: Config, order: str, cache: str) -> Latency:
    forest = reference.forest(config)
    skipped, timed = (0, 20) if cache == "cold" else (100, 50)
    nodes, rows = baselines.path(forest, order), forest.rows(skipped + timed)
    roots = records.read(nodes)["roots"]
    run = launch(
        config,
        [config.program("bench_mmap_latency"), nodes, rows.shape[1], cache, *roots],
        cold=nodes,
        limit=reference.budget(config) + product.RSS_ALLOWANCE,
        stdin=rows.tobytes(),
    )
    require_exact(order, [line["answer"] for line in run.lines], forest.answers(len(rows)))
    lines = run.lines[skipped:]
    return Latency(run, [line["seconds"] for line in lines], [line["reads"] for line in lines])


def _same_reads_by_fio(config: Config, ours: Latency) -> tuple[int, int, float]:
    first, last = ours.run.lines[_WARM_ROWS - 1]["stats"], ours.run.lines[-1]["stats"]
    mean_length = (last["bytes_read"] - first["bytes_read"]) / sum(ours.reads)
    reads, length = round(fmean(ours.reads)), round(mean_length / _SECTOR) * _SECTOR
    model = product.DEEPWOOD.artifact(reference.forest(config))
    return reads, length, fio.burst_seconds(model, reads, length)


def _prepare(config: Config) -> None:
    reference.prepare(config)
    baselines.prepare(reference.forest(config))


def _run(config: Config) -> str:
    ours = _deepwood(config, {})
    reads, length, floor = _same_reads_by_fio(config, ours)
    fallback = _deepwood(config, {"DEEPWOOD_IO_URING": "0"})
    cold = {order: _mmap(config, order, "cold") for order in baselines.ORDERS}
    best = baselines.ORDERS[-1]
    cached = _mmap(config, best, "cached")

    times = [
        *(each.row(f"deepwood, {each.run.lines[-1]['stats']['io']}") for each in (ours, fallback)),
        [f"fio, {length:,} bytes a read", figure(reads), duration(floor)],
        *(each.row(f"{order}, cold mmap") for order, each in cold.items()),
        cached.row(f"{best}, mmap, keeping what pages fit the cgroup"),
    ]
    trees, mean, within = reference.forest(config).recipe.trees, ours.mean, Target(most=1.5)
    claims = [
        [
            "Most reads for a row",
            str(max(ours.reads)),
            f"{trees} trees",
            *Target(most=1).judge(max(ours.reads) / trees),
        ],
        ["Speed-up", duration(mean), f"{best}, cold", *Target(20).judge(cold[best].mean / mean)],
        ["Speed-up", duration(mean), f"{best}, keeping pages", *Target().judge(cached.mean / mean)],
        ["Latency", duration(mean), "fio", *within.judge(mean / floor)],
        ["Without io_uring", duration(fallback.mean), "with", *within.judge(fallback.mean / mean)],
        reference.peak_memory_row(config, ours.run, fallback.run),
    ]
    return paragraphs(
        table(["One row", "Reads", "Mean", "Median", "99th percentile"], times),
        table(["Measure", "deepwood", "Against", *VERDICT], claims),
        confinement(ours.run.cgroup_limit),
    )


SUITE = Suite("latency", "one row from disk, against fio and mmap layouts", _prepare, _run)
