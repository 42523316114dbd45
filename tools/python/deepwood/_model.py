"""An open .wood file."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from . import _interface, _native
from ._context import Context
from ._errors import ArgumentError
from ._method import Method
from ._options import (
    OUTPUTS,
    Array,
    Device,
    Io,
    OnBadRow,
    Output,
    Path,
    Size,
    Unknown,
    choose,
    encode_path,
    existing_path,
)
from ._queries import Queries
from ._widening import Widening

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _OptionalMethod:
    """A method that exists, for `hasattr` too, only in the models whose source has it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = function.__name__

    def __get__(self, model: "Model | None", owner: type | None = None) -> Any:
        if model is not None and model._lacks(self._name):
            raise AttributeError(f"this model has no {self._name}, since its source has none")
        return self._function.__get__(model, owner)


def _if_source_has_it(function: _Function) -> _Function:
    return cast(_Function, _OptionalMethod(function))


class Model(Queries):
    """A packed model, as `deepwood.open` returns it. Threads and forked children may share it.

    Every method that answers takes these options:

    offset: a number for each row and margin, applied by the framework's rule.
    unknown: "error" or "missing", for a category that training never saw; by default, whatever
        the framework does.
    on_bad_row: "error", the default, raises. "null" gives such a row NaN, None for a label or -1
        for a leaf, and warns once. A function does the same, but gets each row and its reason.
    """

    def __init__(self, path: Path, context: Context) -> None:
        remote = _native.is_remote(encode_path(path))
        # By its number, so that a pickle opens the same version after a tag has moved.
        version = _native.pinned_version(encode_path(path))
        path = version or path
        self.path = os.fsdecode(path) if remote else os.path.abspath(os.fsdecode(path))
        self.context = context
        self._native = _native.Model(
            context._native, encode_path(path) if remote or version else existing_path(path)
        )
        names = self._native.column_names()
        self.n_features_in_ = len(names)
        self._names = names if any(names) else []
        self._stored = _interface.stored(self._native)
        self._interface = self._stored or _interface.of_booster(self._native)
        self._bind_methods()

    def _bind_methods(self) -> None:
        self._methods = {name: self._bind(how) for name, how in self._interface.methods.items()}
        self._predict = self._methods["predict"]
        self._outputs: dict[str, Method] = {}

    def predict(
        self,
        X: Any,
        *,
        output: Output | None = None,
        offset: Any = None,
        unknown: Unknown | None = None,
        on_bad_row: OnBadRow | None = None,
    ) -> Array:
        """As the source's own `predict`: labels from a classifier, scores from a booster.

        `output` asks for "score", "margin", "label", "leaf", "per-tree" or "shap" instead.
        """
        method = self._predict if output is None else self._output(output)
        if offset is unknown is on_bad_row is None and (answers := method.quick(X)) is not None:
            return answers
        return cast(Array, method.run(X, offset, unknown, on_bad_row))

    @_if_source_has_it
    def predict_proba(
        self,
        X: Any,
        *,
        offset: Any = None,
        unknown: Unknown | None = None,
        on_bad_row: OnBadRow | None = None,
    ) -> Any:
        """A column for each of `classes_`; with several outputs, a list of such arrays."""
        method = self._methods["predict_proba"]
        if offset is unknown is on_bad_row is None and (answers := method.quick(X)) is not None:
            return answers
        return method.run(X, offset, unknown, on_bad_row)

    @_if_source_has_it
    def decision_function(
        self,
        X: Any,
        *,
        offset: Any = None,
        unknown: Unknown | None = None,
        on_bad_row: OnBadRow | None = None,
    ) -> Array:
        """As the source's own."""
        method = self._methods["decision_function"]
        if offset is unknown is on_bad_row is None and (answers := method.quick(X)) is not None:
            return answers
        return cast(Array, method.run(X, offset, unknown, on_bad_row))

    @_if_source_has_it
    def score_samples(
        self,
        X: Any,
        *,
        offset: Any = None,
        unknown: Unknown | None = None,
        on_bad_row: OnBadRow | None = None,
    ) -> Array:
        """As IsolationForest's: the lower, the more abnormal."""
        method = self._methods["score_samples"]
        if offset is unknown is on_bad_row is None and (answers := method.quick(X)) is not None:
            return answers
        return cast(Array, method.run(X, offset, unknown, on_bad_row))

    @property
    def classes_(self) -> Array | list[Array]:
        if self._interface.classes is None:
            raise AttributeError("this model has no classes_, since it is not a classifier")
        return self._interface.classes

    @property
    def feature_names_in_(self) -> Array:
        if not self._names:
            raise AttributeError("this model has no feature_names_in_: it was fitted without names")
        return np.array(self._names, dtype=object)

    def stats(self) -> dict[str, Any]:
        """Counts since the model was opened, as `deepwood predict --stats` prints them."""
        return dict(json.loads(self._native.stats_json()))

    def inspect(self) -> dict[str, Any]:
        """What the file holds and what scoring takes, as `deepwood inspect --json` prints it."""
        return dict(json.loads(self._native.inspect_json()))

    def verify(self) -> None:
        """Checks every byte, and replays the answers stored at pack time. Raises DamagedError."""
        self._native.verify()

    @functools.cached_property
    def _content(self) -> str:
        return str(self.inspect()["id"])

    def __reduce__(self) -> tuple[Any, ...]:
        from ._pickles import Unpickled

        return Unpickled, (self.path, self.context, self._content, self._stopping)

    def __repr__(self) -> str:
        name = os.fsdecode(_native.location_name(encode_path(self.path)))
        return f"deepwood.open({name!r}, context={self.context!r})"

    def _lacks(self, method: str) -> bool:
        return method not in self._methods

    def _bind(self, recipe: _interface.Recipe) -> Method:
        widen = Widening(self._interface.routes, self._names)
        return Method(self._native, self._names, recipe, self._stopping, widen)

    def _output(self, output: str) -> Method:
        if output not in self._outputs:
            choose("output", output, OUTPUTS)
            recipe = _interface.output_recipe(self._native, output)
            own = self._interface.methods["predict"]
            self._outputs[output] = self._bind(
                recipe._replace(dtype=own.dtype) if own.output == output else recipe
            )
        return self._outputs[output]


def open(
    path: Path,
    *,
    memory: Size | None = None,
    threads: int | None = None,
    io: Io = "auto",
    device: Device = "auto",
    device_memory: Size | None = None,
    context: Context | None = None,
) -> Model:
    """Opens a .wood file, by path, URL or "REPO::name@version", and reads only its first blocks.

    The other options are those of a Context that the model gets to itself. To share one
    between models, pass it as `context` instead.
    """
    if context is None:
        context = Context(memory, threads, io, device, device_memory)
    elif (memory, threads, io, device, device_memory) != (None, None, "auto", "auto", None):
        raise ArgumentError("memory, threads, io and device belong to the context; set them there")
    return Model(path, context)
