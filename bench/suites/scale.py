"""A generated forest far larger than the memory that it gets, and one with a tenth of its nodes."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from bench import product, records
from bench.config import Config
from bench.datasets import Matrix
from bench.isolation import confinement, launch
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.suites.suite import Suite
from bench.timing import progress

_TREES = 1024
_COLUMNS = 16
_ROWS = 200
_PACK_LIMIT = 1_000_000_000
_PACK_BUDGET = 768 << 20  # the rest is for the generator's own tree
_PREDICT_LIMIT = 256_000_000


def _rows() -> Matrix:
    return np.random.default_rng(0).random((_ROWS, _COLUMNS), np.float32)


def _files(config: Config) -> list[Path]:
    stem = f"generated-{config.scale_gigabytes:g}"
    return [config.cache / f"{stem}-{part}.wood" for part in ("tenth", "whole")]


def _generate(config: Config, path: Path, trees: int, splits: int) -> None:
    progress(f"generating {trees:,} trees of {splits:,} splits")
    command = [config.program("bench_generate"), path, trees, splits, _COLUMNS, _PACK_BUDGET]
    run = launch(config, command, limit=_PACK_LIMIT, stdin=_rows().tobytes())
    facts = {
        "nodes": trees * (2 * splits + 1),
        "cpu_seconds": run.cpu_seconds - run.lines[0]["own_seconds"],
        "peak_rss": run.peak_rss,
        "cgroup_limit": run.cgroup_limit,
        "answers": run.lines[0]["answers"],
    }
    records.write(path, facts)


def _prepare(config: Config) -> None:
    tenth, whole = _files(config)
    if records.read(whole):
        return
    # A pilot says how many bytes a split takes in this build's format.
    trees, splits = 64, 50_000
    _generate(config, tenth, trees, splits)
    split_bytes = tenth.stat().st_size / (trees * splits)
    splits = int(1.03 * config.scale_gigabytes * 1e9 / split_bytes / _TREES / 10)
    _generate(config, tenth, _TREES, splits)
    _generate(config, whole, _TREES, 10 * splits)


@dataclass(frozen=True)
class Outcome:
    length: int
    packing: records.Record
    first_seconds: float
    peak_rss: int
    cgroup_limit: int | None


def _measure(config: Config, path: Path) -> Outcome:
    facts, budget = records.read(path), _PREDICT_LIMIT - product.RSS_ALLOWANCE
    rows, answers = _rows(), np.array(facts["answers"])
    firsts = [
        product.predict_rows(config, path, rows[at : at + 1], answers[at : at + 1], budget)
        for at in range(21)
    ]
    batch = product.predict_rows(config, path, rows, answers, budget)
    peak = max(run.peak_rss for run in (*firsts, batch))
    first = median(run.seconds for run in firsts)
    return Outcome(path.stat().st_size, facts, first, peak, batch.cgroup_limit)


def _run(config: Config) -> str:
    both = tenth, whole = [_measure(config, path) for path in _files(config)]
    for path in _files(config):
        records.discard(path)
    packing = [each.packing["cpu_seconds"] for each in both]
    rows = [
        ["Nodes", *(figure(each.packing["nodes"]) for each in both)],
        [
            "File",
            *(size(each.length) for each in both),
            *Target(10, unit=" GB").judge(whole.length / 1e9),
        ],
        [
            "Packing, CPU time",
            *map(duration, packing),
            *Target(most=12).judge(packing[1] / packing[0]),
        ],
        [
            "Packing, peak RSS",
            *(size(each.packing["peak_rss"]) for each in both),
            *Target(most=_PACK_LIMIT / 1e6, unit=" MB").judge(whole.packing["peak_rss"] / 1e6),
        ],
        [
            "One row, start to exit",
            *(duration(each.first_seconds) for each in both),
            *Target(most=2).judge(whole.first_seconds / tenth.first_seconds),
        ],
        [
            f"Up to {_ROWS} rows, peak RSS",
            *(size(each.peak_rss) for each in both),
            *Target(most=_PREDICT_LIMIT / 1e6, unit=" MB").judge(whole.peak_rss / 1e6),
        ],
    ]
    return paragraphs(
        table([f"{_TREES:,} trees", "A tenth", "The whole", "Figure", *VERDICT[1:]], rows),
        confinement(whole.packing["cgroup_limit"], "Packing"),
        confinement(whole.cgroup_limit),
    )


SUITE = Suite("scale", "a generated forest of 10 GB, and a tenth of it", _prepare, _run)
