"""The engines that take a whole scikit-learn pipeline and a pandas DataFrame."""

import json
import pickle
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Scorer = Callable[[Any], Any]


class PipelinePeer(NamedTuple):
    name: str
    package: str
    convert: Callable[[Any, Any, Path], None]  # the pipeline, rows like its own, and where to
    load: Callable[[Path], Scorer]


def _in_float32(frame: Any) -> Any:
    """It wants one type of number, and text as objects."""
    return frame.astype(
        {c: np.float32 if t.kind in "if" else object for c, t in frame.dtypes.items()}
    )


def _to_onnx(pipeline: Any, frame: Any, path: Path) -> None:
    import xgboost

    skl2onnx = import_module("skl2onnx")
    skl2onnx.update_registered_converter(
        xgboost.XGBRegressor,
        "XGBoostXGBRegressor",
        import_module("skl2onnx.common.shape_calculator").calculate_linear_regressor_output_shapes,
        import_module("onnxmltools.convert.xgboost.operator_converters.XGBoost").convert_xgboost,
    )
    opsets = {"": 18, "ai.onnx.ml": 3}
    graph = skl2onnx.to_onnx(pipeline, _in_float32(frame[:1]), target_opset=opsets)
    path.write_bytes(graph.SerializeToString())


def _load_onnx(path: Path) -> Scorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    types = {i.name: object if "string" in i.type else np.float32 for i in session.get_inputs()}
    output = [session.get_outputs()[-1].name]

    def score(frame: Any) -> Any:
        inputs = {name: frame[name].to_numpy(dtype)[:, None] for name, dtype in types.items()}
        return session.run(output, inputs)[0][:, -1]

    return score


def _as_arrays(frame: Any) -> tuple[Any, ...]:
    """Hummingbird takes a DataFrame only if it has no text."""
    return tuple(
        frame[name].to_numpy(np.float32 if dtype.kind in "if" else str)[:, None]
        for name, dtype in frame.dtypes.items()
    )


def _to_hummingbird(pipeline: Any, frame: Any, path: Path) -> None:
    hummingbird = import_module("hummingbird.ml")
    # From 3.1 on, XGBoost writes its base score as a list, which the converter takes for a number.
    vars(import_module("hummingbird.ml.operator_converters.xgb"))["float"] = json.loads
    options = {"n_threads": 1, "input_names": list(frame)}
    model = hummingbird.convert(pipeline, "torch", _as_arrays(frame), extra_config=options)
    path.write_bytes(pickle.dumps(model))


def _load_hummingbird(path: Path) -> Scorer:
    torch = import_module("torch")
    torch.set_num_threads(1)
    model = pickle.loads(path.read_bytes())
    # Its encoder of text is given a tensor for each column, but takes only one.
    for module in model.model.modules():
        if type(module).__name__ == "OneHotEncoderString":
            module.register_forward_pre_hook(lambda _, columns: torch.cat(columns, dim=1))
    return lambda frame: model.predict(*_as_arrays(frame))


PIPELINE_PEERS = (
    PipelinePeer("ONNX Runtime", "onnxruntime", _to_onnx, _load_onnx),
    PipelinePeer("Hummingbird", "hummingbird", _to_hummingbird, _load_hummingbird),
)
