"""JSON files, which may come from either of two annotation tools."""

import json
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.files.masks import Entry, NoMasksError
from shapebm.files.readers import coco, labelme
from shapebm.files.sources import Member
from shapebm.files.switches import Parts, Switches


def read_annotations(member: Member, switches: Switches) -> Iterator[Entry]:
    content = parsed(member)
    if coco.is_coco(content):
        return coco.entries(content, member, switches)
    if labelme.is_labelme(content):
        return labelme.entries(content, member, switches)
    try:
        Parts.of(content)
    except ShapeBMError:
        raise NoMasksError("it is neither a COCO nor a LabelMe file") from None
    return iter(())  # a list of parts belongs beside the masks, and needs no remark


def annotated_pictures(member: Member) -> set[str]:
    """The names, without folders, of the photographs that a file describes."""
    try:
        content = parsed(member)
        tool = coco if coco.is_coco(content) else labelme
        return {PureWindowsPath(name).name for name in tool.pictures_named(content)}
    except Exception:  # whatever is wrong with the file is reported when its masks are read
        return set()


def parsed(member: Member) -> Any:
    try:
        content = json.loads(member.read())  # which knows byte-order marks, and UTF-16
    except json.JSONDecodeError as error:
        raise ShapeBMError(f"it is not valid JSON at line {error.lineno}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise ShapeBMError("it is not Unicode text; save it as UTF-8") from error
    # A detector's results are COCO annotations in a bare list.
    is_results = isinstance(content, list) and any(
        isinstance(item, dict) and "segmentation" in item for item in content
    )
    return {"annotations": content} if is_results else content
