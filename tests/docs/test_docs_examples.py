"""Runs the manual's examples, page by page, among the files that they name."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from manual import PAGES, ROOT, shell_lines
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import deepwood
from bench.serving.server import Server

# Other lines of shell build or install something, which is tested where that is built.
RUNS = re.compile(r"(deepwood|python -m deepwood|curl) ")
# These need AWS or a card; `tune` would replace the user's settings.
NEEDS_MORE = re.compile(r"https://|s3://|cuda|--device fpga(?!-sim)|deepwood tune")
RUN_ELSEWHERE = {"docs/clusters.md"}  # by tests/sql

_random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": _random.integers(18, 80, 300).astype(float),
        "income": _random.lognormal(10, 1, 300).round(),
        "city": pd.Categorical(_random.choice(["Lima", "Oslo", "Rome"], 300)),
    }
)
CODED = FRAME.assign(city=FRAME.city.cat.codes)
Y = (FRAME.age / 40 + np.log(FRAME.income) + CODED.city > 12.2).to_numpy(int)
FOREST = RandomForestClassifier(8, random_state=0).fit(CODED.to_numpy(), Y)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    rows = FRAME.head(20).assign(id=range(20), youngest=20, oldest=30)
    rows.loc[3, "age"] = np.nan
    rows.to_csv(folder / "rows.csv", index=False)
    rows.to_parquet(folder / "rows.parquet")
    booster = XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1, enable_categorical=True)
    booster.fit(FRAME, Y).save_model(folder / "model.json")
    deepwood.pack(folder / "model.json", folder / "model.wood")
    joblib.dump(booster, folder / "model.joblib")
    CatBoostRegressor(3, verbose=0, allow_writing_files=False, thread_count=1).fit(
        FRAME, Y, cat_features=["city"]
    ).save_model(str(folder / "model.cbm"))
    averaging = LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, verbose=-1)
    averaging.set_params(n_estimators=40, n_jobs=1).fit(FRAME, Y)
    for name in "forest.txt", "part1.txt", "part2.txt":
        averaging.booster_.save_model(folder / name)
    joblib.dump(averaging, folder / "forest.joblib")
    deepwood.pack(averaging, folder / "forest.wood")
    return folder


class Reader:
    """Someone who follows one page, in the current folder."""

    def __init__(self, program, stack):
        self.program = program
        self.library = program.parent.parent / "lib"
        self.stack = stack
        self.address = None  # of the latest server
        folders = [program.parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment = os.environ | {
            "PATH": os.pathsep.join(map(str, folders)),
            "PYTHONPATH": str(Path(deepwood.__file__).parent.parent),
        }
        self.names = {
            "deepwood": deepwood,
            "forest": FOREST,
            "model": deepwood.open("model.wood"),
            "X": CODED.to_numpy(np.float32),
            "y": Y,
            "frame": FRAME,
        }

    def follow(self, language, block):
        if language == "python" and not NEEDS_MORE.search(block):
            self._python(self._local(block))
        if language == "sql":
            self._sql(block)
        if language == "c":
            self._c(block)
        for line in shell_lines(language, block):
            if RUNS.match(line) and not NEEDS_MORE.search(line):
                self._shell(self._local(line))

    def _local(self, text):
        """The port is any free one, so that the examples reach only this test's own server."""
        assert self.address or "localhost" not in text
        return text.replace("localhost:8080", self.address or "")

    def _shell(self, line):
        if line.startswith("deepwood serve "):
            words = line.partition("#")[0].split()[2:]
            self.address = (
                f"127.0.0.1:{self.stack.enter_context(Server(self.program, *words)).port}"
            )
            return
        line = re.sub("^curl ", "curl --fail-with-body --noproxy '*' ", line)
        done = subprocess.run(
            line, shell=True, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"

    def _python(self, block):
        if not block.startswith(">>>"):
            exec(block, self.names)
            return
        transcript = doctest.DocTestParser().get_doctest(block, self.names, "the page", None, 0)
        assert not doctest.DocTestRunner().run(transcript, clear_globs=False).failed

    def _sql(self, block):
        """In a new database, which has the rows as `people`."""
        tables = [
            "CREATE TABLE people(age REAL, income REAL, city, id, youngest, oldest)",
            ".import --csv --skip 1 rows.csv people",
            "ALTER TABLE people ADD risk",
            "ALTER TABLE people ADD segment DEFAULT 'churn'",
            "CREATE TABLE models(name, bytes)",
        ]
        load = f".load '{self.library}/libdeepwood_sqlite'"
        self._shell(shlex.join(["sqlite3", "-bail", ":memory:", load, *tables, block]))

    def _c(self, block):
        """Statements, which leave no error behind if all is well."""
        Path("example.c").write_text(
            "#include <deepwood.h>\n#include <stdio.h>\n"
            f"int main(void) {{\n{block}\nreturn *dw_last_error() != 0; }}\n"
        )
        self._shell(
            f"cc -std=c99 -Wall -Werror -I '{ROOT}/src/api' example.c -L '{self.library}' "
            f"-ldeepwood -Wl,-rpath,'{self.library}' && ./a.out"
        )


def has_examples(page):
    return str(page) not in RUN_ELSEWHERE and any(
        language in ("python", "c") or any(map(RUNS.match, shell_lines(language, block)))
        for language, block in page.blocks
        if not NEEDS_MORE.search(block) or language == "sh"
    )


@pytest.mark.parametrize("page", filter(has_examples, PAGES), ids=str)
def test_examples_run(page, files, cli, monkeypatch):
    shutil.copytree(files, cli.folder, dirs_exist_ok=True)
    monkeypatch.chdir(cli.folder)
    with ExitStack() as stack:
        reader = Reader(cli.program, stack)
        for language, block in page.blocks:
            reader.follow(language, block)
