"""The published T-REX filter, which deepwood does not use, and the trees that it loses.

It files each leaf's box under the cube of a coarse grid that holds the box's centre, and reads only
the row's cube and those next to it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.datasets import Matrix

CUBES_A_SIDE = 8
AXES = 4


def _centres(tree: Any, rows: Matrix, quantiles: Matrix) -> NDArray[np.float64]:
    """Of each row's leaf, on every feature, as a quantile."""
    low, high = np.zeros(rows.shape), np.ones(rows.shape)
    ranks = np.zeros(tree.node_count)
    for feature, column in enumerate(quantiles.T):
        tests = tree.feature == feature
        ranks[tests] = np.searchsorted(column, tree.threshold[tests], "right") / len(column)
    paths = tree.decision_path(rows)
    for row in range(len(rows)):
        path = paths.indices[paths.indptr[row] : paths.indptr[row + 1]]
        splits, left = path[:-1], tree.children_left[path[:-1]] == path[1:]
        np.minimum.at(high[row], tree.feature[splits[left]], ranks[splits[left]])
        np.maximum.at(low[row], tree.feature[splits[~left]], ranks[splits[~left]])
    return (low + high) / 2


def _cubes(shares: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.minimum(shares * CUBES_A_SIDE, CUBES_A_SIDE - 1).astype(np.int64)


def share_lost(forest: Any, training: Matrix, rows: Matrix) -> float:
    """The share of trees whose leaf it misses, in a grid over the most split features."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    splits = np.concatenate([tree.feature[tree.feature >= 0] for tree in trees])
    axes = np.argsort(-np.bincount(splits))[:AXES]
    quantiles = np.sort(training, axis=0)
    places = [
        np.searchsorted(column, values) / len(column)
        for column, values in zip(quantiles.T, rows.T, strict=True)
    ]
    own = _cubes(np.column_stack(places))[:, axes]
    apart = [np.abs(_cubes(_centres(tree, rows, quantiles))[:, axes] - own) for tree in trees]
    return float(np.mean(np.max(apart, axis=2) > 1))
