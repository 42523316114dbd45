"""Exact, fast predictions from tree ensembles, from disk or RAM.

deepwood.pack(forest, "forest.wood")
model = deepwood.open("forest.wood", memory="64M")
model.predict(X)
"""

# Nothing is imported until it is used, so that the `deepwood` command does not wait for NumPy.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._check import Difference, Report, check
    from ._context import Context
    from ._errors import (
        ArgumentError,
        BadModelError,
        BadRowsError,
        BadRowsWarning,
        BudgetError,
        CheckError,
        DamagedError,
        Error,
        IoError,
        UnsupportedError,
    )
    from ._model import Model, open
    from ._pack import pack

    __version__: str
else:

    def __getattr__(name):
        from importlib import import_module

        if name == "__version__":
            return import_module("._native", __name__).version()
        if name in ("duckdb", "repo", "spark", "sqlite"):
            return import_module(f".{name}", __name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES.get(name, "._errors"), __name__), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]


_HOMES = {
    "Context": "._context",
    "Difference": "._check",
    "Model": "._model",
    "Report": "._check",
    "check": "._check",
    "open": "._model",
    "pack": "._pack",
}

__all__ = [
    "ArgumentError",
    "BadModelError",
    "BadRowsError",
    "BadRowsWarning",
    "BudgetError",
    "CheckError",
    "Context",
    "DamagedError",
    "Difference",
    "Error",
    "IoError",
    "Model",
    "Report",
    "UnsupportedError",
    "check",
    "open",
    "pack",
]
