"""Scores a Spark DataFrame on the cluster's workers. It needs the packages pyspark and pyarrow."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import ArrayType, DoubleType, StructField, StructType

from . import _pickles
from ._column_scorer import Answer, BadRowRule, ColumnScorer
from ._context import Context
from ._errors import ArgumentError
from ._model import Model
from ._options import Path, Size, Unknown

__all__ = ["predict"]

# What Spark itself allows a Python worker by default, as spark.python.worker.memory.
_WORKER_MEMORY = "512M"


def predict(
    dataframe: Any,
    model: Model | Path,
    *,
    columns: Sequence[str | Column] | str | Column | None = None,
    name: str = "prediction",
    output: Answer = "score",
    label: object = None,
    unknown: Unknown | None = None,
    on_bad_row: BadRowRule = "error",
    memory: Size | None = None,
) -> Any:
    """`dataframe`, with the answers in a new column `name`.

    model: an open model, or a path or URL. The driver and every worker must be able to open it.
    columns: the model's columns in order, as names or expressions; or one array, ML vector or
        struct. By default the DataFrame's columns match by name.
    output: as for `Model.predict`, or "probability": that of `label`, or else of each label.
    on_bad_row: "null" gives such a row null, instead of ending the job.
    memory: the budget of each Python worker. By default the open model's own, or else 512M.
    """
    if name.lower() in map(str.lower, dataframe.columns):
        raise ArgumentError(f'the DataFrame has a column "{name}" already; give another `name`')
    model = _for_workers(model, memory)
    options = (output, label, unknown, on_bad_row)
    scorer = ColumnScorer(model, *options)
    chosen, kinds, names = _inputs(dataframe, model, columns)
    # Scoring no rows finds an absent column, or one of a wrong type, before any job starts.
    scorer([pa.array([], to_arrow_type(kind)) for kind in kinds], names)

    def score(*arrays):  # type: ignore[no-untyped-def]  # Spark would infer a kind from annotations
        return ColumnScorer(model, *options)(arrays, names)

    answer = StructField(name, from_arrow_type(scorer.type))
    if hasattr(functions, "arrow_udf"):
        return dataframe.withColumn(name, functions.arrow_udf(score, answer.dataType)(*chosen))
    return _through_python(dataframe, chosen, score, answer)


def _through_python(dataframe: Any, chosen: list[Any], score: Any, answer: StructField) -> Any:
    """Before Spark 4.1 only whole batches reach Python as Arrow, so every column goes along."""
    schema = StructType([*dataframe.schema.fields, answer])
    names, kept = schema.names, len(schema) - 1

    def extend(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            yield pa.record_batch([*batch.columns[:kept], score(*batch.columns[kept:])], names)

    # Its mapInArrow cannot take a name with a dot, or one that occurs twice.
    plain = [f"c{number}" for number in range(kept + len(chosen))]
    return dataframe.select("*", *chosen).toDF(*plain).mapInArrow(extend, schema)


def _for_workers(model: Model | Path, memory: Size | None) -> Model:
    """The model in a context that all queries with the same options share, in any one process."""
    own = model.context if isinstance(model, Model) else Context()
    own_memory, threads, *others = own._options
    # Spark runs a worker for each core.
    options = (memory or own_memory or _WORKER_MEMORY, threads or 1, *others)
    context = _pickles.shared_context("spark", options)
    if isinstance(model, Model):
        return _pickles.Unpickled(model.path, context, model._content, model._stopping)
    return Model(model, context)


def _inputs(
    dataframe: Any, model: Model, columns: Any
) -> tuple[list[Any], list[Any], list[str] | None]:
    """What to send to Python, its types, and its names unless it matches by position."""
    names = None
    if columns is None:
        fields = _candidates(dataframe.schema.fields, model)
        names = [field.name for field in fields]
        chosen: list[Any] = ["`" + name.replace("`", "``") + "`" for name in names]
    else:
        chosen = [columns] if isinstance(columns, str | Column) else list(columns)
        fields = dataframe.select(chosen).schema.fields
    if not chosen:
        raise ArgumentError("there are no columns to score")
    kinds = [field.dataType for field in fields]
    if len(kinds) == 1 and kinds[0].simpleString() == "vector":
        from pyspark.ml.functions import vector_to_array

        vector = functions.col(chosen[0]) if isinstance(chosen[0], str) else chosen[0]
        chosen, kinds = [vector_to_array(vector)], [ArrayType(DoubleType())]
    return chosen, kinds, None if len(kinds) == 1 and isinstance(kinds[0], ArrayType) else names


def _candidates(fields: list[StructField], model: Model) -> list[StructField]:
    """Those that could be the model's, so that no other leaves the JVM."""

    def loosely(name: str) -> str:
        return re.sub(r"\s", "_", name.strip().lower())

    wanted = set(map(loosely, model._names))
    return [field for field in fields if loosely(field.name) in wanted] or fields
