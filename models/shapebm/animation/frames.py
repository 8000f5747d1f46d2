"""Drawing the frames of a clip from its poses. It needs no model, and nothing in it is random."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapebm.animation.body import Body, anatomy_for
from shapebm.animation.clips import Clip, Playback
from shapebm.animation.trailing import with_follow_through
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.polygons import area_inside, curves_around
from shapebm.editing.posing import posed_silhouette
from shapebm.editing.rig import Rig
from shapebm.parts import Part
from shapebm.rigging.anatomy import BodyPlan
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import to_points
from shapebm.rigging.skin import Prop, piece_corners

_RIM = 0.012  # of the square root of the shape's area


def standing_place(rig: Rig, rest: Figure) -> tuple[float, float] | None:
    """The point on the ground under a person's hips or a quadruped's middle; else None."""
    anatomy = anatomy_for(rig.skin)
    if not anatomy or rest.bones != rig.pose.bones:
        return None
    body = Body(rig.skin, rest, anatomy)
    if anatomy.plan is BodyPlan.PERSON:
        return rest.joints[anatomy.back][0], body.ground_under(anatomy.hind)
    if anatomy.plan is BodyPlan.QUADRUPED:
        middle = float(rest.points[[anatomy.front, anatomy.back], 0].mean())
        return middle, body.ground_under(anatomy.fore + anatomy.hind)
    return None


def with_secondary_motion(
    rigs: Sequence[Rig], clip: Clip, seconds: float, rest: Figure
) -> list[Rig]:
    """Add follow-through to the props of the frames `rigs`, and move them if the clip travels."""
    rigs, first = list(rigs), rigs[0]
    if any(prop.trails for prop in first.skin.props) and all(r.skin is first.skin for r in rigs):
        place = standing_place(first, rest)
        size = float(np.ptp(piece_corners(first.skin.pieces), axis=0).max())
        velocity = clip.advance / seconds
        if clip.recipe:
            velocity += 1j * size * clip.recipe.motion.sinking
        loops = clip.playback is not Playback.ONCE
        ground = place[1] if place else None
        by_prop: list[Sequence[Prop]] = []
        for prop_frames in zip(*(rig.props for rig in rigs), strict=True):
            if prop_frames[0].trails:
                by_prop.append(
                    with_follow_through(prop_frames, seconds, loops, velocity, size, ground)
                )
            else:
                by_prop.append(prop_frames)
        by_frame = zip(*by_prop, strict=True)
        rigs = [replace(rig, trailed=props) for rig, props in zip(rigs, by_frame, strict=True)]
    if not clip.travels:
        return rigs
    return [_shifted(rig, clip.advance * n / len(rigs)) for n, rig in enumerate(rigs)]


def drawn(
    rig: Rig, canvas: tuple[int, int], parts: Sequence[Part], pales_far_limbs: bool
) -> Silhouette:
    """The silhouette of one frame.

    pales_far_limbs: whether far limbs get a paler tone. It is ignored for a shape of several parts.
    """
    whole = rig.finished(canvas, parts)
    anatomy = anatomy_for(rig.skin) if pales_far_limbs and len(parts) == 1 else None
    if not (anatomy and anatomy.far_limbs):
        return whole
    ends = [limb.joints[-1] if limb.toe is None else limb.toe for limb in anatomy.far_limbs]
    far = rig.skin.limbs_in(ends)
    near_props = [prop for prop in rig.props if rig.skin.limb_of(prop.bone) not in far]
    near = posed_silhouette(rig.skin, rig.pose, canvas[::-1], parts, rig.pieces_of(near_props), far)
    behind = replace(_behind(whole, near), name="far limbs", is_far=True)
    return replace(whole, members=(behind, replace(near, name="body")))


def _behind(whole: Silhouette, near: Silhouette) -> Silhouette:
    """The part of `whole` that is visible behind `near`, extended a little way under `near`.

    Drawing all of `whole` would show a pale fringe where both have the same edge.
    """
    outline = area_inside(whole.curves)
    shown = outline.difference(area_inside(near.curves))
    width = _RIM * np.sqrt(outline.area)
    shown = shown.buffer(-width / 2, quad_segs=2).buffer(4 * width, quad_segs=2)
    return replace(whole, curves=curves_around(shown.intersection(outline)))


def _shifted(rig: Rig, by: complex) -> Rig:
    shift = to_points(np.array(by))
    trailed = rig.trailed
    if trailed:
        trailed = tuple(prop.moved(lambda points: points + shift) for prop in trailed)
    return replace(rig, pose=rig.pose.at(rig.pose.points + shift), trailed=trailed)
