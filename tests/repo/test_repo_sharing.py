"""Trees are stored once, wherever they stand, and every version stays exact."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from repo_cases import assert_same_model, continued, numbers, only, size_of, with_trees
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

import deepwood
from deepwood import repo

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as when sharing is given up
LIGHTGBM = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5}


def test_ten_versions_take_little_more_than_the_last(path, tmp_path):
    X, y = numbers(2000)
    counts = [round(500 / 1.1**back) for back in range(9, -1, -1)]
    boosters = continued(X, y, counts)
    versions = [repo.add(path, "m", booster) for booster in boosters]
    assert [v.new_trees for v in versions] == np.diff([0, *counts]).tolist()
    deepwood.pack(boosters[-1], tmp_path / "last.wood")
    assert size_of(path) <= 1.3 * (tmp_path / "last.wood").stat().st_size
    for booster, version in zip(boosters, versions, strict=True):
        answers = deepwood.open(version.location).predict(X[:100])
        np.testing.assert_array_equal(answers, booster.inplace_predict(X[:100]), strict=True)
    repo.export(path, "m", tmp_path / "export.wood")
    assert (tmp_path / "export.wood").read_bytes() == (tmp_path / "last.wood").read_bytes()


@pytest.mark.parametrize("settings", [{}, {"booster": "dart", "rate_drop": 0.5}])
def test_xgboost_goes_on_with_new_features(add, settings):
    X, y = numbers()
    (first,) = continued(only(X, [5, 6]), y, [10], **settings)
    second = xgboost.train({"nthread": 1} | settings, xgboost.DMatrix(X, y), 7, xgb_model=first)
    assert [add(model, X).new_trees for model in (first, second, first)] == [10, 7, 0]


@pytest.mark.parametrize("linear", [False, True])
def test_lightgbm_goes_on_with_new_features(add, linear):
    X, y = numbers()
    X[::9, 2] = np.nan
    settings = LIGHTGBM | {"linear_tree": linear}
    first = lightgbm.train(settings, lightgbm.Dataset(only(X, [5, 6]), y), 10)
    second = lightgbm.train(settings, lightgbm.Dataset(X, y), 7, init_model=first)
    assert [add(model, X).new_trees for model in (first, second)] == [10, 7]
    # Reversed, its slots and the columns of its linear leaves all get other numbers.
    assert add(second.shuffle_models(), X).new_trees == 0


def test_catboost_goes_on_with_categories(add):
    import catboost

    X, y = numbers()
    frame = pd.DataFrame(X[:, :3], columns=[*"abc"]).assign(town=(X[:, 7] * 3).astype(int))
    settings = {"thread_count": 1, "allow_writing_files": False, "cat_features": ["town"]}
    first = catboost.CatBoostRegressor(12, **settings).fit(frame, y, verbose=False)
    second = catboost.CatBoostRegressor(5, **settings)
    second.fit(frame, y, verbose=False, init_model=first)
    assert [add(model, frame).new_trees for model in (first, second)] == [12, 5]


@pytest.mark.parametrize("kind", [RandomForestClassifier, GradientBoostingRegressor])
def test_a_warm_start_with_new_features(add, kind):
    X, y = numbers()
    y = np.round(y).clip(-1, 1)
    model = kind(n_estimators=6, warm_start=True, random_state=0).fit(only(X, [4, 7]), y)
    assert add(model, X).new_trees == 6
    assert add(model.set_params(n_estimators=10).fit(X, y), X).new_trees == 4


@pytest.mark.parametrize(
    "packing", [{}, {"block_size": 512}, {"layout": "trex"}, {"compress": True}], ids=str
)
@pytest.mark.parametrize("classes", [False, True])
def test_trees_are_shared_from_any_position_and_model(add, path, packing, classes):
    """Each forest alone numbers under 64 slots and 256 leaves, and the two together more."""
    X, y = numbers(1500, 100)
    forests = []
    for half in (0, 1):
        target = np.round(y * 30).clip(-90, 90) + 1000 * half
        if classes:
            kind, target = RandomForestClassifier, np.round(y).clip(-1, 1)
        else:
            kind = RandomForestRegressor
        forest = kind(4, max_features=8, min_samples_leaf=1 + 2 * classes, random_state=half)
        forests.append(forest.fit(only(X, range(half, 100, 2)), target))
        assert add(forests[-1], X[:50], f"half{half}", **packing).new_trees == 4
    a, b = (forest.estimators_ for forest in forests)
    for trees in (b + a, a[1:], [*itertools.chain(*zip(a[::-1], b, strict=True))][:-1]):
        model = with_trees(forests[0], trees)
        version = add(model, X[:50], **packing)
        assert version.new_trees == 0
    shap = deepwood.open(version.location).predict(X[:3], output="shap")
    repo.export(path, "m", path.with_name("plain.wood"))
    plain = deepwood.open(path.with_name("plain.wood"))
    np.testing.assert_array_equal(shap, plain.predict(X[:3], output="shap"))

    for name in ("half0", "half1"):
        repo.remove(path, name, all=True)
    repo.gc(path)
    assert repo.verify(path) == (3, 8)
    assert add(forests[1], X[:50], **packing).new_trees == 0
    # A version that borrows can be the source of another repository's.
    moved = repo.add(path.with_name("other"), "m", version.location)
    assert moved.hash == version.hash
    assert_same_model(moved.location, version.location, X[:50])


def test_a_tree_that_a_model_repeats_is_shared_as_often(add):
    X, y = numbers()
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    a, b = forest.estimators_
    lists = [a, a], [b, a, a, a], [a, b, a]
    assert [add(with_trees(forest, trees), X).new_trees for trees in lists] == [2, 2, 0]


def test_the_hash_is_of_the_model_and_not_of_its_file(path):
    X, y = numbers()
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    ways = {}, {"layout": "trex"}, {"block_size": 512}, {"compress": True}, {"sample": X[:9]}
    (same,) = {repo.add(path, "m", forest, whole=True, **packing).hash for packing in ways}
    tree = forest.estimators_[1].tree_
    tree.value[-1] = np.nextafter(tree.value[-1], np.inf)
    changed = repo.add(path, "m", forest)
    assert (changed.hash == same, changed.new_trees) == (False, 1)


def test_a_file_that_shares_nothing_is_kept_as_it_is(path, tmp_path):
    X, y = numbers()
    packed, exported = tmp_path / "in.wood", tmp_path / "out.wood"
    deepwood.pack(RandomForestRegressor(3, random_state=0).fit(X, y), packed, layout="trex")
    assert [repo.add(path, name, packed).added_bytes > 0 for name in "ab"] == [True, False]
    assert deepwood.open(f"{path}::b").inspect()["layout"] == "trex"
    repo.export(path, "b", exported)
    assert exported.read_bytes() == packed.read_bytes()
    repo.export(path, "b", exported, layout="blockset")
    assert deepwood.open(exported).inspect()["layout"] == "blockset"


def test_a_sliding_window_of_trees_stays_small(add, path):
    X, y = numbers(3000)
    forest = RandomForestRegressor(14, max_features=2, random_state=0).fit(X, y)
    sizes = []
    for first in range(0, 12, 2):
        window = with_trees(forest, forest.estimators_[first : first + 4])
        version = add(window, X[:20], layout="blockset")
        assert version.new_trees == (2 if first else 4)
        if first:
            repo.remove(path, f"m@{version.version - 1}")
        sizes.append(repo.gc(path).kept_bytes)
    assert max(sizes) < 1.5 * sizes[0]
    repo.verify(path)


def test_versions_share_the_pages_of_a_large_schema_and_dictionary(add, path):
    X, y = numbers(2500, 1000)
    frame = pd.DataFrame(X).add_prefix("a_rather_long_name_")
    forest = RandomForestRegressor(5, max_features=1, random_state=0).fit(frame, y)
    versions = [add(with_trees(forest, forest.estimators_[:n]), frame[:9]) for n in (4, 5)]
    tree_bytes = versions[0].bytes / 4
    assert versions[1].added_bytes < tree_bytes
    # Moving the volume keeps those pages shared, and they outlive the version that brought them.
    repo.add(path, "other", RandomForestRegressor(1).fit(X[:9], y[:9]))
    repo.remove(path, "other", all=True)
    assert repo.gc(path).kept_bytes == sum(version.added_bytes for version in versions)
    repo.remove(path, "m@1")
    repo.gc(path)
    assert add(with_trees(forest, forest.estimators_[4:]), frame[:9]).new_trees == 0
    repo.verify(path)
