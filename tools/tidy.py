"""Runs clang-tidy on the given sources, through the units that a CMake build compiles them in."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The build's options may be GCC's.
_TIDY = ["clang-tidy", "--config-file=.clang-tidy", "--extra-arg=-Wno-unknown-warning-option"]
_INCLUDED = re.compile(r'^#include "(/.+)"', re.MULTILINE)
_USING = re.compile(r"^\s*using \w*(::\w+)+;", re.MULTILINE)


def _members(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(path).resolve() for path in _INCLUDED.findall(unit.read_text())}


def _alone(source: Path) -> list[str]:
    """For a source that the build leaves out, such as one for another architecture."""
    standard = "-std=c99" if source.suffix == ".c" else "-std=c++20"
    target = ["--target=aarch64-linux-gnu"] if source.stem == "neon" else []
    return [str(source), "--", standard, *target, "-I.", "-Isrc/api", '-DDEEPWOOD_VERSION=""']


def _jobs(build: Path, sources: set[Path]) -> list[list[str]]:
    commands = json.loads((build / "compile_commands.json").read_text())
    jobs, left = [], set(sources)
    for command in commands:
        members = _members(Path(command["file"])) & left
        if not members:
            continue
        left -= members
        jobs.append(["-p", str(build), command["file"]])
        # This check sees only the file that clang-tidy is given, and none that a unit includes.
        words = shlex.split(command["command"])
        jobs += [
            [
                "--checks=-*,misc-unused-using-decls",
                str(source),
                "--",
                *words[1 : words.index("-o")],
            ]
            for source in sorted(members)
            if _USING.search(source.read_text())
        ]
    return jobs + [_alone(source) for source in sorted(left)]


def _passes(job: list[str]) -> bool:
    command = [*_TIDY, *job]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        print(" ".join(command), done.stdout, sep="\n", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", type=int, default=1, help="how many to run at a time")
    parser.add_argument("build", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()
    jobs = _jobs(options.build, {source.resolve() for source in options.sources})
    with ThreadPoolExecutor(options.j) as pool:
        failures = list(pool.map(_passes, jobs)).count(False)
    print(f"clang-tidy: {len(options.sources)} sources in {len(jobs)} runs, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
