"""Supplying outlines for limbs that are hidden, folded or curled in the pose that was bound.

Such a limb gets a copy of the other limb of its pair, or a standard wing. Points and directions are
complex numbers, x + iy, so multiplying by a unit number rotates.
"""

from dataclasses import replace

import numpy as np
import scipy  # which loads its submodules on first use
import shapely

from shapebm.editing.polygons import area_inside, curves_around, points_inside
from shapebm.rigging.anatomy import Anatomy, BodyPlan, Member, anatomy_of
from shapebm.rigging.flesh import length_of, points_along
from shapebm.rigging.skeleton import Complex, to_complex, to_points, unit
from shapebm.rigging.skin import Piece, Skin

_HIDDEN_ARM_DIFFERENCE = 0.2  # an arm is hidden if its visible share is this far below the other's
# A wing whose tip is nearer to the trunk's line than this share of the body's length is folded, or
# is seen edge-on.
_FOLDED = 0.22
_USUAL_BEND = np.radians(35)  # of a standing leg's knee
_CURLED = np.radians(30)  # a leg is replaced if it is this much more curled than its pair
_FOOT_HEIGHT = 0.06  # share of the leg's length
_TOE_BEHIND = 10  # radians of curl for a foot that points backward by one leg's length
_FOOT_LENGTH = 0.16  # ahead of a person's ankle, as a share of the leg's length
_STUMP = 0.68  # a foot shorter than this share of `_FOOT_LENGTH` is lengthened
_SPAN = 0.74  # of a new wing, as a share of the body's length

# A spread wing with a span of 1. Each point is x + iy: toward the tail, and away from the body.
_WING_JOINTS = np.array([0, -0.03 + 0.45j, 0.1 + 1j])
_LEADING_EDGE = np.array([-0.07, -0.11 + 0.2j, -0.16 + 0.43j, -0.12 + 0.66j, -0.03 + 0.86j])
_FEATHER_TIPS = np.array([0.08 + 1j, 0.17 + 1.02j, 0.25 + 0.97j, 0.31 + 0.89j, 0.35 + 0.79j])
_TRAILING_EDGE = np.array([0.35 + 0.68j, 0.35 + 0.5j, 0.37 + 0.3j, 0.34 + 0.12j, 0.27])
_FEATHER_ROOT = 0.55j  # the point from which the feathers fan out
_NOTCH = 0.27  # the depth of a notch between two feathers, as a share of the way to that point
_FEATHER_WIDTH = 0.024


def with_hidden_limbs(skin: Skin, faces_right: bool, earlier: Skin | None = None) -> Skin:
    """A copy of `skin` in which each hidden, folded or curled limb has a complete outline.

    earlier: a skin on the same bones. Its spread wings are used in preference to standard ones.
    """
    anatomy = anatomy_of(skin.figure)
    if anatomy and anatomy.plan is BodyPlan.QUADRUPED:
        return _with_standing_legs(skin, anatomy, faces_right)
    if anatomy and anatomy.plan is BodyPlan.PERSON:
        for leg in anatomy.hind:
            skin = _with_toes(skin, leg)
        return _with_visible_arms(skin, anatomy)
    if anatomy and anatomy.plan is BodyPlan.BIRD:
        return _with_spread_wings(skin, anatomy, faces_right, earlier)
    return skin


def _with_visible_arms(skin: Skin, anatomy: Anatomy) -> Skin:
    """Replace an arm that is mostly hidden with a copy of the other arm."""
    shares = [_share_in_view(skin, arm) for arm in anatomy.fore]
    if np.ptp(shares) <= _HIDDEN_ARM_DIFFERENCE:
        return skin
    hidden, shown = anatomy.fore if shares[0] < shares[1] else anatomy.fore[::-1]
    return _with_copy(skin, hidden, skin, shown, anatomy)


def _with_spread_wings(
    skin: Skin, anatomy: Anatomy, faces_right: bool, earlier: Skin | None
) -> Skin:
    """Replace each folded wing with its `earlier` outline, the other wing, or a standard wing."""
    folded = [wing for wing in anatomy.fore if _is_folded(skin, anatomy, wing)]
    spread = [wing for wing in anatomy.fore if wing not in folded]
    # The pieces that were bound to a folded wing are part of the body.
    numbers = skin.limbs_in([wing.joints[-1] for wing in folded])
    pieces = [piece._replace(limb=0) if piece.limb in numbers else piece for piece in skin.pieces]
    skin = replace(skin, pieces=tuple(pieces))
    if len(spread) == 2:
        return _with_equal_wings(skin, anatomy)
    for wing in folded:
        if earlier and not _is_folded(earlier, anatomy, wing):
            skin = _with_copy(skin, wing, earlier, wing, anatomy)
        elif spread:
            skin = _with_copy(skin, wing, skin, spread[0], anatomy)
        else:
            skin = _with_new_wing(skin, anatomy, wing, faces_right)
    return skin


def body_length(points: Complex, anatomy: Anatomy) -> float:
    """The length from a bird's beak to its tail, as if the neck and tail were stretched out."""
    ends = [member.joints for member in (anatomy.head, anatomy.tail) if member]
    chains = [(anatomy.front, anatomy.back), *ends]
    return float(sum(abs(points[chain[-1]] - points[chain[0]]) for chain in chains))


def _with_toes(skin: Skin, leg: Member) -> Skin:
    """Lengthen a foot that is drawn from the front, which would look like a stump in a walk."""
    numbers = skin.limbs_in(_chain(leg)[-1:])
    own = [piece for piece in skin.pieces if piece.limb in numbers]
    if leg.toe is None or not own:
        return skin
    points = to_complex(skin.figure.points)
    ankle, length = points[leg.joints[-1]], length_of(points[list(leg.joints)])
    forward = complex(unit(points[leg.toe] - ankle))
    down = 1j * forward * np.sign(((ankle - points[leg.joints[-2]]) / forward).imag)
    lowest = min(own, key=lambda p: np.abs(to_complex(np.vstack(p.curves)) - ankle).min())
    near = to_complex(np.vstack(lowest.curves)) - ankle
    near = near[(np.abs(near) < 2 * _FOOT_LENGTH * length) & ((near / down).real > 0)]
    if not len(near):
        return skin
    toe = (near / forward).real.max()
    heel = (near / forward).real.min()
    sole = (near / down).real.max()
    longest_stump = _STUMP * _FOOT_LENGTH * length
    if toe > longest_stump or -heel > longest_stump:
        return skin
    # The new foot is the convex hull of the stump and three discs: heel, instep and toe.
    centres = ankle + forward * np.array([heel / 2, 0, _FOOT_LENGTH * length])
    radii = np.array([-heel / 2, (toe - heel) / 2.2, 0.2 * _FOOT_LENGTH * length])
    radii = radii.clip(min=0.01 * length)
    centres += down * (sole - radii * [1, 1.7, 1])
    discs = shapely.buffer(shapely.points(to_points(centres)), radii)
    stump = shapely.MultiPoint(to_points(ankle + near))
    foot = shapely.union_all(discs).union(stump).convex_hull
    grown = area_inside(lowest.curves).union(shapely.segmentize(foot, 0.01 * length))
    pieces = (p._replace(curves=curves_around(grown)) if p is lowest else p for p in skin.pieces)
    return replace(skin, pieces=tuple(pieces))


def _with_equal_wings(skin: Skin, anatomy: Anatomy) -> Skin:
    """If both wings are on one side of the body, replace the shorter with a copy of the longer.

    The shorter wing is foreshortened and half hidden.
    """
    points = to_complex(skin.figure.points)
    spans = [points[wing.joints[-1]] - points[wing.joints[0]] for wing in anatomy.fore]
    one, other = ((span / _trunk(skin, anatomy)).imag for span in spans)
    if one * other < 0:
        return skin
    shorter, longer = anatomy.fore if abs(spans[0]) < abs(spans[1]) else anatomy.fore[::-1]
    return _with_copy(skin, shorter, skin, longer, anatomy)


def _with_standing_legs(skin: Skin, anatomy: Anatomy, faces_right: bool) -> Skin:
    """Replace a curled leg with a copy of its pair, since it would be crooked if straightened."""
    points = to_complex(skin.figure.points)

    facing = 1 if faces_right else -1

    def curl(leg: Member) -> float:
        """The sole's tilt, plus any unusual bend, plus a penalty for a backward toe; radians."""
        root, knee, ankle = points[[leg.joints[place] for place in (0, leg.knee, -1)]]
        sole = 1 if leg.toe is None else (points[leg.toe] - ankle) * facing
        bend = abs(np.angle(unit(ankle - knee) / unit(knee - root)))
        limbs = skin.limbs_in(_chain(leg)[-1:])
        flesh = np.vstack([np.empty((0, 2)), *(skin.posed_limb(n, skin.figure) for n in limbs)])
        foot = (to_complex(flesh) - ankle) * facing / unit(sole)
        ahead = foot.real[np.abs(foot.imag) < _FOOT_HEIGHT * abs(ankle - root)]
        behind = -(ahead.min(initial=0) + ahead.max(initial=0)) / max(abs(ankle - root), 1e-6)
        return float(
            abs(np.angle(sole)) + _TOE_BEHIND * max(behind, 0) + max(bend - _USUAL_BEND, 0)
        )

    for pair in anatomy.fore, anatomy.hind:
        standing, curled = sorted(pair, key=curl)
        if curl(curled) > curl(standing) + _CURLED:
            skin = _with_copy(skin, curled, skin, standing, anatomy)
    return skin


def _trunk(skin: Skin, anatomy: Anatomy) -> complex:
    """The unit direction from the front of the trunk to its back."""
    front, back = to_complex(skin.figure.points[[anatomy.front, anatomy.back]])
    return complex(unit(back - front))


def _is_folded(skin: Skin, anatomy: Anatomy, wing: Member) -> bool:
    points = to_complex(skin.figure.points)
    span = (points[wing.joints[-1]] - points[wing.joints[0]]) / _trunk(skin, anatomy)
    return bool(abs(span.imag) < _FOLDED * body_length(points, anatomy))


def _share_in_view(skin: Skin, arm: Member) -> float:
    """The share of the arm's outline, from near the elbow to the hand, that overlaps no limb."""
    numbers = skin.limbs_in(_chain(arm)[-1:])
    own = [curve for piece in skin.pieces if piece.limb in numbers for curve in piece.curves]
    others = [curve for piece in skin.pieces if piece.limb not in numbers for curve in piece.curves]
    if not own:
        return 0
    shoulder, elbow = skin.figure.points[[arm.joints[0], arm.joints[arm.knee]]]
    points = np.vstack(own)
    points = points[np.hypot(*(points - shoulder).T) > 0.85 * np.hypot(*(elbow - shoulder))]
    return 1 - float(points_inside(area_inside(others), points).sum() / max(len(points), 1))


def _with_copy(skin: Skin, limb: Member, source: Skin, original: Member, anatomy: Anatomy) -> Skin:
    """Give `limb` a copy of the outline and the widths that `original` has in the skin `source`."""
    theirs = to_complex(source.figure.points[list(original.joints)])
    root = complex(*skin.figure.joints[limb.joints[0]])
    turn = _trunk(skin, anatomy) / _trunk(source, anatomy)
    numbers = source.limbs_in(_chain(original)[-1:])
    outlines = [
        (piece.part, [root + turn * (to_complex(curve) - theirs[0]) for curve in piece.curves])
        for piece in source.pieces
        if piece.limb in numbers
    ]
    joints = theirs
    if (len(theirs), original.knee) != (len(limb.joints), limb.knee):
        upper = points_along(theirs[: original.knee + 1], np.linspace(0, 1, limb.knee + 1))
        lower = points_along(
            theirs[original.knee :], np.linspace(0, 1, len(limb.joints) - limb.knee)
        )
        joints = np.r_[upper, lower[1:]]
    if limb.toe is not None and original.toe is not None:
        joints = np.r_[joints, complex(*source.figure.joints[original.toe])]
    if len(joints) != len(_chain(limb)):
        return skin
    widths = np.array(skin.half_widths)
    own, other = (_bones_of(skin, each) for each in (limb, original))
    widths[own[0]] = source.half_widths[other[0]]
    widths[own[1:]] = source.half_widths[other[-1]]
    if len(own) == len(other):
        widths[own] = np.take(source.half_widths, other)
    skin = replace(skin, half_widths=tuple(widths.tolist()))
    return _with_flesh(skin, limb, root + turn * (joints - theirs[0]), outlines)


def _chain(limb: Member) -> list[int]:
    """The joints of `limb` from its root to its tip, including any toe."""
    return [*limb.joints] if limb.toe is None else [*limb.joints, limb.toe]


def _bones_of(skin: Skin, limb: Member) -> list[int]:
    ends = _chain(limb)[1:]
    return [next(n for n, bone in enumerate(skin.figure.bones) if bone[1] == end) for end in ends]


def _with_new_wing(skin: Skin, anatomy: Anatomy, wing: Member, faces_right: bool) -> Skin:
    points = to_complex(skin.figure.points)
    span = _SPAN * body_length(points, anatomy) * _trunk(skin, anatomy)

    def placed(shape: Complex) -> Complex:
        return np.asarray(points[wing.joints[0]] + span * (shape if faces_right else shape.conj()))

    outline = placed(_wing_outline())
    joints = placed(points_along(_WING_JOINTS, np.linspace(0, 1, len(wing.joints))))
    return _with_flesh(skin, wing, joints, [(0, [outline])])


def _wing_outline() -> Complex:
    points = list(_LEADING_EDGE)
    for tip, following in zip(_FEATHER_TIPS, [*_FEATHER_TIPS[1:], None], strict=True):
        outward = complex(unit(tip - _FEATHER_ROOT))
        points += [tip + _FEATHER_WIDTH * outward * side for side in (1j - 1.5, 0, -1j - 1.5)]
        if following is not None:
            between = (tip + following) / 2
            points.append(between + _NOTCH * (_FEATHER_ROOT - between))
    closed = np.array([*points, *_TRAILING_EDGE, points[0]])
    travelled = np.r_[0, np.sqrt(np.abs(np.diff(closed))).cumsum()]
    spline = scipy.interpolate.CubicSpline(travelled, to_points(closed), bc_type="periodic")
    outline = to_complex(spline(np.linspace(0, travelled[-1], 400)))
    return np.asarray(np.r_[outline[:-1], outline[0]])


def _with_flesh(
    skin: Skin, limb: Member, joints: Complex, outlines: list[tuple[int, list[Complex]]]
) -> Skin:
    """Bind `limb` at `joints`, with new `outlines` for each part."""
    numbers = skin.limbs_in(_chain(limb)[-1:])
    if not outlines or not numbers:
        return skin
    points = skin.figure.points.copy()
    points[_chain(limb)] = to_points(joints)
    kept = [piece for piece in skin.pieces if piece.limb != numbers[0]]
    new = [Piece(numbers[0], part, tuple(map(to_points, curves))) for part, curves in outlines]
    pieces = tuple(sorted(kept + new, key=lambda piece: piece.limb))
    return replace(skin, figure=skin.figure.at(points), pieces=pieces)
