"""The matrix's choice of cells, and deepwood's side of it through each interface."""

from itertools import combinations, product

import numpy as np
import pytest

from bench import agreement
from bench.config import ROOT, Config
from bench.matrix import cells, models, ours
from bench.matrix.cells import Cell
from bench.training import Recipe


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    config = Config(cache=tmp_path_factory.mktemp("matrix"), build=ROOT / "build/release")
    made = models.Model(config, "columns50", "small", own=Recipe("Small", "lightgbm", 5, 8))
    made.prepare()
    return made


def pairs_in(chosen):
    return {pair for cell in chosen for pair in combinations(vars(cell).items(), 2)}


def test_few_cells_cover_every_pair():
    values = product("abc", cells.INTERFACES, cells.ROWS, (1, 2), (True, False), cells.OUTPUTS)
    possible = [Cell(*each) for each in values if each[1:3] != ("HTTP", 16)]
    chosen = cells.cover(possible, possible[:2])
    assert chosen[:2] == possible[:2]
    assert set(chosen) <= set(possible)
    assert pairs_in(chosen) == pairs_in(possible)
    assert len(chosen) < 45


@pytest.mark.parametrize("interface", cells.INTERFACES)
def test_a_cell_is_timed_only_if_its_answers_are_right(model, interface, monkeypatch):
    cell = Cell(model.name, interface, 16, source="repository")
    assert ours.time_cell(model, cell).seconds > 0
    right = model.expected("score")
    monkeypatch.setattr(models.Model, "expected", lambda *_: np.roll(right, 1))
    with pytest.raises(agreement.DisagreementError):
        ours.time_cell(model, cell)
