"""Model repositories: folders that keep named versions of models, and store shared trees once.

version = deepwood.repo.add("models", "churn", booster, tags=["prod"])
model = deepwood.open("models::churn@prod")
"""

import builtins
import json
import os
import tempfile
import warnings
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from . import _native
from ._errors import ArgumentError, DamagedError
from ._model import Model
from ._options import Path, Size, choose, encode_path, is_path, size_in_bytes
from ._pack import pack

__all__ = [
    "Collected",
    "Verified",
    "Version",
    "add",
    "export",
    "gc",
    "list",
    "remove",
    "tag",
    "verify",
]

_WAIT = 60.0


class Version(NamedTuple):
    """`location` is what `deepwood.open` takes, and always stands for this version."""

    location: str
    name: str
    version: int
    tags: tuple[str, ...]
    created: datetime
    hash: str
    trees: int
    new_trees: int
    bytes: int
    added_bytes: int


class Collected(NamedTuple):
    freed_bytes: int
    freed_trees: int
    kept_bytes: int


class Verified(NamedTuple):
    versions: int
    stored_trees: int


def add(
    repository: Path,
    name: str,
    model: Any,
    *,
    tags: str | Iterable[str] = (),
    whole: bool = False,
    memory: Size | None = None,
    wait: float = _WAIT,
    **packing: Any,
) -> Version:
    """Adds the next version of `name`, and makes the repository if the folder is absent or empty.

    model: the location of a .wood file, an opened model, or anything that `deepwood.pack` takes,
        whose options `packing` holds.
    tags: tags to move to the new version.
    whole: store the file as it is, even if some of its trees are there already.
    wait: seconds to wait for another writer.
    """
    opened = _open(repository, memory, wait)
    tags = [tags] if isinstance(tags, str) else [*tags]

    def add_file(path: Path) -> Version:
        listed, notices = opened.add(name, encode_path(path), tags, not whole)
        for notice in notices:
            warnings.warn(notice.decode(errors="replace"), stacklevel=3)
        return _versions(repository, listed)[0]

    if isinstance(model, Model):
        model = model.path
    if is_path(model) and _native.is_packed(encode_path(model)):
        if packing:
            raise ArgumentError(f"the model is packed already, so {[*packing]} cannot apply")
        return add_file(model)
    with tempfile.TemporaryDirectory(prefix="deepwood-") as folder:
        packed = os.path.join(folder, "model.wood")
        pack(model, packed, memory=memory, **packing)
        return add_file(packed)


def list(repository: Path, name: str | None = None) -> builtins.list[Version]:
    """The versions, by name and number: of all models, of `name`, or just "name@tag"."""
    return _versions(repository, _open(repository).list(name or ""))


def tag(repository: Path, version: str, tag: str, *, wait: float = _WAIT) -> int:
    """Makes `tag` stand for `version`, such as "churn@3", and returns that version's number."""
    return _open(repository, wait=wait).tag(version, tag)


def export(
    repository: Path,
    version: str,
    path: Path,
    *,
    layout: Literal["auto", "blockset", "trex"] = "auto",
    memory: Size | None = None,
) -> None:
    """Writes a version as a .wood file, which appears whole or not at all."""
    chosen = choose("layout", layout, {"auto": 0, "blockset": 1, "trex": 2})
    _open(repository, memory).export(version, encode_path(path), chosen)


def remove(repository: Path, what: str, *, all: bool = False, wait: float = _WAIT) -> None:
    """Removes the version "name@3", the tag "name@prod", or with `all` the whole model "name"."""
    _open(repository, wait=wait).remove(what, bool(all))


def gc(repository: Path, *, memory: Size | None = None, wait: float = _WAIT) -> Collected:
    """Frees the space of trees that no version uses. Models that are open keep working."""
    return Collected(*_open(repository, memory, wait).gc())


def verify(repository: Path, *, memory: Size | None = None, wait: float = _WAIT) -> Verified:
    """Checks the catalogue, and every version against its hash. Raises DamagedError."""
    versions, stored_trees, faults = _open(repository, memory, wait).verify()
    if faults:
        raise DamagedError(b"\n".join(faults).decode(errors="replace"))
    return Verified(versions, stored_trees)


def _open(repository: Path, memory: Size | None = None, wait: float = _WAIT) -> _native.Repository:
    if not wait >= 0:
        raise ArgumentError(f"wait is {wait!r}, but must be 0 or more seconds")
    return _native.Repository(encode_path(repository), size_in_bytes("memory", memory), wait)


def _versions(repository: Path, listed: str) -> builtins.list[Version]:
    folder = os.path.abspath(os.fsdecode(repository))
    return [
        Version(
            location=f"{folder}::{item['name']}@{item['version']}",
            **item
            | {"tags": tuple(item["tags"]), "created": datetime.fromisoformat(item["created"])},
        )
        for item in json.loads(listed)
    ]
