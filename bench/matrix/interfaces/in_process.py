"""The Python package and the C API."""

import ctypes
import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from bench import product
from bench.datasets import Matrix
from bench.matrix.cells import Cell
from bench.matrix.interfaces.interface import Interface, Opened
from bench.matrix.models import Model
from bench.matrix.trial import calling
from bench.peers.peer import Scorer

_OUTPUT_CODES = {"score": 0, "label": 2, "leaf": 3, "shap": 5}


class Python(Interface):
    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        deepwood = product.package(model.config)
        opened = deepwood.open(model.location(cell.source), memory=memory, threads=cell.threads)
        scorer = Scorer(partial(opened.predict, output=cell.output), model.natural)
        return Opened(calling(scorer), opened.stats)


class _ContextOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("memory", ctypes.c_size_t),
        ("threads", ctypes.c_size_t),
        ("io_and_device", ctypes.c_int32 * 2),
        ("device_memory", ctypes.c_size_t),
    )


class CApi(Interface):
    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        # The driver links the library, so its functions are found here too.
        library = ctypes.CDLL(str(model.config.library("bench_batches")))
        library.dw_last_error.restype = ctypes.c_char_p

        def call(name: str, *arguments: Any) -> None:
            words = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
            if getattr(library, name)(*words):
                raise RuntimeError(library.dw_last_error().decode())

        context, handle, width = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
        options = _ContextOptions(ctypes.sizeof(_ContextOptions), memory or 0, cell.threads)
        call("dw_context_create", ctypes.byref(options), ctypes.byref(context))
        stack.callback(library.dw_context_free, context)
        call("dw_model_open", context, model.location(cell.source).encode(), ctypes.byref(handle))
        stack.callback(library.dw_model_free, handle)
        output = _OUTPUT_CODES[cell.output]
        call("dw_model_width", handle, output, ctypes.byref(width))

        def trial(rows: Matrix, count: int) -> Callable[[], list[Any]]:
            held, answers = model.natural(rows), np.ones((len(rows), width.value))
            sparse = model.recipe.sparse
            data = held.data if sparse else held
            structure = (held.indices.ctypes, held.indptr.ctypes) if sparse else (None, None)
            shape = rows.shape[1], count, len(rows) // count
            arguments = data.ctypes, data.itemsize, *structure, *shape, answers.ctypes, width.value

            def score() -> list[Any]:
                call("loop_batches", handle, output, *arguments)
                return [answers]

            return score

        def stats() -> Any:
            text, length = ctypes.create_string_buffer(1 << 20), ctypes.c_size_t()
            call("dw_model_stats_json", handle, text, len(text), ctypes.byref(length))
            return json.loads(text.value)

        return Opened(trial, stats)
