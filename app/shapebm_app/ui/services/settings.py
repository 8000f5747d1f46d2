"""What the editor remembers between runs. See docs/formats.md."""

import json
import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import platformdirs

from shapebm.errors import ShapeBMError
from shapebm.storage.files import check_format, write_atomically

FORMAT = "shapebm-settings"
VERSION = 1
_MAX_RECENT = 10

_log = logging.getLogger(__name__)


@dataclass
class Settings:
    theme: str = "system"
    device: str = "auto"  # as `--device` takes it
    show_hint: bool = True
    folder: str = ""  # the folder of the last file dialog
    geometry: str = ""  # Qt's saveGeometry(), in Base64
    panels: str = ""  # the names of the open panels, separated by commas
    arrangement: str = ""  # Qt's saveState(), in Base64
    tool: str = ""
    brush_sizes: str = ""  # of paint, ink, smoothing and pushing, separated by commas
    overlay_colour: str = ""  # of a mask over a photo, as #rrggbb
    overlay_opacity: int = 40  # per cent
    overlay_outline: bool = True
    sam: str = ""  # the name or the folder of the SAM in use
    sam_was_offered: bool = False
    recent: str = ""  # the paths of folders and documents, newest first, one on each line

    @classmethod
    def load(cls) -> Self:
        """The stored settings, with the default for any that is missing or unreadable."""
        stored = _read()
        return cls(
            **{
                field.name: stored[field.name]
                for field in fields(cls)
                if type(stored.get(field.name)) is type(field.default)
            }
        )

    def __post_init__(self) -> None:
        self._as_read = asdict(self)

    @property
    def recent_paths(self) -> list[Path]:
        """The recent folders and documents that still exist."""
        return [Path(line) for line in self.recent.split("\n") if os.path.exists(line)]  # noqa: PTH110

    def add_recent(self, path: Path) -> None:
        """Put `path` first in the recent list. It is saved at once, so that it survives a crash."""
        stored = _read().get("recent")  # another window may have added to it
        older = stored.split("\n") if isinstance(stored, str) else []
        unique = dict.fromkeys(line for line in [str(path.absolute()), *older] if line)
        self.recent = "\n".join(list(unique)[:_MAX_RECENT])
        self.save()

    def save(self) -> None:
        """Save the settings that this window changed, and keep other windows' changes."""
        own = asdict(self)
        changed = {name: value for name, value in own.items() if value != self._as_read[name]}
        stored = {"format": FORMAT, "version": VERSION, **own, **_read(), **changed}
        try:
            check_format(stored, FORMAT, VERSION)  # a later release's file is left as it is
            write_atomically(settings_path(), json.dumps(stored, indent=2).encode())
            self._as_read = own
        except ShapeBMError as error:
            _log.warning("the settings were not saved: %s", error)


def settings_path() -> Path:
    folder = os.environ.get("SHAPEBM_CONFIG_DIR") or platformdirs.user_config_dir(
        "shapebm", appauthor=False
    )
    return Path(folder) / "settings.json"


def _read() -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        stored = json.loads(settings_path().read_bytes())
        if isinstance(stored, dict):
            return stored
    return {}
