"""Kills `deepwood repo add`, `remove` and `gc` at random moments, while another process reads."""

import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bench.agreement import DisagreementError

_FEWEST, _MOST = 2, 5  # versions


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise DisagreementError(fault)


class KillTrial:
    """`models` are .wood files that share trees, and that all take `rows`."""

    def __init__(
        self, deepwood: Any, program: Path, folder: Path, models: Sequence[Path], rows: Any
    ) -> None:
        self._deepwood, self._program, self._rows = deepwood, program, rows
        self._path = folder / "killed"
        self._random = random.Random(0)
        self._models = {deepwood.repo.add(folder / "hashes", "m", m).hash: m for m in models}
        self._answers = {h: deepwood.open(m).predict(rows) for h, m in self._models.items()}
        self._seconds: dict[str, float] = {}
        self._present: dict[int, str] = {}  # acknowledged or seen, and not asked to go
        self._gone: set[int] = set()
        self._interrupted: set[str] = set()  # hashes that may yet appear
        self._reading = True
        self.kills: Counter[str] = Counter()
        self.took_effect = 0  # changes that were killed, but too late to prevent them
        self.reads = 0
        deepwood.repo.add(self._path, "kept", models[-1], tags="prod")
        self._kept = deepwood.open(models[-1]).predict(rows)

    def run(self, kills: int) -> None:
        """Raises DisagreementError at the first broken promise."""
        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(self._read)
            try:
                while self.kills.total() < kills and not reader.done():
                    self._step()
                    self._check()
            finally:
                self._reading = False
            reader.result()
        repo = self._deepwood.repo
        repo.gc(self._path)
        self._check()
        for name in {version.name for version in repo.list(self._path)}:
            repo.remove(self._path, name, all=True)
        _require(repo.gc(self._path).kept_bytes == 0, "garbage outlived every version")

    def _predict(self, location: str) -> Any:
        return self._deepwood.open(location, threads=1).predict(self._rows)

    def _read(self) -> None:
        while self._reading:
            answers = self._predict(f"{self._path}::kept@prod")
            _require(np.array_equal(answers, self._kept), "a reader got wrong answers")
            self.reads += 1
            time.sleep(0.005)

    def _step(self) -> None:
        count = len(self._present)
        choices = ["gc"] + ["add"] * (count < _MOST) + ["remove"] * (count > _FEWEST)
        operation = self._random.choice(choices)
        if operation == "add":
            digest = self._random.choice([*self._models])
            whole = ["--whole"] * (self._random.random() < 0.2)
            location = self._attempt("add", "m", self._models[digest], *whole)
            if location is None:
                self._interrupted.add(digest)
            else:
                self._present[int(location.rpartition("@")[2])] = digest
        elif operation == "remove":
            number = self._random.choice([*self._present])
            digest = self._present.pop(number)
            if self._attempt("remove", f"m@{number}") is None:
                self._settle_removal(number, digest)
            else:
                self._gone.add(number)
        else:
            self._attempt("gc")

    def _settle_removal(self, number: int, digest: str) -> None:
        """Whether it happened is known only once the next writer has been."""
        self._interrupted.add(digest)
        self._check(undecided=number)
        self._deepwood.repo.tag(self._path, "kept", "prod")
        if number not in self._visible():
            self._gone.add(number)
            self.took_effect += 1
        else:
            self._present[number] = digest

    def _attempt(self, operation: str, *words: object) -> str | None:
        """What the command printed, or None if it was killed."""
        command = [str(word) for word in (self._program, "repo", operation, self._path, *words)]
        usual = self._seconds.get(operation)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            if usual is not None and self._random.random() < 0.7:
                time.sleep(self._random.uniform(0.2, 1) * usual)
                process.kill()
            printed, errors = process.communicate()
        if process.returncode == -signal.SIGKILL:
            self.kills[operation] += 1
            return None
        _require(process.returncode == 0, f"{operation} failed: {errors.decode()}")
        self._seconds[operation] = min(time.perf_counter() - start, 1.2 * (usual or 1))
        return printed.decode()

    def _visible(self) -> dict[int, Any]:
        return {v.version: v for v in self._deepwood.repo.list(self._path) if v.name == "m"}

    def _check(self, undecided: int = 0) -> None:
        visible = self._visible()
        for number, digest in self._present.items():
            _require(number in visible and visible[number].hash == digest, f"m@{number} was lost")
        for number, version in visible.items():
            _require(number not in self._gone, f"m@{number} came back")
            answers = self._predict(version.location)
            _require(np.array_equal(answers, self._answers[version.hash]), f"m@{number} is wrong")
            if number not in self._present and number != undecided:
                _require(version.hash in self._interrupted, f"m@{number} was never added")
                self._present[number] = version.hash
                self.took_effect += 1
        self._deepwood.repo.verify(self._path)
