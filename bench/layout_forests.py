"""Fully grown forests on small data sets, for the suites of layouts and of early exit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import product, records
from bench.config import Config
from bench.datasets import Matrix
from bench.records import Record
from bench.timing import cpu_seconds, progress
from bench.workers import in_child
from bench.workloads import Vector, Workload

TREES = 256
HELD_OUT = 1000
_SAMPLE_ROWS = 16_384


@dataclass(frozen=True)
class Forest:
    """`file` is in the folder of data sets, and has the target in its first column."""

    name: str
    title: str
    file: str
    classifies: bool = False
    features: tuple[str, ...] = ()  # all, if empty
    trees: int = TREES
    held_out: int = HELD_OUT
    extra_trees: bool = False

    def path(self, config: Config, suffix: str) -> Path:
        return config.cache / f"layouts-{self.name}.{suffix}"

    def rows(self, config: Config) -> Matrix:
        """Rows that took no part in training, nor in the sample."""
        return np.array(np.load(self.path(config, "rows.npy")), dtype=np.float32)

    def answers(self, config: Config) -> Vector:
        """scikit-learn's own for `rows`: the value, or the first class's probability."""
        return np.array(np.load(self.path(config, "answers.npy")), dtype=np.float64)

    def load(self, config: Config) -> Any:
        import joblib

        return joblib.load(self.path(config, "joblib"))

    def packed(self, config: Config, layout: str, *, sampled: bool = False) -> Path:
        """Packs it, unless the cache has that file. Its record has the layout that it got."""
        path = self.path(config, f"{layout}{'-sampled' if sampled else ''}.wood")
        if not product.is_current(config, path):
            progress(f"packing {path.name}")
            records.write(path, in_child(_pack, self, config, path, layout, sampled))
        return path

    def train(self, config: Config) -> tuple[Any, Matrix, Matrix]:
        """The fitted forest, its training rows, and those that were held out."""
        from sklearn import ensemble

        if config.data is None:
            raise RuntimeError("this suite needs --data; docs/benchmarks.md lists the files")
        progress(f"training {self.name}")
        rows, target = self._read(config.data / self.file)
        family = "ExtraTrees" if self.extra_trees else "RandomForest"
        kind = getattr(ensemble, family + ("Classifier" if self.classifies else "Regressor"))
        held, training = np.split(rows, [self.held_out])
        model = kind(self.trees, random_state=0).fit(training, target[self.held_out :])
        return model, training, held

    def prepare(self, config: Config) -> None:
        import joblib

        if records.read(self.path(config, "joblib")):
            return
        model, training, held = self.train(config)
        answers = model.predict_proba(held)[:, 0] if self.classifies else model.predict(held)
        np.save(self.path(config, "rows.npy"), held)
        np.save(self.path(config, "answers.npy"), answers)
        np.save(self.path(config, "sample.npy"), training[:_SAMPLE_ROWS])
        joblib.dump(model, self.path(config, "joblib"))
        records.write(self.path(config, "joblib"), {"features": held.shape[1]})

    def _read(self, path: Path) -> tuple[Matrix, Any]:
        import pandas as pd
        from sklearn.datasets import load_svmlight_file

        if ".libsvm" in path.name:
            sparse, target = load_svmlight_file(str(path))
            rows = sparse.toarray()
        else:
            frame = pd.read_csv(path)
            target = frame.pop(frame.columns[0]).to_numpy()
            frame = frame[list(self.features or frame.columns)].copy()
            for column in frame.select_dtypes(exclude="number"):
                frame[column] = frame[column].astype("category").cat.codes
            rows = frame.to_numpy()
        order = np.random.default_rng(0).permutation(len(rows))
        return np.ascontiguousarray(rows[order], dtype=np.float32), target[order]


class ReferenceForest(Forest):
    """The 128 trees on flights that the other suites use."""

    def rows(self, config: Config) -> Matrix:
        return Workload(config, "flights", "forest").rows(HELD_OUT)

    def answers(self, config: Config) -> Vector:
        return Workload(config, "flights", "forest").answers(HELD_OUT)

    def load(self, config: Config) -> Any:
        return Workload(config, "flights", "forest").load()

    def prepare(self, config: Config) -> None:
        Workload(config, "flights", "forest").prepare()


def _pack(forest: Forest, config: Config, path: Path, layout: str, sampled: bool) -> Record:
    deepwood, model = product.package(config), forest.load(config)
    sample = np.load(forest.path(config, "sample.npy")) if sampled else None
    start = cpu_seconds()
    deepwood.pack(model, path, layout=layout, sample=sample)
    return {"cpu_seconds": cpu_seconds() - start, "layout": deepwood.open(path).inspect()["layout"]}


_CALIFORNIA = "california_housing.csv.gz"
FORESTS = (
    Forest("positions", "California positions", _CALIFORNIA, features=("longitude", "latitude")),
    Forest("diamonds", "diamonds", "diamonds.csv.gz"),
    Forest("california", "California housing", _CALIFORNIA),
    Forest("covertype", "covertype", "covertype_kaggle.csv.gz", classifies=True),
    Forest("adult", "adult", "adult.csv.gz", classifies=True),
    Forest("letter", "letter", "letter.csv.gz", classifies=True),
    Forest("higgs", "HIGGS", "higgs_7500.csv.gz", classifies=True),
    Forest("mammography", "mammography", "mammography.csv.gz", classifies=True),
    Forest("mq2008", "MQ2008", "mq2008.test.libsvm.gz", classifies=True),
    Forest("mnist", "MNIST", "mnist_15k.csv.gz", classifies=True),
    ReferenceForest("flights", "flights, 128 trees", "nycflights13.csv.gz"),
)
