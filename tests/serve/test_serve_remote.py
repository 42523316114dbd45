"""The server and the Lambda function, on models that nginx serves."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bench.serving.lambda_host import Function
from tests.remote.remote_servers import Nginx, Relay, Request


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    with closing(Nginx(tmp_path_factory.mktemp("nginx"))) as server:
        yield server


def test_a_stalled_model_holds_up_nothing_else_and_is_drained(serve, served, nginx):
    large, other = served("large"), served("floats")
    asked, released = threading.Event(), threading.Event()

    def hold(request):
        asked.set()
        released.wait()
        Request.forward(request)

    with closing(Relay(nginx)) as relay, ThreadPoolExecutor() as pool:
        arguments = relay.put("large.wood", large.path.read_bytes()), other.path, "--poll", 0
        server = serve(*arguments, "--memory", "2M", "--threads", 1, environment={"no_proxy": "*"})
        relay.rule = hold
        try:
            stalled = pool.submit(server.send, "/predict?model=large", large.records)
            assert asked.wait(60)
            assert server.send("/ping").status == 200
            other.check(server.send("/predict?model=floats", other.records).json()["predictions"])
            server.process.terminate()
            server.await_event("draining")
            assert not stalled.done()
        finally:
            released.set()
        large.check(stalled.result().json()["predictions"])
    assert server.wait() == 0


def test_the_function_reads_over_tls_and_outlives_an_overwrite(build_task, served, nginx):
    old, new = served("large"), served("floats")
    nginx.put("f.wood", old.path.read_bytes())
    environment = {
        "DEEPWOOD_MODEL": f"https://127.0.0.1:{nginx.tls_port}/f.wood",
        "CURL_CA_BUNDLE": str(nginx.certificate),
        "DEEPWOOD_MEMORY": "1M",
    }
    with Function(build_task(), environment) as function:
        old.check(function.invoke(old.records).payload["predictions"])
        nginx.put("f.wood", new.path.read_bytes())
        new.check(function.invoke(new.records).payload["predictions"])
