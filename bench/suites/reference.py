"""The forest and the budget that the suites on disk share."""

from bench import product
from bench.config import Config
from bench.isolation import Run
from bench.report import Target, size
from bench.workloads import Workload


def forest(config: Config) -> Workload:
    return Workload(config, "flights", "forest")


def prepare(config: Config) -> None:
    product.prepare(forest(config))


def budget(config: Config) -> int:
    """5% of the file."""
    return product.DEEPWOOD.artifact(forest(config)).stat().st_size // 20


def peak_memory_row(config: Config, *runs: Run) -> list[str]:
    peak, allowed = max(run.peak_rss for run in runs), budget(config) + product.RSS_ALLOWANCE
    against = f"budget of {size(budget(config))} + {size(product.RSS_ALLOWANCE)}"
    return ["Peak RSS", size(peak), against, *Target(most=1).judge(peak / allowed)]
