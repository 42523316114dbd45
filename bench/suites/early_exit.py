"""Reads and time saved by stopping before the last tree, under a tenth of the file's size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import product, records
from bench.agreement import require_exact
from bench.config import Config
from bench.datasets import Matrix
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.suites.suite import Suite
from bench.timing import progress
from bench.workers import in_child

_TOLERANCE, _CONFIDENCE = 0.05, 0.95
_SINGLE_ROWS = 200


@dataclass(frozen=True)
class _Forest:
    """A fully grown random forest. The data set has its labels in the first column."""

    data: str
    trees: int
    held_out: int
    extra_trees: bool = False

    @property
    def title(self) -> str:
        return f"{self.data.split('_')[0]}, {self.trees:,} {'extra ' * self.extra_trees}trees"

    def path(self, config: Config, suffix: str) -> Path:
        return config.cache / f"early-{self.data}-{self.trees}.{suffix}"

    def open(self, config: Config) -> Any:
        path = self.path(config, "wood")
        return product.package(config).open(path, threads=1, memory=path.stat().st_size // 10)


_EXACT = (_Forest("letter", 256, 2000), _Forest("covertype_kaggle", 256, 2000))
_SAMPLED = (_Forest("letter", 2000, 10_000), _Forest("adult", 2000, 10_000, extra_trees=True))


def _train(config: Config, data: Path, forest: _Forest) -> None:
    import pandas as pd
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    frame = pd.read_csv(data / f"{forest.data}.csv.gz").sample(frac=1, random_state=0)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].astype("category").cat.codes
    rows, labels = frame.iloc[:, 1:].to_numpy(np.float32), pd.factorize(frame.iloc[:, 0])[0]
    kind = ExtraTreesClassifier if forest.extra_trees else RandomForestClassifier
    model = kind(forest.trees, random_state=0)
    model.fit(rows[forest.held_out :], labels[forest.held_out :])
    held = np.ascontiguousarray(rows[: forest.held_out])
    np.savez(forest.path(config, "npz"), rows=held, scores=model.predict_proba(held))
    product.package(config).pack(model, forest.path(config, "wood"), layout="blockset")
    records.write(forest.path(config, "wood"), {"trees": forest.trees})


def _prepare(config: Config) -> None:
    for forest in _EXACT + _SAMPLED:
        if config.data and not records.read(forest.path(config, "wood")):
            progress(f"training {forest.title}")
            in_child(_train, config, config.data, forest)


def _row_by_row(model: Any, output: str, rows: Matrix) -> list[float]:
    """Reads, bytes and seconds for a row, once the cache is warm."""
    counts = []
    for part in rows[-_SINGLE_ROWS // 4 :], rows[:_SINGLE_ROWS]:
        for row in part:
            model.predict(row[None], output=output)
        counts.append([model.stats()[key] for key in ("reads", "bytes_read", "seconds")])
    return [(after - before) / _SINGLE_ROWS for before, after in zip(*counts, strict=True)]


def _compare(
    config: Config, forest: _Forest, output: str, rows: Matrix, **options: float
) -> tuple[list[str], float]:
    models = forest.open(config).early_exit("never"), forest.open(config).early_exit(**options)
    whole, early = (_row_by_row(model, output, rows) for model in models)
    pairs = zip((figure, size, duration), whole, early, strict=True)
    cells = [f"{show(before)} → {show(after)}" for show, before, after in pairs]
    return [forest.title, *cells], early[0] / whole[0]


def _run(config: Config) -> str:
    if not all(records.read(forest.path(config, "wood")) for forest in _EXACT + _SAMPLED):
        return "Skipped: this suite needs `--data`."
    exact, sampled = [], []
    for forest in _EXACT:
        known = np.load(forest.path(config, "npz"))
        labels = forest.open(config).predict(known["rows"])
        require_exact(forest.title, labels, known["scores"].argmax(1))
        cells, share = _compare(config, forest, "label", known["rows"])
        exact.append([*cells, *Target(25, unit="%").judge(100 * (1 - share))])
    for forest in _SAMPLED:
        known = np.load(forest.path(config, "npz"))
        options = {"tolerance": _TOLERANCE, "confidence": _CONFIDENCE}
        scores = forest.open(config).early_exit(**options).predict_proba(known["rows"])
        missed = np.mean(np.abs(scores - known["scores"]).max(1) > _TOLERANCE)
        cells, share = _compare(config, forest, "score", known["rows"], **options)
        misses = Target(most=round(100 * (1 - _CONFIDENCE)), unit="%").judge(100 * missed)
        sampled.append([*cells, *Target(3).judge(1 / share), *misses])
    header = ["Reads", "Bytes", "Time"]
    return paragraphs(
        table(["Exact labels", *header, "Reads saved", *VERDICT[1:]], exact),
        table(["Sampled scores", *header, *VERDICT, "Rows missed", *VERDICT[1:]], sampled),
    )


SUITE = Suite("early", "labels and samples that stop early", _prepare, _run)
