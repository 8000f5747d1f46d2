"""Read back the result that a review has accepted for a picture."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shapebm.masks.editable import items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.readers import refuse_damage
from shapebm.storage.files import content_digest
from shapebm_app.document.document import Document
from shapebm_app.document.layers.mask_object import MaskObject, require_mask
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.opening import main_item, mask_document
from shapebm_app.document.review.saving import file_as_read


def open_result(result: Path, source: Path, invert: bool | None = None) -> EditableFile:
    """Open `result` as if it were at the path `source`, so that a YOLO file finds its photo."""
    with refuse_damage(result.suffix):
        content = result.read_bytes()
    place = source.with_suffix(result.suffix)
    return open_editable(place, invert, None, content, may_be_empty=True)


def picture_digest(copy: EditableFile | None, mask: SourceMask) -> str | None:
    """Return a digest of the masks and labels that the result `copy` has for the mask's picture.

    Returns None if there is no result, or if the picture is unchanged from the source file.
    """

    def digest(file: EditableFile) -> str:
        items = items_by_picture(file).get(mask.picture, [])
        shapes = (np.packbits(read_item_shape(file, n)).tobytes() for n in items)
        return content_digest(
            b"".join([*shapes, *(file.items[n].label.encode(errors="replace") for n in items)])
        )

    if copy is None:
        return None
    source = None if mask.is_photo else file_as_read(mask)
    return None if source and digest(source) == digest(copy) else digest(copy)


def as_accepted(document: Document, copy: EditableFile) -> Document:
    """Return `document` with the accepted objects of the result `copy`.

    If they are still the same objects, they become edits of the document's layers, which keep their
    sources. Otherwise they replace the layers.
    """
    layer = require_mask(document.layer)
    source = layer.source
    if not (items := items_by_picture(copy).get(source.picture)):
        return replace(document, layers=(layer.successor(()),), active=0)
    is_whole = not (source.is_new or source.label)
    item = items[0] if is_whole else main_item(copy, layer, source.picture, layer.name)
    accepted = mask_document(copy, item, layer, source.is_inverted)
    if source.is_new or not (originals := _same_objects(accepted, document)):
        layers = [
            replace(each, source=replace(each.source, path=source.path, is_photo=source.is_photo))
            for each in accepted.objects
        ]
        return replace(accepted, layers=tuple(layers), photo=document.photo)
    layers = []
    for now in accepted.objects:
        was = originals[now.source.title]
        unrelated = tuple(originals[title].source.title for title in now.source.not_hidden_by)
        own = replace(was.source, not_hidden_by=unrelated)
        layers.append(replace(was, shape=now.shape, covered=now.covered, source=own))
    active = [each.identity for each in layers].index(layer.identity)
    return replace(document, layers=tuple(layers), active=active)


def _same_objects(accepted: Document, document: Document) -> dict[str, MaskObject]:
    """Map each title in `accepted` to the matching object of `document`.

    The map is empty unless both have the same classes and sizes, in the same order.
    """
    new, old = (
        sorted(version.objects, key=lambda each: each.source.opened.index(each.source.title))
        for version in (accepted, document)
    )
    if [(each.source.label, each.canvas) for each in new] != [
        (each.source.label, each.canvas) for each in old
    ]:
        return {}
    return {now.source.title: was for now, was in zip(new, old, strict=True)}
