"""What one run of the benchmarks was asked for."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Config:
    cache: Path
    build: Path
    charts: Path = ROOT / "build/charts"
    data: Path | None = None
    peers: tuple[str, ...] | None = None  # None: all
    models: str = "*"
    given: tuple[tuple[Path, Path], ...] = ()  # more models for the matrix, each with its rows
    cap_seconds: int = 150
    scale_gigabytes: float = 10.0

    def program(self, name: str) -> Path:
        return self.build / "bin" / name

    def library(self, name: str) -> Path:
        return self.build / "lib" / f"lib{name}.so"
