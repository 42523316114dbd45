"""Tables whose columns are NumPy or pandas arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._errors import BadRowsError
from ._native import Rows
from ._options import Array

# Sparse columns are read in slices of about this many cells, which bounds their dense form.
_SPARSE_SLICE_CELLS = 1 << 21


def to_array(values: Any) -> Array:
    if hasattr(values, "filled") and isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)  # type: ignore[arg-type]
    array = np.asarray(values)
    if isinstance(values, np.ndarray):
        return array
    # NumPy turns every item of a list into text if one is, and every integer into a float.
    if array.dtype.kind in "SU" or (array.dtype.kind == "f" and has_long_integers(array)):
        return np.array(values, dtype=object)
    return array


def has_long_integers(array: Array) -> bool:
    """Whether a float64 may have lost digits of a value, which can be a category's name."""
    sizes = np.abs(array.astype(np.float64))
    return bool(((sizes >= 2.0**53) & (sizes <= 2.0**64)).any())


def readable(array: Array) -> Array:
    """`array` itself, if the library reads its type; otherwise a copy in a type that it does."""
    dtype = array.dtype
    if dtype.kind in "biufO" and dtype.itemsize <= 8:
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))
    if dtype.kind == "f":
        return array.astype(np.float64)
    if dtype.kind in "SUT":
        return array.astype(object)
    raise TypeError(f"{dtype} values are neither real numbers nor text")


def from_columns(labels: Sequence[Any], columns: Sequence[Any], names: Sequence[str]) -> Rows:
    arrays = [np.atleast_1d(to_array(column)) for column in columns]
    if any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
        raise BadRowsError("the columns must each have one dimension, and the same length")
    return _table(len(arrays[0]) if arrays else 0, _select(labels, arrays, names))


def from_pandas(frame: Any, names: Sequence[str]) -> Iterator[Rows]:
    # Making a Series of each column, as the public ways do, costs as much as scoring 200 rows.
    labels, arrays = frame.columns.tolist(), _column_arrays(frame)
    columns = (
        list(zip(labels, arrays, strict=True))
        if labels == names
        else _select(labels, arrays, names)
    )
    count = len(frame)
    sparse = [type(array).__name__ for _, array in columns].count("SparseArray")
    if sparse == 0:
        yield _table(count, columns)
        return
    step = max(_SPARSE_SLICE_CELLS // sparse, 1)
    for first in range(0, count, step):
        part = [(name, array[first : first + step]) for name, array in columns]
        yield _table(min(step, count - first), part)


def _column_arrays(frame: Any) -> list[Any]:
    arrays: list[Any] = [None] * len(frame.columns)
    for block in frame._mgr.blocks:
        values = block.values
        for row, position in enumerate(block.mgr_locs.as_array.tolist()):
            arrays[position] = values if values.ndim == 1 else values[row]
    return arrays


def _select(
    labels: Sequence[Any], arrays: Sequence[Any], names: Sequence[str]
) -> list[tuple[str, Any]]:
    """Names the columns, and drops those that the model certainly does not want.

    The library does the matching. This only saves converting columns that it would ignore.
    """
    columns = [(str(label), array) for label, array in zip(labels, arrays, strict=True)]
    wanted = set(names)
    if wanted and wanted.issubset(name for name, _ in columns):
        return [column for column in columns if column[0] in wanted]
    if not any(isinstance(label, str) for label in labels):
        return [("", array) for array in arrays]
    return [column for column in columns if not wanted or column[1].dtype.kind not in "mM"]


def _table(count: int, columns: Sequence[tuple[str, Any]]) -> Rows:
    views = []
    for position, (name, array) in enumerate(columns):
        try:
            views.append((name, *_view(array)))
        except TypeError as error:
            raise TypeError(f"column {name or position!r}: {error}") from None
    return Rows.table(count, views)


def _view(array: Any) -> tuple[Any, Array | None, Any]:
    """A column's values, validity bits and dictionary."""
    if isinstance(array, np.ndarray):
        return readable(array), None, None
    if (chunks := getattr(array, "_pa_array", None)) is not None:
        whole = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        return whole.__arrow_c_array__(), None, None
    if array.dtype.name == "category":
        return array.codes, None, readable(array.categories.to_numpy())
    if hasattr(array, "_mask"):
        return readable(array._data), np.packbits(~array._mask, bitorder="little"), None
    return readable(np.asarray(array)), None, None
