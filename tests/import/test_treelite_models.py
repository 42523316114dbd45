"""Treelite's checkpoints, against Treelite."""

import json
import struct
from collections import defaultdict

import lightgbm
import numpy as np
import pytest
import treelite
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

X = np.random.default_rng(1).normal(size=(200, 3))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2]
TWO = (SIGNAL > 0).astype(int)
THREE = np.digitize(SIGNAL, [-0.5, 0.5])
SMALL = {"n_estimators": 5, "max_depth": 4, "random_state": 0}


def saved(cli, content):
    path = cli.path(".tl")
    path.write_bytes(content if isinstance(content, bytes) else content.serialize_bytes())
    return path


def answers(model, rows, **options):
    """Treelite's, without the padding of the targets that have fewer classes."""
    padded = treelite.gtil.predict(model, rows, nthread=1, **options)
    classes = model.get_header_accessor().get_field("num_class")
    return np.hstack([padded[:, target, :count] for target, count in enumerate(classes)])


def assert_agrees(cli, model, rows):
    packed = cli.pack(saved(cli, model))
    leaves = treelite.gtil.predict_leaf(model, rows, nthread=1)
    assert_array_equal(cli.predict(packed, rows, "leaf"), leaves)
    margins = answers(model, rows, pred_margin=True)
    # Treelite adds a double base score to a float32 sum.
    slack = 2e-7 if margins.dtype == np.float32 else 0
    assert_allclose(cli.predict(packed, rows, "margin"), margins, rtol=slack, atol=slack)
    # Treelite's softmax rounds to float32 on the way.
    assert_allclose(cli.predict(packed, rows), answers(model, rows), rtol=1e-6)


def thresholds_of(model):
    found = defaultdict(list)
    for tree in json.loads(model.dump_as_json())["trees"]:
        for node in tree["nodes"]:
            if "threshold" in node:
                found[node["split_feature_id"]].append(node["threshold"])
    return found


def from_sklearn(kind, target, **options):
    return treelite.sklearn.import_model(kind(**(options or SMALL)).fit(X, target))


def from_xgboost(target, **parameters):
    booster = xgboost.train({"nthread": 1, **parameters}, xgboost.DMatrix(X, target), 4)
    return treelite.frontend.from_xgboost(booster)


def from_lightgbm(target, **parameters):
    parameters |= {"verbose": -1, "num_threads": 1, "num_leaves": 6}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, target), 4)
    return treelite.frontend.from_lightgbm(booster)


CONVERTED = {
    "forest": lambda: from_sklearn(ensemble.RandomForestRegressor, X[:, :2]),
    "forest of 2 and 3 classes": lambda: from_sklearn(
        ensemble.RandomForestClassifier, np.c_[TWO, THREE]
    ),
    "boosting": lambda: from_sklearn(ensemble.GradientBoostingClassifier, THREE),
    "isolation": lambda: from_sklearn(
        ensemble.IsolationForest, None, n_estimators=3, max_samples=32
    ),
    "xgboost": lambda: from_xgboost(TWO, objective="binary:logistic"),
    "pruned xgboost": lambda: from_xgboost(SIGNAL, tree_method="exact", gamma=5),
    "lightgbm forest": lambda: from_lightgbm(
        THREE, objective="multiclass", num_class=3, boosting="rf", subsample=0.6, subsample_freq=1
    ),
}


@pytest.mark.parametrize("case", CONVERTED)
def test_converted_models(cli, probe_rows, case):
    model = CONVERTED[case]()
    assert_agrees(cli, model, probe_rows(X, thresholds_of(model)))


def test_labels_and_float_rows(cli):
    rows = X.astype(np.float32)
    binary = CONVERTED["xgboost"]()
    packed = cli.pack(saved(cli, binary))
    assert_allclose(cli.predict(packed, rows), answers(binary, rows), rtol=1e-6)
    assert_array_equal(cli.predict(packed, rows, "label"), answers(binary, rows) > 0.5)
    forest = CONVERTED["forest of 2 and 3 classes"]()
    expected = treelite.gtil.predict(forest, X).argmax(axis=2)
    assert_array_equal(cli.predict(cli.pack(saved(cli, forest)), X, "label"), expected)


def build(tests, *, real="float64", link="identity", classes=(1,), ids=None, shape=(1, 1), **more):
    """A stump for each test, which is the name of a builder's method and its arguments."""
    ids = ids or [(0, 0)] * len(tests)
    task = "kMultiClf" if max(classes) > 1 else "kRegressor"
    builder = ModelBuilder(
        threshold_type=real,
        leaf_output_type=real,
        metadata=Metadata(1, task, more.get("average", False), len(classes), list(classes), shape),
        tree_annotation=TreeAnnotation(len(tests), *map(list, zip(*ids, strict=True))),
        postprocessor=PostProcessorFunc(link, sigmoid_alpha=0.123457, ratio_c=1.7),
        base_scores=list(np.arange(len(classes) * max(classes)) / 7 - 0.3),
    )
    values = iter(np.random.default_rng(0).normal(size=(2 * len(tests), shape[0] * shape[1])))
    for method, arguments in tests:
        builder.start_tree()
        builder.start_node(0)
        getattr(builder, method)(feature_id=0, left_child_key=1, right_child_key=2, **arguments)
        builder.end_node()
        for key in (1, 2):
            builder.start_node(key)
            leaf = next(values).tolist()
            builder.leaf(leaf if len(leaf) > 1 else leaf[0])
            builder.end_node()
        builder.end_tree()
    return builder.commit()


def compare(operator="<", threshold=0.1, left=True):
    return "numerical_test", {"opname": operator, "threshold": threshold, "default_left": left}


def among(categories, right=False, left=True):
    listing = {"category_list": categories, "category_list_right_child": right}
    return "categorical_test", {"default_left": left, **listing}


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_every_operator_in_the_checkpoints_own_type(cli, probe_rows, real):
    operators = ["==", "<", "<=", ">", ">="]
    cuts = [0.1, 0, np.inf]
    tests = [compare(op, cut, left) for op in operators for cut in cuts for left in (False, True)]
    assert_agrees(cli, build(tests, real=real), probe_rows(X[:, :1], {0: cuts}))


def test_categories_on_either_side(cli):
    sides = (False, True)
    tests = [among(c, right, left) for c in ([0, 3, 70], []) for right in sides for left in sides]
    rows = [0, -0.0, -0.5, -1, 0.9, 1, 3, 3.9, 70, 71, 2**24, 2**32, np.inf, -np.inf, np.nan]
    assert_agrees(cli, build(tests), np.array(rows)[:, None])


@pytest.mark.parametrize(
    "link",
    [
        "identity",
        "signed_square",
        "hinge",
        "sigmoid",
        "exponential",
        "exponential_standard_ratio",
        "logarithm_one_plus_exp",
        "identity_multiclass",
        "softmax",
        "multiclass_ova",
    ],
)
def test_every_postprocessor(cli, link):
    tests = [compare(threshold=cut) for cut in (-1, 0, 1, 0.5)]
    by_class = link in ("identity_multiclass", "softmax", "multiclass_ova")
    options = {"classes": (2, 3), "ids": [(0, 0), (1, 2), (1, 0), (0, 1)]} if by_class else {}
    assert_agrees(cli, build(tests, link=link, **options), X[:, :1].copy())


@pytest.mark.parametrize(
    ("ids", "shape"),
    [
        ([(0, 0), (0, 1), (0, 1), (1, 0), (1, 1), (1, 1), (1, 1)], (1, 1)),
        ([(0, -1), (1, -1), (1, -1)], (1, 2)),
        ([(-1, 0), (-1, 1), (-1, 1)], (2, 1)),
        ([(-1, -1), (-1, -1)], (2, 2)),
    ],
)
def test_each_output_averages_its_own_trees(cli, ids, shape):
    tests = [compare(threshold=i / 4) for i in range(len(ids))]
    model = build(tests, classes=(2, 2), ids=ids, shape=shape, average=True)
    assert_agrees(cli, model, X[:, :1].copy())


def changed(fields, **changes):
    return b"".join((fields | changes).values())


def array(code, *values):
    return struct.pack(f"<Q{len(values)}{code}", len(values), *values)


def int32(*values):
    return struct.pack(f"<{len(values)}i", *values)


# A stump, field by field.
FIELDS = {
    "version": int32(4, 0, 0),
    "types": bytes([3, 3]),
    "trees": struct.pack("<Q", 1),
    "features": int32(1),
    "task": bytes([1, 0]),
    "targets": int32(1),
    "classes": array("i", 1),
    "shape": array("i", 1, 1),
    "target_ids": array("i", 0),
    "class_ids": array("i", 0),
    "link": array("B", *b"identity") + struct.pack("<ff", 1, 1),
    "base": array("d", 0),
    "attributes": array("B", *b"{}"),
    "model_extras": int32(0),
    "nodes": int32(3) + bytes(1),
    "kinds": array("b", 1, 0, 0),
    "lefts": array("i", 1, -1, -1),
    "rights": array("i", 2, -1, -1),
    "tested": array("i", 0, -1, -1),
    "defaults": array("b", 0, 0, 0),
    "values": array("d", 0, 10, 20),
    "thresholds": array("d", 0.5, 0, 0),
    "operators": array("b", 2, 0, 0),
    "sides": array("b", 0, 0, 0),
    "vectors": array("d") + array("Q", 0, 0, 0) * 2,
    "categories": array("I") + array("Q", 0, 0, 0) * 2,
    "statistics": array("b") * 6,
    "tree_extras": int32(0),
    "node_extras": int32(0),
}


@pytest.mark.filterwarnings("ignore:.*newer Treelite")
def test_newer_minor_version_with_optional_fields(cli):
    extra = int32(1) + array("B", *b"new") + struct.pack("<Q", 4) + array("i", 7, 8, 9)
    extras = dict.fromkeys(["model_extras", "tree_extras", "node_extras"], extra)
    content = changed(FIELDS, version=int32(4, 99, 0), **extras)
    rows = np.array([[0.4], [0.5]])
    assert_array_equal(answers(treelite.Model.deserialize_bytes(content), rows), [[10], [20]])
    assert_array_equal(cli.predict(cli.pack(saved(cli, content)), rows), [[10], [20]])


CATEGORICAL = {"kinds": array("b", 2, 0, 0)}
FIRST_OF_ONE = array("Q", 0, 0, 0) + array("Q", 1, 0, 0)
MALFORMED = {
    "older version": ({"version": int32(3, 9, 0)}, "Treelite 3.9"),
    "mixed types": ({"types": bytes([2, 3])}, "both must be"),
    "negative width": ({"features": int32(-1)}, "num_feature is -1"),
    "unknown task": ({"task": bytes([9, 0])}, "task type 9"),
    "no classes": ({"classes": array("i", 0)}, "num_class is 0"),
    "false tree count": ({"trees": struct.pack("<Q", 2**60)}, "target_id has 1 entries"),
    "false array length": ({"classes": struct.pack("<Q", 2**60)}, "cut short"),
    "overflowing length": ({"shape": struct.pack("<Q", 2**63)}, "larger than any file"),
    "target out of range": ({"target_ids": array("i", 1)}, "target_id is 1"),
    "class out of range": ({"class_ids": array("i", 1)}, "class_id is 1"),
    "unknown postprocessor": ({"link": array("B", *b"cube") + bytes(8)}, '"cube"'),
    "no base scores": ({"base": array("d")}, "base_scores has 0"),
    "short array": ({"rights": array("i", 2)}, "cright has 1 entries, not 3"),
    "child out of range": ({"rights": array("i", 3, -1, -1)}, "child 3"),
    "negative child": ({"lefts": array("i", -2, -1, -1)}, "negative child"),
    "cycle": ({"rights": array("i", 0, -1, -1)}, "cycle"),
    "feature out of range": ({"tested": array("i", 1, -1, -1)}, "feature 1"),
    "unknown node": ({"kinds": array("b", 7, 0, 0)}, "type 7"),
    "unknown operator": ({"operators": array("b", 6, 0, 0)}, "operator 6"),
    "NaN threshold": ({"thresholds": array("d", np.nan, 0, 0)}, "threshold nan"),
    "list out of range": (CATEGORICAL | {"categories": array("I") + FIRST_OF_ONE}, "category_list"),
    "huge category": (CATEGORICAL | {"categories": array("I", 2**24) + FIRST_OF_ONE}, "above"),
    "short vector": (
        {"classes": array("i", 2), "class_ids": array("i", -1), "base": array("d", 0, 0)},
        "too few",
    ),
    "truncated": ({"node_extras": b""}, "cut short"),
    "trailing bytes": ({"more": b"x"}, "goes on"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed(cli, case):
    changes, message = MALFORMED[case]
    assert message in cli.refusal(saved(cli, changed(FIELDS, **changes)))


def test_iterations_are_refused(cli):
    model = saved(cli, changed(FIELDS))
    cli.run("pack", model, "-o", cli.path(".wood"), "--iterations", 1, status=2)
    assert "does not record iterations" in cli.notices
