"""Imitating how people draw a stick figure: other ways to attach limbs, and a ring for the head."""

import numpy as np

from shapebm.arrays import Points
from shapebm.masks.joints import Rig
from shapebm.rigging.figure import Figure

_RING_SIDES = 12
_PLAIN_SHARE = 0.4  # of the figures are drawn with exactly the rig's bones
_LOWEST_ARMS = 0.3  # arms attach up to this fraction of the way from the neck to the pelvis
_SHOULDERS_SHARE, _HIPS_SHARE = 0.25, 0.15  # of the other figures have shoulders, and hips


def rigged_figure(rig: Rig, joints: Points, rng: np.random.Generator) -> Figure:
    """A figure on `joints`, [joints, 2]. Bones that touch a NaN joint are left out, even if all do.

    A person may get arms that attach below the neck, or shoulders, or hips.
    """
    number, bones = {name: index for index, name in enumerate(rig.joints)}, list(rig.bones)

    def reroute(start: str, end: str, through: int) -> None:
        """Replace the bone from `start` to `end`, if any, by two that meet at joint `through`."""
        bone = (number.get(start, -1), number.get(end, -1))
        if bone in bones:
            bones.remove(bone)
            bones.extend([(bone[0], through), (through, bone[1])])

    if rng.random() > _PLAIN_SHARE and {"neck", "pelvis"} <= number.keys():
        neck, pelvis = joints[number["neck"]], joints[number["pelvis"]]
        joints = np.vstack([joints, neck + rng.uniform(0, _LOWEST_ARMS) * (pelvis - neck)])
        has_shoulders, has_hips = rng.random(2) < (_SHOULDERS_SHARE, _HIPS_SHARE)
        for side in "lr":
            shoulder = number.get(f"{side}_shoulder") if has_shoulders else None
            reroute("neck", f"{side}_elbow", len(joints) - 1 if shoulder is None else shoulder)
            if has_hips and f"{side}_hip" in number:
                reroute("pelvis", f"{side}_knee", number[f"{side}_hip"])
    is_unknown = np.isnan(joints.sum(axis=1))
    unknown = [index for index, bone in enumerate(bones) if is_unknown[list(bone)].any()]
    return Figure.from_arrays(joints, bones).without_bones(unknown)


def with_ring(figure: Figure, centre: Points, radii: Points) -> Figure:
    """Add an elliptical ring to `figure`. Bones are cut off where they enter the ring."""
    points = (figure.points - centre) / radii
    is_inside, bones = np.linalg.norm(points, axis=1) < 1, []
    for bone in figure.bones:
        inner, outer = bone if is_inside[bone[0]] else bone[::-1]
        if is_inside[inner] and not is_inside[outer]:
            start, span = points[inner], points[outer] - points[inner]
            # Where the bone crosses the unit circle.
            along = np.roots([span @ span, 2 * start @ span, start @ start - 1]).real.max()
            inner = len(points)
            points = np.vstack([points, start + along * span])
        if not is_inside[outer]:
            bones.append((inner, outer))
    angles, first = np.linspace(0, 2 * np.pi, _RING_SIDES, endpoint=False), len(points)
    points = np.vstack([points, np.column_stack([np.cos(angles), np.sin(angles)])])
    bones += [(first + side, first + (side + 1) % _RING_SIDES) for side in range(_RING_SIDES)]
    return Figure.from_arrays(centre + radii * points, bones).without_bones([])
