"""The installed C library, as a user's project finds it."""

import re
import shlex
import shutil

import pytest
from install_fixtures import MODULES, ROOT, VERSION, run, unpack

MAJOR = int(VERSION.split(".")[0])


@pytest.fixture(params=["cmake --install", "deb"])
def installed(request, tmp_path):
    if request.param != "deb":
        return request.getfixturevalue("prefix")
    packages = [f"libdeepwood{MAJOR}", "libdeepwood-dev"]
    return unpack(request.getfixturevalue("debs"), packages, tmp_path / "root")


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(ROOT / "tests/install/consumer", tmp_path / "project")
    shutil.copy(ROOT / "docs/examples/predict.c", folder)
    shutil.copy(ROOT / "tests/api/towns.txt", folder)
    return folder


def library_folder(prefix):
    return next(prefix.rglob("libdeepwood.so")).parent


def check_example(project, **variables):
    score = run("./predict", "towns.txt", "towns.wood", 41, "Rome", 0, cwd=project, **variables)
    assert score.startswith("0.90465053510")  # the sigmoid of 2 + 0.25


def configure(project, prefix, wanted, status=0):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={wanted}"]
    return run("cmake", "-G", "Ninja", ".", *options, cwd=project, status=status)


def compile_with_pkg_config(prefix, project, source):
    path = library_folder(prefix) / "pkgconfig"
    flags = run("pkg-config", "--cflags", "--libs", f"deepwood = {VERSION}", PKG_CONFIG_PATH=path)
    run("cc", source, "-o", "predict", *shlex.split(flags), cwd=project)


def test_find_package(installed, project):
    configure(project, installed, VERSION)
    run("cmake", "--build", project)
    check_example(project)


def test_find_package_through_a_link_as_from_lib_to_usr_lib(prefix, project, tmp_path):
    top = library_folder(prefix).relative_to(prefix).parts[0]
    (tmp_path / top).symlink_to(prefix / top)
    configure(project, tmp_path, VERSION)
    run("cmake", "--build", project)


def test_find_package_refuses_another_major_version(prefix, project):
    assert "compatible with requested version" in " ".join(
        configure(project, prefix, MAJOR + 1, status=1).split()
    )


def test_pkg_config(installed, project):
    compile_with_pkg_config(installed, project, "predict.c")
    check_example(project, LD_LIBRARY_PATH=library_folder(installed))


def test_it_exports_exactly_the_c_api(prefix):
    header = (prefix / "include/deepwood.h").read_text()
    declared = re.findall(r"^DW_API [^(;]*\b(dw_\w+)\(", header, re.MULTILINE)
    library = library_folder(prefix) / "libdeepwood.so"
    symbols = [line.split()[1:] for line in run("nm", "-D", "--defined-only", library).splitlines()]
    exported = [name.split("@@DEEPWOOD_") for kind, name in symbols if kind != "A"]
    assert "dw_predict_row" in declared
    assert sorted(name for name, _version in exported) == sorted(declared)
    assert re.search(rf"SONAME +libdeepwood\.so\.{MAJOR}\n", run("objdump", "-p", library))


@pytest.mark.skipif("http" not in MODULES, reason="libcurl is not installed")
def test_it_finds_its_modules(prefix, project):
    (project / "open.c").write_text("""
        #include <deepwood.h>
        #include <stdio.h>
        int main(void) {
          dw_model* model;
          dw_model_open(NULL, "s3://", &model);
          puts(dw_last_error());
        }""")
    compile_with_pkg_config(prefix, project, "open.c")
    # Only the module knows what such an address must hold.
    assert "s3://BUCKET/KEY" in run(project / "predict", LD_LIBRARY_PATH=library_folder(prefix))
