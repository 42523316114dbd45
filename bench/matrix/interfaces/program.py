"""A new process for each batch, from a .npy file to another."""

import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bench.config import ROOT
from bench.datasets import Matrix
from bench.matrix import peer_process
from bench.matrix.cells import Cell
from bench.matrix.interfaces.interface import Interface, Opened, engine_options
from bench.matrix.models import Model
from bench.matrix.trial import Trial
from bench.peers.peer import Peer, Scorer
from bench.records import Record


class _Answers:
    """Read only if they are checked."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __array__(self, *_: object, **__: object) -> Any:
        return np.load(self._path)


def _running(stack: ExitStack, command: Sequence[object], errors: list[str]) -> Trial:
    # In memory, so that the disk's writing is not what is timed.
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))

    def run(number: int) -> _Answers:
        answers = folder / f"answers{number}.npy"
        words = [*command, folder / f"rows{number}.npy", "-o", answers]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=ROOT)
        if done.returncode:
            raise RuntimeError(done.stderr)
        errors.append(done.stderr)
        return _Answers(answers)

    def trial(rows: Matrix, count: int) -> Callable[[], list[Any]]:
        for number, batch in enumerate(np.split(rows, len(rows) // count)):
            np.save(folder / f"rows{number}.npy", batch)
        return lambda: [run(number) for number in range(len(rows) // count)]

    return trial


class Program(Interface):
    keeps_model = False

    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        command = [model.config.program("deepwood"), "predict", model.location(cell.source)]
        command += ["--output", cell.output, "--stats", *engine_options(cell, memory)]
        errors: list[str] = []

        def stats() -> Record:
            runs = [json.loads(text.splitlines()[-1]) for text in errors]
            totals = Counter[str]()
            for run in runs:
                totals.update({key: run[key] for key in ("reads", "bytes_read")})
            return dict(runs[-1], **totals)

        return Opened(_running(stack, command, errors), stats)

    def theirs(
        self, stack: ExitStack, model: Model, cell: Cell, peer: Peer, setting: str, scorer: Scorer
    ) -> list[Trial]:
        return [_running(stack, peer_process.command(stack, peer, model, setting), [])]
