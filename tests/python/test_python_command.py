"""`python -m deepwood`: pickles, .cbm files, Parquet, and the way to the native program."""

import io
import json
import os
import pickle
import subprocess
import sys

import catboost
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from wood_fixtures import assert_same, classes, numbers

import deepwood

X, Y = numbers(rows=50)
ROWS = pd.DataFrame(X, columns=list("abcde"))
LABELS = np.array(["x", "=y", "07"])[classes(Y, 3)]
IDS = [f"{number:03}" for number in range(len(X) - 1)] + ["=1+1"]


@pytest.fixture(scope="module")
def original():
    return RandomForestClassifier(3, random_state=0).fit(ROWS, LABELS)


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    """Runs a command in a folder that has a model and its rows."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.chdir(tmp_path)
    deepwood.pack(original, "m.wood")
    ROWS.assign(id=IDS).iloc[:, ::-1].to_parquet("rows.parquet")
    ROWS.assign(id=IDS).to_csv("rows.csv", index=False)

    def run(command, status=0):
        arguments = [sys.executable, "-m", "deepwood", *command.split()]
        result = subprocess.run(arguments, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


def test_pickles_are_packed_and_joined(run, original):
    joblib.dump(original, "a.joblib.gz")
    joblib.dump(original, "b.pkl")
    run("pack a.joblib.gz b.pkl -o two.wood --sample rows.csv --compress")
    assert_same(deepwood.open("two.wood").predict(ROWS), original.predict(ROWS))
    assert json.loads(run("inspect two.wood --json").stdout)["trees"] == 6


def test_a_pickle_under_another_name_is_not_loaded_unasked(run, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, ("loaded",)

    (tmp_path / "model.json").write_bytes(pickle.dumps(Marker()))
    assert "--pickle" in run("pack model.json -o new.wood", status=1).stderr
    assert not os.path.exists("loaded")
    assert "NoneType" in run("pack --pickle model.json -o new.wood", status=1).stderr
    assert os.path.exists("loaded")


def test_a_cbm_file_is_packed(run):
    model = catboost.CatBoostRegressor(2, verbose=0, thread_count=1, allow_writing_files=False)
    model.fit(ROWS, Y).save_model("model.cbm")
    run("pack model.cbm -o new.wood")
    assert_same(deepwood.open("new.wood").predict(ROWS), model.predict(ROWS))


@pytest.mark.parametrize("rows", ["rows.parquet", "rows.csv"])
def test_parquet_out(run, original, rows):
    result = run(f"predict m.wood {rows} -o out.parquet --keep id --batch-rows 7 --stats")
    answers = pd.read_parquet("out.parquet")
    assert list(answers) == ["id", *(f"score_{label}" for label in original.classes_)]
    assert answers.pop("id").tolist() == IDS
    assert_same(answers.to_numpy(), original.predict_proba(ROWS))
    assert json.loads(result.stderr)["rows"] == len(ROWS)


@pytest.mark.parametrize("output", ["score", "label", "per-tree", "shap"])
def test_parquet_in_gives_the_csv_that_the_native_program_does(run, output):
    ours, native = (
        pd.read_csv(io.StringIO(run(f"predict m.wood {rows} --keep id --output {output}").stdout))
        for rows in ("rows.parquet", "rows.csv")
    )
    pd.testing.assert_frame_equal(ours, native, check_exact=True)
    assert ours["id"].iloc[-1] == "'=1+1"


@pytest.mark.parametrize("rows", ["rows.parquet", "rows.csv"])
def test_parquet_takes_the_options_for_stopping_early(run, rows):
    command = f"predict m.wood {rows} -o out.parquet --stats --early-exit always --output label"
    assert json.loads(run(command).stderr)["kernel"].startswith("early")
    run(f"{command} --tolerance 0.1 --confidence 2", status=2)


def test_parquet_in_and_npy_out(run, original):
    run("predict m.wood rows.parquet -o out.npy --output leaf --batch-rows 7")
    assert_same(np.load("out.npy"), original.apply(ROWS))


@pytest.mark.parametrize("rows", ["rows.parquet", "rows.csv"])
def test_a_bad_row_leaves_no_file_or_gets_a_reason(run, original, rows):
    bad = ROWS.assign(c=np.where(ROWS.index == 30, np.inf, ROWS["c"]))
    bad.to_parquet("rows.parquet")
    bad.to_csv("rows.csv", index=False)
    command = f"predict m.wood {rows} -o out.parquet --batch-rows 7 --output label"
    place = "row 30" if rows == "rows.parquet" else "line 32"
    assert f'{rows}, {place}, column "c"' in run(command, status=1).stderr
    assert not os.path.exists("out.parquet")
    run(command + " --on-bad-row null")
    answers = pd.read_parquet("out.parquet")
    assert answers.index[answers["label"].isna()].tolist() == [30]
    assert answers.index[answers["reason"].notna()].tolist() == [30]
    assert answers["label"][:30].tolist() == original.predict(ROWS[:30]).tolist()


def test_exit_statuses(run, tmp_path):
    (tmp_path / "junk.parquet").write_text("a,b\n")
    assert "junk.parquet" in run("predict m.wood junk.parquet", status=1).stderr
    assert "absent.joblib" in run("pack absent.joblib -o new.wood", status=1).stderr
    run("predict m.wood rows.parquet --memory lots", status=2)
    assert "input too" in run("predict m.wood rows.parquet -o rows.parquet", status=2).stderr
    run("frobnicate", status=2)


@pytest.mark.parametrize("size", range(1, 12))
def test_blocks_of_answers_end_between_records(size):
    from deepwood._answer_files import read_records

    records = [b'"a\n""\nb",1\n', b"c,2\n", b'"\n",3\n']
    blocks = [block.to_pybytes() for block in read_records(io.BytesIO(b"".join(records)), size)]
    assert b"".join(blocks) == b"".join(records)
    assert len(blocks) > 1
    assert all(block.endswith(tuple(records)) for block in blocks)
