"""Resize the canvas of all layers, and enlarge it so that no pose is cut off."""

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
from shapebm_app.document.layers.artwork import require_artwork, to_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE
from shapebm_app.document.layers.redraw import Redraw, Repose, WholePose
from shapebm_app.document.photo import ReferencePhoto

# Margins between a posed shape and the canvas's edge, as fractions of the shape's longer side.
_MIN_MARGIN = 0.01  # redrawing a joint may move the outline this far
_NEW_MARGIN = 0.03  # larger, so that the canvas does not grow again after the next small change
# The same around a stick figure's joints, when its shape has not been drawn yet.
_MIN_JOINT_MARGIN, _NEW_JOINT_MARGIN = 0.03, 0.12
_MAX_PHOTO_SIDE = 4096


def on_new_canvas(document: Document, change: Similarity, canvas: tuple[int, int]) -> Document:
    """Return `document` on a canvas of (height, width), with every layer and pin transformed."""
    layers = tuple(require_artwork(each).transformed(change, canvas) for each in document.layers)
    pins = tuple(pin.transformed(change, canvas) for pin in document.pins)
    return replace(document, layers=layers, pins=pins)


def with_room_for_redraw(
    document: Document, redraw: Redraw | None
) -> tuple[Document, Redraw | None]:
    """Enlarge the canvas if `redraw` poses the active layer beyond it.

    Returns the document, and the redraw adapted to its canvas.
    """
    if isinstance(redraw, Repose):
        grown = with_room_for_poses(document, [redraw.rig])
        if grown is not document:
            return grown, require_artwork(grown.layer).reposing()
    elif isinstance(redraw, WholePose):
        joints = document.layer.figure.points
        grown = _with_room_around(
            document, [(joints, joints)], _MIN_JOINT_MARGIN, _NEW_JOINT_MARGIN
        )
        if grown is not document:
            return grown, WholePose(grown.layer.request(reach=WHOLE_SHAPE, start=Start.NOISE))
    return document, redraw


def with_room_for_poses(document: Document, rigs: Iterable[Rig]) -> Document:
    """Return `document` on a canvas large enough for the points that the poses of `rigs` move.

    Points that stay still are ignored, since a shape may end at the canvas's edge on purpose.
    """
    shapes = ((rig.moved_points(), piece_corners(rig.pieces)) for rig in rigs)
    return _with_room_around(document, shapes, _MIN_MARGIN, _NEW_MARGIN)


def _with_room_around(
    document: Document,
    shapes: Iterable[tuple[Points, Points]],
    min_margin: float,
    new_margin: float,
) -> Document:
    """Widen each margin of the canvas that is below `min_margin` to `new_margin`.

    Each of `shapes` is a pair: the points that need a margin, and the points of the whole shape,
    whose longer side the margins are fractions of.
    """
    needed, wanted = [], []
    for points, whole in shapes:
        if len(points):
            corners = np.array([points.min(axis=0), points.max(axis=0)])
            outward = np.array([[-1], [1]]) * np.ptp(whole, axis=0).max()
            needed.append(corners + min_margin * outward)
            wanted.append(corners + new_margin * outward)
    if not needed:
        return document
    is_short = _overhang(document, np.vstack(needed)) > 0
    return _grown(document, np.where(is_short, _overhang(document, np.vstack(wanted)), 0))


def _overhang(document: Document, points: Points) -> Points:
    """Return how many whole pixels `points` pass each edge: [[left, top], [right, bottom]]."""
    size = document.layer.canvas[::-1]
    return np.asarray(np.ceil([-points.min(axis=0), points.max(axis=0) - size]).clip(min=0))


def _grown(document: Document, margins: Points) -> Document:
    """Add `margins` to the canvas, and shift the layers, the pins and the photo to match."""
    if not margins.any():
        return document
    old = document.layer.canvas
    width, height = (old[::-1] + margins.sum(axis=0)).astype(int).tolist()
    if max(width, height) > MAX_CANVAS_SIDE or width * height > MAX_PIXELS:
        raise ShapeBMError(
            f"the pose needs a canvas of {width:,} by {height:,} pixels, which is too large; "
            "make the shape smaller"
        )
    photo = _padded(document.photo, old, (height, width), margins[0]) if document.photo else None
    # A mask must keep the size of its file, so it becomes artwork.
    document = replace(document, layers=tuple(map(to_artwork, document.layers)), photo=photo)
    return on_new_canvas(document, Similarity(shift=complex(*margins[0])), (height, width))


def _padded(
    photo: ReferencePhoto, old: tuple[int, int], new: tuple[int, int], shift: Points
) -> ReferencePhoto:
    """Pad `photo` so that it stays aligned with the layers on the `new` canvas.

    A photo is always scaled to fit the canvas, so without padding it would move.
    """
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
