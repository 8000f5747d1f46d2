"""What a layer knows of the file, and of the object in it, that it repairs or adds."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE
from shapebm.parts import MAX_PARTS
from shapebm_app.document.fields import Archive, Codec, require

OTHER = 2
"""In `SourceMask.original`, a pixel of another object, which this one cannot take."""
_MASK_FILE, _MAX_STORED_SOURCE = "mask_file", 16_000_000


@dataclass(frozen=True, eq=False)
class SourceMask:
    """The mask that a layer repairs. Its clamps start as this, so only edits change it."""

    original: Labels  # the size of the canvas: 0, 1 for the object, or OTHER
    path: str = ""  # empty if it was pasted
    title: str = ""  # of the object in that file; empty for a new one
    is_inverted: bool | None = None  # None leaves that to the reader's guess
    neighbours: tuple[str, ...] = ()  # the titles of all objects in its picture, its own too
    labels: Labels | None = None  # if it is a map of the model's parts
    content: bytes | None = None  # its file as it was read, in case that moves or changes
    opened: tuple[str, ...] = ()  # the neighbours that became layers; any without one is deleted
    picture: str = ""  # within the file
    label: str = ""  # of the object, as the file has it
    hidden: Flags | None = None  # the part of it that the file marks as covered
    is_photo: bool = False  # whether `path` is a photo, which has no masks yet

    @property
    def is_new(self) -> bool:
        return not self.title

    def is_map_of(self, parts: Sized) -> bool:
        """Whether it is a map of `parts`. To a model of fewer, a map is one silhouette."""
        return self.labels is not None and self._highest_label <= len(parts)

    @cached_property
    def _highest_label(self) -> int:
        return 0 if self.labels is None else int(self.labels.max())

    def clamps(self) -> Labels:
        if self.is_new:
            return np.full_like(self.original, FREE)
        on = np.asarray(self.original == 1, np.uint8)
        return on if self.labels is None else on + self.labels


def _read(stored: Any, archive: Archive) -> SourceMask | None:
    if not stored:
        return None
    original = archive.read_array("mask", np.uint8, dimensions=2)
    require(original.max() <= OTHER and stored["is_inverted"] in (None, True, False), "mask")

    def beside(name: str, most: int) -> Labels | None:
        if f"{name}.npy" not in archive:
            return None
        pixels = archive.read_array(name, np.uint8, dimensions=2)
        require(pixels.shape == original.shape and pixels.max() <= most, "mask")
        return pixels

    hidden = beside("mask_hidden", 1)
    return SourceMask(
        original,
        str(stored["path"]),
        str(stored["title"]),
        stored["is_inverted"],
        tuple(map(str, stored["neighbours"])),
        beside("mask_labels", MAX_PARTS),
        archive.read(_MASK_FILE) if _MASK_FILE in archive else None,
        tuple(map(str, stored.get("opened", ()))),
        str(stored.get("picture", "")),
        str(stored.get("label", "")),
        None if hidden is None else hidden.view(bool),
        bool(stored.get("is_photo")),
    )


def _write(mask: SourceMask | None, archive: Archive) -> Any:
    if mask is None:
        return None
    planes = {"mask": mask.original, "mask_labels": mask.labels, "mask_hidden": mask.hidden}
    for name, pixels in planes.items():
        if pixels is not None:
            archive.write_array(name, pixels.view(np.uint8))
    is_first = not any(name.endswith(_MASK_FILE) for name in archive.file.namelist())
    if is_first and mask.content is not None and len(mask.content) <= _MAX_STORED_SOURCE:
        archive.file.writestr(archive.folder + _MASK_FILE, mask.content, compresslevel=1)
    keys = "path", "title", "is_inverted", "neighbours", "opened", "picture", "label", "is_photo"
    return {key: getattr(mask, key) for key in keys}


SOURCE_MASK = Codec(_read, _write)
"""The layers of a document share their file, so only the first of them stores its content."""
