"""What every kind of fitted object provides."""

import contextlib
import logging
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _native
from .._errors import Error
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
    def space(self) -> Space: ...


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
