"""Servers that fail, and objects that change. Each call gives the right answer or a clear error."""

import pytest
from remote_servers import Request, free_port, is_signed

import deepwood


def _stall_in_body(request):
    request.forward(0.1)
    request.stall()


def _patiently(function, *arguments):
    """On a busy host, a sound server can miss the short timeouts of these tests."""
    for _ in range(50):
        try:
            return function(*arguments)
        except deepwood.IoError as error:
            if "stalled" not in str(error):
                raise
    return function(*arguments)


FAULTS = {
    "drop": (Request.drop, "closed the connection early"),
    "cut": (lambda request: request.forward(0.001), "closed the connection early"),
    "500": (lambda request: request.refuse(500, "InternalError"), "500 InternalError"),
    "503": (lambda request: request.refuse(503, "SlowDown"), "503 SlowDown"),
    "stall": (Request.stall, "stalled for 0.2 s"),
}


def test_passing_faults_are_retried(relay, forest, monkeypatch):
    monkeypatch.setenv("DEEPWOOD_HTTP_TIMEOUT", "0.3")
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "20")
    faults = [fault for fault, _ in FAULTS.values()] + [_stall_in_body]
    ends = set()

    def fail_each_range_once(request):
        end = request.headers["Range"].split("-")[1]
        first_time = end not in ends
        ends.add(end)
        (faults[len(ends) % len(faults)] if first_time else Request.forward)(request)

    relay.rule = fail_each_range_once
    model = deepwood.open(relay.put("m.wood", forest.data))
    forest.check(model, slice(3))
    assert len(ends) > len(faults)


@pytest.mark.parametrize("name", FAULTS)
def test_lasting_faults_are_named_and_leave_the_model_usable(
    relay, forest, name, monkeypatch, refused
):
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "2")
    if name == "stall":
        monkeypatch.setenv("DEEPWOOD_HTTP_TIMEOUT", "0.2")
    model = _patiently(deepwood.open, relay.put("m.wood", forest.data))
    relay.rule, message = FAULTS[name]
    with refused(f"m.wood: cannot read in 2 attempts: .*{message}"):
        model.predict(forest.rows)
    relay.rule = Request.forward
    _patiently(forest.check, model, slice(1))


def test_a_dead_server_is_not_asked_for_every_range(web, forest, monkeypatch, refused):
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "2")
    monkeypatch.setenv("DEEPWOOD_HTTP_CONNECTIONS", "1")
    monkeypatch.setenv("DEEPWOOD_HTTP_TIMEOUT", "0.2")
    model = _patiently(deepwood.open, web.put("m.wood", forest.data))
    _patiently(forest.check, model, slice(1))
    web.rule, web.requests = Request.stall, []
    with refused("stalled"):
        model.predict(forest.rows[1:2])
    assert len(web.requests) < 8  # of a range for each of 12 trees


def test_a_read_resumes_where_it_broke(web, forest, monkeypatch):
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "1")
    model = deepwood.open(web.put("m.wood", forest.data))
    cuts = []

    def rule(request):
        status, headers, body = request.fetch()
        cuts.append(len(body) > 10_000)
        request.answer(status, headers, body, 0.51 if len(body) > 10_000 else 1)

    web.rule = rule
    forest.check(model)
    assert any(cuts)


def test_a_closed_port_and_a_server_without_ranges(nginx, forest, monkeypatch, refused):
    nginx.put("m.wood", forest.data)
    with refused("m.wood: cannot read: the server ignores Range"):
        deepwood.open(nginx.location("whole/m.wood", nginx.port))
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "1")
    with refused("Connection refused"):
        deepwood.open(nginx.location("m.wood", free_port()))


@pytest.mark.parametrize(
    ("content_range", "extra", "message"),
    [
        ("bytes 1-9999999/99999999", b"", "wrong"),
        ("pages", b"", "malformed"),
        (None, b"x", "malformed"),
    ],
)
def test_a_bad_range_is_refused(web, forest, content_range, extra, message, monkeypatch, refused):
    monkeypatch.setenv("DEEPWOOD_HTTP_ATTEMPTS", "1")
    model = deepwood.open(web.put("m.wood", forest.data))

    def rule(request):
        status, headers, body = request.fetch()
        headers["content-range"] = content_range or headers["content-range"]
        request.answer(status, headers, body + extra)

    web.rule = rule
    with refused(f"{message} range"):
        model.predict(forest.rows)


def test_a_server_without_suffix_ranges_or_etags_will_do(web, forest):
    def rule(request):
        if request.headers["Range"].startswith("bytes=-"):
            del request.headers["Range"]
        status, headers, body = request.fetch()
        del headers["etag"], headers["last-modified"]
        request.answer(status, headers, body)

    web.rule = rule
    forest.check(deepwood.open(web.put("m.wood", forest.data)))


@pytest.mark.parametrize("change", ["same size", "shorter", "deleted"])
def test_an_overwrite_in_mid_run_is_noticed(relay, forest, change, refused):
    model = deepwood.open(relay.put("m.wood", forest.data))
    last = len(relay.requests) + 1

    def rule(request):
        if request.number == last and change == "deleted":
            relay.upstream.delete("m.wood")
        elif request.number == last:
            relay.put("m.wood", forest.data[::-1] if change == "same size" else b"short")
        request.forward()

    relay.rule = rule
    with refused("m.wood has been replaced.* open it again"):
        model.verify()


def test_a_bucket_with_versions_keeps_serving_the_old_one(s3, moto, forest, other_forest, refused):
    moto.put("m.wood", forest.data, "versioned")
    first, second, third = (deepwood.open("s3://versioned/m.wood") for _ in range(3))
    s3.rule = lambda request: (
        request.forward() if is_signed(request) else request.refuse(400, "Bad")
    )
    moto.put("m.wood", other_forest.data, "versioned")
    forest.check(first)
    other_forest.check(deepwood.open("s3://versioned/m.wood"))
    moto.delete("m.wood", "versioned")
    forest.check(second)
    s3.rule = lambda r: r.refuse(403, "AccessDenied") if "versionId" in r.path else r.forward()
    with refused("has been replaced"):
        third.predict(forest.rows)
