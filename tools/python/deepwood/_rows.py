"""Turns whatever holds a caller's rows into batches that the library reads in place."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _frames, _native
from ._errors import BadRowsError
from ._native import Rows

_ON_CUDA = (2, 13)  # DLPack's numbers for device memory and managed memory


def batches(rows: Any, names: Sequence[str]) -> Iterator[Rows]:
    """`names` are the model's column names, empty if it has none."""
    # An object can be a library's only if that library is loaded already.
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if pandas and isinstance(rows, pandas.DataFrame):
        yield from _frames.from_pandas(rows, names)
    elif pandas and isinstance(rows, pandas.Series):
        yield from _frames.from_pandas(rows.to_frame().T, names)
    elif sparse and sparse.issparse(rows):
        yield _from_sparse(rows)
    elif hasattr(rows, "__arrow_c_array__"):
        yield Rows.arrow(*rows.__arrow_c_array__())
    elif hasattr(rows, "__arrow_c_stream__"):
        stream = rows.__arrow_c_stream__()
        schema = _native.arrow_schema(stream)
        while (batch := _native.arrow_next(stream)) is not None:
            yield Rows.arrow(schema, batch)
    elif hasattr(rows, "__dlpack_device__") and rows.__dlpack_device__()[0] in _ON_CUDA:
        # Stream 1 is the legacy default stream, which the library's own streams wait for.
        yield Rows.on_device(rows.__dlpack__(stream=1))
    elif isinstance(rows, Mapping):
        yield _frames.from_columns(list(rows), list(rows.values()), names)
    else:
        yield _from_array(rows, names)


def _from_sparse(matrix: Any) -> Rows:
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    matrix = matrix.tocsr()
    index_type = np.promote_types(matrix.indices.dtype, matrix.indptr.dtype)
    return Rows.csr(
        np.ascontiguousarray(_frames.readable(matrix.data)),
        np.ascontiguousarray(matrix.indices, index_type),
        np.ascontiguousarray(matrix.indptr, index_type),
        matrix.shape[1],
    )


def _from_array(rows: Any, names: Sequence[str]) -> Rows:
    try:
        array = _frames.to_array(rows)
    except ValueError as error:
        raise BadRowsError(f"the rows do not form a table: {error}") from None
    if array.dtype.names is not None and array.ndim == 1:
        fields = array.dtype.names
        return _frames.from_columns(fields, [array[field] for field in fields], names)
    if array.ndim == 0:
        raise TypeError(
            f"a {type(rows).__name__} does not hold rows; pass an array, a list of rows, "
            "a sparse matrix, or a pandas, Polars or Arrow table"
        )
    if array.ndim > 2:
        raise BadRowsError(f"the rows have {array.ndim} dimensions, but must have 2")
    array = _frames.readable(np.atleast_2d(array))
    if array.dtype == object and not any(isinstance(cell, str | bytes) for cell in array.flat):
        # In a matrix, unlike a table, a framework may take a category's number for its code.
        with contextlib.suppress(TypeError, OverflowError):
            array = array if _frames.has_long_integers(array) else array.astype(np.float64)
    if array.dtype != object:
        return Rows.matrix(array)
    return Rows.table(len(array), [("", column, None, None) for column in array.T])
