"""Times deepwood and the peers on the same rows, one engine after another."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from bench import product, records
from bench.agreement import PEER_TOLERANCE, count_differences, require_exact
from bench.peers import PEERS, conversion
from bench.peers.peer import Peer
from bench.report import bullets, duration, paragraphs, table
from bench.row_loop import RowLoop
from bench.timing import best_seconds, progress
from bench.workers import in_child
from bench.workloads import BATCH_ROWS, Workload


class Mode(Enum):
    """How the rows arrive. The value is how many there are."""

    BATCH = BATCH_ROWS
    C_ROWS = 1000
    PYTHON_ROWS = 300


@dataclass(frozen=True)
class Timing:
    seconds: float  # for a row
    differences: int
    kernel: str


def _time(engine: Peer, workload: Workload, mode: Mode) -> Timing:
    rows = workload.rows(mode.value)
    call, kernel = _call(engine, workload, mode, rows)
    if warm := engine.warm_seconds(workload):
        best_seconds(call, seconds=warm)
    # The answers of a timed call are the ones to check, since a warm engine may switch kernels.
    latest: list[Any] = [None]
    seconds = best_seconds(lambda: latest.__setitem__(0, call()))
    expected = workload.answers(mode.value)
    if engine.name == product.DEEPWOOD.name:
        require_exact(f"deepwood on {workload.name}", latest[0], expected)
    differences = count_differences(latest[0], expected, PEER_TOLERANCE) if engine.same_model else 0
    return Timing(seconds / len(rows), differences, kernel())


def _call(
    engine: Peer, workload: Workload, mode: Mode, rows: Any
) -> tuple[Callable[[], Any], Callable[[], str]]:
    if mode is Mode.C_ROWS:
        return RowLoop(workload.config, engine.c_entry(workload), rows), str
    record = records.read(engine.artifact(workload))
    scorer = engine.load(workload, record.get("batch" if mode is Mode.BATCH else "row", ""))
    predict = scorer.predict
    if mode is Mode.BATCH:
        batch = scorer.adapt(rows)
        return lambda: predict(batch), scorer.kernel
    singles = [scorer.adapt(row) for row in np.split(rows, len(rows))]
    return lambda: [predict(row) for row in singles], scorer.kernel


def _time_each(engine: Peer, workloads: Sequence[Workload], mode: Mode) -> list[Timing]:
    warnings.simplefilter("ignore")
    return [_time(engine, workload, mode) for workload in workloads]


def time_deepwood(
    workloads: Sequence[Workload], mode: Mode, isa: str | None = None
) -> list[Timing]:
    environment = {"DEEPWOOD_ISA": isa} if isa else {}
    return in_child(_time_each, product.DEEPWOOD, workloads, mode, environment=environment)


def entrants(workload: Workload, mode: Mode) -> list[Peer]:
    chosen = workload.config.peers
    return [
        peer
        for peer in PEERS
        if workload.recipe.framework in peer.frameworks
        and (peer.has_c_entry or mode is not Mode.C_ROWS)
        and (chosen is None or peer.package in chosen)
    ]


def prepare(workloads: Sequence[Workload], mode: Mode) -> None:
    for workload in workloads:
        workload.prepare()
    # Small models first, so that hopeless conversions can be foreseen.
    for workload in sorted(workloads, key=lambda workload: workload.nodes):
        product.prepare(workload)
        for peer in entrants(workload, mode):
            conversion.prepare(peer, workload)


class Field:
    """The peers' times, which making this measures."""

    def __init__(self, workloads: Sequence[Workload], mode: Mode) -> None:
        self._seconds: dict[Workload, dict[str, float]] = {workload: {} for workload in workloads}
        self._peers: list[Peer] = []
        self._notes: list[str] = []
        for peer in PEERS:
            if entered := [each for each in workloads if peer in entrants(each, mode)]:
                self._peers.append(peer)
                self._measure(peer, entered, mode)

    def _measure(self, peer: Peer, workloads: Sequence[Workload], mode: Mode) -> None:
        ready = []
        for workload in workloads:
            if failure := records.read(peer.artifact(workload)).get("failure"):
                self._notes.append(f"{peer.name} did not run {workload.title}: {failure}.")
            else:
                ready.append(workload)
        progress(f"timing {peer.name}")
        for workload, timing in zip(ready, in_child(_time_each, peer, ready, mode), strict=True):
            self._seconds[workload][peer.name] = timing.seconds
            if timing.differences:
                share = f"{timing.differences:,} of {mode.value:,} rows"
                self._notes.append(f"{peer.name} answers {share} differently on {workload.title}.")

    def seconds(self, workload: Workload) -> dict[str, float]:
        """For a row, by peer."""
        return self._seconds[workload]

    def report(self) -> str:
        if not self._peers:
            return ""
        names = [peer.name for peer in self._peers]
        rows = (
            [workload.title, *(duration(times[name]) if name in times else "" for name in names)]
            for workload, times in self._seconds.items()
        )
        versions = ", ".join(dict.fromkeys(f"{p.package} {p.version()}" for p in self._peers))
        notes = bullets([*self._notes, f"Versions: {versions}."])
        return paragraphs(table(["Peers, for a row", *names], rows), notes)
