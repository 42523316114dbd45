"""What the matrix needs from an interface."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from bench.matrix.cells import Cell
from bench.matrix.models import Model
from bench.matrix.trial import Trial
from bench.peers.peer import Peer, Scorer
from bench.records import Record


@dataclass(frozen=True)
class Opened:
    trial: Trial
    # Of all its calls so far: `reads` and `bytes_read`; and if known, `kernel` and `peak_memory`.
    stats: Callable[[], Record] = dict


class Interface:
    """Whatever a method starts, it leaves to `stack` to end."""

    keeps_model = True  # from call to call

    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        raise NotImplementedError

    def theirs(
        self, stack: ExitStack, model: Model, cell: Cell, peer: Peer, setting: str, scorer: Scorer
    ) -> list[Trial]:
        """The ways to put `peer`, which is loaded as `scorer`, behind this interface."""
        raise NotImplementedError


def engine_options(cell: Cell, memory: int | None) -> list[object]:
    return ["--threads", cell.threads, *(["--memory", memory] if memory else [])]
