"""The models, the rows and the check that the three suites share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench import product, workloads
from bench.agreement import DisagreementError
from bench.config import Config
from bench.datasets import Matrix
from bench.report import duration
from bench.workloads import Workload

COUNTS = (1, 1000, 1_000_000)
_RECIPES = ("xgb6", "lgb31", "catboost", "forest16")


def select(config: Config, keys: Sequence[str] = _RECIPES) -> list[Workload]:
    chosen = workloads.select(config, *keys)
    return [workload for workload in chosen if workload.dataset == "flights"]


def prepare(config: Config) -> None:
    for workload in select(config):
        product.prepare(workload)


def rows(config: Config, count: int) -> Matrix:
    """The data set, repeated as far as needed."""
    known = select(config)[0].rows(count)
    return np.resize(known, (count, known.shape[1]))


def names(config: Config) -> list[str]:
    return [f"c{column}" for column in range(rows(config, 1).shape[1])]


def arrow_table(config: Config, count: int) -> Any:
    import pyarrow as pa

    return pa.table(dict(zip(names(config), rows(config, count).T, strict=True)))


def arrow_predictor(workload: Workload) -> Callable[..., Any]:
    """The framework's own, as a function of Arrow columns."""
    import pyarrow as pa

    predict = workload.predictor(workload.load())
    # CatBoost copies anything but columns, and the others anything but rows.
    order: Any = "F" if workload.recipe.framework == "catboost" else "C"

    def score(*columns):  # type: ignore[no-untyped-def]  # both engines interpret annotations
        matrix = np.asarray(np.array([column.to_numpy() for column in columns]).T, order=order)
        return pa.array(np.asarray(predict(matrix), np.float64))

    return score


kept_predictor = functools.cache(arrow_predictor)


def require_same_sum(what: str, ours: float, theirs: float) -> None:
    """The engines add in orders of their own."""
    if not math.isclose(ours, theirs, rel_tol=1e-11):
        raise DisagreementError(f"{what}: the answers sum to {ours}, but should to {theirs}")


def stage(seconds: float) -> str:
    """A stage that is found as a difference can drown in the noise."""
    return duration(seconds) if seconds > 0 else "~0"
