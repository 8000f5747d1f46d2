"""Where ShapeBM keeps what it can work out again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(
        os.environ.get("SHAPEBM_CACHE_DIR") or platformdirs.user_cache_dir("shapebm", False)
    )
