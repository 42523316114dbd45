"""Engines that compile a model to machine code."""

import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets import Matrix
from bench.peers.peer import Peer, Scorer
from bench.peers.trees import to_treelite
from bench.row_loop import EntryPoint, address
from bench.timing import cpu_seconds
from bench.workloads import Workload


def _threshold_type(workload: Workload) -> type[np.floating]:
    return np.float32 if workload.recipe.framework == "xgboost" else np.float64


class Tl2cgen(Peer):
    name = "TL2cgen"
    package = "tl2cgen"
    has_c_entry = True

    def artifact(self, workload: Workload) -> Path:
        return workload.file("tl2cgen.so")

    def convert(self, workload: Workload) -> None:
        import tl2cgen

        deadline = cpu_seconds() + workload.config.cap_seconds
        model = to_treelite(workload)
        sample = tl2cgen.DMatrix(workload.rows(4096).astype(_threshold_type(workload)))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            counts = folder / "branches.json"
            tl2cgen.annotate_branch(model, sample, counts, nthread=1)
            # The compiler's time grows faster than a function's length, so keep them short.
            units = min(model.num_tree, workload.nodes // 2000)
            options = {"quantize": 1, "parallel_comp": units, "annotate_in": counts}
            tl2cgen.generate_c_code(model, folder, options)
            for source in folder.glob("*.c"):
                # Clang compiles these in about half of GCC's time.
                command = ["clang", "-O2", "-march=native", "-fPIC", "-w", "-c", source.name]
                subprocess.run(command, cwd=folder, check=True)
                if cpu_seconds() > deadline:
                    raise TimeoutError
            link = ["clang", "-shared", "-Wl,-Bsymbolic", "-o", str(self.artifact(workload))]
            subprocess.run([*link, *folder.glob("*.o"), "-lm"], check=True)

    def load(self, workload: Workload, setting: str) -> Scorer:
        import tl2cgen

        predictor = tl2cgen.Predictor(self.artifact(workload), nthread=workload.threads)

        def adapt(rows: Matrix) -> Any:
            held = workload.natural(rows.astype(_threshold_type(workload)))
            if workload.recipe.sparse:
                held.indices, held.indptr = held.indices.astype("u4"), held.indptr.astype("u8")
            return held

        return Scorer(lambda rows: predictor.predict(tl2cgen.DMatrix(rows)), adapt)

    def c_entry(self, workload: Workload) -> EntryPoint:
        library = ctypes.CDLL(str(self.artifact(workload)))
        dtype = _threshold_type(workload)
        loop = f"loop_tl2cgen_{dtype.__name__}"
        return EntryPoint(loop, address(library.predict), owner=library, dtype=dtype)


class Lleaves(Peer):
    name = "lleaves"
    package = "lleaves"
    frameworks = ("lightgbm",)
    has_c_entry = True

    def _compiled(self, workload: Workload) -> Any:
        import lleaves

        model = lleaves.Model(str(workload.model_file))
        # lleaves advises fewer trees a block as they grow; its default suits 31 leaves.
        block = max(1, 34 * 31 // workload.recipe.size)
        # A call costs little beside the walk of a large tree, and inlining those is slow.
        inline = workload.recipe.size < 100
        cache = str(self.artifact(workload))
        model.compile(cache, fblocksize=block, fcodemodel="small", finline=inline)
        return model

    def convert(self, workload: Workload) -> None:
        self._compiled(workload)

    def load(self, workload: Workload, setting: str) -> Scorer:
        model = self._compiled(workload)
        return Scorer(
            lambda rows: model.predict(rows, n_jobs=workload.threads),
            lambda rows: rows.astype(np.float64),
        )

    def c_entry(self, workload: Workload) -> EntryPoint:
        model = self._compiled(workload)
        function = address(model._c_entry_func)
        return EntryPoint("loop_lleaves", function, owner=model, dtype=np.float64)
