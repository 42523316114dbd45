"""What the manual names exists, and what users can name is in the manual."""

import re
import subprocess
import sys
from functools import cache

import pytest
from manual import PAGES, ROOT, Page, shell_lines

import deepwood

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
VARIABLE = re.compile(r"\bDEEPWOOD_[A-Z0-9_]+")
OTHER_PROGRAMS_OPTIONS = {"--component", "--prefix"}
WHOLE = "\n".join(page.text for page in PAGES)
SOURCES = ["accel", "cmake", "index", "io", "layout", "src", "tools"]


def read_sources(*names):
    found = (path for name in names for path in [ROOT / name, *(ROOT / name).rglob("*")])
    files = (path for path in found if path.is_file() and path.suffix != ".pyc")
    return "\n".join(path.read_text(errors="replace") for path in files)


@cache
def options_by_command(program, *command):
    """From --help, for a command and those below it."""
    text = subprocess.check_output([program, *command, "--help"], text=True)
    found = {command: set(OPTION.findall(" ".join(re.findall(r"^ +-\S+", text, re.MULTILINE))))}
    below = re.search(r"^Subcommands:\n((?: .*\n)*)", text, re.MULTILINE | re.IGNORECASE)
    for name in re.findall(r"^  (\w\S*)", below[1] if below else "", re.MULTILINE):
        found |= options_by_command(program, *command, name)
    return found


@cache
def python_options(command):
    text = subprocess.check_output(
        [sys.executable, "-m", "deepwood", command, "--help"],
        text=True,
        env={"PYTHONPATH": deepwood.__path__[0] + "/.."},
    )
    return set(OPTION.findall(text))


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for link in page.links:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = page.path.parent / name if name else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in PAGES[0].links}
    assert {str(page) for page in PAGES[1:]} <= linked


def test_pages_that_the_sources_cite_exist():
    cited = set(re.findall(r"(?<![\w/])docs/[\w-]+\.md", read_sources(*SOURCES, "bench")))
    assert cited <= {str(page) for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_commands_take_the_options_that_they_are_given(page, cli):
    commands = options_by_command(cli.program)
    lines = page.spans + [line for block in page.blocks for line in shell_lines(*block)]
    for line in lines:
        call = re.match(r"(?:[A-Z_]+=\S+ )*(python -m )?deepwood\s+([^#]*)", line)
        if not call:
            continue
        words = re.split(r" (?:\||&&|>) ", call[2])[0].split()
        command = max((c for c in commands if list(c) == words[: len(c)]), key=len)
        assert command or words[0].startswith("-"), line
        taken = python_options(command[0]) | commands[command] if call[1] else commands[command]
        assert set(OPTION.findall(" ".join(words))) <= taken, line


def test_options_named_without_the_program_exist(cli):
    known = set().union(*options_by_command(cli.program).values(), python_options("pack"))
    known |= set(OPTION.findall(read_sources("bench", "tools/lambda"))) | OTHER_PROGRAMS_OPTIONS
    starts = ("--", *(f"{words[-1]} " for words in options_by_command(cli.program) if words))
    for page in PAGES:
        spans = [span for span in page.spans if span.startswith(starts)]
        assert set(OPTION.findall(" ".join(spans))) <= known, page


def test_every_command_and_option_is_in_the_manual(cli):
    named = set(OPTION.findall(WHOLE))
    for command, options in options_by_command(cli.program).items():
        # A table of commands may leave out the words that they all start with.
        assert " ".join(["deepwood", *command]) in WHOLE or f"| `{command[-1]} " in WHOLE, command
        assert options <= named, command
    assert python_options("pack") | python_options("predict") <= named


def test_parquet_takes_every_option_of_predict(cli):
    assert options_by_command(cli.program)[("predict",)] <= python_options("predict")


def test_variables_are_in_both_the_manual_and_the_sources():
    named = set(VARIABLE.findall(WHOLE.replace("-D", " ")))
    everywhere = read_sources(*SOURCES, "CMakeLists.txt", "tests/conftest.py", "bench", ".ci")
    assert named <= set(VARIABLE.findall(everywhere.replace("-D", " ")))
    assert set(re.findall(r'"(DEEPWOOD_[A-Z0-9_]+)"', read_sources(*SOURCES))) <= named


def test_the_c_names_in_the_manual_are_in_the_header():
    pattern = re.compile(r"\b(?:dw|DW)_\w+")
    assert set(pattern.findall(WHOLE)) <= set(pattern.findall(read_sources("src/api/deepwood.h")))
