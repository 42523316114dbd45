"""The examples of docs/sql.md."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import deepwood

MANUAL = Path(__file__).parents[2] / "docs/sql.md"


def examples(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.DOTALL))


@pytest.fixture
def chances(tmp_path, monkeypatch):
    """Of the label 1, for each row of rows.csv."""
    monkeypatch.chdir(tmp_path)
    cities = pd.Categorical(["Oslo", "Lima"] * 50)
    X = pd.DataFrame({"age": np.arange(100), "income": np.arange(100) % 7, "city": cities})
    model = LGBMClassifier(n_estimators=3, verbose=-1).fit(X, (X["age"] > 40).astype(int))
    deepwood.pack(model, "model.wood")
    X.to_csv("rows.csv", index_label="id")
    return model.predict_proba(X)[:, 1]


def test_sqlite(chances):
    script = f""".load {deepwood.sqlite.path()}
.import --csv rows.csv people
ALTER TABLE people ADD risk; ALTER TABLE people ADD segment DEFAULT 'churn';
CREATE TABLE models (name, bytes);
{examples("sql")}
SELECT risk FROM people;
"""
    done = subprocess.run(["sqlite3", "-bail"], input=script, capture_output=True, text=True)
    printed = [float(line.split("|")[-1]) for line in done.stdout.splitlines()]
    assert printed == pytest.approx(5 * chances.tolist(), rel=1e-14), done.stderr


def test_duckdb(chances):
    names = {}
    exec(examples("python"), names)
    for call in "churn(people)", "churn(*COLUMNS(* EXCLUDE id))":
        rows = names["connection"].sql(f"SELECT {call} FROM 'rows.csv' AS people").fetchall()
        assert [chance for (chance,) in rows] == pytest.approx(chances.tolist(), rel=1e-14)
