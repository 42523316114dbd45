"""The steps that compute, each in the arithmetic and the order of scikit-learn's own code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._errors import UnsupportedError
from .graph import FLOAT32, Feature, Graph, Table, kind_of, promoted

# An operator, its arguments for each feature, and whether those take the type of the rows first.
_Operation = tuple[str, list[Any], bool]


def _scaled(
    graph: Graph, table: Table, dense: list[_Operation], sparse: list[_Operation] | None
) -> Table:
    """`sparse` is what the scaler does to a sparse matrix instead, if it takes one."""
    table = graph.dense(table) if sparse is None else table
    table = graph.checked(table.as_array("reals"), allow_nan=True)
    ways: dict[str, list[tuple[str, list[_Operation] | None]]] = {
        "never": [("always", dense)],
        "always": [("always", sparse)],
        "as_rows": [("dense", dense), ("sparse", sparse)],
    }
    features = list(table.features)
    for when, operations in ways[table.sparse]:
        for op, arguments, rounds in operations or []:
            lists = [np.broadcast_to(argument, len(features)) for argument in arguments]
            features = [
                graph.add(feature, op, *own, typed=True, rounds_arguments=rounds, when=when)
                for feature, *own in zip(features, *lists, strict=True)
            ]
    return Table(features, table.sparse)


def standard_scaler(graph: Graph, step: Any, table: Table) -> Table:
    dense: list[_Operation] = [("add", [-step.mean_], True)] if step.with_mean else []
    sparse: list[_Operation] = []
    if step.with_std:
        dense.append(("divide", [step.scale_], True))
        sparse.append(("multiply", [1 / step.scale_], False))
    return _scaled(graph, table, dense, None if step.with_mean else sparse)


def min_max_scaler(graph: Graph, step: Any, table: Table) -> Table:
    clip: list[_Operation] = [("clip", list(step.feature_range), True)] if step.clip else []
    dense: list[_Operation] = [("multiply", [step.scale_], False), ("add", [step.min_], False)]
    return _scaled(graph, table, dense + clip, None)


def max_abs_scaler(graph: Graph, step: Any, table: Table) -> Table:
    clip: list[_Operation] = [("clip", [-1, 1], True)] if getattr(step, "clip", False) else []
    dense: list[_Operation] = [("divide", [step.scale_], False), *clip]
    return _scaled(graph, table, dense, [("multiply", [1.0 / step.scale_], False), *clip])


def robust_scaler(graph: Graph, step: Any, table: Table) -> Table:
    dense: list[_Operation] = [("add", [-step.center_], False)] if step.with_centering else []
    sparse: list[_Operation] = []
    if step.with_scaling:
        dense.append(("divide", [step.scale_], False))
        sparse.append(("multiply", [1.0 / step.scale_], False))
    return _scaled(graph, table, dense, sparse)


def is_weak(number: Any) -> bool:
    """Whether NumPy lets a float32 array round this number, instead of widening the array."""
    return np.result_type(np.float32, number) == np.float32


def binarizer(graph: Graph, step: Any, table: Table) -> Table:
    table = graph.dense(table) if step.threshold < 0 else table
    table = graph.checked(table.as_array(), allow_nan=False)
    features = [
        graph.add(f, "above", step.threshold, typed=True, rounds_arguments=is_weak(step.threshold))
        for f in table.features
    ]
    return graph.without_zeros(Table(features, table.sparse), table.sparse)


def one_hot(graph: Graph, codes: Feature, count: int) -> list[Feature]:
    return [graph.add(codes, "equals", code) for code in range(count)]


def discretizer(graph: Graph, step: Any, table: Table) -> Table:
    table = graph.checked(graph.dense(table).as_array("reals"), allow_nan=False)
    features = []
    for feature, edges in zip(table.features, step.bin_edges_, strict=True):
        inner = edges[1:-1]
        feature = feature if step.dtype is None else feature.retyped(kind_of(step.dtype))
        rounds = feature.kind == FLOAT32
        bins = graph.add(feature, "steps", 0, *inner, *range(1, len(inner) + 1), typed=rounds)
        features += [bins] if step.encode == "ordinal" else one_hot(graph, bins, len(inner) + 1)
    sparse = step.encode == "onehot"
    return graph.without_zeros(Table(features, "never"), "always" if sparse else "never")


def function_name(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", function))


def function_transformer(graph: Graph, step: Any, table: Table) -> Table:
    if step.validate:
        table = table if step.accept_sparse else graph.dense(table)
        table = graph.checked(table.as_array(), allow_nan=False)
    if step.func is None:
        return table
    if step.func not in (np.log, np.log1p) or step.kw_args:
        raise UnsupportedError(
            f"a FunctionTransformer of {function_name(step.func)} cannot be packed, since a .wood "
            "file holds no code; only none, numpy.log and numpy.log1p can, without kw_args"
        )
    table = graph.dense(table) if step.func is np.log else table
    table = table.as_array() if table.polars else table.through("log")
    features = []
    for feature in table.features:
        # A function takes small integers to float32, where a scaler takes them to float64.
        kind = feature.kind
        kind = promoted([kind, FLOAT32]).as_real() if kind.columns or not any(kind) else kind
        given = Feature(feature.value, kind, origin=feature.origin)
        features.append(graph.add(given, step.func.__name__, typed=True))
    return Table(features, table.sparse)
