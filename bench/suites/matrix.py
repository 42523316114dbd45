"""Every feature through every interface, on models that nothing was tuned on."""

import csv
import os
from dataclasses import asdict, replace

from bench import fio, machine
from bench.config import Config
from bench.matrix import cells, charts, commands, growth, models, ours, rivals, tables
from bench.report import paragraphs
from bench.suites.suite import Suite
from bench.workers import in_child


def _prepare(config: Config) -> None:
    chosen = models.select(config)
    for model in chosen:
        model.prepare()
    growth.prepare(config)
    # Small models first, so that hopeless conversions can be foreseen.
    for model in sorted(chosen, key=lambda model: model.nodes):
        rivals.prepare(model)


def _save(config: Config, results: tables.Results) -> None:
    lines = [
        {"isa": isa, **asdict(cell), **asdict(result), "peer": peer[0], "peer_seconds": peer[1]}
        for isa, measured in results.ours.items()
        for cell, result in measured.items()
        for peer in [results.fastest_peer(cell) if cell in results.peers else ("", "")]
    ]
    with (config.cache / "matrix.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


def _run(config: Config) -> str:
    every = {model.name: model for model in models.select(config)}
    planned = cells.plan(list(every.values()))
    resident = [cell for cell in planned if cell.resident]
    pairs = growth.large_batches(planned)
    twins = (replace(cell, resident=True) for cell in planned)
    needed = list(dict.fromkeys([*planned, *twins, *pairs.values()]))
    best, *others = (isa for isa in machine.ISA_TITLES if machine.has_isa(isa))
    measured = {best: ours.measure(every, needed, best)}
    if "avx2" in others:
        measured["avx2"] = ours.measure(every, resident, "avx2")
    results = tables.Results(every, rivals.measure(every, resident), measured)
    _save(config, results)
    largest = max((model.packed("blockset") for model in every.values()), key=os.path.getsize)
    return paragraphs(
        charts.draw(results, config.charts),
        tables.summary(results),
        tables.worst(results),
        tables.from_python(results),
        tables.under_budget(results, fio.Disk.measure(largest)),
        growth.threads(every, pairs, measured[best]),
        in_child(growth.tenfold, every, config),
        in_child(commands.times, list(every.values())),
        tables.absent_peers(results),
    )


SUITE = Suite("matrix", "every feature through every interface, against the peers", _prepare, _run)
