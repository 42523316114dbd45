"""NumPy and LibSVM files in, and each kind of answer out."""

import gzip
import io

import numpy as np
import pytest
import scipy.sparse
import xgboost


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["f2", "f4", ">f8", "i1", ">i2", "i4", "i8", "u1", "u8", "?"])
def test_npy_of_any_type_and_order(packed, kind, order):
    model = packed(named=False)
    rows = (np.random.default_rng(0).random((50, 3)) * [120, 90, 2] // 1).astype(kind, order=order)
    model.check(npy(rows), "--batch-rows", 16, rows=rows.astype(float))
    model.check(gzip.compress(npy(rows, (3, 0))), "--batch-rows", 16, rows=rows.astype(float))


def test_npy_of_one_dimension_or_no_rows(packed):
    values = np.array([1.0, 900, 2000])
    packed(named=False).check(npy(values), rows=values.reshape(1, 3))
    packed(named=False, columns=1).check(npy(values), rows=values.reshape(3, 1))
    assert packed().table(npy(np.zeros((0, 3)))) == [["score"]]


GOOD = npy(np.zeros((4, 3)))
BAD_ARRAYS = {
    "columns": (npy(np.zeros((4, 2))), "2 columns, but the model takes 3"),
    "dimensions": (npy(np.zeros((2, 2, 3))), "3 dimensions"),
    "objects": (npy(np.zeros((1, 3), object)), "astype(float)"),
    "complex": (npy(np.zeros((1, 3), complex)), "astype(float)"),
    "fields": (npy(np.zeros(1, "f4,f4,f4")), "named fields"),
    "cut data": (GOOD[:-1], "cut short"),
    "cut columns": (npy(np.zeros((4, 3), order="F"))[:-1], "cut short"),
    "cut header": (GOOD[:40], "header is cut short"),
    "absurd shape": (GOOD.replace(b"(4, 3), }" + b" " * 18, b"(9" + b"0" * 18 + b", 3), }"), "cut"),
    "two arrays": (GOOD + GOOD, "more data follows"),
}


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("form", BAD_ARRAYS)
def test_bad_npy_is_refused(packed, form, compress):
    model = packed()
    data, message = BAD_ARRAYS[form]
    model.run(compress(data), status=1)
    assert message in model.cli.notices


def libsvm(rows, base, prefix="1 "):
    def entries(row):
        return [f"{i + base}:{float(x)!r}" for i, x in enumerate(row) if not np.isnan(x)]

    return "".join(f"{prefix}{' '.join(entries(row))}\n" for row in rows)


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])
def test_libsvm_has_the_frameworks_meaning_of_absent(packed, framework, base):
    model = packed(framework, named=False)
    rows = np.tile(np.vstack([[np.nan] * 3, model.frame]), (200, 1))
    sparse = scipy.sparse.csr_matrix(np.nan_to_num(rows))
    model.check(libsvm(rows, base), rows=sparse)
    model.check(libsvm(rows, base), "--index-base", base, "--memory", "1M", rows=sparse)
    model.check(libsvm(rows[1:41], base, prefix=""), rows=sparse[1:41])
    untidy = libsvm(rows, base, "+1\tqid:7  ").replace("\n", " # 9:9\r\n\r\n")
    model.check("\ufeff# made by hand\n" + untidy, rows=sparse)


def test_libsvm_keeps_label_and_query(packed):
    model = packed(named=False)
    table = model.table("2 qid:7 2:3 0:1\n0 0:1 2:3\n", "--keep", "qid", "--keep", "label")
    assert [row[:2] for row in table] == [["qid", "label"], ["7", "2"], ["", "0"]]
    assert table[1][2] == table[2][2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:5 2:5\n", "line 1: index 1 could be the model's first column or its second"),
        ("1 0:5\n1 3:5\n", "line 2: index 3, but the model's columns are 0 to 2"),
        ("1 0:5\n1 1:5 0:1 1:6\n", "line 2: index 1 comes twice"),
        ("1 0:5\n1 1:1,5\n", 'line 2: "1:1,5" is not index:value'),
        ("1 0:5\n1 -1:5\n", 'line 2: "-1:5" is not index:value'),
        ("1 0:5\ntotal\n", 'line 2: "total" is not a label'),
    ],
)
def test_bad_libsvm_is_refused(packed, text, message):
    assert message in packed(named=False).refusal(text)


def test_each_output_as_csv_and_npy(cli, packed):
    model = packed(classes=3)
    data = xgboost.DMatrix(model.frame)
    text = model.frame.to_csv(index=False)
    rows = cli.path(".csv")
    rows.write_text(text)
    expected = {
        "margin": model.booster.predict(data, output_margin=True),
        "label": model.expected().argmax(axis=1).reshape(-1, 1),
        "leaf": model.booster.predict(data, pred_leaf=True).astype(np.int64),
    }
    for output in ("score", "margin", "label", "leaf", "per-tree"):
        array = cli.predict(model.path, rows, output)
        header, *table = model.table(text, "--output", output)
        assert len(set(header)) == array.shape[1]
        np.testing.assert_array_equal(np.array(table, dtype=array.dtype), array)
        if output in expected:
            np.testing.assert_array_equal(array, expected[output], strict=True)
    assert model.table(text)[0] == ["score_0", "score_1", "score_2"]


def test_scores_have_the_fewest_digits_that_round_trip(packed):
    model = packed()
    answers = [row[0] for row in model.table(model.frame.to_csv(index=False))[1:]]
    assert [float(a) for a in answers] == [float(str(score)) for score in model.expected()]


@pytest.mark.parametrize("output", ["score", "label", "leaf"])
def test_bad_row_in_npy_is_nan_with_its_reason_on_standard_error(cli, packed, output):
    rows = cli.path(".csv")
    rows.write_text("1,2,3\n1,2,x\n1,2,3\n")
    answers = cli.predict(packed(classes=3).path, rows, output, "--on-bad-row", "null")
    assert np.isnan(answers).all(axis=1).tolist() == [False, True, False]
    assert 'line 2, column "score": "x" is not a number' in cli.notices


def test_text_labels_stay_text(cli):
    catboost = pytest.importorskip("catboost")
    rows, labels = np.arange(30.0).reshape(-1, 1), np.repeat(["=A1", "a,b", "größer"], 10)
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    source, saved = cli.path(".json"), cli.path(".npy")
    catboost.CatBoostClassifier(20, **settings).fit(rows, labels).save_model(str(source), "json")
    wood = cli.pack(source)
    np.testing.assert_array_equal(cli.predict(wood, rows, "label")[:, 0], labels, strict=True)
    np.save(saved, rows[5::10])
    text = cli.run("predict", wood, saved, "--output", "label").stdout.decode()
    assert text == 'label\n\'=A1\n"a,b"\ngrößer\n'
    text = cli.run("predict", wood, saved).stdout.decode()
    assert text.startswith('score_=A1,"score_a,b",score_größer\n')
