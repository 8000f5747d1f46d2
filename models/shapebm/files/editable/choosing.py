"""Finding objects among the items of a file."""

from shapebm.arrays import Flags
from shapebm.files.editable import explaining
from shapebm.files.editable.base import EditableFile
from shapebm.files.switches import as_label

ALL_LABELS = "all"


def by_picture(file: EditableFile) -> dict[str, list[int]]:
    pictures: dict[str, list[int]] = {}
    for number, item in enumerate(file.items):
        pictures.setdefault(item.picture, []).append(number)
    return pictures


def with_label(file: EditableFile, items: list[int], label: str | None) -> list[int]:
    """For None the separate objects, and for `ALL_LABELS` the whole of a map of labels."""
    separate = [item for item in items if file.items[item].label]
    whole = [item for item in items if item not in separate]
    if label is None or not separate:
        return separate or whole
    if label == ALL_LABELS and whole:
        return whole
    return [item for item in separate if as_label(file.items[item].label) == as_label(label)]


def shape_of(file: EditableFile, item: int, known: Flags | None = None) -> Flags:
    with explaining(file.path):
        return file.shape(item, known)
