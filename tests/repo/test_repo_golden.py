"""Repositories that released versions wrote, with their frameworks' own answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import deepwood
from deepwood import repo

GOLDEN = Path(__file__).parent / "golden"


def assert_as_expected(path, expected):
    listed = {f"{version.name}@{version.version}": version for version in repo.list(path)}
    for name, wanted in expected["versions"].items():
        assert (listed[name].hash, [*listed[name].tags]) == (wanted["hash"], wanted["tags"])
        answers = deepwood.open(f"{path}::{name}").predict(np.array(expected["rows"]))
        assert answers.tolist() == wanted["answers"]
    assert repo.verify(path).versions == len(listed)


@pytest.mark.parametrize("format", ["1"])
def test_it_opens_takes_changes_and_hashes_as_it_did(format, path, tmp_path):
    expected = json.loads((GOLDEN / format / "expected.json").read_text())
    shutil.copytree(GOLDEN / format / "repository", path)
    assert_as_expected(path, expected)

    # Packed again, a version must find its trees under the same hashes.
    for name, wanted in expected["versions"].items():
        repo.export(path, name, tmp_path / "again.wood", layout="blockset")
        again = repo.add(path, "again", tmp_path / "again.wood")
        assert (again.hash, again.new_trees) == (wanted["hash"], 0)
    assert repo.add(path, "boosted", f"{path}::boosted").version == 4
    repo.remove(path, "again", all=True)
    repo.gc(path)
    assert_as_expected(path, expected)
