"""ONNX graphs made by hand, against ONNX's reference evaluator."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array
from onnx.reference import ReferenceEvaluator

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
ROWS = np.array([[-1], [0], [0.5], [1], [2]], dtype=np.float32)


def graph(op, attributes, *, real=np.float32, after=(), before=(), constants=(), width=1):
    """`before` leads from "X" to the ensemble, and `after` from its last output to the graph's."""
    outputs = ["label", "Y"] if op == "TreeEnsembleClassifier" else ["Y"]
    source = before[-1].output[0] if before else "X"
    given = {name: value for name, value in attributes.items() if value is not None}
    nodes = [*before, helper.make_node(op, [source], outputs, domain="ai.onnx.ml", **given), *after]
    outputs[-1] = nodes[-1].output[-1]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(real))
    body = helper.make_graph(
        nodes,
        "trees",
        [helper.make_tensor_value_info("X", kind, [None, width])],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [from_array(np.array(value), name) for name, value in constants],
    )
    version = 5 if op == "TreeEnsemble" else 3
    sets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(body, opset_imports=sets)


def lists(nodes, weights, prefix="target"):
    """Nodes are (tree, id, mode, cut, true, false, NaN); weights, (tree, id, target, value)."""
    names = "treeids nodeids modes values truenodeids falsenodeids missing_value_tracks_true"
    columns = zip(names.split(), map(list, zip(*nodes, strict=True)), strict=True)
    made = {f"nodes_{name}": column for name, column in columns}
    made["nodes_featureids"] = [0] * len(nodes)
    made["nodes_values"] = [float(value) for value in made["nodes_values"]]
    names = ["treeids", "nodeids", "ids", "weights"]
    for name, column in zip(names, zip(*weights, strict=True), strict=True):
        made[f"{prefix}_{name}"] = list(column)
    return made


def leaves(tree, *ids):
    return [(tree, node, "LEAF", 0, 0, 0, 0) for node in ids]


def stump(tree=0, mode="LEQ", value=0.5, missing=0):
    return [(tree, 0, f"BRANCH_{mode}", value, 1, 2, missing), *leaves(tree, 1, 2)]


def regressor(nodes=None, weights=((0, 1, 0, -17.0), (0, 2, 0, 2.0)), shape=None, **attributes):
    attributes = {"n_targets": 1} | lists(nodes or stump(), weights) | attributes
    return graph("TreeEnsembleRegressor", attributes, **(shape or {}))


def classifier(weights, **attributes):
    attributes = {"classlabels_int64s": [5, 9]} | lists(stump(), weights, "class") | attributes
    return graph("TreeEnsembleClassifier", attributes)


def saved(cli, model):
    path = cli.path(".onnx")
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def scores(cli, model, rows=ROWS):
    return cli.predict(cli.pack(saved(cli, model)), rows)


def assert_agrees(cli, model, rows=ROWS):
    expected = ReferenceEvaluator(model).run(None, {"X": rows})[-1]
    assert_array_equal(scores(cli, model, rows), expected.reshape(len(rows), -1))


def every_mode():
    """Each tree has an output of its own, so a wrong column names the tree."""
    tests = [(mode, cut, nan) for mode in MODES for cut in (0.1, 0, np.inf) for nan in (0, 1)]
    nodes = [node for tree, test in enumerate(tests) for node in stump(tree, *test)]
    weights = [(tree, leaf, tree, float(leaf)) for tree in range(len(tests)) for leaf in (1, 2)]
    return nodes, weights, len(tests)


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_every_mode_with_missing_values(cli, probe_rows, real):
    nodes, weights, count = every_mode()
    model = regressor(nodes, weights, {"real": real}, n_targets=count)
    rows = probe_rows(ROWS, {0: [0.1, np.float32(0.1), 0]}).astype(real)
    # Compared with a float32 threshold, a double is not narrowed.
    assert_agrees(cli, model, rows)


def test_lists_in_any_order(cli):
    nodes, weights, count = every_mode()
    nodes.sort(key=lambda node: (node[1], -node[0]))
    assert_agrees(cli, regressor(nodes, weights[::-1], n_targets=count))


def test_double_tensors(cli):
    tensors = {
        "nodes_values": None,
        "nodes_values_as_tensor": from_array(np.array([0.1, 0, 0])),
        "target_weights": None,
        "target_weights_as_tensor": helper.make_tensor("w", TensorProto.DOUBLE, [2], [0.2, 0.3]),
        "base_values_as_tensor": from_array(np.array([0.7])),
    }
    rows = np.array([[0.1], [np.nextafter(0.1, 1)]])
    model = regressor(shape={"real": np.float64}, **tensors)
    assert_array_equal(scores(cli, model, rows)[:, 0], [0.2 + 0.7, 0.3 + 0.7])


def test_average_then_base_and_repeated_weights_add(cli):
    weights = [(0, 1, 0, 1.0), (0, 1, 0, 2.0), (0, 2, 1, 4.0), (1, 1, 1, 8.0), (1, 2, 0, 16.0)]
    options = {"aggregate_function": "AVERAGE", "base_values": [100.0, 200.0], "n_targets": 2}
    assert_agrees(cli, regressor(stump() + stump(1, "GT", 1), weights, **options))


def test_logistic_applies_to_a_single_target(cli):
    margins = np.where(ROWS <= 0.5, -17, 2)
    ours = scores(cli, regressor(post_transform="LOGISTIC"))
    assert_allclose(ours, 1 / (1 + np.exp(-margins)), rtol=1e-6)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_one_score_belongs_to_the_second_label(cli, transform):
    weights = [(0, 1, 0, 0.25), (0, 2, 0, 0.75)]
    base = [0.0 if transform == "NONE" else -0.5]
    model = classifier(weights, post_transform=transform, base_values=base)
    labels, expected = ReferenceEvaluator(model).run(None, {"X": ROWS})
    packed = cli.pack(saved(cli, model))
    assert_allclose(cli.predict(packed, ROWS)[:, 0], expected[:, 1], rtol=1e-6)
    assert_array_equal(cli.predict(packed, ROWS, "label")[:, 0], labels)


def test_chain_of_equalities_is_one_split(cli):
    size = 10_000
    nodes = [(0, i, "BRANCH_EQ", 2 * i, size + 1, i + 1, int(i == 7)) for i in range(size)]
    nodes += [*leaves(0, size), (0, size + 1, "BRANCH_LT", 5, size + 2, size + 3, 0)]
    nodes += leaves(0, size + 2, size + 3)
    weights = [(0, size + i, 0, float(i)) for i in (0, 2, 3)]
    packed = cli.pack(saved(cli, regressor(nodes, weights)))
    rows = np.array([[0, 1, 4, 4.5, 19_998, 19_999, 20_000, np.nan]], dtype=np.float32).T
    assert_array_equal(cli.predict(packed, rows, "leaf")[:, 0] - size, [2, 0, 2, 0, 3, 0, 0, 3])


def test_shared_subtree(cli):
    nodes = [(0, 0, "BRANCH_LT", 0, 2, 1, 0), (0, 1, "BRANCH_GT", 1, 2, 3, 0)]
    nodes += [(0, 2, "BRANCH_LT", 1, 4, 5, 0), *leaves(0, 3, 4, 5)]
    assert_agrees(cli, regressor(nodes, [(0, i, 0, float(i)) for i in (3, 4, 5)]))


def version_5(real=np.float32, **changes):
    """The first tree is only a leaf, and the second root leads to leaf 2 and node 2."""
    attributes = {
        "tree_roots": [0, 1, 3],
        "nodes_modes": from_array(np.array([0, 0, 6, 6], dtype=np.uint8)),
        "nodes_featureids": [0, 0, 0, 0],
        "nodes_splits": from_array(np.array([0, -0.5, 0, 0], dtype=real)),
        "nodes_truenodeids": [0, 2, 1, 4],
        "nodes_trueleafs": [1, 1, 1, 1],
        "nodes_falsenodeids": [0, 2, 3, 5],
        "nodes_falseleafs": [1, 0, 1, 1],
        "nodes_missing_value_tracks_true": [0, 0, 1, 0],
        "membership_values": from_array(np.array([2, 0.5, np.nan, 1, np.nan], dtype=real)),
        "leaf_targetids": [0, 1, 0, 1, 1, 0],
        "leaf_weights": from_array(3 * 2 ** np.arange(6, dtype=real)),
        "n_targets": 2,
    }
    return graph("TreeEnsemble", attributes | changes, real=real)


@pytest.mark.parametrize(
    ("real", "changes"),
    [
        (np.float32, {}),
        (np.float64, {"aggregate_function": 0}),
        (np.float32, {"tree_roots": [1, 0, 3, 0]}),
        (np.float32, {"nodes_truenodeids": [0, 4, 1, 2]}),
    ],
    ids=["sum", "average", "roots in any order", "leaves in any order"],
)
def test_version_5(cli, probe_rows, real, changes):
    assert_agrees(cli, version_5(real, **changes), probe_rows(ROWS, {0: [-0.5, 2]}).astype(real))


def test_operators_around_the_trees(cli):
    node = helper.make_node
    shape = {
        "real": np.float64,
        "before": [node("Cast", ["X"], ["narrow"], to=TensorProto.FLOAT)],
        "after": [
            node("Mul", ["two", "Y"], ["a"]),
            node("Add", ["a", "two"], ["b"]),
            node("Div", ["b", "two"], ["c"]),
            node("Reshape", ["c", "flat"], ["d"]),
            node("Identity", ["d"], ["e"]),
        ],
        "constants": [("two", np.float32(2)), ("flat", [-1])],
    }
    assert_agrees(cli, regressor(shape=shape), np.array([[0.5 + 1e-12], [0.6]]))


def test_input_of_unknown_width(cli):
    cli.pack(saved(cli, regressor(shape={"width": None}, nodes_featureids=[2, 0, 0])))
    assert "rows need 3 columns" in cli.notices


def followed_by(op, *inputs, **attributes):
    after = [helper.make_node(op, inputs, ["Z"], **attributes)]
    return regressor(shape={"after": after, "constants": [("c", np.float32([1, 2]))]})


def doubling(depth):
    nodes = [(0, i, "BRANCH_LT", i, i + 1, i + 1, 0) for i in range(depth)]
    return regressor(nodes + leaves(0, depth), [(0, depth, 0, 1.0)])


def with_external_tensor():
    tensor = from_array(np.zeros(3))
    onnx.external_data_helper.set_external_data(tensor, "other.bin")
    return regressor(nodes_values_as_tensor=tensor)


def with_ragged_tensor():
    tensor = from_array(np.zeros(3))
    tensor.raw_data = tensor.raw_data[:-1]
    return regressor(nodes_values_as_tensor=tensor)


FIRST_CLASS = [(0, 1, 0, 0.25), (0, 2, 0, 0.75)]
REFUSED = {
    "unknown operator": (followed_by("Softsign", "Y"), "not supported: Softsign"),
    "foreign domain": (followed_by("Identity", "Y", domain="acme"), "acme.Identity"),
    "cast to integers": (followed_by("Cast", "Y", to=TensorProto.INT64), "operator Cast"),
    "product with a vector": (followed_by("Mul", "Y", "c"), "operator Mul"),
    "product with the input": (followed_by("Mul", "Y", "X"), "operator Mul"),
    "second ensemble": (followed_by("TreeEnsembleRegressor", "X"), "a second"),
    "dangling value": (followed_by("Identity", "W"), '"W"'),
    "no ensemble": (graph("Identity", {}), "no tree ensemble"),
    "half floats": (regressor(shape={"real": np.float16}), "type 10"),
    "external data": (with_external_tensor(), "external data"),
    "minimum": (regressor(aggregate_function="MIN"), "aggregate_function MIN"),
    "probit": (version_5(post_transform=4), "post_transform PROBIT"),
    "two base values": (classifier(FIRST_CLASS, base_values=[1.0, 2.0]), "two base values"),
    "second class alone": (classifier([(0, 1, 1, 1.0)]), "the second alone"),
    "one label": (classifier(FIRST_CLASS, classlabels_int64s=[1]), "1 labels"),
    "no targets": (regressor(n_targets=0), "n_targets is 0"),
    "base values": (regressor(n_targets=3, base_values=[1.0, 2.0]), "2 base values for 3"),
    "unknown mode": (regressor(stump(mode="NEAR")), "BRANCH_NEAR"),
    "short list": (regressor(nodes_nodeids=[0, 1]), "nodes_nodeids is missing, or has too few"),
    "long list": (regressor(target_weights=[1.0] * 3), "target_weights has too many"),
    "wrong type": (regressor(nodes_nodeids=[0.0, 1.0, 2.0]), "does not hold integers"),
    "ragged tensor": (with_ragged_tensor(), "damaged"),
    "repeated id": (regressor(stump() + leaves(0, 2)), "node 2 twice"),
    "absent child": (regressor(nodes_truenodeids=[7, 0, 0]), "node 7, which it lacks"),
    "weight of no tree": (regressor(target_treeids=[0, 4]), "tree 4 refers"),
    "target out of range": (regressor(target_ids=[0, 1]), "target_ids holds 1"),
    "feature out of range": (regressor(nodes_featureids=[1, 0, 0]), "the trees need 2"),
    "cycle": (regressor(nodes_truenodeids=[0, 0, 0]), "cycle"),
    "cycle of equalities": (regressor(stump(mode="EQ"), nodes_falsenodeids=[0, 0, 0]), "cycle"),
    "exponential sharing": (doubling(60), "shared so much"),
    "root out of range": (version_5(tree_roots=[0, 1, 9]), "node 9"),
    "leaf out of range": (version_5(nodes_truenodeids=[0, 2, 1, 6]), "leaf_targetids"),
    "no members": (version_5(membership_values=None), "membership_values"),
    "truncated": (regressor().SerializeToString()[:200], "cut short"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused(cli, case):
    model, message = REFUSED[case]
    assert message in cli.refusal(saved(cli, model))
