"""The commands as a shell sees them: arguments, pipes, signals and files left behind."""

import json
import os
import pty
import re
import resource
import select
import signal
import subprocess
import time

import lightgbm
import numpy as np
import pytest
import xgboost

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def start(cli, *arguments, **options):
    return subprocess.Popen([cli.program, *map(str, arguments)], bufsize=0, **(PIPES | options))


def read_line(process):
    assert select.select([process.stdout], [], [], 20)[0], "no answer came"
    return process.stdout.readline()


def test_help_and_version(cli):
    assert re.fullmatch(rb"deepwood \d+\.\d+\.\d+\n", cli.run("--version").stdout)
    for command in ("pack", "predict", "inspect", "verify"):
        assert command.encode() in cli.run("--help").stdout
        assert f"\n  deepwood {command} ".encode() in cli.run(command, "--help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage"),
        ("plant", "plant"),
        ("pack m.json", "-o"),
        ("pack m.json -o m.wood --iterations 0", "--iterations"),
        ("pack m.json -o m.wood --block-size 1000", "power of two"),
        ("pack m.json -o m.wood --missing ?", "not a number"),
        ("predict m.wood", "ROWS"),
        ("predict m.wood r.csv --output best", "score|margin"),
        ("predict m.wood r.csv --memory lots", "--memory"),
        ("predict m.wood r.csv --threads -1", "--threads"),
        ("predict m.wood r.csv --device abacus", "auto|cpu"),
    ],
)
def test_bad_command_line_is_status_2(cli, line, message):
    cli.run(*line.split(), status=2)
    assert message in cli.notices


def test_absent_files_are_named(cli, packed):
    for arguments in (
        ["inspect", "gone"],
        ["pack", "gone", "-o", cli.path(".wood")],
        ["predict", packed().path, "gone"],
    ):
        cli.run(*arguments, status=1, cwd=cli.folder)
        assert re.search("gone.*No such file", cli.notices)


def test_options_that_do_not_suit_are_refused(cli, packed):
    model = packed()
    for options in (
        ["--output", "label"],
        ["--index-base", 1],
        ["--offset", "a", "--offset", "b"],
        ["--keep", 1, "-o", cli.path(".npy")],
        ["-o", cli.path(".csv.gz")],
    ):
        assert model.refusal("1,2,3\n", *options, status=2).startswith("deepwood: ")


def test_output_may_not_be_an_input(cli, trained, packed):
    model = packed()
    rows, link, source = cli.path(".csv"), cli.path(".csv"), cli.path(".json")
    rows.write_text("1,2,3\n")
    link.symlink_to(rows)
    source.write_bytes(trained().path.read_bytes())
    wood = cli.path("")
    wood.write_bytes(model.path.read_bytes())
    before = {path: path.read_bytes() for path in cli.folder.iterdir()}
    with rows.open() as redirected:
        for arguments in (
            ["predict", wood, rows, "-o", link],
            ["predict", wood, rows, "-o", wood],
            ["predict", wood, "-", "-o", rows],
            ["pack", source, "-o", source],
            ["pack", source, "--sample", rows, "-o", rows],
        ):
            cli.run(*arguments, status=2, stdin=redirected)
            assert "also an input" in cli.notices
    assert {path: path.read_bytes() for path in cli.folder.iterdir()} == before


def test_rows_on_a_pipe_are_answered_as_they_come(cli, packed):
    model = packed()
    with start(cli, "predict", model.path, "-") as process:
        process.stdin.write(b"Title\r\n")
        process.stdin.write(b"age,net income,score\r\n")
        for age in (1, 1000, 2500):
            process.stdin.write(f"{age},2,0.5\r\n".encode())
            if age == 1:
                assert read_line(process) == b"score\n"
            assert np.float32(read_line(process)) == model.expected(np.array([[age, 2, 0.5]]))[0]
        process.stdin.close()
        assert process.wait() == 0


def test_closed_pipe_ends_the_job_quietly(cli, packed):
    rows = cli.path(".csv")
    rows.write_text("1,2,3\n" * 200_000)
    with start(cli, "predict", packed().path, rows) as process:
        read_line(process)
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def test_full_device_is_a_failure(cli, packed):
    assert "No space left" in packed().refusal("1,2,3\n", "-o", "/dev/full")


def test_progress_shows_only_on_a_terminal(cli, packed):
    model = packed()
    screen, terminal = pty.openpty()
    for stderr in (subprocess.PIPE, terminal):
        with start(cli, "predict", model.path, "-", stderr=stderr) as process:
            process.stdin.write(b"1,2,3\n")
            read_line(process)
            time.sleep(0.25)
            assert not process.communicate(b"1,2,3\n")[1]
    os.close(terminal)
    assert re.search(rb"predicting.* 2 rows\r\x1b\[K$", os.read(screen, 1000))
    os.close(screen)


def test_stats_and_the_budget(cli, packed):
    model = packed()
    model.run("1,2,3\n" * 500_000, "--stats", "--memory", "2M")
    stats = json.loads(cli.notices)
    assert {"seconds", "reads", "bytes_read", "io", "kernel", "device"} <= stats.keys()
    assert stats["rows"] == 500_000
    assert 100_000 < stats["peak_memory"] <= 2 << 20


def test_the_smallest_budget_that_inspect_names_works(cli, packed):
    model = packed(categories=True)
    text = model.frame.to_csv(index=False)
    overview = cli.run("inspect", model.path).stdout.decode()
    least = re.search(r"smallest workable +(\S+)", overview)[1]
    model.check(text, "--memory", least)
    assert f"needs at least {least}" in model.refusal(text, "--memory", "100K")


def test_inspect_describes_the_model_harmlessly(cli):
    source = cli.path(".json")
    data = xgboost.DMatrix(np.eye(2), [0, 1], feature_names=["größe", "a\x07b\u202e\x9b"])
    xgboost.train({"objective": "binary:logistic"}, data, 3).save_model(source)
    wood = cli.pack(source)
    overview = cli.run("inspect", wood).stdout.decode()
    assert re.search(r"trees +3\n", overview)
    assert "größe" in overview
    assert "one of 2: 0, 1" in overview
    assert overview.replace("\n", "").isprintable()
    assert json.loads(cli.run("inspect", wood, "--json").stdout)["trees"] == 3


def test_pack_options_never_change_an_answer(cli, trained, packed):
    model = packed(categories=True)
    sample = cli.path(".csv")
    model.frame.to_csv(sample, index=False)
    plain = model.path.read_bytes()
    for options in (["--compress"], ["--block-size", "512"], ["--sample", sample]):
        model.path = cli.pack(trained(categories=True).path, "--layout", "blockset", *options)
        assert model.path.read_bytes() != plain or options[0] == "--sample"
        assert cli.run("verify", model.path).stdout.endswith(b": ok\n")
        model.check(sample.read_bytes())
    sample.write_text("age,net income,score,city,size\n1,2,x,Oslo,10\n")
    assert "line 2" in cli.refusal(trained(categories=True).path, "--sample", sample)


def test_several_forests_pack_into_one(cli):
    rows = np.random.default_rng(0).random((200, 2))
    settings = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1, "verbose": -1}
    parts, wood = [cli.path(".txt"), cli.path(".txt")], cli.path(".wood")
    total = 0
    for column, (part, trees) in enumerate(zip(parts, (2, 6), strict=True)):
        data = lightgbm.Dataset(rows, rows[:, column])
        booster = lightgbm.train(settings | {"num_threads": 1}, data, trees)
        booster.save_model(part)
        total += trees * booster.predict(rows)
    cli.run("pack", *parts, "-o", wood, "--memory", "16M")
    np.testing.assert_allclose(cli.predict(wood, rows)[:, 0], total / 8, rtol=1e-14)


def test_damaged_file_gives_an_error_or_the_right_answer(cli, packed):
    model = packed()
    rows, damaged = cli.path(".csv"), cli.path(".wood")
    model.frame.to_csv(rows, index=False)
    right = cli.run("predict", model.path, rows).stdout
    whole = model.path.read_bytes()
    for size in (0, 7, len(whole) // 2, len(whole) - 1):
        damaged.write_bytes(whole[:size])
        cli.run("predict", damaged, rows, status=1)
        assert damaged.name in cli.notices
    for bit in np.random.default_rng(0).integers(8 * len(whole), size=60):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        damaged.write_bytes(flipped)
        cli.run("verify", damaged, status=1)
        assert damaged.name in cli.notices
        done = subprocess.run([cli.program, "predict", damaged, rows], capture_output=True)
        assert (done.returncode, done.stdout) in ((0, right), (1, b""))


@pytest.fixture
def earlier(cli):
    """A folder whose files must stay exactly as they are."""
    folder = cli.path("")
    folder.mkdir()
    files = dict.fromkeys(["out.csv", "out.npy", "out.wood"], "earlier")
    for name, text in files.items():
        (folder / name).write_text(text)
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.mark.parametrize("name", ["out.csv", "out.npy"])
def test_failed_or_killed_predict_leaves_the_earlier_output(cli, packed, earlier, name):
    command = ["predict", packed().path, "-", "-o", earlier / name]
    many = b"1,2,3\n" * 400_000
    cli.run(*command, input=many + b"1,2\n", status=1)
    assert "line 400001" in cli.notices
    cli.run(*command, input=many, status=1, preexec_fn=limit_file_size)
    assert "too large" in cli.notices
    for number in (signal.SIGINT, signal.SIGKILL):
        with start(cli, *command) as process:
            process.stdin.write(many)
            process.send_signal(number)
            assert process.wait() == -number


def test_failed_or_killed_pack_leaves_the_earlier_output(cli, trained, earlier):
    source, cut, sample = trained().path, cli.path(".json"), cli.path(".csv")
    output = ["-o", earlier / "out.wood"]
    cut.write_bytes(source.read_bytes()[:-100])
    cli.run("pack", cut, *output, status=1)
    cli.run("pack", source, *output, status=1, preexec_fn=limit_file_size)
    # Opening the pipe returns once the packer has opened it too, and so is at work.
    os.mkfifo(sample)
    with start(cli, "pack", source, *output, "--sample", sample) as process, sample.open("w"):
        process.kill()
        assert process.wait() == -signal.SIGKILL
