"""What the disk can do, as fio measures it on a model's own file."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def _read(path: Path, **options: object) -> Any:
    fixed = ["--name=bench", "--readonly", "--direct=1", "--gtod_reduce=1", "--output-format=json"]
    given = [f"--{name}={value}" for name, value in options.items()]
    done = subprocess.run(
        ["fio", *fixed, "--ioengine=io_uring", f"--filename={path.name}", *given],
        cwd=path.parent,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)["jobs"][0]["read"]


def burst_seconds(path: Path, reads: int, length: int) -> float:
    """The mean time to issue `reads` random reads at once, and wait for the last."""
    result = _read(
        path,
        rw="randread",
        norandommap=1,
        bs=length,
        iodepth=reads,
        iodepth_batch_submit=reads,
        iodepth_batch_complete_min=reads,
        iodepth_batch_complete_max=reads,
        time_based=1,
        runtime=1,
    )
    return reads / float(result["iops"])


def sequential_seconds(path: Path) -> float:
    return path.stat().st_size / float(_read(path, rw="read", bs="1M", iodepth=8)["bw_bytes"])


@dataclass(frozen=True)
class Disk:
    latency: float  # of one read
    per_read: float  # of many at once
    per_byte: float

    @staticmethod
    def measure(path: Path) -> "Disk":
        streamed = _read(path, rw="read", bs="256K", iodepth=8, time_based=1, runtime=1)
        alone, together = (burst_seconds(path, reads, 4096) / reads for reads in (1, 128))
        return Disk(alone, together, 1 / float(streamed["bw_bytes"]))

    def seconds(self, reads: float, size: float) -> float:
        """The least that those reads take, if all are known at once."""
        return max(min(reads, 1) * self.latency, reads * self.per_read, size * self.per_byte)
