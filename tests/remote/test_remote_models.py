"""Models on servers that behave."""

import multiprocessing
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from remote_servers import TOKEN, is_signed

import deepwood


def test_every_command_takes_a_url(relay, forest, cli):
    location = relay.put("m.wood", forest.data)
    np.testing.assert_array_equal(cli.predict(location, forest.rows)[:, 0], forest.answers)
    for command in "inspect", "verify":
        done = cli.run(command, location)
        assert done.stdout
        assert b"hush" not in done.stdout + done.stderr


def test_python_opens_and_pickles_a_url(relay, forest):
    model = deepwood.open(relay.put("m.wood", forest.data), memory="1M")
    assert sorted(relay.requests) == ["bytes=-65536", "bytes=0-4095"]
    forest.check(model, slice(1))
    assert model.stats()["bytes_read"] < len(forest.data) / 2
    assert model.stats()["io"] in ("http", "s3")
    assert "hush" not in repr(model)
    forest.check(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("memory", ["1M", "64M"])
def test_both_layouts_answer_from_afar(web, forest, other_forest, memory):
    """Above a millisecond, the engine reads in larger rounds."""

    def rule(request):
        time.sleep(0.002)
        request.forward()

    web.rule = rule
    for one in forest, other_forest:
        model = deepwood.open(web.put("m.wood", one.data), memory=memory)
        one.check(model, slice(1))
        one.check(model)
        model.verify()


def test_requests_overlap_up_to_the_limit(web, forest, monkeypatch):
    monkeypatch.setenv("DEEPWOOD_HTTP_CONNECTIONS", "3")
    model = deepwood.open(web.put("m.wood", forest.data), threads=2)
    forest.check(model, slice(1))
    three, ports, first = threading.Barrier(3, timeout=60), set(), len(web.requests)

    def rule(request):
        ports.add(request.client_address[1])
        if request.number < first + 3:
            three.wait()
        request.forward()

    web.rule = rule
    forest.check(model, slice(1, 30))
    assert not three.broken
    assert len(ports) == 3


def test_tls_is_verified(nginx, forest, monkeypatch, refused):
    nginx.put("m.wood", forest.data)
    base = f"https://127.0.0.1:{nginx.tls_port}"
    with refused("certificate.*CURL_CA_BUNDLE"):
        deepwood.open(f"{base}/m.wood?hush")
    monkeypatch.setenv("CURL_CA_BUNDLE", str(nginx.certificate))
    forest.check(deepwood.open(f"{base}/m.wood"))
    forest.check(deepwood.open(f"{base}/moved/m.wood"))
    with refused("redirects to something other than https"):
        deepwood.open(f"{base}/plain/m.wood")
    monkeypatch.delenv("CURL_CA_BUNDLE")
    with refused("certificate"):
        deepwood.open(f"{base}/m.wood")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_children_and_threads_share_a_model(nginx, forest, monkeypatch):
    nginx.put("m.wood", forest.data)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(nginx.certificate))
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "1")
    model = deepwood.open(f"https://127.0.0.1:{nginx.tls_port}/m.wood", memory="512K")
    done = threading.Event()

    def keep_predicting(row):
        while not done.is_set():
            forest.check(model, slice(row := (row + 1) % 400, row + 2))

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_predicting, row) for row in (0, 200)]
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=forest.check, args=(model,), daemon=True) for _ in range(6)]
        for child in children:
            child.start()
        for child in children:
            child.join(100)
        done.set()
    assert [child.exitcode for child in children] == [0] * 6
    assert [future.result() for future in busy] == [None] * 2


def test_a_redirect_is_followed_once_and_again_when_it_expires(web, forest):
    web.put("m.wood", forest.data)
    valid, redirects = ["a"], []

    def rule(request):
        if request.path == "/latest":
            redirects.append(request.number)
            request.answer(302, {"location": f"/m.wood?hush={valid[0]}"})
        elif request.path.endswith(valid[0]):
            request.forward()
        else:
            request.refuse(403, "Expired")

    web.rule = rule
    model = deepwood.open(f"http://127.0.0.1:{web.port}/latest")
    forest.check(model, slice(1))
    assert len(redirects) == 2  # for the two ends of the file
    valid[0] = "b"
    forest.check(model)
    assert len(redirects) > 2


def _verifying(region):
    def rule(request):
        if is_signed(request, region) and request.headers["x-amz-security-token"] == TOKEN:
            request.forward()
        else:
            request.refuse(403, "SignatureDoesNotMatch", {"x-amz-bucket-region": region})

    return rule


@pytest.mark.parametrize(
    "key", ["dt=2024/a b+c.wood", "é木/%41?x=1&y#z", "a/../b//./c", "~!*'():@,;$"]
)
def test_signatures_hold_for_odd_keys(s3, forest, key):
    s3.rule = _verifying("us-east-1")
    forest.check(deepwood.open(s3.put(key, forest.data)), slice(1))


def test_the_buckets_region_is_found(s3, forest):
    s3.rule = _verifying("eu-west-3")
    forest.check(deepwood.open(s3.put("m.wood", forest.data)), slice(1))


def test_refusals_name_their_cause(s3, forest, monkeypatch, refused):
    location = s3.put("m.wood", forest.data)
    with refused(r"s3://plain/absent: .* 404 NoSuchKey; check the name"):
        deepwood.open("s3://plain/absent")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-wrong")
    s3.rule = _verifying("us-east-1")
    with refused("403 SignatureDoesNotMatch; check"):
        deepwood.open(location)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    s3.rule = lambda request: request.forward()
    with refused("not signed"):
        deepwood.open(location)
    forest.check(deepwood.open(s3.put("public", forest.data, ACL="public-read")), slice(1))


@pytest.mark.parametrize("data", [b"", b"<html>", b"x" * 100_000], ids=len)
def test_other_files_are_not_models(relay, data, refused):
    with refused("does not start as a .wood file", deepwood.DamagedError):
        deepwood.open(relay.put("m.wood", data))


def test_bad_settings_are_named(web, forest, monkeypatch, cli, tmp_path):
    location = web.put("m.wood", forest.data)
    for name in "HTTP_TIMEOUT", "HTTP_ATTEMPTS", "HTTP_CONNECTIONS", "CACHE_SIZE", "CACHE_DIR":
        with monkeypatch.context() as patch:
            patch.setenv(f"DEEPWOOD_{name}", str(web.upstream.certificate))
            with pytest.raises(deepwood.Error, match=f"DEEPWOOD_{name}"):
                deepwood.open(location)
    monkeypatch.setenv("DEEPWOOD_MODULE_PATH", str(tmp_path))
    cli.run("inspect", location, status=1)
    assert "libdeepwood_http.so" in cli.notices
    assert "hush" not in cli.notices


def test_a_url_where_a_file_is_needed_is_refused(web, forest, cli, refused):
    location = web.put("m.wood", forest.data)
    for command in ("predict", location, location), ("pack", location, "-o", cli.path(".wood")):
        cli.run(*command, status=1)
        assert "only a .wood file" in cli.notices
        assert "hush" not in cli.notices
    with refused("only a .wood file", deepwood.ArgumentError):
        deepwood.pack(location, cli.path(".wood"))
