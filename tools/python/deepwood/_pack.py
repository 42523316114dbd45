"""Packs models into a .wood file."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from . import _check, _interface, _model, _native, _rows, _sources
from ._errors import ArgumentError, CheckError, UnsupportedError
from ._options import (
    UNKNOWN_RULES,
    Iterations,
    Path,
    Size,
    Unknown,
    choose,
    encode_path,
    existing_path,
    is_path,
    positive,
    refuse_overwriting,
    size_in_bytes,
)
from ._sources.source import Choices, Source

_PROBES = 200
_END: Any = object()


def pack(
    model: Any,
    path: Path,
    *,
    layout: Literal["auto", "blockset", "trex"] = "auto",
    workload: Literal["latency", "batch"] = "latency",
    sample: Any = None,
    memory: Size | None = None,
    block_size: Size | None = None,
    compress: bool = False,
    iterations: Iterations | None = None,
    missing: float | None = None,
    unknown: Unknown | None = None,
) -> None:
    """Packs a fitted object or a model file into `path`, which appears whole or not at all.

    A list or an iterator of forests is joined into one. An iterator's are taken one at a time, so
    the whole need never be in memory. A fitted object is compared with the file on probes first.

    layout: the order of the trees' parts on disk; "auto" simulates both, and takes the cheaper.
    workload: what the layout should suit: "latency" for single rows, or "batch".
    sample: rows like those to be scored, or the path of a file of them. They guide the layout.
    memory: a cap on what packing holds, beside the fitted object itself.
    block_size: a power of two, from 512 to 65536.
    compress: store the blocks with zstd.
    iterations: a count, "best" or "all"; by default, those that the object's `predict` uses.
    missing: a value that also means missing.
    unknown: "error" or "missing", for a category that training never saw.
    """
    choose("unknown", unknown, UNKNOWN_RULES)
    if iterations not in (None, "best", "all"):
        iterations = positive("iterations", iterations, 2**31)
    marker = None if missing is None or np.isnan(missing) else float(missing)
    choices = Choices(iterations, marker, unknown)

    if is_path(sample):
        refuse_overwriting(path, sample)
    models = parts(model)
    packer = _native.Packer(
        encode_path(path),
        size_in_bytes("memory", memory),
        size_in_bytes("block_size", block_size, 2**32),
        bool(compress),
        _sample(sample),
        choose("layout", layout, {"auto": 0, "blockset": 1, "trex": 2}),
        choose("workload", workload, {"latency": 0, "batch": 1}),
    )
    with contextlib.closing(packer):
        fitted = _Fitted(packer, choices)
        for number in itertools.count():
            if (part := next(models, _END)) is _END:
                break
            if number > 0 and is_path(part) == bool(fitted.parts):
                raise ArgumentError("files and fitted objects cannot be joined into one forest")
            if is_path(part):
                refuse_overwriting(path, part)
                _sources.add_file(packer, existing_path(part), choices)
            else:
                fitted.add(_sources.recognise(part, choices))
            del part  # before the iterator makes the next
        if number == 0:
            raise ArgumentError("there is no model to pack: the list or iterator is empty")
        fitted.commit(memory)


def parts(model: Any) -> Iterator[Any]:
    """The models that `model` lists, or else itself. Forests and pipelines are iterable too."""
    return iter(model if isinstance(model, list | tuple | Iterator) else [model])


def _sample(sample: Any) -> _native.Rows | bytes | None:
    if sample is None:
        return None
    if is_path(sample):
        return existing_path(sample)
    return max(_rows.batches(sample, []), key=len, default=None)


class _Fitted:
    """Adds fitted objects, and keeps of each only what the finished file must answer."""

    def __init__(self, packer: _native.Packer, choices: Choices) -> None:
        self._packer = packer
        self._choices = choices
        self.parts = 0
        self._trees = 0  # of forests that can join
        self._expected: dict[str, Any] = {}

    def add(self, source: Source) -> None:
        if self.parts == 0:
            self._name = source.name
            self._interface = source.interface()._replace(**self._choices._asdict())
            self._amendment = source.amendment()
            self._probes = _check.make_probes(source, _PROBES)
        elif not (self._trees and source.averaged_trees):
            raise UnsupportedError(
                f"{self._name} and {source.name} cannot be joined: only scikit-learn's decision "
                "trees, random forests and extra trees can, since they average their trees"
            )
        source.add_to(self._packer)
        answers = _check.answers(source, self._probes)
        self._expected = self._join(answers, source.averaged_trees) if self.parts else answers
        self._trees += source.averaged_trees
        self.parts += 1

    def _join(self, answers: dict[str, Any], trees: int) -> dict[str, Any]:
        def mean(old: Any, new: Any) -> Any:
            if isinstance(old, list):
                return list(map(mean, old, new))
            return (old * self._trees + new * trees) / (self._trees + trees)

        scores = "predict_proba" if "predict_proba" in answers else "predict"
        return {
            scores: mean(self._expected[scores], answers[scores]),
            "leaf": np.column_stack([self._expected["leaf"], answers["leaf"]]),
        }

    def commit(self, memory: Size | None) -> None:
        if self.parts == 0:
            self._packer.commit(lambda path: None)
            return
        properties = {_interface.PROPERTY: _interface.encode(self._interface)}
        self._packer.amend(json.dumps(self._amendment | {"properties": properties}))
        self._packer.commit(lambda path: self._approve(path, memory))

    def _approve(self, path: bytes, memory: Size | None) -> None:
        model = _model.open(path, memory=memory, threads=1, io="buffered")
        report = _check.Report(probes=_PROBES)
        roundings = self._trees if self.parts > 1 else 0
        _check.compare(report, "probes", self._probes, self._expected, model, {}, roundings)
        if not report:
            raise CheckError(f"the packed {self._name} was not written. {report}")
