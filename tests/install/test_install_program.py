"""The installed program, its modules, and the .deb files."""

import re

import pytest
from install_fixtures import MODULES, ROOT, VERSION, check_main_job, needs, run, unpack

OPTIONAL = {"deepwood-" + name.replace("_", "-") for name in MODULES - {"serve"}}
CORE = {"deepwood", "libdeepwood0", "libdeepwood-dev"}


def field(deb, name):
    """The packages that a field of the control file names."""
    text = run("dpkg-deb", "--field", deb, name)
    return {entry.split()[0] for entry in re.split("[,|]", text) if entry.strip()}


def test_the_installed_program_runs(prefix, tmp_path):
    check_main_job(prefix / "bin/deepwood", tmp_path)


def test_only_the_usual_folders_are_installed_and_none_names_the_checkout(prefix):
    assert {path.name[:3] for path in prefix.iterdir()} == {"bin", "inc", "lib", "sha"}
    installed = {path.stem for path in prefix.rglob("libdeepwood_*.so")}
    assert installed == {f"libdeepwood_{name}" for name in MODULES}
    for path in [prefix / "bin/deepwood", *prefix.rglob("*.so")]:
        assert str(ROOT) not in run("objdump", "-p", path)


def test_the_changelog_has_this_version():
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_deb_runs_the_main_job(debs, tmp_path):
    check_main_job(unpack(debs, ["deepwood"], tmp_path) / "bin/deepwood", tmp_path)


def test_every_module_has_a_package(debs):
    assert set(debs) == CORE | OPTIONAL


def test_the_core_pulls_in_only_small_libraries(debs):
    small = re.compile(r"lib(c6|c-dev|gcc-s|stdc\+\+|fmt|uring|zstd|deepwood0)|zlib1g")
    for name in CORE:
        needed = field(debs[name], "Depends") | field(debs[name], "Recommends")
        assert [package for package in needed if not small.match(package)] == []
    assert {"libc6", "liburing2", "libzstd1"} <= field(debs["deepwood"], "Depends")


@pytest.mark.parametrize(
    ("name", "library"), [("http", "libcurl"), ("repo", "librocksdb"), ("fpga", "libxrt")]
)
def test_a_module_pulls_in_its_library(debs, name, library):
    if name not in MODULES:
        pytest.skip(f"{library} is not installed")
    needed = field(debs[f"deepwood-{name}"], "Depends")
    assert "deepwood" in needed
    assert any(package.startswith(library) for package in needed)


@needs("apt-get")
def test_apt_can_install_them_all(debs):
    plan = run("apt-get", "install", "--simulate", "--reinstall", *debs.values(), LC_ALL="C")
    assert set(debs) <= set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE))


@pytest.mark.skipif("http" not in MODULES, reason="libcurl is not installed")
def test_a_module_is_found_once_its_package_is_there(debs, tmp_path):
    program = unpack(debs, ["deepwood"], tmp_path) / "bin/deepwood"
    assert "libdeepwood_http.so, which is not installed" in run(
        program, "inspect", "s3://", status=1
    )
    unpack(debs, ["deepwood-http"], tmp_path)
    assert "s3://BUCKET/KEY" in run(program, "inspect", "s3://", status=2)


@pytest.mark.skipif("repo" not in MODULES, reason="RocksDB is not installed")
def test_only_writing_a_repository_needs_its_package(debs, tmp_path):
    writer = unpack(debs, ["deepwood", "deepwood-repo"], tmp_path / "writer") / "bin/deepwood"
    reader = unpack(debs, ["deepwood"], tmp_path / "reader") / "bin/deepwood"
    adding = ["repo", "add", tmp_path / "models", "demo", ROOT / "tools/demo/model.json"]
    assert "libdeepwood_repo.so, which is not installed" in run(reader, *adding, status=1)
    run(writer, *adding)
    run(reader, "verify", tmp_path / "models::demo")


@needs("sqlite3")
@pytest.mark.skipif("sqlite" not in MODULES, reason="SQLite's header is not installed")
def test_sqlite_loads_the_extension_by_name(debs, prefix, tmp_path):
    run(prefix / "bin/deepwood", "pack", ROOT / "tests/api/towns.txt", "-o", tmp_path / "m.wood")
    folder = next(unpack(debs, ["deepwood-sqlite"], tmp_path).rglob("*.so")).parent
    script = [".load libdeepwood_sqlite", "SELECT deepwood_predict('m.wood', 41, 'Rome', 0)"]
    score = run("sqlite3", ":memory:", *script, cwd=tmp_path, LD_LIBRARY_PATH=folder)
    assert score.startswith("0.90465053510")
