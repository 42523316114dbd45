"""Clocks, and how a call is repeated."""

import math
import os
import sys
import time
from collections.abc import Callable


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def best_seconds(
    call: Callable[[], object],
    *,
    runs: int = 2,
    seconds: float = 0.15,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The fastest of at least `runs` calls, which together take at least `seconds`."""
    best, spent = math.inf, 0.0
    while runs > 0 or spent < seconds:
        start = clock()
        call()
        taken = clock() - start
        best, spent, runs = min(best, taken), spent + taken, runs - 1
    return best


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
