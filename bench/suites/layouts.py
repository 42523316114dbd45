"""T-REX against BLOCKSET, its two locators, and what `--layout auto` picks."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean, median

import numpy as np

from bench import neighbouring_cubes, product, records
from bench.config import Config
from bench.layout_forests import FORESTS, HELD_OUT, Forest
from bench.records import Record
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.suites.suite import Suite

# Fewer reads, and lower latency.
_TARGETS = {"positions": (20, 4), "diamonds": (8, 4), "california": (5, None)}
_LEAST_BUDGET = 1 << 20
_COLD_STARTS = 7
_CUBE_ROWS = 50


@dataclass(frozen=True)
class Cost:
    """Of a row."""

    reads: float
    bytes: float
    seconds: float
    locator: str

    def cells(self) -> list[str]:
        return [figure(self.reads), f"{self.bytes / 1e3:,.0f} KB", duration(self.seconds)]


def _forests(config: Config, *, targeted: bool) -> list[Forest]:
    wanted = [forest for forest in FORESTS if fnmatch(forest.name, config.models)]
    return [forest for forest in wanted if forest.name in _TARGETS or not targeted]


def _budget(blockset: Path) -> int:
    return max(blockset.stat().st_size // 10, _LEAST_BUDGET)


def _score(
    config: Config, forest: Forest, model: Path, budget: int, order: list[int], **settings: str
) -> list[Record]:
    """A new process takes those rows one at a time."""
    rows, answers = forest.rows(config)[order], forest.answers(config)[order]
    return product.predict_singly(config, model, rows, answers, budget, settings).lines


def _second_half(lines: list[Record]) -> Cost:
    half = len(lines) // 2
    first, last = lines[half - 1]["stats"], lines[-1]["stats"]
    reads, read = ((last[key] - first[key]) / half for key in ("reads", "bytes_read"))
    return Cost(reads, read, fmean(line["seconds"] for line in lines[half:]), last["locator"])


def _warm(config: Config, forest: Forest, model: Path, budget: int, **settings: str) -> Cost:
    return _second_half(_score(config, forest, model, budget, list(range(HELD_OUT)), **settings))


def _cold(config: Config, forest: Forest, model: Path, budget: int, locator: str) -> Cost:
    firsts = [
        _score(config, forest, model, budget, [row], DEEPWOOD_LOCATOR=locator)[0]
        for row in range(_COLD_STARTS)
    ]
    reads, read = (fmean(line["stats"][key] for line in firsts) for key in ("reads", "bytes_read"))
    return Cost(reads, read, median(line["seconds"] for line in firsts), locator)


def _resident(config: Config, forest: Forest, model: Path, locator: str) -> Cost:
    order, budget = 2 * list(range(HELD_OUT // 2)), 4 * model.stat().st_size
    settings = {"DEEPWOOD_LOCATOR": locator, "DEEPWOOD_KERNEL": "stored"}
    return _second_half(_score(config, forest, model, budget, order, **settings))


def _batch_seconds(config: Config, forest: Forest, model: Path, budget: int) -> float:
    run = product.predict_rows(config, model, forest.rows(config), forest.answers(config), budget)
    return float(product.stats(run)["seconds"]) / HELD_OUT


def _files(config: Config, forest: Forest) -> dict[str, Path]:
    return {
        "BLOCKSET, sample": forest.packed(config, "blockset", sampled=True),
        "T-REX, sample": forest.packed(config, "trex", sampled=True),
        "T-REX, no sample": forest.packed(config, "trex"),
    }


def _prepare(config: Config) -> None:
    for forest in _forests(config, targeted=True):
        forest.prepare(config)
        _files(config, forest)
        if not records.read(note := forest.path(config, "cubes")):
            training, rows = np.load(forest.path(config, "sample.npy")), forest.rows(config)
            lost = neighbouring_cubes.share_lost(forest.load(config), training, rows[:_CUBE_ROWS])
            records.write(note, {"lost": lost})


def _run(config: Config) -> str:
    costs, claims, locators, cubes = [], [], [], []
    for forest in _forests(config, targeted=True):
        files = _files(config, forest)
        blockset, trex, _ = files.values()
        budget = _budget(blockset)
        warm = {name: _warm(config, forest, path, budget) for name, path in files.items()}
        for name, path in files.items():
            batch = duration(_batch_seconds(config, forest, path, budget))
            start = [forest.title, name, size(path.stat().st_size)]
            costs.append([*start, *warm[name].cells(), warm[name].locator, batch])

        old, new, _ = warm.values()
        fewer, faster = _TARGETS[forest.name]
        larger = trex.stat().st_size / blockset.stat().st_size
        claims += [
            [forest.title, "Fewer reads", *Target(fewer).judge(old.reads / new.reads)],
            [forest.title, "Lower latency", *Target(faster).judge(old.seconds / new.seconds)],
            [forest.title, "Larger file", *Target(most=1.5).judge(larger)],
        ]
        for locator in ("canopy", "index"):
            cold = _cold(config, forest, trex, budget, locator)
            tight = _warm(config, forest, trex, budget, DEEPWOOD_LOCATOR=locator)
            resident = duration(_resident(config, forest, trex, locator).seconds)
            first = [figure(cold.reads), duration(cold.seconds)]
            later = [figure(tight.reads), duration(tight.seconds)]
            locators.append([forest.title, locator, *first, *later, resident])
        cubes.append([forest.title, f"{records.read(forest.path(config, 'cubes'))['lost']:.1%}"])

    per_row = ["Reads", "Read", "Mean", "Locator", "In a batch of 1,000"]
    states = ["First row: reads", "Time", "Later rows: reads", "Time", "All cached"]
    return paragraphs(
        table(["Forest", "Layout", "File", *per_row], costs),
        table(["Forest", "T-REX against BLOCKSET", *VERDICT], claims),
        table(["Forest", "Locator", *states], locators),
        table(["Forest", "Trees that the neighbouring-cubes filter loses"], cubes),
    )


def _both(config: Config, forest: Forest) -> tuple[str, dict[str, Path]]:
    """The layout that `auto` picks, and a file in each."""
    auto = forest.packed(config, "auto")
    picked = records.read(auto)["layout"]
    layouts = ("blockset", "trex")
    return picked, {
        each: auto if each == picked else forest.packed(config, each) for each in layouts
    }


def _prepare_auto(config: Config) -> None:
    for forest in _forests(config, targeted=False):
        forest.prepare(config)
        _both(config, forest)


def _run_auto(config: Config) -> str:
    rows = []
    for forest in _forests(config, targeted=False):
        picked, files = _both(config, forest)
        budget = _budget(files["blockset"])
        costs = {name: _warm(config, forest, path, budget) for name, path in files.items()}
        row = [forest.title, size(files["blockset"].stat().st_size)]
        for cost in costs.values():
            row += [figure(cost.reads), duration(cost.seconds)]
        best = min(cost.seconds for cost in costs.values())
        rows.append([*row, picked, *Target(most=1.15).judge(costs[picked].seconds / best)])
    layouts = ["BLOCKSET: reads", "Mean", "T-REX: reads", "Mean"]
    return table(["Forest", "File", *layouts, "`auto`", *VERDICT], rows)


LAYOUTS = Suite("layouts", "T-REX against BLOCKSET, and its two locators", _prepare, _run)
AUTO = Suite("auto", "the layout that `auto` picks, against the better", _prepare_auto, _run_auto)
