"""What models can share."""

import os
from typing import Any

from . import _native
from ._options import DEVICES, IO_MODES, Device, Io, Size, choose, positive, size_in_bytes


class Context:
    """A memory budget, a cache and threads, for any number of models.

    `memory` is in bytes, or like "64M"; by default it is a share of what is free. `threads` is by
    default every core that the process may use. `device` says where to score, and `device_memory`
    caps what the models hold there.
    """

    def __init__(
        self,
        memory: Size | None = None,
        threads: int | None = None,
        io: Io = "auto",
        device: Device = "auto",
        device_memory: Size | None = None,
    ) -> None:
        self._options = (memory, threads, io, device, device_memory)
        self._token = os.urandom(16).hex()  # by which its pickles become one context again
        self._native = _native.Context(
            size_in_bytes("memory", memory),
            0 if threads is None else positive("threads", threads),
            choose("io", io, IO_MODES),
            choose("device", device, DEVICES),
            size_in_bytes("device_memory", device_memory),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from ._pickles import shared_context

        return shared_context, (self._token, self._options)

    def __repr__(self) -> str:
        form = "memory={!r}, threads={!r}, io={!r}, device={!r}, device_memory={!r}"
        return f"deepwood.Context({form.format(*self._options)})"
