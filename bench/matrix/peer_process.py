"""A peer as a program or as an HTTP server, each as lean as Python allows."""

import pickle
import socket
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.matrix.models import Model
from bench.peers.peer import Peer, Scorer
from bench.serving.wire import message, read_message


def command(stack: ExitStack, peer: Peer, model: Model, setting: str) -> list[object]:
    """With `ROWS.npy -o ANSWERS.npy` after it, it predicts. Alone it prints a port, and serves one
    connection whose bodies are bare arrays."""
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "peer.pickle")
    path.write_bytes(pickle.dumps((type(peer), model, setting)))
    return [sys.executable, "-m", __name__, path]


def _serve(scorer: Scorer, model: Model) -> None:
    example = model.rows(1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print("port", listener.getsockname()[1], flush=True)
        connection = listener.accept()[0]
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream:
        while request := read_message(stream):
            rows = np.frombuffer(request[1], example.dtype).reshape(-1, example.size)
            answers = np.asarray(scorer.predict(scorer.adapt(rows)))
            connection.sendall(message("HTTP/1.1 200 OK", {}, answers.tobytes()))


def _main(description: str, *files: str) -> None:
    warnings.simplefilter("ignore")
    kind, model, setting = pickle.loads(Path(description).read_bytes())
    scorer = kind().load(model, setting)
    if files:
        np.save(files[-1], scorer.predict(scorer.adapt(np.load(files[0]))))
    else:
        _serve(scorer, model)


if __name__ == "__main__":
    _main(*sys.argv[1:])
