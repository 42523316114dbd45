"""The operators ahead of an ONNX ensemble, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array
from pipeline_fixtures import NUMBERS, TEXTS, pack, people
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer as by_column
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = people()
X = X.fillna({"town": ""}).astype(dict.fromkeys(NUMBERS, np.float32) | dict.fromkeys(TEXTS, object))


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def filled(*steps):
    return make_pipeline(SimpleImputer(), *steps), NUMBERS


TEXT_IMPUTER = SimpleImputer(missing_values="", strategy="most_frequent")
CONVERTED = {
    "scalers": [filled(pre.StandardScaler(), pre.MinMaxScaler(clip=True), pre.RobustScaler())],
    "bins": [filled(pre.KBinsDiscretizer(encode=how)) for how in ("ordinal", "onehot-dense")],
    "selection": [filled(SelectKBest(f_regression, k=3), pre.Binarizer(threshold=1.5))],
    "one-hot": [(pre.OneHotEncoder(handle_unknown="ignore"), TEXTS), filled()],
    "infrequent": [
        (pre.OneHotEncoder(min_frequency=20), TEXTS),
        (pre.OneHotEncoder(drop="first"), ["visits"]),
    ],
    "tables": [
        (make_pipeline(TEXT_IMPUTER, pre.OrdinalEncoder()), TEXTS),
        (pre.TargetEncoder(target_type="continuous"), TEXTS),
    ],
}


@pytest.mark.parametrize("case", CONVERTED)
def test_converted_pipelines(cli, case):
    # Its release 1.20 does not load beside scikit-learn 1.10.
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    original = make_pipeline(by_column(*CONVERTED[case]), ExtraTreesRegressor(3, random_state=0))
    converted = skl2onnx.to_onnx(original.fit(X, Y), X[:1])
    rows = X if case == "infrequent" else pd.concat([X, X.head(9).assign(town="Atlantis")])
    (expected,) = session(converted).run(None, {name: rows[[name]].to_numpy() for name in rows})
    onnx.save(converted, path := cli.path(".onnx"))
    rows.to_csv(table := cli.path(".csv"), index=False)
    np.testing.assert_allclose(cli.predict(cli.pack(path), table), expected, rtol=1e-6)


def graph(nodes, features, thresholds, constants=(), kind=TensorProto.FLOAT, width=2):
    """The nodes lead from X to F. Stump n tests a feature, and adds 2^n on its right."""
    stumps = [(feature, threshold) for feature in range(features) for threshold in thresholds]
    count = len(stumps)
    trees = helper.make_node(
        "TreeEnsembleRegressor",
        ["F"],
        ["Y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=np.repeat(range(count), 3).tolist(),
        nodes_nodeids=[0, 1, 2] * count,
        nodes_featureids=np.repeat([feature for feature, _ in stumps], 3).tolist(),
        nodes_values=np.repeat([float(threshold) for _, threshold in stumps], 3).tolist(),
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] * count,
        nodes_truenodeids=[1, 0, 0] * count,
        nodes_falsenodeids=[2, 0, 0] * count,
        target_treeids=np.repeat(range(count), 2).tolist(),
        target_nodeids=[1, 2] * count,
        target_ids=[0] * (2 * count),
        target_weights=[weight for n in range(count) for weight in (0.0, 2.0**n)],
    )
    made = helper.make_graph(
        [*nodes, trees],
        "pipeline",
        [helper.make_tensor_value_info("X", kind, [None, width])],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, [None, 1])],
        [from_array(np.asarray(value), name) for name, value in constants],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(made, opset_imports=opsets, ir_version=9)


def node(op, inputs, output="F", **attributes):
    is_ml = op in (
        "OneHotEncoder",
        "LabelEncoder",
        "CategoryMapper",
        "FeatureVectorizer",
        "Normalizer",
        "Scaler",
    )
    return helper.make_node(op, inputs.split(), [output], domain="ai.onnx.ml" * is_ml, **attributes)


NUMBER_ROWS = (
    np.array(np.meshgrid(*[[-2.5, -2, -1, -0.5, 0, 0.5, 1, 1.9, 2, 7]] * 2), "f4").reshape(2, -1).T
)
TEXT_ROWS = np.array([["a", "b"], ["c", "a"], ["b", "new"]], object)
PAIR = [("c", np.float32([3, -0.7])), ("shape", [-1, 6])]
WRITTEN = {
    "arithmetic": (
        [
            node("Sub", "c X", "a"),
            node("Div", "a c", "b"),
            node("Sub", "b c", "d"),
            node("Log", "d"),
        ],
        2,
        [0.1, 0.7],
    ),
    # A split that sends all of a one-hot column one way is no test of the category.
    "truncated categories": (
        [node("OneHotEncoder", "X", "a", cats_int64s=[-2, 0, 1]), node("Reshape", "a shape")],
        6,
        [0.5, 1.5],
    ),
    "float keys": (
        [
            node(
                "LabelEncoder",
                "X",
                keys_floats=[1.9, -0.5],
                values_floats=[5.0, 1.0],
                default_float=3.0,
            )
        ],
        2,
        [2, 4],
    ),
    "vectorizer": (
        [
            node("Log", "X", "a"),
            node("IsNaN", "a", "b"),
            node("Cast", "b", "d", to=TensorProto.FLOAT),
            node("FeatureVectorizer", "d X", inputdimensions=[2, 2]),
        ],
        4,
        [0.5],
    ),
    "mapper": (
        [
            node(
                "CategoryMapper",
                "X",
                "a",
                cats_strings=["b", "a", "c"],
                cats_int64s=[4, 2, 0],
                default_int64=3,
            ),
            node("Cast", "a", to=TensorProto.FLOAT),
        ],
        2,
        [1, 2.5, 3.5],
    ),
}


@pytest.mark.parametrize("case", WRITTEN)
def test_operators_that_converters_rarely_write(tmp_path, case):
    rows, kind = (
        (TEXT_ROWS, TensorProto.STRING) if case == "mapper" else (NUMBER_ROWS, TensorProto.FLOAT)
    )
    model = graph(*WRITTEN[case], PAIR, kind)
    onnx.save(model, path := tmp_path / "model.onnx")
    (expected,) = session(model).run(None, {"X": rows})
    assert len(np.unique(expected)) > 2
    np.testing.assert_array_equal(pack(path, tmp_path).predict(rows), expected[:, 0])


DOUBLING = [
    node("Concat", f"{a} {a}", b, axis=1)
    for a, b in zip(["X", *map(str, range(39))], [*map(str, range(39)), "F"], strict=True)
]
REFUSED = {
    "not supported: Normalizer": [node("Normalizer", "X")],
    "operator Mul": [node("Mul", "X X")],
    "operator Div": [node("Div", "c X")],
    "operator Concat": [node("Concat", "X X", axis=0)],
    "operator Gather": [node("Gather", "X shape", axis=1)],
    "operator ReduceSum": [node("ReduceSum", "X", axes=[1])],
    "operator Scaler": [node("Scaler", "X", offset=[1.0, 2.0, 3.0])],
    "operator Add": [node("Cast", "X", "a", to=TensorProto.INT64), node("Add", "a shape")],
    "more than 16777216 values": DOUBLING,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(cli, message):
    onnx.save(graph(REFUSED[message], 1, [0], PAIR), path := cli.path(".onnx"))
    assert message in cli.refusal(path)
