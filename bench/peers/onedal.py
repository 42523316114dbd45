"""Intel's oneDAL, through scikit-learn-intelex."""

import pickle
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets
from bench.peers.peer import Peer, Scorer
from bench.workloads import Workload


def _scorer(algorithm: Any, path: Path) -> Scorer:
    import daal4py

    daal4py.daalinit(1)
    model = pickle.loads(path.read_bytes())
    # Reusing an algorithm object saves time, but it keeps one buffer for its answers.
    for_rows = cache(lambda count: algorithm(fptype="float"))
    return Scorer(lambda rows: for_rows(len(rows)).compute(rows, model).prediction.copy())


class OneDal(Peer):
    name = "oneDAL"
    package = "scikit-learn-intelex"
    frameworks = ("xgboost", "lightgbm")

    def convert(self, workload: Workload) -> None:
        from daal4py.mb import convert_model

        model = convert_model(workload.load())
        self.artifact(workload).write_bytes(pickle.dumps(model.daal_model_))

    def load(self, workload: Workload, setting: str) -> Scorer:
        import daal4py

        return _scorer(daal4py.gbt_regression_prediction, self.artifact(workload))


class OneDalForest(Peer):
    """Its forest kernel takes only its own forests, so it trains one on the same rows."""

    name = "oneDAL, own forest"
    package = "scikit-learn-intelex"
    frameworks = ("sklearn",)
    same_model = False

    def convert(self, workload: Workload) -> None:
        import daal4py

        daal4py.daalinit(1)
        data = datasets.load(workload.dataset, workload.config.data)
        rows = np.nan_to_num(data.rows[data.held_out :])
        target = data.target[data.held_out :, None].astype(np.float32)
        training = daal4py.decision_forest_regression_training(
            fptype="float",
            method="hist",
            nTrees=workload.recipe.trees,
            featuresPerNode=int(0.33 * rows.shape[1]),
            minObservationsInLeafNode=1,
            maxBins=1024,
            minBinSize=1,
        )
        self.artifact(workload).write_bytes(pickle.dumps(training.compute(rows, target).model))

    def load(self, workload: Workload, setting: str) -> Scorer:
        import daal4py

        return _scorer(daal4py.decision_forest_regression_prediction, self.artifact(workload))
