"""Runs a command from a cold cache, in a memory cgroup of its own where the host allows one."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.config import Config
from bench.report import size


@dataclass(frozen=True)
class Run:
    lines: list[Any]  # its output, each line parsed as JSON
    errors: str
    seconds: float
    cpu_seconds: float
    peak_rss: int
    cgroup_limit: int | None


def confinement(limit: int | None, job: str = "Predicting") -> str:
    if limit is None:
        return f"{job} ran under deepwood's budget alone: no memory cgroup could be made."
    return f"{job} ran in a memory cgroup of {size(limit)}."


def evict(path: Path) -> None:
    """Drops the file from the page cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _own_cgroup() -> tuple[Path, str]:
    """Its folder, and the name of the file in which a child's limit is set."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {controller: path.lstrip("/") for _, controller, path in entries}
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory", paths["memory"]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup", paths.get("", "")), "memory.max"


@contextmanager
def memory_cgroup(limit: int | None) -> Iterator[Path | None]:
    """A child of our own cgroup, so that every limit on us still holds."""
    parent, limit_file = _own_cgroup()
    group = parent / f"deepwood-bench-{os.getpid()}"
    if limit is None or not os.access(parent, os.W_OK):
        yield None
        return
    group.mkdir()
    try:
        has_controller = (group / limit_file).exists()
        if has_controller:
            (group / limit_file).write_text(str(limit))
        yield group if has_controller else None
    finally:
        group.rmdir()


def launch(
    config: Config,
    command: Sequence[object],
    *,
    cold: Path | None = None,
    limit: int | None = None,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
) -> Run:
    """`cold` is a file to evict first; `limit` is for the cgroup."""
    if cold:
        evict(cold)
    with memory_cgroup(limit) as group:
        words = [config.program("bench_launch"), group / "cgroup.procs" if group else "-", *command]
        done = subprocess.run(
            [str(word) for word in words],
            input=stdin,
            capture_output=True,
            env={**os.environ, **(environment or {})},
        )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode().strip()}")
    *lines, cost = map(json.loads, done.stdout.splitlines())
    return Run(lines, done.stderr.decode(), **cost, cgroup_limit=limit if group else None)
