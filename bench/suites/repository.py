"""The model repository: the space that versions take, its speed against a file's, and kills."""

import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench import product
from bench.agreement import require_exact
from bench.config import Config
from bench.datasets import Matrix
from bench.isolation import evict, launch
from bench.lineages import VERSIONS, Lineage, lineage
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.repository_kills import KillTrial
from bench.suites import reference
from bench.suites.suite import Suite
from bench.workloads import Vector

_LINEAGES = (
    ("flights", "xgb6"),
    ("flights", "lgb31"),
    ("california", "lgb255"),
    ("california", "catboost"),
    ("california", "forest"),
)
_STARTS = 15
_LEAST_BUDGET = 2 << 20
_KILLS = 200


@dataclass(frozen=True)
class _Case:
    """A model as a file, and as the last version in a repository."""

    title: str
    file: Path
    repository: Path
    rows: Matrix
    answers: Vector

    @property
    def locations(self) -> tuple[str, str]:
        return str(self.file), f"{self.repository}::m"


def _lineages(config: Config) -> list[Lineage]:
    return [lineage(config, *names) for names in _LINEAGES]


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _fill(config: Config, folder: Path, files: Sequence[Path]) -> tuple[int, float]:
    """The size of the new repository, and the time that the last addition took."""
    shutil.rmtree(folder, ignore_errors=True)
    for file in files:
        start = time.perf_counter()
        product.package(config).repo.add(folder, "m", file)
        seconds = time.perf_counter() - start
    return sum(path.stat().st_size for path in _files(folder)), seconds


def _space(config: Config, each: Lineage, folder: Path) -> tuple[list[str], _Case]:
    deepwood, last = product.package(config), each.files[-1]
    repository, exported = folder / each.workload.name, folder / "export.wood"
    alone, _ = _fill(config, repository, [last])
    together, seconds = _fill(config, repository, each.files)
    deepwood.repo.export(repository, "m", exported)
    require_exact("an export", deepwood.open(exported).predict(each.rows), each.answers)
    sizes = sum(file.stat().st_size for file in each.files), last.stat().st_size, alone, together
    line = [each.workload.title, *map(size, sizes), duration(seconds)]
    line += Target(most=1.3).judge(together / last.stat().st_size)
    return line, _Case(each.workload.title, last, repository, each.rows, each.answers)


def _by_turns(calls: Sequence[Callable[[], float]], turns: int) -> list[float]:
    """The median of what each returns. Taking turns shares the machine's moods out evenly."""
    return [
        median(times) for times in zip(*([c() for c in calls] for _ in range(turns)), strict=True)
    ]


def _seconds_a_call(model: Any, batches: Sequence[Matrix]) -> float:
    start = time.perf_counter()
    for batch in batches:
        model.predict(batch)
    return (time.perf_counter() - start) / len(batches)


def _warm(config: Config, case: _Case, memory: int | None, rows: int) -> list[float]:
    models = [product.package(config).open(at, memory=memory, threads=1) for at in case.locations]
    batches = [case.rows[:rows]] if rows > 1 else np.split(case.rows[:100], 100)
    for model in models:
        # Without a budget, until it is resident.
        for _ in range(200):
            answers = model.predict(case.rows[: 1000 if memory else None])
            if memory or not model.stats()["kernel"].startswith("stored"):
                break
        require_exact(model.path, answers, case.answers[: len(answers)])
        _seconds_a_call(model, batches * (1 if memory or rows > 1 else 100))
    return _by_turns([partial(_seconds_a_call, model, batches) for model in models], 7)


def _cold(config: Config, case: _Case, location: str, whole: bool) -> float:
    """A new process scores a row through the C API, with none of the model's files in memory."""
    for path in [case.file, *_files(case.repository)]:
        evict(path)
    command = [config.program("bench_wood_latency"), location, case.rows.shape[1], 64 << 20]
    run = launch(config, command, stdin=case.rows[0].tobytes())
    require_exact(location, [run.lines[0]["answer"]], case.answers[:1])
    return run.seconds if whole else float(run.lines[0]["seconds"])


def _speeds(config: Config, case: _Case) -> list[list[str]]:
    warm, cold = Target(most=1.2), Target(most=3)
    jobs = []
    if (budget := case.file.stat().st_size // 20) < 4 * _LEAST_BUDGET:
        jobs += [
            ("Resident, 10,000 rows", warm, _warm(config, case, None, 10_000)),
            ("Resident, one row", warm, _warm(config, case, None, 1)),
        ]
    if case.file.stat().st_size > _LEAST_BUDGET:
        budget = max(budget, _LEAST_BUDGET)
        jobs += [
            (f"In {size(budget)}, 1,000 rows", warm, _warm(config, case, budget, 1000)),
            (f"In {size(budget)}, one row", warm, _warm(config, case, budget, 1)),
        ]
    for title, whole in (("Cold, the first row", False), ("Cold, start to exit", True)):
        calls = [partial(_cold, config, case, at, whole) for at in case.locations]
        jobs.append((title, cold, _by_turns(calls, _STARTS)))
    return [
        [case.title * (number == 0), job, *map(duration, times), *target.judge(times[1] / times[0])]
        for number, (job, target, times) in enumerate(jobs)
    ]


def _prepare(config: Config) -> None:
    reference.prepare(config)
    for each in _lineages(config):
        each.prepare()


def _run(config: Config) -> str:
    with tempfile.TemporaryDirectory(dir=config.cache) as name:
        folder, forest = Path(name), reference.forest(config)
        spaces, cases = zip(
            *(_space(config, each, folder) for each in _lineages(config)), strict=True
        )
        file = product.DEEPWOOD.artifact(forest)
        stored, seconds = _fill(config, folder / "reference", [file])
        alone = _Case(forest.title, file, folder / "reference", forest.rows(), forest.answers())
        speeds = [line for case in (*cases, alone) for line in _speeds(config, case)]
    sizes = [f"{VERSIONS} files", "Last file", "Repository of it", f"Repository of {VERSIONS}"]
    return paragraphs(
        table(["Model", *sizes, "Last `add`", *VERDICT], spaces),
        table(["Model", "Job", "File", "Repository", *VERDICT], speeds),
        f"Adding the reference forest, of {size(file.stat().st_size)}, took {duration(seconds)}, "
        f"and its repository is {figure(100 * (stored / file.stat().st_size - 1))}% larger.",
    )


def _run_kills(config: Config) -> str:
    each = _lineages(config)[0]
    with tempfile.TemporaryDirectory(dir=config.cache) as folder:
        deepwood, program = product.package(config), config.program("deepwood")
        trial = KillTrial(deepwood, program, Path(folder), each.files, each.rows[:100])
        trial.run(_KILLS)
    counts = [str(trial.kills[operation]) for operation in ("add", "remove", "gc")]
    return table(
        [
            "Kills in `add`",
            "In `remove`",
            "In `gc`",
            "Changes that took effect anyway",
            "Opens by a reader",
        ],
        [[*counts, str(trial.took_effect), f"{trial.reads:,}"]],
    )


SUITE = Suite("repository", "versions in a repository, against files", _prepare, _run)
KILLS = Suite(
    "kills",
    f"kill -9 of a repository's writers, {_KILLS} times",
    lambda config: _lineages(config)[0].prepare(),
    _run_kills,
)
