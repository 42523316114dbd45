"""What models can share."""

from typing import Any

from . import _native
from ._options import IO_MODES, Io, Size, choose, positive, size_in_bytes


class Context:
    """A memory budget, a cache and threads, for any number of models.

    `memory` is in bytes, or like "64M"; by default it is a share of what is free. `threads` is by
    default every core that the process may use.
    """

    def __init__(
        self, memory: Size | None = None, threads: int | None = None, io: Io = "auto"
    ) -> None:
        self._options = (memory, threads, io)
        self._native = _native.Context(
            size_in_bytes("memory", memory),
            0 if threads is None else positive("threads", threads),
            choose("io", io, IO_MODES),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, self._options

    def __repr__(self) -> str:
        return "deepwood.Context(memory={!r}, threads={!r}, io={!r})".format(*self._options)
