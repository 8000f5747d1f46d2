"""The folders in which ShapeBM keeps the user's data: models, runs, autosaves and data sets."""

import os
from pathlib import Path

import platformdirs

_LONGEST_NAME = 60


def models() -> Path:
    return _root() / "models"


def networks() -> Path:
    return _root() / "networks"


def runs() -> Path:
    return _root() / "runs"


def autosaves() -> Path:
    return _root() / "autosaves"


def links() -> Path:
    return _root() / "links"


def datasets() -> Path:
    return _root() / "datasets"


def synthetic_figures() -> Path:
    return datasets() / "synthetic"


def safe_name(name: str) -> str:
    """Return `name` as a file name that is valid on every platform. The result may be empty."""
    from pathvalidate import sanitize_filename

    text = name.encode(errors="replace").decode()  # a name from the disk need not be Unicode
    return sanitize_filename(text[:_LONGEST_NAME].strip(". "), "_")


def _root() -> Path:
    folder = os.environ.get("SHAPEBM_DATA_DIR") or platformdirs.user_data_dir(
        "shapebm", appauthor=False
    )
    return Path(folder).absolute()
