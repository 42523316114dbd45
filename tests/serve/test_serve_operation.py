"""Batching, metrics, reloads and the drain."""

import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bench.serving.server import Reply, send


def all_at_once(server, requests):
    """The server is stopped while they are sent, so that it finds them all waiting."""
    connections = [server.connect() for _ in requests]
    for connection in connections:
        assert send(connection, "/ping").status == 200
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    for connection, (path, body, kind) in zip(connections, requests, strict=True):
        connection.request("POST", path, body.encode(), {"Content-Type": kind})
    server.process.send_signal(signal.SIGCONT)
    replies = [Reply.read(connection.getresponse()) for connection in connections]
    for connection in connections:
        connection.close()
    return replies


def as_json(rows):
    return "/predict", json.dumps(rows), "application/json"


@pytest.mark.parametrize("name", ["floats", "towns"])
def test_concurrent_requests_are_one_batch_and_keep_their_own_answers(serve, served, name):
    model = served(name)
    server = serve(model.path, "--threads", 1)
    parts = [slice(start, start + 1 + start % 3) for start in range(27)]
    for batches in (1, 2):  # the first goes to another thread, and shows that the model is quick
        replies = all_at_once(server, [as_json(model.records[part]) for part in parts])
        for reply, part in zip(replies, parts, strict=True):
            model.check(reply.json()["predictions"], part)
        assert server.metric("deepwood_batches_total") == batches


def test_a_bad_row_fails_only_its_own_request(serve, served):
    model = served("towns")
    server = serve(model.path, "--threads", 1, "--unknown", "error")
    good, stranger = model.records[:2], model.records[0] | {"city": "Lima"}
    text = model.frame.iloc[:2].to_csv(index=False)
    requests = [as_json(good), as_json([*good, stranger, stranger]), as_json(good)]
    requests += [("/invocations", body, "text/csv") for body in (text, text + "1,1,1,Rome,2", text)]
    replies = all_at_once(server, requests)
    assert [reply.status for reply in replies] == [200, 400, 200] * 2
    assert replies[1].json()["error"].startswith('row 2, column "city": "Lima"')
    assert 'line 4, column "city": "Rome"' in replies[4].json()["error"]
    model.check(replies[2].json()["predictions"], slice(2))
    model.check(replies[5].body.split(), slice(2))
    assert server.metric("deepwood_batches_total") == 2


def test_a_full_queue_gives_503(serve, served):
    model = served("floats")
    server = serve(model.path, "--threads", 1, "--max-queue", 3)
    replies = all_at_once(server, [as_json(model.records[0])] * 10)
    assert sorted(reply.status for reply in replies) == [200] * 3 + [503] * 7
    assert max(replies, key=lambda reply: reply.status).headers["Retry-After"] == "1"
    assert server.send("/predict", model.records).status == 200


def test_prometheus_reads_the_metrics(serve, served, tmp_path):
    towns, large, odd = served("towns"), served("large"), 'a "b"\\'
    server = serve(shutil.copy(towns.path, tmp_path / f"{odd}.wood"), large.path, "--memory", "2M")
    path = "/predict?model=a%20%22b%22%5C"
    assert server.send(path, [towns.records[0] | {"city": "Lima"}] * 2).status == 200
    assert server.send(path, {}).status == 400
    for _ in range(3):
        large.check(
            server.send("/predict?model=large", large.records[0]).json()["predictions"], [0]
        )

    families = text_string_to_metric_families(server.send("/metrics").body.decode())
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        (found,) = (s.value for s in samples if (s.name, s.labels) == ("deepwood_" + name, labels))
        return found

    assert value("model_info", model=odd, hash=towns.hash) == 1
    assert value("unseen_categories_total", model=odd, column="city") == 2
    assert value("rows_total", model=odd) == value("request_seconds_count", model=odd) == 2
    assert value("request_seconds_bucket", model="large", le="+Inf") == 3
    assert value("failed_requests_total", model=odd) == value("responses_total", code="400") == 1
    assert value("reads_total", model="large") > 0 < value("cache_hits_total", model="large")
    assert 0 < value("model_memory_bytes") < value("memory_limit_bytes") == 2 << 20
    assert value("request_memory_bytes") == 0


def replace(path, content, in_place=False):
    if in_place:
        path.write_bytes(content)
    else:
        path.with_suffix(".new").write_bytes(content)
        path.with_suffix(".new").replace(path)


def damaged(model):
    content = bytearray(model.path.read_bytes())
    content[len(content) // 2] ^= 1
    return bytes(content)


@pytest.mark.parametrize("in_place", [False, True], ids=["renamed", "overwritten"])
def test_no_request_fails_while_models_are_replaced(serve, served, tmp_path, in_place):
    versions = [served("floats"), served("doubles")]
    by_hash = {version.hash: version for version in versions}
    path = shutil.copy(versions[0].path, tmp_path / "m.wood")
    server, stop = serve(path, "--poll", 0), threading.Event()

    def keep_asking():
        with closing(server.connect()) as connection:
            while not stop.is_set():
                for digest, version in by_hash.items():
                    reply = send(connection, "/predict", version.records)
                    assert reply.status == 200
                    if reply.hash == digest:
                        version.check(reply.json()["predictions"])

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for turn in range(1, 7):
                old, new = versions[(turn + 1) % 2], versions[turn % 2]
                replace(path, damaged(new) if turn % 3 else new.path.read_bytes()[:999], in_place)
                server.process.send_signal(signal.SIGHUP)
                refusal = server.await_event("refused")
                assert by_hash[refusal["serving"]] is old and str(path) in refusal["cause"]
                old.check(server.send("/predict", old.records).json()["predictions"])
                replace(path, new.path.read_bytes(), in_place)
                server.process.send_signal(signal.SIGHUP)
                assert by_hash[server.await_event("loaded")["hash"]] is new
                new.check(server.send("/predict", new.records).json()["predictions"])
        finally:
            stop.set()
        for client in clients:
            client.result()
    assert server.metric("deepwood_refused_loads_total") == 6


def test_a_model_larger_than_the_budget_is_checked_before_it_replaces(serve, served, tmp_path):
    large = served("large")
    path = shutil.copy(large.path, tmp_path / "m.wood")
    server = serve(path, "--poll", 0, "--memory", "2M")
    assert "in place" in server.log[0]
    replace(path, damaged(large))
    server.process.send_signal(signal.SIGHUP)
    assert server.await_event("refused")["serving"] == large.hash
    large.check(server.send("/predict", large.records).json()["predictions"])


def test_damage_under_a_running_model_gives_no_wrong_answer(serve, served, tmp_path):
    large = served("large")
    path = shutil.copy(large.path, tmp_path / "m.wood")
    server = serve(path, "--poll", 0, "--memory", "2M")
    replace(path, bytes(path.stat().st_size), in_place=True)
    reply = server.send("/predict", large.records)
    assert reply.status == 503 and str(tmp_path) not in reply.json()["error"]
    assert "damaged" in server.await_event("failed")["cause"]


def test_follows_a_folder(serve, served, tmp_path):
    model = served("floats")
    (tmp_path / "broken.wood").write_bytes(damaged(model))
    server = serve(tmp_path, "--poll", 1)
    assert server.send("/v2/health/live").status == 200
    assert server.send("/v2/health/ready").status == 503
    for name in (".unfinished.wood", "notes.txt", "first.wood"):
        replace(tmp_path / name, model.path.read_bytes())
    assert server.await_event("loaded")["model"] == "first"
    model.check(server.send("/predict", model.records).json()["predictions"])
    (tmp_path / "first.wood").unlink()
    server.process.send_signal(signal.SIGHUP)
    server.await_event("unloaded")
    assert server.send("/v2/models/first/ready").status == 404


def test_drains_on_sigterm(serve, served):
    model = served("floats")
    server = serve(model.path)
    body = json.dumps(model.records).encode()
    with closing(server.connect()) as idle, closing(server.connect()) as busy:
        assert send(idle, "/ping").status == 200
        busy.request("POST", "/predict", body[:50], {"Content-Length": str(len(body))})
        server.process.terminate()
        server.await_event("draining")
        with pytest.raises(ConnectionRefusedError):
            server.send("/ping")
        assert idle.sock.recv(1) == b""
        busy.send(body[50:])
        reply = Reply.read(busy.getresponse())
    model.check(reply.json()["predictions"])
    assert reply.headers["Connection"] == "close"
    assert server.wait() == 0


def test_a_drain_does_not_wait_for_ever(serve, served):
    server = serve(served("floats").path, "--drain-timeout", 1)
    with closing(server.connect()) as stalled:
        stalled.request("POST", "/predict", b"[", {"Content-Length": "9"})
        server.process.terminate()
        assert server.await_event("stopped")["connections"] == 1
    assert server.wait() == 1


def test_says_why_it_cannot_start(program, server, served, tmp_path):
    def refusal(*arguments):
        done = subprocess.run([program, "serve", *arguments], capture_output=True, timeout=60)
        return done.returncode, done.stderr.decode()

    path = served("floats").path
    twin = shutil.copy(path, tmp_path)
    (tmp_path / "bad.wood").write_bytes(damaged(served("floats")))
    (tmp_path / "token").write_text("\n")
    for arguments, status, cause in (
        ([path, "--port", str(server.port)], 1, "already in use"),
        ([tmp_path / "none.wood", "--port", "0"], 1, "No such file"),
        ([tmp_path / "bad.wood", "--port", "0"], 1, "is damaged"),
        ([path, "--port", "0", "--memory", "8K"], 1, "a third more for requests"),
        ([path, twin, "--port", "0"], 2, 'both be served as "floats"'),
        ([path, "--token-file", tmp_path / "token"], 2, "no token"),
        ([path, "--host", "everywhere"], 2, "IP address"),
    ):
        found, message = refusal(*arguments)
        assert found == status and cause in message, message
