"""Finds the input values at which a pipeline's answer can change, by running it in NumPy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._options import Array
from .graph import Graph, Transform
from .parts import Member

# These leave an ordinary value as it is.
PASSING = {"refuse_missing", "refuse_infinity", "drop_zero", "replace"}
_TINY = np.array([-1e-35, 1e-35], np.float32)  # LightGBM's zero lies between
_RISING: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "clip": np.clip,
    "log": np.log,
    "log1p": np.log1p,
}


class Cut(NamedTuple):
    """Numbers that a value is compared with."""

    value: int
    thresholds: Array
    float32: bool  # the value is rounded first


def cuts(graph: Graph, members: Sequence[Member], *, every_tree: bool) -> Iterator[Cut]:
    """Those on values that only rise or only fall with their column."""

    def is_monotone(value: int) -> bool:
        ops = {graph.transforms[number].op for number in graph.chain(value)[1]}
        return ops <= PASSING | _RISING.keys()

    for transform in graph.transforms:
        if transform.op == "drop_zero" and is_monotone(transform.of):
            yield Cut(transform.of, np.zeros(1), float32=False)
        if transform.op in ("steps", "above") and is_monotone(transform.of):
            count = len(transform.arguments)
            marks = np.array(transform.arguments[count // 2 and 1 : count // 2 + 1])
            for float32 in {False, not transform.kind.float64}:
                rounded = (
                    marks.astype(np.float32) if float32 and transform.rounds_arguments else marks
                )
                yield Cut(transform.of, np.unique(rounded), float32)
    for member in members:
        space = member.source.space(every_tree=every_tree)
        trees = space.trees
        columns = np.concatenate([[-1], *(tree.column[tree.left > 0] for tree in trees)])
        thresholds = np.concatenate([[0.0], *(tree.threshold[tree.left > 0] for tree in trees)])
        order = np.argsort(columns, kind="stable")
        features, starts = np.unique(columns[order], return_index=True)
        for feature, own in zip(features, np.split(thresholds[order], starts[1:]), strict=True):
            if feature >= 0 and is_monotone(value := member.table.features[feature].value):
                float32 = member.source.keys == "float32"
                # These values may be taken for missing.
                special = np.array([*space.missing, *_TINY], np.float32 if float32 else np.float64)
                every = np.concatenate([own, special])
                yield Cut(value, np.unique(every[np.isfinite(every)]), float32)


def run(transform: Transform, x: Array, float32: bool, sparse: bool = False) -> Array:
    """For a transform that keeps or reverses order. `float32`: its type is, unless it cannot be."""
    if transform.op not in _RISING or transform.when == ("dense" if sparse else "sparse"):
        return x
    real = np.float32 if float32 and not transform.kind.float64 else np.float64
    with np.errstate(all="ignore"):
        given = np.array(transform.arguments, real if transform.rounds_arguments else np.float64)
        return np.asarray(_RISING[transform.op](x.astype(real), *given).astype(real))


def compared(chain: Sequence[Transform], cut: Cut, x: Array, narrow: int, sparse: bool) -> Array:
    """What the cut compares, where the first `narrow` of the transforms work in float32."""
    for number, transform in enumerate(chain):
        x = run(transform, x, number < narrow, sparse)
    with np.errstate(over="ignore"):
        return np.asarray(x.astype(np.float32 if cut.float32 else x.dtype), np.float64)


def to_keys(x: Array) -> Array:
    """Integers that count the numbers of that type, in order."""
    bits = x.view(f"i{x.itemsize}").astype(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(f"i{x.itemsize}").max), bits)


def from_keys(keys: Array, real: Any) -> Array:
    sizes = np.abs(keys).astype(f"i{np.dtype(real).itemsize}").view(real)
    return np.asarray(np.where(keys < 0, -sizes, sizes))


def crossings(function: Callable[[Array], Array], thresholds: Array, real: Any) -> Array:
    """The least finite numbers at which a rising function reaches each threshold, and passes it."""
    goals = np.concatenate([thresholds, np.nextafter(thresholds.astype(np.float64), np.inf)])
    high = np.full(len(goals), to_keys(np.array([np.finfo(real).max]))[0])
    low = -high
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        reached = function(from_keys(middle, real)) >= goals
        low, high = (
            np.where(reached, low, np.minimum(middle + 1, high)),
            np.where(reached, middle, high),
        )
    return from_keys(low, real)
