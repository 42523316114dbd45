"""CSV as people save it gives the clean file's answers, or a message with the line."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest


def saved(frame, **options):
    return frame.to_csv(**{"index": False, **options})


SAME_ROWS = {
    "clean": saved,
    "byte-order mark": lambda f: "\ufeff" + saved(f),
    "mark before a quote": lambda f: "\ufeff" + saved(f, quoting=csv.QUOTE_ALL),
    "CRLF": lambda f: saved(f, lineterminator="\r\n"),
    "CR": lambda f: saved(f, lineterminator="\r"),
    "no last line end": lambda f: saved(f).rstrip("\n"),
    "tabs": lambda f: saved(f, sep="\t"),
    "bars": lambda f: saved(f, sep="|"),
    "semicolons": lambda f: saved(f, sep=";"),
    "decimal commas": lambda f: saved(f, sep=";", decimal=","),
    "tabs and decimal commas": lambda f: saved(f, sep="\t", decimal=","),
    "spaces": lambda f: saved(f, sep=";").replace(";", " ; "),
    "spaces around quotes": lambda f: saved(f, sep=";", quoting=csv.QUOTE_ALL).replace(";", " , "),
    "capitals": lambda f: saved(f.rename(columns=str.upper)),
    "blank lines": lambda f: "\n" + saved(f).replace("\n", "\n\n  \n"),
    "title": lambda f: 'Report, "March"\nRows,40,,,\n,,,,\n' + saved(f),
    "sep line": lambda f: "sep=;\n" + saved(f, sep=";"),
    "null": lambda f: saved(f, na_rep="null"),
    "#N/A": lambda f: saved(f, na_rep="#N/A"),
    "exponents": lambda f: saved(f, float_format="%+.17E"),
    "reordered": lambda f: saved(f.iloc[:, ::-1]),
    "extra columns": lambda f: saved(f.assign(note="5'10\", or\r\nso"), index=True),
    "stray quote": lambda f: saved(f.assign(note="Q")).replace("Q", "5'10\""),
    "trailing delimiter": lambda f: saved(f).replace("\n", ",\n"),
    "padding rows": lambda f: saved(f.assign(id=1)) + ",,,,,\n,,,,,\n",
    "no header": lambda f: saved(f, header=False),
    "no header, decimal commas": lambda f: saved(f, header=False, sep=";", decimal=","),
    "gzip": lambda f: gzip.compress(saved(f).encode()),
    "gzip in parts": lambda f: b"".join(map(gzip.compress, saved(f).encode().splitlines(True))),
}


@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("form", SAME_ROWS)
def test_every_way_to_save_gives_the_same_answers(packed, framework, form):
    model = packed(framework, categories=True)
    model.check(SAME_ROWS[form](model.frame))


HEADER = "age,net income,score\n"
REFUSED = {
    "short row": (HEADER + "1,2,3\n\n1,2\n", "line 4: 2 cells, but the header has 3"),
    "long row": (HEADER + "1,2,3,4\n", "line 2: 4 cells, but the header has 3"),
    "after a line end in quotes": (
        'age,net income,score,note\r\n1,2,3,"a\r\nb"\r\n1,2\r\n',
        "line 4: 2 cells",
    ),
    "dirty cell": (HEADER + "1,2,4OO\n", 'line 2, column "score": "4OO" is not a number'),
    "dirty first row": ("1,x,3\n1,2,3\n", 'line 1, column "net income": "x" is not a number'),
    "ragged first row": ("1,2\n1,2,3\n", "line 1: 2 columns, but the model takes 3"),
    "too many columns": ("1,2,3,4\n", "line 1: 4 columns, but the model takes 3"),
    "title but no header": ("Report\n1,2,3\n", "line 1"),
    "rows above a header": ("1,2,3\n" + HEADER, 'line 2, column "age"'),
    "absent column": ("Title\nage,score\n1,2\n", 'line 2: the rows lack the column "net income"'),
    "other names": ("a,b,c\n1,2,3\n", "--header skip"),
    "column twice": ("age,age,net income,score\n1,2,3,4\n", "twice"),
    "thousands comma": (HEADER + '"1,234",2,3\n', '"1,234" is not a number'),
    "comma or thousands": ("age;net income;score\n1;2;3\n1,234;2;3\n", "line 3: the mark in"),
    "point or thousands": ("age;net income;score\n1.234;2;3\n", "--decimal"),
    "both marks": ("age;net income;score\n0,5;1.234;3\n", 'line 2, column "net income"'),
    "open quote": (HEADER + '1,"2,3\n1,2,3\n', "line 2: a quote does not close"),
    "value after a trailing delimiter": ("1,2,3,\n1,2,3,4\n", "line 2: the last cell has a value"),
    "empty": ("", "empty"),
    "only blank lines": ("\n\n", "empty"),
    "UTF-16": (HEADER.encode("utf-16"), "save it as UTF-8"),
    "Parquet": (b"PAR1\x15\x04\x15", "python -m deepwood"),
    "cut gzip": (gzip.compress(HEADER.encode() + b"1,2,3\n")[:-3], "cut short"),
    "damaged gzip": (gzip.compress(HEADER.encode())[:-8] + bytes(8), "damaged"),
    "endless row": (HEADER + '"' + "1" * (17 << 20), "line 2: the row is longer than 16M"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_place(packed, form):
    text, message = REFUSED[form]
    assert message in packed().refusal(text)


def test_options_settle_what_is_ambiguous(packed):
    model = packed()
    row = np.array([[1.234, 2, 3]])
    model.check("1,234;2;3\n", "--decimal", ",", rows=row)
    model.check('"1,234",2,3\n', "--decimal", ",", "--delimiter", ",", rows=row)
    model.check("1.234 2 3\n", "--delimiter", "space", rows=row)
    model.check("a,b,c\n1.234,2,3\n", "--header", "skip", rows=row)


def test_decimal_mark_may_first_show_far_down(packed):
    rows = np.array([[1, 2, 3]] * 100_000 + [[1, 2, 0.25]])
    packed().check("1;2;3\n" * 100_000 + "1;2;0,25\n", rows=rows)


def test_model_without_names_matches_by_position(packed):
    model = packed(named=False)
    rows = model.frame.to_numpy()
    model.check(saved(model.frame), rows=rows)
    assert "must be in training's order" in model.cli.notices
    model.check("Report,,\n" + saved(model.frame), rows=rows)
    model.check(saved(model.frame, header=False), rows=rows)
    numbered = saved(pd.DataFrame(rows))
    assert "line 1: this could be a header or a row" in model.refusal(numbered)
    model.check(numbered, "--header", "yes", rows=rows)
    model.check(numbered, "--header", "no", rows=np.vstack([[0, 1, 2], rows]))
    assert "4 columns, but the model takes 3" in model.refusal(saved(model.frame.assign(y=1)))


def test_row_of_missing_values_is_scored(packed):
    model = packed()
    model.check(HEADER + ",,\n1,2,3\n,,\n", rows=np.array([[np.nan] * 3, [1, 2, 3], [np.nan] * 3]))
    assert "line 2: every cell is empty" in model.cli.notices


def test_blank_line_in_one_column_is_never_guessed(packed):
    model = packed(columns=1)
    model.check('age\n1\n""\nNA\n2\n', rows=np.array([[1], [np.nan], [np.nan], [2]]))
    assert "line 3: in a file of one column a blank line" in model.refusal("age\n1\n\n2\n")
    table = model.table("age\r\n1\r\n\r\n\r\n2\r\n\r\n", "--on-bad-row", "null")
    assert [bool(row[0]) for row in table[1:]] == [True, False, False, True]
    assert "line 6: blank lines at the end" in model.cli.notices
    assert "2 columns, but the model takes 1" in model.refusal("1,5\n")


@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])
def test_categories_are_codes_or_values_but_never_mistaken(packed, framework):
    model = packed(framework, categories=True)
    frame = model.frame
    codes = frame.assign(**{c: frame[c].cat.codes.replace(-1, np.nan) for c in ("city", "size")})
    model.check(saved(codes, header=False))
    model.check(saved(codes), "--categories", "codes")
    assert "give --categories values" in model.refusal(saved(frame), "--categories", "codes")
    late_value = saved(codes, header=False) + "1,2,3,0,30\n"
    assert 'line 41, column "size": "30" is not a category\'s code' in model.refusal(late_value)
    assert "is not UTF-8" in model.refusal(saved(frame).replace("Oslo", "Oslø").encode("latin-1"))


@pytest.mark.parametrize("names", [["NA", " a", "b"], ["NA", " a"]], ids=["counters", "one-hot"])
def test_hashed_categories_keep_only_the_spaces_that_training_saw(cli, names):
    catboost = pytest.importorskip("catboost")
    frame = pd.DataFrame({"x": names * 30, "y": ["p", "q", "q"] * 10 * len(names)})
    target = frame.x.map(names.index) + (frame.y == "p") * 5
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRegressor(20, cat_features=["x", "y"], **settings).fit(frame, target)
    source, rows = cli.path(".json"), cli.path(".csv")
    model.save_model(str(source), "json")
    wood = cli.pack(source)
    for header in (True, False):
        rows.write_text(saved(frame, header=header).replace(",", ", "))
        np.testing.assert_allclose(cli.predict(wood, rows)[:, 0], model.predict(frame), rtol=1e-12)
    rows.write_text("u,v\nNA,p\n")
    cli.run("predict", wood, rows, status=1)
    assert "line 1: this could be a header or a row" in cli.notices


def test_unseen_categories_follow_the_framework_unless_told(packed):
    text = "age,net income,score,city,size\n1,2,3,Oslo,10\n1,2,3,Rome,10\n1,2,3,,10\n"
    strict, lenient = packed("xgboost", categories=True), packed("lightgbm", categories=True)
    assert 'line 3, column "city"' in strict.refusal(text)
    assert 'line 3, column "city"' in lenient.refusal(text, "--unknown", "error")
    for model, options in ((strict, ["--unknown", "missing"]), (lenient, [])):
        _, known, unseen, missing = model.table(text, *options)
        assert known != unseen == missing
        assert 'column "city": 1 row has a category that training never saw' in model.cli.notices


def test_bad_rows_keep_their_place_and_id(packed):
    model = packed()
    good = model.table(HEADER + "1,2,3\n")[1][0]
    text = 'id,age,net income,score\na,1,2,3\nb,x,2,3\nc,1\nd,"1,2,3\ne,"1",2,3\n'
    header, *rows = model.table(text, "--keep", "id", "--on-bad-row", "null")
    assert header == ["id", "score", "reason"]
    assert rows == [
        ["a", good, ""],
        ["b", "", 'column "age": "x" is not a number'],
        ["c", "", "2 cells, but the header has 4"],
        ["", "", "a quote does not close where its cell ends"],
        ["e", good, ""],
    ]
    assert "3 of 5 rows got no answer" in model.cli.notices


def test_kept_text_is_unchanged_unless_a_spreadsheet_would_run_it(packed):
    model = packed()
    plain = ["007", "-5", "+1e3", " a ", 'say "hi"', "a,b;=c", "two\nlines", "é", "", "NA"]
    formulas = ["=1+1", "+a", "-1+2", "@SUM(A1)", "\t=1", " =1"]
    text = saved(model.frame.iloc[:16].assign(**{"=id": plain + formulas}))
    kept = [row[0] for row in model.table(text, "--keep", "=id")]
    assert kept == ["'=id", *plain, *("'" + formula for formula in formulas)]
    kept = [row[0] for row in model.table(text, "--keep", "=id", "--verbatim")]
    assert kept == ["=id", *plain, *formulas]


def test_kept_columns_by_name_or_number(packed):
    model = packed()
    header, row = model.table(HEADER + "1,2.50,3\n", "--keep", "score", "--keep", "NET INCOME")
    assert header == ["score", "NET INCOME", "predicted_score"]
    assert row[:2] == ["3", "2.50"]
    assert model.table("x,1,2.50,3\n", "--keep", "1")[1] == ["x", row[2]]
    assert 'no column "id"' in model.refusal(HEADER + "1,2,3\n", "--keep", "id")


def test_offset_is_the_base_margin(packed):
    model = packed()
    offsets = np.linspace(-2, 2, len(model.frame))
    table = model.table(saved(model.frame.assign(start=offsets)), "--offset", "start")
    expected = model.booster.inplace_predict(model.frame, base_margin=offsets)
    np.testing.assert_array_equal(np.array(table[1:], dtype=np.float32)[:, 0], expected)
    text = "start," + HEADER + ",1,2,3\n"
    assert 'line 2, column "start"' in model.refusal(text, "--offset", "start")


@pytest.mark.parametrize(
    "options",
    [
        ("--threads", 4),
        ("--memory", "2M"),
        ("--batch-rows", 777),
        ("--memory", "1M", "--threads", 1),
    ],
)
def test_long_input_is_the_same_however_it_is_cut(packed, options):
    model = packed("lightgbm", categories=True)
    generator = np.random.default_rng(1)
    rows = model.frame.iloc[generator.integers(40, size=30_000)]
    ids = [f'{i}"\r\n{"x" * (i % 40)}' if i % 7 == 0 else str(i) for i in range(len(rows))]
    table = model.table(saved(rows.assign(id=ids), lineterminator="\r\n"), "--keep", "id", *options)
    assert [row[0] for row in table[1:]] == ids
    np.testing.assert_array_equal([float(row[1]) for row in table[1:]], model.expected(rows))


def test_numbers_are_read_to_the_last_bit(packed, probe_rows):
    model = packed("lightgbm")
    splits = model.booster.trees_to_dataframe().dropna(subset="threshold")
    rows = probe_rows(model.frame.to_numpy(), dict.fromkeys(range(3), splits["threshold"]))
    model.check(saved(pd.DataFrame(rows), header=False), rows=rows)
    whole = np.array([[sign * (10**k + k), k, 0] for k in range(12) for sign in (1, -1)])
    model.check(saved(pd.DataFrame(whole), header=False), rows=whole.astype(float))
