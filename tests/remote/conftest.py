"""Two packed forests, and servers for them. No request can leave loopback."""

import contextlib
import logging
import os
from typing import NamedTuple

import numpy as np
import pytest
from remote_servers import KEY_ID, SECRET, TOKEN, Moto, Nginx, Relay
from sklearn.ensemble import RandomForestRegressor

import deepwood


class Forest(NamedTuple):
    data: bytes
    rows: np.ndarray
    answers: np.ndarray

    def check(self, model, rows=slice(None)):
        np.testing.assert_array_equal(model.predict(self.rows[rows]), self.answers[rows])


def _forest(seed, folder, layout):
    random = np.random.default_rng(seed)
    rows = random.random((6000, 4), dtype=np.float32)
    fitted = RandomForestRegressor(12, random_state=seed).fit(rows, random.random(len(rows)))
    deepwood.pack(fitted, folder / "m.wood", layout=layout)
    return Forest((folder / "m.wood").read_bytes(), rows[:500], fitted.predict(rows[:500]))


@pytest.fixture(scope="session")
def forest(tmp_path_factory):
    return _forest(0, tmp_path_factory.mktemp("forest"), "blockset")


@pytest.fixture(scope="session")
def other_forest(tmp_path_factory):
    return _forest(1, tmp_path_factory.mktemp("forest"), "trex")


def _isolate(patch):
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "DEEPWOOD_HTTP", "DEEPWOOD_CACHE", "CURL_CA")):
            patch.delenv(name)
    patch.setenv("no_proxy", "*")
    patch.setenv("AWS_CONFIG_FILE", os.devnull)
    patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    patch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def moto():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch)
        server = Moto()
    with contextlib.closing(server):
        yield server


@pytest.fixture(autouse=True)
def _environment(monkeypatch, moto):
    _isolate(monkeypatch)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    monkeypatch.setenv("DEEPWOOD_HTTP_TIMEOUT", "100")


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    with contextlib.closing(Nginx(tmp_path_factory.mktemp("nginx"))) as server:
        yield server


@pytest.fixture
def web(nginx):
    """A relay to nginx."""
    with contextlib.closing(Relay(nginx)) as relay:
        yield relay


@pytest.fixture
def s3(moto, monkeypatch):
    """A relay to moto, at which s3:// now points."""
    with contextlib.closing(Relay(moto)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
        yield relay


@pytest.fixture(params=["web", "s3"])
def relay(request):
    return request.getfixturevalue(request.param)


@contextlib.contextmanager
def _refused(message, kind=deepwood.IoError):
    with pytest.raises(kind, match=message) as caught:
        yield
    assert "hush" not in str(caught.value).lower()


@pytest.fixture
def refused():
    """As pytest.raises, and the message holds no secret: every secret here has "hush" in it."""
    return _refused
