"""Follows a table through fitted transformers, and through those that are made of others."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils._set_output import _get_output_config

from ..._errors import UnsupportedError
from ..source import find_base, require_fitted
from . import category_steps, numeric_steps
from .graph import FLOAT64, Graph, Sparse, Table


def trace(graph: Graph, step: Any, table: Table) -> Table:
    """What `step.transform` makes of `table`."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return table
    base = find_base(step, _STEPS, ["transform"])
    if base is None:
        raise UnsupportedError(
            f"the step {type(step).__name__} cannot be packed; run it on the rows yourself, and "
            "pack the steps after it. deepwood takes SimpleImputer, MissingIndicator, the "
            "Standard, MinMax, MaxAbs and Robust scalers, the OneHot, Ordinal and Target encoders, "
            "Binarizer, KBinsDiscretizer, feature selectors, and NumPy's log and log1p"
        )
    require_fitted(step)
    table = _STEPS[base](graph, step, table)
    if base[1] in ("Pipeline", "FrozenEstimator") or not _gives_frames(step):
        return table
    return table.through("frame")._replace(polars=_output_of(step) == "polars")


def _output_of(step: Any) -> str:
    return str(_get_output_config("transform", step)["dense"])


def _gives_frames(step: Any) -> bool:
    """Each column of a data frame keeps its own type."""
    return _output_of(step) != "default"


def _pipeline(graph: Graph, step: Any, table: Table) -> Table:
    for _, inner in step.steps:
        table = trace(graph, inner, table)
    return table


def _weighted(graph: Graph, step: Any, name: str, table: Table) -> Table:
    weight = (step.transformer_weights or {}).get(name)
    if weight is None:
        return table
    weak = numeric_steps.is_weak(weight)
    features = []
    for feature in table.through("weight").features:
        kind = feature.kind if isinstance(weight, int) else feature.kind.as_real()
        feature = feature._replace(kind=kind if weak else FLOAT64)
        if weight < 0 and table.sparse != "never":
            raise UnsupportedError(
                f"the negative weight of the transformer {name!r} is not supported"
            )
        features.append(graph.add(feature, "multiply", weight, typed=True, rounds_arguments=True))
    return Table(features, table.sparse)


def _is_dropped(step: Any) -> bool:
    return isinstance(step, str) and step == "drop"


def _column_transformer(graph: Graph, step: Any, table: Table) -> Table:
    parts = []
    for name, inner, _ in step.transformers_:
        positions = step._transformer_to_input_indices[name]
        if len(positions) and not _is_dropped(inner):
            parts.append(_weighted(graph, step, name, trace(graph, inner, table.select(positions))))
    whole = graph.stacked(parts, "always" if step.sparse_output_ else "never")
    return whole if _gives_frames(step) else whole.as_array("stack")


def _feature_union(graph: Graph, step: Any, table: Table) -> Table:
    parts = [
        _weighted(graph, step, name, trace(graph, inner, table))
        for name, inner in step.transformer_list
        if not _is_dropped(inner)
    ]
    order: list[Sparse] = ["never", "as_rows", "always"]
    whole = graph.stacked(parts, max((part.sparse for part in parts), key=order.index))
    return whole if _gives_frames(step) else whole.as_array("stack")


def selector(graph: Graph, step: Any, table: Table) -> Table:
    if not _gives_frames(step):
        table = table.as_array()
        if not get_tags(step).input_tags.allow_nan:
            table = graph.checked(table, allow_nan=False)
    return table.select(np.flatnonzero(step.get_support()))


_STEPS: dict[tuple[str, str], Callable[[Graph, Any, Table], Table]] = {
    ("sklearn", name): follow
    for name, follow in {
        "Pipeline": _pipeline,
        "ColumnTransformer": _column_transformer,
        "FeatureUnion": _feature_union,
        "FrozenEstimator": lambda graph, step, table: trace(graph, step.estimator, table),
        "SelectorMixin": selector,
        "SimpleImputer": category_steps.imputer,
        "MissingIndicator": category_steps.missing_indicator,
        "OneHotEncoder": category_steps.one_hot_encoder,
        "OrdinalEncoder": category_steps.table_encoder,
        "TargetEncoder": category_steps.table_encoder,
        "StandardScaler": numeric_steps.standard_scaler,
        "MinMaxScaler": numeric_steps.min_max_scaler,
        "MaxAbsScaler": numeric_steps.max_abs_scaler,
        "RobustScaler": numeric_steps.robust_scaler,
        "Binarizer": numeric_steps.binarizer,
        "KBinsDiscretizer": numeric_steps.discretizer,
        "FunctionTransformer": numeric_steps.function_transformer,
    }.items()
}
