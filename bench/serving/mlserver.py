"""Seldon's MLServer, in an environment of its own."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from bench import records
from bench.config import Config
from bench.serving.server import PATIENCE, send
from bench.timing import progress
from bench.workloads import Workload

VERSION = "1.7.1"


def _environment(config: Config) -> Path:
    return config.cache / "mlserver"


def prepare(config: Config) -> None:
    folder = _environment(config)
    if records.read(folder):
        return
    progress("installing MLServer")
    import xgboost

    install = [str(folder / "bin/pip"), "install", "--quiet", "--no-compile"]
    for command in (
        [sys.executable, "-m", "venv", str(folder)],
        [*install, "--upgrade", "pip"],  # an old one cannot resolve MLServer's requirements
        [*install, f"mlserver=={VERSION}", f"xgboost-cpu=={xgboost.__version__}", "scikit-learn"],
        [*install, "uvloop==0.21.0"],  # under later ones, its workers fail to start
        [*install, "--no-deps", f"mlserver-xgboost=={VERSION}"],  # which would bring in CUDA
    ):
        subprocess.run(command, stdout=sys.stderr, check=True)
    records.write(folder, {"version": VERSION})


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def _await_ready(process: subprocess.Popen[bytes], port: int, name: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port)) as asking:
            if send(asking, f"/v2/models/{name}/ready").status == 200:
                return
        time.sleep(0.1)
    raise RuntimeError("MLServer did not start")


@contextmanager
def running(workload: Workload, workers: int, batch: int) -> Iterator[int]:
    """Gives the port. It logs no requests and keeps no metrics, which would only slow it."""
    port, grpc_port = _free_ports(2)
    server = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": grpc_port,
        "metrics_endpoint": None,
        "debug": False,
        "parallel_workers": workers,
    }
    model = {
        "name": workload.name,
        "implementation": "mlserver_xgboost.XGBoostModel",
        "parameters": {"uri": str(workload.model_file)},
        "max_batch_size": batch,
        "max_batch_time": 0.002 if batch else 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(server))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        process = subprocess.Popen(
            [_environment(workload.config) / "bin/mlserver", "start", folder],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            _await_ready(process, port, workload.name)
            yield port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
