"""Rows made to find a difference: at and beside thresholds, with NaN and with each category."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._options import Array

_LARGEST = float(np.finfo(np.float32).max)


class Splits(NamedTuple):
    """One tree's shape, with a number for each node."""

    left: Array  # 0 or less in a leaf
    right: Array
    column: Array
    threshold: Array


class Space(NamedTuple):
    """What a model's rows can hold, and where its answer changes."""

    columns: int
    trees: Sequence[Splits]  # enough of them to draw thresholds from
    categories: dict[int, Sequence[Any]]  # for each categorical column, the values to try
    missing: Sequence[float] = (np.nan,)  # the values that mean missing, in a numeric column


def generate(space: Space, count: int, avoid: float | None = None) -> Array:
    """The same rows every time: numbers, or objects if a category is text.

    No number is `avoid`, a marker that the packed model knows and its original does not.
    """
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, space.columns))
    for tree in space.trees:
        splits = np.flatnonzero(tree.left > 0)
        if len(splits):
            nodes = random.choice(splits, (count, min(space.columns, 16)))
            rows[np.arange(count)[:, None], tree.column[nodes]] = _beside(
                tree.threshold[nodes], random
            )
    for number, tree in enumerate(space.trees):
        _walk(tree, rows[number :: len(space.trees)], random)
    for marker in space.missing:
        # Most rows stay whole, so that they reach the leaf that they were made for.
        rows[::4][random.random(rows[::4].shape) < 0.25] = marker
        rows[0] = marker
    if avoid is not None:
        rows[rows.astype(np.float32) == np.float32(avoid)] = abs(avoid) / 2 + 1.25

    pools = space.categories.values()
    if any(isinstance(category, str) for pool in pools for category in pool):
        rows = rows.astype(object)
    for column, pool in space.categories.items():
        usable = np.array([category for category in pool if category != avoid], dtype=object)
        rows[:, column] = random.choice(usable, count)
    return rows


def framed(rows: Array, like: Any) -> Any:
    """If `like` is a data frame, the rows as one too, with its categories."""
    pandas = sys.modules.get("pandas")
    if not pandas or not isinstance(like, pandas.DataFrame) or like.shape[1] != rows.shape[1]:
        return rows
    frame = pandas.DataFrame(rows, columns=like.columns).infer_objects()
    random = np.random.default_rng(0)
    for position, dtype in enumerate(like.dtypes):
        if dtype.kind not in "biuf" and len(like):
            drawn = like.iloc[random.integers(len(like), size=len(rows)), position]
            frame.isetitem(position, drawn.array)
    return frame


def _beside(thresholds: Array, random: np.random.Generator) -> Array:
    """Each threshold, or one of its neighbours in either precision."""
    double = np.clip(np.nan_to_num(thresholds.astype(np.float64)), -_LARGEST, _LARGEST)
    single = double.astype(np.float32)
    options: list[Array] = [double, single]
    for end in (-_LARGEST, _LARGEST):
        options += [np.nextafter(double, end), np.nextafter(single, np.float32(end))]
    return np.asarray(np.choose(random.integers(len(options), size=double.shape), options))


def _walk(tree: Splits, rows: Array, random: np.random.Generator) -> None:
    """Takes each row down the tree, and puts it on the edge of the splits that it meets."""
    at = np.zeros(len(rows), np.intp)
    # Rows stop at every depth, since a deeper split moves the value off a shallower one's edge.
    steps = 2 ** random.uniform(0, 6, len(rows))
    while len(live := np.flatnonzero((tree.left[at] > 0) & (steps >= 1))):
        steps -= 1
        nodes = at[live]
        values = _beside(tree.threshold[nodes], random)
        rows[live, tree.column[nodes]] = values
        at[live] = np.where(values <= tree.threshold[nodes], tree.left[nodes], tree.right[nodes])
