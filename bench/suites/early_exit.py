"""Reads and time saved by stopping before the last tree, under a tenth of the file's size."""

from pathlib import Path
from typing import Any

import numpy as np

from bench import product, records
from bench.agreement import require_exact
from bench.config import Config
from bench.datasets import Matrix
from bench.layout_forests import Forest
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.suites.suite import Suite
from bench.workers import in_child

_TOLERANCE, _CONFIDENCE = 0.05, 0.95
_SINGLE_ROWS = 200


class _Forest(Forest):
    """Only its packed form is kept, since a pickle of 2,000 trees takes gigabytes."""

    def path(self, config: Config, suffix: str) -> Path:
        return config.cache / f"early-{self.name}-{self.trees}.{suffix}"

    def prepare(self, config: Config) -> None:
        model, _, held = self.train(config)
        np.savez(self.path(config, "npz"), rows=held, scores=model.predict_proba(held))
        product.package(config).pack(model, self.path(config, "wood"), layout="blockset")
        records.write(self.path(config, "wood"), {"trees": self.trees})

    def open(self, config: Config) -> Any:
        path = self.path(config, "wood")
        return product.package(config).open(path, threads=1, memory=path.stat().st_size // 10)


def _forest(data: str, trees: int, held_out: int, *, extra_trees: bool = False) -> _Forest:
    title = f"{data.split('_')[0]}, {trees:,} {'extra ' * extra_trees}trees"
    return _Forest(data, title, f"{data}.csv.gz", True, (), trees, held_out, extra_trees)


_EXACT = (_forest("letter", 256, 2000), _forest("covertype_kaggle", 256, 2000))
_SAMPLED = (_forest("letter", 2000, 10_000), _forest("adult", 2000, 10_000, extra_trees=True))


def _prepare(config: Config) -> None:
    for forest in _EXACT + _SAMPLED:
        if config.data and not records.read(forest.path(config, "wood")):
            in_child(forest.prepare, config)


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
        model = forest.open(config)
        labels = np.searchsorted(model.classes_, model.predict(known["rows"]))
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
