"""Links from a stored file to another file, which do not reveal the user's folders.

A link's `path` is relative. If a relative path would reveal a home folder or pass through the root,
`path` is only the file's name. The link's `key` names a record of the full path, which stays on
this computer.
"""

import hmac
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.storage.files import is_file, write_atomically
from shapebm_app import home

_HOMES = ("home", "users")  # the folders that hold home folders
_SECRET_FILE = "secret"
_KEY_LENGTH = 32


def link_to(path: str | Path, folder: Path | None) -> dict[str, Any]:
    """Return a link to `path` from a file in `folder`, which is None for the clipboard."""
    name = PureWindowsPath(path).name
    if PureWindowsPath(path).drive and not Path(path).is_absolute():  # from another system
        return {"path": name, "is_relative": False, "key": ""}
    target = Path(os.path.normpath(Path(path).absolute()))
    relative = _relative_path(target, folder.resolve()) if folder else None
    return {
        "path": relative.as_posix() if relative else target.name,
        "is_relative": relative is not None,
        "key": _record(target),
    }


def follow_link(link: Any, folder: Path) -> str:
    """Return the path that a link in `folder` leads to, or where the file should be if missing.

    A link that is a string is a bare name, or an absolute path from a document before version 7.
    """
    if isinstance(link, str):
        return _follow_absolute(link, folder)
    near = os.path.normpath(folder.resolve() / link["path"])
    places = [near]
    if recorded := _recorded(link["key"]):
        places = [near, recorded] if link["is_relative"] else [recorded, near]
    return next(filter(os.path.exists, places), recorded or near)


def passes_through_home(parts: Sequence[str]) -> bool:
    """Return whether a path seems to pass through a home folder, on any operating system."""
    return any(part.lower() in _HOMES for part in parts[:-2])


def _relative_path(target: Path, folder: Path) -> Path | None:
    """Return `target` relative to `folder`; None if that reveals a home folder or the full path."""
    if not target.is_relative_to(folder):  # `folder` is resolved, and ".." follows links
        target = target.parent.resolve() / target.name
    shared = next((each for each in (folder, *folder.parents) if target.is_relative_to(each)), None)
    if shared is None or shared == shared.parent:
        return None
    own_home, way_down = Path.home().resolve(), target.relative_to(shared)
    if target.is_relative_to(own_home) and not shared.is_relative_to(own_home):
        return None
    if shared != folder and passes_through_home((shared.name, *way_down.parts)):
        return None
    return Path(os.path.relpath(target, folder))


def _follow_absolute(stored: str, folder: Path) -> str:
    """Follow an absolute path. If the file is missing, look for the path's end in `folder`."""
    path = PureWindowsPath(stored)  # accepts both kinds of slash
    if not path.anchor or os.path.exists(stored):  # noqa: PTH110 (it never raises)
        return stored
    moved = (folder.absolute().joinpath(*path.parts[n:]) for n in range(1, len(path.parts)))
    return str(next(filter(is_file, moved), stored))


def _record(target: Path) -> str:
    """Record `target` on this computer, and return its key, or "" if it cannot be recorded."""
    with suppress(OSError, ShapeBMError):
        if not is_file(secret := home.links() / _SECRET_FILE):
            write_atomically(secret, secrets.token_bytes(_KEY_LENGTH))
        # Without the secret, a guess at the path could be checked against the key.
        digest = hmac.digest(secret.read_bytes(), os.fsencode(target), "sha256")
        key = digest.hex()[:_KEY_LENGTH]
        if not is_file(home.links() / key):
            write_atomically(home.links() / key, os.fsencode(target))
        return key
    return ""


def _recorded(key: str) -> str | None:
    if re.fullmatch(f"[0-9a-f]{{{_KEY_LENGTH}}}", key):
        with suppress(OSError):
            return os.fsdecode((home.links() / key).read_bytes())
    return None
