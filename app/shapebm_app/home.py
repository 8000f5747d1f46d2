"""Where ShapeBM keeps what users make without naming a place for it."""

import os
import re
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


def datasets() -> Path:
    return _root() / "datasets"


def synthetic_figures() -> Path:
    return datasets() / "synthetic"


def safe_name(name: str) -> str:
    """`name` as every platform allows a file to be called. It may come out empty."""
    return re.sub(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]', "_", name)[:_LONGEST_NAME].strip(". ")


def _root() -> Path:
    folder = os.environ.get("SHAPEBM_DATA_DIR") or platformdirs.user_data_dir("shapebm", False)
    return Path(folder).absolute()
