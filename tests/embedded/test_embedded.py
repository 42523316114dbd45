"""The predict-only build for AArch64, under QEMU, against the full program of this host."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/arm"
PROGRAM = BUILD / "bin/deepwood"
QEMU = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]
DEMO = ROOT / "tools/demo"
MODELS = [DEMO / "model.json", *sorted((ROOT / "tests/fuzz/seeds/model").iterdir())]


def run(*words, status=0, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def on_arm(*arguments, status=0):
    return run(*QEMU, PROGRAM, *arguments, status=status)


def test_program_is_small_and_needs_only_the_runtimes():
    assert PROGRAM.stat().st_size < 2_000_000
    needed = re.findall(r"NEEDED.*\[(.+?)\.so", run("readelf", "-d", PROGRAM).stdout)
    assert "libc" in needed
    assert set(needed) <= {"ld-linux-aarch64", "libc", "libgcc_s", "libm", "libstdc++"}


@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.name)
def test_margins_have_the_hosts_bits(cli, source):
    layout = "trex" if source.stem == "deep" else "auto"
    model = cli.pack(source, "--layout", layout, "--block-size", 512)
    columns = json.loads(on_arm("inspect", model, "--json").stdout)["columns"]
    random = np.random.default_rng(1)
    values = random.normal(2, 3, (3000, len(columns))).round(1)
    for index, column in enumerate(columns):
        if column["coding"] != "number":
            values[:, index] = random.integers(max(column["categories"], 1), size=len(values))
    rows, answers = cli.path(".npy"), cli.path(".npy")
    np.save(rows, values)
    on_arm("predict", model, rows, "--output", "margin", "-o", answers)
    expected = cli.predict(model, rows, "margin")
    assert np.load(answers).tobytes() == expected.tobytes()
    assert on_arm("verify", model).stdout.endswith(": ok\n")


@pytest.mark.parametrize("memory", ["1M", "64M"])
def test_csv_gives_the_frameworks_scores(cli, memory):
    header, *lines = (DEMO / "rows.csv").read_text().splitlines(keepends=True)
    rows = cli.path(".csv")
    rows.write_text(header + "".join(lines) * 1000)
    done = on_arm("predict", cli.pack(DEMO / "model.json"), rows, "--memory", memory, "--stats")
    expected = np.tile(np.loadtxt(DEMO / "expected.csv", skiprows=1), 1000)
    np.testing.assert_allclose(np.array(done.stdout.split()[1:], float), expected, rtol=3e-7)
    assert json.loads(done.stderr)["io"] == "pread+buffered"


def test_what_is_left_out_is_refused_by_name(cli):
    rows, zipped = DEMO / "rows.csv", cli.path(".csv.gz")
    zipped.write_bytes(gzip.compress(rows.read_bytes()))
    plain, compressed = cli.pack(DEMO / "model.json"), cli.pack(DEMO / "model.json", "--compress")
    assert "no gzip" in on_arm("predict", plain, zipped, status=1).stderr
    assert "--compress" in on_arm("predict", compressed, rows, status=1).stderr
    assert "leaf" in on_arm("predict", plain, rows, "--output", "leaf", status=1).stderr


def test_c_program_scores_a_model_that_it_carries(cli, tmp_path):
    model = cli.pack(DEMO / "model.json").read_bytes()
    (tmp_path / "model.c").write_text(
        f"unsigned char model_wood[] = {{{','.join(map(str, model))}}};\n"
        f"unsigned int model_wood_len = {len(model)};\n"
    )
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    run(
        *["aarch64-linux-gnu-gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-Iinclude"],
        *[ROOT / "docs/examples/embedded.c", "model.c", "-Llib", "-ldeepwood_predict"],
        *["-lstdc++", "-lm", "-Wl,--gc-sections"],
        cwd=tmp_path,
    )
    row = (DEMO / "rows.csv").read_text().splitlines()[1].split(",")
    expected = np.loadtxt(DEMO / "expected.csv", skiprows=1)[0]
    assert float(run(*QEMU, tmp_path / "a.out", *row).stdout) == pytest.approx(expected, rel=3e-7)
