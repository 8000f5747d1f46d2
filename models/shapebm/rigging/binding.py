"""Cutting a shape into the overlapping pieces of a `Skin`, one for each limb.

The work is done on a coarse picture of the shape, with two signed distance maps for each limb. Its
*flesh* is the union of the circles inscribed along its bones. Its *claim* is the region that
becomes its piece: the flesh, and the other pixels that are nearest to it. Both are positive inside.
"""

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
from shapebm.rigging.skin import Piece, Skin, limbs_without_collars, piece_corners, piece_planes
from shapebm.segments import pixel_indices

_SIDE = 640  # pixels along the longer side of the picture in which outlines are traced
_COARSER = 4  # the picture in which pixels are assigned to limbs is this many times smaller
_MARGIN = 12  # pixels around the shape
_POINT_STEP = 2  # one traced point in this many is kept; they lie about a pixel apart

# Lengths in coarse pixels.
_CENTRING = 3  # how far a bone may lie from the middle of its limb
_SLACK = 1.5  # how far a limb's claim extends beyond its inscribed circles
_ROOTING = 1.5  # how far a limb's claim overlaps the trunk's, so that no crack opens
_THORN = 3  # a sliver is too thin to hold a disc of this radius
_BULKY = 3.4  # a region with more than this half-width is not just webbing between limbs

_WIDENING = 0.06  # the growth of a limb's half-width for each pixel that it runs inside the body
_SWELLING = 1.3  # where a limb exceeds this multiple of its median half-width, that is the body
_EDGE_LIMB = 0.6  # a limb with less than this share of the trunk's depth lies at the trunk's edge
_SHOULDER_WIDTH = 1.25  # an arm's greatest half-width, as a multiple of its median
_HIP_WIDTH = 1.08  # the same for a person's trunk
_WEBBING = 0.8  # webbing is removed within this share of an upper arm or a thigh from its root
_HEM = 0.75  # a skirt reaches at least this share of the way from the hips to the knees
_ISLAND = 0.1  # a detached part of a claim is dropped if it has under this share of the most flesh
_HIDDEN_WIDTH = 0.5  # the width of a limb that never leaves the body, as a share of the body's


def bind_shape(shape: Sequence[Piece], figure: Figure, earlier: Sequence[Piece] = ()) -> Skin:
    """Bind `shape`, which is not yet divided into limbs, to `figure`.

    earlier: the pieces of a similar shape on the same bones, used to tell crossed limbs apart.
    """
    shape = [piece._replace(limb=0) for piece in shape if piece.curves]
    if not shape:
        raise ShapeBMError("there is no shape to bind to a skeleton")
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
        raise ShapeBMError("there is no shape to bind to a skeleton")
    return Skin(figure, tuple(pieces), tuple((half_widths * frame.width / coarse[1]).tolist()))


def _picture_around(shape: Sequence[Piece]) -> tuple[Frame, tuple[int, int]]:
    least, greatest = piece_corners(shape)
    pixel = max(float((greatest - least).max()), 1) / _SIDE
    sides = _COARSER * np.ceil(((greatest - least) / pixel + 2 * _MARGIN) / _COARSER)
    (left, top), (width, height) = (least - _MARGIN * pixel).tolist(), sides.astype(int).tolist()
    return Frame(left, top, max(width * pixel, 1), max(height * pixel, 1)), (height, width)


def _claims(inside: Flags, figure: Figure) -> tuple[list[Floats], Points]:
    """Each limb's claim on the mask `inside`, and the half-width at the start of each bone."""
    limbs, joints = limbs_without_collars(figure), figure.points
    roles = [figure.bone_roles[limb.bones[0]] for limb in limbs]
    is_person = Role.ARM in figure.roles
    depth = scipy.ndimage.distance_transform_edt(inside)
    paths = [_path_of(joints[list(limb.joints)]) for limb in limbs]
    centred = [_centred(path, depth) for path, _ in paths]
    trunks = [n for n, limb in enumerate(limbs) if not limb.is_leaf]
    if trunks:
        alongside, trunk_path = np.zeros_like(inside), np.vstack([paths[n][0] for n in trunks])
        for limb, (path, _) in zip(limbs, paths, strict=True):
            if limb.is_leaf:
                alongside |= _alongside(path, trunk_path, depth)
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
        # Limit the trunk's width, or it would include a hand that rests on the hip.
        if is_person and roles[number] is Role.TRUNK:
            radii = radii.clip(max=_HIP_WIDTH * np.median(radii))
        if roles[number] is Role.ARM:
            radii = radii.clip(max=_SHOULDER_WIDTH * np.median(radii[len(radii) // 4 : -1]))
        flesh = _flesh(centres, radii, inside.shape)
        if Role.FORELEG in figure.roles and roles[number] in (Role.LEG, Role.FORELEG):
            above = (path[0, 1] - np.arange(inside.shape[0], dtype=np.float32)[:, None]).clip(min=0)
            flesh = flesh - 2 * above  # what lies above the leg's root belongs to the trunk
        if not limb.is_leaf:  # so that the trunk stays round, and the limbs get the corners
            flesh = np.minimum(flesh, 2.5 * flesh)
        fleshes.append(np.maximum(flesh, body) if limb.parent is None and not trunks else flesh)
        half_widths[list(limb.bones)] = radii[starts]
        if limb.is_leaf:
            at_root = float(body[pixel_indices(path[0], inside.shape)])
            half_widths[limb.bones[0]] = max(min(leaves_at, at_root), 1)

    # A limb claims its flesh, and the other pixels that are nearer to that than to any other flesh.
    claims = []
    for own, flesh in zip(limbs, fleshes, strict=True):
        rivals = []
        for limb, other in zip(limbs, fleshes, strict=True):
            if not np.array_equal(other, flesh):
                overlap = 2 * _ROOTING if own.is_leaf and not limb.is_leaf else 0.0
                rivals.append(other - overlap)
        lead = (flesh - np.max(rivals, axis=0)) / 2 if rivals else np.ones_like(flesh)
        claim = np.maximum(flesh + _SLACK, lead + 0.5)
        claims.append(scipy.ndimage.gaussian_filter(claim, 1).astype(np.float32))
    if is_person:
        inscribed = np.max([_flesh(*each, inside.shape) for each in centred], axis=0)
        loose = inside & (inscribed < -_SLACK)
        has_skirt = _has_skirt(inside, figure)
        claims = _without_webbing(claims, fleshes, loose, figure, has_skirt)
    claims = _without_islands(claims, fleshes, inside)
    if figure.roles:  # a motion swings limbs far enough to expose all their cut edges
        claims = [_without_thorns(*each, inside) for each in zip(claims, fleshes, strict=True)]
    return claims, half_widths


def _has_skirt(inside: Flags, figure: Figure) -> bool:
    """Whether the shape fills the space between a person's thighs, most of the way to the knees."""
    limbs = limbs_without_collars(figure)
    legs = [limb for limb in limbs if figure.bone_roles[limb.bones[0]] is Role.LEG]
    if not legs:
        return False
    hips, knees = (figure.points[[leg.joints[n] for leg in legs]].mean(axis=0) for n in (0, 1))
    return bool(inside[pixel_indices(hips + _HEM * (knees - hips), inside.shape)])


def _without_webbing(
    claims: list[Floats], fleshes: list[Floats], loose: Flags, figure: Figure, has_skirt: bool
) -> list[Floats]:
    """Trim the webbing between a person's limbs and body, which would be a lump after a swing.

    Anything bulkier there, such as a pack or a skirt, is given to the trunk. Without a skirt, bulk
    beside a leg is the outside of a thick thigh, and stays with that leg.
    loose: the pixels of the shape that lie in no circle inscribed along a bone.
    """
    limbs = limbs_without_collars(figure)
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
            role = figure.bone_roles[own.bones[0]]
            if role is Role.HEAD or (role is Role.LEG and not has_skirt):
                kept = np.maximum(kept, bulk)
            trimmed[number] = np.minimum(trimmed[number], kept)
    # The trunk gets the bulky pixels that no limb claims any more.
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
        return claim  # removing the slivers would break the piece apart
    dropped = grown(thorns, 2) & ~(grown(kept) & ~thorns)
    return np.asarray(
        np.minimum(claim, scipy.ndimage.gaussian_filter(np.where(dropped, -1.0, 2), 0.8)),
        np.float32,
    )


def _without_islands(claims: list[Floats], fleshes: list[Floats], inside: Flags) -> list[Floats]:
    """Reassign the detached parts of each claim to the limb that they are connected to.

    Such islands arise where a limb is the nearest one to pixels across a gap.
    """
    islands, owners = [], np.zeros(inside.shape, int)
    for number, (claim, flesh) in enumerate(zip(claims, fleshes, strict=True), start=1):
        pieces, count = scipy.ndimage.label((claim > 0) & inside, np.ones((3, 3)))
        weights = scipy.ndimage.sum_labels(flesh.clip(min=0), pieces, np.arange(count + 1))
        is_held = weights >= _ISLAND * weights[1:].max(initial=0)
        islands.append((pieces > 0) & ~is_held[pieces])
        owners[(pieces > 0) & is_held[pieces]] = number
    orphans = np.any(islands, axis=0) & (owners == 0)
    connected_owners = skimage.segmentation.watershed(
        np.zeros(inside.shape), owners, connectivity=2, mask=inside
    )
    mended = []
    for number, (claim, own) in enumerate(zip(claims, islands, strict=True), start=1):
        claim = np.where(grown(own & (connected_owners > 0)), np.float32(-1), claim)
        gained = grown(orphans & (connected_owners == number), 2)
        mended.append(np.where(gained, np.float32(1), claim))
    return mended


def _claims_as_before(
    earlier: Sequence[Piece], frame: Frame, grid: tuple[int, int], fresh: list[Floats]
) -> list[Floats]:
    """Claims in which each limb keeps its `earlier` pixels, and gets the nearest new ones."""
    depths = []
    for number, claim in enumerate(fresh):
        own = [piece for piece in earlier if piece.limb == number]
        covered = piece_planes(own, frame, grid, 1)[0]
        gaps = scipy.ndimage.distance_transform_edt(covered < 0.5)
        depths.append(covered - 0.5 - (gaps - 1).clip(min=0) if covered.max() >= 0.5 else claim)
    best = np.max(depths, axis=0)
    return [np.maximum(own, np.where(best < 0.5, own - best + 0.7, -1)) for own in depths]


def _path_of(joints: Points) -> tuple[Points, list[int]]:
    """Points a pixel apart along `joints`, and the index of the point where each bone starts."""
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
    """A limb's half-widths. Where the body hides it, they are estimated from its visible part."""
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
