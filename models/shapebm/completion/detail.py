"""Drawing shapes with the detail network, and deriving its known pixels from sticks and clamps."""

from functools import partial

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels, Points, one_hot
from shapebm.completion.classifier import Classifier
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import FREEDOM, detail_size, to_detail_pixels, upsample_linear
from shapebm.progress import Progress, no_progress
from shapebm.segments import links_between, rasterise

_CLAMPED_FREEDOM = 0.3  # the freedom if every pixel is clamped
_SURELY_CLAMPED = 0.9  # the threshold on enlarged clamps; high, to leave their stepped edges free

_SPECK = 0.005  # a piece below this fraction of the body's area is a speck
_MAX_BRIDGE = 6  # the longest gap that is bridged, in fine pixels
_PINHOLE = 14  # a hole of fewer fine pixels is filled

# A stick is in a limb if its depth is at most this fraction of the shape's greatest.
_LIMB_DEPTH = 0.45
_MIN_CLEARANCE = 2.5  # fine pixels from a gap to either stick
_MIN_CLOSED_GAP = 14  # the fine pixels that a gap needs if it does not reach the background
_OPPOSITE = -0.5  # two sticks are on opposite sides of a pixel if their directions' cosine is lower


def check_detail(model: Model, raw: bool = False) -> None:
    """Raise if the model has no detail network, or if `raw` pixels were requested too."""
    if model.detail is None:
        raise ShapeBMError(no_detail_notice(model))
    if raw:
        raise ShapeBMError("a detailed shape has no raw pixels; choose detail or raw")


def no_detail_notice(model: Model) -> str:
    return (
        f"the model {model.card.name} has no detail network; `shapebm train --detail-for` adds one"
    )


def with_detail(
    model: Model,
    shapes: Labels,
    rng: np.random.Generator,
    progress: Progress = no_progress,
    allowed: Flags | None = None,
    sticks: Flags | None = None,
    stays_whole: bool = False,
    fineness: int = 1,
) -> Labels:
    """Draw `shapes`, [n, height, width], at the detail network's size.

    allowed: the clamps under which the shapes were sampled, [n or 1, labels, height, width].
    sticks: their stick figures, [n, height, width].
    stays_whole: whether to apply `keep_whole`, as the editor does.
    fineness: as for `DetailNetwork.draw`.
    """
    network, size = model.detail_network(), detail_size(model.size)
    assert network
    fineness = fineness if isinstance(model.detail, ContourWeights) else 1
    drawn = np.empty((len(shapes), fineness * size[0], fineness * size[1]), np.uint8)
    for row, (shape, name) in enumerate(zip(shapes, _detail_classes(model, shapes), strict=True)):
        coarse = one_hot(shape[None], model.geometry.labels)[0, 1:].astype(np.float32)
        known, freedom = np.zeros(size, np.float32), FREEDOM
        if allowed is not None:
            labels = allowed[row % len(allowed)]
            clamped = np.stack([~labels[0], ~labels[1:].any(axis=0)]).astype(np.float32)
            on, off = upsample_linear(clamped) > _SURELY_CLAMPED
            known = on.astype(np.float32) - off
            freedom += (_CLAMPED_FREEDOM - FREEDOM) * float(clamped.sum(axis=0).mean())
        if sticks is not None:
            known = known_from_sticks(links_between(sticks[row]), coarse)
            freedom = network.close_freedom
        mend = partial(keep_whole, coarse) if stays_whole else None
        seed = int(rng.integers(2**32))
        planes = network.for_class(name).draw(coarse, known, seed, freedom, mend, fineness)
        drawn[row] = np.where(planes.sum(axis=0) > 0.5, 1 + planes.argmax(axis=0), 0)
        progress(row + 1, len(shapes))
    return drawn


def _detail_classes(model: Model, shapes: Labels) -> list[str | None]:
    """The class that each shape looks most like, if the detail network tells classes apart."""
    detail = model.detail
    if not (model.classes and isinstance(detail, ContourWeights) and detail.class_subjects):
        return [None] * len(shapes)
    return [model.classes[row] for row in Classifier(model).probabilities(shapes).argmax(axis=1)]


def known_from_sticks(segments: Points, coarse: Floats) -> Floats:
    """The known pixels that a stick figure implies: 1 on its sticks, and -1 between its limbs.

    segments: in the grid's pixels; coarse: the machine's shape, [parts, height, width].
    """
    grid = coarse.shape[1], coarse.shape[2]
    sticks = rasterise(to_detail_pixels(segments, grid), detail_size(grid))
    if not sticks.any():
        return sticks.astype(np.float32)
    gaps = _gaps_between_limbs(sticks, upsample_linear(coarse.sum(axis=0)) > 0.5)
    # Two pixels wide, since a line of one would fall apart when the outline is smoothed.
    on, off = (scipy.ndimage.maximum_filter(lines, 2) for lines in (sticks, gaps))
    return np.asarray(on.astype(np.float32) - (off & ~on))


def keep_whole(coarse: Floats, shape: Floats, known: Floats) -> Floats:
    """Add to `known` the pixels that repair a detailed `shape` where it differs from `coarse`.

    A detached limb is joined to the body again, a speck is removed, and a pinhole is filled.
    """
    machine = upsample_linear(coarse.sum(axis=0)) > 0.4
    fixes = np.zeros_like(known)
    size = known.shape[0], known.shape[1]

    pieces, count = scipy.ndimage.label(shape > 0.5)
    if count > 1:
        areas = np.bincount(pieces.ravel())
        body = 1 + int(areas[1:].argmax())
        machine_pieces, _ = scipy.ndimage.label(machine, np.ones((3, 3)))
        machine_body = 1 + np.bincount(machine_pieces.ravel(), minlength=2)[1:].argmax()
        detached_in_machine = machine & (machine_pieces != machine_body)
        gaps, nearest = scipy.ndimage.distance_transform_edt(pieces != body, return_indices=True)
        for number in set(range(1, count + 1)) - {body}:
            piece = pieces == number
            is_known = (known[piece] > 0).any()
            is_large = areas[number] > _SPECK * areas[body]
            row, column = np.argwhere(piece)[gaps[piece].argmin()]
            if (is_known or is_large) and gaps[row, column] <= _MAX_BRIDGE:
                bridge = np.array([[(column, row), nearest[::-1, row, column]]]) + 0.5
                fixes[scipy.ndimage.maximum_filter(rasterise(bridge, size), 3)] = 1
            elif not (is_known or (is_large and detached_in_machine[piece].any())):
                fixes[piece] = -1

    backgrounds, _ = scipy.ndimage.label(shape <= 0.5)
    is_pinhole = np.bincount(backgrounds.ravel()) < _PINHOLE
    is_pinhole[0] = False  # the shape itself
    is_pinhole[backgrounds[(known < 0) | ~machine]] = False  # holes that are intended
    fixes[is_pinhole[backgrounds]] = 1
    return np.where(known == 0, fixes, known)


def _gaps_between_limbs(sticks: Flags, shape: Flags) -> Flags:
    """The lines midway between sticks that run side by side, outside the body of `shape`.

    The machine's grid is too coarse to show such a gap, so its shape fuses the limbs.
    """
    depth = scipy.ndimage.distance_transform_edt(shape)
    limb_depth = _LIMB_DEPTH * depth.max()
    distance, nearest = scipy.ndimage.distance_transform_edt(~sticks, return_indices=True)
    is_beside_limb = (depth[*nearest] <= limb_depth) & (distance >= _MIN_CLEARANCE)
    is_beside_limb &= distance <= limb_depth
    # A gap lies between two neighbouring pixels whose nearest sticks are in opposite directions.
    toward = (nearest - np.indices(sticks.shape)) / distance.clip(min=1) * is_beside_limb
    gaps = np.zeros_like(sticks)
    gaps[:-1] = (toward[:, :-1] * toward[:, 1:]).sum(axis=0) < _OPPOSITE
    gaps[:, :-1] |= (toward[:, :, :-1] * toward[:, :, 1:]).sum(axis=0) < _OPPOSITE
    # Drop short gaps that do not reach the background. They would be holes, as in a ring for a
    # head.
    lines = scipy.ndimage.label(gaps, np.ones((3, 3)))[0]
    is_kept = np.bincount(lines.ravel()) >= _MIN_CLOSED_GAP
    is_kept[lines[depth < 2]] = True
    return np.asarray(gaps & is_kept[lines])
