"""deepwood.duckdb, in real DuckDB."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from sql_cases import CASES, COLOURS, FEATURES, TABLE, pack_linkless, published

import deepwood
from deepwood._column_scorer import _readable


@pytest.fixture
def db():
    with duckdb.connect() as connection:
        connection.from_arrow(pa.table(TABLE)).create("t")
        yield connection


def column(connection, query):
    return [row[0] for row in connection.sql(query).fetchall()]


@pytest.mark.parametrize("name", CASES)
def test_every_output_is_the_command_lines(db, cases, name):
    case = cases[name]
    for number, output in enumerate(case.outputs):
        deepwood.duckdb.register(db, f"f{number}", case.path, output=output)
        for arguments in [", ".join(case.columns)] + ["t"] * (name != "nameless"):
            answers = column(db, f"SELECT f{number}({arguments}) FROM t")
            assert answers == case.expected(output), (output, arguments)


@pytest.mark.parametrize(
    ("real", "integer", "decimal", "text"),
    [
        ("DOUBLE", "TINYINT", "DECIMAL(4, 2)", "colours"),
        ("VARCHAR", "HUGEINT", "DECIMAL(38, 2)", "VARCHAR"),
        ("DOUBLE", "DECIMAL(38, 30)", "DECIMAL(18, 2)", "colours"),
        ("DOUBLE", "FLOAT", "VARCHAR", "VARCHAR"),
    ],
)
def test_column_types_and_names(db, cases, real, integer, decimal, text):
    db.execute("CREATE TYPE colours AS ENUM (SELECT unnest(?))", [COLOURS[::-1]])
    db.execute(f"""CREATE TABLE u AS SELECT current_date AS day, price::{decimal} AS "Price",
        [1] AS list, flag, size::UTINYINT AS size, count::{integer} AS "COUNT",
        colour::{text} AS colour, x::{real} AS x FROM t""")
    deepwood.duckdb.register(db, "f", cases["regression"].path)
    assert column(db, "SELECT f(u) FROM u") == cases["regression"].expected("score")


def test_a_decimal_is_the_double_nearest_to_its_digits():
    random = np.random.default_rng(0)
    for digits, scale in (3, 1), (9, 4), (15, 7), (15, 22), (18, 3), (15, 25):
        values = [Decimal(int(n)).scaleb(-scale) for n in random.integers(10**digits, size=500)]
        values = [None, *values, *(-value for value in values)]
        numbers = _readable(pa.array([0, *values], pa.decimal128(38, scale))[1:]).to_pylist()
        assert numbers[0] is None
        assert list(map(float, numbers[1:])) == list(map(float, values[1:]))


def test_lists_constants_and_no_rows(db, cases):
    case = cases["nameless"]
    deepwood.duckdb.register(db, "f", case.path)
    deepwood.duckdb.register(db, "g", case.path, on_bad_row="null")
    for row in "[x, count, price]", "[x, count, price]::DOUBLE[3]", "{a: x, b: count, c: price}":
        assert column(db, f"SELECT f({row}) FROM t") == case.expected("score")
    alone = deepwood.open(case.path).predict([[1, np.nan, 2.5]], output="score").tolist()
    assert column(db, "SELECT f(1, NULL, 2.5)") == column(db, "SELECT f([1, NULL, 2.5])") == alone
    assert column(db, "SELECT f(x, count, price) FROM t WHERE id < 0") == []
    ragged = "(CASE id % 3 WHEN 0 THEN [x, count, price] WHEN 1 THEN [x] END) FROM t"
    with pytest.raises(duckdb.Error, match="list of 1 values, but the model takes 3"):
        column(db, f"SELECT f{ragged}")
    kept = [None if row % 3 else score for row, score in enumerate(case.expected("score"))]
    assert column(db, f"SELECT g{ragged}") == kept
    assert column(db, "SELECT g([1])") == [None]


def test_a_url_and_a_repository(db, cases, tmp_path):
    case = cases["regression"]
    deepwood.repo.add(tmp_path / "r", "m", case.path)
    with published(case.path) as (url, _):
        deepwood.duckdb.register(db, "f", url)
        deepwood.duckdb.register(db, "g", f"{tmp_path}/r::m")
        for name in "fg":
            assert column(db, f"SELECT {name}(t) FROM t") == case.expected("score")


def test_probabilities(db, cases, tmp_path):
    def probability(name, label=None):
        deepwood.duckdb.register(db, "f", cases[name].path, output="probability", label=label)
        answers = column(db, "SELECT f(t) FROM t")
        db.remove_function("f")
        return answers

    scores = np.float32(cases["binary"].expected("score"))
    assert probability("binary") == np.column_stack([1 - scores, scores]).tolist()
    assert probability("binary", 0) == (1 - scores).tolist()
    assert probability("classes", "mid") == [row[1] for row in cases["classes"].expected("score")]
    assert probability("pipeline", True) == [row[1] for row in cases["pipeline"].expected("score")]
    with pytest.raises(deepwood.ArgumentError, match="no label 'high'"):
        probability("classes", "high")
    with pytest.raises(deepwood.ArgumentError, match="does not give a probability"):
        probability("regression")
    deepwood.duckdb.register(db, "g", pack_linkless(tmp_path / "m.wood"), output="probability")
    with pytest.raises(duckdb.Error, match="not probabilities"):
        column(db, "SELECT g(1)")


@pytest.mark.parametrize("output", ["score", "label", "leaf"])
def test_bad_rows(db, cases, output):
    case = cases["classes"]
    db.execute("UPDATE t SET colour = 'new' WHERE id = 3")
    deepwood.duckdb.register(db, "f", case.path, output=output, unknown="error")
    deepwood.duckdb.register(db, "g", case.path, output=output, unknown="error", on_bad_row="null")
    with pytest.raises(duckdb.Error, match=r'column "colour".*"new"'):
        column(db, "SELECT f(t) FROM t")
    expected = case.expected(output)
    assert column(db, "SELECT g(t) FROM t") == [*expected[:3], None, *expected[4:]]


def test_mistakes_are_named(db, cases):
    model = deepwood.duckdb.register(db, "f", cases["regression"].path)
    for arguments, message in [
        ("x, colour", "2 columns, but the model takes 6"),
        (
            "{x: x, color: colour, count: count, size: size, flag: flag, price: price}",
            'is it "color"',
        ),
        (", ".join(["current_date", *FEATURES[1:]]), 'column "x" has the type'),
    ]:
        with pytest.raises(duckdb.Error, match=message):
            column(db, f"SELECT f({arguments}) FROM t")
    for options in {"output": "label"}, {"output": "odds"}, {"label": 1}, {"memory": "1G"}:
        with pytest.raises(deepwood.ArgumentError):
            deepwood.duckdb.register(db, "g", model, **options)


def test_threads_share_one_model_within_its_budget(db, cases):
    case, copies = cases["classes"], 400
    db.execute(f"SET threads = 4; CREATE TABLE big AS SELECT t.* FROM t, range({copies})")
    model = deepwood.duckdb.register(db, "f", case.path, output="label", memory="1M")
    counts = db.sql("SELECT id, f(big), count(*) FROM big GROUP BY ALL ORDER BY id").fetchall()
    assert counts == [(row, label, copies) for row, label in enumerate(case.expected("label"))]
    assert model.stats()["rows"] == copies * len(TABLE)
    assert model.stats()["peak_memory"] <= 1 << 20


def test_importing_deepwood_imports_no_engine():
    script = """if True:
        import sys, deepwood
        from deepwood import *
        assert not {"duckdb", "pyspark", "pyarrow", "sqlite3"} & set(sys.modules)
    """
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(deepwood.__path__[0]).parent, check=True
    )
