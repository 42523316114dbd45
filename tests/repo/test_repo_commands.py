"""Names, tags, removal and bad input, through the program and the package."""

import fcntl
import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from repo_cases import assert_same_model, continued, numbers, size_of

import deepwood
from deepwood import repo


@pytest.fixture
def filled(path, lineage):
    """Three versions of "m", of which the second is "prod"."""
    for number, file in enumerate(lineage[0][:3]):
        repo.add(path, "m", file, tags=["prod"] * (number == 1))
    return path


def flip(file, position):
    data = bytearray(file.read_bytes())
    data[position] ^= 0x10
    file.write_bytes(data)


def test_the_program_from_add_to_gc(cli, path):
    X, y = numbers()
    boosters, saved = continued(X, y, [10, 15]), cli.path(".json")
    for number, booster in enumerate(boosters, 1):
        booster.save_model(saved)
        added = cli.run("repo", "add", path, "churn", saved, "--tag", "a", "--tag", f"t{number}")
        assert added.stdout.decode() == f"{path}::churn@{number}\n"
    assert "15 trees, of which 5 are new" in cli.notices
    cli.run("repo", "tag", path, "churn@t1", "prod")
    listed = json.loads(cli.run("repo", "list", path, "--json").stdout)
    assert [(v["version"], v["tags"]) for v in listed] == [(1, ["prod", "t1"]), (2, ["a", "t2"])]
    heading, line = cli.run("repo", "list", path, "--name", "churn@prod").stdout.splitlines()
    assert (heading.split()[-1], line.split()[:2]) == (b"TAGS", [b"churn", b"1"])

    for selector, number in [("", 1), ("@latest", 1), ("@1", 0), ("@01", 0), ("@prod", 0)]:
        answers = cli.predict(f"{path}::churn{selector}", X, "score", "--memory", "2M")
        np.testing.assert_array_equal(answers[:, 0], boosters[number].inplace_predict(X))
    assert json.loads(cli.run("inspect", f"{path}::churn", "--json").stdout)["trees"] == 15
    cli.run("verify", f"{path}::churn")
    exported = cli.path(".wood")
    cli.run("repo", "export", path, "churn", "-o", exported)
    assert exported.read_bytes() == cli.pack(saved).read_bytes()
    assert b"2 versions and 15 stored trees" in cli.run("repo", "verify", path).stdout
    cli.run("repo", "remove", path, "churn", "--all")
    assert b"15 trees; the volumes now hold 0" in cli.run("repo", "gc", path).stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["inspect", "{0}::other"], 1, 'has no model "other"'),
        (["inspect", "{0}::m@9"], 1, 'has no version "9"'),
        (["inspect", "{0}::m@stage"], 1, 'has no tag "stage"'),
        (["inspect", "{0}::"], 2, "is not NAME"),
        (["inspect", "{0}::m@"], 2, "is not NAME"),
        (["inspect", "{0}/models::m"], 1, "is not a model repository"),
        (["inspect", "{0}x::m"], 1, "No such file"),
        (["repo", "add", "{0}", "../m", "{1}"], 2, "is not NAME"),
        (["repo", "add", "{0}", "m" * 101, "{1}"], 2, "up to 100"),
        (["repo", "add", "{0}", "m@4", "{1}"], 2, "a name alone"),
        (["repo", "add", "{0}", "m", "{1}", "--tag", "7"], 2, "cannot be a tag"),
        (["repo", "add", "{0}", "m", "{0}/format"], 1, "format"),
        (["repo", "add", "{0}", "m", "{1}", "--memory", "1M"], 1, "budget"),
        (["repo", "add", "{0}/volumes", "m", "{1}"], 1, "neither a model repository nor empty"),
        (["repo", "tag", "{0}", "m@1", "latest"], 2, "cannot be a tag"),
        (["repo", "tag", "{0}", "m@9", "prod"], 1, 'has no version "9"'),
        (["repo", "remove", "{0}", "m"], 2, "m@NUMBER"),
        (["repo", "remove", "{0}", "m@1", "--all"], 2, "m@NUMBER"),
        (["repo", "remove", "{0}", "m@2"], 1, 'has the tag "prod"'),
        (["repo", "remove", "{0}", "other", "--all"], 1, 'has no model "other"'),
        (["repo", "export", "{0}", "m", "-o", "{0}/volumes/1"], 2, "inside the repository"),
        (["repo", "gc", "{0}/models"], 1, "is not a model repository"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(cli, untouched, lineage, words, status, message):
    path, before = untouched
    cli.run(*(word.format(path, lineage[0][3]) for word in words), status=status)
    assert message in cli.notices
    assert (repo.list(path), size_of(path / "volumes")) == before


@pytest.fixture(scope="module")
def untouched(tmp_path_factory, lineage):
    path = tmp_path_factory.mktemp("untouched")
    repo.add(path, "m", lineage[0][0])
    repo.add(path, "m", lineage[0][1], tags="prod")
    return path, (repo.list(path), size_of(path / "volumes"))


def test_numbers_are_never_given_twice_and_latest_falls_back(filled, lineage):
    repo.remove(filled, "m@3")
    assert_same_model(f"{filled}::m", lineage[0][1], lineage[1])
    repo.add(filled, "m.2", lineage[0][0])
    repo.remove(filled, "m@prod")
    assert [(v.version, v.tags) for v in repo.list(filled, "m")] == [(1, ()), (2, ())]
    repo.remove(filled, "m", all=True)
    assert [v.name for v in repo.list(filled)] == ["m.2"]
    assert repo.add(filled, "m", lineage[0][0]).version == 4


def test_a_file_with_two_colons_in_its_name_is_still_a_file(filled, lineage):
    shutil.copy(lineage[0][0], f"{filled}::m")
    assert deepwood.open(f"{filled}::m").inspect()["trees"] == 20


def test_a_pickle_keeps_to_its_version(filled, lineage, monkeypatch):
    monkeypatch.chdir(filled)
    model = deepwood.open(".::m@prod")
    monkeypatch.chdir("/")
    assert repo.tag(filled, "m", "prod") == 3
    X = lineage[1]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_an_open_model_outlives_its_removal(filled, lineage):
    files, X = lineage
    opened = [deepwood.open(f"{filled}::m@{number}") for number in (1, 3)]
    repo.remove(filled, "m@3")
    freed = repo.gc(filled)
    assert (freed.freed_trees, freed.freed_bytes > 0) == (20, True)
    repo.add(filled, "other", files[4])
    for model, file in zip(opened, files[::2], strict=False):
        np.testing.assert_array_equal(model.predict(X), deepwood.open(file).predict(X))
        model.verify()


def test_a_second_writer_waits_or_says_so(cli, filled, lineage):
    with open(filled / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cli.run("repo", "gc", filled, "--wait", "0", status=1)
        assert "being changed by another writer" in cli.notices
        waiting = subprocess.Popen([cli.program, "repo", "add", filled, "m", lineage[0][3]])
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0.3)
        assert_same_model(repo.list(filled)[-1].location, lineage[0][2], lineage[1])
    assert (waiting.wait(60), len(repo.list(filled))) == (0, 4)


def test_writers_that_start_together_take_turns(cli, path, lineage):
    commands = [[cli.program, "repo", "add", path, "m", file] for file in lineage[0][:3]]
    processes = [subprocess.Popen(command) for command in commands]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: repo.add(path, "m", file), lineage[0][3:]))
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert sorted(version.trees for version in repo.list(path)) == [20, 40, 60, 80, 100]
    assert repo.verify(path) == (5, 100)


FORKS = """
import os, sys
from deepwood import repo

path, *files = sys.argv[1:]
repo.add(path, "m", files[0])
if os.fork() == 0:
    for file in files:
        repo.add(path, "m", file)
    repo.gc(path)
else:
    sys.exit(os.wait()[1] != 0)
"""


def test_a_forked_child_can_write_and_exit(filled, lineage):
    package = {"PYTHONPATH": str(Path(deepwood.__file__).parents[1])}
    command = [sys.executable, "-c", FORKS, filled, *lineage[0]]
    subprocess.run(command, env=os.environ | package, check=True, timeout=120)
    assert repo.verify(filled).versions == 9


def test_a_full_disk_loses_nothing(cli, filled, lineage):
    before = size_of(filled / "volumes")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (before + 5000, before + 5000))

    cli.run("repo", "add", filled, "m", lineage[0][4], status=1, preexec_fn=limit)
    assert "File too large" in cli.notices
    assert (size_of(filled / "volumes"), repo.verify(filled)) == (before, (3, 60))


def test_reading_needs_no_module(cli, filled, tmp_path):
    without = {"env": {"DEEPWOOD_MODULE_PATH": str(tmp_path)}}
    cli.run("verify", f"{filled}::m", **without)
    cli.run("repo", "list", filled, **without)
    cli.run("repo", "export", filled, "m", "-o", cli.path(".wood"), **without)
    cli.run("repo", "gc", filled, status=1, **without)
    assert "libdeepwood_repo.so" in cli.notices


def test_a_damaged_tree_is_reported_and_never_lent(filled, lineage):
    files, X = lineage
    flip(filled / "volumes/1", 5000)
    with pytest.raises(deepwood.DamagedError, match=r"(?s)m@1 is damaged.*m@2 is.*m@3 is"):
        repo.verify(filled)
    with pytest.raises(deepwood.DamagedError, match="m@3 is damaged"):
        deepwood.open(f"{filled}::m").predict(X)
    for version in ("m@1", "m@3"):
        with pytest.raises(deepwood.DamagedError, match=f"{version} is damaged"):
            repo.export(filled, version, filled.with_name("export.wood"))
    with pytest.warns(UserWarning, match="shares no tree"):
        assert repo.add(filled, "m", files[3]).new_trees == 80
    assert repo.add(filled, "m", files[4]).new_trees == 20
    assert_same_model(f"{filled}::m", files[4], X)


def test_a_missing_volume_can_be_restored_after_more_is_added(filled, lineage, tmp_path):
    shutil.move(filled / "volumes/1", tmp_path / "backup")
    with pytest.warns(UserWarning, match="volumes/1 is missing"):
        repo.add(filled, "m", lineage[0][3])
    shutil.move(tmp_path / "backup", filled / "volumes/1")
    assert repo.verify(filled).versions == 4


def test_a_damaged_file_is_not_added(path, lineage, tmp_path):
    flip(damaged := shutil.copy(lineage[0][0], tmp_path / "damaged.wood"), 5000)
    with pytest.raises(deepwood.DamagedError, match=r"damaged\.wood is damaged"):
        repo.add(path, "m", damaged)
    assert not path.exists()


def test_gc_publishes_again_what_was_damaged_or_deleted(filled):
    before = repo.list(filled)
    flip(filled / "models/m@1", 100)
    (filled / "models/m@prod").unlink()
    with pytest.raises(deepwood.DamagedError, match=r"(?s)m@1 is damaged.*m@prod is missing"):
        repo.verify(filled)
    repo.gc(filled)
    assert (repo.list(filled), repo.verify(filled).versions) == (before, 3)


@pytest.mark.parametrize("restored", [False, True])
def test_a_lost_or_old_catalogue_frees_nothing(filled, lineage, tmp_path, restored):
    shutil.copytree(filled / "catalogue", tmp_path / "old")
    repo.add(filled, "m", lineage[0][3])
    shutil.rmtree(filled / "catalogue")
    if restored:
        shutil.copytree(tmp_path / "old", filled / "catalogue")
    for change in (repo.gc, repo.verify, lambda path: repo.add(path, "n", lineage[0][0])):
        with pytest.raises(deepwood.DamagedError, match="add them to a new repository"):
            change(filled)
    assert_same_model(f"{filled}::m@4", lineage[0][3], lineage[1])


def test_a_newer_format_is_refused(filled):
    (filled / "format").write_text("deepwood repository 2\n")
    for use in (repo.list, repo.gc, repo.verify):
        with pytest.raises(deepwood.UnsupportedError, match="upgrade"):
            use(filled)


def test_many_changes_leave_few_tables(path):
    X, y = numbers()
    repo.add(path, "m", continued(X, y, [3000], max_depth=1)[0])
    for number in range(14):
        repo.tag(path, "m", f"t{number}")
        assert len([*path.glob("catalogue/*.sst")]) <= 5
    assert (len(repo.list(path)[0].tags), repo.verify(path)) == (14, (1, 3000))
