"""What the command needs from a suite."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.config import Config


@dataclass(frozen=True)
class Suite:
    name: str
    summary: str
    prepare: Callable[[Config], None]  # trains, compiles and packs what the cache lacks
    run: Callable[[Config], str]  # only measures; returns Markdown
