import pytest

import deepwood


@pytest.fixture
def opened(cli):
    """Packs a model, and opens it with those options."""

    def pack(model, **options):
        deepwood.pack(model, path := cli.path(".wood"))
        return deepwood.open(path, **options)

    return pack
