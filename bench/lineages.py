"""Models that their frameworks train on and on, with each version packed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets, product, records
from bench.config import Config
from bench.datasets import Matrix
from bench.timing import progress
from bench.workloads import BATCH_ROWS, Vector, Workload

VERSIONS = 10
_GROWTH = 1.1


@dataclass(frozen=True)
class Lineage:
    """Its last version has the trees of the workload's recipe."""

    workload: Workload

    @property
    def files(self) -> list[Path]:
        return [self.workload.file(f"v{number + 1}.wood") for number in range(VERSIONS)]

    @property
    def rows(self) -> Matrix:
        return self.workload.rows()

    @property
    def answers(self) -> Vector:
        """The framework's own, from the last version."""
        return np.array(np.load(self.workload.file("lineage.npy")), dtype=np.float64)

    def prepare(self) -> None:
        config, answers = self.workload.config, self.workload.file("lineage.npy")
        if records.read(answers):
            return
        progress(f"training {VERSIONS} versions of {self.workload.name}")
        data = datasets.load(self.workload.dataset, config.data)
        np.save(config.cache / f"{self.workload.dataset}.rows.npy", data.rows)
        models = self._train(data.rows[data.held_out :], data.target[data.held_out :])
        for model, file in zip(models, self.files, strict=True):
            product.package(config).pack(model, file)
        np.save(answers, self.workload.predictor(model)(data.rows[:BATCH_ROWS]))
        records.write(answers, {"versions": VERSIONS})

    def _train(self, rows: Matrix, target: Vector) -> Iterator[Any]:
        recipe, done = self.workload.recipe, 0
        model: Any = None
        for back in reversed(range(VERSIONS)):
            more = round(recipe.trees / _GROWTH**back) - done
            model = _train_on(self.workload, model, more, rows, target)
            done += more
            yield model


def _train_on(workload: Workload, model: Any, trees: int, rows: Matrix, target: Vector) -> Any:
    size = workload.recipe.size
    match workload.recipe.framework:
        case "xgboost":
            import xgboost

            options = {"max_depth": size, "eta": 0.1, "nthread": 1, "seed": 0}
            return xgboost.train(options, xgboost.DMatrix(rows, target), trees, xgb_model=model)
        case "lightgbm":
            import lightgbm

            options = {"num_leaves": size, "num_threads": 1, "seed": 0, "verbose": -1}
            return lightgbm.train(options, lightgbm.Dataset(rows, target), trees, init_model=model)
        case "catboost":
            import catboost

            later = catboost.CatBoostRegressor(
                trees, 0.1, size, thread_count=1, allow_writing_files=False
            )
            return later.fit(rows, target, verbose=False, init_model=model)
        case _:
            from sklearn.ensemble import RandomForestRegressor

            if model is None:
                model = RandomForestRegressor(0, max_features=0.33, random_state=0, warm_start=True)
            return model.set_params(n_estimators=model.n_estimators + trees).fit(rows, target)


def lineage(config: Config, dataset: str, key: str) -> Lineage:
    return Lineage(Workload(config, dataset, key))
