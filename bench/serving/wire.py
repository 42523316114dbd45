"""HTTP messages with a known length. http.client and http.server would take ten times as long as
the smallest requests that are timed."""

from collections.abc import Mapping
from typing import BinaryIO


def message(first_line: str, headers: Mapping[str, str], body: bytes) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{first_line}\r\n{fields}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_message(stream: BinaryIO) -> tuple[bytes, bytes] | None:
    """Its first line and its body, or None once the other side has closed."""
    first_line, length = stream.readline(), 0
    while len(line := stream.readline()) > 2:
        if line.startswith(b"Content-Length:"):
            length = int(line[15:])
    return (first_line, stream.read(length)) if first_line else None
