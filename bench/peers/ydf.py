"""Yggdrasil Decision Forests. It imports neither XGBoost nor LightGBM, so trees are copied in."""

from typing import Any

import numpy as np

from bench.peers.peer import Peer, Scorer, as_float32
from bench.peers.trees import Tree, plain_trees
from bench.workloads import Workload


def _root(tree: Tree, first_column: int) -> Any:
    from ydf import tree as parts

    left, right, feature = tree.left.tolist(), tree.right.tolist(), tree.feature.tolist()
    threshold, missing_left = tree.threshold.tolist(), tree.missing_left.tolist()
    value = tree.value.tolist()

    def node(at: int) -> Any:
        if left[at] < 0:
            return parts.Leaf(parts.RegressionValue(num_examples=1, value=value[at]))
        condition = parts.NumericalHigherThanCondition(
            missing=not missing_left[at],
            score=0.0,
            attribute=first_column + feature[at],
            threshold=threshold[at],
        )
        return parts.NonLeaf(
            condition=condition, pos_child=node(right[at]), neg_child=node(left[at])
        )

    return node(0)


class Ydf(Peer):
    name = "YDF"
    package = "ydf"
    settings = ("row-major", "column-major")

    def convert(self, workload: Workload) -> None:
        import ydf

        if workload.width > 1:
            raise NotImplementedError("the benchmark's converter has one output")
        rows = as_float32(workload.rows(1000))
        learner = ydf.GradientBoostedTreesLearner(label="y", task=ydf.Task.REGRESSION, num_trees=0)
        model = learner.train({"y": np.arange(len(rows), dtype=float), "x": rows}, verbose=0)
        model.set_initial_predictions([0.0])
        first_column = min(feature.column_idx for feature in model.input_features())
        for tree in plain_trees(workload):
            model.add_tree(ydf.tree.Tree(_root(tree, first_column)))
        self.artifact(workload).write_bytes(model.serialize())

    def load(self, workload: Workload, setting: str) -> Scorer:
        import ydf

        ydf.verbose(0)
        model = ydf.deserialize_model(self.artifact(workload).read_bytes())
        return Scorer(
            lambda rows: model.predict({"x": rows}, num_threads=workload.threads),
            lambda rows: np.asarray(rows, np.float32, "F" if setting == "column-major" else "C"),
        )
