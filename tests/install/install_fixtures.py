"""deepwood as its users get it: installed, or from its .deb files, away from the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
VERSION = re.search(r"deepwood VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
MODULES = {path.stem.removeprefix("libdeepwood_") for path in BUILD.glob("lib/libdeepwood_*.so")}


def run(*command, status=0, cwd="/", **variables):
    """Its standard output, or its standard error if it is meant to fail."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("DEEPWOOD_")}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=kept | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def needs(*programs):
    absent = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(absent), reason=f"not installed: {', '.join(absent)}")


def check_main_job(program, folder):
    for name in ("model.json", "rows.csv"):
        shutil.copy(ROOT / "tools/demo" / name, folder)
    run(program, "pack", "model.json", "-o", "model.wood", cwd=folder)
    run(program, "predict", "model.wood", "rows.csv", "-o", "scores.npy", cwd=folder)
    expected = np.loadtxt(ROOT / "tools/demo/expected.csv", skiprows=1, dtype=np.float32)
    np.testing.assert_allclose(np.load(folder / "scores.npy"), expected, rtol=3e-7)
    # It is the server's module that objects to this.
    refusal = run(program, "serve", "model.wood", "--host", "nowhere", cwd=folder, status=2)
    assert "IP address" in refusal


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `cmake --install` made, after a move."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """Each package's file, by its name."""
    if not (shutil.which("dpkg-shlibdeps") and shutil.which("file")):
        pytest.skip("dpkg-dev or file is not installed")
    folder = tmp_path_factory.mktemp("debs")
    quickly = "CPACK_DEBIAN_COMPRESSION_TYPE=none"
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, "-D", quickly)
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


def unpack(debs, names, folder):
    for name in names:
        run("dpkg-deb", "--extract", debs[name], folder)
    return folder / "usr"
