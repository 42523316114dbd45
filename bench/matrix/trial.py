"""How one engine is timed in one cell."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.datasets import Matrix
from bench.matrix.models import Model
from bench.peers.peer import Scorer
from bench.timing import best_seconds

_ROUND_SECONDS = 0.02
_MOST_VARIED_ROWS = 4096

# Given rows and the size of a batch, a call that scores them batch by batch and returns the answers
# of each. All else is done beforehand.
Trial = Callable[[Matrix, int], Callable[[], list[Any]]]


def calling(scorer: Scorer) -> Trial:
    def trial(rows: Matrix, count: int) -> Callable[[], list[Any]]:
        batches = [scorer.adapt(batch) for batch in np.split(rows, len(rows) // count)]
        predict = scorer.predict
        return lambda: [predict(batch) for batch in batches]

    return trial


@dataclass(frozen=True)
class Round:
    """Small batches differ from call to call, so that no branch predictor learns them."""

    call: Callable[[], list[Any]]
    batches: int
    first_seconds: float

    @staticmethod
    def of(
        trial: Trial, model: Model, count: int, warm_seconds: float = 0.0, in_process: bool = True
    ) -> "Round":
        call = trial(model.rows(count), count)
        seconds = best_seconds(call, runs=1, seconds=warm_seconds)
        if seconds < 10 * _ROUND_SECONDS:
            seconds = best_seconds(call, runs=1, seconds=0)
        most = min(_MOST_VARIED_ROWS / count, _MOST_VARIED_ROWS if in_process else 256)
        batches = int(min(_ROUND_SECONDS / seconds, most))
        if batches <= 1:
            return Round(call, 1, seconds)
        return Round(trial(model.rows(batches * count), count), batches, seconds)

    def seconds(self) -> float:
        """For a batch."""
        runs = 1 if self.first_seconds > 0.5 else 3
        return best_seconds(self.call, runs=runs, seconds=4 * _ROUND_SECONDS) / self.batches
