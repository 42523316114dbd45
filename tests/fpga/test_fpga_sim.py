"""--device fpga-sim, and the RTL's lint."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import deepwood

RTL = Path(__file__).resolve().parents[2] / "accel/fpga/rtl"
MODELS = ["xgboost", "lightgbm", "lightgbm_zeros", "lightgbm_linear", "deep_forest", "histogram"]

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="Verilator is not installed")


@pytest.mark.parametrize("name", MODELS)
def test_real_models_give_the_cpus_bits_under_stalls(cli, real, name, monkeypatch):
    model = real(name)
    monkeypatch.setenv("DEEPWOOD_FPGA_STALLS", "40")
    for output in ("margin", "score"):
        cpu = cli.predict(model.path, model.rows, output, "--device", "cpu")
        found = cli.predict(model.path, model.rows, output, "--device", "fpga-sim", "--stats")
        assert found.tobytes() == cpu.tobytes()
        stats = json.loads(cli.notices.splitlines()[-1])
        assert stats["device"] == "fpga-sim"
        assert stats["offload"]["cycles"] > len(model.rows)


def test_the_deep_forest_overflows_an_engine(real):
    assert min(tree.get_n_leaves() for tree in real("deep_forest").model.estimators_) > 2048


def test_python_gets_the_frameworks_answers(real):
    model = real("lightgbm")
    opened = deepwood.open(model.path, device="fpga-sim", threads=3)
    for count in (1, 37, len(model.rows)):
        rows = model.rows[:count]
        np.testing.assert_array_equal(opened.predict(rows), model.model.predict(rows))
    assert opened.stats()["device"] == "fpga-sim"


def test_a_bad_share_of_stalls_is_refused(cli, real, tmp_path):
    np.save(tmp_path / "rows.npy", real("forest").rows)
    command = ["predict", real("forest").path, tmp_path / "rows.npy", "--device", "fpga-sim"]
    cli.run(*command, status=2, env=os.environ | {"DEEPWOOD_FPGA_STALLS": "100"})
    assert "DEEPWOOD_FPGA_STALLS must be" in cli.notices


@pytest.mark.parametrize(
    "parameters",
    ["", "GROUPS=1 LANES=2 NODES=32768 FEATURES=16 RING_WORDS=64 ULTRA=1", "GROUPS=3 LANES=4"],
)
def test_lint_is_clean(parameters):
    sources = sorted(RTL.glob("*.sv"), key=lambda path: path.stem != "forest_map")
    command = ["verilator", "--lint-only", "-Wall", "--top-module", "deepwood_forest", *sources]
    done = subprocess.run(
        command + [f"-G{each}" for each in parameters.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "%Warning" not in done.stderr
