"""XGBoost's models against XGBoost."""

import collections
import gzip
import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_array_equal, assert_array_max_ulp
from versions import XGBOOST_3_4

ODD_CATEGORIES = [0, -0.5, -1, 0.9, 1.5, 40, 2**24, 2**24 - 1, 2**32]

generator = np.random.default_rng(1)
X = generator.normal(size=(300, 4))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + generator.normal(size=300) / 3
X[generator.random(X.shape) < 0.1] = np.nan
BINARY = (SIGNAL > 0.4).astype(int)
CLASSES = np.digitize(SIGNAL, [-1, 1.5])
POSITIVE = np.exp(SIGNAL / 2)
TARGETS = np.stack([SIGNAL, -SIGNAL, POSITIVE], axis=1)
CODES = generator.integers(9, size=300)


def train(label, rounds=5, rows=X, types=None, **parameters):
    data = xgb.DMatrix(rows, label, feature_types=types, enable_categorical=True)
    if parameters.get("objective") == "survival:aft":
        data.set_info(label_lower_bound=label, label_upper_bound=label)
    return xgb.train({"max_depth": 4, "nthread": 1, **parameters}, data, rounds)


def save(cli, booster, suffix=".json"):
    path = cli.path(suffix)
    booster.save_model(path)
    return path


def trees_of(booster):
    holder = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return holder.get("gbtree", holder)["model"]["trees"]


def thresholds(booster):
    found = collections.defaultdict(set)
    for tree in trees_of(booster):
        keys = ("left_children", "split_indices", "split_conditions", "split_type")
        for left, feature, value, categorical in zip(*(tree[key] for key in keys), strict=True):
            if left != -1:
                found[feature].update(ODD_CATEGORIES if categorical else [np.float32(value)])
    return found


def answers(booster, rows, **options):
    types = booster.feature_types
    data = xgb.DMatrix(rows, feature_types=types, enable_categorical=True)
    return booster.predict(data, validate_features=False, **options).reshape(len(rows), -1)


@pytest.fixture
def agree(cli, probe_rows):
    """Checks leaves, margins and scores, and gives the packed file and the rows."""

    def check(booster, rows=X, suffix=".json", rounds=0, scores=True):
        packed = cli.pack(save(cli, booster, suffix), "--iterations", rounds or "all")
        probes = probe_rows(rows, thresholds(booster))
        probes = probes[~np.isinf(probes).any(axis=1)]  # which a DMatrix refuses

        def expected(**options):
            return answers(booster, probes, iteration_range=(0, rounds), **options)

        assert_array_equal(cli.predict(packed, probes, "leaf"), expected(pred_leaf=True))
        assert_array_equal(cli.predict(packed, probes, "margin"), expected(output_margin=True))
        if scores:
            assert_array_max_ulp(cli.predict(packed, probes).astype(np.float32), expected(), 4)
        return packed, probes

    return check


OBJECTIVES = {
    "reg:squarederror": SIGNAL,
    "reg:squaredlogerror": POSITIVE,
    "reg:pseudohubererror": SIGNAL,
    "reg:absoluteerror": SIGNAL,
    "reg:logistic": BINARY,
    "reg:gamma": POSITIVE,
    "reg:tweedie": POSITIVE,
    "count:poisson": CLASSES,
    "survival:cox": POSITIVE,
    "survival:aft": POSITIVE,
    "rank:pairwise": BINARY,
    "rank:ndcg": BINARY,
    "rank:map": BINARY,
    "binary:logistic": BINARY,
    "binary:logitraw": BINARY,
    "binary:hinge": BINARY,
}


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_has_its_base_and_link(agree, objective):
    agree(train(OBJECTIVES[objective], objective=objective, base_score=0.3))


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
def test_each_class_has_its_own_base(agree, cli, suffix):
    booster = train(CLASSES, objective="multi:softprob", num_class=3)
    packed, rows = agree(booster, suffix=suffix)
    assert_array_equal(cli.predict(packed, rows, "label")[:, 0], answers(booster, rows).argmax(1))


def test_softmax_gives_probabilities_as_scores_and_classes_as_labels(agree, cli):
    model = xgb.XGBClassifier(objective="multi:softmax", n_estimators=4, n_jobs=1).fit(X, CLASSES)
    packed, rows = agree(model.get_booster(), scores=False)
    assert_array_equal(cli.predict(packed, rows, "label"), answers(model.get_booster(), rows))
    assert_array_max_ulp(cli.predict(packed, rows).astype(np.float32), model.predict_proba(rows), 4)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "binary:hinge"])
@pytest.mark.parametrize("label", [BINARY, TARGETS > 1], ids=["one", "several"])
def test_yes_or_no_labels_are_the_wrappers(cli, objective, label):
    model = xgb.XGBClassifier(objective=objective, n_estimators=4, n_jobs=1).fit(X, label)
    labels = cli.predict(cli.pack(save(cli, model)), X, "label")
    assert_array_equal(labels, model.predict(X).reshape(len(X), -1))


def test_a_base_score_of_zero_is_clamped(cli):
    booster = train(BINARY, objective="binary:logistic", eta=0, base_score=0.5)
    path = save(cli, booster)
    model = json.loads(path.read_text())
    model["learner"]["learner_model_param"]["base_score"] = "[0E0]"
    path.write_text(json.dumps(model))
    assert cli.predict(cli.pack(path), X[:1], "margin") == np.float32(-13.81551)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:hinge", "count:poisson"])
def test_links_hold_at_extreme_margins(cli, objective):
    booster = train(BINARY, objective=objective, eta=0)
    margins = np.array([-100, -88.8, -17, 0, 1e-30, 17, 100], dtype=np.float32)
    frame = pd.DataFrame(X[: len(margins)], columns=["f0", "f1", "f2", "f3"])
    frame.assign(start=margins.astype(float)).to_csv(rows := cli.path(".csv"), index=False)
    scores = cli.predict(cli.pack(save(cli, booster)), rows, "score", "--offset", "start")
    expected = booster.predict(xgb.DMatrix(frame.to_numpy(), base_margin=margins))
    assert_array_max_ulp(scores[:, 0].astype(np.float32), expected, 4)


def test_an_offset_replaces_the_base_score(cli):
    booster = train(SIGNAL, base_score=7)
    offsets = POSITIVE.astype(np.float32)
    frame = pd.DataFrame(X, columns=["f0", "f1", "f2", "f3"]).assign(start=offsets.astype(float))
    frame.to_csv(rows := cli.path(".csv"), index=False)
    margins = cli.predict(cli.pack(save(cli, booster)), rows, "margin", "--offset", "start")
    assert_array_equal(margins[:, 0], booster.predict(xgb.DMatrix(X, base_margin=offsets)))


def test_quantiles_are_sorted_if_xgboost_sorts_them(agree):
    booster = train(SIGNAL, objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55])
    assert (np.diff(answers(booster, X, output_margin=True)) < 0).any()
    agree(booster)


@pytest.mark.skipif(not XGBOOST_3_4, reason="this XGBoost has no cumulative expectiles")
@pytest.mark.parametrize("alphas", [[0.45, 0.5, 0.55], [0.5, 0.5], [0.8]])
def test_expectiles_accumulate(agree, alphas):
    agree(train(SIGNAL, objective="reg:expectileerror", expectile_alpha=alphas))


def test_a_thousand_trees_add_up_to_the_same_bits(agree):
    agree(train(SIGNAL, rounds=1000, max_depth=1, max_bin=16, eta=0.05))


def test_float_rows_and_infinities_are_compared_as_in_place_prediction_does(cli, probe_rows):
    booster = train(SIGNAL)
    rows = probe_rows(X, thresholds(booster)).astype(np.float32)
    scores = cli.predict(cli.pack(save(cli, booster)), rows)
    assert_array_equal(scores[:, 0], booster.inplace_predict(rows))


def test_too_few_columns_are_refused(cli):
    np.save(rows := cli.path(".npy"), X[:, :3])
    cli.run("predict", cli.pack(save(cli, train(SIGNAL))), rows, status=1)
    assert "3 columns" in cli.notices


@pytest.mark.filterwarnings("ignore:.*dart")
@pytest.mark.parametrize("rounds", [0, 5])
def test_dart_weighs_its_trees(agree, rounds):
    options = {"objective": "multi:softprob", "num_class": 3, "rate_drop": 0.4}
    agree(train(CLASSES, rounds=8, booster="dart", **options), rounds=rounds)


@pytest.mark.parametrize("rounds", [0, 2])
def test_parallel_trees_feed_their_own_class(agree, rounds):
    options = {"objective": "multi:softprob", "num_class": 3, "subsample": 0.6}
    agree(train(CLASSES, rounds=3, num_parallel_tree=2, **options), rounds=rounds)


def test_a_model_stops_at_its_best_iteration_unless_told(cli):
    model = xgb.XGBRegressor(n_estimators=60, early_stopping_rounds=3, learning_rate=0.8, n_jobs=1)
    model.fit(X[:200], SIGNAL[:200], eval_set=[(X[200:], SIGNAL[200:])], verbose=False)
    path = save(cli, model)
    best = cli.pack(path)
    assert f"best iteration: {model.best_iteration + 1} of" in cli.notices
    assert_array_equal(cli.predict(best, X)[:, 0], model.predict(X))
    whole = cli.predict(cli.pack(path, "--iterations", "all"), X)
    assert_array_equal(whole, answers(model.get_booster(), X))
    assert (whole[:, 0] != model.predict(X)).any()


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("suffix", [".json", ".ubj"])
def test_several_targets(agree, strategy, suffix):
    agree(train(TARGETS, multi_strategy=strategy), suffix=suffix, rounds=4)


def test_pruned_nodes_are_ignored(agree):
    booster = train(SIGNAL, tree_method="exact", gamma=5, max_depth=6)
    assert any(2147483647 in tree["split_indices"] for tree in trees_of(booster))
    agree(booster)


def test_a_model_with_no_trees_gives_its_base(cli):
    booster = train(SIGNAL, rounds=0, base_score=0.25)
    assert_array_equal(cli.predict(cli.pack(save(cli, booster)), X[:2]), [[0.25], [0.25]])


@pytest.mark.parametrize("one_hot", [1, 20])
def test_category_codes(agree, one_hot):
    rows = np.column_stack([X[:, 0], np.where(np.isnan(X[:, 1]), np.nan, CODES)])
    label = SIGNAL + 3 * (CODES % 3 == 0) + 2 * np.isnan(rows[:, 1])
    agree(train(label, rows=rows, types=["q", "c"], max_cat_to_onehot=one_hot), rows)


def category_frame(names):
    return pd.DataFrame(
        {
            "size": X[:, 0],
            "town": pd.Categorical.from_codes(CODES % 4, names),
            "zone": pd.Categorical.from_codes(CODES % 3, [30, 10, 20]),
        }
    )


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
@pytest.mark.parametrize("names", [["z", "NA", "02134", "a"], ["z", "Zürich", "東京", "a"]])
def test_categories_match_by_name_and_value(cli, names, suffix):
    if not XGBOOST_3_4 and not "".join(names).isascii():
        pytest.skip("this XGBoost does not save such names whole")
    frame = category_frame(names)
    booster = train(SIGNAL + CODES % 4 - CODES % 3, rows=frame)
    frame[["zone", "town", "size"]].to_csv(rows := cli.path(".csv"), index=False)
    scores = cli.predict(cli.pack(save(cli, booster, suffix)), rows)
    assert_array_equal(scores, answers(booster, frame))


def test_an_unseen_category_is_an_error_unless_told(cli):
    booster = train(SIGNAL + CODES % 4, rows=category_frame(["a", "b", "c", "d"]))
    path = save(cli, booster)
    (rows := cli.path(".csv")).write_text("size,town,zone\n1,elsewhere,10\n")
    cli.run("predict", cli.pack(path), rows, status=1)
    assert "elsewhere" in cli.notices
    scores = cli.predict(cli.pack(path, "--unknown", "missing"), rows)
    assert_array_equal(scores, answers(booster, np.array([[1, np.nan, 1]])))


def test_an_absent_entry_is_missing_and_a_stored_zero_is_not(cli):
    booster = train(SIGNAL)
    dense = np.where(np.abs(X) < 0.3, 0, X)
    lines = [" ".join(f"{i}:{x}" for i, x in enumerate(row) if not np.isnan(x)) for row in dense]
    (rows := cli.path(".libsvm")).write_text("".join(f"0 {line}\n" for line in lines))
    scores = cli.predict(cli.pack(save(cli, booster)), rows, "score", "--index-base", 0)
    assert_array_equal(scores, answers(booster, dense))


def test_a_missing_marker_is_an_option(cli):
    booster = train(SIGNAL)
    packed = cli.pack(save(cli, booster), "--missing=-999")
    assert_array_equal(cli.predict(packed, np.nan_to_num(X, nan=-999)), answers(booster, X))


def test_a_file_may_be_compressed_piped_or_reformatted(cli):
    path = save(cli, train(SIGNAL))
    expected = cli.pack(path).read_bytes()
    (compressed := cli.path(".gz")).write_bytes(gzip.compress(path.read_bytes()))
    assert cli.pack(compressed).read_bytes() == expected
    cli.run("pack", "/dev/stdin", "-o", piped := cli.path(".wood"), input=path.read_bytes())
    assert piped.read_bytes() == expected
    backwards = json.loads(path.read_text(), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    path.write_text(json.dumps(backwards, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert cli.pack(path).read_bytes() == expected


@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_what_is_no_tree_model_is_refused_with_a_remedy(cli):
    booster = train(SIGNAL)
    for dump_format in ("json", "text"):
        booster.dump_model(dump := cli.path(".dump"), dump_format=dump_format)
        assert "save_model" in cli.refusal(dump)
    (config := cli.path(".json")).write_text(booster.save_config())
    assert "configuration" in cli.refusal(config)
    linear = xgb.train({"booster": "gblinear"}, xgb.DMatrix(X, SIGNAL), 1)
    assert "gblinear" in cli.refusal(save(cli, linear))
