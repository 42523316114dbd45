"""The values worth trying in each of a pipeline's columns."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._options import Array
from . import cuts
from .graph import Graph, Transform
from .parts import Member

_MOST = 48  # of a column's categories, and of a value's thresholds
_LARGEST = 1e30


def pools(graph: Graph, members: Sequence[Member], *, unseen: bool) -> dict[int, list[Any]]:
    """By column: categories, numbers beside thresholds, and NaN, less what the original refuses."""
    random = np.random.default_rng(0)

    def some(items: Sequence[Any]) -> list[Any]:
        return [items[i] for i in random.permutation(len(items))[:_MOST]]

    categories = _categories(graph, members)
    numbers: dict[int, list[Any]] = defaultdict(list)
    for cut in cuts.cuts(graph, members, every_tree=False):
        column, chain = graph.chain(cut.value)
        steps = [graph.transforms[number] for number in chain]
        function = partial(cuts.compared, steps, cut, narrow=0, sparse=False)
        turns = cuts.crossings(function, np.array(some(cut.thresholds.tolist())), np.float64)
        turns = turns[np.abs(turns) < _LARGEST]
        # A logarithm is exact only if it has become a table.
        if any(step.op.startswith("log") for step in steps):
            turns = turns + np.abs(turns) * 1e-9 + 1e-9
        numbers[column] += [*turns, *np.nextafter(turns, -np.inf)]

    fixed = fixed_categories(graph, members)
    found = {}
    for column in range(graph.columns):
        known = some([item for item in dict.fromkeys(categories[column]) if item == item])
        if column in fixed:
            known = some(fixed[column])
        elif any(isinstance(item, str) for item in known):
            known = [item for item in known if isinstance(item, str)] + ["\N{SNOWMAN}"] * unseen
        elif not known or unseen:
            known += numbers[column] + [0.0, 1.0, 2.0, 1234567.0]
        found[column] = known + [np.nan] * (len(known) // 16 + 1)
    return _accepted(graph, members, found)


def source_column(graph: Graph, value: int) -> int | None:
    """The column, if `value` is that with at most its gaps filled."""
    column, chain = graph.chain(value)
    return column if all(graph.transforms[n].op in cuts.PASSING for n in chain) else None


def hashed_columns(graph: Graph, members: Sequence[Member]) -> set[int | None]:
    """The columns that CatBoost takes as categories."""
    return {
        source_column(graph, member.table.features[feature].value)
        for member in members
        for feature in member.source.hashed_features()
    }


def fixed_categories(graph: Graph, members: Sequence[Member]) -> dict[int, list[Any]]:
    """The columns that a member needs as pandas categories, and those."""
    return {
        column: known
        for member in members
        for feature, known in member.source.frame_categories().items()
        if (column := source_column(graph, member.table.features[feature].value)) is not None
    }


def _categories(graph: Graph, members: Sequence[Member]) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = defaultdict(list)
    for transform in graph.transforms:
        if transform.op.startswith("look_up") or transform.op == "replace":
            column, given = source_column(graph, transform.of), transform.arguments
            if transform.op == "replace" and not isinstance(given[1], str):
                continue
            keys = given if transform.op == "replace" else given[1 : len(given) // 2 + 1]
            found[-1 if column is None else column] += keys
    for member in members:
        for feature, pool in member.source.space().categories.items():
            column = source_column(graph, member.table.features[feature].value)
            found[-1 if column is None else column] += pool
    return found


def _accepted(
    graph: Graph, members: Sequence[Member], pools: dict[int, list[Any]]
) -> dict[int, list[Any]]:
    codes: dict[str, float] = {}

    def numbers(items: Sequence[Any]) -> Array:
        return np.array(
            [codes.setdefault(x, len(codes) + 0.25) if isinstance(x, str) else x for x in items],
            np.float64,
        )

    columns = list(range(graph.columns))
    values = [numbers(pools[column]) for column in columns]
    refused = [np.zeros(len(own), bool) for own in values]
    for transform in graph.transforms:
        made, bad = _run(transform, numbers(transform.arguments), values[transform.of])
        values.append(made)
        columns.append(columns[transform.of])
        refused[columns[-1]] |= bad
    for member in members:
        refuses_nan = not member.source.space().missing
        hashed = member.source.hashed_features()
        for position, feature in enumerate(member.table.features):
            x = values[feature.value]
            strict = refuses_nan or position in hashed
            refused[columns[feature.value]] |= (np.abs(x) > _LARGEST) | (np.isnan(x) & strict)
    return {
        column: [item for item, bad in zip(pool, refused[column], strict=True) if not bad] or pool
        for column, pool in pools.items()
    }


def _run(transform: Transform, given: Array, x: Array) -> tuple[Array, Any]:
    """The results in float64, and which are refused."""
    half = len(given) // 2

    def equals(other: Any) -> Array:
        return np.asarray(np.isclose(x.reshape(-1, 1), other, rtol=0, atol=0, equal_nan=True))

    match transform.op:
        case "refuse_missing":
            return x, np.isnan(x)
        case "refuse_infinity":
            return x, np.isinf(x)
        case "replace":
            return np.where(equals(given[0])[:, 0], given[1], x), False
        case "equals" | "above" | "steps":
            # What follows refuses none of their results, unless it is a logarithm.
            return (x > given[0] if transform.op == "above" else np.ones_like(x)) * 1.0, False
        case "look_up" | "look_up_known":
            matches = equals(given[1 : half + 1])
            known = matches.any(axis=1)
            made = np.where(known, given[half + 1 + matches.argmax(axis=1)], given[0])
            return made, ~known & (transform.op == "look_up_known")
    return cuts.run(transform, x, float32=False), False
