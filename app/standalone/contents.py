"""What goes into the standalone program, where PyInstaller cannot work that out from imports."""

import importlib.metadata
import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeAlias

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PyInstaller.utils.hooks import collect_data_files, collect_submodules

Entry: TypeAlias = tuple[str, str, str]
"""PyInstaller's record of a file: its destination, its source and its kind."""

_OWN_PACKAGES = ["shapebm", "shapebm_app", "shapebm_resources"]
# SAM, and DINOv2 for `shapebm study detail`.
_TRANSFORMERS_MODELS = ["auto", "dinov2", "sam2", "sam2_video"]

_UNNEEDED_FILES = [
    # These must match the user's own C library and graphics drivers.
    "libgbm.so*",
    "libgcc_s.so*",
    "libmvec.so*",
    "libstdc++.so*",
    # A link to the CUDA toolkit of the computer that builds; see `_is_needed`.
    "libcudart.so",
    # Qt's GTK theme, and what only that needs.
    "*/platformthemes/libqgtk3.so",
    "libatk*",
    "libcairo*",
    "libgdk*",
    "libgtk*",
    "libpango*",
    # torch's headers, and the programs and libraries of its own tests.
    "torch/include/*",
    "torch/test/*",
    "torch/bin/*[Tt]est*",
    "torch/bin/protoc*",
    "torch/lib/*_test.*",
    # The program's texts are in English only.
    "PySide6/*translations/*",
]


def hidden_imports() -> list[str]:
    """Modules that are imported by name: by lazy_loader, by unpickling, or as child processes."""
    modules = [name for package in _OWN_PACKAGES for name in collect_submodules(package)]
    modules += collect_submodules("imagecodecs")  # a TIFF file may need any of its codecs
    for model in _TRANSFORMERS_MODELS:
        modules += collect_submodules(f"transformers.models.{model}")
    return [name for name in modules if not name.startswith("shapebm.training.recipes")]


def data_files() -> list[tuple[str, str]]:
    """The bundled models, the GPU kernel's source, and the stubs that lazy_loader reads."""
    packages = [*_OWN_PACKAGES, "kernels"]  # Transformers imports that, and it reads a data file
    return [each for package in packages for each in collect_data_files(package)]


def excluded_modules() -> list[str]:
    """The installed packages that ShapeBM does not depend on, such as the development tools.

    Dependencies import many of them if they are there, so PyInstaller would bundle them.
    """
    needed = required_distributions("shapebm")
    unneeded = [
        package
        for package, distributions in importlib.metadata.packages_distributions().items()
        if needed.isdisjoint(map(canonicalize_name, distributions))
        and package not in sys.stdlib_module_names
        and "pyinstaller" not in package.lower()  # it adds modules of its own to the program
    ]
    return [*unneeded, "readline", "tkinter"]


def required_distributions(name: str) -> set[str]:
    """The distribution `name`, and all that it needs on this platform, directly or not."""
    found: set[tuple[str, str]] = set()
    waiting = [(name, "")]  # pairs of a distribution and one of its extras
    while waiting:
        name, extra = waiting.pop()
        if (canonicalize_name(name), extra) in found:
            continue
        found.add((canonicalize_name(name), extra))
        for requirement in map(Requirement, importlib.metadata.requires(name) or []):
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                waiting += [(requirement.name, each) for each in ["", *requirement.extras]]
    return {name for name, _ in found}


def without_unneeded(*tables: list[Entry]) -> list[list[Entry]]:
    """Each of PyInstaller's tables of files, less those that must not or need not be bundled."""
    needed = required_distributions("shapebm")
    return [[entry for entry in table if _is_needed(entry, needed)] for table in tables]


def _is_needed(entry: Entry, needed_distributions: set[str]) -> bool:
    destination, source = Path(entry[0]), Path(entry[1])
    # Transformers' hook copies the metadata of everything that it could use.
    if destination.parts[0].endswith(".dist-info"):
        return canonicalize_name(destination.parts[0].split("-")[0]) in needed_distributions
    # torch mentions CUDA's runtime, so PyInstaller takes that of any toolkit on this computer.
    if source.match("libcudart*") and source.is_relative_to("/usr/local"):
        return False
    return not any(fnmatch(destination.as_posix(), pattern) for pattern in _UNNEEDED_FILES)
