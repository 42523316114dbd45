"""What the tests that drive the deepwood program share."""

import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("DEEPWOOD_BIN", ROOT / "build/release/bin/deepwood")).resolve()


class Cli:
    """Runs the program, with its files in one test's folder."""

    program = PROGRAM

    def __init__(self, folder):
        self.folder = folder
        self.notices = ""  # what the latest run wrote to standard error
        self._numbers = itertools.count()

    def path(self, suffix):
        return self.folder / f"file{next(self._numbers)}{suffix}"

    def run(self, *arguments, status=0, **options):
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)], capture_output=True, timeout=120, **options
        )
        self.notices = done.stderr.decode(errors="replace")
        assert done.returncode == status, self.notices
        return done

    def pack(self, model, *options):
        packed = self.path(".wood")
        self.run("pack", model, "-o", packed, *options)
        return packed

    def refusal(self, model, *options):
        """The message with which `pack` refuses the model."""
        packed = self.path(".wood")
        self.run("pack", model, "-o", packed, *options, status=1)
        assert not packed.exists()
        return self.notices

    def predict(self, packed, rows, output="score", *options):
        """The answers, with one row each, for an array or a file of rows."""
        if isinstance(rows, np.ndarray):
            array, rows = rows, self.path(".npy")
            np.save(rows, array)
        answers = self.path(".npy")
        self.run("predict", packed, rows, "--output", output, "-o", answers, *options)
        values = np.load(answers)
        return values.reshape(len(values), -1)


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


def _probe_rows(rows, values):
    generator = np.random.default_rng(0)
    made = [rows.astype(np.float64)]
    for column, wanted in values.items():
        exact = np.unique(np.array(list(wanted), dtype=np.float64))
        with np.errstate(over="ignore"):
            single = exact.astype(np.float32)
        near = [exact, single, [np.nan, 0.0, -0.0, np.inf, -np.inf]]
        near += [
            np.nextafter(x, x.dtype.type(end)) for x in (exact, single) for end in (-np.inf, np.inf)
        ]
        probes = np.tile(np.concatenate(near), 4)
        block = made[0][generator.integers(len(rows), size=len(probes))]
        block[:, column] = probes
        made.append(block)
    return np.concatenate(made)


@pytest.fixture
def probe_rows():
    """A function of `rows` and a dict from a column to its thresholds.

    It gives those rows as doubles, and copies with one column set on and beside each threshold, in
    both precisions, or to NaN, a zero or an infinity.
    """
    return _probe_rows
