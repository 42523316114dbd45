import itertools

import pytest

import deepwood


@pytest.fixture
def packed(tmp_path):
    """Packs a model, and opens it."""
    numbers = itertools.count()

    def pack(model, **options):
        path = tmp_path / f"{next(numbers)}.wood"
        deepwood.pack(model, path, **options)
        return deepwood.open(path)

    return pack
