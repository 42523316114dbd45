"""Serving from a repository: following a tag, and publishing versions to other hosts."""

import base64
import signal
from http.client import HTTPConnection

import numpy as np
import pytest

import deepwood
from bench.serving.server import Reply, send
from deepwood import repo


@pytest.fixture
def models(tmp_path, served):
    """Version 2 of "m" borrows trees from version 1, and is larger than a piece of a download."""
    path, large = tmp_path / "models", served("large")
    repo.add(path, "m", large.source[:20], tags="prod")
    assert repo.add(path, "m", large.path).new_trees == 130
    repo.add(path, "small", served("floats").path)
    return path


def test_moving_a_tag_deploys_and_rolls_back(serve, served, models):
    large = served("large")
    server = serve(f"{models}::m@prod", "--poll", 0)
    for number, rounds in [(2, 150), (1, 20)]:
        repo.tag(models, f"m@{number}", "prod")
        server.process.send_signal(signal.SIGHUP)
        server.await_event("loaded")
        answers = server.send("/v1/models/m:predict", large.records).json()["predictions"]
        expected = large.source[:rounds].inplace_predict(large.frame)
        np.testing.assert_array_equal(np.float32(answers), expected)
    assert server.send("/repository/m@1").status == 404


def test_a_repository_serves_the_newest_of_each_model(serve, served, models):
    server = serve(models, "--poll", 1)
    assert server.send("/v1/models").json() == {"models": ["m", "small"]}
    repo.add(models, "towns", served("towns").path)
    assert server.await_event("loaded")["model"] == "towns"
    answers = server.send("/predict?model=towns", served("towns").records).json()["predictions"]
    served("towns").check(answers)

    names = serve(f"{models}::m@1", f"{models}::m@2").send("/v1/models").json()
    assert names == {"models": ["m@1", "m@2"]}
    pinned = serve(models, f"{models}::m@prod").send("/v2/models/m").hash
    assert pinned == deepwood.open(f"{models}::m@1").inspect()["id"]


def test_another_host_opens_a_published_model(serve, served, models, tmp_path):
    large = served("large")
    server = serve(models, "--publish", environment={"DEEPWOOD_TOKEN": "s3cret"})
    url = server.url.replace("//", "//anyone:s3cret@") + "/repository/m"
    large.check(deepwood.open(url).predict(large.frame))
    deepwood.open(f"{url}@2").verify()

    early = deepwood.open(f"{url}@prod", memory="4M")
    follower = serve(f"{url}@prod", "--poll", 0)
    repo.tag(models, "m@2", "prod")
    repo.remove(models, "small", all=True)
    repo.gc(models)
    early.verify()
    assert early.inspect()["trees"] == 20
    follower.process.send_signal(signal.SIGHUP)
    follower.await_event("loaded")
    large.check(follower.send("/predict", large.records).json()["predictions"])
    assert repo.add(tmp_path / "mirror", "m", url).hash == repo.list(models)[1].hash

    for wrong in (url.replace("s3cret", "guess"), f"{server.url}/repository/m"):
        with pytest.raises(deepwood.IoError, match="401"):
            deepwood.open(wrong)
    basic = {"Authorization": "Basic " + base64.b64encode(b"a:s3cret").decode()}
    assert [server.send(p, None, basic).status for p in ("/repository", "/metrics")] == [200, 401]


def test_downloads_follow_http(serve, models, tmp_path):
    server = serve(models, "--publish", "--memory", "32M")
    connection: HTTPConnection = server.connect()
    whole = send(connection, "/repository/m@2")
    size, etag = len(whole.body), whole.headers["ETag"]
    assert size > 300_000
    (tmp_path / "fetched.wood").write_bytes(whole.body)
    deepwood.open(tmp_path / "fetched.wood").verify()

    parts = {"0-0": (0, 1), "4000-290000": (4000, 290_001), "-7": (size - 7, size)}
    parts |= {"9-": (9, size), f"5-{10**30}": (5, size), f"-{10**30}": (0, size)}
    for wanted, (first, end) in parts.items():
        reply = send(connection, "/repository/m@2", None, {"Range": f"bytes={wanted}"})
        assert (reply.status, reply.body) == (206, whole.body[first:end])
        assert reply.headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
    statuses = {f"bytes={size}-": 416, "bytes=-0": 416, "bytes=5-2": 200, "bytes=0-1,5-6": 200}
    for wanted, status in (statuses | {"bytes=-": 200, "rows=1-2": 200}).items():
        assert send(connection, "/repository/m@2", None, {"Range": wanted}).status == status
    for condition, status in [(etag, 206), ('"old"', 200)]:
        headers = {"Range": "bytes=0-1", "If-Range": condition}
        assert send(connection, "/repository/m@2", None, headers).status == status
    connection.request("HEAD", "/repository/m@2")
    head = Reply.read(connection.getresponse())
    assert (head.body, head.headers["Content-Length"]) == (b"", str(size))

    assert send(connection, "/repository/m@prod").headers["Location"] == "m@1"
    assert [v["name"] for v in send(connection, "/repository").json()] == ["m", "m", "small"]
    for path in ("/other", "/m@9", "/..%2Fformat", "/m@1/", "/m%00", "x"):
        assert send(connection, f"/repository{path}").status == 404
    assert send(connection, "/repository/m@2", b"x").status == 405
    connection.close()
    assert server.metric("deepwood_request_memory_bytes") < 100_000


def test_only_a_whole_repository_is_published(cli, models):
    cli.run("serve", f"{models}::m", "--publish", "--port", 0, status=2)
    assert "whole repositories" in cli.notices
