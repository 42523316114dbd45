"""A query that scores a table in memory and adds up the answers."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from bench import product
from bench.datasets import Matrix
from bench.matrix.cells import Cell
from bench.matrix.interfaces.interface import Interface, Opened
from bench.matrix.models import CHECKED_ROWS, Model
from bench.matrix.trial import Trial
from bench.peers.peer import Peer, Scorer

_BATCHED_FROM = 16  # rows


@dataclass(frozen=True)
class _Answers:
    """Fetched only if they are checked."""

    connection: Any
    query: str

    def __array__(self, *_: object, **__: object) -> Any:
        found = self.connection.execute(f"{self.query} LIMIT {CHECKED_ROWS}").fetchall()
        return np.array(found, np.float64)


def _columns(model: Model) -> list[str]:
    return [f"c{number}" for number in range(model.facts["columns"])]


def _querying(connection: Any, fill: Callable[[Any, str, Matrix], None], query: str) -> Trial:
    """`query` has a column `answer`, and {} for the table."""

    def trial(rows: Matrix, count: int) -> Callable[[], list[Any]]:
        queries = []
        for number, batch in enumerate(np.split(rows, len(rows) // count)):
            connection.execute(f"DROP TABLE IF EXISTS t{number}")
            fill(connection, f"t{number}", batch)
            queries.append(query.format(f"t{number}"))
        totals = [f"SELECT sum(CAST(answer AS DOUBLE)) FROM ({each})" for each in queries]
        answers = [_Answers(connection, each) for each in queries]

        def run() -> list[Any]:
            for total in totals:
                connection.execute(total).fetchall()
            return answers

        return run

    return trial


def _one_each(answers: Any, count: int) -> Any:
    table = np.asarray(answers).reshape(count, -1)
    return table[:, 0] if table.shape[1] == 1 else table.argmax(axis=1)


def _fill_sqlite(connection: Any, table: str, rows: Matrix) -> None:
    columns = range(rows.shape[1])
    connection.execute(f"CREATE TABLE {table} ({', '.join(f'c{n} REAL' for n in columns)})")
    with connection:
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' for _ in columns)})"
        connection.executemany(insert, map(np.ndarray.tolist, rows))


def _sqlite(stack: ExitStack) -> Any:
    import apsw

    connection = apsw.Connection(":memory:", statementcachesize=512)
    stack.callback(connection.close)
    return connection


class Sqlite(Interface):
    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        connection = _sqlite(stack)
        connection.enable_load_extension(True)
        connection.load_extension(str(model.config.library("deepwood_sqlite")))
        connection.execute("SELECT deepwood_config('threads', ?)", [cell.threads]).fetchall()
        location, columns = model.location(cell.source).replace("'", "''"), _columns(model)
        if cell.rows >= _BATCHED_FROM:
            names = ('"' + name.replace('"', '""') + '"' for name in model.facts["names"])
            named = map(" AS ".join, zip(columns, names, strict=True))
            chosen = ", ".join(named if any(model.facts["names"]) else columns).replace("'", "''")
            rows = f"SELECT rowid, {chosen} FROM {{}}"
            query = f"SELECT {cell.output} AS answer FROM deepwood_batch('{location}', '{rows}')"
        else:
            function = "deepwood_label" if cell.output == "label" else "deepwood_predict"
            query = f"SELECT {function}('{location}', {', '.join(columns)}) AS answer FROM {{}}"
        return Opened(_querying(connection, _fill_sqlite, query))

    def theirs(
        self, stack: ExitStack, model: Model, cell: Cell, peer: Peer, setting: str, scorer: Scorer
    ) -> list[Trial]:
        """The rows are fetched and scored as a batch, which beats a function called for each."""
        connection, dtype = _sqlite(stack), model.recipe.dtype

        def score(table: str) -> Any:
            rows = np.array(connection.execute(f"SELECT * FROM {table}").fetchall(), dtype)
            return scorer.predict(scorer.adapt(rows))

        def trial(rows: Matrix, count: int) -> Callable[[], list[Any]]:
            _querying(connection, _fill_sqlite, "")(rows, count)
            return lambda: [score(f"t{number}") for number in range(len(rows) // count)]

        return [trial]


def _fill_duckdb(connection: Any, table: str, rows: Matrix) -> None:
    import pyarrow as pa

    columns = {f"c{n}": pa.array(column, from_pandas=True) for n, column in enumerate(rows.T)}
    connection.from_arrow(pa.table(columns)).to_table(table)


def _duckdb(stack: ExitStack, cell: Cell) -> Any:
    import duckdb

    return stack.enter_context(duckdb.connect(config={"threads": cell.threads}))


def _calling_function(connection: Any, columns: Sequence[str]) -> Trial:
    return _querying(
        connection, _fill_duckdb, f"SELECT f({', '.join(columns)}) AS answer FROM {{}}"
    )


class DuckDb(Interface):
    def ours(self, stack: ExitStack, model: Model, cell: Cell, memory: int | None) -> Opened:
        product.package(model.config)
        connection, register = _duckdb(stack, cell), import_module("deepwood.duckdb").register
        opened = register(connection, "f", model.location(cell.source), output=cell.output)
        return Opened(_calling_function(connection, _columns(model)), opened.stats)

    def theirs(
        self, stack: ExitStack, model: Model, cell: Cell, peer: Peer, setting: str, scorer: Scorer
    ) -> list[Trial]:
        import pyarrow as pa

        def score(*columns):  # type: ignore[no-untyped-def]  # DuckDB would read annotations
            rows = np.stack([column.to_numpy() for column in columns], axis=1)
            return pa.array(_one_each(scorer.predict(scorer.adapt(rows)), len(rows)), pa.float64())

        connection = _duckdb(stack, cell)
        options = {"return_type": "DOUBLE", "type": "arrow", "null_handling": "special"}
        connection.create_function("f", score, **options)
        return [_calling_function(connection, _columns(model))]
