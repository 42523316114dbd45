"""`deepwood serve` as a child process."""

import http.client
import json
import os
import queue
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, Self

PATIENCE = 120  # seconds


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> Self:
        return cls(response.status, response.headers, response.read())

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def hash(self) -> str | None:
        return self.headers["Deepwood-Model-Hash"]


def send(
    connection: http.client.HTTPConnection,
    path: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
) -> Reply:
    """A GET, or with `body` a POST: of bytes or text as they are, and of anything else as JSON."""
    if body is not None and not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    connection.request("GET" if body is None else "POST", path, body, dict(headers or {}))
    return Reply.read(connection.getresponse())


def memory_of(pid: int, field: str = "VmRSS") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


class Server:
    def __init__(
        self, program: Path, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in (program, "serve", "--port", 0, *arguments)],
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, **(environment or {})},
        )
        self.log: list[str] = []
        self._unread: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self.url: str = self.await_event("listening")["url"]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.wait()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                self.log.append(line)
                self._unread.put(line)
        self._unread.put(None)

    def await_event(self, event: str) -> dict[str, Any]:
        """The next such line of the log."""
        while line := self._unread.get(timeout=PATIENCE):
            if line.startswith("{") and (entry := json.loads(line))["event"] == event:
                return dict(entry)
        raise RuntimeError(f"the server ended with {self.wait()}: {''.join(self.log)}")

    def wait(self) -> int:
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        connection = self.connect()
        try:
            return send(connection, path, body, headers)
        finally:
            connection.close()

    def metric(self, name: str) -> float:
        """The sum over all its labels."""
        lines = self.send("/metrics").body.decode().splitlines()
        wanted = (line for line in lines if line.startswith((name + " ", name + "{")))
        return sum(float(line.rpartition(" ")[2]) for line in wanted)
