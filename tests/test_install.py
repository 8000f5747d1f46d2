"""The first `make run`, against package indexes that the tests make for themselves."""

import os
import subprocess
import sys
import venv
import zipfile

import pytest

import install
from shapebm.sampling.backends import devices

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a choice of builds"),
]

# Stands in for the editor. It says whether a new process finds torch, at first and in the end.
FAKE_EDITOR = """#!{python}
import pathlib, subprocess, sys, time
def has_torch():
    return subprocess.run([sys.executable, "-c", "import torch"], stderr=-3).returncode == 0
at_first, deadline = has_torch(), time.monotonic() + {patience}
while not has_torch() and time.monotonic() < deadline:
    time.sleep(0.1)
print("editor:", at_first, has_torch())
"""


def index_of(folder, *versions):
    """The address of a package index with an empty torch of each version."""
    (project := folder / "torch").mkdir(parents=True)
    links = []
    for version in versions:
        name, info = f"torch-{version}-py3-none-any.whl", f"torch-{version}.dist-info"
        with zipfile.ZipFile(project / name, "w") as wheel:
            wheel.writestr("torch/__init__.py", "")
            metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        links.append(f'<a href="{name}">{name}</a>')
    (project / "index.html").write_text("<!DOCTYPE html>" + "".join(links))
    return folder.as_uri()


@pytest.fixture(autouse=True)
def _no_outside_index(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PIP_") or name == "TORCH"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "nowhere").as_uri())
    monkeypatch.setattr(install, "CPU_INDEX", (tmp_path / "nowhere").as_uri())


@pytest.mark.parametrize(
    ("has_card", "own", "published", "expected"),
    [
        (False, ["2.14.0"], ["2.12.0+cpu", "2.13.0+cpu"], "torch==2.13.0+cpu --index-url {cpu}"),
        (False, ["2.14.0", "2.12.0+cpu"], ["2.13.0+cpu"], "torch==2.12.0+cpu"),
        (False, ["2.14.0", "2.3.0+cpu"], ["2.13.0+cpu"], "torch==2.13.0+cpu --index-url {cpu}"),
        (False, ["2.14.0"], [], "torch>=2.11"),
        (True, ["2.14.0", "2.12.0+cpu"], ["2.13.0+cpu"], "torch>=2.11"),
    ],
    ids=["usual", "on a mirror", "too old on a mirror", "no CPU build", "NVIDIA card"],
)
def test_cuda_is_chosen_only_with_a_card_or_without_a_cpu_build(
    has_card, own, published, expected, monkeypatch, tmp_path
):
    cpu_index = index_of(tmp_path / "cpu", *published)
    monkeypatch.setenv("PIP_INDEX_URL", index_of(tmp_path / "own", *own))
    monkeypatch.setattr(install, "CPU_INDEX", cpu_index)
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: has_card)
    assert " ".join(install.choose_torch()) == expected.format(cpu=cpu_index)


def test_the_editor_opens_before_torch_is_there_and_survives_a_failed_download(
    monkeypatch, tmp_path
):
    venv.create(tmp_path / "venv", with_pip=True)
    python, editor = tmp_path / "venv/bin/python", tmp_path / "venv/bin/shapebm"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("TORCH", "torch")

    def run(patience):
        editor.write_text(FAKE_EDITOR.format(python=python, patience=patience))
        editor.chmod(0o755)
        return subprocess.check_output([python, install.__file__, "run"], text=True)

    failed = run(patience=0)
    assert "editor: False False" in failed
    assert "will try again" in failed

    monkeypatch.setenv("PIP_INDEX_URL", index_of(tmp_path / "own", "2.13.0+cpu"))
    assert "editor: False True" in run(patience=120)
