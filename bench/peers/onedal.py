"""Intel's oneDAL, through scikit-learn-intelex."""

import pickle
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench import datasets
from bench.peers.peer import Peer, Scorer, as_float32
from bench.workloads import Workload


def _scorer(family: str, workload: Workload, path: Path) -> Scorer:
    import daal4py

    daal4py.daalinit(workload.threads)
    model = pickle.loads(path.read_bytes())
    task, result = "regression", "prediction"
    options: dict[str, object] = {"fptype": "float"}
    if workload.output == "shap":
        options["resultsToCompute"] = "shapContributions"
    if "classification" in type(model).__name__:
        task, options["nClasses"] = "classification", max(2, workload.width)
        if workload.output != "shap":
            result, options["resultsToEvaluate"] = "probabilities", "computeClassProbabilities"
    algorithm = getattr(daal4py, f"{family}_{task}_prediction")
    # Reusing an algorithm object saves time, but it keeps one buffer for its answers.
    for_rows = cache(lambda count: algorithm(**options))
    return Scorer(
        lambda rows: getattr(for_rows(len(rows)).compute(rows, model), result).copy(), as_float32
    )


class OneDal(Peer):
    name = "oneDAL"
    package = "scikit-learn-intelex"
    frameworks = ("xgboost", "lightgbm")
    outputs = ("score", "shap")

    def convert(self, workload: Workload) -> None:
        from daal4py.mb import convert_model

        model = convert_model(workload.load())
        self.artifact(workload).write_bytes(pickle.dumps(model.daal_model_))

    def load(self, workload: Workload, setting: str) -> Scorer:
        return _scorer("gbt", workload, self.artifact(workload))


class OneDalForest(Peer):
    """Its forest kernel takes only its own forests, so it trains one on the same rows."""

    name = "oneDAL, own forest"
    package = "scikit-learn-intelex"
    frameworks = ("sklearn",)
    same_model = False

    def convert(self, workload: Workload) -> None:
        import daal4py

        if workload.recipe.estimator == "IsolationForest":
            raise NotImplementedError("it has no isolation forest")
        daal4py.daalinit(1)
        data = datasets.load(workload.dataset, workload.config.data)
        rows = as_float32(np.nan_to_num(data.rows[data.held_out :]))
        target = data.target[data.held_out :, None].astype(np.float32)
        kind = daal4py.decision_forest_regression_training
        if workload.recipe.classifies:
            labels, codes = np.unique(target, return_inverse=True)
            target = codes.reshape(-1, 1).astype(np.float32)
            kind = partial(daal4py.decision_forest_classification_training, len(labels))
        training = kind(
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
        return _scorer("decision_forest", workload, self.artifact(workload))
