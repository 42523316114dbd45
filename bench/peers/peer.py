"""What the benchmarks need from another engine."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets import Matrix
from bench.row_loop import EntryPoint
from bench.workloads import Workload


def as_float32(rows: Matrix) -> Matrix:
    return rows.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Scorer:
    predict: Callable[[Any], Any]
    # Puts rows in the type and order that the engine likes best. It is not timed.
    adapt: Callable[[Matrix], Any] = lambda rows: rows
    kernel: Callable[[], str] = lambda: ""  # which one the latest call used, if the engine says


class Peer:
    """Methods run in a child process, and import their engine only when called."""

    name: str
    package: str
    frameworks: tuple[str, ...] = ("xgboost", "lightgbm", "sklearn")
    settings: tuple[str, ...] = ("default",)  # each is tried, and the fastest is timed
    outputs: tuple[str, ...] = ("score",)
    same_model = True  # otherwise it trains a like one, and its answers cannot be compared
    has_c_entry = False

    def warm_seconds(self, workload: Workload) -> float:
        """Of untimed calls."""
        return 0.0

    def version(self) -> str:
        return version(self.package)

    def artifact(self, workload: Workload) -> Path:
        """Where `convert` leaves the model in the engine's own form."""
        return workload.file(type(self).__name__.lower())

    def convert(self, workload: Workload) -> None:
        """Does the slow work, once."""

    def load(self, workload: Workload, setting: str) -> Scorer:
        raise NotImplementedError

    def c_entry(self, workload: Workload) -> EntryPoint:
        raise NotImplementedError
