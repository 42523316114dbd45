"""The predict-only program: its size, and the reference forest in 16 MB of resident memory."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from bench import product
from bench.agreement import require_exact
from bench.config import ROOT, Config
from bench.isolation import Run, confinement, launch
from bench.report import VERDICT, Target, duration, paragraphs, size, table
from bench.suites import reference
from bench.suites.suite import Suite

_BUDGET = "10M"
_MOST_RESIDENT = 16_000_000
_MOST_BYTES = 2_000_000
_PROGRAM = ROOT / "build/embedded/bin/deepwood"


def _prepare(config: Config) -> None:
    reference.prepare(config)
    for step in (["--preset", "embedded"], ["--build", "--preset", "embedded"]):
        subprocess.run(["cmake", *step], cwd=ROOT, stdout=sys.stderr, check=True)


def _predict(config: Config, program: Path, count: int) -> Run:
    forest = reference.forest(config)
    model = product.DEEPWOOD.artifact(forest)
    rows, answers = config.cache / "rows.npy", config.cache / "answers.npy"
    np.save(rows, forest.rows(count))
    command = [program, "predict", model, rows, "-o", answers, "--threads", 1, "--memory", _BUDGET]
    run = launch(config, command, cold=model, limit=_MOST_RESIDENT)
    require_exact(str(program), np.load(answers), forest.answers(count))
    return run


def _run(config: Config) -> str:
    stripped = _PROGRAM.stat().st_size
    rows = [["Program", "", "", size(stripped), *Target(most=1).judge(stripped / _MOST_BYTES)]]
    for count, repeats in ((1, 5), (1_000, 3), (100_000, 1)):
        ours, full = (
            [_predict(config, program, count) for _ in range(repeats)]
            for program in (_PROGRAM, config.program("deepwood"))
        )
        peak = max(run.peak_rss for run in ours)
        times = [duration(min(run.seconds for run in runs)) for runs in (ours, full)]
        verdict = Target(most=1).judge(peak / _MOST_RESIDENT)
        rows.append([f"Rows: {count:,}", *times, size(peak), *verdict])
    header = ["Measure", "Start to exit", "Full program", "File size or peak RSS", *VERDICT]
    return paragraphs(table(header, rows), confinement(ours[0].cgroup_limit))


SUITE = Suite("embedded", "the predict-only program, in 16 MB", _prepare, _run)
