"""Runs work in a new process, so that engines share no libraries, threads or crashes."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def _start(environment: Mapping[str, str]) -> None:
    os.environ.update(environment)
    # Engines chatter on standard output, which is kept for the tables.
    os.dup2(2, 1)


def in_child(
    work: Callable[..., Result], *arguments: object, environment: Mapping[str, str] | None = None
) -> Result:
    """Raises what `work` raised, or BrokenProcessPool if the process died."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, _start, (environment or {},)) as pool:
        return pool.submit(work, *arguments).result()
