"""Calls an engine's C entry point once a row, from the loops in drivers/row_loops.c."""

import ctypes
from dataclasses import dataclass

import numpy as np

from bench.config import Config
from bench.datasets import Matrix
from bench.workloads import Vector


@dataclass(frozen=True)
class EntryPoint:
    loop: str  # a function of row_loops.c
    function: int  # the address that it calls
    arguments: tuple[int, ...] = ()  # handles and buffers, as that loop describes
    owner: object = None  # keeps them alive
    dtype: type[np.floating] = np.float32  # of the rows that it takes


def address(pointer: object) -> int:
    """Of a ctypes function, handle or array."""
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


class RowLoop:
    def __init__(self, config: Config, entry: EntryPoint, rows: Matrix, width: int = 1) -> None:
        self._entry = entry
        self._loop = getattr(ctypes.CDLL(str(config.library("bench_row_loops"))), entry.loop)
        self._loop.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_size_t] * 3
        self._arguments = (ctypes.c_void_p * len(entry.arguments))(*entry.arguments)
        self._rows = rows.astype(entry.dtype)
        self._width = width

    def __call__(self) -> Vector:
        answers = np.zeros((len(self._rows), self._width))
        buffers = self._rows.ctypes.data, answers.ctypes.data
        shape = *self._rows.shape, self._width
        if self._loop(self._entry.function, self._arguments, *buffers, *shape):
            raise RuntimeError(f"the entry point behind {self._entry.loop} reported an error")
        return answers
