"""The installed manual page and completions, in real programs, against what --help says."""

import os
import re
import select
import subprocess

import pytest
from install_fixtures import needs, run

# What is typed before Tab, and the line after it.
LINES = {
    "pred": "predict",
    "predict --outp": "predict --output",
    "predict --output sh": "predict --output shap",
    "predict --output=sh": "predict --output=shap",
    "predict --stats mod": "predict --stats model.wood",
    "predict --keep pack model.wood two": r"predict --keep pack model.wood two\ words.csv",
    "predict --memory mod": "predict --memory mod",
    "predict s3://a/b.wood mod": "predict s3://a/b.wood model.wood",
    "bounds --range a=1..2 model.wood mod": "bounds --range a=1..2 model.wood model.wood",
    "pack a b mod": "pack a b model.wood",
    "pack --sample=mod": "pack --sample=model.wood",
    "pack --iterations b": "pack --iterations best",
    "hdl -o tw": "hdl -o twin",
    "verify model.wood mod": "verify model.wood mod",
    "repo ex": "repo export",
    "repo export tw": "repo export twin",
    "repo export twin a --layout t": "repo export twin a --layout trex",
    "completion z": "completion zsh",
    "unknown pred": "unknown pred",
}


def commands(program, words=()):
    """Each command's words, and the options in its --help."""
    text = run(program, *words, "--help")
    yield words, set(re.findall(r"^ +(?:-h, ?)? *(--?[a-z][a-z-]*)", text, re.MULTILINE))
    listed = re.search(r"^Subcommands:\n(.*?)(\n\n|\Z)", text, re.MULTILINE | re.DOTALL | re.I)
    for name in re.findall(r"^  (\w+)", listed[1] if listed else "", re.MULTILINE):
        yield from commands(program, (*words, name))


@pytest.fixture(scope="module")
def options(prefix):
    found = dict(commands(prefix / "bin/deepwood"))
    assert {"-o", "--memory", "--index-base"} <= found[("predict",)]
    return found


@pytest.fixture
def home(prefix, tmp_path):
    for name in ("model.wood", "two words.csv"):
        (tmp_path / name).touch()
    (tmp_path / "twin").mkdir()
    return {"HOME": str(tmp_path), "PATH": f"{prefix}/bin:{os.environ['PATH']}", "TERM": "dumb"}


@needs("mandoc")
def test_the_manual_page_is_clean_and_has_every_option(prefix, options):
    page = prefix / "share/man/man1/deepwood.1"
    run("mandoc", "-T", "lint", "-W", "warning", page)
    shown = re.sub(".\b", "", run("mandoc", "-T", "ascii", page))
    sections = dict(re.findall(r"^   deepwood (.+)\n((?:(?:    .*)?\n)+)", shown, re.MULTILINE))
    for words, names in options.items():
        text = sections[" ".join(words)] if words else shown
        assert names - {"--help"} <= set(re.findall(r"^ +(-[a-z-]+)", text, re.MULTILINE))
    assert """curl localhost:8080/predict -d '{"age": 41, "city": "Oslo"}'""" in shown


def test_every_option_completes(prefix, options):
    for words, names in options.items():
        offered = run(prefix / "bin/deepwood", "__complete", *words, "-").splitlines()[1:]
        assert {line.split("\t")[0] for line in offered} == names


def lines_after_tab(shell, set_up, home):
    """Types each of LINES and a Tab at a terminal, then makes the shell print the line."""
    terminal, theirs = os.openpty()

    def answer(keys):
        os.write(terminal, keys.encode())
        seen = b""
        while not (found := re.search(rb"<<([^%]*?)>>", seen)):
            assert select.select([terminal], [], [], 100)[0], seen
            seen += os.read(terminal, 4096)
        return found[1].decode().rstrip(" /").removeprefix("deepwood ")

    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        ["setsid", "--ctty", *shell], env=home, cwd=home["HOME"], **streams
    ) as process:
        try:
            answer(f"{set_up}\n\x14")
            return {typed: answer(f"deepwood {typed}\t\x14") for typed in LINES}
        finally:
            process.kill()
            os.close(terminal)
            os.close(theirs)


def test_bash(prefix, home):
    set_up = (
        f". {prefix}/share/bash-completion/completions/deepwood;"
        """show() { printf '<<%s>>' "$READLINE_LINE"; READLINE_LINE=; }; bind -x '"\\C-t": show'"""
    )
    assert lines_after_tab(["bash", "--norc"], set_up, home) == LINES


@needs("zsh")
@pytest.mark.parametrize("loading", ["", "source <(deepwood completion zsh);"])
def test_zsh(prefix, home, loading):
    found = "" if loading else f"fpath+=({prefix}/share/zsh/site-functions);"
    set_up = (
        f"{found} autoload compinit; compinit -uD; {loading} bindkey -e;"
        """show() { printf '<<%s>>' "$BUFFER"; BUFFER=; }; zle -N show; bindkey '^T' show"""
    )
    assert lines_after_tab(["zsh", "-f"], set_up, home) == LINES


@needs("fish")
def test_fish(prefix, home):
    script = f"""set -p fish_complete_path {prefix}/share/fish/vendor_completions.d
        for line in $argv; complete -C "deepwood $line"; echo ==; end"""
    printed = run("fish", "--no-config", "-c", script, "--", *LINES, cwd=home["HOME"], **home)
    for (typed, whole), offered in zip(LINES.items(), printed.split("==\n")[:-1], strict=True):
        before, _, start = typed.rpartition(" ")
        words = {line.split("\t")[0].rstrip("/") for line in offered.splitlines()}
        expected = [] if typed == whole else [whole[len(before) :].strip().replace("\\", "")]
        # It also offers names that merely hold the typed letters.
        assert [word for word in words if word.startswith(start)] == expected, typed
