"""A model as a vectorised SQL function of DuckDB. It needs the packages duckdb and pyarrow."""

from typing import Any

import pyarrow as pa

from . import _model
from ._column_scorer import Answer, BadRowRule, ColumnScorer
from ._errors import ArgumentError
from ._options import Path, Size, Unknown

__all__ = ["register"]


def register(
    connection: Any,
    name: str,
    model: _model.Model | Path,
    *,
    output: Answer = "score",
    label: object = None,
    unknown: Unknown | None = None,
    on_bad_row: BadRowRule = "error",
    memory: Size | None = None,
) -> _model.Model:
    """Makes `name` a function on the connection, and returns the open model behind it.

    `name(t)` takes a table's row, or another struct, and matches its columns by name.
    `name(a, b, c)` takes the model's columns in order, as does `name([a, b, c])`.

    model: an open model, or whatever `deepwood.open` takes, which is then opened within `memory`.
    output: as for `Model.predict`, or "probability": that of `label`, or else of each label.
    on_bad_row: "null" gives such a row NULL, instead of ending the query.
    """
    if not isinstance(model, _model.Model):
        # DuckDB calls the function from each of its own threads.
        model = _model.open(model, memory=memory, threads=1)
    elif memory is not None:
        raise ArgumentError("an open model has its budget already; give memory to deepwood.open")
    scorer = ColumnScorer(model, output, label, unknown, on_bad_row)

    def score(*columns):  # type: ignore[no-untyped-def]  # DuckDB would read types from annotations
        return scorer(columns)

    connection.create_function(
        name,
        score,
        return_type=connection.sqltype(_sql_type(scorer.type)),
        type="arrow",
        null_handling="special",
    )
    return model


def _sql_type(kind: Any) -> str:
    if pa.types.is_list(kind):
        return f"{_sql_type(kind.value_type)}[]"
    names = {"int64": "BIGINT", "uint64": "UBIGINT"}
    return names.get(str(kind), str(kind))
