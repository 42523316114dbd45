"""Options as users write them, and as the C API numbers them."""

import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._errors import ArgumentError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Path: TypeAlias = str | bytes | os.PathLike[str]
Size: TypeAlias = int | str
Io: TypeAlias = Literal["auto", "direct", "buffered"]
Device: TypeAlias = Literal["auto", "cpu", "cuda", "fpga", "fpga-sim"]
Output: TypeAlias = Literal["score", "margin", "label", "leaf", "per-tree", "shap"]
Unknown: TypeAlias = Literal["error", "missing"]
OnBadRow: TypeAlias = Literal["error", "null"] | Callable[[int, str], object]
Iterations: TypeAlias = int | Literal["best", "all"]

IO_MODES = {"auto": 0, "direct": 1, "buffered": 2}
DEVICES = {"auto": 0, "cpu": 1, "cuda": 2, "fpga": 3, "fpga-sim": 4}
OUTPUTS = {"score": 0, "margin": 1, "label": 2, "leaf": 3, "per-tree": 4, "shap": 5}
UNKNOWN_RULES = {None: 0, "error": 1, "missing": 2}


def choose(option: str, value: object, choices: Mapping[Any, int]) -> int:
    if value not in list(choices):
        raise ArgumentError(f"{option} is {value!r}, but must be one of {list(choices)}")
    return choices[value]


def positive(option: str, value: Any, limit: int = 2**63) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 < value < limit:
        raise ArgumentError(f"{option} is {value!r}, but must be a positive whole number in range")
    return operator.index(value)


def size_in_bytes(option: str, size: Size | None, limit: int = 2**63) -> int:
    """0 for None, which leaves the choice to the library."""
    if size is None:
        return 0
    return positive(option, _native.parse_size(size) if isinstance(size, str) else size, limit)


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError("a path cannot hold a NUL; pass a model's path, and not its contents")
    return encoded


def existing_path(path: Path) -> bytes:
    """As encode_path, but raises FileNotFoundError and its kin, as Python code expects."""
    encoded = encode_path(path)
    if _native.is_remote(encoded):
        name = os.fsdecode(_native.location_name(encoded))
        raise ArgumentError(f"{name}: only a .wood file can be read from a URL; use a local file")
    os.stat(path)
    return encoded


def refuse_overwriting(output: Path, source: Path) -> None:
    if os.path.exists(output) and os.path.exists(source) and os.path.samefile(output, source):
        raise ArgumentError(f"{os.fsdecode(output)} is an input too; name another output")
