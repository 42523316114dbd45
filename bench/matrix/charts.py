"""The matrix's results, drawn."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bench.matrix import cells
from bench.matrix.cells import Cell
from bench.matrix.tables import Results


def _draw(path: Path, title: str, lines: Mapping[str, Mapping[Cell, float]]) -> None:
    """A line of dots for each key, coloured by the size of the batch."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure((8, 1.4 + 0.25 * len(lines)), layout="constrained")
    axes: Any = figure.subplots()
    for number, rows in enumerate(cells.ROWS):
        dots = [
            (ratio, place)
            for place, ratios in enumerate(lines.values())
            for cell, ratio in ratios.items()
            if cell.rows == rows
        ]
        colour = mpl.colormaps["viridis"](number / (len(cells.ROWS) - 0.6))
        label = f"{rows:,} row{'s' * (rows > 1)}"
        x, y = ([dot[axis] for dot in dots] for axis in (0, 1))
        axes.scatter(x, y, s=26, color=colour, marker="osD^v"[number], alpha=0.8, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer", title=title)
    axes.set_yticks(range(len(lines)), list(lines))
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(cells.ROWS), frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "deepwood"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw(results: Results, folder: Path) -> str:
    """Returns Markdown that shows the charts from that folder's parent."""

    def ratios(belongs: Callable[[Cell], bool]) -> dict[Cell, float]:
        return {cell: results.ratio(cell) for cell in filter(belongs, results.peers)}

    def of_model(name: str) -> dict[Cell, float]:
        return ratios(lambda cell: cell == Cell(name, rows=cell.rows))

    def of_interface(name: str) -> dict[Cell, float]:
        return ratios(lambda cell: cell.interface == name)

    charts = {
        "models": (
            "Scores from Python, on one thread",
            {model.title: of_model(name) for name, model in results.models.items()},
        ),
        "interfaces": (
            "Every resident cell",
            {name: of_interface(name) for name in cells.INTERFACES},
        ),
    }
    folder.mkdir(exist_ok=True)
    for name, (title, lines) in charts.items():
        _draw(folder / f"{name}.svg", title, lines)
    return "\n\n".join(f"![{charts[name][0]}]({folder.name}/{name}.svg)" for name in charts)
