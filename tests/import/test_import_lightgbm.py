"""LightGBM's models against LightGBM."""

import collections
import json
import re

import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal, assert_array_max_ulp

TINY = float(np.float32(1e-35))
NEAR_ZERO = [TINY, -TINY, 1e-36, -1e-36, 1e-30]
ODD_CATEGORIES = [0, -0.5, -1, 0.9, 1.5, 40, 1000, 1001, 2**24, 2**31, 2**32]

generator = np.random.default_rng(2)
FULL = generator.normal(size=(400, 4))
FULL[generator.random(FULL.shape) < 0.15] = 0
SIGNAL = np.sign(FULL[:, 0]) + FULL[:, 1] * FULL[:, 2] + generator.normal(size=400) / 3
X = np.where(generator.random(FULL.shape) < 0.1, np.nan, FULL)
BINARY = (SIGNAL > 0.4).astype(int)
CLASSES = np.digitize(SIGNAL, [-1, 1])
POSITIVE = np.exp(SIGNAL / 2)
CODES = generator.integers(12, size=400)
QUICK = {"num_leaves": 9, "min_data_in_leaf": 5, "min_data_per_group": 5, "num_threads": 1}


def train(label, rounds=5, rows=X, categorical="auto", **parameters):
    data = lgb.Dataset(rows, label, group=[len(label)], categorical_feature=categorical)
    return lgb.train({**QUICK, "verbose": -1, **parameters}, data, rounds)


def save(cli, booster):
    booster.save_model(path := cli.path(".txt"))
    return path


def save_rows(cli, frame):
    frame.to_csv(path := cli.path(".csv"), index=False)
    return path


def thresholds(booster):
    found = collections.defaultdict(set)
    nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    for node in nodes:
        if "threshold" in node:
            numeric = node["decision_type"] == "<="
            values = [node["threshold"], *NEAR_ZERO] if numeric else ODD_CATEGORIES
            found[node["split_feature"]].update(values)
            nodes += [node["left_child"], node["right_child"]]
    return found


def answers(booster, rows, **options):
    return booster.predict(rows, num_threads=1, **options).reshape(rows.shape[0], -1)


@pytest.fixture
def agree(cli, probe_rows):
    """Checks leaves, margins and scores, and gives the packed file and the rows."""

    def check(booster, rows=X, rounds=0):
        packed = cli.pack(save(cli, booster), "--iterations", rounds or "all")
        probes = probe_rows(rows, thresholds(booster))

        def expected(**options):
            return answers(booster, probes, num_iteration=rounds, **options)

        assert_array_equal(cli.predict(packed, probes, "leaf"), expected(pred_leaf=True))
        assert_array_equal(cli.predict(packed, probes, "margin"), expected(raw_score=True))
        assert_array_max_ulp(cli.predict(packed, probes), expected(), 4)
        return packed, probes

    return check


def squared_error(scores, data):
    return scores - data.get_label(), np.ones_like(scores)


OBJECTIVES = [
    *((name, SIGNAL, {}) for name in ["regression", "l1", "huber", "fair", "quantile", "mape"]),
    *((name, SIGNAL, {"reg_sqrt": True}) for name in ["regression", "quantile", "huber"]),
    *((name, POSITIVE, {}) for name in ["poisson", "gamma", "tweedie"]),
    *((name, BINARY, {}) for name in ["cross_entropy", "cross_entropy_lambda"]),
    *((name, CLASSES, {}) for name in ["lambdarank", "rank_xendcg"]),
    ("binary", BINARY, {"sigmoid": 0.123457}),
    ("multiclass", CLASSES, {"num_class": 3}),
    ("multiclassova", CLASSES, {"num_class": 3, "sigmoid": 0.123457}),
    (squared_error, SIGNAL, {}),
]


@pytest.mark.parametrize(("objective", "label", "options"), OBJECTIVES)
def test_each_objective_has_its_link(agree, objective, label, options):
    agree(train(label, objective=objective, **options))


@pytest.mark.parametrize("label", [BINARY, CLASSES], ids=["two", "three"])
def test_labels_are_the_numbers_of_the_classes(cli, label):
    model = lgb.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(X, 4 * label + 5)
    labels = cli.predict(cli.pack(save(cli, model.booster_)), X, "label")
    assert_array_equal(model.classes_[labels[:, 0].astype(int)], model.predict(X))


@pytest.mark.parametrize(
    ("rows", "options"),
    [(FULL, {}), (X, {"zero_as_missing": True}), (X, {"use_missing": False})],
    ids=["none in training", "zeros too", "switched off"],
)
def test_each_rule_for_missing_values(agree, rows, options):
    agree(train(SIGNAL, rows=rows, **options), rows)


def test_a_split_on_whether_a_value_is_missing(agree):
    booster = train(np.isnan(X[:, 0]), objective="binary")
    assert re.search("threshold=.*inf", booster.model_to_string())
    agree(booster)


def test_doubles_are_compared_but_integer_arrays_round_to_float(cli):
    rows = (2**24 + CODES % 2).reshape(-1, 1)
    booster = train(CODES % 2, rows=rows.astype(float))
    packed = cli.pack(save(cli, booster))
    for array, distinct in [(rows.astype(float), 2), (rows, 1)]:
        assert len(np.unique(answers(booster, array))) == distinct
        assert_array_equal(cli.predict(packed, array), answers(booster, array))


def test_sparse_rows_hold_zeros_and_keep_tiny_values(cli):
    booster = train(SIGNAL, rows=FULL)
    dense = FULL.copy()
    dense[::3, 0] = -TINY
    expected = answers(booster, scipy.sparse.csr_matrix(dense))
    assert (expected != answers(booster, dense)).any()
    lines = [" ".join(f"{i}:{x}" for i, x in enumerate(row) if x != 0) for row in dense]
    (rows := cli.path(".libsvm")).write_text("".join(f"0 {line}\n" for line in lines))
    scores = cli.predict(cli.pack(save(cli, booster)), rows, "score", "--index-base", 0)
    assert_array_equal(scores, expected)


@pytest.mark.parametrize("one_hot", [1, 20])
def test_category_codes(agree, one_hot):
    codes = np.where(CODES == 3, 1000, CODES)
    rows = np.column_stack([X[:, 0], np.where(np.isnan(X[:, 1]), np.nan, codes)])
    label = SIGNAL + 3 * (CODES % 3 == 0)
    agree(train(label, rows=rows, categorical=[1], max_cat_to_onehot=one_hot), rows)


def test_pandas_categories_find_their_columns(cli):
    frame = pd.DataFrame(
        {
            "flag": BINARY,
            "town name": pd.Categorical.from_codes(CODES % 4, ["z", "NA", "Zürich", "02134"]),
            "size": X[:, 0],
            "grade": pd.Categorical.from_codes(CLASSES, ["low", "mid", "high"], ordered=True),
            "zone": pd.Categorical.from_codes(CODES % 3, [30, 10, 20]),
        }
    )
    booster = train(SIGNAL + CODES % 4 - 2 * (CODES % 3), rows=frame)
    frame["zone"] = frame["zone"].cat.rename_categories({20: 1})
    frame["town name"] = frame["town name"].cat.rename_categories({"z": "unseen"})
    scores = cli.predict(cli.pack(save(cli, booster)), save_rows(cli, frame.iloc[:, ::-1]))
    assert_array_equal(scores, answers(booster, frame))


def test_categories_that_could_be_either_columns_are_not_guessed(cli):
    def model(categories):
        grade = pd.Categorical.from_codes(CLASSES, categories, ordered=True)
        return train(SIGNAL, rows=pd.DataFrame({"count": CODES % 3, "grade": grade}))

    assert "would be mistaken for codes" in cli.refusal(save(cli, model([2, 0, 1])))
    booster = model(["low", "mid", "high"])
    packed = cli.pack(save(cli, booster))
    assert "give those columns as codes" in cli.notices
    codes = np.column_stack([CODES % 3, CLASSES]).astype(float)
    assert_array_equal(cli.predict(packed, codes), answers(booster, codes))


FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}


@pytest.mark.parametrize("rounds", [0, 2])
def test_a_forest_averages_its_scores_but_not_its_margins(agree, rounds):
    agree(train(CLASSES, rounds=4, objective="multiclass", num_class=3, **FOREST), rounds=rounds)


def test_forests_join(cli):
    parts = [train(SIGNAL, rounds=rounds, seed=rounds, **FOREST) for rounds in (2, 3)]
    packed = cli.pack(save(cli, parts[0]), save(cli, parts[1]))
    expected = sum(answers(part, X, raw_score=True) for part in parts) / 5
    assert cli.predict(packed, X) == pytest.approx(expected, abs=1e-14)


def test_dart(agree):
    agree(train(SIGNAL, rounds=8, boosting="dart", drop_rate=0.5, skip_drop=0))


def test_a_thousand_trees_add_up_to_the_same_bits(agree):
    agree(train(SIGNAL, rounds=1000, num_leaves=2, max_bin=15))


def test_linear_leaves_fall_back_where_an_input_is_missing(cli, probe_rows):
    booster = train(SIGNAL, linear_tree=True)
    assert re.search(r"leaf_coeff=.*\d", booster.model_to_string())
    rows = probe_rows(X, thresholds(booster))
    assert_array_equal(cli.predict(cli.pack(save(cli, booster)), rows), answers(booster, rows))


@pytest.mark.parametrize("linear", [False, True])
def test_a_tree_of_one_leaf(agree, linear):
    booster = train(SIGNAL, min_gain_to_split=1e9, linear_tree=linear)
    assert "num_leaves=1\n" in booster.model_to_string()
    agree(booster)


def test_an_offset_adds(cli):
    booster = train(SIGNAL)
    frame = pd.DataFrame(X, columns=booster.feature_name()).assign(start=POSITIVE)
    packed = cli.pack(save(cli, booster))
    margins = cli.predict(packed, save_rows(cli, frame), "margin", "--offset", "start")
    assert_array_equal(margins[:, 0], booster.predict(X, raw_score=True) + POSITIVE)


def test_a_saved_model_ends_at_its_best_iteration(cli):
    data = lgb.Dataset(X[:200], SIGNAL[:200])
    booster = lgb.train(
        {**QUICK, "verbose": -1, "learning_rate": 0.9},
        data,
        valid_sets=[data.create_valid(X[200:], SIGNAL[200:])],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    assert_array_equal(cli.predict(cli.pack(save(cli, booster)), X), answers(booster, X))


def test_edited_files_need_no_tree_sizes(cli):
    booster = train(SIGNAL)
    path = save(cli, booster)
    expected = cli.pack(path).read_bytes()
    text = path.read_text()
    path.write_text(text.replace("\n", " \n"), encoding="utf-8-sig", newline="\r\n")
    assert cli.pack(path).read_bytes() == expected
    path.write_text(re.sub("Tree=0\n.*?\n\n", "", text, flags=re.DOTALL))
    assert_array_equal(cli.predict(cli.pack(path), X), answers(booster, X, start_iteration=1))


def test_dumps_and_pickles_are_refused_with_a_remedy(cli):
    booster = train(SIGNAL)
    (dump := cli.path(".json")).write_text(json.dumps(booster.dump_model()))
    assert 'save_model("model.txt")' in cli.refusal(dump)
    for compression in (0, "zlib", "gzip", "bz2", "xz", "lzma"):
        joblib.dump(booster, pickled := cli.path(".joblib"), compress=compression)
        assert "python -m deepwood pack" in cli.refusal(pickled)
