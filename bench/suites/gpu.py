"""The CUDA kernels against one another and the GPU peers, and `auto` against fixed choices."""

import json
import os
import subprocess
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench import product, workloads
from bench.agreement import PEER_TOLERANCE, count_differences, require_exact
from bench.config import Config
from bench.datasets import Matrix
from bench.peers.on_gpu import GPU_PEERS, settled
from bench.report import VERDICT, Target, bullets, duration, paragraphs, table
from bench.suites.suite import Suite
from bench.timing import best_seconds, progress
from bench.workers import in_child
from bench.workloads import BATCH_ROWS, Workload

_RECIPES = ("xgb6", "xgb8", "lgb31", "lgb255", "forest16")
_ROWS = 100 * BATCH_ROWS
_KERNELS = ("perfect", "linked", "deep")
_ROUTES = ("host to host", "device to device")
Times = dict[str, float]


def _rows(workload: Workload, count: int = _ROWS) -> Matrix:
    rows = workload.rows()
    return np.resize(rows, (count, rows.shape[1]))


def _open(workload: Workload, device: str) -> Any:
    path = product.DEEPWOOD.artifact(workload)
    return product.package(workload.config).open(path, device=device)


def _on_host(answers: Any) -> Any:
    if hasattr(answers, "cpu"):
        return answers.cpu().numpy()
    return answers.get() if hasattr(answers, "get") else answers


def _checked_seconds(workload: Workload, call: Any, count: int = _ROWS) -> float:
    expected = np.resize(workload.answers(), count)
    require_exact(f"deepwood on {workload.name}", _on_host(call()), expected)
    return best_seconds(call, runs=5)


def _time_deepwood(workload: Workload) -> tuple[str, Times]:
    model, rows = _open(workload, "cuda"), _rows(workload)
    times = {_ROUTES[0]: _checked_seconds(workload, partial(model.predict, rows))}
    before = model.stats()["offload"]["seconds"]["kernel"]
    model.predict(rows)
    # Streams that wait for one another each count that time.
    times["kernel"] = min(model.stats()["offload"]["seconds"]["kernel"] - before, times[_ROUTES[0]])
    if find_spec("cupy"):
        import cupy
        import cupyx

        pinned = cupyx.empty_like_pinned(rows)
        pinned[:] = rows
        on_gpu = cupy.asarray(rows)
        times["bus"] = best_seconds(lambda: (on_gpu.set(pinned), settled(on_gpu)), runs=5)
        times["pinned"] = _checked_seconds(workload, partial(model.predict, pinned))
        there_and_back = lambda: settled(cupy.asarray(model.predict(on_gpu)))  # noqa: E731
        times[_ROUTES[1]] = _checked_seconds(workload, there_and_back)
        times["kernel"] = min(times["kernel"], times[_ROUTES[1]])
    return model.stats()["kernel"].split("/")[0], times


def _time_peer(peer: int, workload: Workload, setting: str, device: str) -> tuple[Times, int]:
    warnings.simplefilter("ignore")
    scorer, rows = GPU_PEERS[peer].load(workload, setting, device), _rows(workload)
    answers = scorer.host_to_host(rows[:BATCH_ROWS])
    calls = (
        partial(scorer.host_to_host, rows),
        partial(scorer.device_to_device, scorer.upload(rows)),
    )
    times = dict(zip(_ROUTES, (best_seconds(call, runs=3) for call in calls), strict=True))
    return times, count_differences(answers, workload.answers(), PEER_TOLERANCE)


def _time_peers(workload: Workload, notes: list[str]) -> dict[str, Times]:
    found = {}
    for number, peer in enumerate(GPU_PEERS):
        chosen = workload.config.peers is None or peer.name.lower() in str(workload.config.peers)
        for setting in peer.settings(workload) if chosen else ():
            name = f"{peer.name} ({setting})"
            try:
                found[name], wrong = in_child(_time_peer, number, workload, setting, "cuda")
            except Exception as error:  # a peer can fail in any way, and the rest still count
                notes.append(f"{name} did not run {workload.title}: {str(error)[:120]!r}.")
                continue
            if wrong:
                share = f"{wrong:,} of {BATCH_ROWS:,} rows"
                notes.append(f"{name} answers {share} differently on {workload.title}.")
    return found


def _race(models: list[Workload]) -> str:
    kernels, against, pinned, peer_times = [], [], [], []
    notes: list[str] = []
    for workload in models:
        progress(f"timing {workload.name}")
        chosen, ours = in_child(_time_deepwood, workload)
        row = [workload.title, chosen]
        for kernel in _KERNELS:
            ran, times = in_child(
                _time_deepwood, workload, environment={"DEEPWOOD_CUDA_KERNEL": kernel}
            )
            row.append(duration(times["kernel"]) if ran == kernel else "")
        for form in ("keys", "ranks"):
            _, times = in_child(_time_deepwood, workload, environment={"DEEPWOOD_CUDA_BUS": form})
            row.append(duration(times[_ROUTES[0]]))
        kernels.append(row)

        peers = _time_peers(workload, notes)
        peer_times += [[workload.title, n, *map(duration, t.values())] for n, t in peers.items()]
        for route in (route for route in _ROUTES if route in ours):
            row = [workload.title, route, duration(ours[route])]
            if peers:
                best, name = min((times[route], name) for name, times in peers.items())
                row += [f"{name}, {duration(best)}", *Target(2).judge(best / ours[route])]
            against.append(row)
        if "pinned" in ours:
            ratio = ours["pinned"] / max(ours["bus"], ours["kernel"])
            stages = (duration(ours[stage]) for stage in ("pinned", "bus", "kernel"))
            pinned.append([workload.title, *stages, *Target(most=1.3).judge(ratio)])
    if not pinned:
        notes.append("Pinned rows and rows on the device were skipped: they need CuPy and a card.")
    return paragraphs(
        f"Times are for {_ROWS:,} rows.",
        table(["Model", "Chosen", *_KERNELS, "Keys on the bus", "Ranks on the bus"], kernels),
        table(["Model", "Route", "deepwood", "Fastest peer", *VERDICT], against),
        table(["Model", "From pinned rows", "Bus", "Kernel", *VERDICT], pinned) if pinned else "",
        table(["Model", "Peer", *_ROUTES], peer_times) if peer_times else "",
        bullets(notes),
    )


def _time_choices(workload: Workload) -> list[list[str]]:
    models = {device: _open(workload, device) for device in ("cpu", "cuda", "auto")}
    lines = []
    # From the largest down, so that set-up is earned first, as in a process that has run a while.
    for count in (10**power for power in range(7, -1, -1)):
        rows, seconds = _rows(workload, count), {}
        for device, model in models.items():
            call = partial(model.predict, rows)
            best_seconds(call, runs=4, seconds=2 if (device, count) == ("auto", 10**7) else 0.1)
            seconds[device] = _checked_seconds(workload, call, count)
        ratio = seconds["auto"] / min(seconds["cpu"], seconds["cuda"])
        lines.append(
            [f"{count:,}", *map(duration, seconds.values()), *Target(most=1.15).judge(ratio)]
        )
    return lines[::-1]


def _choices(workload: Workload) -> str:
    config = workload.config
    rows, tuning = config.cache / "gpu-rows.npy", {"DEEPWOOD_TUNING": str(config.cache / "tuning")}

    def command(name: str, *options: str) -> subprocess.CompletedProcess[str]:
        model = product.DEEPWOOD.artifact(workload)
        line: list[Path | str] = [config.program("deepwood"), name, model, rows]
        return subprocess.run(
            [*line, *options], env=os.environ | tuning, capture_output=True, text=True, check=True
        )

    np.save(rows, _rows(workload))
    tuned = command("tune", "--allow-untried").stdout.rsplit("Saved in", 1)[0]
    np.save(rows, _rows(workload, BATCH_ROWS))
    short = json.loads(command("predict", "--stats").stderr.splitlines()[-1])
    lines = in_child(_time_choices, workload, environment=tuning)
    return paragraphs(
        f"`deepwood tune` on {workload.title}:",
        f"```\n{tuned}```",
        f"After that, the program scores {BATCH_ROWS:,} rows on: {short['device']}.",
        table(["Rows", "cpu", "cuda", "auto", *VERDICT], lines),
    )


def _why_no_gpu(workload: Workload) -> str:
    deepwood = product.package(workload.config)
    try:
        _open(workload, "cuda").predict(workload.rows(1))
    except deepwood.UnsupportedError as error:
        return str(error).rsplit(".wood: ", 1)[-1]
    return ""


def _prepare(config: Config) -> None:
    for workload in workloads.select(config, *_RECIPES):
        product.prepare(workload)


def _run(config: Config) -> str:
    models = workloads.select(config, *_RECIPES)
    if not models:
        return "Skipped: no model was chosen."
    if reason := in_child(_why_no_gpu, models[0]):
        return f"Skipped: {reason}."
    return paragraphs(_race(models), _choices(models[0]))


SUITE = Suite("gpu", "CUDA kernels, GPU peers, and the choice of device", _prepare, _run)
