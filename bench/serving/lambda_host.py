"""A stand-in for AWS Lambda, after its documented runtime API of 2018-06-01.

It unpacks a function's zip, and runs `bootstrap` with Lambda's variables and without io_uring.
"""

import base64
import ctypes
import errno
import json
import os
import queue
import struct
import subprocess
import threading
import time
import uuid
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from bench.serving.server import PATIENCE

_PREFIX = "/2018-06-01/runtime/"
_PAYLOAD_LIMIT = 6 << 20


@dataclass(frozen=True)
class Result:
    kind: str  # "response", "error" or "init/error"
    payload: Any
    error_type: str | None


def unpack(archive: Path, folder: Path) -> Path:
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            os.chmod(members.extract(member, folder), member.external_attr >> 16)
    return folder


def url_event(
    path: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    encode: bool = False,
) -> dict[str, Any]:
    """What a function URL makes of a request."""
    path, _, query = path.partition("?")
    event = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": {name.lower(): value for name, value in (headers or {}).items()},
        "requestContext": {"http": {"method": "GET" if body is None else "POST", "path": path}},
        "isBase64Encoded": encode,
    }
    if body is None:
        return event
    return event | {"body": (base64.b64encode(body) if encode else body).decode()}


def _block_io_uring(prctl: Any) -> None:
    """A seccomp filter, for this process and what it runs."""
    io_uring_setup, set_seccomp, no_new_privileges, filter_mode = 425, 22, 38, 2
    load_word, jump_if_equal, give, fail_with, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = [
        (load_word, 0, 0, 0),
        (jump_if_equal, 0, 1, io_uring_setup),
        (give, 0, 0, fail_with | errno.EPERM),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(set_seccomp, filter_mode, program, 0, 0):
        raise OSError("seccomp refused the filter")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Api"

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def _reply(self, status: int, body: bytes = b"{}", **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        if self.path != _PREFIX + "invocation/next" or self.server.current:
            return self._reply(403)
        if (event := self.server.events.get()) is None:
            self.close_connection = True
            return
        self.server.current = str(uuid.uuid4())
        self._reply(
            200,
            event,
            Lambda_Runtime_Aws_Request_Id=self.server.current,
            Lambda_Runtime_Deadline_Ms=str(int((time.time() + PATIENCE) * 1000)),
        )

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        kind = self.path.removeprefix(_PREFIX).removeprefix(f"invocation/{self.server.current}/")
        if kind not in ("response", "error", "init/error"):
            return self._reply(400)
        if len(body) > _PAYLOAD_LIMIT:
            return self._reply(413)
        self.server.current = None
        self._reply(202)
        error_type = self.headers["Lambda-Runtime-Function-Error-Type"]
        self.server.results.put(Result(kind, json.loads(body), error_type))


class _Api(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.events: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.results: queue.SimpleQueue[Result] = queue.SimpleQueue()
        self.current: str | None = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Function:
    """One execution environment. `cgroup` is the folder of one that enforces `megabytes`."""

    def __init__(
        self,
        task_root: Path,
        environment: Mapping[str, str] | None = None,
        megabytes: int = 128,
        cgroup: Path | None = None,
    ) -> None:
        self._api = _Api()
        prctl = ctypes.CDLL(None).prctl

        def confine() -> None:
            if cgroup:
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))
            _block_io_uring(prctl)

        self.process = subprocess.Popen(
            [task_root / "bootstrap"],
            cwd=task_root,
            env={
                "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self._api.server_port}",
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(megabytes),
                "LAMBDA_TASK_ROOT": str(task_root),
                "_HANDLER": "bootstrap",
                **(environment or {}),
            },
            stderr=subprocess.DEVNULL,
            preexec_fn=confine,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._api.events.put(None)
        self._api.shutdown()
        self._api.server_close()

    def invoke(self, event: object) -> Result:
        self._api.events.put(event if isinstance(event, bytes) else json.dumps(event).encode())
        return self._api.results.get(timeout=PATIENCE)
