"""Collects the licences of everything that the standalone program bundles."""

import importlib.metadata
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection
from importlib.metadata import Distribution
from pathlib import Path

import shapebm_resources

_COMMON_TEXTS = Path(__file__).parent / "licence_texts"
_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice)(?!.*\.pyc?$)", re.IGNORECASE)

_INTRODUCTION = """\
ShapeBM bundles the software that is listed below. The folder of each name holds its licence
files and its description, which gives its authors and the address of its source code. `common`
has the texts of licences that some packages name but do not include. `models` has the credits
and terms of the bundled models.

Qt and PySide6 are used under the LGPL, version 3. They are separate libraries in the folder
`_internal`, which you may replace. Their source code is at https://download.qt.io.

pillow-heif, which reads HEIC photos, includes x265, which is under the GPL, version 2 or later.
"""


def write_licences(bundled_files: Collection[Path], folder: Path) -> None:
    """Fill `folder` with the licences of the packages that `bundled_files` were taken from."""
    shutil.copytree(_COMMON_TEXTS, folder / "common")
    _copy_model_cards(folder / "models")
    _copy_python_licence(folder / "Python")
    lines = [f"Python {platform.python_version()}: PSF-2.0"]
    unclaimed = {path.resolve() for path in bundled_files}
    for distribution in sorted(importlib.metadata.distributions(), key=lambda d: d.name.lower()):
        files = {Path(file.locate()).resolve() for file in distribution.files or []}
        if distribution.name != "shapebm" and not unclaimed.isdisjoint(files):
            _copy_package_licences(distribution, folder / distribution.name)
            lines.append(f"{distribution.name} {distribution.version}: {_licence(distribution)}")
        unclaimed -= files
    if sys.platform == "linux":
        lines += _copy_system_licences(unclaimed, folder / "system")
    (folder / "README.txt").write_text("\n".join([_INTRODUCTION, *lines, ""]), encoding="utf-8")


def _licence(distribution: Distribution) -> str:
    """The name of a package's licence, where its metadata gives one."""
    metadata = distribution.metadata
    for name in metadata.get_all("License-Expression", []) + metadata.get_all("License", []):
        if "\n" not in name:  # some packages put the whole text here
            return str(name)
    return "see its folder"


def _copy_package_licences(distribution: Distribution, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    description = distribution.read_text("METADATA") or ""
    (folder / "description.txt").write_text(description, encoding="utf-8")
    for file in distribution.files or []:
        if _LICENCE_FILE.search(file.as_posix()) and ".." not in file.parts:
            _copy(Path(file.locate()), folder.joinpath(*file.parts[1:] or file.parts))


def _copy_model_cards(folder: Path) -> None:
    resources = Path(shapebm_resources.__file__).parent
    for card in resources.rglob("*.md"):
        _copy(card, folder / card.relative_to(resources))


def _copy_python_licence(folder: Path) -> None:
    # It lies with the standard library, except on Windows.
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    licences = [path for place in places for path in place.glob("LICENSE*.txt")]
    if not licences:
        raise FileNotFoundError(f"Python's LICENSE.txt is in neither {places[0]} nor {places[1]}")
    _copy(licences[0], folder / "LICENSE.txt")


def _copy_system_licences(files: Collection[Path], folder: Path) -> list[str]:
    """Copy the copyright file of each Debian package among `files`; returns a line for each."""
    libraries = [path for path in files if path.is_relative_to("/usr/lib") and ".so" in path.name]
    if not shutil.which("dpkg-query"):
        print("The system libraries' licences are collected only on Debian and Ubuntu.")
        return [f"{library.name}: licence not collected" for library in sorted(libraries)]
    packages = set()
    for library in libraries:
        # Packages list a library under /lib or /usr/lib, which are the same folder.
        search = ["dpkg-query", "--search", f"*/{library.parent.name}/{library.name}"]
        packages.add(subprocess.check_output(search, text=True).split(":")[0])
    for package in packages:
        _copy(Path("/usr/share/doc", package, "copyright"), folder / f"{package}.txt")
    # The copyright files refer to these texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    return [f"{package}: see system/{package}.txt" for package in sorted(packages)]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
