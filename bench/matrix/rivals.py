"""The fastest peer in each cell."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from bench import race, records
from bench.datasets import Matrix
from bench.matrix.cells import IN_PROCESS, Cell
from bench.matrix.interfaces import INTERFACES
from bench.matrix.models import CHECKED_ROWS, Model
from bench.matrix.trial import Round, Trial, calling
from bench.peers import conversion
from bench.peers.peer import Peer
from bench.race import Mode
from bench.row_loop import RowLoop
from bench.timing import best_seconds, progress
from bench.workers import in_child

Times = dict[Cell, dict[str, float]]  # for a batch, by peer
_MOST_SECONDS = 0.2
_OUT_OF_REACH = 4


def _check(peer: Peer, model: Model) -> dict[str, Any]:
    """What to add to the peer's record."""
    warnings.simplefilter("ignore")
    rows = model.rows(CHECKED_ROWS)
    scorer = peer.load(model, peer.settings[0])
    if peer.same_model and not model.agrees(scorer.predict(scorer.adapt(rows))):
        return {"failure": "it gives other answers"}
    outputs = ["score"]
    for output in {*peer.outputs} & {*model.facts["outputs"]} - {"score"}:
        try:
            scorer = peer.load(replace(model, output=output), peer.settings[0])
            scorer.predict(scorer.adapt(rows[:2]))
            outputs.append(output)
        except (RuntimeError, TypeError):  # oneDAL explains only some kinds of model
            continue
    return {"outputs": outputs}


def prepare(model: Model) -> None:
    for peer in race.entrants(model, Mode.BATCH):
        conversion.prepare(peer, model)
        record = records.read(peer.artifact(model))
        if not {"failure", "outputs"} & record.keys():
            records.write(peer.artifact(model), record | in_child(_check, peer, model))


def failures(model: Model) -> Iterator[tuple[str, str]]:
    for peer in race.entrants(model, Mode.BATCH):
        if failure := records.read(peer.artifact(model)).get("failure"):
            yield peer.name, failure


def _contenders(model: Model, cell: Cell) -> list[Peer]:
    """Those that can run the cell, but for any that were far behind when they were prepared."""
    output = cell.bind(model).output
    able = {
        peer: record
        for peer in race.entrants(model, Mode.BATCH)
        if output in (record := records.read(peer.artifact(model))).get("outputs", ())
    }

    def expected(peer: Peer) -> float:
        bare = cell.interface == "C" and peer.has_c_entry
        per_row = able[peer]["batch_seconds"] / conversion.TRIAL_ROWS
        return float(able[peer]["row_seconds"] * (not bare) + per_row * cell.rows)

    if output != "score" or not able:
        return list(able)
    return [peer for peer in able if expected(peer) <= _OUT_OF_REACH * min(map(expected, able))]


def _from_c(peer: Peer, model: Model) -> Trial:
    entry = peer.c_entry(model)

    def trial(rows: Matrix, _count: int) -> Callable[[], list[Any]]:
        loop = RowLoop(model.config, entry, rows, model.width)
        return lambda: [loop()]

    return trial


def _in_process(trial: Trial, model: Model, count: int) -> float:
    """A batch that would take long is timed in part, and the time scaled."""
    probe = min(count, 16 if model.output == "shap" else 1024)
    call = trial(model.rows(probe), probe)
    per_row = best_seconds(call, runs=2, seconds=0) / probe
    timed = min(count, max(probe, int(_MOST_SECONDS / per_row)))
    return Round.of(trial, model, timed).seconds() * count / timed


def _time_cell(peer: Peer, model: Model, cell: Cell, loaded: dict[Any, Any]) -> float:
    setting = records.read(peer.artifact(model))["batch" if cell.rows > 16 else "row"]
    if (model, setting) not in loaded:
        loaded[model, setting] = peer.load(model, setting)
    scorer = loaded[model, setting]
    if cell.interface not in IN_PROCESS:
        with ExitStack() as stack:
            trials = INTERFACES[cell.interface].theirs(stack, model, cell, peer, setting, scorer)
            return min(
                Round.of(trial, model, cell.rows, in_process=False).seconds() for trial in trials
            )
    trials = [calling(scorer)]
    if cell.interface == "C" and peer.has_c_entry and model.output == "score" and cell.rows <= 256:
        trials.append(_from_c(peer, model))
    return min(_in_process(trial, model, cell.rows) for trial in trials)


def _time_cells(peer: Peer, work: Mapping[Model, Sequence[Cell]]) -> dict[Cell, float]:
    warnings.simplefilter("ignore")
    times: dict[Cell, float] = {}
    for model, cells in work.items():
        loaded: dict[Any, Any] = {}
        times |= {cell: _time_cell(peer, cell.bind(model), cell, loaded) for cell in cells}
    return times


def _time(models: Mapping[str, Model], entries: Mapping[Cell, Sequence[Peer]]) -> Times:
    work: dict[tuple[Peer, int], dict[Model, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell, peers in entries.items():
        for peer in peers:
            work[peer, cell.threads][models[cell.name]].append(cell)
    times: Times = {cell: {} for cell in entries}
    for (peer, threads), cells in work.items():
        progress(f"timing {peer.name} on {threads} thread(s)")
        environment = {"OMP_NUM_THREADS": str(threads)}
        for cell, seconds in in_child(_time_cells, peer, cells, environment=environment).items():
            times[cell][peer.name] = seconds
    return times


def measure(models: Mapping[str, Model], cells: Sequence[Cell]) -> Times:
    """Peers race in process, on as many threads as the cell allows or on one. Behind any other
    interface stands the winner."""

    def heats(cell: Cell) -> set[Cell]:
        interface = cell.interface if cell.interface in IN_PROCESS else "Python"
        bare = replace(cell, interface=interface, source="blockset")
        return {bare, replace(bare, threads=1)}

    every = dict.fromkeys(heat for cell in cells for heat in heats(cell))
    raced = _time(models, {heat: _contenders(models[heat.name], heat) for heat in every})
    times: Times = {}
    finals: dict[Cell, list[Peer]] = {}
    final_of: dict[Cell, Cell] = {}
    for cell in cells:
        results = [(s, name, heat) for heat in heats(cell) for name, s in raced[heat].items()]
        if not results:
            continue
        seconds, name, heat = min(results, key=lambda result: result[0])
        if cell.interface in IN_PROCESS:
            times[cell] = {name: seconds}
            continue
        final_of[cell] = replace(heat, interface=cell.interface)
        peers = _contenders(models[cell.name], heat)
        # In a new process the time to start counts too, so the winner is not known.
        starts_afresh = cell.interface == "CLI" and seconds < 0.3
        finals[final_of[cell]] = [peer for peer in peers if starts_afresh or peer.name == name]
    wrapped = _time(models, finals)
    return times | {cell: wrapped[final] for cell, final in final_of.items()}
