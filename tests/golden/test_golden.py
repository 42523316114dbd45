"""Files of format version 1, which every release must open, verify and predict from.

Each folder of v1/ has one model, rows, and beside each file of rows its framework's answers. If a
test here fails, users' files are broken too: mend the code, and never the files.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from wood_census import EVERYTHING, census

import deepwood

FOLDER = Path(__file__).with_name("v1")
FILES = sorted(FOLDER.glob("*/*.wood"))
each_file = pytest.mark.parametrize("wood", FILES, ids=lambda f: f"{f.parent.name}-{f.stem}")


def cases(wood):
    """Each file of rows, with the answers by output."""
    found = [path for path in sorted(wood.parent.glob("rows*")) if path.suffix != ".npz"]
    assert found
    return [(rows, dict(np.load(rows.with_suffix(".npz")))) for rows in found]


def compare(wood, output, found, expected):
    expected = expected.reshape(len(found), -1)
    found = found.reshape(len(found), -1)
    if output == "score" and (found.shape[1], expected.shape[1]) == (1, 2):
        expected = expected[:, 1:]  # a booster gives the second class alone
    if output == "label":
        np.testing.assert_array_equal(found.astype(str), expected)
    elif output == "leaf" or (output == "margin" and wood.parent.name != "built_head"):
        np.testing.assert_array_equal(found, expected)
    else:
        # These pass through exp or log, or are summed in another order.
        name = wood.parent.name
        rounding = 1e-6 if expected.dtype == np.float32 or name.startswith("calibrated") else 1e-13
        np.testing.assert_allclose(found, expected, rtol=0, atol=rounding * np.abs(expected).max())


def test_the_files_are_as_they_were_released():
    listed = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=FOLDER, text=True)
    assert listed.splitlines() == [
        f"{p.relative_to(FOLDER)}: OK" for p in sorted(FOLDER.glob("*/*"))
    ]


def test_between_them_they_use_the_whole_format():
    # Tests that wide take over 16,384 slots, and so a large file.
    assert EVERYTHING - set().union(*map(census, FILES)) == {("test bytes", n) for n in "34"}


@each_file
def test_it_verifies_and_gives_its_frameworks_answers(cli, wood):
    cli.run("verify", wood)
    for rows, answers in cases(wood):
        for output, expected in answers.items():
            base = ["--index-base", "0"] if rows.suffix == ".svm" else []
            compare(wood, output, cli.predict(wood, rows, output, *base), expected)


@each_file
def test_its_cells_give_them_too(cli, wood):
    """The kernel that walks the stored cells, and in T-REX each way of finding those."""
    rows, answers = cases(wood)[0]
    output = "margin" if "margin" in answers else "score"
    has_boxes = any(choice == "lane" for choice, _ in census(wood))
    for locator in ["canopy", "index"] if has_boxes else ["canopy"]:
        forced = os.environ | {"DEEPWOOD_KERNEL": "stored", "DEEPWOOD_LOCATOR": locator}
        found = cli.path(".npy")
        cli.run("predict", wood, rows, "--output", output, "-o", found, "--stats", env=forced)
        stats = json.loads(cli.notices.splitlines()[-1])
        assert (stats["kernel"].split("/")[0], stats["locator"]) == ("stored", locator)
        compare(wood, output, np.load(found), answers[output])


@pytest.mark.parametrize("name", ["forest_of_classes", "pipeline_steps", "calibrated_isotonic"])
def test_python_still_knows_the_estimators_methods(name):
    wood = FOLDER / name / "blockset.wood"
    rows, answers = cases(wood)[0]
    frame = pd.read_csv(rows)
    model = deepwood.open(wood)
    compare(wood, "label", model.predict(frame), answers["label"])
    compare(wood, "score", model.predict_proba(frame), answers["score"])
