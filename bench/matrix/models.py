"""The matrix's models: its own, and any that the caller brings."""

import shutil
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets, product, records
from bench.agreement import PEER_TOLERANCE
from bench.config import Config
from bench.peers.trees import to_treelite
from bench.records import Record
from bench.timing import progress
from bench.training import Recipe
from bench.workers import in_child
from bench.workloads import Vector, Workload

CHECKED_ROWS = 256
SOURCES = ("blockset", "trex", "repository")
_SETS = len(datasets.CATEGORIES)
_WIDE = {"max_bin": 63, "feature_fraction": 0.2}

# By data set, and a key that names the cached files.
_RECIPES = {
    ("mnist_15k", "xgb"): Recipe(
        "784 features", "xgboost", 20, 6, classifies=True, options={"colsample_bytree": 0.3}
    ),
    ("columns5000", "lgb"): Recipe("5,000 features", "lightgbm", 200, 31, options=_WIDE),
    ("letter", "lgb"): Recipe("26 classes", "lightgbm", 30, 31, classifies=True),
    ("letter", "rf"): Recipe(
        "26 classes, forest", "sklearn", 32, estimator="RandomForestClassifier", classifies=True
    ),
    ("covertype_kaggle", "cat"): Recipe("7 classes, CatBoost", "catboost", 300, 6, classifies=True),
    ("categories", "lgb"): Recipe("Categories, LightGBM", "lightgbm", 200, 63, categorical=_SETS),
    ("categories", "xgb"): Recipe("Categories, XGBoost", "xgboost", 100, 6, categorical=_SETS),
    ("missing", "xgb"): Recipe("85% missing", "xgboost", 300, 6),
    ("sparse", "xgb"): Recipe("Sparse rows", "xgboost", 200, 6, sparse=True),
    ("higgs_7500", "lgb"): Recipe(
        "float64 rows", "lightgbm", 300, 63, classifies=True, dtype=np.float64
    ),
    ("diamonds", "xgb10"): Recipe("10 trees", "xgboost", 10, 6),
    ("diamonds", "lgb10000"): Recipe("10,000 trees", "lightgbm", 10_000, 8),
    ("diamonds", "xgb12"): Recipe("Depth 12", "xgboost", 100, 12),
    ("diamonds", "linear"): Recipe(
        "Linear trees", "lightgbm", 100, 31, options={"linear_tree": True}
    ),
    ("mammography", "isolation"): Recipe(
        "IsolationForest",
        "sklearn",
        100,
        estimator="IsolationForest",
        options={"max_features": 1.0},
    ),
}


@dataclass(frozen=True, kw_only=True)
class Model(Workload):
    own: Recipe
    given: tuple[Path, Path] | None = None  # a model file, and its rows

    @property
    def recipe(self) -> Recipe:
        return self.own

    @property
    def title(self) -> str:
        return self.own.title

    @property
    def facts(self) -> Record:
        """From `inspect`, with the `outputs` that both deepwood and the framework give."""
        return records.read(self.packed("blockset"))

    def packed(self, layout: str) -> Path:
        return self.file(f"{layout}.wood")

    def location(self, source: str) -> str:
        if source == "repository":
            return f"{self.file('repository')}::model"
        return str(self.packed(source))

    def source_model(self) -> Any:
        """What `deepwood.pack` takes."""
        return self.load() if self.recipe.framework == "sklearn" else self.model_file

    def expected(self, output: str) -> Vector:
        """The framework's answers for the first rows."""
        return np.array(np.load(self.file("expected.npz"))[output], np.float64)

    def agrees(self, answers: Any) -> bool:
        """Whether a peer gives most of the first rows their score, or their margin."""
        got = np.asarray(answers, np.float64).reshape(CHECKED_ROWS, -1)
        for output in ("score", "margin"):
            want = self.expected(output).reshape(CHECKED_ROWS, -1)
            # Peers differ on whether two classes have two scores, and on an anomaly's sign.
            gaps = np.abs(np.abs(got[:, -want.shape[1] :]) - np.abs(want))
            if (gaps.max(axis=1) <= 10 * PEER_TOLERANCE * np.abs(want).max()).mean() > 0.8:
                return True
        return False

    def store_answers(self) -> None:
        model, rows = self.load(), self.natural(self.rows(CHECKED_ROWS))
        outputs = ["score", "margin"]
        if self.recipe.estimator != "IsolationForest":
            outputs.append("leaf")
        if self.recipe.framework in ("xgboost", "lightgbm") and not self.is_linear():
            outputs.append("shap")
        answers = {each: replace(self, output=each).predictor(model)(rows) for each in outputs}
        if self.recipe.estimator == "IsolationForest":
            from treelite import gtil

            answers["margin"] = gtil.predict(to_treelite(self), rows, pred_margin=True)
        np.savez(self.file("expected.npz"), **answers)
        super().store_answers()

    def is_linear(self) -> bool:
        return self.recipe.framework == "lightgbm" and "is_linear=1" in self.model_file.read_text()

    def prepare(self) -> None:
        if self.given and not records.read(self.file("answers.npy")):
            in_child(_adopt, self, *self.given)
        super().prepare()
        if not product.is_current(self.config, self.packed("blockset")):
            progress(f"packing {self.name}")
            records.write(self.packed("blockset"), in_child(_pack, self))


def _adopt(model: Model, path: Path, rows: Path) -> None:
    import pandas as pd

    table = pd.read_csv(rows, header=None).to_numpy(model.recipe.dtype)
    np.save(model.config.cache / f"{model.dataset}.rows.npy", np.ascontiguousarray(table))
    model.model_file.write_bytes(path.read_bytes())
    model.store_answers()


def _pack(model: Model) -> Record:
    deepwood, source = product.package(model.config), model.source_model()
    for layout in ("trex", "blockset"):
        deepwood.pack(source, model.packed(layout), layout=layout, iterations=_iterations(model))
    shutil.rmtree(model.file("repository"), ignore_errors=True)
    deepwood.repo.add(model.file("repository"), "model", model.packed("blockset"))
    facts = deepwood.open(model.packed("blockset")).inspect()
    outputs = [each for each in np.load(model.file("expected.npz")) if each != "margin"]
    if model.recipe.classifies:
        outputs.append("label")
    # The rows hold codes, and a table would have to hold the categories themselves.
    takes_names = any(column["coding"] != "number" for column in facts["columns"])
    names = [column["name"] for column in facts["columns"]]
    return dict(facts, columns=len(names), names=names, takes_names=takes_names, outputs=outputs)


def _iterations(model: Model) -> str | None:
    return "all" if model.given else None


def _given(config: Config, path: Path, rows: Path) -> Model:
    if path.suffix == ".json":
        recipe = Recipe(path.stem, "xgboost", 0)
    else:
        recipe = Recipe(path.stem, "lightgbm", 0, 31, dtype=np.float64)
    return Model(config, path.stem, "given", own=recipe, given=(path, rows))


def with_columns(config: Config, columns: int) -> Model:
    return Model(config, f"columns{columns}", "lgb", own=_RECIPES["columns5000", "lgb"])


def select(config: Config) -> list[Model]:
    every = [Model(config, *name, own=recipe) for name, recipe in _RECIPES.items()]
    every += [_given(config, *pair) for pair in config.given]
    return [model for model in every if fnmatch(model.name, config.models)]
