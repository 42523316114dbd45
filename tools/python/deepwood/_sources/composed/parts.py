"""The estimators within a model, as a wrapper sees them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ..._errors import UnsupportedError
from ..._interface import describe_labels
from ..source import Source
from .graph import Table
from .program import Columns, Program, joined

# The columns that a classifier's labels come from, and the targets that read them.
Decision = tuple[Columns, list[dict[str, Any]]]


class Part(ABC):
    """A fitted estimator. It is asked for one thing in each program."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def respond(self, program: Program, method: str) -> Columns:
        """What that method gives. A classifier's `predict` is `decide`."""

    def decide(self, program: Program) -> Decision:
        target = {"rule": "argmax"} | describe_labels(self.model.classes_)
        return self.respond(program, "predict_proba"), [target]

    def has(self, method: str) -> bool:
        return hasattr(self.model, method)

    def respond_first(self, program: Program, *methods: str) -> tuple[Columns, str]:
        method = next(method for method in methods if self.has(method))
        return self.respond(program, method), method


class Member(Part):
    """A forest, and what it is given."""

    def __init__(self, source: Source, table: Table, number: int, first: int) -> None:
        super().__init__(source.model)
        self.source = source
        self.table = table
        self.number = number
        self.columns = Columns(list(range(first, first + source.width())), source.float32)

    def _output(self, program: Program, output: str) -> Columns:
        if output == "score":
            program.linked.add(self.number)
        return self.columns

    def respond(self, program: Program, method: str) -> Columns:
        recipe = self.source.interface().methods[method]
        if recipe.output == "label" or recipe.finish not in (None, "complement"):
            raise UnsupportedError(f"a wrapper around this {self.source.name} is not supported")
        columns = self._output(program, recipe.output)
        return joined([program.complement(columns), columns]) if recipe.finish else columns

    def decide(self, program: Program) -> Decision:
        output, targets = self.source.decision()
        return self._output(program, output), targets


# Makes the part for an estimator inside a wrapper.
Follow = Callable[[Any], Part]
