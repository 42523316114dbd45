"""Facts about a cached file, such as what it cost to make. They sit beside it, and are written
last, so a file without them is unfinished."""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def _beside(path: Path) -> Path:
    return path.with_name(path.name + ".cost")


def read(path: Path) -> Record:
    """Empty if `path` has not been made."""
    return json.loads(_beside(path).read_text()) if _beside(path).exists() else {}


def write(path: Path, record: Record) -> None:
    _beside(path).write_text(json.dumps(record))


def discard(path: Path) -> None:
    _beside(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)
