"""What every kind of fitted object provides."""

import contextlib
import inspect
import logging
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from .. import _native, _probes
from .._errors import BadModelError, Error, UnsupportedError
from .._interface import Interface, Recipe
from .._options import UNKNOWN_RULES, Array, Iterations, Unknown
from .._probes import Space

# Probes are drawn from so many trees.
PROBED_TREES = 32


class Choices(NamedTuple):
    """The options of `pack` that change answers."""

    iterations: Iterations | None = None
    missing: float | None = None
    unknown: Unknown | None = None


class Tree(NamedTuple):
    """A tree for the builder, as views of the framework's own arrays. See dw_tree."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    missing_left: Array
    cover: Array
    values: Array
    set: Array | None = None
    sets: Array | None = None
    output: int = 0
    weight: float = 1


class Source(ABC):
    """A fitted object, which is never changed."""

    # How many trees it has, if it can join other forests.
    averaged_trees = 0
    keys = "float32"  # what it rounds its input to
    float32 = False  # its margins and scores are

    def __init__(self, model: Any, choices: Choices) -> None:
        self.model = model
        self.choices = choices
        self.name = type(model).__name__

    @abstractmethod
    def add_to(self, packer: _native.Packer) -> None: ...

    def amendment(self) -> dict[str, Any]:
        """What its saved form lacks, in the terms of the builder's description."""
        return {}

    @abstractmethod
    def interface(self) -> Interface: ...

    @abstractmethod
    def answers(self, rows: Any) -> dict[str, Any]:
        """The framework's own, by method, and its "margin" and "leaf" if it gives them."""

    @abstractmethod
    def space(self, *, every_tree: bool = False) -> Space: ...

    def probes(self, count: int, like: Any) -> Any:
        """Generated rows. If `like` is a data frame they are one too, with its categories."""
        return _probes.framed(_probes.generate(self.space(), count, self.choices.missing), like)

    # The rest serve a pipeline or a wrapper that it is part of.

    def width(self) -> int:
        """How many margins it has."""
        raise UnsupportedError(f"a {self.name} cannot be part of another model")

    def decision(self) -> tuple[str, list[dict[str, Any]]]:
        """The output that a classifier's labels come from, and its targets."""
        return decision_of(self.amendment()["head"])

    def frame_categories(self) -> dict[int, list[Any]]:
        """The features that a data frame must hold as pandas categories, and those."""
        return {}

    def hashed_features(self) -> Collection[int]:
        return ()

    def has_linear_leaves(self) -> bool:
        return False


def decision_of(head: dict[str, Any]) -> tuple[str, list[dict[str, Any]]]:
    return "margin" if head.get("labels_from_margins") else "score", head["targets"]


def find_base(
    model: Any, known: Collection[tuple[str, str]], methods: Iterable[str]
) -> tuple[str, str] | None:
    """The package and the name of its nearest known class, whose `methods` it may not override."""
    for base in type(model).__mro__:
        key = (base.__module__.partition(".")[0], base.__name__)
        if key not in known:
            continue
        for method in methods:
            own = inspect.getattr_static(model, method, None)
            original = inspect.getattr_static(base, method, None)
            if original is not None and _unwrapped(own) is not _unwrapped(original):
                raise UnsupportedError(
                    f"{type(model).__name__} overrides {base.__name__}.{method}, and a .wood file "
                    f"holds no code; pack a plain {base.__name__}, and apply the change yourself"
                )
        return key
    return None


def _unwrapped(method: Any) -> Any:
    # scikit-learn wraps `transform` anew in each subclass.
    return inspect.unwrap(method) if inspect.isfunction(method) else method


def require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        name = type(model).__name__
        raise BadModelError(f"this {name} is not fitted; call its fit first") from None


def recipe_like(output: str, answer: Array) -> Recipe:
    """The recipe that gives `output` the type and the dimensions of the framework's `answer`."""
    return Recipe(output, answer.dtype.str, answer.ndim == 1)


def add_file(packer: _native.Packer, path: str | bytes, choices: Choices) -> None:
    named: dict[Any, Any] = {None: 0, "best": 0, "all": -1}
    iterations: Any = named.get(choices.iterations, choices.iterations)
    unknown = UNKNOWN_RULES[choices.unknown]
    for notice in packer.add_file(os.fsencode(path), iterations, choices.missing, unknown):
        logging.getLogger("deepwood").warning("%s", notice.decode(errors="replace"))


@contextlib.contextmanager
def saved_form(packer: _native.Packer, name: str, choices: Choices) -> Iterator[str]:
    """Gives a path to save a model to, and then packs that file. Messages show its `name`."""
    with tempfile.TemporaryDirectory(prefix="deepwood-") as folder:
        path = os.path.join(folder, name)
        yield path
        try:
            add_file(packer, path, choices)
        except Error as error:
            raise type(error)(str(error).replace(folder + os.sep, "")) from None
