"""The size of a packed forest, and the time that packing takes."""

from bench import product, records
from bench.config import Config
from bench.report import VERDICT, Target, duration, figure, paragraphs, size, table
from bench.suites.suite import Suite
from bench.workloads import Workload

_SMALLER_BY = {"forest": Target(15), "extra": Target(8), "continuous": Target(8)}


def _prepare(config: Config) -> None:
    for recipe in _SMALLER_BY:
        product.prepare(Workload(config, "flights", recipe))


def _run(config: Config) -> str:
    sizes, times = [], []
    for recipe, target in _SMALLER_BY.items():
        workload = Workload(config, "flights", recipe)
        files = workload.model_file, product.DEEPWOOD.artifact(workload)
        pickled, packed = (path.stat().st_size for path in files)
        training, packing = (records.read(path)["cpu_seconds"] for path in files)
        start = [workload.title, figure(workload.nodes), size(pickled), size(packed)]
        sizes.append(start + target.judge(pickled / packed))
        verdict = (Target(4) if recipe == "forest" else Target()).judge(training / packing)
        times.append([workload.title, duration(training), duration(packing), *verdict])
    return paragraphs(
        table(["Model", "Nodes", "Pickle", ".wood", *VERDICT], sizes),
        table(["CPU time", "Training", "Packing", *VERDICT], times),
    )


SUITE = Suite("size", "file size against the pickle; packing against training", _prepare, _run)
