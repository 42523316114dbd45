"""One client on one connection, sending binary tensors."""

import json
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.config import ROOT
from bench.datasets import Matrix
from bench.matrix import peer_process
from bench.matrix.cells import Cell
from bench.matrix.interfaces.interface import Interface, Opened, engine_options
from bench.matrix.models import Model
from bench.matrix.trial import Trial, calling
from bench.peers.peer import Peer, Scorer
from bench.records import Record
from bench.serving import bodies
from bench.serving.server import Server
from bench.serving.wire import message, read_message

_TYPES = {"FP32": np.float32, "FP64": np.float64, "INT32": np.int32, "INT64": np.int64}


@dataclass(frozen=True)
class _Tensor:
    """Decoded only if it is checked."""

    body: bytes

    def __array__(self, *_: object, **__: object) -> Any:
        head, length = json.JSONDecoder().raw_decode(self.body.decode("latin-1"))
        return np.frombuffer(self.body, _TYPES[head["outputs"][0]["datatype"]], offset=length)


def _client(stack: ExitStack, port: int, encode: Callable[[Matrix], bodies.Request]) -> Trial:
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stream = stack.enter_context(connection.makefile("rb"))

    def adapt(rows: Matrix) -> bytes:
        request = encode(rows)
        return message("POST /predict HTTP/1.1", {"Host": "bench", **request.headers}, request.body)

    def send(request: bytes) -> _Tensor:
        connection.sendall(request)
        reply = read_message(stream)
        if not reply or b" 200 " not in reply[0]:
            raise RuntimeError(f"a request got {reply!r}")
        return _Tensor(reply[1])

    return calling(Scorer(send, adapt))


class Http(Interface):
    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        options = ["--max-body", "1G", "--max-rows", cell.rows, *engine_options(cell, memory)]
        program = model.config.program("deepwood")
        server = stack.enter_context(Server(program, model.location(cell.source), *options))

        def stats() -> Record:
            names = {"reads": "deepwood_reads_total", "bytes_read": "deepwood_read_bytes_total"}
            return {key: server.metric(name) for key, name in names.items()}

        trial = _client(stack, server.port, lambda rows: bodies.binary_tensor(rows, cell.output))
        return Opened(trial, stats)

    def theirs(
        self, stack: ExitStack, model: Model, cell: Cell, peer: Peer, setting: str, scorer: Scorer
    ) -> list[Trial]:
        words = list(map(str, peer_process.command(stack, peer, model, setting)))
        process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, cwd=ROOT))
        port = next(int(line.split()[1]) for line in process.stdout or () if line[:5] == b"port ")
        return [_client(stack, port, lambda rows: bodies.Request(rows.tobytes()))]
