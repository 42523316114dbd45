"""The native program that the package carries, and the files that it cannot read."""

import os
import sys
from typing import NoReturn

PATH = os.path.join(os.path.dirname(__file__), "bin", "deepwood")


def main() -> NoReturn:
    """The `deepwood` command: becomes the native program, with this process's arguments."""
    os.execv(PATH, ["deepwood", *sys.argv[1:]])


def _starts_with(path: str | bytes, magic: bytes) -> bool:
    # Reading from a pipe would take the bytes away.
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(magic)) == magic


def is_cbm(path: str | bytes) -> bool:
    return _starts_with(path, b"CBM1")


def is_parquet(path: str) -> bool:
    # The byte after the magic starts a Thrift struct, which no CSV header would.
    return _starts_with(path, b"PAR1\x15") or named_as_parquet(path)


def named_as_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq"))
