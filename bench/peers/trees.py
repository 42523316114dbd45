"""Any framework's trees in one plain form, for peers that have no importer of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.workloads import Workload

_TREELITE_LESS_OR_EQUAL = 3


@dataclass(frozen=True)
class Tree:
    """Arrays by node, the root first. A row goes left if its value is below the threshold."""

    left: NDArray[np.int32]  # negative in a leaf
    right: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    missing_left: NDArray[np.bool_]
    value: NDArray[np.float64]  # the model's answer is the sum of these
    output: int  # the margin that it feeds


def to_treelite(workload: Workload) -> Any:
    import treelite

    match workload.recipe.framework:
        case "xgboost":
            return treelite.frontend.load_xgboost_model(workload.model_file)
        case "lightgbm":
            return treelite.frontend.load_lightgbm_model(workload.model_file)
        case _:
            return treelite.sklearn.import_model(workload.load())


def least_float32_above(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """For float32 x, `x <= value` is the same as `x < least_float32_above(value)`."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.where(rounded > values, rounded, np.nextafter(rounded, np.float32(np.inf)))


def plain_trees(workload: Workload) -> Iterator[Tree]:
    model = to_treelite(workload)
    header = model.get_header_accessor()
    weight = 1 / model.num_tree if header.get_field("average_tree_output")[0] else 1.0
    started = set()
    for number in range(model.num_tree):
        field = model.get_tree_accessor(number).get_field
        if len(field("category_list")) or len(field("leaf_vector")):
            raise NotImplementedError("the benchmark's converter has no sets or vector leaves")
        output = max(0, header.get_field("class_id")[number])
        threshold = field("threshold")
        if field("cmp")[0] == _TREELITE_LESS_OR_EQUAL:
            threshold = least_float32_above(threshold)
        base = 0.0 if output in started else header.get_field("base_scores")[output]
        started.add(output)
        yield Tree(
            field("cleft"),
            field("cright"),
            field("split_index"),
            threshold,
            field("default_left").astype(bool),
            field("leaf_value").astype(np.float64) * weight + base,
            output,
        )
