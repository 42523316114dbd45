"""The parts of the benchmarks that decide what is reported. No peer is needed."""

import os
from pathlib import Path

import numpy as np
import pytest

from bench import agreement, baselines, product, records, report
from bench.config import ROOT, Config
from bench.isolation import launch
from bench.peers.trees import least_float32_above
from bench.workloads import Workload


@pytest.fixture
def config(tmp_path):
    program = Path(os.environ.get("DEEPWOOD_BIN", ROOT / "build/release/bin/deepwood"))
    return Config(cache=tmp_path, build=program.resolve().parent.parent)


@pytest.mark.parametrize(
    ("target", "value", "cells"),
    [
        (report.Target(5), 5, ["5.00x", "≥ 5x", "met"]),
        (report.Target(5), 4.999, ["5.00x", "≥ 5x", "**missed**"]),
        (report.Target(most=1.5), 1.51, ["1.51x", "≤ 1.5x", "**missed**"]),
        (report.Target(), 1234.5, ["1,234x", "", ""]),
    ],
)
def test_targets_judge_the_unrounded_figure(target, value, cells):
    assert target.judge(value) == cells


def test_a_section_is_rewritten_in_place(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\nold\n<!-- /a -->\nkept\n<!-- b -->\nalso kept\n<!-- /b -->\n")
    for _ in range(2):
        report.rewrite_section(page, "a", r"new \1")
    assert page.read_text() == (
        "<!-- a -->\n\nnew \\1\n\n<!-- /a -->\nkept\n<!-- b -->\nalso kept\n<!-- /b -->\n"
    )
    with pytest.raises(ValueError, match="found 0"):
        report.rewrite_section(page, "c", "")


@pytest.mark.parametrize("wrong", [np.nan, 2 + 1e-9])
def test_a_wrong_answer_is_caught(wrong):
    with pytest.raises(agreement.DisagreementError, match="1 answers"):
        agreement.require_exact("engine", [[1.0], [wrong]], [1.0, 2.0])


def test_float32_thresholds_keep_every_comparison():
    rounded = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    for threshold in (rounded.astype(float) + shift for shift in (-1e-12, 0, 1e-12)):
        for value in (np.nextafter(rounded, -9), rounded, np.nextafter(rounded, 9)):
            assert np.array_equal(value < least_float32_above(threshold), value <= threshold)


def test_baseline_layouts_differ_and_answer_as_scikit_learn_does(config):
    import joblib
    from sklearn.ensemble import RandomForestRegressor

    random = np.random.default_rng(0)
    rows = random.random((300, 4), np.float32)
    model = RandomForestRegressor(5, random_state=0).fit(rows, random.random(300))
    workload = Workload(config, "flights", "forest")
    joblib.dump(model, workload.model_file)
    baselines.prepare(workload)

    paths = [baselines.path(workload, order) for order in baselines.ORDERS]
    assert len({path.read_bytes() for path in paths}) == len(paths)
    for path in paths:
        roots = records.read(path)["roots"]
        command = [config.program("bench_mmap_latency"), path, 4, "cached", *roots]
        run = launch(config, command, stdin=rows.tobytes())
        assert [line["answer"] for line in run.lines] == model.predict(rows).tolist()


def test_a_generated_forest_answers_as_its_generator_does(config):
    path, rows = config.cache / "m.wood", np.random.default_rng(0).random((50, 6), np.float32)
    command = [config.program("bench_generate"), path, 8, 5000, 6, 64 << 20]
    expected = launch(config, command, stdin=rows.tobytes()).lines[0]["answers"]
    np.save(config.cache / "rows.npy", rows)
    run = product.predict_file(config, path, config.cache / "rows.npy", np.array(expected))
    assert product.stats(run)["rows"] == len(set(expected)) == 50
