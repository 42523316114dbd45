"""The steps that match values: imputers and encoders."""

import copy
import warnings
from typing import Any

import numpy as np

from ..._errors import UnsupportedError
from .graph import FLOAT64, Feature, Graph, Kind, Table, kind_of
from .numeric_steps import one_hot


def _key(item: Any, step: Any) -> float | str:
    """A category, or a value that stands for missing, as a transform's argument."""
    plain = item.item() if isinstance(item, np.generic) and item.dtype.kind not in "mM" else item
    if plain is None or type(plain).__name__ == "NAType":
        return float("nan")
    if isinstance(plain, str | float):
        return plain
    if isinstance(plain, int):
        return float(plain) if abs(plain) < 2**53 else str(plain)
    raise UnsupportedError(
        f"this {type(step).__name__} has the value {item!r}, which is neither text nor a number; "
        "convert its column to one of those, and fit again"
    )


def _is_nan(key: float | str) -> bool:
    return key != key


def _indicators(graph: Graph, step: Any, table: Table) -> Table:
    marker = _key(step.missing_values, step)
    features = []
    for feature in table.select(step.features_).features:
        found = graph.add(
            feature, "equals", marker, typed=not _is_nan(marker), rounds_arguments=True
        )
        features.append(Feature(found.value, Kind(), present=True, finite=True))
    sparse = {"auto": table.sparse, True: "always", False: "never"}[step.sparse]
    return graph.without_zeros(Table(features, "never"), sparse)


def _accepted(graph: Graph, step: Any, table: Table) -> Table:
    marker = _key(step.missing_values, step)
    return graph.checked(graph.dense(table) if marker == 0 else table, allow_nan=_is_nan(marker))


def missing_indicator(graph: Graph, step: Any, table: Table) -> Table:
    return _indicators(graph, step, _accepted(graph, step, table.as_array()))


def imputer(graph: Graph, step: Any, table: Table) -> Table:
    table = table.as_array("array" if step.strategy in ("most_frequent", "constant") else "reals")
    if step._fit_dtype.kind == "O":
        table = Table([f.retyped(FLOAT64) for f in table.features], table.sparse)
    table = _accepted(graph, step, table)
    marker = _key(step.missing_values, step)
    features = []
    for position, feature in enumerate(table.features):
        statistic = step.statistics_[position : position + 1]
        if not step.keep_empty_features and statistic[0] != statistic[0]:
            continue
        fill = _key(statistic.astype(getattr(step, "_fill_dtype", statistic.dtype))[0], step)
        # Of mixed columns, only those of its own kind can hold the marker.
        if _is_nan(marker) or isinstance(marker, str) == isinstance(fill, str):
            feature = graph.add(feature, "replace", marker, fill, typed=True, rounds_arguments=True)
        features.append(feature._replace(present=not _is_nan(fill)))
    filled = Table(features, table.sparse)
    if not step.add_indicator:
        return filled
    indicators = _indicators(graph, step.indicator_, table)
    return Table(filled.features + indicators.features, table.sparse).as_array()


def _encode_all(step: Any) -> Any:
    """The encoder's own output for its categories, row by row, and in a last row for another."""
    encoder = copy.copy(step)
    vars(encoder).pop("feature_names_in_", None)
    vars(encoder).update(_sklearn_output_config={"transform": "default"}, sparse_output=True)
    rows = np.empty((max(map(len, step.categories_)) + 1, len(step.categories_)), object)
    for position, categories in enumerate(step.categories_):
        rows[:, position] = categories[0] if _is_strict(step) else object()
        rows[: len(categories), position] = categories.tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return encoder.transform(rows)


def _is_strict(step: Any) -> bool:
    return bool(getattr(step, "handle_unknown", None) == "error")


def _look_up(
    graph: Graph, step: Any, feature: Feature, categories: Any, outputs: Any, fallback: float
) -> Feature:
    """`outputs` are by row of `_encode_all`. A strict encoder gives no others, so `fallback`."""
    keys = [_key(item, step) for item in categories]
    if any(isinstance(key, str) for key in keys):
        keys = [key if isinstance(key, str) or _is_nan(key) else str(int(key)) for key in keys]
    if sum(map(_is_nan, keys)) + (feature.present and any(map(_is_nan, keys))) > 1:
        raise UnsupportedError(
            f"this pipeline's {type(step).__name__} tells None from NaN, and to deepwood both are "
            "missing; replace None by NaN in the training rows, and fit again"
        )
    op, otherwise = ("look_up_known", fallback) if _is_strict(step) else ("look_up", outputs[-1])
    values = outputs[: len(keys)]
    found = graph.add(feature, op, otherwise, *keys, *values)
    return found._replace(present=not np.isnan([otherwise, *values]).any())


def one_hot_encoder(graph: Graph, step: Any, table: Table) -> Table:
    table = graph.checked(graph.dense(table), allow_nan=True)
    encoded = _encode_all(step).tocsc()
    features: list[Feature] = []
    for feature, categories, width in zip(
        table.features, step.categories_, step._n_features_outs, strict=True
    ):
        own = encoded[:, len(features) : len(features) + width]
        outputs = own.astype(np.float64) @ np.arange(1.0, width + 1) - 1
        codes = _look_up(graph, step, feature, categories, outputs, -1)
        features += one_hot(graph, codes.retyped(kind_of(step.dtype)), width)
    return graph.without_zeros(
        Table(features, "never"), "always" if step.sparse_output else "never"
    )


def table_encoder(graph: Graph, step: Any, table: Table) -> Table:
    """OrdinalEncoder and TargetEncoder, which give each category one number or several."""
    table = graph.checked(graph.dense(table), allow_nan=True)
    encoded = _encode_all(step)
    width = encoded.shape[1] // len(table.features)
    features = []
    for output, values in enumerate(encoded.T.astype(np.float64)):
        feature, categories = table.features[output // width], step.categories_[output // width]
        found = _look_up(graph, step, feature, categories, values, np.nan)
        features.append(found.retyped(kind_of(encoded.dtype)))
    return Table(features, "never")
