"""One clear line, and soon, whatever is wrong with the command or its surroundings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from shapebm_app.cli import commands, wildcards
from shapebm_app.document import animations

MAIN = [sys.executable, str(Path(__file__).parents[2] / "main.py")]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@pytest.mark.parametrize(
    "command", ["sample", "import masks", "export shapes.npy", "repair shapes.npy --free free.png"]
)
@pytest.mark.parametrize("suffix", ["", ".png"])
def test_a_name_that_is_too_long(run, command, suffix):
    [line] = run(f"{command} -o {'x' * 300}{suffix}", status=2).err.splitlines()
    assert "x" * 300 in line
    assert "too long" in line or os.name == "nt"  # whose wording depends on its version


@posix_only
@pytest.mark.parametrize(
    ("redirection", "status", "said"), [(">/dev/full", 2, 1), (">&-", 0, 0), ("| true", 0, 0)]
)
def test_a_standard_output_that_is_full_or_closed(redirection, status, said):
    if "full" in redirection and not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    result = subprocess.run(
        ["sh", "-c", f'"$@" --help {redirection}', "sh", *MAIN], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.count("\n")) == (status, said), result.stderr


def test_a_name_that_the_stream_cannot_spell(tmp_path):
    arguments = ["data", "synthetic", "-n", "1", "-o", str(tmp_path / "\u9a6c")]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*MAIN, *arguments], capture_output=True, env=environment)
    assert (result.returncode, result.stdout.strip()[-6:]) == (0, rb"\u9a6c")


def test_an_early_interrupt_is_silent(run, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "_application", interrupt)
    assert run("sample -o a.npy", status=130).err == ""


@pytest.mark.parametrize("output", ["a.gif", "a.png"])
def test_too_large_an_animation_is_refused_before_it_is_computed(run, monkeypatch, output):
    monkeypatch.delattr(animations, "chain_animation")
    line = f"export --pose standing --animate chain --frames 1000 --width 4000 -o {output}"
    assert "choose a smaller size" in run(line, status=2).err


def test_wildcards_are_expanded_for_shells_that_do_not(run):
    expanded = wildcards.expand_wildcards(
        ["import", "masks/test/*.png", "no*.png", "-o", "a[1].npy"]
    )
    assert [Path(each).name for each in expanded[1:]] == [
        "0.png",
        "1.png",
        "no*.png",
        "-o",
        "a[1].npy",
    ]
