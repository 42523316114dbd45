"""The exceptions. Each is also the built-in one that code written for a framework would catch."""


class Error(Exception):
    """The base of every error that deepwood defines."""


class ArgumentError(Error, ValueError):
    """The call makes no sense."""


class BadModelError(Error, ValueError):
    """A model to pack is malformed, or is not fitted."""


class UnsupportedError(Error, ValueError, TypeError):
    """A model, or a feature of one, is not implemented."""


class BadRowsError(Error, ValueError):
    """The rows do not suit the model."""


class DamagedError(Error, ValueError):
    """A .wood file fails its checks."""


class IoError(Error, OSError):
    """The operating system refused or failed."""


class BudgetError(Error, ValueError, MemoryError):
    """The memory budget is too small."""


class CheckError(Error):
    """A packed model disagreed with its original, so no file was written."""


class BadRowsWarning(UserWarning):
    """Some rows got no answer. `reasons` says why, by row."""

    reasons: dict[int, str]


_BY_STATUS: dict[int, type[Exception]] = {
    1: ArgumentError,
    2: BadModelError,
    3: UnsupportedError,
    4: BadRowsError,
    5: DamagedError,
    6: IoError,
    7: BudgetError,
    9: MemoryError,
}


def from_status(status: int, message: bytes) -> Exception:
    """The exception for a status of the C API."""
    return _BY_STATUS.get(status, Error)(message.decode(errors="replace"))
