"""The matrix's results, as tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from bench import machine
from bench.fio import Disk
from bench.matrix import cells, rivals
from bench.matrix.cells import Cell
from bench.matrix.models import Model
from bench.matrix.ours import Result
from bench.report import VERDICT, Target, bullets, duration, figure, size, table

_LARGE = 10_000
_WORST = 5


@dataclass(frozen=True)
class Results:
    models: Mapping[str, Model]
    peers: rivals.Times  # of the resident cells
    ours: Mapping[str, Mapping[Cell, Result]]  # by instruction set, the best first

    @property
    def best_isa(self) -> str:
        return next(iter(self.ours))

    def fastest_peer(self, cell: Cell) -> tuple[str, float]:
        return min(self.peers[cell].items(), key=lambda entry: entry[1])

    def ratio(self, cell: Cell, isa: str | None = None) -> float:
        return self.fastest_peer(cell)[1] / self.ours[isa or self.best_isa][cell].seconds

    def is_boosted_batch(self, cell: Cell) -> bool:
        model = self.models[cell.name]
        sized = model.facts["trees"] >= 100 and model.facts["columns"] <= 100
        return model.recipe.framework != "sklearn" and sized and cell.rows >= _LARGE


def _groups(results: Results) -> Iterator[tuple[str, Callable[[Cell], bool], Target]]:
    yield "All", lambda _: True, Target(5)
    yield "Boosted batches", results.is_boosted_batch, Target(20)
    for name in cells.INTERFACES:
        yield name, lambda cell, name=name: cell.interface == name, Target()  # type: ignore[misc]


def summary(results: Results) -> str:
    lines = []
    for isa in results.ours:
        for title, belongs, target in _groups(results):
            if ratios := [results.ratio(cell, isa) for cell in filter(belongs, results.peers)]:
                mean = (target if isa == "avx512" else Target()).judge(geometric_mean(ratios))
                start = [machine.ISA_TITLES[isa], title, str(len(ratios))]
                lines.append([*start, *mean, *Target(1).judge(min(ratios))[::2]])
    header = ["With", "Resident cells", "Count", "Geometric mean", "Target", "Result"]
    return table([*header, "Worst", "None slower"], lines)


def worst(results: Results) -> str:
    lines = []
    for isa, ours in results.ours.items():
        for cell in sorted(results.peers, key=lambda cell: results.ratio(cell, isa))[:_WORST]:
            name, seconds = results.fastest_peer(cell)
            start = [machine.ISA_TITLES[isa], results.models[cell.name].title, cell.describe()]
            times = [duration(ours[cell].seconds), f"{name}, {duration(seconds)}"]
            lines.append([*start, *times, f"{figure(results.ratio(cell, isa))}x"])
    return table(["With", "Worst cells", "Call", "deepwood", "Fastest peer", "Ratio"], lines)


def from_python(results: Results) -> str:
    def entry(cell: Cell) -> str:
        if cell not in results.peers:
            return ""
        seconds = results.ours[results.best_isa][cell].seconds
        return f"{duration(seconds)}, {figure(results.ratio(cell))}x"

    lines = (
        [model.title, *(entry(Cell(name, rows=rows)) for rows in cells.ROWS)]
        for name, model in results.models.items()
    )
    return table(["From Python", *(f"{rows:,}" for rows in cells.ROWS)], lines)


def under_budget(results: Results, disk: Disk) -> str:
    """Against the larger of the same call resident, and of fio's time for the same reads."""
    ours = results.ours[results.best_isa]

    def floors(cell: Cell) -> tuple[float, float]:
        reading = disk.seconds(ours[cell].reads, ours[cell].bytes_read)
        return ours[replace(cell, resident=True)].seconds, reading

    def slowdown(cell: Cell) -> float:
        return ours[cell].seconds / max(floors(cell))

    def line(cell: Cell) -> list[str]:
        start = [results.models[cell.name].title, cell.describe(), size(ours[cell].memory or 0)]
        times = map(duration, (ours[cell].seconds, *floors(cell)))
        return [*start, *times, f"{figure(slowdown(cell))}x"]

    small = sorted((cell for cell in ours if not cell.resident), key=slowdown, reverse=True)
    reading = [cell for cell in small if floors(cell)[1] > floors(cell)[0]]
    others = [cell for cell in small if cell not in reading]
    lines = [
        row
        for title, group in (("Reading takes longer", reading), ("Scoring takes longer", others))
        if group
        for row in (
            [f"{title}: {len(group)} cells", *[""] * 5, _mean(list(map(slowdown, group)))],
            *map(line, group[:3]),
        )
    ]
    peak = max(ours[cell].peak_memory / (ours[cell].memory or 1) for cell in small)
    header = ["Small budget, and its worst cells", "Call", "Budget", "deepwood", "Resident", "fio"]
    held = ["Most memory held, of the budget", *[""] * 5, *Target(most=1).judge(peak)]
    return table([*header, *VERDICT], [*lines, held])


def _mean(ratios: Sequence[float]) -> str:
    return f"{figure(geometric_mean(ratios))}x"


def absent_peers(results: Results) -> str:
    titles: dict[tuple[str, str], list[str]] = {}
    for model in results.models.values():
        for peer, failure in rivals.failures(model):
            titles.setdefault((peer, failure), []).append(model.title)
    return bullets(
        f"{peer} did not run {'; '.join(models)}: {failure}."
        for (peer, failure), models in sorted(titles.items())
    )
