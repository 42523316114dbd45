"""Writes Arrow batches of answers, to a file that appears whole or not at all."""

import contextlib
import csv
import io
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from . import _native
from ._options import encode_path

# Spreadsheets run a cell that starts like this, even in quotes. A signed number is harmless.
_FORMULA = r"^([\t\r]|[ \t\r\n]*[-+=@])"
_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class _AtomicFile(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self.native = _native.AtomicFile(encode_path(path))

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.native.append(bytes(data))
        return memoryview(data).nbytes


@contextlib.contextmanager
def _output(path: str) -> Iterator[Any]:
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        file = _AtomicFile(path)
        yield file
        file.native.commit()


def write_parquet(path: str, schema: Any, batches: Iterable[Any]) -> None:
    with _output(path) as file, pa.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def write_npy(path: str, schema: Any, batches: Iterable[Any], rows: int) -> None:
    """A row that has no answer gets NaN, and its reason goes to standard error."""
    has_reasons = pa.types.is_string(schema.types[-1])
    width = len(schema) - has_reasons
    dtype = pa.array([None] * has_reasons, schema.types[0]).to_numpy(False).dtype
    dtype = np.dtype(float) if dtype.kind == "O" else dtype
    shape = (rows, width) if width > 1 else (rows,)
    with _output(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        first = 0
        for batch in batches:
            columns = [column.to_numpy(False) for column in batch.columns[:width]]
            file.write(np.column_stack(columns).astype(dtype).tobytes())
            for row, reason in enumerate(batch[width].to_pylist() if has_reasons else [], first):
                if reason is not None:
                    print(f"deepwood: row {row}, {reason}", file=sys.stderr)
            first += len(batch)


def _as_text(column: Any) -> Any:
    text = column.cast(pa.string())
    formula = pa.compute.and_not(
        pa.compute.match_substring_regex(text, _FORMULA),
        pa.compute.match_substring_regex(text, _NUMBER),
    )
    return pa.compute.if_else(formula, pa.compute.binary_join_element_wise("'", text, ""), text)


def write_csv(path: str, schema: Any, batches: Iterable[Any], verbatim: bool) -> None:
    def safe(column: Any) -> Any:
        return column if verbatim or pa.types.is_primitive(column.type) else _as_text(column)

    def write(columns: list[Any]) -> None:
        batch = pa.record_batch(list(map(safe, columns)), names=schema.names)
        pa.csv.write_csv(batch, file, pa.csv.WriteOptions(include_header=False))

    with _output(path) as file:
        write([pa.array([name]) for name in schema.names])
        for batch in batches:
            write(batch.columns)


def read_header(file: Any) -> list[str]:
    """The first record of a binary stream of CSV, which is left just after it."""
    return next(csv.reader(line.decode(errors="replace") for line in iter(file.readline, b"")))


def read_records(file: Any, size: int = 8 << 20) -> Iterator[Any]:
    """A binary stream of CSV in blocks of whole records.

    They lie in Arrow's own memory, since a thread of Arrow's that lets go of a Python object while
    the interpreter exits aborts the process.
    """
    while part := file.read(size) + file.readline():
        block, quotes = pa.BufferOutputStream(), 0
        while part:
            block.write(part)
            quotes += part.count(b'"')
            part = file.readline() if quotes % 2 else b""
        yield block.getvalue()
