"""ONNX Runtime, on a TreeEnsemble operator in float32."""

import ctypes
from collections import defaultdict
from importlib.metadata import distribution
from typing import Any

import numpy as np

from bench.peers.peer import Peer, Scorer, as_float32
from bench.peers.trees import least_float32_above, plain_trees
from bench.row_loop import EntryPoint, address
from bench.workloads import Workload

_BRANCH_LT = 1
# The wheel ships the C library without its header. OrtApi is a table of functions that only ever
# grows at the end, so their places are fixed.
_API_VERSION = 16
_API = {
    "CreateEnv": 3,
    "CreateSession": 7,
    "Run": 9,
    "CreateSessionOptions": 10,
    "SetIntraOpNumThreads": 24,
    "CreateTensorWithDataAsOrtValue": 49,
    "CreateCpuMemoryInfo": 69,
}


def _attributes(workload: Workload) -> dict[str, Any]:
    """The operator numbers splits and leaves apart, each across all trees."""
    parts: dict[str, list[Any]] = defaultdict(list)
    splits = leaves = 0
    for tree in plain_trees(workload):
        leaf = tree.left < 0
        split = ~leaf
        number = np.where(leaf, leaves + np.cumsum(leaf), splits + np.cumsum(split)) - 1
        parts["tree_roots"].append([splits])
        for side, child in (("true", tree.left[split]), ("false", tree.right[split])):
            parts[f"nodes_{side}nodeids"].append(number[child])
            parts[f"nodes_{side}leafs"].append(leaf[child].astype(np.int64))
        parts["nodes_featureids"].append(tree.feature[split])
        parts["nodes_missing_value_tracks_true"].append(tree.missing_left[split].astype(np.int64))
        parts["nodes_splits"].append(tree.threshold[split])
        parts["leaf_weights"].append(tree.value[leaf].astype(np.float32))
        parts["leaf_targetids"].append(np.full(leaf.sum(), tree.output, np.int64))
        splits, leaves = splits + int(split.sum()), leaves + int(leaf.sum())
    attributes = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    attributes["nodes_modes"] = np.full(splits, _BRANCH_LT, np.uint8)
    if not np.isnan(workload.rows(4096)).any():
        # It has a faster loop for models without rules for missing values.
        attributes["nodes_missing_value_tracks_true"][:] = 0
    return attributes


def _vote_attributes(workload: Workload) -> dict[str, Any]:
    """For a scikit-learn classifier. Only the older TreeEnsembleRegressor has vector leaves."""
    parts: dict[str, list[Any]] = defaultdict(list)
    trees = [member.tree_ for member in workload.load().estimators_]
    for number, tree in enumerate(trees):
        leaf = tree.children_left < 0
        nodes, classes = np.nonzero(tree.value[:, 0] * leaf[:, None])
        columns = {
            "nodes_treeids": np.full(len(leaf), number),
            "nodes_nodeids": np.arange(len(leaf)),
            "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LT"),
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": least_float32_above(tree.threshold),
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            "target_treeids": np.full(len(nodes), number),
            "target_nodeids": nodes,
            "target_ids": classes,
            "target_weights": tree.value[nodes, 0, classes] / len(trees),
        }
        for name, values in columns.items():
            parts[name] += values.tolist()
    return parts


class OnnxRuntime(Peer):
    name = "ONNX Runtime"
    package = "onnxruntime"
    has_c_entry = True

    def convert(self, workload: Workload) -> None:
        from onnx import AttributeProto, TensorProto, helper, numpy_helper

        width, votes = workload.width, workload.recipe.estimator.endswith("Classifier")
        operator, version = ("TreeEnsembleRegressor", 3) if votes else ("TreeEnsemble", 5)
        given = _vote_attributes(workload) if votes else {}
        node = helper.make_node(
            operator, ["x"], ["y"], domain="ai.onnx.ml", n_targets=width, **given
        )
        for name, array in {} if votes else _attributes(workload).items():
            if name in ("nodes_splits", "nodes_modes", "leaf_weights"):
                node.attribute.append(helper.make_attribute(name, numpy_helper.from_array(array)))
            else:
                node.attribute.add(name=name, type=AttributeProto.INTS, ints=array.tolist())
        columns = workload.rows(1).shape[1]
        graph = helper.make_graph(
            [node],
            workload.name,
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, columns])],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, width])],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", version)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        self.artifact(workload).write_bytes(model.SerializeToString())

    def load(self, workload: Workload, setting: str) -> Scorer:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = workload.threads
        session = onnxruntime.InferenceSession(self.artifact(workload).read_bytes(), options)
        return Scorer(lambda rows: session.run(["y"], {"x": rows})[0], as_float32)

    def c_entry(self, workload: Workload) -> EntryPoint:
        pointer, table = ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p)
        path = f"onnxruntime/capi/libonnxruntime.so.{self.version()}"
        library = ctypes.CDLL(str(distribution(self.package).locate_file(path)))
        library.OrtGetApiBase.restype = table
        api = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(library.OrtGetApiBase()[0])(_API_VERSION)

        def call(name: str, *arguments: object) -> None:
            if ctypes.CFUNCTYPE(pointer, *[pointer] * len(arguments))(api[_API[name]])(*arguments):
                raise RuntimeError(f"ONNX Runtime's {name} failed")

        def create(name: str, *arguments: object) -> int:
            made = pointer()
            call(f"Create{name}", *arguments, ctypes.byref(made))
            return address(made)

        errors_only, float32 = 3, 1
        environment = create("Env", errors_only, b"bench")
        options = create("SessionOptions")
        call("SetIntraOpNumThreads", options, 1)
        session = create("Session", environment, bytes(self.artifact(workload)), options)
        memory = create("CpuMemoryInfo", 0, 0)
        buffers = as_float32(workload.rows(1)), np.zeros((1, workload.width), np.float32)
        arguments = [session]
        for array in buffers:
            data, shape = array.ctypes.data, (ctypes.c_int64 * 2)(*array.shape)
            tensor = create(
                "TensorWithDataAsOrtValue", memory, data, array.nbytes, shape, 2, float32
            )
            arguments += [tensor, data]
        return EntryPoint("loop_onnx_runtime", api[_API["Run"]], tuple(arguments), buffers)
