"""The SQLite extension, in the real shell and in Python."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time

import apsw
import numpy as np
import pytest
from sql_cases import CASES, FEATURES, TABLE, pack_linkless, published, records

import deepwood

ROW = ", ".join(FEATURES)
FUNCTIONS = {"score": "predict", "per-tree": "per_tree"}


def connect(file=":memory:"):
    connection = apsw.Connection(str(file))
    deepwood.sqlite.load(connection)
    return connection


def fill(connection):
    connection.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {', '.join(list(TABLE)[1:])})")
    connection.execute("BEGIN")
    connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * TABLE.shape[1])})", records())
    connection.execute("COMMIT")
    return connection


@pytest.fixture
def db():
    return fill(connect())


def column(connection, query, *values):
    return [row[0] for row in connection.execute(query, values)]


def parsed(values):
    return [json.loads(v) if isinstance(v, str) and v[0] == "[" else v for v in values]


def stats(connection, model):
    return json.loads(column(connection, "SELECT deepwood_stats(?)", model)[0])


def shell(database, *commands):
    command = ["sqlite3", "-init", os.devnull, "-bail", database, *commands]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def load():
    return f".load {deepwood.sqlite.path()}"


@pytest.mark.parametrize("name", CASES)
def test_every_output_is_the_command_lines(db, cases, name):
    case = cases[name]
    listed = ", ".join(case.columns)
    query = f"SELECT id, {listed} FROM t" if name == "nameless" else "SELECT * FROM t"
    for output in case.outputs:
        scalar = f"SELECT deepwood_{FUNCTIONS.get(output, output)}(?, {listed}) FROM t"
        batch = f"SELECT {output.replace('-', '_')} FROM deepwood_batch(?, ?)"
        one_by_one = column(db, scalar, str(case.path))
        assert parsed(one_by_one) == case.expected(output), output
        assert column(db, batch, str(case.path), query) == one_by_one, output


@pytest.mark.parametrize("name", ["binary", "classes", "hashed"])
def test_the_shell_scores_an_imported_csv_file(cases, load, name):
    """Every cell is text there, and a missing one is empty."""
    case = cases[name]
    output = "label" if name == "classes" else "score"
    shown = "{}" if name == "classes" else "ieee754({})"
    call = f"deepwood_{FUNCTIONS.get(output, output)}('{case.path}', {', '.join(case.columns)})"
    batch = f"deepwood_batch('{case.path}', 'SELECT rowid, * FROM t')"
    done = shell(
        ":memory:",
        f".import --csv {case.rows} t",
        load,
        f"SELECT {shown.format(call)} FROM t",
        f"SELECT {shown.format(output)} FROM {batch}",
    )
    answers = done.stdout.splitlines()
    if name != "classes":
        parts = (line.removeprefix("ieee754(")[:-1].split(",") for line in answers)
        answers = [int(mantissa) * 2.0 ** int(exponent) for mantissa, exponent in parts]
    assert answers == 2 * case.expected(output), done.stderr


def test_the_standard_librarys_module(cases, tmp_path):
    """Not every build of Python can load an extension, but Debian's own can."""
    able = hasattr(sqlite3.Connection, "load_extension")
    fill(connect(tmp_path / "t.db")).close()
    script = f"""if True:
        import json, sqlite3, sys, deepwood
        db = sqlite3.connect(sys.argv[1])
        deepwood.sqlite.load(db)
        rows = db.execute("SELECT deepwood_predict(?, {ROW}) FROM t", sys.argv[2:])
        print(json.dumps([score for score, in rows]))
        try:
            db.execute("SELECT load_extension('x')")
        except sqlite3.OperationalError as error:
            print(error)
    """
    python = sys.executable if able else "/usr/bin/python3"
    done = subprocess.run(
        [python, "-c", script, tmp_path / "t.db", cases["binary"].path],
        env={"PYTHONPATH": os.path.dirname(deepwood.__path__[0])},
        capture_output=True,
        check=True,
    )
    scores, refusal = done.stdout.splitlines()
    assert json.loads(scores) == cases["binary"].expected("score")
    assert refusal == b"not authorized"


def test_a_labels_probability(db, cases, tmp_path):
    def both_ways(name, label):
        case = cases[name]
        scalar = f"SELECT deepwood_probability(?, ?, {', '.join(case.columns)}) FROM t"
        batch = "SELECT probability FROM deepwood_batch(?, 'SELECT * FROM t', ?)"
        answers = column(db, scalar, str(case.path), label)
        assert column(db, batch, str(case.path), label) == answers
        return answers

    assert both_ways("classes", "über") == [row[2] for row in cases["classes"].expected("score")]
    assert both_ways("pipeline", False) == [row[0] for row in cases["pipeline"].expected("score")]
    scores = np.float32(cases["binary"].expected("score"))
    assert both_ways("binary", 1) == scores.tolist()
    assert both_ways("binary", 0.0) == (1 - scores).tolist()
    assert set(both_ways("binary", None)) == {None}
    with pytest.raises(apsw.SQLError, match=r'no label "high"; it has .*"mid", "über"'):
        both_ways("classes", "high")
    with pytest.raises(apsw.SQLError, match="does not give a probability"):
        both_ways("regression", 1)
    with pytest.raises(apsw.SQLError, match="not probabilities"):
        column(db, "SELECT deepwood_probability(?, 0, 1)", pack_linkless(tmp_path / "m.wood"))


def test_json_functions_read_the_arrays(db, cases):
    query = f"SELECT json_object('p', deepwood_predict(?, {ROW})) ->> '$.p[1]' FROM t"
    expected = [row[1] for row in cases["classes"].expected("score")]
    assert column(db, query, str(cases["classes"].path)) == expected


@pytest.mark.parametrize("name", ["regression", "hashed"])
def test_a_column_may_mix_numbers_and_text(db, cases, name):
    random, case = np.random.default_rng(1), cases[name]
    for position, row in enumerate(records(case.columns)):
        for feature, value in zip(case.columns, row, strict=True):
            if random.random() < 0.02:
                text = "" if value is None else str(value)
                db.execute(f"UPDATE t SET {feature} = ? WHERE id = ?", (text, position))
    scalar = f"SELECT deepwood_predict(?, {', '.join(case.columns)}) FROM t"
    batch = "SELECT score FROM deepwood_batch(?, 'SELECT * FROM t')"
    for query in scalar, batch:
        assert column(db, query, str(case.path)) == case.expected("score")


@pytest.mark.parametrize(
    "model",
    ["bytes", "path", "deepwood_open(bytes)", "(SELECT handle FROM h WHERE h.odd = m.odd)"],
)
def test_a_join_picks_each_rows_model_and_opens_it_once(db, cases, model):
    pair = cases["binary"], cases["regression"]
    db.execute("CREATE TABLE m (odd, bytes, path)")
    for odd, case in enumerate(pair):
        db.execute("INSERT INTO m VALUES (?, ?, ?)", (odd, case.path.read_bytes(), str(case.path)))
    query = f"""WITH h AS MATERIALIZED (SELECT odd, deepwood_open(bytes) AS handle FROM m)
        SELECT deepwood_predict({model}, {ROW}) FROM t CROSS JOIN m ON m.odd = id % 2"""
    expected = [pair[row % 2].expected("score")[row] for row in range(len(TABLE))]
    assert column(db, query) == column(db, query) == expected
    opened = str(pair[0].path) if model == "path" else pair[0].path.read_bytes()
    assert stats(db, opened)["rows"] == len(TABLE)


def test_a_replaced_file_counts_from_the_next_statement(db, cases, tmp_path):
    path, query = (
        tmp_path / "m.wood",
        f"SELECT deepwood_predict(? || substr(id, 0, 0), {ROW}) FROM t",
    )
    shutil.copy(cases["binary"].path, path)
    running = db.execute(query, [str(path)])
    first = next(running)
    os.replace(shutil.copy(cases["regression"].path, tmp_path / "new"), path)
    assert column(db, query, str(path)) == cases["regression"].expected("score")
    assert [score for (score,) in [first, *running]] == cases["binary"].expected("score")
    path.unlink()
    with pytest.raises(apsw.SQLError, match=r"m\.wood.*No such file"):
        column(db, query, str(path))


def test_a_url_is_asked_about_at_most_once_a_second(db, cases, tmp_path):
    path, query = tmp_path / "m.wood", f"SELECT deepwood_predict(?, {ROW}) FROM t"
    shutil.copy(cases["binary"].path, path)
    with published(path) as (url, requests):
        assert column(db, query, url) == cases["binary"].expected("score")
        requests.clear()
        start = time.monotonic()
        for _ in range(20):
            column(db, query, url)
        assert len(requests) <= 1 + time.monotonic() - start
        shutil.copy(cases["regression"].path, path)
        time.sleep(1.05)
        assert column(db, query, url) == cases["regression"].expected("score")


def test_a_repositorys_tag_is_followed(db, cases, tmp_path):
    batch = "SELECT score FROM deepwood_batch(?, 'SELECT * FROM t')"
    for number, name in enumerate(["binary", "regression"], 1):
        deepwood.repo.add(tmp_path / "r", "m", cases[name].path)
        deepwood.repo.tag(tmp_path / "r", f"m@{number}", "live")
        for query in f"SELECT deepwood_predict(?, {ROW}) FROM t", batch:
            assert column(db, query, f"{tmp_path}/r::m@live") == cases[name].expected("score")
    assert column(db, batch, f"{tmp_path}/r::m@1") == cases["binary"].expected("score")


def test_a_replaced_blob_counts_even_with_the_same_header(db, cases):
    query = f"SELECT deepwood_predict((SELECT bytes FROM m), {ROW}) FROM t"
    good = cases["binary"].path.read_bytes()
    db.execute("CREATE TABLE m AS SELECT ? AS bytes", [good[:400] + bytes(len(good) - 400)])
    with pytest.raises(apsw.SQLError, match="damaged"):
        column(db, query)
    for name in "binary", "regression":
        db.execute("UPDATE m SET bytes = ?", [cases[name].path.read_bytes()])
        assert column(db, query) == cases[name].expected("score")
    last = cases["regression"].path.read_bytes()
    db.execute("UPDATE m SET bytes = ?", [last[:400] + bytes(len(last) - 400)])
    with pytest.raises(apsw.SQLError, match="damaged"):
        column(db, query)


def test_many_models_hold_few_files(db, cases, tmp_path):
    for row in range(len(TABLE)):
        (tmp_path / str(row)).symlink_to(cases["binary"].path)
    before, most = len(os.listdir("/proc/self/fd")), 0
    scores = []
    for (score,) in db.execute(f"SELECT deepwood_predict(? || id, {ROW}) FROM t", [f"{tmp_path}/"]):
        scores.append(score)
        most = max(most, len(os.listdir("/proc/self/fd")))
    assert scores == cases["binary"].expected("score")
    assert most - before < 350
    db.close()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_the_budget_covers_blobs_and_idle_ones_give_way(db, tmp_path):
    from sklearn.ensemble import ExtraTreesRegressor

    random = np.random.default_rng(0)
    X, y = random.random((20_000, 1)), random.random(20_000)
    assert column(db, "SELECT deepwood_config('memory', '2M')") == [2 << 20]
    db.execute("CREATE TABLE m (bytes, answer)")
    for seed in range(4):
        forest = ExtraTreesRegressor(2, random_state=seed).fit(X, y)
        deepwood.pack(forest, tmp_path / "m.wood")
        blob = (tmp_path / "m.wood").read_bytes()
        assert column(db, "SELECT deepwood_predict(?, 0.5)", blob) == [forest.predict([[0.5]])[0]]
        assert len(blob) < stats(db, blob)["peak_memory"] <= 2 << 20 < 4 * len(blob)
        db.execute("INSERT INTO m VALUES (?, ?)", (blob, forest.predict([[0.5]])[0]))
    deepwood.sqlite.load(db)
    assert column(db, "SELECT deepwood_predict(bytes, 0.5) = answer FROM m") == [1] * 4
    assert (
        stats(db, blob)["peak_memory"]
        <= column(db, "SELECT deepwood_config('memory')")[0]
        == 2 << 20
    )
    db.execute("SELECT deepwood_config('memory', '256K')").fetchall()
    with pytest.raises(apsw.SQLError, match="a copy of the BLOB"):
        column(db, "SELECT deepwood_predict(?, 0.5)", blob)


def test_bad_rows_and_unseen_categories(db, cases):
    path = str(cases["regression"].path)
    scalar = f"SELECT deepwood_predict(?, {ROW}) FROM t"
    batch = "SELECT score FROM deepwood_batch(?, 'SELECT * FROM t')"
    db.execute("UPDATE t SET x = '1,4OO' WHERE id = 300; UPDATE t SET colour = 'new' WHERE id = 5")
    reason = 'column "x": "1,4OO" is not a number'
    with pytest.raises(apsw.SQLError, match=f"deepwood_predict: {reason}"):
        column(db, scalar, path)
    with pytest.raises(apsw.SQLError, match=f"deepwood_batch: id 300, {reason}"):
        column(db, batch, path)
    assert column(db, batch.replace("score", "reason") + " WHERE reason NOTNULL", path) == [reason]
    for setting, bad in ("'on_bad_row', 'null'", [300]), ("'unknown', 'error'", [5, 300]):
        column(db, f"SELECT deepwood_config({setting})")
        for query in scalar, batch:
            scores = column(db, query, path)
            assert [row for row, score in enumerate(scores) if score is None] == bad
            assert scores[301:] == cases["regression"].expected("score")[301:]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT deepwood_predict()", "takes a model"),
        ("SELECT deepwood_predict(NULL, 1)", "but it is NULL"),
        ("SELECT deepwood_predict(77, 1)", "77 is no handle"),
        ("SELECT deepwood_predict(x'', 1)", "empty BLOB"),
        ("SELECT deepwood_predict(zeroblob(999), 1)", r"does not start as a \.wood file"),
        ("SELECT deepwood_predict(:m || char(0), 1)", "NUL"),
        ("SELECT deepwood_predict(:m, 1)", 'gives 1 columns, but the model takes 6: "x", "colour"'),
        (f"SELECT deepwood_label(:m, {ROW}) FROM t", "not a classifier"),
        ("SELECT deepwood_config('memroy', 1)", "no setting"),
        ("SELECT deepwood_config('memory', 'lots')", "not a size"),
        ("SELECT deepwood_config('threads', 0)", "from 1 to"),
        ("SELECT deepwood_config('unknown', NULL)", "one of 'default'"),
        ("SELECT * FROM deepwood_batch(:m)", "takes a model and"),
        ("SELECT * FROM deepwood_batch(:m, 't')", "in the query.*syntax error"),
        ("SELECT * FROM deepwood_batch(:m, NULL)", "one SELECT"),
        ("SELECT * FROM deepwood_batch(:m, 'DELETE FROM t RETURNING *')", "one SELECT"),
        ("SELECT * FROM deepwood_batch(:m, 'SELECT * FROM t; DELETE FROM t')", "one SELECT"),
        ("SELECT * FROM deepwood_batch(:m, 'SELECT * FROM t WHERE x > ?')", "parameter"),
        ("SELECT * FROM deepwood_batch(:m, 'SELECT id, x FROM t WHERE 0')", 'lack.*"colour"'),
        ("SELECT * FROM deepwood_batch(:m, 'SELECT *, json(town) FROM t')", "malformed JSON"),
        ("SELECT probability FROM deepwood_batch(:m, 'SELECT * FROM t')", "third argument"),
    ],
)
def test_mistakes_are_named(db, cases, query, message):
    with pytest.raises(apsw.SQLError, match=message):
        db.execute(query, {"m": str(cases["regression"].path)}).fetchall()
    assert column(db, "SELECT count(*) FROM t") == [len(TABLE)]


def test_a_query_that_names_itself_ends(db, cases):
    call = f"deepwood_batch('{cases['binary'].path}', 'SELECT * FROM v')"
    db.execute(f"CREATE TEMP VIEW v AS SELECT * FROM {call}")
    with pytest.raises(apsw.SQLError, match="inside one another"):
        column(db, "SELECT * FROM v")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT score FROM t JOIN {} b USING (id) ORDER BY id",
        "SELECT score FROM t LEFT JOIN {} b ON b.id = t.id",
        "SELECT (SELECT score FROM {} b WHERE b.id = t.id) FROM t",
        "SELECT score FROM t JOIN {} b ON b.id = t.id OR b.id = -t.id ORDER BY t.id",
        "SELECT score FROM {} WHERE id IN (SELECT id FROM t)",
        "UPDATE t SET town = score FROM {} b WHERE b.id = t.id; SELECT town FROM t",
    ],
)
def test_a_batch_in_a_join_reads_each_row_once(db, cases, query):
    case, read = cases["regression"], []
    db.create_scalar_function("seen", read.append, 1, deterministic=True)
    call = f"deepwood_batch('{case.path}', 'SELECT *, seen(id) FROM t; -- all')"
    if " OR " in query:
        db.execute("DELETE FROM t WHERE id >= 30")
    assert (
        column(db, query.format(call)) == case.expected("score")[: 30 if " OR " in query else None]
    )
    assert len(read) == len(TABLE) or " OR " in query


def test_an_insert_does_not_read_its_own_rows(db, cases):
    case = cases["regression"]
    insert = "INSERT INTO t (x) SELECT score FROM deepwood_batch(?, 'SELECT * FROM t') LIMIT 9999"
    db.execute(insert, [str(case.path)])
    assert column(db, "SELECT x FROM t WHERE id >= ?", len(TABLE)) == case.expected("score")


def test_an_interrupt_ends_a_slow_batch(db, tmp_path):
    from sklearn.ensemble import ExtraTreesRegressor

    X = np.random.default_rng(0).random((20_000, 6))
    forest = ExtraTreesRegressor(8, random_state=0).fit(X, X.sum(1))
    # Seconds of work, so that the interrupt falls within it on a busy host too.
    deepwood.pack([forest] * 16, tmp_path / "m.wood", layout="blockset")
    db.create_scalar_function("last", lambda: threading.Timer(0.02, db.interrupt).start(), 0)
    query = "SELECT id, x, x, x, x, x, iif(id = 254, last(), x) FROM t LIMIT 255"
    with pytest.raises(apsw.InterruptError, match="deepwood_batch: interrupted"):
        column(db, "SELECT shap FROM deepwood_batch(?, ?)", str(tmp_path / "m.wood"), query)


def test_ids_keep_their_types_and_compare_as_in_a_table(db, cases):
    ids = [5, "05", "5", 5.0, 5.5, "a", "A", b"a", None, 2**63 - 1]
    db.execute("CREATE TABLE k (id); CREATE TABLE o (n INTEGER, s TEXT, c COLLATE NOCASE)")
    db.executemany("INSERT INTO k VALUES (?)", [[each] for each in ids])
    db.executemany("INSERT INTO o VALUES (?1, ?1, ?1)", [[each] for each in ids])
    call = f"deepwood_batch('{cases['nameless'].path}', 'SELECT id, 1, 2, 3 FROM k')"
    assert repr(column(db, f"SELECT id FROM {call}")) == repr(ids)
    for name in "nsc":
        query = f"SELECT quote(b.id) FROM o LEFT JOIN {{}} b ON o.{name} = b.id"
        assert sorted(column(db, query.format(call))) == sorted(column(db, query.format("k")))


def test_a_wide_output_takes_a_long_scan_in_parts(db, cases):
    case, copies = cases["classes"], 50
    query = f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies})
        SELECT t.* FROM n CROSS JOIN t"""
    answers = column(db, "SELECT per_tree FROM deepwood_batch(?, ?)", str(case.path), query)
    assert parsed(answers) == copies * case.expected("per-tree")


# Each is made with a harmless call, which is then rewritten, as in a file from elsewhere.
STORED = {
    "view": ("CREATE VIEW s AS SELECT abs(7)", "SELECT * FROM s"),
    "trigger": (
        "CREATE TABLE s (a); CREATE TRIGGER r AFTER INSERT ON s BEGIN SELECT abs(7); END",
        "INSERT INTO s VALUES (1)",
    ),
    "index": ("CREATE TABLE s (a); CREATE INDEX i ON s (a + abs(7))", "INSERT INTO s VALUES (1)"),
    "partial index": (
        "CREATE TABLE s (a); CREATE INDEX i ON s (a) WHERE abs(7)",
        "INSERT INTO s VALUES (1)",
    ),
    "generated": ("CREATE TABLE s (a, b AS (abs(7))); INSERT INTO s VALUES (1)", "SELECT b FROM s"),
    "check": ("CREATE TABLE s (a CHECK (abs(7)))", "INSERT INTO s VALUES (1)"),
    "default": ("CREATE TABLE s (a DEFAULT (abs(7)))", "INSERT INTO s DEFAULT VALUES"),
}


@pytest.mark.parametrize("schema_first", [False, True])
@pytest.mark.parametrize("kind", [*STORED, "batch view", "batch trigger"])
def test_a_databases_own_sql_cannot_call_it(cases, load, tmp_path, kind, schema_first):
    create, use = STORED[kind.removeprefix("batch ")]
    path, file = cases["nameless"].path, tmp_path / "stored.db"
    call = f"deepwood_predict('{path}', 1, 2, 3)"
    if kind.startswith("batch"):
        call = f"score FROM deepwood_batch('{path}', 'SELECT 0, 1, 2, 3')"
    maker = apsw.Connection(str(file))
    maker.execute(f"{create}; PRAGMA writable_schema = ON")
    maker.execute("UPDATE sqlite_schema SET sql = replace(sql, 'abs(7)', ?)", [call])
    maker.close()
    before = "SELECT count(*) FROM sqlite_schema" if schema_first else "SELECT 1"
    assert "unsafe use of" in shell(file, before, load, use).stderr
    newer = apsw.Connection(str(file))
    newer.execute(before).fetchall()
    deepwood.sqlite.load(newer)
    with pytest.raises(apsw.Error, match="unsafe use of"):
        newer.execute(use).fetchall()


def test_loading_through_sql_in_a_transaction_and_temporary_views(cases):
    done = shell(
        ":memory:",
        "BEGIN; CREATE TEMP TABLE a AS SELECT 1 AS n; PRAGMA writable_schema = ON",
        f"SELECT load_extension('{deepwood.sqlite.path()}') FROM a",
        f"CREATE TEMP VIEW v AS SELECT deepwood_label('{cases['nameless'].path}', n, 9, 9) FROM a",
        "COMMIT; SELECT * FROM v; PRAGMA writable_schema",
    )
    assert done.stdout.split() == ["1", "1"], done.stderr
