"""Makes logarithms decide as NumPy's do.

NumPy's logarithm and the C library's differ in the last bit for up to 3% of numbers, and a
threshold is often a training row's very logarithm. So the step becomes a table: from the numbers
at which some comparison turns, to NumPy's logarithms of them.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._options import Array
from . import cuts
from .graph import Graph, Transform
from .parts import Member

# The table stays in memory. Past this many thresholds the logarithm is computed.
_MOST_THRESHOLDS = 2048
# NumPy's float32 logarithm does not always rise, so this many neighbours of a turn are tried.
_WINDOW = {np.float32: 128, np.float64: 8}


def tabulate(graph: Graph, members: Sequence[Member]) -> None:
    """Makes tables the graph's replacements for its logarithms."""
    for number, tables in _tables(graph, members).items():
        graph.replacements[number] = [
            graph.transforms[number]._replace(**table) for table in tables
        ]


def _tables(graph: Graph, members: Sequence[Member]) -> dict[int, list[dict[str, Any]]]:
    logs = [n for n, transform in enumerate(graph.transforms) if transform.op in ("log", "log1p")]
    if not logs or any(member.source.has_linear_leaves() for member in members):
        return {}
    after: dict[int, list[tuple[list[Transform], cuts.Cut]]] = {number: [] for number in logs}
    for cut in cuts.cuts(graph, members, every_tree=True):
        numbers = graph.chain(cut.value)[1]
        for at, number in enumerate(numbers):
            if number in after:
                after[number].append(([graph.transforms[n] for n in numbers[at:]], cut))
    for transform in graph.transforms:
        if _needs_each_value(transform):
            for number in _reaching(graph, transform.of):
                after.pop(number, None)
    return {
        number: [_table(readers, real) for real in _types(graph.transforms[number])]
        for number, readers in after.items()
        if 0 < sum(len(cut.thresholds) for _, cut in readers) <= _MOST_THRESHOLDS
    }


def _needs_each_value(transform: Transform) -> bool:
    """Whether it does more with its input than keep its order, or compare it with a Cut."""
    match transform.op, *transform.arguments:
        case ("replace" | "equals", marker, *_):
            return marker == marker
        case ("multiply", float(factor)):
            return factor < 0
    return transform.op in ("look_up", "look_up_known", "log", "log1p")


def _reaching(graph: Graph, value: int) -> list[int]:
    """The transforms whose results reach `value` without being put in bins."""
    numbers = graph.chain(value)[1][::-1]
    return list(
        itertools.takewhile(lambda n: graph.transforms[n].op not in ("steps", "above"), numbers)
    )


def _types(transform: Transform) -> list[Any]:
    return [np.float64] if transform.kind.float64 else [np.float32, np.float64]


def _table(readers: list[tuple[list[Transform], cuts.Cut]], real: Any) -> dict[str, Any]:
    log = readers[0][0][0]
    # Where the logarithm stops being NaN, and -inf; its zero, which may be absent; and infinity.
    pole, root = (0, 1) if log.op == "log" else (-1, 0)
    marks = np.array([pole, root, np.finfo(real).max], real)
    edges = [marks, np.nextafter(marks[:2], real(np.inf)), np.array([np.inf], real)]
    window = np.arange(-_WINDOW[real], _WINDOW[real] + 1)
    for chain, cut in readers:
        typed = [n + 1 for n, t in enumerate(chain) if t.op not in cuts.PASSING]
        forms = {False} | {transform.when == "sparse" for transform in chain}
        for narrow, sparse in itertools.product(typed if real is np.float32 else [0], forms):
            function = partial(cuts.compared, chain, cut, narrow=narrow, sparse=sparse)
            turns = np.unique(cuts.to_keys(cuts.crossings(function, cut.thresholds, real)))
            near = cuts.from_keys(np.unique(turns[:, None] + window), real)
            near = near[np.isfinite(near)]
            edges.append(near[1:][np.diff(_ranks(cut.thresholds, function(near))) != 0])
    every = np.unique(np.concatenate(edges))
    every = every[every >= pole]
    values = cuts.run(log, every, real is np.float32)
    arguments = [float("nan"), *every.tolist(), *values.tolist()]
    return {"op": "steps", "arguments": arguments, "when": np.dtype(real).name}


def _ranks(thresholds: Array, values: Array) -> Array:
    return np.searchsorted(thresholds, values, "left") + np.searchsorted(
        thresholds, values, "right"
    )
