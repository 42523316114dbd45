"""Ten minutes of requests, some malformed, while the model is replaced, sometimes by damage."""

import json
import random
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import product
from bench.agreement import require_exact
from bench.config import Config
from bench.report import VERDICT, Target, paragraphs, size, table
from bench.serving.bodies import FORMS, Request
from bench.serving.server import Server, memory_of, send
from bench.suites.suite import Suite
from bench.workloads import BATCH_ROWS, Workload

_MINUTES = 10
_CLIENTS = 4
_PAUSE = 0.01  # seconds between a client's requests, which leaves the cores mostly free
_SECONDS_A_VERSION = 3


@dataclass(frozen=True)
class Version:
    content: bytes
    answers: NDArray[Any]


def _workloads(config: Config) -> list[Workload]:
    return [Workload(config, "flights", key) for key in ("xgb6", "lgb31")]


def _versions(config: Config) -> dict[str, Version]:
    """By hash."""
    versions = {}
    for workload in _workloads(config):
        path = product.DEEPWOOD.artifact(workload)
        shown = json.loads(
            subprocess.check_output([config.program("deepwood"), "inspect", path, "--json"])
        )
        answers = workload.answers().astype(shown["score_type"])
        versions[shown["id"]] = Version(path.read_bytes(), answers)
    return versions


def _misbehave(server: Server, request: Request, chance: random.Random) -> None:
    """Sends what is no HTTP, or too much, or half of a request, and hangs up."""
    head = b"POST /predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
    choices = [
        chance.randbytes(200),
        head % (1 << 40),
        head % (len(request.body) + 1) + request.body,
    ]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(chance.choice(choices))


def _client(
    config: Config, server: Server, versions: dict[str, Version], stop: threading.Event, seed: int
) -> Counter[str]:
    chance, rows = random.Random(seed), _workloads(config)[0].rows()
    counts: Counter[str] = Counter()
    with closing(server.connect()) as connection:
        while not stop.wait(_PAUSE):
            count = chance.choices([1, 10, 1000], [80, 19, 1])[0]
            part = slice(first := chance.randrange(BATCH_ROWS - count), first + count)
            request = chance.choice(list(FORMS.values()))(rows[part])
            if (luck := chance.random()) < 0.05:
                _misbehave(server, request, chance)
                counts["Broken connections"] += 1
            elif luck < 0.15:
                body = request.body[: chance.randrange(len(request.body) - 3)] + b'\n"x'
                reply = send(connection, "/predict", body, request.headers)
                if reply.status // 100 != 4:
                    raise RuntimeError(f"a malformed request got {reply.status}")
                counts["Malformed bodies, each refused"] += 1
            else:
                reply = send(connection, "/predict", request.body, request.headers)
                expected = versions[str(reply.hash)].answers[part]
                require_exact("deepwood serve", request.scores(reply, expected.dtype), expected)
                counts["Requests, each answered exactly"] += 1
    return counts


def _replace(path: Path, content: bytes, chance: random.Random) -> None:
    if chance.random() < 0.25:
        at = chance.randrange(len(content))
        content = content[:at] + chance.choice([b"", bytes([content[at] ^ 1]) + content[at + 1 :]])
    written = chance.choice([path, path.with_suffix(".new")])
    written.write_bytes(content)
    written.replace(path)


def _prepare(config: Config) -> None:
    for workload in _workloads(config):
        product.prepare(workload)


def _run(config: Config) -> str:
    versions, chance, stop = _versions(config), random.Random(0), threading.Event()
    contents = [version.content for version in versions.values()]
    resident: list[list[int]] = []  # by minute
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(_CLIENTS) as pool:
        path = Path(folder, "model.wood")
        path.write_bytes(contents[0])
        with Server(config.program("deepwood"), path, "--poll", 1) as server:
            clients = [
                pool.submit(_client, config, server, versions, stop, seed)
                for seed in range(_CLIENTS)
            ]
            try:
                while len(resident) < _MINUTES and not any(each.done() for each in clients):
                    resident.append([])
                    for turn in range(60 // _SECONDS_A_VERSION):
                        _replace(path, contents[turn % 2], chance)
                        time.sleep(_SECONDS_A_VERSION)
                        resident[-1].append(memory_of(server.process.pid))
            finally:
                stop.set()
            counts = sum((each.result() for each in clients), Counter[str]())
    events = Counter(json.loads(line)["event"] for line in server.log)
    counts["Versions taken up"], counts["Damaged versions refused"] = (
        events["loaded"],
        events["refused"],
    )

    minutes = [median(samples) for samples in resident]
    listed = ", ".join(f"{each / 1e6:.1f}" for each in minutes)
    early, late = np.mean(minutes[1:4]), np.mean(minutes[-3:])
    growth = [size(float(late)), size(float(early)), *Target(most=1.05).judge(float(late / early))]
    return paragraphs(
        table(
            [f"In {_MINUTES} minutes", "Count"], ([k, f"{n:,}"] for k, n in sorted(counts.items()))
        ),
        table(
            ["Measure", "Last 3 minutes", "Minutes 2 to 4", *VERDICT], [["Resident set", *growth]]
        ),
        f"The median resident set of each minute, in MB: {listed}.",
    )


SUITE = Suite("soak", "the server under reloads and malformed requests", _prepare, _run)
