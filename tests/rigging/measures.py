"""The measures of posing and of motions in docs/results.md, through the editor's own edits."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from shapebm import load_model
from shapebm.editing.request import DEFAULT_REACH
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.motions import motion_named
from shapebm.rigging.skeleton import pose_by_joint
from shapebm.segments import distance_map
from shapebm_app.document.animations import posed_document
from shapebm_app.document.edits import keys, sticks
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.timeline import timeline_frames

NEAR_KNEE, NEAR_HOOF, SHOULDER = 6, 7, 2
LEG_REACH = 0.2  # of the leg's length, around its bones before and after
BEARING = {"walk": 0.6, "trot": 0.4, "gallop": 0.25, "run": 0.25, "jump": 0.6, "wave": 1}
"""The least share of a loop for which each animal's foot, or either of a person's, is down."""


def pixels_of(silhouette):
    width, height = silhouette.size
    return polygon_coverage(silhouette.curves, (round(height), round(width))) > 0.5


def count_pieces(pixels):
    return scipy.ndimage.label(pixels, np.ones((3, 3)))[1]


@cache
def drawn(source, pose, seed):
    """A document with a shape in one of the model's starting poses."""
    return posed_document(load_model(source), source, pose, np.random.default_rng(seed))


def done(edit):
    """The document after `edit` and its redraw."""
    return completed(edit, Solver(edit.document.layer.model)) if edit.redraw else edit.document


def posed(document, figure):
    return done(sticks.pose(document, "Pose", figure, DEFAULT_REACH, document.layer.figure))


def shown(document):
    """The pixels of the active layer."""
    return pixels_of(document.layer.silhouette)


class HoofMove(NamedTuple):
    overlap: float  # outside the leg
    added: float  # the largest new piece there, as a share of the shape
    pieces: int
    has_followed: bool


def move_a_hoof(seed, pose="standing"):
    document = drawn("horses", pose, seed)
    before, old = shown(document), document.layer.figure
    length = np.linalg.norm(
        np.diff(old.points[[SHOULDER, NEAR_KNEE, NEAR_HOOF]], axis=0), axis=1
    ).sum()
    new = pose_by_joint(
        old, NEAR_HOOF, tuple(old.points[NEAR_HOOF] - length * np.array([0.4, 0.3]))
    )
    after = shown(posed(document, new))
    leg = [old.bone_between(SHOULDER, NEAR_KNEE), old.bone_between(NEAR_KNEE, NEAR_HOOF)]
    outside = distance_map(np.vstack([old.segments[leg], new.segments[leg]]), after.shape)
    outside = outside > LEG_REACH * length
    sizes = np.bincount(scipy.ndimage.label(after & ~before & outside)[0].ravel(), minlength=2)
    (x0, y0), (x1, y1) = (each.points[NEAR_HOOF].astype(int) for each in (old, new))
    return HoofMove(
        (before & after & outside).sum() / ((before | after) & outside).sum(),
        sizes[1:].max() / before.sum(),
        count_pieces(after),
        bool(after[y1, x1] and not after[y0, x0]),
    )


class Loop(NamedTuple):
    pieces: int  # the most in a frame
    area: float  # the largest departure from the mean
    ground: float  # the furthest that a bearing foot is from the ground, as a share of the height
    closing: float  # the last step over the largest other
    frames: np.ndarray
    soles: np.ndarray  # [frames, legs]: the height of each above the ground, as that share


def measure_loop(document, name):
    motion = motion_named(name, document.layer.model, document.layer.figure)
    document = done(keys.apply_motion(document, motion))
    frames = np.array([pixels_of(f) for f in timeline_frames(document, np.random.default_rng(0))])
    areas, steps = frames.sum(axis=(1, 2)), (frames != np.roll(frames, 1, axis=0)).sum(axis=(1, 2))
    rows = [np.flatnonzero(frame.any(axis=1)) for frame in frames]
    ground, height = max(each[-1] for each in rows) + 1, np.mean([np.ptp(each) for each in rows])

    layer, error = document.layer, 0.0
    skin, mirror = layer.rig.skin, (-1 if layer.frame.mirrored else 1, 1)
    anatomy = anatomy_of(skin.figure.at(skin.figure.points * mirror), motion.plan)
    legs = anatomy.hind + anatomy.fore * (motion.plan is BodyPlan.QUADRUPED)

    def sole(frame, pose, leg):
        """The lowest pixel of the finished frame where that leg ends."""
        points = np.vstack([skin.posed_limb(limb, pose) for limb in leg.limbs])
        x, y = points[points[:, 1].argmax()].astype(int)
        below = np.flatnonzero(frame[: y + 9, max(x - 4, 0) : x + 5].any(axis=1))
        return (ground - 1 - below.max(initial=0)) / height

    soles = np.array(
        [[sole(f, k.figure, leg) for leg in legs] for f, k in zip(frames, layer.keys, strict=True)]
    )
    if name in BEARING:
        feet = soles if motion.plan is BodyPlan.QUADRUPED else soles.min(axis=1, keepdims=True)
        error = np.sort(feet, axis=0)[int(BEARING[name] * len(frames)) - 1].max()
    swing = np.abs(areas / areas.mean() - 1).max()
    return Loop(
        max(map(count_pieces, frames)), swing, error, steps[0] / steps[1:].max(), frames, soles
    )
