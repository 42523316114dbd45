"""Finds the SQLite extension. `python -m deepwood.sqlite` prints its path."""

import os
from typing import Any

from ._errors import UnsupportedError

__all__ = ["load", "path"]


def path() -> str:
    """The extension's file, for the shell's `.load` or any other client."""
    file = os.path.join(os.path.dirname(__file__), "lib", "libdeepwood_sqlite.so")
    if not os.path.exists(file):
        raise UnsupportedError(
            f"the SQLite extension is not installed, as {file}; docs/install.md says how to get it"
        )
    return file


def load(connection: Any) -> None:
    """Gives a connection of sqlite3 or APSW the functions, and leaves extension loading off."""
    if not hasattr(connection, "enable_load_extension"):
        raise UnsupportedError(
            "this Python's sqlite3 was built without loadable extensions; "
            "use a distribution's Python, or the package apsw"
        )
    connection.enable_load_extension(True)
    try:
        connection.load_extension(path())
    finally:
        connection.enable_load_extension(False)


if __name__ == "__main__":
    print(path())
