"""Every way to hand rows over gives the answers of a plain array."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from wood_fixtures import assert_same, frame

import deepwood

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).integers(0, 9, (200, 3)).astype(float)
HOLED = np.where(X == 4, np.nan, X)
TABLE, Y = frame()


def open_packed(original, factory):
    path = factory.mktemp("rows") / "model.wood"
    deepwood.pack(original, path)
    return deepwood.open(path)


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    original = RandomForestRegressor(4, random_state=0)
    original.fit(pd.DataFrame(HOLED, columns=NAMES), X @ [1, 10, 100])
    return open_packed(original, tmp_path_factory), lambda rows: original.predict(named(rows))


@pytest.fixture(scope="module")
def coloured(tmp_path_factory):
    original = HistGradientBoostingClassifier(max_iter=5).fit(TABLE, np.where(Y > 0, "up", "down"))
    return open_packed(original, tmp_path_factory), original


def named(rows):
    return pd.DataFrame(rows, columns=NAMES)


@pytest.mark.parametrize("dtype", [*"bBhHiIlLqQefdg?OU", ">f8", ">i4"])
def test_arrays_of_every_type(forest, dtype):
    model, expected = forest
    rows = X.astype(dtype)
    assert_same(model.predict(rows), expected(rows.astype(float)))


def test_arrays_of_every_stride(forest):
    model, expected = forest
    unaligned = np.zeros(len(X), [("pad", "u1"), ("x", "f8", 3)])["x"]
    unaligned[:] = X
    wide = np.repeat(X, 2, axis=1)
    views = (np.asfortranarray(X), X[::-3, ::-1], wide[:, ::2], np.broadcast_to(X[0], (5, 3)))
    for rows in (*views, unaligned):
        assert_same(model.predict(rows), expected(rows))


def in_chunks(table):
    return pa.Table.from_batches(pa.table(table).to_batches(max_chunksize=64))


HOLDERS = {
    "list": lambda: HOLED.tolist(),
    "list with None": lambda: np.where(X == 4, None, X).tolist(),
    "masked": lambda: np.ma.masked_equal(X.astype(int), 4),
    "records": lambda: named(HOLED)[NAMES[::-1]].to_records(index=False),
    "dict": lambda: dict(named(HOLED).iloc[:, ::-1].to_dict("list")),
    "csr": lambda: scipy.sparse.csr_matrix(HOLED),
    "csc": lambda: scipy.sparse.csc_array(HOLED),
    "pandas": lambda: named(HOLED),
    "pandas, unnamed": lambda: pd.DataFrame(HOLED),
    "pandas, other columns": lambda: (
        named(HOLED).assign(when=pd.Timestamp(0), id="x").iloc[:, ::-1]
    ),
    "pandas, nullable": lambda: named(HOLED).astype({"a": "Int8", "b": "Float32", "c": "UInt64"}),
    "pandas, objects": lambda: named(HOLED).astype("Int64").astype(object),
    "pandas, categorical": lambda: named(HOLED).astype("category"),
    "pandas, sparse": lambda: named(HOLED).astype({"a": "Sparse", "b": pd.SparseDtype(float, 0)}),
    "pandas, Arrow": lambda: in_chunks(named(HOLED)).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.from_pandas(named(HOLED)).cast({"a": pl.Int16}).select(NAMES[::-1]),
    "arrow batch": lambda: pa.record_batch(named(HOLED)),
    "arrow chunks": lambda: in_chunks(named(HOLED)),
    "arrow reader": lambda: in_chunks(named(HOLED)).to_reader(),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_of_numbers(forest, holder):
    model, expected = forest
    assert_same(model.predict(HOLDERS[holder]()), expected(HOLED))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.astype({"colour": object, "size": float}),
        lambda table: table.astype({"colour": "string[python]", "size": "Int32"}),
        lambda table: table.astype({"colour": "string[pyarrow]"}),
        lambda table: table.astype(object).to_numpy().tolist(),
        lambda table: in_chunks(table),
        lambda table: pl.from_pandas(table.astype({"size": float})),
        lambda table: pl.from_pandas(table.astype({"size": float})).cast({"colour": pl.String}),
    ],
)
def test_every_holder_of_categories(coloured, convert):
    model, original = coloured
    rows = TABLE.iloc[3:]
    assert_same(model.predict(convert(rows)), original.predict(rows))


def test_sparse_columns_are_read_a_slice_at_a_time(forest, monkeypatch):
    model, expected = forest
    monkeypatch.setattr("deepwood._frames._SPARSE_SLICE_CELLS", 100)
    assert_same(model.predict(named(X).astype(pd.SparseDtype(float, 0))), expected(X))


def test_one_row_and_none(forest):
    model, expected = forest
    for row in (X[7], X[7].tolist(), named(X).iloc[7, ::-1], dict(zip(NAMES, X[7], strict=True))):
        assert_same(model.predict(row), expected(X[7:8]))
    for nothing in (X[:0], named(X[:0]), pa.table(named(X)).schema.empty_table()):
        assert_same(model.predict(nothing), np.empty(0))


def test_pandas_needs_no_pyarrow(coloured):
    model, original = coloured
    program = f"""
import sys; sys.modules["pyarrow"] = None
import deepwood, pandas as pd
rows = pd.DataFrame({{"x": [0.5], "colour": ["blue"], "count": [3], "size": [10]}})
print(deepwood.open({model.path!r}).predict(rows)[0])"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    row = pd.DataFrame([[0.5, "blue", 3, 10]], columns=TABLE.columns)
    assert printed.strip() == original.predict(row)[0]


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (X[:, :2], deepwood.BadRowsError, "2 columns"),
        (X[None], deepwood.BadRowsError, "3 dimensions"),
        ([[1, 2, 3], [1, 2]], deepwood.BadRowsError, "table"),
        ([[1, "two", 3]], deepwood.BadRowsError, '"two"'),
        (named(X).drop(columns="b"), deepwood.BadRowsError, '"b"'),
        ({"a": [1], "b": [1, 2], "c": [1]}, deepwood.BadRowsError, "same length"),
        (named(X).assign(b=pd.Timestamp(0)), TypeError, "'b'.*datetime"),
        (X.astype(complex), TypeError, "complex"),
        ([[1, {}, 3]], TypeError, "column 1"),
        (None, TypeError, "NoneType"),
    ],
)
def test_unsuitable_rows_name_the_cause(forest, rows, error, message):
    with pytest.raises(error, match=message):
        forest[0].predict(rows)


def test_bad_rows_are_numbered_across_batches(forest):
    model, expected = forest
    rows = X.copy()
    rows[[150, 190], 1] = np.inf
    chunks = in_chunks(named(rows))
    with pytest.raises(deepwood.BadRowsError, match='row 150, column "b"'):
        model.predict(chunks)
    with pytest.warns(deepwood.BadRowsWarning, match="row 150") as caught:
        answers = model.predict(chunks, on_bad_row="null")
    assert list(caught[0].message.reasons) == [150, 190]
    assert_same(answers, np.where(np.isinf(rows[:, 1]), np.nan, expected(X)))


def test_a_bad_row_has_no_label_and_no_leaf(coloured):
    model, original = coloured
    rows = TABLE.iloc[:3].assign(colour=["red", "mauve", "blue"])
    reasons = {}
    options = {"unknown": "error", "on_bad_row": reasons.__setitem__}
    labels = original.predict(rows)
    assert model.predict(rows, **options).tolist() == [labels[0], None, labels[2]]
    assert np.isnan(model.predict_proba(rows, **options)).all(axis=1).tolist() == [0, 1, 0]
    assert set(model.predict(rows, output="leaf", **options)[1]) == {-1}
    assert list(reasons) == [1]
    assert "mauve" in reasons[1]


def test_offsets_follow_their_rows_across_batches(forest):
    model, expected = forest
    offset = np.arange(len(X))
    assert_same(model.predict(in_chunks(named(X)), offset=offset), expected(X) + offset)
    for wrong in (offset[1:], np.append(offset, 0), np.zeros((len(X), 2))):
        with pytest.raises(deepwood.ArgumentError, match="offset"):
            model.predict(X, offset=wrong)
