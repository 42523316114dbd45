"""The ways in which users reach deepwood, and a peer behind each."""

from bench.matrix.interfaces.http import Http
from bench.matrix.interfaces.in_process import CApi, Python
from bench.matrix.interfaces.interface import Interface
from bench.matrix.interfaces.program import Program
from bench.matrix.interfaces.sql import DuckDb, Sqlite

INTERFACES: dict[str, Interface] = {
    "CLI": Program(),
    "C": CApi(),
    "Python": Python(),
    "HTTP": Http(),
    "SQLite": Sqlite(),
    "DuckDB": DuckDb(),
}
