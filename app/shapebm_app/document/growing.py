"""Changing the canvas under all layers, and growing it so that no pose is cut off."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import Image

from shapebm.arrays import Points
from shapebm.editing.request import WHOLE_SHAPE, Start
from shapebm.editing.rig import Rig
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS
from shapebm.rigging.skin import piece_corners
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import needed_artwork, to_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE
from shapebm_app.document.layers.redraw import Redraw, Repose, WholePose
from shapebm_app.document.photo import ReferencePhoto

# Shares of the shape's longer side.
_LEAST_ROOM = 0.01  # by which redrawing a joint may move its outline
_NEW_ROOM = 0.03  # more, so that the canvas does not grow again with the next small change
_LEAST_FLESH, _NEW_FLESH = 0.03, 0.12  # likewise around joints, where the shape is still to come
_MAX_PHOTO_SIDE = 4096


def on_new_canvas(document: Document, change: Similarity, canvas: tuple[int, int]) -> Document:
    layers = tuple(needed_artwork(each).transformed(change, canvas) for each in document.layers)
    pins = tuple(pin.transformed(change, canvas) for pin in document.pins)
    return replace(document, layers=layers, pins=pins)


def with_room_for_redraw(
    document: Document, redraw: Redraw | None
) -> tuple[Document, Redraw | None]:
    """Both, on a larger canvas if `redraw` poses the active layer beyond the present one."""
    if isinstance(redraw, Repose):
        grown = with_room_for_poses(document, [redraw.rig])
        if grown is not document:
            return grown, needed_artwork(grown.layer).reposing()
    elif isinstance(redraw, WholePose):
        joints = document.layer.figure.points
        grown = _with_room_around(document, [(joints, joints)], _LEAST_FLESH, _NEW_FLESH)
        if grown is not document:
            return grown, WholePose(grown.layer.request(reach=WHOLE_SHAPE, start=Start.NOISE))
    return document, redraw


def with_room_for_poses(document: Document, rigs: Iterable[Rig]) -> Document:
    """`document`, on a canvas that holds whatever the poses of `rigs` have moved.

    What stays still does not count: a bust may end at the canvas's edge on purpose.
    """
    shapes = ((rig.moved_points(), piece_corners(rig.pieces)) for rig in rigs)
    return _with_room_around(document, shapes, _LEAST_ROOM, _NEW_ROOM)


def _with_room_around(
    document: Document, shapes: Iterable[tuple[Points, Points]], least: float, new: float
) -> Document:
    """Give `new` room on each side of the canvas that has less than the `least`.

    shapes: of each, the points that need room, and those whose extent the room is a share of.
    """
    needed, wanted = [], []
    for points, whole in shapes:
        if len(points):
            corners = np.array([points.min(axis=0), points.max(axis=0)])
            outward = np.array([[-1], [1]]) * np.ptp(whole, axis=0).max()
            needed.append(corners + least * outward)
            wanted.append(corners + new * outward)
    if not needed:
        return document
    is_short = _overhang(document, np.vstack(needed)) > 0
    return _grown(document, np.where(is_short, _overhang(document, np.vstack(wanted)), 0))


def with_room_for(document: Document, points: Points) -> Document:
    """`document`, on a canvas that holds `points`."""
    return _grown(document, _overhang(document, points))


def _overhang(document: Document, points: Points) -> Points:
    """The whole pixels by which `points` pass the edges: [[left, top], [right, bottom]]."""
    size = document.layer.canvas[::-1]
    return np.asarray(np.ceil([-points.min(axis=0), points.max(axis=0) - size]).clip(min=0))


def _grown(document: Document, margins: Points) -> Document:
    """Add `margins` to the canvas. The layers, the pins and the photo all move alike."""
    if not margins.any():
        return document
    old = document.layer.canvas
    width, height = (old[::-1] + margins.sum(axis=0)).astype(int).tolist()
    if max(width, height) > MAX_CANVAS_SIDE or width * height > MAX_PIXELS:
        raise ShapeBMError(
            f"the pose needs a canvas of {width:,} by {height:,} pixels, which is too large; "
            "make the shape smaller"
        )
    photo = document.photo and _padded(document.photo, old, (height, width), margins[0])
    # A mask has the size of its file, so it cannot stay one.
    document = replace(document, layers=tuple(map(to_artwork, document.layers)), photo=photo)
    return on_new_canvas(document, Similarity(shift=complex(*margins[0])), (height, width))


def _padded(
    photo: ReferencePhoto, old: tuple[int, int], new: tuple[int, int], shift: Points
) -> ReferencePhoto:
    """A photo is shown as large as fits the canvas, so it needs margins to keep its place."""
    image = photo.rgb()
    shown_scale = min(old[1] / image.width, old[0] / image.height)
    shown_size = shown_scale * np.array(image.size)
    corner = shift + (old[::-1] - shown_size) / 2
    scale = min(1 / shown_scale, _MAX_PHOTO_SIDE / max(new))

    def in_pixels(pair: Points) -> tuple[int, int]:
        return round(pair[0] * scale), round(pair[1] * scale)

    padded = Image.new("RGB", in_pixels(np.array(new[::-1])), "white")
    width, height = in_pixels(shown_size)
    padded.paste(image.resize((max(width, 1), max(height, 1))), in_pixels(corner))
    return replace(photo, jpeg=ReferencePhoto.of(padded).jpeg)
