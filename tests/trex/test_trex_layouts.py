"""Real models in both layouts, through the program and the package."""

import json

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import deepwood

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.random((6000, 3), dtype=np.float32)
TARGET = np.sin(9 * ROWS[:, 0]) * ROWS[:, 1] + RANDOM.normal(0, 0.02, len(ROWS))


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(40, max_features=1, random_state=0).fit(ROWS, TARGET)


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({}, "trex"),
        ({"sample": ROWS}, "trex"),
        ({"sample": ROWS[:1], "layout": "trex", "compress": True}, "trex"),
        ({"workload": "batch"}, "blockset"),
        ({"workload": "batch", "layout": "trex"}, "trex"),
    ],
)
def test_the_options_choose_the_layout_and_change_no_answer(forest, tmp_path, options, layout):
    deepwood.pack(forest, tmp_path / "m.wood", **options)
    model = deepwood.open(tmp_path / "m.wood", memory="1M")
    facts = model.inspect()
    assert facts["layout"] == layout
    assert facts["comparison"]["for"] == options.get("workload", "latency")
    assert facts["comparison"]["sampled"] == ("sample" in options)
    parts = ("canopy", "cell", "note", "index", "table", "padding")
    assert sum(facts[f"{part}_bytes"] for part in parts) == facts["file_bytes"]
    assert np.array_equal(model.predict(ROWS[:500]), forest.predict(ROWS[:500]))


@pytest.mark.parametrize("locator", ["canopy", "index"])
def test_a_classifier_with_missing_values_is_exact(tmp_path, monkeypatch, locator):
    rows = np.where(np.random.default_rng(1).random(ROWS.shape) < 0.1, np.nan, ROWS)
    fitted = RandomForestClassifier(8, random_state=0).fit(rows, (20 * TARGET).astype(int) % 3)
    deepwood.pack(fitted, tmp_path / "m.wood", layout="trex", sample=rows)
    monkeypatch.setenv("DEEPWOOD_KERNEL", "stored")
    monkeypatch.setenv("DEEPWOOD_LOCATOR", locator)
    model = deepwood.open(tmp_path / "m.wood")
    assert np.array_equal(model.predict_proba(rows), fitted.predict_proba(rows))
    assert np.array_equal(model.predict(rows, output="leaf"), fitted.apply(rows))
    assert model.stats()["locator"] == locator


def test_the_program_packs_categories_and_explains_its_choice(cli, monkeypatch):
    rows = np.column_stack([ROWS[:, :2], (40 * ROWS[:, 2]).astype(int)]).astype(np.float64)
    data = lightgbm.Dataset(
        rows, TARGET + rows[:, 2] % 7, feature_name=["x", "y", "town"], categorical_feature=[2]
    )
    options = {"num_leaves": 1000, "min_data_in_leaf": 2, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(options, data, 6)
    booster.save_model(source := cli.path(".txt"))
    packed = cli.pack(source, "--layout", "trex", "--for", "latency")
    cli.run("verify", packed)
    for locator in ("canopy", "index"):
        monkeypatch.setenv("DEEPWOOD_KERNEL", "stored")
        monkeypatch.setenv("DEEPWOOD_LOCATOR", locator)
        assert np.array_equal(cli.predict(packed, rows)[:, 0], booster.predict(rows))

    comparison = json.loads(cli.run("inspect", packed, "--json").stdout)["comparison"]
    assert set(comparison["curve"]) <= {"x", "y", "town"}
    lines = cli.run("inspect", packed).stdout.decode().splitlines()
    (chosen,) = (line.split() for line in lines if "(this file)" in line)
    assert chosen[:2] == ["trex", f"{comparison['trex']['reads']:.1f}"]
    cli.run("pack", source, "-o", packed, "--for", "fun", status=2)
