"""The models under test: how each is trained, and what its framework answers."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import datasets, records
from bench.config import Config
from bench.datasets import Matrix
from bench.timing import progress
from bench.training import Recipe, train

Vector = NDArray[np.float64]
BATCH_ROWS = 10_000
SUFFIXES = {"xgboost": "json", "lightgbm": "txt", "catboost": "json", "sklearn": "joblib"}


RECIPES = {
    "xgb6": Recipe("XGBoost depth 6", "xgboost", 500, 6),
    "xgb8": Recipe("XGBoost depth 8", "xgboost", 500, 8),
    "lgb31": Recipe("LightGBM 31 leaves", "lightgbm", 500, 31),
    "lgb255": Recipe("LightGBM 255 leaves", "lightgbm", 500, 255),
    "catboost": Recipe("CatBoost depth 6", "catboost", 500, 6),
    "small": Recipe("LightGBM, 10 trees", "lightgbm", 10, 63),
    "forest": Recipe("random forest", "sklearn", 128),
    "forest16": Recipe("random forest, 16 trees", "sklearn", 16),
    "extra": Recipe("ExtraTrees, 16 trees", "sklearn", 16, estimator="ExtraTreesRegressor"),
    "continuous": Recipe("continuous target, 16 trees", "sklearn", 16, jitter=True),
}


@dataclass(frozen=True)
class Workload:
    config: Config
    dataset: str
    key: str
    threads: int = 1
    output: str = "score"  # or "margin", "leaf" or "shap"

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.key]

    @property
    def name(self) -> str:
        return f"{self.dataset}-{self.key}"

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.recipe.title}"

    @property
    def model_file(self) -> Path:
        return self.file(SUFFIXES[self.recipe.framework])

    @property
    def nodes(self) -> int:
        return int(records.read(self.file("answers.npy"))["nodes"])

    def file(self, suffix: str) -> Path:
        return self.config.cache / f"{self.name}.{suffix}"

    def rows(self, count: int = BATCH_ROWS) -> Matrix:
        rows = np.load(self.config.cache / f"{self.dataset}.rows.npy", mmap_mode="r")
        return np.resize(rows[:count].astype(self.recipe.dtype), (count, rows.shape[1]))

    def natural(self, rows: Matrix) -> Any:
        """As the model's users hold them."""
        if not self.recipe.sparse:
            return rows
        from scipy.sparse import csr_matrix

        return csr_matrix(np.nan_to_num(rows))

    def answers(self, count: int = BATCH_ROWS) -> Vector:
        """The training framework's own, for `rows(count)`."""
        return np.array(np.load(self.file("answers.npy"))[:count], dtype=np.float64)

    @property
    def width(self) -> int:
        """Scores for a row."""
        return self.answers(1).size

    def load(self) -> Any:
        """The training framework's model object."""
        path = str(self.model_file)
        match self.recipe.framework:
            case "xgboost":
                import xgboost

                return xgboost.Booster({"nthread": self.threads}, model_file=path)
            case "lightgbm":
                import lightgbm

                return lightgbm.Booster(model_file=path)
            case "catboost":
                import catboost

                return catboost.CatBoost().load_model(path, format="json")
            case _:
                import joblib

                return joblib.load(path).set_params(n_jobs=self.threads)

    def predictor(self, model: Any) -> Callable[[Any], Any]:
        """The framework's fastest call for `output`."""
        flags = {"margin": "raw_score", "leaf": "pred_leaf", "shap": "pred_contrib"}
        match self.recipe.framework, self.output:
            case "xgboost", "score" | "margin":
                kind = "value" if self.output == "score" else "margin"
                return partial(model.inplace_predict, predict_type=kind, validate_features=False)
            case "xgboost", _:
                from xgboost import DMatrix

                wanted = {"pred_leaf" if self.output == "leaf" else "pred_contribs": True}
                predict = partial(model.predict, validate_features=False, **wanted)
                return lambda rows: predict(DMatrix(rows, nthread=self.threads))
            case "lightgbm", _:
                wanted = {flags[self.output]: True} if self.output in flags else {}
                return partial(model.predict, num_threads=self.threads, **wanted)
            case "catboost", "leaf":
                return partial(model.calc_leaf_indexes, thread_count=self.threads)
            case "catboost", _:
                linked = self.recipe.classifies and self.output == "score"
                kind = "Probability" if linked else "RawFormulaVal"
                return partial(model.predict, prediction_type=kind, thread_count=self.threads)
            case _, "leaf":
                return partial(model.apply)
            case _:
                methods = ("predict_proba", "score_samples", "predict")
                return partial(next(getattr(model, m) for m in methods if hasattr(model, m)))

    def prepare(self) -> None:
        """Trains the model and stores its answers, unless the cache has them."""
        if records.read(self.file("answers.npy")):
            return
        data = datasets.load(self.dataset, self.config.data)
        np.save(self.config.cache / f"{self.dataset}.rows.npy", data.rows)
        if not records.read(self.model_file):
            progress(f"training {self.name}")
            train(self.recipe, data, self.model_file)
        self.store_answers()

    def store_answers(self) -> None:
        model = self.load()
        count = 100_000 if self.name.endswith("-forest") else 2 * BATCH_ROWS
        np.save(self.file("answers.npy"), self.predictor(model)(self.natural(self.rows(count))))
        records.write(self.file("answers.npy"), {"nodes": _count_nodes(self.recipe, model)})


def select(config: Config, *keys: str) -> list[Workload]:
    """Each recipe on each data set, as far as --models lets it through."""
    every = [Workload(config, dataset, key) for key in keys for dataset in datasets.SOURCES]
    return [workload for workload in every if fnmatch(workload.name, config.models)]


def _count_nodes(recipe: Recipe, model: Any) -> int:
    match recipe.framework:
        case "xgboost":
            return sum(tree.count("\n") for tree in model.get_dump())
        case "lightgbm":
            return sum(2 * tree["num_leaves"] - 1 for tree in model.dump_model()["tree_info"])
        case "catboost":
            return int(sum(2 * model.get_tree_leaf_counts() - 1))
        case _:
            return sum(tree.tree_.node_count for tree in model.estimators_)
