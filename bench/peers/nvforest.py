"""nvForest, on the CPU."""

from typing import Any

from bench.peers.peer import Peer, Scorer
from bench.peers.trees import to_treelite
from bench.workloads import Workload


class NvForest(Peer):
    name = "nvForest"
    package = "nvforest-cu12"
    settings = tuple(
        f"{layout} {chunk}"
        for layout in ("depth_first", "breadth_first", "layered")
        for chunk in (64, 512, 4096)
    )

    def __init__(self) -> None:
        # Settings that differ only in the chunk share a model, which is slow to build.
        self._latest: dict[tuple[str, str], Any] = {}

    def load(self, workload: Workload, setting: str) -> Scorer:
        import nvforest

        layout, chunk = setting.split()
        key = (workload.name, layout)
        if key not in self._latest:
            self._latest.clear()
            # Rounding scikit-learn's thresholds to float32 sends rows the wrong way.
            precision = "double" if workload.recipe.framework == "sklearn" else "single"
            self._latest[key] = nvforest.load_from_treelite_model(
                to_treelite(workload), device="cpu", layout=layout, precision=precision
            )
        model = self._latest[key]
        predict = getattr(model, "predict_proba", model.predict)
        return Scorer(lambda rows: predict(rows, chunk_size=min(int(chunk), len(rows))))
