"""Installs ShapeBM in the running virtual environment, for the Makefile.

    python app/install.py editor         everything but torch
    python app/install.py torch          torch, unless a suitable one is installed
    python app/install.py run [ARGS]     run `shapebm`, and install torch meanwhile

Drawing needs no torch, which is the largest download by far, so the window need not wait for it.
The environment variable TORCH overrides the choice of a build, as arguments for pip.

The first step runs in an empty environment, so only the standard library is imported at the top.
"""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# On Linux, PyPI's torch brings several GB of CUDA libraries. The CPU builds are published here.
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_PIP = [sys.executable, "-m", "pip"]


def _dependencies() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return list(project["dependencies"])


def _torch_requirement() -> str:
    return next(each for each in _dependencies() if re.match(r"torch\W", each))


def _is_suitable(version: str) -> bool:
    from packaging.requirements import Requirement

    return Requirement(_torch_requirement()).specifier.contains(version, prereleases=True)


def install_editor() -> None:
    others = [each for each in _dependencies() if each != _torch_requirement()]
    subprocess.run([*_PIP, "install", *others], check=True)
    subprocess.run([*_PIP, "install", "--no-deps", "--editable", ROOT], check=True)


def has_torch() -> bool:
    try:
        return _is_suitable(importlib.metadata.version("torch"))
    except importlib.metadata.PackageNotFoundError:
        return False


def newest_cpu_build(*pip_options: str) -> str | None:
    """The version of the newest suitable CPU build that pip finds, such as "2.13.0+cpu"."""
    command = [*_PIP, "index", "versions", "torch", "--retries", "1", *pip_options]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    available = listing.partition("Available versions:")[2].partition("\n")[0]
    newest_first: list[str] = re.findall(r"[\d.]+\+cpu\b", available)
    return next(filter(_is_suitable, newest_first), None)


def choose_torch() -> list[str]:
    """The arguments for `pip install` that give the right torch for this computer."""
    if chosen := os.environ.get("TORCH"):
        return shlex.split(chosen)
    from shapebm.sampling.backends.devices import has_nvidia_card

    if sys.platform != "linux" or has_nvidia_card():
        return [_torch_requirement()]
    # The user's own sources come first, since a mirror may be all that their network allows.
    if version := newest_cpu_build():
        return [f"torch=={version}"]
    if version := newest_cpu_build("--index-url", CPU_INDEX):
        return [f"torch=={version}", "--index-url", CPU_INDEX]
    print("No CPU build of torch was found, so the much larger CUDA build is installed.")
    return [_torch_requirement()]


def install_torch() -> None:
    """Install torch in a folder of its own, and only then put that folder on the import path.

    So neither a running editor nor the next run after an interruption finds half of it.
    """
    folder = Path(sys.prefix, "torch-packages")
    link = Path(sysconfig.get_path("purelib"), "torch-packages.pth")
    link.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    # An older torch in the environment itself would hide the new one.
    subprocess.run([*_PIP, "uninstall", "--yes", "torch"], capture_output=True, check=False)
    subprocess.run([*_PIP, "install", "--target", folder, *choose_torch()], check=True)
    link.write_text(f"{folder}\n", encoding="utf-8")


def opens_window(arguments: list[str]) -> bool:
    """Whether `shapebm` opens the editor with these arguments, rather than running a command."""
    if not arguments:
        return True
    # `shapebm FILE` and `shapebm --model NAME` are short for `shapebm edit ...`.
    first = arguments[0]
    return first == "edit" or first.startswith("-") or Path(first).is_file()


def run(arguments: list[str]) -> int:
    """Run `shapebm`, and return its status. Only a command, which may train, waits for torch."""
    shapebm = [str(Path(sysconfig.get_path("scripts"), "shapebm")), *arguments]
    if not has_torch() and not opens_window(arguments):
        install_torch()
    if has_torch():
        os.execv(shapebm[0], shapebm)
    print("Opening the editor. Training and SAM need torch, which is installed meanwhile.")
    sys.stdout.flush()
    with subprocess.Popen(shapebm) as editor:
        try:
            install_torch()
            print("torch is installed.")
        except (subprocess.CalledProcessError, KeyboardInterrupt):
            print("torch is not installed yet. The next `make run` will try again.")
    return editor.returncode


def main(arguments: list[str]) -> int:
    match arguments:
        case ["editor"]:
            install_editor()
        case ["torch"]:
            if not has_torch():
                install_torch()
        case ["run", *rest]:
            return run(rest)
        case _:
            sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # pip has explained the failure
