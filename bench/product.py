"""deepwood itself, from the build tree: as an engine like the peers, and as a command."""

import ctypes
import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench import records
from bench.agreement import require_exact
from bench.config import Config
from bench.datasets import Matrix
from bench.isolation import Run, launch
from bench.peers.peer import Peer, Scorer
from bench.records import Record
from bench.row_loop import EntryPoint, address
from bench.timing import cpu_seconds, progress
from bench.workers import in_child
from bench.workloads import Vector, Workload

# What a process may hold beyond its budget: code, libraries and stacks.
RSS_ALLOWANCE = 16 << 20


def package(config: Config) -> Any:
    sys.path.insert(0, str(config.build / "python"))
    return import_module("deepwood")


class Deepwood(Peer):
    name = "deepwood"
    frameworks = ("xgboost", "lightgbm", "catboost", "sklearn")
    has_c_entry = True

    def warm_seconds(self, workload: Workload) -> float:
        # A model becomes resident only once it has been used for about as long as that takes.
        return 0.2 + 1e-7 * workload.nodes

    def artifact(self, workload: Workload) -> Path:
        return workload.file("wood")

    def open(self, workload: Workload) -> Any:
        return package(workload.config).open(self.artifact(workload), threads=1)

    def load(self, workload: Workload, setting: str) -> Scorer:
        model = self.open(workload)
        return Scorer(model.predict, kernel=lambda: str(model.stats()["kernel"]))

    def c_entry(self, workload: Workload) -> EntryPoint:
        library, model = ctypes.CDLL(str(workload.config.library("deepwood"))), ctypes.c_void_p()
        library.dw_last_error.restype = ctypes.c_char_p
        if library.dw_model_open(None, bytes(self.artifact(workload)), ctypes.byref(model)):
            raise RuntimeError(library.dw_last_error().decode())
        return EntryPoint("loop_deepwood", address(library.dw_predict_row_float), (address(model),))


DEEPWOOD = Deepwood()


def _pack(workload: Workload) -> Record:
    deepwood = package(workload.config)
    source = workload.load() if workload.recipe.framework == "sklearn" else workload.model_file
    start, cpu_start = time.perf_counter(), cpu_seconds()
    deepwood.pack(source, DEEPWOOD.artifact(workload))
    return {"seconds": time.perf_counter() - start, "cpu_seconds": cpu_seconds() - cpu_start}


def is_current(config: Config, path: Path) -> bool:
    """Whether `path` was packed since the library was last built."""
    built = config.library("deepwood").stat().st_mtime
    return bool(records.read(path)) and path.exists() and path.stat().st_mtime > built


def prepare(workload: Workload) -> None:
    workload.prepare()
    path = DEEPWOOD.artifact(workload)
    if not is_current(workload.config, path):
        progress(f"packing {workload.name}")
        records.write(path, in_child(_pack, workload))


def predict_file(
    config: Config, model: Path, rows: Path, expected: Vector, memory: int | None = None
) -> Run:
    """`deepwood predict` on one thread, checked. With `memory`: cold, and in a cgroup."""
    answers = config.cache / "answers.npy"
    command = [config.program("deepwood"), "predict", model, rows, "-o", answers, "--threads", 1]
    if memory is None:
        run = launch(config, [*command, "--stats"])
    else:
        command += ["--stats", "--memory", f"{memory >> 10}K"]
        run = launch(config, command, cold=model, limit=memory + RSS_ALLOWANCE)
    require_exact(f"deepwood predict {model.name}", np.load(answers), expected)
    answers.unlink()
    return run


def predict_rows(config: Config, model: Path, rows: Matrix, expected: Vector, memory: int) -> Run:
    path = config.cache / "rows.npy"
    np.save(path, rows)
    return predict_file(config, model, path, expected, memory)


def predict_singly(
    config: Config,
    model: Path,
    rows: Matrix,
    expected: Vector,
    memory: int,
    environment: dict[str, str],
) -> Run:
    """A new process takes the rows one at a time through the C API: checked, cold, in a cgroup."""
    run = launch(
        config,
        [config.program("bench_wood_latency"), model, rows.shape[1], memory],
        cold=model,
        limit=memory + RSS_ALLOWANCE,
        stdin=rows.tobytes(),
        environment=environment,
    )
    require_exact(f"deepwood on {model.name}", [line["answer"] for line in run.lines], expected)
    return run


def stats(run: Run) -> Record:
    return dict(json.loads(run.errors.splitlines()[-1]))
