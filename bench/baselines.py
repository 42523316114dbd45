"""Plain node orders for a scikit-learn forest, which drivers/mmap_latency.c walks."""

import ctypes
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import records
from bench.config import Config
from bench.peers.trees import least_float32_above
from bench.timing import progress
from bench.workloads import Workload

# Numbered as in drivers/plain_layouts.c.
ORDERS = ("breadth-first", "depth-first", "likelier-child-first")

# plain_node, of drivers/driver.h.
_NODE = np.dtype([("feature", "i4"), ("threshold", "f4"), ("child", "u4", 2)])


def path(workload: Workload, order: str) -> Path:
    return workload.file(f"{order}.nodes")


def _nodes(tree: Any) -> NDArray[Any]:
    nodes = np.empty(tree.node_count, _NODE)
    leaf = tree.children_left < 0
    nodes["feature"] = tree.feature
    nodes["threshold"] = least_float32_above(tree.threshold)
    nodes["child"] = np.column_stack([tree.children_left, tree.children_right])
    nodes["child"][leaf] = tree.value[leaf, 0].view(np.uint32)
    return nodes


def _reordered(config: Config, order: str, nodes: NDArray[Any], cover: NDArray[Any]) -> bytes:
    visited, place = np.empty((2, len(nodes)), np.uint32)
    arrays = nodes, np.ascontiguousarray(cover), visited, place
    library = ctypes.CDLL(str(config.library("bench_plain_layouts")))
    library.order_nodes(ORDERS.index(order), *(array.ctypes for array in arrays))
    place[visited] = np.arange(len(nodes))
    moved = nodes.take(visited)
    split = moved["feature"] >= 0
    moved["child"][split] = place[moved["child"][split]]
    return moved.tobytes()


def prepare(workload: Workload) -> None:
    """Each file's record lists the `roots`."""
    if all(records.read(path(workload, order)) for order in ORDERS):
        return
    progress(f"writing the baseline layouts of {workload.name}")
    roots = [0]
    with ExitStack() as stack:
        files = {order: stack.enter_context(path(workload, order).open("wb")) for order in ORDERS}
        for estimator in workload.load().estimators_:
            nodes, cover = _nodes(estimator.tree_), estimator.tree_.weighted_n_node_samples
            for order, file in files.items():
                file.write(_reordered(workload.config, order, nodes, cover))
            roots.append(roots[-1] + len(nodes))
    for order in ORDERS:
        records.write(path(workload, order), {"roots": roots[:-1]})
