"""python -m bench: trains, checks and times, and prints the results as Markdown."""

import argparse
import os
import subprocess
import sys
import warnings
from pathlib import Path

# Before NumPy or any engine loads; child processes inherit it.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from bench import machine
from bench.agreement import DisagreementError
from bench.config import ROOT, Config
from bench.peers import PEERS
from bench.report import paragraphs, rewrite_section
from bench.suites import SUITES

_PAGE = ROOT / "docs" / "benchmarks.md"


def _parse() -> argparse.Namespace:
    listing = "\n".join(f"  {suite.name:12}{suite.summary}" for suite in SUITES.values())
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="Times deepwood beside other engines, having checked that the answers agree.",
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="those to run; all, if none is named")
    add("--data", type=Path, metavar="DIR", help="the data sets, instead of fetching them")
    add("--cache", type=Path, default=ROOT / "build/bench-cache", metavar="DIR")
    add("--build", type=Path, default=ROOT / "build/bench", metavar="DIR", help="CMake's folder")
    add("--models", default="*", metavar="GLOB", help="only these, such as 'flights-xgb*'")
    add(
        "--given",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        metavar=("MODEL", "ROWS"),
        help="adds XGBoost's JSON or LightGBM's text to the matrix, with a CSV without a header",
    )
    packages = sorted({peer.package for peer in PEERS})
    add("--peers", nargs="*", choices=packages, metavar="PACKAGE", help="only these, or none")
    add("--cap", type=int, default=Config.cap_seconds, help="CPU seconds for a peer's compile")
    add("--gigabytes", type=float, default=Config.scale_gigabytes, help="for the scale suite")
    add("--prepare-only", action="store_true", help="build, train, compile and pack; time nothing")
    add("--write-docs", action="store_true", help="also put the tables in docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if options.write_docs and (options.peers is not None or options.models != "*"):
        parser.error("--write-docs needs whole suites; leave out --peers and --models")
    return options


def _build(folder: Path) -> None:
    if not (folder / "python").exists():
        options = ["-DDEEPWOOD_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
        configure = ["cmake", "--preset", "release", "-B", str(folder), *options]
        subprocess.run(configure, cwd=ROOT, stdout=sys.stderr, check=True)
    build = ["cmake", "--build", str(folder), "--target", "bench", "python_package"]
    subprocess.run(build, stdout=sys.stderr, check=True)


def _run(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    config = Config(
        cache=options.cache.resolve(),
        build=options.build.resolve(),
        charts=_PAGE.with_name("charts") if options.write_docs else Config.charts,
        data=options.data,
        peers=None if options.peers is None else tuple(options.peers),
        models=options.models,
        given=tuple(map(tuple, options.given)),
        cap_seconds=options.cap,
        scale_gigabytes=options.gigabytes,
    )
    config.cache.mkdir(parents=True, exist_ok=True)
    _build(config.build)
    for suite in (SUITES[name] for name in options.suites or SUITES):
        suite.prepare(config)
        if options.prepare_only:
            continue
        text = paragraphs(suite.run(config), f"Machine: {machine.describe()}.")
        print(f"## {suite.name}: {suite.summary}\n\n{text}\n", flush=True)
        if options.write_docs:
            rewrite_section(_PAGE, suite.name, text)


if __name__ == "__main__":
    try:
        _run(_parse())
    except (DisagreementError, OSError, RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
