"""The block cache on disk."""

import pytest
from remote_servers import Request

import deepwood


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPWOOD_CACHE_DIR", str(tmp_path / "new/cache"))
    return tmp_path / "new/cache"


def _requests_to_check(relay, location, forest, rows=slice(None)):
    model = deepwood.open(location)
    before = len(relay.requests)
    forest.check(model, rows)
    return len(relay.requests) - before


@pytest.mark.parametrize("rows", [slice(1), slice(None)])
def test_a_second_run_reads_from_disk(web, forest, folder, rows):
    location = web.put("m.wood", forest.data)
    assert _requests_to_check(web, location, forest, rows) > 0
    assert _requests_to_check(web, location, forest, rows) == 0
    (file,) = folder.iterdir()
    assert file.stat().st_mode & 0o077 == 0


def test_a_new_version_is_never_served_from_the_old(web, forest, other_forest, folder):
    for one in forest, other_forest:
        assert _requests_to_check(web, web.put("m.wood", one.data), one) > 0


def test_damaged_pages_are_fetched_again(web, forest, folder):
    location = web.put("m.wood", forest.data)
    _requests_to_check(web, location, forest)
    (file,) = folder.iterdir()
    data = bytearray(file.read_bytes())
    data[10_000::50_000] = bytes(byte ^ 1 for byte in data[10_000::50_000])
    file.write_bytes(data[:-100_000])
    assert _requests_to_check(web, location, forest) > 0
    assert _requests_to_check(web, location, forest) == 0


def test_damage_from_the_server_is_not_kept(web, forest, folder, refused):
    location = web.put("m.wood", forest.data)
    model = deepwood.open(location)
    forest.check(model, slice(1))

    def rule(request):
        status, headers, body = request.fetch()
        request.answer(status, headers, body[::-1])

    web.rule = rule
    with refused("checksum", deepwood.DamagedError):
        model.predict(forest.rows)
    web.rule = Request.forward
    forest.check(deepwood.open(location))


def test_the_folder_keeps_to_its_size(web, forest, other_forest, folder, monkeypatch):
    limit = len(forest.data) // 3
    monkeypatch.setenv("DEEPWOOD_CACHE_SIZE", str(limit))
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_bytes(b"x")
    seen = set()
    for one in forest, other_forest:
        one.check(deepwood.open(web.put("m.wood", one.data)))
        (file,) = folder.glob("*.woodcache")
        assert limit / 2 < file.stat().st_blocks * 512 <= limit
        seen.add(file)
    assert len(seen) == 2
    assert (folder / "notes.txt").exists()
