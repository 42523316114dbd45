"""Compares a random pipeline with its packed form, on rows that are made to tell them apart."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import deepwood
from bench.agreement import DisagreementError
from bench.random_pipelines import Maker

_METHODS = ("predict", "predict_proba", "decision_function")
# As a share of the largest score: the last few bits, where exp() and log() differ by library.
_ALLOWED = {False: 1e-13, True: 1e-6}


@dataclass(frozen=True)
class Outcome:
    wrapper: str
    rows: int
    on_thresholds: int
    error: float  # the largest, as a share of the largest score
    has_float32: bool  # XGBoost's scores are part of it


def _disturbed(frame: Any, closed: Collection[str], random: np.random.Generator) -> Any:
    """With missing values, and categories that training never saw."""
    frame = frame.copy()
    for name in frame:
        new = 31337 if frame[name].dtype.kind in "if" else "\N{SNOWMAN}"
        if name not in closed:
            frame[name] = frame[name].mask(random.random(len(frame)) < 0.05, new)
        frame[name] = frame[name].mask(random.random(len(frame)) < 0.05)
    return frame


def _scores(model: Any, frame: Any) -> Any:
    return model.predict(frame, output="margin").reshape(len(frame), -1)


def _on_thresholds(model: Any, frame: Any, names: list[str], random: np.random.Generator) -> Any:
    """Pairs of rows whose margins differ, with adjacent numbers in one column and no other change.

    If the original's threshold were anywhere else, it would give one of the two another answer.
    """
    real = frame[names[0]].dtype
    numbers = frame[names].to_numpy()
    moved = random.integers(len(names), size=len(frame))[:, None] == np.arange(len(names))

    def with_values(values: Any) -> Any:
        return frame.assign(**dict(zip(names, np.where(moved, values, numbers).T, strict=True)))

    low, high = (np.nan_to_num(rows, nan=1) for rows in (numbers, random.permutation(numbers)))
    start = _scores(model, with_values(low))
    turns = (start != _scores(model, with_values(high))).any(axis=1)
    for _ in range(np.finfo(real).nmant + 24):
        middle = low / 2 + high / 2
        same = (start == _scores(model, with_values(middle))).all(axis=1, keepdims=True)
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return pd.concat([with_values(low)[turns], with_values(high)[turns]])


def _error(ours: Any, theirs: Any, method: str, *, labels: bool) -> float:
    ours, theirs = (np.hstack(a) if isinstance(a, list) else a for a in (ours, theirs))
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise DisagreementError(
            f"{method} gives {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        )
    if labels and (differing := np.count_nonzero(ours != theirs)):
        raise DisagreementError(f"{differing} labels differ")
    return 0.0 if labels else float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def compare(seed: int, frame: Any, target: Any, folder: Path) -> Outcome:
    """Fits on two thirds of the rows. Raises DisagreementError."""
    random = np.random.default_rng(seed)
    numbers = list(frame.select_dtypes("number"))
    # scikit-learn's arithmetic follows the type of the rows, both in fitting and later.
    if random.random() < 0.25:
        frame = frame.astype(dict.fromkeys(numbers, np.float32))
    maker = Maker(seed, frame, target)
    original = maker.fit(len(frame) * 2 // 3)
    deepwood.pack(original, folder / "pipeline.wood")
    model = deepwood.open(folder / "pipeline.wood", threads=1)

    # A number that is a category has no neighbour that a strict encoder would take.
    movable = [name for name in numbers if name not in maker.closed]
    batches, on_thresholds = [frame], 0
    for real in (np.float64, np.float32):
        typed = frame.sample(300, random_state=seed).astype(dict.fromkeys(movable, real))
        pairs = _on_thresholds(model, typed, movable, random)
        on_thresholds += len(pairs)
        batches.append(pd.concat([pairs, _disturbed(typed, maker.closed, random)]))
    error = 0.0
    for batch in batches:
        for method in (name for name in _METHODS if hasattr(original, name)):
            labels = method == "predict" and hasattr(original, "classes_")
            ours, theirs = (getattr(one, method)(batch) for one in (model, original))
            error = max(error, _error(ours, theirs, method, labels=labels))
    has_float32 = "XGBoost" in maker.forests
    if not error <= _ALLOWED[has_float32]:
        raise DisagreementError(f"scores differ by {error:.2g} of the largest")
    return Outcome(maker.wrapper, sum(map(len, batches)), on_thresholds, error, has_float32)
