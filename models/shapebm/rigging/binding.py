"""Cutting a shape into the overlapping pieces of a `Skin`."""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # which loads its submodules on first use
import skimage  # likewise

from shapebm.arrays import Curve, Flags, Floats, Points, grown
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import trace_coverage
from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import to_complex, unit
from shapebm.rigging.skin import Piece, Skin, fleshed_limbs, piece_corners, piece_planes
from shapebm.segments import pixel_indices

_SIDE = 640  # pixels along the longer side of the picture in which outlines are traced
_COARSER = 4  # that in which pixels are given to limbs
_MARGIN = 12
_POINT_STEP = 2  # of traced points, which lie about a pixel apart

_CENTRING = 3  # coarse pixels, within which a stick may miss the middle of its limb
_SLACK = 1.5  # coarse pixels by which a limb's flesh may pass its inscribed circles
_WIDENING = 0.06  # of a limb's half-width, for each pixel that it runs on inside the body
_SWELLING = 1.3  # times its usual half-width: where a limb is wider, that is the body's flesh
_EDGE_LIMB = 0.6  # of the trunk's half-width: a limb no deeper than that lies at its edge
_ROOTING = 1.5  # coarse pixels by which a limb reaches into the trunk, so that no crack opens
_SHOULDER_WIDTH = 1.25  # of an arm's usual half-width
_HIP_WIDTH = 1.08  # of a trunk's
_WEBBING = 0.8  # of an upper arm or a thigh, around its root
_THORN = 3  # coarse pixels: the radius of a disc that does not fit in one
_BULKY = 3.4  # coarse pixels: the half-width of what is no mere webbing
_ISLAND = 0.1  # of the flesh in a limb's largest piece
_HIDDEN_WIDTH = 0.5  # of the body's, for a limb that never leaves it


def bind_shape(shape: Sequence[Piece], figure: Figure, earlier: Sequence[Piece] = ()) -> Skin:
    """Bind `shape`, whose limbs are not told apart, to `figure`.

    earlier: the pieces of a like shape on the same bones, which know where crossed limbs lie.
    """
    shape = [piece._replace(limb=0) for piece in shape if piece.curves]
    if not shape:
        raise ShapeBMError("there is no shape to freeze")
    parts = 1 + max(piece.part for piece in shape)
    if not figure:
        return Skin(figure, tuple(shape), ())
    frame, grid = _picture_around(shape)
    planes = piece_planes(shape, frame, grid, parts)
    coarse = grid[0] // _COARSER, grid[1] // _COARSER
    inside = piece_planes(shape, frame, coarse, 1)[0] > 0.3
    claims, half_widths = _claims(inside, figure.at(frame.to_grid(figure.points, coarse)))
    if earlier:
        claims = _claims_as_before(earlier, frame, coarse, claims)

    pieces = []
    for number, claim in enumerate(claims):
        enlarged = scipy.ndimage.zoom(claim, _COARSER, order=1, mode="nearest", grid_mode=True)
        share = (0.5 + _COARSER * enlarged).clip(0, 1)
        for part, plane in enumerate(planes):
            if curves := trace_coverage(np.minimum(plane, share)):
                on_canvas = (frame.to_canvas(_thinned(curve), grid) for curve in curves)
                pieces.append(Piece(number, part, tuple(on_canvas)))
    if not pieces:
        raise ShapeBMError("there is no shape to freeze")
    return Skin(figure, tuple(pieces), tuple((half_widths * frame.width / coarse[1]).tolist()))


def _picture_around(shape: Sequence[Piece]) -> tuple[Frame, tuple[int, int]]:
    least, greatest = piece_corners(shape)
    pixel = max(float((greatest - least).max()), 1) / _SIDE
    sides = _COARSER * np.ceil(((greatest - least) / pixel + 2 * _MARGIN) / _COARSER)
    (left, top), (width, height) = (least - _MARGIN * pixel).tolist(), sides.astype(int).tolist()
    return Frame(left, top, max(width * pixel, 1), max(height * pixel, 1)), (height, width)


def _claims(inside: Flags, figure: Figure) -> tuple[list[Floats], Points]:
    """How deep each pixel lies in each limb's piece, and the half-width at each bone's start."""
    limbs, joints = fleshed_limbs(figure), figure.points
    roles, is_person = (
        [figure.bone_roles[limb.bones[0]] for limb in limbs],
        Role.ARM in figure.roles,
    )
    depth = scipy.ndimage.distance_transform_edt(inside)
    paths = [_path_of(joints[list(limb.joints)]) for limb in limbs]
    centred = [_centred(path, depth) for path, _ in paths]
    trunks = [n for n, limb in enumerate(limbs) if not limb.is_leaf]
    if trunks:
        alongside = np.zeros_like(inside)
        for n in (n for n, limb in enumerate(limbs) if limb.is_leaf):
            alongside |= _alongside(paths[n][0], np.vstack([paths[t][0] for t in trunks]), depth)
        own_depth = scipy.ndimage.distance_transform_edt(inside & ~alongside)
        for n in trunks:
            centred[n] = _centred(paths[n][0], own_depth)
        body = np.max([_flesh(*centred[n], inside.shape) for n in trunks], axis=0)
    else:  # limbs that all meet in one joint, or a single chain
        body = _flesh(*_centred(joints[[limbs[0].joints[0]]], depth), inside.shape)

    fleshes, half_widths = [], np.zeros(len(figure.bones))
    for number, limb in enumerate(limbs):
        (path, starts), (centres, radii) = paths[number], centred[number]
        is_hidden = body[pixel_indices(path, inside.shape)] > 0
        leaves_at = int(is_hidden.argmin()) if not is_hidden.all() else len(path) // 2
        if limb.is_leaf and limb.parent is not None:
            centres = np.where(is_hidden[:, None], path, centres)
            radii = _own_radii(radii, is_hidden)
        if is_person and roles[number] is Role.TRUNK:  # which would take in a hand on its hip
            radii = radii.clip(max=_HIP_WIDTH * np.median(radii))
        if roles[number] is Role.ARM:
            radii = radii.clip(max=_SHOULDER_WIDTH * np.median(radii[len(radii) // 4 : -1]))
        flesh = _flesh(centres, radii, inside.shape)
        if Role.FORELEG in figure.roles and roles[number] in (Role.LEG, Role.FORELEG):
            above = (path[0, 1] - np.arange(inside.shape[0], dtype=np.float32)[:, None]).clip(min=0)
            flesh = flesh - 2 * above  # the back is the trunk's
        if not limb.is_leaf:  # so that it stays round, and the limbs take the corners
            flesh = np.minimum(flesh, 2.5 * flesh)
        fleshes.append(np.maximum(flesh, body) if limb.parent is None and not trunks else flesh)
        half_widths[list(limb.bones)] = radii[starts]
        if limb.is_leaf:
            at_root = float(body[pixel_indices(path[0], inside.shape)])
            half_widths[limb.bones[0]] = max(min(leaves_at, at_root), 1)

    # A piece is its limb's flesh, and what else lies nearer to that than to any other.
    claims = []
    for own, flesh in zip(limbs, fleshes, strict=True):
        rivals = [
            other - 2 * _ROOTING * (own.is_leaf and not limb.is_leaf)
            for limb, other in zip(limbs, fleshes, strict=True)
            if not np.array_equal(other, flesh)
        ]
        lead = (flesh - np.max(rivals, axis=0)) / 2 if rivals else np.ones_like(flesh)
        claim = np.maximum(flesh + _SLACK, lead + 0.5)
        claims.append(scipy.ndimage.gaussian_filter(claim, 1).astype(np.float32))
    if is_person:
        inscribed = np.max([_flesh(*each, inside.shape) for each in centred], axis=0)
        claims = _without_webbing(claims, fleshes, inside & (inscribed < -_SLACK), figure)
    claims = _without_islands(claims, fleshes, inside)
    if figure.roles:  # a motion swings limbs far enough to lay all their cuts bare
        claims = [_without_thorns(*each, inside) for each in zip(claims, fleshes, strict=True)]
    return claims, half_widths


def _without_webbing(
    claims: list[Floats], fleshes: list[Floats], loose: Flags, figure: Figure
) -> list[Floats]:
    """What joins a person's limb to the body would be a lump on either, once the limb has swung.

    Anything bulkier there, such as a pack or a skirt, stays on the trunk.
    loose: the pixels of the shape that lie in no circle inscribed along a bone.
    """
    limbs = fleshed_limbs(figure)
    pieces = scipy.ndimage.label(loose)[0]
    is_bulky = np.isin(pieces, pieces[scipy.ndimage.distance_transform_edt(loose) > _BULKY]) & loose
    bulk = scipy.ndimage.gaussian_filter(np.where(grown(is_bulky, 4), 2, -2).astype(np.float32), 1)
    trimmed = list(claims)
    for other, swinging in enumerate(limbs):
        if figure.bone_roles[swinging.bones[0]] not in (Role.ARM, Role.LEG):
            continue
        root, knee = figure.points[list(swinging.joints[:2])]
        for number, own in enumerate(limbs):
            share = _WEBBING if other == number or not own.is_leaf else _WEBBING / 2
            near = _flesh(root[None], np.array([share * math.dist(root, knee)]), loose.shape)
            kept = np.maximum(fleshes[number] + _SLACK / 2, -near)
            if figure.bone_roles[own.bones[0]] is Role.HEAD:
                kept = np.maximum(kept, bulk)
            trimmed[number] = np.minimum(trimmed[number], kept)
    # What the limbs have let go of goes to the trunk.
    unclaimed = grown(is_bulky & (np.max(trimmed, axis=0) < 0.5), 4)
    given = np.minimum(
        bulk, scipy.ndimage.gaussian_filter(np.where(unclaimed, 2, -2).astype(np.float32), 1)
    )
    return [np.maximum(trimmed[0], given), *trimmed[1:]]


def _without_thorns(claim: Floats, flesh: Floats, inside: Flags) -> Floats:
    """Drop the slivers that are left where a cut runs beside the outline."""
    own = (claim > 0) & inside
    thick = scipy.ndimage.binary_opening(own, skimage.morphology.disk(_THORN))
    thin = own & ~thick & (flesh < 0)
    slivers = scipy.ndimage.label(thin, np.ones((3, 3)))[0]
    thorns = np.isin(slivers, slivers[thin & grown(inside & ~own, 2)])
    kept = own & ~thorns
    pieces = scipy.ndimage.label(kept, np.ones((3, 3)))[0]
    if pieces.max() > scipy.ndimage.label(own, np.ones((3, 3)))[1]:
        return claim  # one of them joins two parts
    dropped = grown(thorns, 2) & ~(grown(kept) & ~thorns)
    return np.asarray(
        np.minimum(claim, scipy.ndimage.gaussian_filter(np.where(dropped, -1.0, 2), 0.8)),
        np.float32,
    )


def _without_islands(claims: list[Floats], fleshes: list[Floats], inside: Flags) -> list[Floats]:
    """A limb may be nearest to flesh across a gap. Give that to the limb that it hangs on."""
    islands, owners = [], np.zeros(inside.shape, int)
    for number, (claim, flesh) in enumerate(zip(claims, fleshes, strict=True), start=1):
        pieces, count = scipy.ndimage.label((claim > 0) & inside, np.ones((3, 3)))
        weights = scipy.ndimage.sum_labels(flesh.clip(min=0), pieces, np.arange(count + 1))
        is_held = weights >= _ISLAND * weights[1:].max(initial=0)
        islands.append((pieces > 0) & ~is_held[pieces])
        owners[(pieces > 0) & is_held[pieces]] = number
    orphans = np.any(islands, axis=0) & (owners == 0)
    heirs = skimage.segmentation.watershed(np.zeros(inside.shape), owners, 2, mask=inside)
    mended = []
    for number, (claim, own) in enumerate(zip(claims, islands, strict=True), start=1):
        claim = np.where(grown(own & (heirs > 0)), np.float32(-1), claim)
        mended.append(np.where(grown(orphans & (heirs == number), 2), np.float32(1), claim))
    return mended


def _claims_as_before(
    earlier: Sequence[Piece], frame: Frame, grid: tuple[int, int], fresh: list[Floats]
) -> list[Floats]:
    """Let each limb keep what it had, and give it what has been added nearest to that."""
    depths = []
    for number, claim in enumerate(fresh):
        own = [piece for piece in earlier if piece.limb == number]
        covered = piece_planes(own, frame, grid, 1)[0]
        gaps = scipy.ndimage.distance_transform_edt(covered < 0.5)
        depths.append(covered - 0.5 - (gaps - 1).clip(min=0) if covered.max() >= 0.5 else claim)
    best = np.max(depths, axis=0)
    return [np.maximum(own, np.where(best < 0.5, own - best + 0.7, -1)) for own in depths]


def _path_of(joints: Points) -> tuple[Points, list[int]]:
    """Points a pixel apart along a chain, and the place among them where each bone starts."""
    travelled = np.r_[0, np.linalg.norm(np.diff(joints, axis=0), axis=1).cumsum()]
    along = np.linspace(0, travelled[-1], math.ceil(min(travelled[-1], 4 * _SIDE)) + 1)
    path = np.stack([np.interp(along, travelled, values) for values in joints.T], axis=1)
    return path, np.searchsorted(along, travelled[:-1]).clip(max=len(path) - 1).tolist()


def _centred(path: Points, depth: Points) -> tuple[Points, Points]:
    """The largest inscribed circle near each point of `path`: its centre and its radius."""
    steps = np.arange(-_CENTRING, _CENTRING + 1)
    moves = np.array([(x, y) for x in steps for y in steps if math.hypot(x, y) <= _CENTRING])
    near = path[:, None] + moves
    depths = depth[pixel_indices(near, depth.shape)]
    # A move has to gain more than half its length, or circles would slide along the limb.
    best = (depths - 0.55 * np.hypot(*moves.T)).argmax(axis=1)
    rows = np.arange(len(path))
    centres = scipy.ndimage.gaussian_filter1d(near[rows, best] - path, 2, axis=0) + path
    return centres, scipy.ndimage.gaussian_filter1d(depths[rows, best] - 0.5, 2).clip(min=0.5)


def _alongside(path: Points, trunk: Points, depth: Points) -> Flags:
    """The flesh of a limb where it runs beside the trunk and has fused with it, as an arm may."""
    if min(len(path), len(trunk)) < 3:
        return np.zeros(depth.shape, bool)
    nearest = scipy.spatial.distance.cdist(path, trunk).argmin(axis=1)
    own, trunks = (unit(to_complex(np.gradient(each, axis=0))) for each in (path, trunk))
    radii, bulk = depth[pixel_indices(path, depth.shape)], depth[pixel_indices(trunk, depth.shape)]
    is_beside = (np.abs((own / trunks[nearest]).real) > 0.6) & (radii < _EDGE_LIMB * bulk[nearest])
    is_beside &= radii < _SWELLING * np.median(radii[len(radii) // 2 :])
    is_beside &= (nearest > 0) & (nearest < len(trunk) - 1)
    if not is_beside.any():
        return np.zeros(depth.shape, bool)
    return _flesh(path[is_beside], radii[is_beside].clip(min=2), depth.shape) > 0


def _own_radii(radii: Points, is_hidden: Flags) -> Points:
    """A limb's half-widths, guessed from its free stretches where the body hides it."""
    if is_hidden.all():
        return np.asarray(_HIDDEN_WIDTH * radii * np.linspace(1, 0.6, len(radii)))
    rows = np.arange(len(radii))
    free = radii[~is_hidden].clip(max=_SWELLING * np.median(radii[~is_hidden]))
    limits = free + _WIDENING * np.abs(rows[:, None] - rows[~is_hidden])
    return np.asarray(np.where(is_hidden, np.minimum(radii, limits.min(axis=1)), radii))


def _flesh(centres: Points, radii: Points, size: tuple[int, ...]) -> Floats:
    """How deep each pixel lies in the union of some circles; negative outside."""
    step = max(len(centres) // 48, 1)
    rows = np.unique(np.r_[np.arange(0, len(centres), step), len(centres) - 1])
    xs, ys, reach = (each[rows, None, None].astype(np.float32) for each in (*centres.T, radii))
    down, across = (np.arange(side, dtype=np.float32) + 0.5 for side in size)
    return np.asarray((reach - np.sqrt((across - xs) ** 2 + (down[:, None] - ys) ** 2)).max(axis=0))


def _thinned(curve: Curve) -> Curve:
    return np.vstack([curve[:-1:_POINT_STEP], curve[:1]]) if len(curve) > 16 else curve
