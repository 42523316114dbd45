"""CatBoost's JSON, against CatBoost."""

import copy
import csv
import gzip
import json

import catboost
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(300, 4))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2]
TWO = (SIGNAL > 0).astype(int)
THREE = np.digitize(SIGNAL, [-0.5, 0.5])
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}


def fit(kind, rows, target, group_id=None, **options):
    model = kind(**{"iterations": 6, "depth": 3, **QUIET, **options})
    return model.fit(rows, target, **({} if group_id is None else {"group_id": group_id}))


def export(cli, model):
    path = cli.path(".json")
    model.save_model(str(path), format="json")
    return path


def saved(cli, document):
    path = cli.path(".json")
    path.write_text(json.dumps(document))
    return path


def raw(model, rows, **options):
    values = model.predict(rows, prediction_type="RawFormulaVal", thread_count=1, **options)
    return values.reshape(len(rows), -1)


def as_csv(cli, frame):
    path = cli.path(".csv")
    frame.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    return path


def labels(cli, packed, rows):
    np.save(path := cli.path(".npy"), rows)
    text = cli.run("predict", packed, path, "--output", "label").stdout.decode()
    return text.splitlines()[1:]


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
@pytest.mark.parametrize(
    ("nan_mode", "loss", "target"), [("Min", "RMSE", SIGNAL + 3), ("Max", "MultiClass", THREE)]
)
def test_same_leaves_and_margins_at_every_border(cli, probe_rows, policy, nan_mode, loss, target):
    rows = X.copy()
    rows[SIGNAL > 1, 0] = rows[::7, 1] = np.nan
    options = {"grow_policy": policy, "nan_mode": nan_mode, "loss_function": loss}
    model = catboost.CatBoost({"iterations": 9, "depth": 4, **QUIET, **options}).fit(rows, target)
    model.set_scale_and_bias(0.7, model.get_scale_and_bias()[1])
    probes = probe_rows(rows, model.get_borders())
    packed = cli.pack(export(cli, model))
    assert_array_equal(cli.predict(packed, probes, "leaf"), model.calc_leaf_indexes(probes))
    assert_array_equal(cli.predict(packed, probes, "margin"), raw(model, probes))


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("Quantile:alpha=0.2", SIGNAL),
        ("Poisson", THREE),
        ("Tweedie:variance_power=1.5", THREE),
        ("RMSEWithUncertainty", SIGNAL),
        ("MultiQuantile:alpha=0.1,0.9", SIGNAL),
        ("MultiRMSE", X[:, :2]),
        ("Cox", np.abs(SIGNAL)),
        ("LogLinQuantile", np.abs(SIGNAL)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_regression_links(cli, loss, target):
    model = fit(catboost.CatBoostRegressor, X, target, loss_function=loss)
    scores = cli.predict(cli.pack(export(cli, model)), X)
    # CatBoost's own exp is an approximation.
    assert_allclose(scores, model.predict(X).reshape(len(X), -1), rtol=1e-9)


def test_ranker(cli):
    model = fit(catboost.CatBoostRanker, X, THREE, group_id=np.arange(len(X)) // 10)
    assert_array_equal(cli.predict(cli.pack(export(cli, model)), X)[:, 0], model.predict(X))


NAMES = np.array(["ant", "bee", "cow"])
CLASSIFIERS = {
    "integers": (TWO * 4 + 5, {}),
    "booleans": (TWO == 1, {}),
    "reals": (TWO + 0.5, {}),
    "reordered": (NAMES[TWO], {"class_names": ["bee", "ant"]}),
    "cross entropy": (1 / (1 + np.exp(-SIGNAL)), {"loss_function": "CrossEntropy"}),
    "focal": (TWO, {"loss_function": "Focal:focal_alpha=0.3;focal_gamma=2"}),
    "text": (NAMES[THREE], {}),
    "one versus all": (THREE + 5, {"loss_function": "MultiClassOneVsAll"}),
    "unseen numbers": (THREE * 2, {"classes_count": 6, "loss_function": "MultiClass"}),
    "unseen names": (NAMES[THREE], {"class_names": ["cow", "yak", "ant", "bee"]}),
}


@pytest.mark.parametrize("case", CLASSIFIERS)
def test_probabilities_and_labels(cli, case):
    target, options = CLASSIFIERS[case]
    model = fit(catboost.CatBoostClassifier, X, target, **options)
    packed = cli.pack(export(cli, model))
    scores = cli.predict(packed, X)
    assert_allclose(scores, model.predict_proba(X)[:, -scores.shape[1] :], rtol=1e-9, atol=1e-300)
    assert_array_equal(cli.predict(packed, X, "margin"), raw(model, X))
    assert labels(cli, packed, X) == [str(label) for label in model.predict(X).ravel()]


@pytest.mark.parametrize(("loss", "target"), [("Logloss", TWO), ("MultiLogloss", X[:, :3] > 0)])
def test_probability_threshold(cli, loss, target):
    model = fit(catboost.CatBoostClassifier, X, target * 1, loss_function=loss, learning_rate=0.9)
    usual = model.predict(X)
    model.set_probability_threshold(0.8)
    assert (model.predict(X) != usual).any()
    ours = cli.predict(cli.pack(export(cli, model)), X, "label")
    assert_array_equal(ours, model.predict(X).reshape(len(X), -1))


def test_sum_of_models_keeps_its_loss(cli):
    model = fit(catboost.CatBoostClassifier, X, THREE)
    both = catboost.sum_models([model, model], weights=[0.5, 2])
    expected = both.predict(X, prediction_type="Probability")
    assert_allclose(cli.predict(cli.pack(export(cli, both)), X), expected, rtol=1e-9)


def make_frame(count, categories, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "town": [f"town {i}" for i in random.integers(categories, size=count)],
            "size": np.where(random.random(count) < 0.2, np.nan, random.normal(size=count)),
            "sex": random.choice(["f", "m", "x"][: 2 + seed], size=count),
            "shop": random.integers(-3, categories // 2, size=count),
            "three": random.choice(["NA", "02134", "é", "new"][: 3 + seed], size=count),
        }
    )
    codes = {name: pd.factorize(frame[name], sort=True)[0] for name in frame}
    above = ~(frame["size"] <= 0.3)
    score = (codes["town"] + above) % 2 + (codes["shop"] + codes["sex"]) % 2 + codes["three"] / 2
    return frame, score + 0.1 * random.normal(size=count)


FRAME, SCORE = make_frame(1500, 12, seed=0)
UNSEEN, _ = make_frame(500, 16, seed=1)
CATEGORIES = ["town", "sex", "shop", "three"]
EVERY_CTR = [
    "Borders:TargetBorderCount=3:Prior=0.3",
    "Buckets:TargetBorderCount=2",
    "BinarizedTargetMeanValue:TargetBorderCount=4",
    "Counter",
]


def fit_categories(target=SCORE, **options):
    options = {"iterations": 200, "depth": 4, "cat_features": CATEGORIES, **QUIET, **options}
    return catboost.CatBoost(options).fit(FRAME, target)


@pytest.fixture(scope="module")
def with_ctrs():
    return fit_categories(simple_ctr=EVERY_CTR, combinations_ctr=EVERY_CTR, nan_mode="Max")


def assert_same_on_frames(cli, model, *options, **predict_options):
    frame = pd.concat([FRAME, UNSEEN])
    margins = cli.predict(cli.pack(export(cli, model), *options), as_csv(cli, frame), "margin")
    assert_array_equal(margins, raw(model, frame, **predict_options))


def test_every_kind_of_ctr_and_of_combination(cli, with_ctrs):
    ctrs = json.loads(export(cli, with_ctrs).read_text())["features_info"]["ctrs"]
    assert {ctr["ctr_type"] for ctr in ctrs} == {kind.split(":")[0] for kind in EVERY_CTR}
    assert len({part["combination_element"] for ctr in ctrs for part in ctr["elements"]}) == 3
    assert_same_on_frames(cli, with_ctrs)


def test_unseen_categories_are_counted_or_refused(cli, with_ctrs):
    packed = cli.pack(export(cli, with_ctrs))
    cli.predict(packed, as_csv(cli, FRAME), "score", "--unknown", "error")
    rows = as_csv(cli, FRAME.assign(town=["Atlantis"] * 123 + list(FRAME["town"][123:])))
    cli.predict(packed, rows)
    assert "123" in cli.notices
    cli.run("predict", packed, rows, "--unknown", "error", status=1)
    assert 'column "town": training never saw' in cli.notices


def test_iterations_keep_the_first_trees(cli, with_ctrs):
    assert_same_on_frames(cli, with_ctrs, "--iterations", 3, ntree_end=3)
    cli.run("pack", export(cli, with_ctrs), "-o", cli.path(".wood"), "--iterations", 201, status=2)
    assert "has 200" in cli.notices


@pytest.mark.parametrize(
    "options",
    [
        {"one_hot_max_size": 20},
        {"grow_policy": "Depthwise"},
        {"loss_function": "MultiClass", "target": SCORE.round().clip(0, 2)},
        {"loss_function": "Logloss", "target": SCORE > 1.5, "ctr_leaf_count_limit": 5},
    ],
    ids=["one-hot", "depthwise", "multiclass", "cut tables"],
)
def test_categories(cli, options):
    assert_same_on_frames(cli, fit_categories(iterations=25, **options))


def test_categories_of_every_length_hash_as_in_catboost(cli):
    random = np.random.default_rng(2)
    letters = list("abcxyz019_")
    names = ["".join(random.choice(letters, size=size)) for size in range(1, 200)]
    names += ["é" * size for size in range(1, 40)]
    frame = pd.DataFrame({"name": [name for i, name in enumerate(names) for _ in range(2 + i % 2)]})
    # A name that hashed differently would be unseen, and so fall in with the rarest.
    common = frame.groupby("name")["name"].transform("size") == 3
    frame = pd.concat([frame, frame[~common], frame[common]])
    options = {"cat_features": ["name"], "simple_ctr": "Counter"}
    rare = pd.DataFrame({"name": [f"rare {i}" for i in range(100)]})
    target = [1] * len(frame) + [0] * len(rare)
    model = fit(catboost.CatBoostRegressor, pd.concat([frame, rare]), target, **options)
    assert (raw(model, frame) != raw(model, pd.DataFrame({"name": ["unseen"]}))).all()
    margins = cli.predict(cli.pack(export(cli, model)), as_csv(cli, frame), "margin")
    assert_array_equal(margins, raw(model, frame))


def test_integers_in_an_array_are_categories(cli):
    rows = np.random.default_rng(3).integers(-5, 3000, size=(400, 2)) % [7, 5000]
    model = fit(catboost.CatBoostRegressor, rows, rows[:, 0] % 3, cat_features=[0])
    assert_array_equal(cli.predict(cli.pack(export(cli, model)), rows), raw(model, rows))


@pytest.fixture
def stump():
    split = {"split_type": "FloatFeature", "float_feature_index": 0, "border": 0.5}
    feature = {"feature_index": 0, "flat_feature_index": 0, "borders": [0.5]}
    return {
        "oblivious_trees": [
            {"splits": [split], "leaf_values": [1, 2]},
            {"splits": None, "leaf_values": [10]},
        ],
        "features_info": {"float_features": [{**feature, "nan_value_treatment": "AsIs"}]},
    }


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ({}, [11, 12]),
        ({"scale_and_bias": [2, 3]}, [25, 27]),
        ({"scale_and_bias": [2, None]}, [22, 24]),
    ],
)
def test_older_forms_of_scale_and_bias(cli, stump, extra, expected):
    packed = cli.pack(saved(cli, stump | extra))
    assert_array_equal(cli.predict(packed, np.array([[0.5], [0.6]]))[:, 0], expected)


def test_file_as_an_editor_saves_it(cli, with_ctrs):
    document = json.loads(export(cli, with_ctrs).read_text())
    text = json.dumps(dict(reversed(document.items())), indent=1).replace("\n", "\r\n")
    (path := cli.path(".gz")).write_bytes(gzip.compress(text.encode("utf-8-sig"), 1))
    margins = cli.predict(cli.pack(path), as_csv(cli, UNSEEN), "margin")
    assert_array_equal(margins, raw(with_ctrs, UNSEEN))


DELETE = object()
FLOAT = "features_info/float_features/0/"
MALFORMED = {
    "text features": ("features_info/text_features", [{}], "text_features"),
    "embeddings": ("features_info/embedding_features", [{}], "embedding_features"),
    "unknown loss": ("model_info/params/loss_function/type", "Novel", '"Novel" is not supported'),
    "unknown NaN rule": (FLOAT + "nan_value_treatment", "AsNew", "AsNew"),
    "column out of range": (FLOAT + "flat_feature_index", 9, "column 9"),
    "column used twice": (FLOAT + "flat_feature_index", 0, "column 0"),
    "no trees": ("oblivious_trees", DELETE, "neither"),
    "too few leaves": ("oblivious_trees/1/leaf_values", [1], "tree 1: 1 leaf values"),
    "changing dimension": ("oblivious_trees/1/leaf_values", [1] * 32, "the first had 1"),
    "unknown split": (
        "oblivious_trees/0/splits/0",
        {"split_type": "EstimatedFeature"},
        "Estimated",
    ),
    "feature out of range": (
        "oblivious_trees/0/splits/0",
        {"split_type": "FloatFeature", "float_feature_index": 5, "border": 0},
        '"float_feature_index" is 5',
    ),
    "unlisted one-hot value": (
        "oblivious_trees/0/splits/0",
        {"split_type": "OneHotFeature", "cat_feature_index": 1, "value": 7},
        "one-hot",
    ),
    "stray split index": (
        "oblivious_trees/0/splits/0",
        {"split_type": "OnlineCtr", "split_index": 0, "border": 1},
        "split_index 0",
    ),
    "no tables": ("ctr_data", {}, "no table"),
    "unknown CTR": ("features_info/ctrs/*/ctr_type", "Median", "Median"),
    "empty combination": ("features_info/ctrs/*/elements", [], "combines 0 columns"),
    "zero stride": ("ctr_data/*/hash_stride", 0, "entries of 0"),
    "bad hash": ("ctr_data/*/hash_map/0", "x", '"x" is not a whole number'),
    "too many biases": ("scale_and_bias/1", [1, 2], "2 biases for 1"),
}


def change(document, keys, value):
    key, *rest = keys
    is_list = isinstance(document, list)
    every = range(len(document)) if is_list else list(document)
    for each in every if key == "*" else [int(key) if is_list else key]:
        if rest:
            change(document[each], rest, value)
        elif value is DELETE:
            del document[each]
        else:
            document[each] = value


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("catboost") / "model.json"
    fit_categories(iterations=5).save_model(str(path), format="json")
    return json.loads(path.read_text())


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed(cli, sound, case):
    path, value, message = MALFORMED[case]
    document = copy.deepcopy(sound)
    change(document, path.split("/"), value)
    assert message in cli.refusal(saved(cli, document))
