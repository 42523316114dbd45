"""The server under wrk, beside MLServer; and large requests in each form."""

import http.client
import json
import os
import subprocess
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench import product
from bench.agreement import require_exact
from bench.config import Config
from bench.report import VERDICT, Target, duration, figure, paragraphs, table
from bench.serving import mlserver
from bench.serving.bodies import FORMS, json_tensor
from bench.serving.server import Server, send
from bench.suites.suite import Suite
from bench.timing import best_seconds
from bench.workloads import BATCH_ROWS, Workload

_SCRIPT = Path(mlserver.__file__).with_name("load.lua")
_CONNECTIONS = 32
_SECONDS = 3
_ROWS = 1000


@dataclass(frozen=True)
class Load:
    rate: float
    median: float
    p99: float

    def row(self, title: str, connections: int) -> list[str]:
        return [title, str(connections), figure(self.rate), *map(duration, (self.median, self.p99))]


def _workload(config: Config) -> Workload:
    return Workload(config, "flights", "xgb6")


def _load(title: str, workload: Workload, port: int, connections: int) -> Load:
    path = f"/v2/models/{workload.name}/infer"
    bodies = [json_tensor(row[None]).body for row in workload.rows(_ROWS)]
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        kind = {"Content-Type": "application/json"}
        answers = [send(connection, path, body, kind).json() for body in bodies[:100]]
    scores = np.array([answer["outputs"][0]["data"][0] for answer in answers], np.float32)
    require_exact(title, scores, workload.answers(len(scores)))

    listing = workload.file("requests")
    listing.write_bytes(b"\n".join(bodies))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{_SECONDS}", "-s", str(_SCRIPT)]
    shown = subprocess.check_output([*command, f"http://127.0.0.1:{port}{path}", "--", listing])
    outcome = json.loads(shown.splitlines()[-1])
    if outcome.pop("errors"):
        raise RuntimeError(f"requests to {title} failed")
    return Load(**outcome)


def _large_requests(workload: Workload, server: Server) -> list[list[str]]:
    rows = []
    with closing(server.connect()) as connection:
        for title, form in FORMS.items():
            request = form(workload.rows())
            ask = partial(send, connection, "/predict", request.body, request.headers)
            require_exact(title, request.scores(ask(), np.float32), workload.answers())
            seconds = best_seconds(ask, runs=5, seconds=0.3)
            rows.append([title, duration(seconds), figure(BATCH_ROWS / seconds)])
    return rows


def _prepare(config: Config) -> None:
    product.prepare(_workload(config))
    mlserver.prepare(config)


def _run(config: Config) -> str:
    workload, cores = _workload(config), len(os.sched_getaffinity(0))
    with Server(config.program("deepwood"), product.DEEPWOOD.artifact(workload)) as server:
        ours = {n: _load("deepwood", workload, server.port, n) for n in (1, _CONNECTIONS)}
        large = _large_requests(workload, server)
    rows = [load.row("deepwood", connections) for connections, load in ours.items()]
    theirs = []
    for setting, workers, batch in (
        ("one process", 0, 0),
        ("one process, adaptive batching", 0, _CONNECTIONS),
        (f"{cores} workers, adaptive batching", cores, _CONNECTIONS // cores),
    ):
        title = f"MLServer {mlserver.VERSION}, {setting}"
        with mlserver.running(workload, workers, batch) as port:
            if not batch:
                rows.append(_load(title, workload, port, 1).row(title, 1))
            theirs.append(_load(title, workload, port, _CONNECTIONS))
        rows.append(theirs[-1].row(title, _CONNECTIONS))

    busy, rate, p99 = ours[_CONNECTIONS], max(t.rate for t in theirs), min(t.p99 for t in theirs)
    claims = [
        ["Requests a second", figure(busy.rate), figure(rate), *Target(10).judge(busy.rate / rate)],
        ["99th percentile", duration(busy.p99), duration(p99), *Target(1).judge(p99 / busy.p99)],
    ]
    return paragraphs(
        table(["Server", "Connections", "Requests a second", "Median", "99th percentile"], rows),
        table([f"At {_CONNECTIONS} connections", "deepwood", "MLServer's best", *VERDICT], claims),
        table([f"One request of {BATCH_ROWS:,} rows", "Round trip", "Rows a second"], large),
    )


SUITE = Suite("serve", "single-row requests under wrk, against MLServer", _prepare, _run)
