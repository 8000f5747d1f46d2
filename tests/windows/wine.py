"""Runs Windows' Python under Wine, with ShapeBM's dependencies. `make test-windows` calls this.

    xvfb-run python -m tests.windows.wine -m pytest tests/storage

The arguments go to `python.exe`. The first run downloads about 1 GB into .venv/windows.
This exercises the code paths for Windows in Python, Qt and our dependencies, but Wine is not
Windows: it differs in file locking, fonts, graphics drivers and the desktop's integration.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(sys.prefix) / "windows"
PYTHON = FOLDER / "python"
PACKAGES = PYTHON / "Lib" / "site-packages"
PREFIX = FOLDER / "prefix"

PYTHON_VERSION = "3.11"
ICU_VERSION = 78
# These are preferred to Wine's own. Its C runtime lacks `crealf`, which NumPy needs, and its C++
# runtime corrupts the heap when torch raises an exception.
NATIVE_LIBRARIES = "ucrtbase,msvcp140,vcruntime140,vcruntime140_1,mscms"
COLOUR_PROFILE_FUNCTIONS = [
    "CloseColorProfile",
    "GetColorProfileFromHandle",
    "OpenColorProfileW",
    "WcsCreateIccProfile",
]


def windows_path(path):
    """Wine shows the root of the file system as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def wine_environment():
    sources = [ROOT / "app", ROOT / "models", ROOT / "resources"]
    return {
        **os.environ,
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEPATH": ";".join(map(windows_path, [PYTHON, PYTHON / "Library" / "bin"])),
        # The empty entries keep Wine from offering Mono, Gecko or, after a crash, its debugger.
        "WINEDLLOVERRIDES": f"{NATIVE_LIBRARIES}=n,b;mscoree,mshtml,winedbg.exe=",
        # Otherwise torch's OpenMP makes a NUMA call that Wine 8 lacks.
        "KMP_AFFINITY": "disabled",
        # Wine 8 reports that it has made a symbolic link, but makes none.
        "HF_HUB_DISABLE_SYMLINKS": "1",
        "PYTHONPATH": ";".join(map(windows_path, sources)),
        "PYTHONPYCACHEPREFIX": windows_path(FOLDER / "bytecode"),
    }


def install_python():
    if not shutil.which("micromamba"):
        sys.exit("Windows' Python is installed with micromamba; please install that first")
    command = ["micromamba", "create", "--yes", "--quiet", "--platform", "win-64"]
    command += ["--prefix", PYTHON, "--channel", "conda-forge"]
    subprocess.run([*command, f"python={PYTHON_VERSION}", f"icu={ICU_VERSION}"], check=True)


def install_packages():
    """This uses uv, because pip would choose each package's dependencies for Linux."""
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet"]
    command += ["--python-platform", "windows", "--python-version", PYTHON_VERSION]
    command += ["--only-binary", ":all:", "--target", PACKAGES]
    subprocess.run([*command, "-r", ROOT / "pyproject.toml", "--extra", "dev"], check=True)


def create_prefix():
    for command in ["wineboot", "--init"], ["winecfg", "-v", "win10"]:
        subprocess.run(["wine", *command], env=wine_environment(), check=True)


def add_missing_libraries():
    """Supply the system libraries that Wine 8 lacks, or has only in part."""
    # Wheels that are built with Rust draw their random numbers here.
    link_library("bcryptprimitives", ["ProcessPrng = advapi32.SystemFunction036"])

    # Qt uses the ICU of Windows. conda-forge's has the same functions, with a version appended.
    names = imported_names(PACKAGES / "PySide6" / "Qt6Core.dll", "icuuc.dll")
    link_library("icuuc", [f"{name} = icuuc{ICU_VERSION}.{name}_{ICU_VERSION}" for name in names])

    # Qt finds no screen unless it can ask for a colour profile. "There is none" is enough.
    link_library("mscms", [f"{name} = return_zero" for name in COLOUR_PROFILE_FUNCTIONS])


def imported_names(library, source):
    """The functions that the DLL at `library` imports from the DLL named `source`."""
    headers = subprocess.check_output(["objdump", "--private-headers", library], text=True)
    table = re.search(rf"DLL Name: {source}\n.*?\n(.*?)\n\n", headers, re.DOTALL | re.IGNORECASE)
    return [row.split()[2] for row in table[1].splitlines()]


def link_library(name, exports):
    """Write a DLL whose exports forward to other DLLs, or to a function that returns 0."""
    library = PREFIX / "drive_c" / "windows" / "system32" / f"{name}.dll"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "exports.def").write_text("\n".join(["EXPORTS", *exports, ""]))
        Path(scratch, "zero.s").write_text(".globl return_zero\nreturn_zero: xor %eax, %eax\nret\n")
        for command in [
            ["as", "zero.s", "-o", "zero.o"],
            ["objcopy", "-O", "pe-x86-64", "zero.o"],
            ["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, "exports.def", "zero.o"],
        ]:
            subprocess.run(command, cwd=scratch, check=True)


def set_up():
    """Install everything, unless that was done for the present pyproject.toml."""
    project = (ROOT / "pyproject.toml").read_bytes()
    installed_project = FOLDER / "installed.toml"
    if installed_project.exists() and installed_project.read_bytes() == project:
        return
    if not (PYTHON / "python.exe").exists():
        install_python()
    install_packages()
    create_prefix()
    add_missing_libraries()
    installed_project.write_bytes(project)


def run_python(arguments):
    """Run python.exe and return its status. It needs pipes, as it cannot use a Linux terminal."""
    with subprocess.Popen(
        ["wine", PYTHON / "python.exe", *arguments],
        env=wine_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as python:
        python.stdin.close()
        while output := python.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return python.returncode


if __name__ == "__main__":
    set_up()
    sys.exit(run_python(sys.argv[1:]))
