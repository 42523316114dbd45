"""Markdown tables, targets, and their place in the manual."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path


def figure(value: float) -> str:
    """To three significant digits, but never rounding a whole part."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{figure(seconds / scale)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def size(count: float) -> str:
    return f"{figure(count / 1e9)} GB" if count >= 1e9 else f"{figure(count / 1e6)} MB"


@dataclass(frozen=True)
class Target:
    """Without either bound, a figure is only for information."""

    least: float | None = None
    most: float | None = None
    unit: str = "x"

    def judge(self, value: float) -> list[str]:
        """The cells under VERDICT."""
        shown = figure(value) + self.unit
        if self.least is not None:
            return [shown, f"≥ {self.least:g}{self.unit}", _verdict(value >= self.least)]
        if self.most is not None:
            return [shown, f"≤ {self.most:g}{self.unit}", _verdict(value <= self.most)]
        return [shown, "", ""]


VERDICT = ["Ratio", "Target", "Result"]


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Short rows are padded, and empty columns left out."""
    columns = zip_longest(header, ["---"] * len(header), *rows, fillvalue="")
    lines = zip(*(column for column in columns if any(column[2:])), strict=True)
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {note}" for note in notes)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def rewrite_section(page: Path, name: str, text: str) -> None:
    """Replaces what stands between `<!-- name -->` and `<!-- /name -->`."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    new, count = pattern.subn(lambda _: f"{start}\n\n{text}\n\n{end}", page.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page}: expected one section from {start} to {end}, found {count}")
    page.write_text(new, "utf-8")
