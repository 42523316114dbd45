"""The FPGA designs: simulated clock cycles of the whole array, and Yosys's counts of cells."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets, product, records
from bench.agreement import require_exact
from bench.config import ROOT, Config
from bench.datasets import Matrix
from bench.records import Record
from bench.report import Target, duration, figure, paragraphs, table
from bench.suites.suite import Suite
from bench.timing import progress
from bench.workloads import Vector, Workload

_ENGINES = 128
_ROWS = 4000
_DEPTH_TEN = {"flights": "flights, 11 features", "noise": "random numbers, 64 features"}
_OTHERS = ("xgb6", "xgb8", "lgb255")
_U50 = {"LUTs": 871_000, "Registers": 1_743_000, "RAMB36": 1344, "URAM": 640}
# What each of Yosys's cells takes. Carry chains and wide multiplexers come with their LUTs.
_CELLS = {
    r"LUT\d|INV|SRL\w+": ("LUTs", 1.0),
    r"RAM(32M16|64M8|32X16DR8|64X8SW)": ("LUTs", 8.0),
    r"RAM(32|64)M": ("LUTs", 4.0),
    r"FD[RSCP]E": ("Registers", 1.0),
    r"RAMB36E2": ("RAMB36", 1.0),
    r"RAMB18E2": ("RAMB36", 0.5),
    r"URAM288": ("URAM", 1.0),
    r"CARRY\d|MUXF\d": ("LUTs", 0.0),
}


def _call(*command: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")
    return done


def _missing_tools() -> list[str]:
    return [tool for tool in ("verilator", "yosys") if not shutil.which(tool)]


def _simulator(config: Config) -> Path:
    return config.build.with_name("fpga-128")


def _depth_ten(config: Config, name: str) -> tuple[Any, Matrix]:
    """A random forest of 128 trees, and rows for it."""
    import joblib
    from sklearn.ensemble import RandomForestRegressor

    path = config.cache / f"{name}-depth10.joblib"
    if not records.read(path):
        progress(f"training {path.stem}")
        if name == "flights":
            data = datasets.load(name, config.data)
            rows, target = data.rows[: 2 * _ROWS + 50_000], data.target[: 2 * _ROWS + 50_000]
        else:
            rows = np.random.default_rng(0).random((2 * _ROWS + 20_000, 64), np.float32)
            target = rows.sum(axis=1, dtype=np.float64)
        model = RandomForestRegressor(_ENGINES, max_depth=10, max_features=4, random_state=0)
        joblib.dump((model.fit(rows[2 * _ROWS :], target[2 * _ROWS :]), rows[: 2 * _ROWS]), path)
        records.write(path, {"trees": _ENGINES})
    model, rows = joblib.load(path)
    return model, rows


def _prepare(config: Config) -> None:
    if _missing_tools():
        return
    build = _simulator(config)
    whole_array = "-DDEEPWOOD_FPGA_SIM=GROUPS=4;LANES=32"
    progress("building the simulator of 128 engines")
    _call("cmake", "--preset", "release", "-B", build, whole_array, cwd=ROOT)
    _call("cmake", "--build", build, "--target", "deepwood_fpga_sim")
    for name in _DEPTH_TEN:
        model, _ = _depth_ten(config, name)
        product.package(config).pack(model, config.cache / f"{name}-depth10.wood")
    for key in (*_OTHERS, "small"):
        product.prepare(Workload(config, "flights", key))


def _simulate(
    config: Config, model: Path, rows: Matrix, expected: Vector, batch: int = 0
) -> Record:
    """The device's statistics for a run on the 128 engines, whose answers were checked."""
    given, answers = config.cache / "rows.npy", config.cache / "answers.npy"
    np.save(given, rows)
    command = [config.program("deepwood"), "predict", model, given, "-o", answers, "--stats"]
    command += ["--device", "fpga-sim", "--threads", 1, "--batch-rows", batch or len(rows)]
    modules = {"DEEPWOOD_MODULE_PATH": str(_simulator(config) / "lib")}
    errors = _call(*command, env=os.environ | modules | {"DEEPWOOD_FPGA_STALLS": "0"}).stderr
    require_exact(f"the simulated FPGA on {model.name}", np.load(answers), expected)
    return dict(json.loads(errors.splitlines()[-1])["offload"])


def _cycles(config: Config, model: Path, rows: Matrix, expected: Vector) -> tuple[float, float]:
    """What each row of the second half adds, and what is left for loading nodes and draining."""
    half = len(rows) // 2
    first = _simulate(config, model, rows[:half], expected[:half])["cycles"]
    both = _simulate(config, model, rows, expected)["cycles"]
    return (both - first) / half, 2 * first - both


def _steps(config: Config) -> str:
    lines = []
    for name, title in _DEPTH_TEN.items():
        model, rows = _depth_ten(config, name)
        path = config.cache / f"{name}-depth10.wood"
        each, fixed = _cycles(config, path, rows, model.predict(rows))
        steps = model.decision_path(rows[_ROWS:])[0].nnz / _ROWS / _ENGINES - 1
        verdict = Target(0.9, unit="").judge(steps / each)
        lines.append([title, figure(fixed), figure(each), figure(steps), *verdict])
    header = ["128 trees of depth 10", "Clocks to load", "Clocks a row", "Steps a tree"]
    return table([*header, "Steps an engine a clock", "Target", "Result"], lines)


def _other_models(config: Config) -> str:
    lines = []
    for key in _OTHERS:
        workload = Workload(config, "flights", key)
        path = product.DEEPWOOD.artifact(workload)
        each, fixed = _cycles(config, path, workload.rows(_ROWS), workload.answers(_ROWS))
        lines.append([workload.title, str(workload.recipe.trees), figure(fixed), figure(each)])
    return table(["Model", "Trees", "Clocks to load", "Clocks a row"], lines)


def _host_time(config: Config) -> str:
    """All stages but the kernel's. The simulator shares the host's memory, so no bus is timed."""
    workload, count = Workload(config, "flights", "xgb6"), 20_000
    path = product.DEEPWOOD.artifact(workload)
    stages = _simulate(config, path, workload.rows(count), workload.answers(count), 1000)["seconds"]
    work = {"Ranking keys": "upload", "Reordering leaves": "download", "Adding leaves": "finish"}
    line = [workload.title, *(duration(stages[stage] / count) for stage in work.values())]
    return table(["A row, on one thread", *work], [line])


def _synthesise(config: Config, title: str, top: str, files: Sequence[Path], setup: str) -> Any:
    """Modules stay whole, so the one engine is mapped once, and counted for each instance."""
    progress(f"synthesising {title}")
    counts = config.cache / "cells.txt"
    script = f"{setup}; synth_xilinx -family xcup -uram -noiopad -noclkbuf -top {top}"
    script += f"; tee -o {counts.name} stat"
    _call("yosys", "-q", "-f", "verilog -sv", "-p", script, *files, cwd=config.cache)
    used: Counter[str] = Counter()
    for cell, count in re.findall(r"(\S+) +(\d+)", counts.read_text().split("Number of cells")[-1]):
        kinds = [kind for pattern, kind in _CELLS.items() if re.fullmatch(pattern, cell)]
        if not kinds and cell != ":":
            raise RuntimeError(f"Yosys used the cell {cell}, whose size is not listed")
        for resource, size in kinds:
            used[resource] += round(size * int(count))
    cells = [f"{used[name]:,} ({used[name] / most:.0%})" for name, most in _U50.items()]
    return [title, *cells, "yes" if all(used[n] <= most for n, most in _U50.items()) else "**no**"]


def _run(config: Config) -> str:
    if missing := _missing_tools():
        return f"Skipped: {' and '.join(missing)} must be installed."
    small = Workload(config, "flights", "small")
    command = [config.program("deepwood"), "hdl", product.DEEPWOOD.artifact(small)]
    report = _call(*command, "--name", "small", "--input", "float32", cwd=config.cache).stdout
    rtl = sorted((ROOT / "accel/fpga/rtl").glob("*.sv"), key=lambda path: path.stem != "forest_map")
    top = "deepwood_forest"
    ultra = f"chparam -set NODES 8192 -set ULTRA 1 {top}"
    designs = [
        _synthesise(config, "128 engines of 2,048 splits, in BRAM", top, rtl, ""),
        _synthesise(config, "128 engines of 8,192 splits, in URAM", top, rtl, ultra),
        _synthesise(
            config, f"{small.title}, unrolled", "small_forest", [Path("small_forest.v")], ""
        ),
    ]
    return paragraphs(
        "Simulated cycles:",
        _steps(config),
        _other_models(config),
        "Measured on the host, beside the simulator:",
        _host_time(config),
        "Estimates by Yosys, with their shares of an Alveo U50:",
        table(["Design", *_U50, "Fits"], designs),
        "```\n" + report[report.index("inputs") : report.index("files")] + "```",
    )


SUITE = Suite("fpga", "simulated cycles of 128 engines; Yosys's counts", _prepare, _run)
