"""Safe defaults, limits, and HTTP itself."""

import gzip
import http.client
import json
import random
import socket
from contextlib import closing

import pytest

from bench.serving.server import PATIENCE, Reply, send

PREDICT = b"POST /v1/models/floats:predict HTTP/1.1\r\nHost: x\r\n"


def open_socket(server):
    return socket.create_connection(("127.0.0.1", server.port), PATIENCE)


def read_reply(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return Reply.read(response)


def exchange_bytes(server, data):
    """All that the server sends before it closes."""
    with open_socket(server) as connection, connection.makefile("rb") as received:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return received.read()


def test_listens_on_loopback_by_default(server):
    assert server.url.startswith("http://127.0.0.1:")


def test_a_token_guards_all_but_health_and_never_reaches_the_log(serve, served, tmp_path):
    model, secret = served("floats"), "s3cr3t-t0ken"
    (tmp_path / "token").write_text(secret + "\r\n")
    by_file = serve(model.path, "--token-file", tmp_path / "token", "--log-requests")
    by_variable = serve(model.path, environment={"DEEPWOOD_TOKEN": secret})
    for server in (by_file, by_variable):
        for given in ("", secret, "Bearer ", f"Bearer {secret[:-1]}", f"Bearer {secret * 2}"):
            reply = server.send("/predict", model.records, {"Authorization": given})
            assert (reply.status, reply.hash) == (401, None)
        for path in ("/metrics", "/v2", "/v2/models/floats", f"/{secret}?token={secret}"):
            assert server.send(path).status == 401
        for path in ("/ping", "/v2/health/live", "/v2/health/ready"):
            assert server.send(path).status == 200
        reply = server.send("/predict", model.records, {"Authorization": f"bearer {secret}"})
        model.check(reply.json()["predictions"])
        server.process.terminate()
        assert server.wait() == 0
        assert secret[:-1] not in "".join(server.log)
    logged = [entry for entry in map(json.loads, by_file.log) if entry["event"] == "request"]
    assert [entry["status"] for entry in logged] == [401] * 9 + [200] * 4
    assert logged[-1]["hash"] == model.hash


def test_limits_on_bodies_and_rows(serve, served):
    server = serve(served("floats").path, "--max-body", "64K", "--max-rows", 5)
    text = {"Content-Type": "text/csv"}
    tensor = {"name": "x", "datatype": "FP32", "shape": [6, 3], "data": [0] * 18}
    assert server.send("/predict", [[1, 2, 3]] * 5).status == 200
    assert server.send("/predict", "age,income,rate\n" + "1,2,3\n\n" * 5, text).status == 200
    assert server.send("/predict", b"[1,2,3]".ljust(64 << 10)).status == 200
    for body, headers, cause in (
        ([[1, 2, 3]] * 6, {}, "5 rows"),
        ("1,2,3\n" * 6, text, "5 rows"),
        ({"inputs": [tensor]}, {}, "5 rows"),
        (b"[1,2,3]".ljust((64 << 10) + 1), {}, "limit of 64K"),
        (bytes(8 << 20), {}, "limit of 64K"),
        (gzip.compress(b"[1,2,3]".ljust(1 << 20)), {"Content-Encoding": "gzip"}, "limit of 64K"),
    ):
        reply = server.send("/predict", body, headers)
        assert reply.status == 413 and cause in reply.json()["error"] and reply.hash
    chunks = PREDICT + b"Transfer-Encoding: chunked\r\n\r\n" + b"1000\r\n%b\r\n" % bytes(4096) * 17
    assert exchange_bytes(server, chunks).startswith(b"HTTP/1.1 413 ")


def test_requests_share_a_quarter_of_the_budget(serve, served):
    server = serve(served("floats").path, "--memory", "4M")
    reply = server.send("/predict", b"[" + b"0," * 100_000 + b"0]")
    assert reply.status == 413 and "memory budget" in reply.json()["error"]
    with open_socket(server) as slow:
        slow.sendall(PREDICT + b"Expect: 100-continue\r\nContent-Length: 1000000\r\n\r\n")
        assert slow.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        assert server.send("/predict", b"[1,2,3]".ljust(100_000)).status == 503
        slow.shutdown(socket.SHUT_WR)
        assert slow.recv(1) == b""
    while server.metric("deepwood_request_memory_bytes") > 0:
        pass
    assert server.send("/predict", b"[1,2,3]".ljust(100_000)).status == 200


def test_limits_on_connections_and_time(serve, served):
    server = serve(served("floats").path, "--max-connections", 2, "--idle-timeout", 1)
    with open_socket(server) as idle, open_socket(server) as slow:
        slow.sendall(PREDICT)
        assert server.send("/ping").status == 429
        assert read_reply(slow).status == 408
        assert idle.recv(1) == b""
        assert server.send("/ping").status == 200


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n", 400),
        (PREDICT + b"Content-Length: -1\r\n\r\n", 400),
        (PREDICT + b"Content-Length: 7\r\nContent-Length: 8\r\n\r\n[1,2,3] ", 400),
        (PREDICT + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (PREDICT + b"Transfer-Encoding: gzip\r\n\r\nGET /ping HTTP/1.1\r\n\r\n", 400),
        (PREDICT + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 50_000, 431),
        (PREDICT + b"Content-Encoding: gzip\r\nContent-Length: 7\r\n\r\n[1,2,3]", 400),
        (PREDICT + b"Content-Encoding: br\r\nContent-Length: 7\r\n\r\n[1,2,3]", 415),
        (PREDICT + b"X: " + b"x" * 20_000 + b"\r\n\r\n", 431),
        (PREDICT + b"X: x\r\n" * 5000 + b"\r\n", 431),
        (PREDICT + b"Expect: 100-continue\r\nContent-Length: 99999999999\r\n\r\n", 413),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_http_gets_one_response(server, data, status):
    received = exchange_bytes(server, data)
    assert received.startswith(b"HTTP/1.1 %d " % status)
    assert received.count(b"\r\nDate: ") == 1


def test_pipelines_chunks_and_old_clients(server, served):
    model = served("floats")
    body = json.dumps(model.records[0]).encode()
    plain = PREDICT + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
    chunked = PREDICT + b"Transfer-Encoding: chunked\r\n\r\n" + chunks
    last = b"HEAD /ping HTTP/1.0\r\n\r\n"
    *answers, head = exchange_bytes(server, (plain + chunked) * 50 + last).split(b"HTTP/1.1 ")[1:]
    assert len(answers) == 100 and head.endswith(b"Connection: close\r\n\r\n")
    for answer in answers:
        model.check(json.loads(answer.partition(b"\r\n\r\n")[2])["predictions"], [0])
    with open_socket(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in chunked:
            connection.send(bytes([byte]))
        model.check(read_reply(connection).json()["predictions"], [0])


def test_mutated_bodies_get_an_answer_or_a_reason(server, served):
    generator, model = random.Random(0), served("towns")
    tensor = {"name": "input__0", "datatype": "BYTES", "shape": [1, 5], "data": list("12345")}
    seeds = [
        (json.dumps({"instances": model.records[:2], "output": "leaf"}), "application/json"),
        (json.dumps({"inputs": [tensor], "outputs": [{"name": "leaf"}]}), "application/json"),
        (model.frame.iloc[:4].to_csv(index=False), "text/csv"),
    ]
    pieces = [b"", b"0", b"-", b"e9", b'"', b",", b"\n", b"[]", b"{}", b"null", b"\xff", b"\0"]
    statuses = set()
    with closing(server.connect()) as connection:
        for _ in range(1500):
            text, kind = generator.choice(seeds)
            body = bytearray(text.encode())
            for _ in range(generator.randint(1, 2)):
                at = generator.randrange(len(body))
                body[at : at + generator.randrange(4)] = generator.choice(pieces)
            reply = send(connection, "/predict?model=towns", bytes(body), {"Content-Type": kind})
            assert reply.status == 200 or reply.json()["error"]
            statuses.add(reply.status)
    assert statuses == {200, 400}
