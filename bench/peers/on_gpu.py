"""The GPU peers. Each is loaded in a child process, in one setting at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.datasets import Matrix
from bench.peers.trees import to_treelite
from bench.workloads import Workload


@dataclass(frozen=True)
class GpuScorer:
    """Each call returns only once its answers are complete."""

    host_to_host: Callable[[Matrix], Any]
    device_to_device: Callable[[Any], Any]
    upload: Callable[[Matrix], Any]  # not timed


def settled(array: Any) -> Any:
    """A CuPy array, once the GPU has made it."""
    if hasattr(array, "__cuda_array_interface__"):
        array.device.synchronize()
    return array


def _nvforest(workload: Workload, layout: str, device: str) -> GpuScorer:
    import cupy
    import nvforest

    precision = "double" if workload.recipe.framework == "sklearn" else "single"
    model = nvforest.load_from_treelite_model(
        to_treelite(workload),
        device="gpu" if device == "cuda" else "cpu",
        layout=layout.split()[0],
        default_chunk_size=int(layout.split()[1]),
        precision=precision,
    )

    def to_host(answers: Any) -> Any:
        return answers.get() if hasattr(answers, "get") else answers

    return GpuScorer(
        lambda rows: to_host(model.predict(rows)),
        lambda rows: settled(model.predict(rows)),
        lambda rows: settled(cupy.asarray(rows)),
    )


def _as_estimator(workload: Workload) -> Any:
    if workload.recipe.framework != "xgboost":
        return workload.load()
    import xgboost

    model = xgboost.XGBRegressor()
    model.load_model(workload.model_file)
    # Hummingbird expects one number as the base score, where XGBoost 3.1 and later give a list.
    booster = model.get_booster()
    config = re.sub(r'("base_score":")\[(.*?)\]', r"\1\2", booster.save_config())
    booster.save_config = lambda: config
    return model


def _hummingbird(workload: Workload, strategy: str, device: str) -> GpuScorer:
    import hummingbird.ml
    import torch

    sample = workload.rows(16)
    options = {"tree_implementation": strategy, "n_features": sample.shape[1]}
    model = hummingbird.ml.convert(_as_estimator(workload), "torch.jit", sample, device, options)
    # It holds a value for every row and node, or row and tree, so a million rows go in parts.
    part_rows = max(256, 2**30 // workload.nodes) if strategy == "gemm" else 2**17

    def on_device(rows: Any) -> Any:
        with torch.no_grad():
            answers = torch.cat([model.model(part) for part in rows.split(part_rows)])
        if answers.is_cuda:
            torch.cuda.synchronize()
        return answers

    def upload(rows: Matrix) -> Any:
        return torch.from_numpy(rows).to(device)

    return GpuScorer(lambda rows: on_device(upload(rows)).cpu().numpy(), on_device, upload)


@dataclass(frozen=True)
class GpuPeer:
    name: str
    load: Callable[[Workload, str, str], GpuScorer]
    settings: Callable[[Workload], list[str]]


def _strategies(workload: Workload) -> list[str]:
    """Matrix products and padded trees grow with the leaves and the depth."""
    if workload.recipe.framework == "sklearn":
        return ["tree_trav"]
    padded = ["perf_tree_trav"] if workload.recipe.framework == "xgboost" else []
    return ["gemm", "tree_trav", *padded]


_LAYOUTS = [f"{order} {rows}" for order in ("depth_first", "layered") for rows in (4, 16, 32)]
GPU_PEERS = (
    GpuPeer("nvForest", _nvforest, lambda _: _LAYOUTS),
    GpuPeer("Hummingbird", _hummingbird, _strategies),
)
