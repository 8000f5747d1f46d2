"""An export, for the window and the command line alike: its content, and the files that it makes.

See docs/export.md.
"""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from shapebm.artwork import godot, sheets, writers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Layout, Style, Unit
from shapebm.artwork.timing import Timing
from shapebm.errors import ShapeBMError
from shapebm.masks.writers import is_folder, paths_in_folder
from shapebm.progress import Progress, no_progress, reporting
from shapebm.storage import output_record
from shapebm.storage.files import is_file
from shapebm.storage.outputs import OutputFiles

_MAX_STEM_BYTES = 240  # leaves room for a number and a suffix within a file name's 255 bytes
_NUMBER = re.compile(r"[_ ]\d+$")

_log = logging.getLogger(__name__)


class Member(NamedTuple):
    """The file that a picture gets if it is exported into a folder."""

    stem: Path  # below that folder, and without a suffix
    series: str = ""
    """Members of a series are replaced together, so that no file of an older export remains."""


@dataclass(frozen=True)
class Content:
    """The pictures of an export, whatever its format. They are drawn only when it is written."""

    members: Sequence[Member]  # one for each picture
    # a sample with about the pictures' size, for checking limits before they are drawn
    like: Silhouette
    draw: Callable[[Progress], Sequence[Silhouette]]
    timing: Timing | None = None  # None unless they are an animation

    @classmethod
    def of_pictures(cls, pictures: Sequence[Silhouette], members: Sequence[Member]) -> Self:
        return cls(members, pictures[0], lambda _: pictures)


def frame_members(name: str, count: int) -> list[Member]:
    name = shortened(name)
    return [Member(Path(f"{name}_{number:04}"), f"frames of {name}") for number in range(count)]


def shortened(name: str) -> str:
    """`name`, truncated so that a file name with an added number is not too long."""
    while len(os.fsencode(name)) > _MAX_STEM_BYTES:
        name = name[:-1]
    return name


def check_export(content: Content, style: Style, suffix: str, in_folder: bool = False) -> None:
    """Raise an error, before anything is drawn, if a `suffix` file cannot hold `content`."""
    check_style(style, suffix)
    if suffix == ".gif" and content.timing:
        content.timing.check_for_gif()
    count = 1 if in_folder else len(content.members)
    writers.check_artwork_size(content.like, count, suffix, style)


def check_style(style: Style, suffix: str) -> None:
    if style.unit is not Unit.PIXEL and suffix != ".svg":
        raise ShapeBMError("only an SVG has a size in mm, cm or inches; give this one in pixels")


class ExportPlan:
    """The files of an export. The constructor raises an error if any could not be written.

    output: a file, whose suffix is its format, or a folder for files with `member_suffix`.
    is_sheet: whether a PNG gets an index even if it holds only one picture.
    inputs and may_replace: as for `OutputFiles`.
    """

    def __init__(
        self,
        content: Content,
        style: Style,
        output: Path,
        inputs: Iterable[Path] = (),
        *,
        member_suffix: str = ".png",
        is_sheet: bool = False,
        may_replace: bool = False,
    ) -> None:
        self.output = output
        self._content, self._style = content, replace(style, timing=content.timing)
        self._files = OutputFiles(inputs, may_replace)
        self._members: list[Path] = []
        self._index: Path | None = None
        self._resource: Path | None = None
        self.kept: Path | None = None
        """A Godot resource that the user has written or edited, and that is not overwritten."""
        if is_folder(output):
            check_export(content, style, member_suffix, in_folder=True)
            self._plan_folder(member_suffix)
        else:
            writers.check_artwork_file(output)
            check_export(content, style, output.suffix.lower())
            self._plan_file(is_sheet or len(content.members) > 1)

    def write(self, progress: Progress = no_progress) -> None:
        """Write the files. All are encoded first, so a failure or a cancellation leaves none."""
        pictures = self._content.draw(lambda done, total: progress(done, 2 * total))
        encode = self._encode_members if self._members else self._encode_file
        encoded = encode(pictures, lambda done, total: progress(total + done, 2 * total))
        for path, content in encoded.items():
            self._files.write(path, content)
        self._files.finish()

    def strays(self) -> list[Path]:
        """The files in the folder that are numbered like this animation's frames, but are not."""
        if not (self._members and self._content.timing):
            return []
        name, own = _NUMBER.sub("", self._members[0].stem), set(self._members)
        numbered = re.compile(re.escape(name) + r"_\d{4,}\.(png|svg)")
        beside = sorted(self._members[0].parent.iterdir())
        return [path for path in beside if numbered.fullmatch(path.name) and path not in own]

    def _plan_file(self, is_sheet: bool) -> None:
        sheet, index = self.output, sheets.index_path(self.output)
        self._files.add_named(sheet)
        if sheet.suffix.lower() != ".png":
            return
        if is_sheet and self._style.layout is not Layout.ANIMATED:
            self._index = index
        # An index that is not replaced will be deleted, so it must pass the stricter check.
        is_own = sheets.has_own_index(sheet) if self._index else sheets.matches_own_index(sheet)
        # An index from an earlier release or a moved folder is missing from the record, so add it.
        # One that is recorded stays as it is, since the record shows whether the user changed it.
        if is_own and index.resolve() not in output_record.files_in_series([sheet]):
            output_record.adopt(index, sheet)
        if self._index:
            self._files.add_derived([index], sheet)
        if self._index and self._content.timing:
            self._plan_resource(godot.resource_path(sheet))

    def _plan_resource(self, path: Path) -> None:
        """Plan to write the Godot resource, unless it was edited, as in Godot; then keep it."""
        if is_file(path) and not output_record.is_unchanged(path):
            self.kept = path
            # For an earlier output, `OutputFiles.finish` already gives this warning.
            if path.resolve() not in output_record.files_in_series([self.output]):
                _log.warning("%s was not written by ShapeBM, so it stays as it is", path)
            return
        self._files.add_derived([path], self.output)
        self._resource = path

    def _plan_folder(self, suffix: str) -> None:
        members = self._content.members
        self._members = paths_in_folder(self.output, [each.stem for each in members], suffix)
        series = {}
        for path, member in zip(self._members, members, strict=True):
            # A series has no suffix, so that frames in one format replace those in the other.
            series[path] = path.parent / member.series if member.series else _lone_series(path)
        self._files.add_derived(self._members, series.__getitem__)

    def _encode_file(self, pictures: Sequence[Silhouette], progress: Progress) -> dict[Path, bytes]:
        path, style = self.output, self._style
        encoded = {path: writers.encode_artwork(pictures, path.suffix, style, progress)}
        if self._index:
            named = _with_distinct_names(pictures)
            encoded[self._index] = sheets.encode_sprite_index(named, style, path.name)
        if self._resource:
            encoded[self._resource] = godot.encode_sprite_frames(pictures, style, path.name)
        return encoded

    def _encode_members(
        self, pictures: Sequence[Silhouette], progress: Progress
    ) -> dict[Path, bytes]:
        style = replace(self._style, layout=Layout.GRID)
        if style.timing:  # frames are cropped alike, so that they line up
            pictures = style.arrange(pictures)
            width, height = (side / style.unit.pixels for side in pictures[0].size)
            style = replace(style, width=width, height=height, crop=False)
        return {
            path: writers.encode_artwork([picture], path.suffix, style)
            for path, picture in zip(self._members, reporting(pictures, progress), strict=True)
        }


def pages_series(stem: Path) -> str:
    """The series of the pages of a stack or an animated file."""
    return f"pages of {stem.name}"


def _lone_series(path: Path) -> Path:
    """The series of a single picture: its own path, or that of a stack that it replaces."""
    pages = path.parent / pages_series(path.with_suffix(""))
    return pages if output_record.files_in_series([pages]) else path


def _with_distinct_names(pictures: Sequence[Silhouette]) -> list[Silhouette]:
    """Number the pictures whose names repeat, since an engine keeps one frame for each name."""
    taken, repeats = {each.name for each in pictures}, Counter[str]()
    named = []
    for picture in pictures:
        name = picture.name
        repeats[name] += 1
        if repeats[name] > 1:
            while (name := f"{picture.name} ({repeats[picture.name]})") in taken:
                repeats[picture.name] += 1
        named.append(replace(picture, name=name))
    return named
