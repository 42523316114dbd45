"""The models under test: how each is trained, and what its framework answers."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import datasets, records
from bench.config import Config
from bench.datasets import Matrix
from bench.timing import cpu_seconds, progress

Vector = NDArray[np.float64]
BATCH_ROWS = 10_000
SUFFIXES = {"xgboost": "json", "lightgbm": "txt", "catboost": "json", "sklearn": "joblib"}


@dataclass(frozen=True)
class Recipe:
    title: str
    framework: str
    trees: int
    size: int = 0  # depth, or LightGBM's leaves
    extra_trees: bool = False
    jitter: bool = False  # flights' delays are whole minutes; noise makes each one distinct


RECIPES = {
    "xgb6": Recipe("XGBoost depth 6", "xgboost", 500, 6),
    "xgb8": Recipe("XGBoost depth 8", "xgboost", 500, 8),
    "lgb31": Recipe("LightGBM 31 leaves", "lightgbm", 500, 31),
    "lgb255": Recipe("LightGBM 255 leaves", "lightgbm", 500, 255),
    "catboost": Recipe("CatBoost depth 6", "catboost", 500, 6),
    "small": Recipe("LightGBM, 10 trees", "lightgbm", 10, 63),
    "forest": Recipe("random forest", "sklearn", 128),
    "forest16": Recipe("random forest, 16 trees", "sklearn", 16),
    "extra": Recipe("ExtraTrees, 16 trees", "sklearn", 16, extra_trees=True),
    "continuous": Recipe("continuous target, 16 trees", "sklearn", 16, jitter=True),
}


@dataclass(frozen=True)
class Workload:
    config: Config
    dataset: str
    key: str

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
        return np.array(rows[:count])

    def answers(self, count: int = BATCH_ROWS) -> Vector:
        """The training framework's own, for `rows(count)`."""
        return np.array(np.load(self.file("answers.npy"))[:count], dtype=np.float64)

    def load(self) -> Any:
        """The training framework's model object, set to one thread."""
        path = str(self.model_file)
        match self.recipe.framework:
            case "xgboost":
                import xgboost

                return xgboost.Booster({"nthread": 1}, model_file=path)
            case "lightgbm":
                import lightgbm

                return lightgbm.Booster(model_file=path)
            case "catboost":
                import catboost

                return catboost.CatBoostRegressor().load_model(path, format="json")
            case _:
                import joblib

                return joblib.load(path)

    def predictor(self, model: Any) -> Callable[[Any], Any]:
        """The framework's fastest call on one thread."""
        match self.recipe.framework:
            case "xgboost":
                return lambda rows: model.inplace_predict(rows, validate_features=False)
            case "lightgbm":
                return lambda rows: model.predict(rows, num_threads=1)
            case "catboost":
                return lambda rows: model.predict(rows, thread_count=1)
            case _:
                return lambda rows: model.predict(rows)

    def prepare(self) -> None:
        """Trains the model and stores its answers, unless the cache has them."""
        if records.read(self.file("answers.npy")):
            return
        data = datasets.load(self.dataset, self.config.data)
        np.save(self.config.cache / f"{self.dataset}.rows.npy", data.rows)
        if not records.read(self.model_file):
            progress(f"training {self.name}")
            _train(self, data.rows[data.held_out :], data.target[data.held_out :])
        model = self.load()
        count = 100_000 if self.key == "forest" else 2 * BATCH_ROWS
        np.save(self.file("answers.npy"), self.predictor(model)(data.rows[:count]))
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


def _train(workload: Workload, rows: Matrix, target: Vector) -> None:
    recipe, path = workload.recipe, str(workload.model_file)
    if recipe.jitter:
        target = target + np.random.default_rng(0).uniform(-0.5, 0.5, len(target))
    start = cpu_seconds()
    model = _fit(recipe, rows, target)
    spent = cpu_seconds() - start
    if recipe.framework == "sklearn":
        import joblib

        joblib.dump(model, path)
    elif recipe.framework == "catboost":
        model.save_model(path, format="json")
    else:
        model.save_model(path)
    records.write(workload.model_file, {"cpu_seconds": spent})


def _fit(recipe: Recipe, rows: Matrix, target: Vector) -> Any:
    match recipe.framework:
        case "xgboost":
            import xgboost

            options = {"max_depth": recipe.size, "eta": 0.1, "nthread": 1, "seed": 0}
            return xgboost.train(options, xgboost.DMatrix(rows, target), recipe.trees)
        case "lightgbm":
            import lightgbm

            options = {"num_leaves": recipe.size, "num_threads": 1, "seed": 0, "verbose": -1}
            return lightgbm.train(options, lightgbm.Dataset(rows, target), recipe.trees)
        case "catboost":
            import catboost

            model = catboost.CatBoostRegressor(
                recipe.trees, 0.1, recipe.size, thread_count=1, allow_writing_files=False
            )
            return model.fit(rows, target, verbose=False)
        case _:
            from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

            kind = ExtraTreesRegressor if recipe.extra_trees else RandomForestRegressor
            return kind(recipe.trees, max_features=0.33, random_state=0).fit(rows, target)
