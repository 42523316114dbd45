"""`python -m deepwood predict`, where the rows or the answers are Parquet."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from . import _answer_files, _model, _program
from ._errors import ArgumentError, BadRowsError
from ._options import positive, refuse_overwriting, size_in_bytes

_BATCH_BYTES = 64 << 20


def predict(options: argparse.Namespace) -> None:
    refuse_overwriting(options.path, options.rows)
    refuse_overwriting(options.path, options.model)
    model = _model.open(
        options.model,
        memory=options.memory,
        threads=options.threads,
        io=options.io,
        device=options.device,
        device_memory=options.device_memory,
    ).early_exit(options.early_exit, tolerance=options.tolerance, confidence=options.confidence)
    try:
        if _program.is_parquet(options.rows):
            _from_parquet(model, options)
        else:
            _from_native(model, options)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise BadRowsError(f"{options.rows}: {error}") from None


def _no_answers(model: _model.Model, options: argparse.Namespace) -> Any:
    return model.predict(np.empty((0, model.n_features_in_)), output=options.output)


def _schema(model: _model.Model, options: argparse.Namespace, kept: list[Any]) -> Any:
    """The output's columns, under the names that the native program gives them."""
    nothing = _no_answers(model, options)
    is_shap = options.output == "shap"
    width = nothing.shape[1] if nothing.ndim == 2 + is_shap else 1
    stem = options.output.removeprefix("per-")
    targets = model._native.targets()
    by_label = options.output in ("score", "margin", "shap") and len(targets) == 1
    suffixes = targets[0][1] if by_label and len(targets[0][1]) == width else range(width)
    names = [f"{stem}_{suffix}" for suffix in suffixes] if width > 1 else [stem]
    if is_shap:
        columns = [*(model._names or range(model.n_features_in_)), "bias"]
        names = [f"{name}_{column}" for name in names for column in columns]
    kind = pa.string() if nothing.dtype.kind in "OSU" else pa.from_numpy_dtype(nothing.dtype)
    added = [(name, kind) for name in names]
    if options.on_bad_row == "null":
        added.append(("reason", pa.string()))
    fields = list(kept)
    for name, kind in added:
        while any(field.name == name for field in kept):
            name = f"predicted_{name}"
        fields.append(pa.field(name, kind))
    return pa.schema(fields)


def _find(column: str, schema: Any, path: str) -> Any:
    """A field, by its name or its number from 1."""
    if schema.names.count(column) == 1:
        return schema.field(column)
    if column.isdecimal() and 1 <= int(column) <= len(schema):
        return schema.field(int(column) - 1)
    raise BadRowsError(f'{path} does not have exactly one column "{column}"')


def _from_parquet(model: _model.Model, options: argparse.Namespace) -> None:
    file = pa.parquet.ParquetFile(options.rows, pre_buffer=False, buffer_size=1 << 20)
    columns = file.schema_arrow
    kept = [_find(column, columns, options.rows) for column in options.keep]
    offsets = [_find(column, columns, options.rows).name for column in options.offset]
    aside = {field.name for field in kept} | set(offsets)
    if not model._names:
        # By position, so the columns that have another use, and a pandas index, do not count.
        aside.update(map(str, (columns.pandas_metadata or {}).get("index_columns", [])))
        features = [name for name in columns.names if name not in aside]
    else:
        exact = set(model._names) <= set(columns.names)
        features = list(model._names if exact else columns.names)
    schema = _schema(model, options, kept)

    budget = min(size_in_bytes("memory", options.memory) or _BATCH_BYTES, _BATCH_BYTES)
    rows = max(budget // (8 * (len(features) + len(schema))), 1)
    if options.batch_rows is not None:
        rows = positive("--batch-rows", options.batch_rows, 2**31)
    wanted = [name for name in columns.names if name in aside or name in set(features)]

    def answers() -> Iterator[Any]:
        first = 0
        for batch in file.iter_batches(rows, columns=wanted, use_threads=False):
            scored = _score(model, options, batch.select(features), batch.select(offsets), first)
            yield pa.record_batch([batch[field.name] for field in kept] + scored, schema=schema)
            first += len(batch)

    if options.path.endswith(".npy"):
        if kept or _no_answers(model, options).dtype.kind not in "biuf":
            raise ArgumentError("a .npy file holds only numbers; write CSV or Parquet instead")
        _answer_files.write_npy(options.path, schema, answers(), file.metadata.num_rows)
    elif _program.named_as_parquet(options.path):
        _answer_files.write_parquet(options.path, schema, answers())
    else:
        _answer_files.write_csv(options.path, schema, answers(), options.verbatim)
    if options.stats:
        print(json.dumps(model.stats()), file=sys.stderr)


def _score(
    model: _model.Model, options: argparse.Namespace, rows: Any, offsets: Any, first: int
) -> list[Any]:
    """The columns that answer one batch, whose first row is row `first` of the file."""
    reasons: dict[int, str] = {}
    offset = None
    if options.offset:
        offset = np.column_stack([c.cast("double").to_numpy(False) for c in offsets.columns])
    try:
        answers = model.predict(
            rows,
            output=options.output,
            offset=offset,
            unknown=options.unknown,
            on_bad_row=reasons.__setitem__,
        )
    except BadRowsError as error:
        raise BadRowsError(f"{options.rows}: {error}") from None
    if reasons and options.on_bad_row == "error":
        row = min(reasons)
        raise BadRowsError(f"{options.rows}, row {first + row}, {reasons[row]}")
    why = np.full(len(rows), None)
    why[list(reasons)] = list(reasons.values())
    bad = why.astype(bool)
    columns = [pa.array(column, mask=bad) for column in answers.reshape(len(rows), -1).T]
    return [*columns, pa.array(why, pa.string())] if options.on_bad_row == "null" else columns


def _from_native(model: _model.Model, options: argparse.Namespace) -> None:
    """The native program reads the rows, and its answers come back as digits that round-trip."""
    command = [_program.PATH, "predict", "--verbatim"]
    for name, value in vars(options).items():
        option = "--" + name.replace("_", "-")
        if name in ("model", "rows", "path", "verbatim") or value is None or value is False:
            continue
        for each in value if isinstance(value, list) else [value]:
            command += [option] if each is True else [f"{option}={each}"]
    with subprocess.Popen([*command, options.model, options.rows], stdout=subprocess.PIPE) as child:

        def finish() -> None:
            # The program has said why, on the standard error that it shares with this one.
            if child.wait() != 0:
                raise SystemExit(max(child.returncode, 1))

        output: Any = child.stdout
        if not output.peek(1):
            finish()
        count = len(options.keep)
        names = _answer_files.read_header(output)
        schema = _schema(model, options, [pa.field(name, pa.string()) for name in names[:count]])

        def answers() -> Iterator[Any]:
            numbers = [str(number) for number in range(len(schema))]
            for block in _answer_files.read_records(output):
                table = pa.csv.read_csv(
                    block,
                    pa.csv.ReadOptions(
                        column_names=numbers, block_size=block.size + 1, use_threads=False
                    ),
                    pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
                    pa.csv.ConvertOptions(
                        column_types=dict(zip(numbers, schema.types, strict=True)),
                        null_values=[""],
                        strings_can_be_null=True,
                        quoted_strings_can_be_null=False,
                    ),
                )
                yield from table.rename_columns(schema.names).to_batches()
            finish()

        _answer_files.write_parquet(options.path, schema, answers())
