"""`python -m deepwood`: the native program's commands, and the files that only Python reads."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _program
from ._errors import ArgumentError, BadModelError, Error, UnsupportedError

_PICKLE_ENDINGS = (".joblib", ".pkl", ".pickle")
_COMPRESSED_ENDINGS = (".z", ".gz", ".bz2", ".xz", ".lzma", ".lz4")


def _named_as_pickle(path: str) -> bool:
    """By name, never by content: a pickle that is called model.json must not get to run."""
    stem, ending = os.path.splitext(path.lower())
    return (stem if ending in _COMPRESSED_ENDINGS else stem + ending).endswith(_PICKLE_ENDINGS)


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f"python -m deepwood {command}",
        description=f"{description} `deepwood {command} --help` explains the options.",
        allow_abbrev=False,
    )


def _iterations(text: str) -> int | str:
    return text if text in ("best", "all") else int(text)


def _load(path: str) -> Any:
    import joblib

    try:
        return joblib.load(path)
    except OSError:
        raise
    except Exception as error:
        raise BadModelError(f"{path}: joblib cannot load it: {error!r}") from None


def _pack(arguments: list[str]) -> None:
    parser = _parser("pack", "Also packs .cbm files and pickles. A pickle runs code as it loads.")
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("-o", dest="path", required=True, metavar="OUT.wood")
    parser.add_argument("--pickle", action="store_true", help="unpickle MODEL, whatever its name")
    parser.add_argument("--layout", choices=["auto", "blockset", "trex"], default="auto")
    parser.add_argument("--for", dest="workload", choices=["latency", "batch"], default="latency")
    parser.add_argument("--sample", metavar="ROWS")
    parser.add_argument("--iterations", type=_iterations, metavar="N|best|all")
    parser.add_argument("--missing", type=float, metavar="VALUE")
    parser.add_argument("--unknown", choices=["error", "missing"])
    parser.add_argument("--memory", metavar="SIZE")
    parser.add_argument("--block-size", metavar="SIZE")
    parser.add_argument("--compress", action="store_true")
    options = vars(parser.parse_intermixed_args(arguments))
    paths, unpickle = options.pop("models"), options.pop("pickle")

    def models() -> Iterator[Any]:
        for path in paths:
            if unpickle or _named_as_pickle(path):
                refuse_overwriting(options["path"], path)
                yield from parts(_load(path))
            else:
                yield path

    from ._options import refuse_overwriting
    from ._pack import pack, parts

    pack(models(), **options)


def _predict(arguments: list[str]) -> None:
    parser = _parser("predict", "Also reads and writes Parquet.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("rows", metavar="ROWS")
    parser.add_argument("-o", dest="path", default="-", metavar="FILE")
    outputs = ["score", "margin", "label", "leaf", "per-tree", "shap"]
    parser.add_argument("--output", choices=outputs, default="score")
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--verbatim", action="store_true")
    parser.add_argument("--offset", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--unknown", choices=["error", "missing"])
    parser.add_argument("--on-bad-row", choices=["error", "null"], default="error")
    parser.add_argument("--memory", metavar="SIZE")
    parser.add_argument("--io", choices=["auto", "direct", "buffered"], default="auto")
    parser.add_argument("--threads", type=int, metavar="N")
    parser.add_argument("--batch-rows", type=int, metavar="N")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--device-memory", metavar="SIZE")
    parser.add_argument("--early-exit", choices=["auto", "always", "never"], default="auto")
    parser.add_argument("--tolerance", type=float, metavar="E")
    parser.add_argument("--confidence", type=float, default=0.95, metavar="P")
    parser.add_argument("--stats", action="store_true")
    for option in ("format", "delimiter", "decimal", "header", "categories", "index-base"):
        parser.add_argument(f"--{option}", help="for rows that are text")
    options = parser.parse_args(arguments)
    if not (_program.is_parquet(options.rows) or _program.named_as_parquet(options.path)):
        _program.main()

    from . import _parquet

    _parquet.predict(options)


def _command(arguments: list[str]) -> Callable[[list[str]], None] | None:
    """None if the native program can do the job."""
    command, *rest = arguments or [""]
    asks_for_help = "-h" in rest or "--help" in rest
    if command == "pack":
        loads = "--pickle" in rest or any(map(_named_as_pickle, rest))
        return _pack if asks_for_help or loads or any(map(_program.is_cbm, rest)) else None
    if command == "predict":
        parquet = any(map(_program.is_parquet, rest))
        return _predict if asks_for_help or parquet else None
    return None


def main() -> int:
    command = _command(sys.argv[1:])
    if command is None:
        _program.main()
    logging.basicConfig(format="deepwood: %(message)s")
    try:
        try:
            command(sys.argv[2:])
        except ModuleNotFoundError as error:
            raise UnsupportedError(f"this needs a package: pip install {error.name}") from None
    except BrokenPipeError:  # as under `| head`: no more is wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (Error, OSError, TypeError) as error:
        print(f"deepwood: {error}", file=sys.stderr)
        return 2 if isinstance(error, ArgumentError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
