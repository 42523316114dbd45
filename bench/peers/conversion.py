"""Converts or compiles a model for a peer, once and under a cap, and finds its best settings."""

import resource
import signal
import time
import warnings
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from bench import records
from bench.peers.peer import Peer
from bench.records import Record
from bench.timing import best_seconds, cpu_seconds, progress
from bench.workers import in_child
from bench.workloads import Workload

TRIAL_ROWS = 4096
_MEMORY_CAP = 14 << 30


def _convert(peer: Peer, workload: Workload) -> Record:
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
    # The signal's default action ends the process, even inside a compiler's native code.
    signal.setitimer(signal.ITIMER_PROF, workload.config.cap_seconds)
    start = cpu_seconds()
    peer.convert(workload)
    spent = cpu_seconds() - start
    signal.setitimer(signal.ITIMER_PROF, 0)

    batch: dict[str, float] = {}
    row: dict[str, float] = {}
    for setting in peer.settings:
        scorer = peer.load(workload, setting)
        for times, count in ((batch, TRIAL_ROWS), (row, 1)):
            call = partial(scorer.predict, scorer.adapt(workload.rows(count)))
            times[setting] = best_seconds(call, seconds=0.01, clock=time.process_time)
    return {
        "cpu_seconds": spent,
        "batch": min(batch, key=batch.__getitem__),
        "row": min(row, key=row.__getitem__),
        "batch_seconds": min(batch.values()),
        "row_seconds": min(row.values()),
    }


def _foreseen_seconds(peer: Peer, workload: Workload) -> float:
    """In proportion to the largest smaller model that the peer converted."""
    suffix = peer.artifact(workload).name.removeprefix(workload.name)
    earlier = [
        record
        for path in workload.config.cache.glob(f"*{suffix}")
        if (record := records.read(path)).get("cpu_seconds") and record["nodes"] < workload.nodes
    ]
    if not earlier or not peer.same_model:
        return 0
    largest = max(earlier, key=lambda record: record["nodes"])
    return float(largest["cpu_seconds"] * workload.nodes / largest["nodes"])


def _attempt(peer: Peer, workload: Workload) -> Record:
    cap = workload.config.cap_seconds
    if (foreseen := _foreseen_seconds(peer, workload)) > 2 * cap:
        reason = f"converting would take about {foreseen:,.0f} s at its rate on a smaller model"
        return {"failure": f"{reason}, and the cap is {cap} s"}
    progress(f"converting {workload.name} for {peer.name}")
    try:
        return in_child(_convert, peer, workload)
    except (BrokenProcessPool, TimeoutError):
        return {"failure": f"converting crashed or passed the cap of {cap} s"}
    except Exception as error:  # whatever a peer raises is a result to report
        if isinstance(error, MemoryError) or "bad_alloc" in str(error):
            return {"failure": f"it asked for more than the cap of {_MEMORY_CAP >> 30} GiB"}
        if isinstance(error, NotImplementedError):
            return {"failure": str(error)}
        progress(f"{peer.name} refused {workload.name}: {error}")
        return {"failure": "converting ended in an error"}


def prepare(peer: Peer, workload: Workload) -> None:
    """Leaves a record beside the peer's artifact, with its settings or a `failure`."""
    path, cap = peer.artifact(workload), workload.config.cap_seconds
    record = records.read(path)
    if record.get("version") == peer.version() and (
        "failure" not in record or record["cap"] >= cap
    ):
        return
    records.discard(path)
    record = _attempt(peer, workload)
    records.write(path, record | {"version": peer.version(), "cap": cap, "nodes": workload.nodes})
