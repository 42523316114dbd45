"""deepwood hdl: the unrolled modules under Verilator, against the CPU."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import deepwood

# A module's name: its model, and options.
CIRCUITS = {
    "classes": ("xgboost",),
    "doubles": ("lightgbm", "--error", "1e-9"),
    "floats": ("lightgbm_zeros", "--input", "float32", "--error", "0.1"),
    "rounded": ("forest", "--input", "float64"),
}


@dataclass
class Simulation:
    folder: object
    reports: dict

    def run(self, name, rows=None):
        return subprocess.run(
            ["obj_dir/Vall", f"+run={name}", f"+rows={rows or f'{name}_forest_rows.hex'}"],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )

    def figure(self, name, pattern):
        return float(re.search(pattern, self.reports[name])[1])


@cache
def simulate(real, program, folder):
    """Builds all the benches as one program, since Verilator's runtime takes most of the time."""
    reports = {}
    for name, (model, *options) in CIRCUITS.items():
        command = [program, "hdl", real(model).path, "-o", folder, "--name", name, *options]
        reports[name] = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        bench = folder / f"{name}_forest_tb.sv"
        gate = f'initial if ($test$plusargs("run={name}")) begin'
        bench.write_text(bench.read_text().replace("initial begin", gate))
    sources = [path.name for path in folder.glob("*v")]
    command = ["verilator", "--binary", "--prefix", "Vall", "-Wno-MULTITOP", *sources]
    command += [
        "-fno-table",
        "--output-split",
        "0",
        "-MAKEFLAGS",
        "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Simulation(folder, reports)


@pytest.fixture
def simulation(real, cli, tmp_path_factory):
    if not shutil.which("verilator"):
        pytest.skip("Verilator is not installed")
    return simulate(real, cli.program, tmp_path_factory.getbasetemp() / "hdl")


def passed(done):
    """Rows, clocks, and the largest error."""
    assert done.returncode == 0, done.stdout
    found = re.search(r"passed: (\d+) rows in (\d+) clocks; .* is (\S+),", done.stdout)
    return int(found[1]), int(found[2]), float(found[3])


@pytest.mark.parametrize("name", CIRCUITS)
def test_a_row_every_clock_within_the_reported_error(simulation, name):
    rows, clocks, largest = passed(simulation.run(name))
    assert clocks == rows + simulation.figure(name, r"latency +(\d+)") - 1
    assert largest <= simulation.figure(name, r"at most (\S+)") < 30 * largest
    lint = ["verilator", "--lint-only", "-Wall", f"{name}_forest.v"]
    done = subprocess.run(lint, cwd=simulation.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", CIRCUITS)
def test_other_rows_agree_and_a_wrong_margin_fails(simulation, real, cli, name):
    model = real(CIRCUITS[name][0])
    bits = int(simulation.figure(name, r"of float(\d+)"))
    rows = model.rows.astype(f"float{bits}")
    margins = cli.predict(model.path, rows, "margin").astype(np.float64)
    module = (simulation.folder / f"{name}_forest.v").read_text()
    ports = rows[:, [int(column) for column in re.findall(r"input wire \S+ x(\d+)", module)]]

    def run():
        words = np.hstack([ports.view(f"uint{bits}").astype(np.uint64), margins.view(np.uint64)])
        np.savetxt(cli.folder / "rows.hex", words, "%x")
        return simulation.run(name, cli.folder / "rows.hex")

    assert passed(run())[0] == len(rows)
    margins[123, -1] += 2.1 * simulation.figure(name, r"at most (\S+)")
    done = run()
    assert done.returncode != 0
    assert "row 123" in done.stdout


def test_widths_follow_the_error(cli, real):
    def widths(*options):
        report = cli.run("hdl", real("lightgbm").path, "-o", cli.folder, *options).stdout.decode()
        found = re.search(r"of (\d+) bits.*at most (\S+)", report, re.DOTALL)
        return int(found[1]), float(found[2])

    (coarse, error), (fine, _) = widths("--error", "0.5"), widths("--error", 0.5 / 1024)
    assert 0.2 < error <= 0.503
    assert 9 <= fine - coarse <= 11


def test_names_stay_names(cli):
    names = ["module", "a */ b\n`define", "größe", "// verilator lint_off", "1"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), columns=names)
    deepwood.pack(DecisionTreeRegressor().fit(X, X.sum(axis=1)), cli.folder / "2 `wire.wood")
    cli.run("hdl", cli.folder / "2 `wire.wood", cwd=cli.folder)
    module = (cli.folder / "m2_wire_forest.v").read_text("ascii")
    ports = re.findall(r"input wire \S+ (\S+),", module)
    assert ports == ["x0_module", "x1_a_b_define", "x2_gr_e", "x3_verilator_lint_off", "x4_1"]


def test_what_cannot_be_unrolled_is_named_and_nothing_is_written(cli, real):
    def refusal(model, *options, status=1):
        cli.run("hdl", model, "-o", cli.folder / "rtl", *options, status=status)
        assert not (cli.folder / "rtl").exists()
        return cli.notices

    def packed(model, rows):
        X = np.random.default_rng(0).normal(size=(rows, 1))
        deepwood.pack(model.fit(X, X[:, 0]), cli.folder / "model.wood")
        return cli.folder / "model.wood"

    assert "linear leaves" in refusal(real("lightgbm_linear").path)
    assert "at most 32768" in refusal(packed(DecisionTreeRegressor(), 40_000))
    scaled = make_pipeline(StandardScaler(), DecisionTreeRegressor())
    assert "transforms" in refusal(packed(scaled, 50))
    assert "the least is" in refusal(real("xgboost").path, "--error", "1e-9", status=2)
    for bad in ("0", "nan", "inf", "0.1x"):
        assert "not a number above 0" in refusal(real("xgboost").path, "--error", bad, status=2)
