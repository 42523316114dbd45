"""SHAP values beside the frameworks' own, and what bounds cost."""

from functools import partial
from typing import Any

import numpy as np

from bench import product, workloads
from bench.agreement import DisagreementError
from bench.config import Config
from bench.datasets import Matrix
from bench.report import VERDICT, Target, duration, figure, table
from bench.suites.suite import Suite
from bench.timing import best_seconds
from bench.workloads import Workload

_SHAP_RECIPES = ("xgb6", "xgb8", "lgb31", "lgb255")
_BOUNDS_RECIPES = ("xgb6", "lgb31", "forest16")
_ROWS = 2048
_THEIR_ROWS = 128  # the frameworks' time for a row no longer falls with more


def _prepare(recipes: tuple[str, ...], config: Config) -> None:
    for workload in workloads.select(config, *recipes):
        product.prepare(workload)


def _their_shap(workload: Workload, booster: Any, rows: Matrix) -> Any:
    if workload.recipe.framework == "lightgbm":
        return booster.predict(rows, pred_contrib=True, num_threads=1)
    import xgboost

    return booster.predict(xgboost.DMatrix(rows, nthread=1), pred_contribs=True)


def _run_shap(config: Config) -> str:
    lines = []
    for workload in workloads.select(config, *_SHAP_RECIPES):
        ours = partial(product.DEEPWOOD.open(workload).predict, output="shap")
        theirs = partial(_their_shap, workload, workload.load())
        rows, few = workload.rows(_ROWS), workload.rows(_THEIR_ROWS)
        expected = theirs(few)
        error = np.abs(ours(few) - expected).max() / np.abs(expected).max()
        if not error < (1e-5 if expected.dtype == np.float32 else 1e-11):
            raise DisagreementError(f"{workload.name}: SHAP values differ by {error:.1e}")
        own = best_seconds(partial(ours, rows)) / _ROWS
        other = best_seconds(partial(theirs, few), runs=1) / _THEIR_ROWS
        single = [best_seconds(partial(call, rows[:1])) for call in (ours, theirs)]
        times = [duration(own), duration(other), *Target(4).judge(other / own)]
        lines.append([workload.title, *times, *map(duration, single)])
    header = ["Model", "deepwood, for a row", "Its framework", *VERDICT]
    return table([*header, "deepwood, one row alone", "Its framework"], lines)


def _run_bounds(config: Config) -> str:
    lines = []
    for workload in workloads.select(config, *_BOUNDS_RECIPES):
        model, rows = product.DEEPWOOD.open(workload), workload.rows(_ROWS)
        near = dict(enumerate(np.nanstd(rows, axis=0) / 100))
        line = [workload.title]
        for options in {"ranges": {0: None}}, {"within": near}:
            lower, upper = model.bounds(rows, **options)
            answers = workload.answers(_ROWS)
            if not ((lower <= answers) & (answers <= upper)).all():
                raise DisagreementError(f"{workload.name}: a prediction is outside its bounds")
            seconds = best_seconds(partial(model.bounds, rows, **options)) / _ROWS
            line += [duration(seconds), figure(np.mean(upper - lower) / answers.std())]
        lines.append([*line, duration(best_seconds(partial(model.bounds, rows[:1], {0: None})))])
    header = ["Model", "First column unknown, for a row", "Breadth", "All columns near", "Breadth"]
    return table([*header, "One row alone, first column unknown"], lines)


SHAP = Suite("shap", "SHAP values on one thread", partial(_prepare, _SHAP_RECIPES), _run_shap)
BOUNDS = Suite("bounds", "limits over ranges", partial(_prepare, _BOUNDS_RECIPES), _run_bounds)
