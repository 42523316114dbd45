"""What the disk can do, as fio measures it on a model's own file."""

import json
import subprocess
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
