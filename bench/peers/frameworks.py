"""The training frameworks' own predictors."""

import ctypes
import json

import numpy as np

from bench.peers.peer import Peer, Scorer
from bench.row_loop import EntryPoint, address
from bench.workloads import Workload


class Framework(Peer):
    outputs = ("score", "leaf", "shap")

    def load(self, workload: Workload, setting: str) -> Scorer:
        return Scorer(workload.predictor(workload.load()), workload.natural)


class XgBoost(Framework):
    name = "XGBoost"
    package = "xgboost-cpu"
    frameworks = ("xgboost",)
    has_c_entry = True

    def c_entry(self, workload: Workload) -> EntryPoint:
        from xgboost.core import _LIB, _ProxyDMatrix

        booster, proxy, row = workload.load(), _ProxyDMatrix(), workload.rows(1).astype(np.float32)
        options = {
            "type": 0,
            "training": False,
            "iteration_begin": 0,
            "iteration_end": 0,
            "missing": np.nan,
            "strict_shape": False,
            "cache_id": 0,
        }
        texts = [
            ctypes.create_string_buffer(json.dumps(value).encode())
            for value in (row.__array_interface__, options)
        ]
        arguments = (*map(address, (booster.handle, *texts, proxy.handle)), row.ctypes.data)
        function = address(_LIB.XGBoosterPredictFromDense)
        return EntryPoint("loop_xgboost", function, arguments, (booster, proxy, row, texts))


class LightGbm(Framework):
    name = "LightGBM"
    package = "lightgbm"
    frameworks = ("lightgbm",)
    has_c_entry = True

    def c_entry(self, workload: Workload) -> EntryPoint:
        from lightgbm.basic import _LIB, _safe_call

        booster, fast = workload.load(), ctypes.c_void_p()
        scores, every_iteration, float32 = 0, (0, -1), 0
        _safe_call(
            _LIB.LGBM_BoosterPredictForMatSingleRowFastInit(
                booster._handle,
                scores,
                *every_iteration,
                float32,
                booster.num_feature(),
                b"num_threads=1",
                ctypes.byref(fast),
            )
        )
        function = address(_LIB.LGBM_BoosterPredictForMatSingleRowFast)
        return EntryPoint("loop_lightgbm", function, (address(fast),), booster)


class ScikitLearn(Framework):
    name = "scikit-learn"
    package = "scikit-learn"
    frameworks = ("sklearn",)


class CatBoost(Peer):
    name = "CatBoost"
    package = "catboost"
    frameworks = ("catboost",)
    outputs = ("score", "leaf")
    settings = ("row-major", "column-major", "pool")

    def load(self, workload: Workload, setting: str) -> Scorer:
        import catboost

        predict = workload.predictor(workload.load())
        if setting == "pool":
            return Scorer(predict, lambda rows: catboost.Pool(np.asfortranarray(rows)))
        return Scorer(predict, np.asfortranarray) if setting == "column-major" else Scorer(predict)
