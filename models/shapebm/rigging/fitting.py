"""Setting up a skeleton for motions: roles, knees, feet, shoulders, and the limbs that are hidden.

`skeleton_for` mirrors a shape that faces right, so all other functions assume that it faces left.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import MANY_LEGS, Anatomy, BodyPlan, Member, anatomy_of, chains_of
from shapebm.rigging.birds import WING_SPAN, trace_bird_figure
from shapebm.rigging.feet import foot_of
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.flesh import Flesh, length_of, points_along
from shapebm.rigging.guessing import guess_anatomy, long_members_of, many_legs_of
from shapebm.rigging.quadrupeds import trace_quadruped_figure
from shapebm.rigging.skeleton import Complex, path_between, to_complex, to_points, unit
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece

MANY_TIPS = 14
"""Enough for the legs, the jaws and the feelers of a spider or a crab."""
TRACING_SIDE = 220
"""The pixels along a shape's longer side, in the picture where its skeleton is traced."""

_NECK = 0.72  # share of the way from the hips to the top of the head, for a person without arms
_SHOULDER_DROP = 0.17  # from the neck to the shoulder, as a share of the trunk's length
_ARM = 1.12  # the length of an arm that the shape does not show, as a multiple of the trunk's
_WIDEST_LIMB = 0.17  # share of a limb's length; anything wider is two limbs, or the body
_HAND = 0.2  # share of the forearm
_SPINE_BONES = 5  # of a fish


def skeleton_for(
    shape: Sequence[Piece], sticks: Figure, plan: BodyPlan, faces_right: bool
) -> Figure:
    """A figure that the motions of `plan` can move. It is made from `sticks`, if there are any."""
    if (anatomy := anatomy_of(sticks)) and anatomy.plan is plan:
        return sticks
    mirror = np.array([-1 if faces_right else 1, 1])
    shape = [piece._replace(curves=tuple(c * mirror for c in piece.curves)) for piece in shape]
    sticks = sticks.at(sticks.points * mirror).with_roles(())
    figure = _FITTERS[plan](shape, sticks)
    if not (anatomy := anatomy_of(figure)) or anatomy.plan is not plan:
        raise ShapeBMError("the bones of this figure make loops; delete one with the Rig tool")
    return figure.at(figure.points * mirror)


def _quadruped(shape: Sequence[Piece], sticks: Figure) -> Figure:
    flesh = Flesh.of(shape, TRACING_SIDE)
    guess = guess_anatomy(sticks, BodyPlan.QUADRUPED) if sticks else None
    has_tidy_sticks = guess is not None and _is_tidy(sticks, guess)
    if not has_tidy_sticks and (traced := trace_quadruped_figure(flesh)):
        return _with_twins(traced)
    if not (guess and guess.fore and guess.hind and guess.front != guess.back):
        raise ShapeBMError("this motion needs legs at both ends; draw them, or their sticks, first")
    figure = _centred(_with_roles(sticks, guess, Role.FORELEG), guess.fore + guess.hind, flesh)
    for leg in guess.fore + guess.hind:
        figure = _with_foot(figure, leg, flesh, curls=True)
    return _with_twins(_with_knees(figure))


def _is_tidy(sticks: Figure, guess: Anatomy) -> bool:
    """Whether four legs hang from the two ends of the trunk, and bend about halfway if at all."""
    roots = [leg.joints[0] for leg in guess.fore + guess.hind]
    if roots != [guess.front] * 2 + [guess.back] * 2 or guess.front == guess.back:
        return False
    paths = [to_complex(sticks.points[list(leg.joints)]) for leg in guess.fore + guess.hind]
    return all(
        len(path) == 2 or (len(path) == 3 and 0.4 < length_of(path[:2]) / length_of(path) < 0.75)
        for path in paths
    )


def _person(shape: Sequence[Piece], sticks: Figure) -> Figure:
    flesh, sticks = Flesh.of(shape, TRACING_SIDE), sticks or figure_inside(shape)
    guess = guess_anatomy(sticks, BodyPlan.PERSON)
    if guess.front == guess.back and guess.head:
        sticks, guess = _with_neck(sticks, guess)
    if not guess.hind or guess.front == guess.back:
        raise ShapeBMError(
            "this motion needs a figure with legs; draw them, or their sticks, first"
        )
    figure = _centred(_with_roles(sticks, guess, Role.ARM), guess.fore + guess.hind, flesh)
    for leg in guess.hind:
        figure = _with_foot(figure, leg, flesh, curls=False)
    neck, hips = to_complex(figure.points[[guess.front, guess.back]])
    for arm in guess.fore:
        figure = _with_shoulder(figure, arm, hips - neck, flesh)
    if not guess.fore:
        arm_joints = neck + (hips - neck) * (_SHOULDER_DROP + _ARM * np.array([0, 0.5, 1]))
        figure = figure.with_chain(guess.front, to_points(arm_joints[:1]), Role.COLLAR)
        figure = figure.with_chain(len(figure.joints) - 1, to_points(arm_joints[1:]), Role.ARM)
    figure = _with_knees(figure)
    for chain in chains_of(figure, Role.ARM):
        elbow, tip = figure.points[chain[-2:]]
        figure = figure.split(figure.bone_between(*chain[-2:]), tip + _HAND * (elbow - tip))
        figure = figure.with_chain_role([len(figure.joints) - 1, chain[-1]], Role.HAND)
    return _with_twins(figure)


def _bird(shape: Sequence[Piece], sticks: Figure) -> Figure:
    flesh = Flesh.of(shape, TRACING_SIDE)
    guess = guess_anatomy(sticks, BodyPlan.BIRD) if sticks else None
    if guess and guess.front != guess.back and _has_spread_wings(sticks, guess):
        return _with_twins(_with_knees(_with_roles(sticks, guess, Role.WING)))
    return _with_twins(trace_bird_figure(flesh))


def _has_spread_wings(sticks: Figure, guess: Anatomy) -> bool:
    """Whether both wings end far from the line between the beak and the tail."""
    if not guess.head or len(guess.fore) != 2:
        return False
    points = to_complex(sticks.points)
    beak, end = points[[guess.head.joints[-1], guess.tail.joints[-1] if guess.tail else guess.back]]
    tips = points[[wing.joints[-1] for wing in guess.fore]]
    return bool(
        (np.abs(((tips - beak) / unit(end - beak)).imag) > WING_SPAN * abs(end - beak)).all()
    )


def _fish(shape: Sequence[Piece], sticks: Figure) -> Figure:
    """A fish's figure, whose spine runs from the foremost joint to the hindmost in short bones."""
    figure = sticks or figure_inside(shape)
    points = to_complex(figure.points)
    nose = int(points.real.argmin())
    spine = path_between(figure, nose, int(points.real.argmax()))
    if len(spine) < 2:
        raise ShapeBMError("this motion needs a fish that lies from left to right")
    figure = figure.with_chain_role(spine, Role.TRUNK)
    longest = length_of(points[spine]) / _SPINE_BONES
    for start, end in pairwise(spine):
        cuts = round(abs(points[end] - points[start]) / longest)
        inner_places = np.linspace(points[start], points[end], cuts + 1)[1:-1]
        # Cut from the far end, so that the bone at `start` is always the one still to be cut.
        for place in inner_places[::-1]:
            row = next(
                row
                for row, bone in enumerate(figure.bones)
                if bone[0] == start and figure.roles[row] is Role.TRUNK
            )
            figure = figure.split(row, to_points(np.array(place)))
    return figure


def _crawler(shape: Sequence[Piece], sticks: Figure) -> Figure:
    figure = sticks or figure_inside(shape, MANY_TIPS)
    if len(legs := many_legs_of(figure) or long_members_of(figure)) < MANY_LEGS:
        raise ShapeBMError("this motion needs six legs or more; draw them, or their sticks, first")
    for leg in legs:
        figure = figure.with_chain_role(leg.joints, Role.LEG)
    return _with_knees(figure)


_FITTERS = {
    BodyPlan.PERSON: _person,
    BodyPlan.QUADRUPED: _quadruped,
    BodyPlan.BIRD: _bird,
    BodyPlan.FISH: _fish,
    BodyPlan.CRAWLER: _crawler,
}


def _with_roles(figure: Figure, guess: Anatomy, fore_role: Role) -> Figure:
    figure = figure.with_chain_role(path_between(figure, guess.front, guess.back), Role.TRUNK)
    members = [(guess.head, Role.HEAD), (guess.tail, Role.TAIL)]
    members += [(each, fore_role) for each in guess.fore]
    members += [(each, Role.LEG) for each in guess.hind]
    for member, role in members:
        if member:
            figure = figure.with_chain_role(member.joints, role)
    return figure


def _centred(figure: Figure, limbs: Sequence[Member], flesh: Flesh) -> Figure:
    """Move each joint of `limbs` sideways to the middle of its limb, where both edges show."""
    points, steps = to_complex(figure.points), np.linspace(-1, 1, 61)
    middle = len(steps) // 2
    for limb in limbs:
        path = points[list(limb.joints)]
        sideways = 1j * unit(np.gradient(path)) * _WIDEST_LIMB * length_of(path)
        for joint, place, across in list(zip(limb.joints, path, sideways, strict=True))[1:]:
            is_outside = flesh.depth_at(place + across * steps) == 0
            before, after = is_outside[middle::-1], is_outside[middle:]
            if before.any() and after.any():
                ends = steps[middle - before.argmax()], steps[middle + after.argmax()]
                points[joint] = place + across * sum(ends) / 2
    return figure.at(to_points(points))


def _with_neck(figure: Figure, guess: Anatomy) -> tuple[Figure, Anatomy]:
    """Add a neck joint to a person whose trunk and head are one stick."""
    assert guess.head
    joints, points = guess.head.joints, to_complex(figure.points)
    neck = points_along(points[list(joints)], [_NECK])
    below = max(int((points[list(joints)].imag > neck.imag[0]).sum()) - 1, 0)
    below = min(below, len(joints) - 2)
    figure = figure.split(figure.bone_between(*joints[below : below + 2]), to_points(neck)[0])
    added = len(figure.joints) - 1
    head = Member((added, *joints[below + 1 :]), 1)
    return figure, guess._replace(front=added, head=head, fore=[])


def _with_foot(figure: Figure, leg: Member, flesh: Flesh, curls: bool) -> Figure:
    """Make `leg` end in an ankle and a toe. A short last bone is treated as a drawn foot."""
    joints, points = list(leg.joints), to_complex(figure.points)
    own = [figure.bone_between(*ends) for ends in pairwise(joints)]
    path = points[joints]
    foot = foot_of(path, np.delete(figure.segments, own, axis=0), flesh, curls)
    if len(joints) > 2 and abs(path[-1] - path[-2]) < 0.25 * length_of(path):
        points[joints[-2:]] = foot
        return figure.at(to_points(points)).with_chain_role(joints[-2:], Role.FOOT)
    points[joints[-1]] = foot.ankle
    figure = figure.at(to_points(points))
    return figure.with_chain(joints[-1], to_points(np.array([foot.toe])), Role.FOOT)


def _with_shoulder(figure: Figure, arm: Member, trunk: complex, flesh: Flesh) -> Figure:
    """Add a shoulder joint to `arm`, so that it does not turn about the neck."""
    points = to_complex(figure.points)
    root, next_joint = points[list(arm.joints[:2])]
    shoulder = _shoulder_between(root, next_joint, abs(trunk), flesh)
    row = figure.bone_between(*arm.joints[:2])
    figure = figure.split(row, to_points(np.array(shoulder)))
    return figure.with_chain_role(figure.bones[row], Role.COLLAR)


def _shoulder_between(neck: complex, elbow: complex, trunk: float, flesh: Flesh) -> complex:
    """The point near the neck from which a bone to the `elbow` lies deepest inside the shape."""
    way = complex(unit(elbow - neck))
    distance = min(1.2 * _SHOULDER_DROP * trunk, 0.45 * abs(elbow - neck))
    angles = np.radians(np.arange(-40, 41, 5))
    candidates: Complex = neck + distance * way * np.exp(1j * angles)
    outer = candidates[:, None] + np.linspace(0.45, 0.9, 8) * (elbow - candidates[:, None])
    depths = flesh.depth_at(outer.ravel()).reshape(outer.shape)
    radius = float(flesh.depth_at(np.array([elbow]))[0])
    # Prefer points where the shape is at least as thick as at the elbow.
    bonus = np.where(flesh.depth_at(candidates) >= radius, 2, 1)
    scores = depths.clip(max=1.2 * radius).mean(axis=1) * (1 - 0.1 * angles**2) * bonus
    return complex(candidates[scores.argmax()] if scores.any() else neck + distance * way)


def _with_knees(figure: Figure) -> Figure:
    """Put a joint in the middle of each limb that has none near there."""
    for role in Role.ARM, Role.WING, Role.FORELEG, Role.LEG:
        for chain in chains_of(figure, role):
            path = to_complex(figure.points[chain])
            shares = np.abs(np.diff(path)).cumsum() / max(length_of(path), 1e-9)
            if not ((shares > 0.35) & (shares < 0.8)).any():
                row = min(int(np.searchsorted(shares, 0.5)), len(chain) - 2)
                bone = figure.bone_between(*chain[row : row + 2])
                figure = figure.split(bone, to_points(points_along(path, [0.5]))[0])
    return figure


def _with_twins(figure: Figure) -> Figure:
    """Duplicate each limb that is not one of a pair, with its collar and its foot or hand."""
    for role in Role.ARM, Role.WING, Role.FORELEG, Role.LEG:
        if len(chains := chains_of(figure, role)) != 1:
            continue
        chain, root = chains[0], chains[0][0]
        collars = [each for each in chains_of(figure, Role.COLLAR) if each[-1] == root]
        stretches = [(each, Role.COLLAR) for each in collars] + [(chain, role)]
        for end in Role.FOOT, Role.HAND:
            stretches += [(each, end) for each in chains_of(figure, end) if each[0] == chain[-1]]
        joint = stretches[0][0][0]
        for joints, own_role in stretches:
            figure = figure.with_chain(joint, figure.points[joints[1:]], own_role)
            joint = len(figure.joints) - 1
    return figure
