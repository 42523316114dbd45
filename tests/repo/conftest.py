import itertools

import pytest
from repo_cases import assert_same_model, continued, numbers

import deepwood


@pytest.fixture
def path(tmp_path):
    """Where the repository is to be."""
    return tmp_path / "models"


@pytest.fixture
def add(path, tmp_path):
    """Adds a model, and checks that the version, and its export, are that very model."""
    names = itertools.count()

    def add(model, X, name="m", **packing):
        packed, exported = (tmp_path / f"{next(names)}.wood" for _ in range(2))
        deepwood.pack(model, packed, **packing)
        version = deepwood.repo.add(path, name, packed)
        assert_same_model(version.location, packed, X)
        deepwood.repo.export(path, f"{name}@{version.version}", exported)
        assert_same_model(exported, packed, X, ["margin"])
        return version

    return add


@pytest.fixture(scope="session")
def lineage(tmp_path_factory):
    """Five .wood files of a model that was trained on and on, and rows for them."""
    folder, (X, y) = tmp_path_factory.mktemp("lineage"), numbers()
    files = [folder / f"{number}.wood" for number in range(5)]
    for booster, file in zip(continued(X, y, [20, 40, 60, 80, 100]), files, strict=True):
        deepwood.pack(booster, file)
    return files, X[:40]
