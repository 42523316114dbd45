"""Whether an engine's answers are the training framework's."""

import numpy as np
from numpy.typing import ArrayLike

# Peers may add in float32, or in another order. Both are shares of the largest answer.
PEER_TOLERANCE = 1e-5
EXACT_TOLERANCE = 1e-14


class DisagreementError(Exception):
    pass


def count_differences(answers: ArrayLike, expected: ArrayLike, tolerance: float) -> int:
    want = np.asarray(expected, np.float64)
    got = np.asarray(answers, np.float64).reshape(want.shape)
    return int(np.count_nonzero(~(np.abs(got - want) <= tolerance * np.abs(want).max())))


def require_exact(what: str, answers: ArrayLike, expected: ArrayLike) -> None:
    if count := count_differences(answers, expected, EXACT_TOLERANCE):
        raise DisagreementError(f"{what}: {count:,} answers are not the expected ones")
