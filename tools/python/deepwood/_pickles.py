"""What a pickled model becomes.

A cluster sends the model with every task. So a process keeps the latest ones open, and a later task
finds the file open and its trees in memory.
"""

import functools
from typing import Any

from ._context import Context
from ._errors import BudgetError, Error, IoError
from ._model import Model

_KEPT = 4


@functools.lru_cache(_KEPT)
def shared_context(token: str, options: tuple[Any, ...]) -> Context:
    context = Context(*options)
    context._token = token
    return context


@functools.lru_cache(_KEPT)
def _shared_model(path: str, context: Context, content: str) -> Model:
    model = Model(path, context)
    if model._content != content:
        raise IoError(
            f"{model!r} is not the model that was pickled: its file has changed, or differs "
            "between machines; open it again"
        )
    return model


class Unpickled(Model):
    """Turns into a Model on first use.

    Opening can fail, and a multiprocessing pool hangs if a task cannot be unpickled. A scheduler
    may also unpickle a task without having the file.
    """

    def __init__(self, path: str, context: Context, content: str, stopping: Any) -> None:
        vars(self).update(path=path, context=context, _content=content, _stopping=stopping)

    def _lacks(self, method: str) -> bool:
        # Unpickling a bound method asks this. Calling it will meet the error again.
        try:
            return method not in self._methods
        except (Error, OSError):
            return False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            model = _shared_model(self.path, self.context, self._content)
        except BudgetError:
            _shared_model.cache_clear()
            model = _shared_model(self.path, self.context, self._content)
        if self._stopping != model._stopping:
            model = model._stopping_at(self._stopping)
        vars(self).update(vars(model))
        self.__class__ = Model  # type: ignore[assignment]
        return getattr(self, name)
