"""The measures of posing and of motions in docs/results.md, through the editor's own edits."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from shapebm import load_model
from shapebm.animation.clips import Recipe
from shapebm.animation.motions import motions_named
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing.request import DEFAULT_REACH
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.skeleton import pose_by_joint, to_complex, to_points
from shapebm.segments import distance_map
from shapebm_app.document.animations import posed_document
from shapebm_app.document.document import Document
from shapebm_app.document.edits import clips, exact, sticks
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.edits.skeletons import plans_of
from shapebm_app.document.importing import import_artwork
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.timeline import current_take, takes_of, timeline_frames

NEAR_KNEE, NEAR_HOOF, SHOULDER = 6, 7, 2
LEG_REACH = 0.2  # of the leg's length, around its bones before and after
BEARING = {"walk": 0.6, "trot": 0.4, "gallop": 0.25, "run": 0.25, "jump": 0.6, "wave": 1}
"""The least share of a loop for which each animal's foot, or either of a person's, is down."""
GAITS = "walk", "run", "trot", "gallop"
PLANTED, SOLE = 0.003, 0.015  # of the height, above the ground line


def pixels_of(silhouette):
    width, height = silhouette.size
    return polygon_coverage(silhouette.curves, (round(height), round(width))) > 0.5


def count_pieces(pixels):
    return scipy.ndimage.label(pixels, np.ones((3, 3)))[1]


@cache
def drawn(source, pose, seed):
    """A document with a shape in one of the model's starting poses."""
    return posed_document(load_model(source), source, pose, np.random.default_rng(seed))


def imported(path):
    """A document of a picture, as the editor opens one."""
    return Document((import_artwork(path, Artwork.blank(load_model("anything"), "anything")),))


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


def moving(document, name, frames=12, **settings):
    """`document` with a clip of that motion."""
    (motion,) = motions_named([name], plans_of(document.layer))
    return clips.add_motion(document, Recipe(motion, frames, **settings)).document


def frames_of(document):
    """Those of the clip that is being edited."""
    return timeline_frames(document, [current_take(document)])


def all_frames(document, is_sketch=False):
    return timeline_frames(document, takes_of(document), is_sketch=is_sketch)


def with_timing(document, **values):
    """Set fields of the clip, without the room that an edit would make."""
    return document.with_layer(document.layer.with_clip(replace(document.clip, **values)))


def inked(document, *places, radius=6):
    stroke = InkStroke(InkKind.PEN, tuple((float(x), float(y), radius) for x, y in places))
    return exact.ink(document, stroke).document


def legs_of(layer):
    """The numbers of the skin's limbs for each leg that stands, hind legs first."""
    anatomy, skin = anatomy_of(layer.figure), layer.rig.skin
    legs = anatomy.hind * (anatomy.plan in (BodyPlan.PERSON, BodyPlan.QUADRUPED))
    legs += anatomy.fore * (anatomy.plan is BodyPlan.QUADRUPED)
    return [(leg, skin.limbs_in([leg.joints[-1], leg.toe])) for leg in legs]


def measure_loop(document, name):
    document = moving(document, name)
    frames = np.array([pixels_of(frame) for frame in frames_of(document)])
    areas, steps = frames.sum(axis=(1, 2)), (frames != np.roll(frames, 1, axis=0)).sum(axis=(1, 2))
    rows = [np.flatnonzero(frame.any(axis=1)) for frame in frames]
    ground, height = max(each[-1] for each in rows) + 1, np.mean([np.ptp(each) for each in rows])

    layer, error = document.layer, 0.0
    skin, legs = layer.rig.skin, [limbs for _, limbs in legs_of(layer)]

    def sole(frame, pose, leg):
        """The lowest pixel of the finished frame where that leg ends."""
        points = np.vstack([skin.posed_limb(limb, pose) for limb in leg])
        x, y = points[points[:, 1].argmax()].astype(int)
        below = np.flatnonzero(frame[: y + 9, max(x - 4, 0) : x + 5].any(axis=1))
        return (ground - 1 - below.max(initial=0)) / height

    soles = np.array(
        [
            [sole(f, k.figure, leg) for leg in legs]
            for f, k in zip(frames, layer.clip.keys, strict=True)
        ]
    )
    if name in BEARING and legs and (name, len(legs)) != ("jump", 4):
        feet = soles if len(legs) == 4 else soles.min(axis=1, keepdims=True)
        error = np.sort(feet, axis=0)[int(BEARING[name] * len(frames)) - 1].max()
    swing = np.abs(areas / areas.mean() - 1).max()
    return Loop(
        max(map(count_pieces, frames)), swing, error, steps[0] / steps[1:].max(), frames, soles
    )


class Footing(NamedTuple):
    slide: float  # the furthest that a sole moves while it is planted, as a share of the height
    backward: float  # by how much a planted foot reaches further back than forward, likewise


def measure_footing(document, name):
    """Of a travelling clip. A foot is planted while its flesh is on the ground line."""
    layer = moving(document, name, 24).layer
    skin, clip, way = layer.rig.skin, layer.clip, 1 if layer.rig.mirrored else -1
    poses = [key.figure for key in clip.keys]
    height = np.mean(
        [np.ptp(np.vstack([c for p in skin.posed(f) for c in p.curves])[:, 1]) for f in poses]
    )
    slide = backward = 0.0
    for leg, limbs in legs_of(layer):
        flesh = np.array([np.vstack([skin.posed_limb(n, pose) for n in limbs]) for pose in poses])
        ground = flesh[..., 1].max()
        is_planted, sole, landed = flesh[..., 1].max(axis=1) > ground - PLANTED * height, None, 0
        for time in range(2 * len(poses) if name in GAITS else len(poses)):
            number = time % len(poses)
            if not is_planted[number]:
                sole = None
                continue
            xs = flesh[number, :, 0] + clip.advance.real * time / len(poses)
            if sole is None:
                sole = flesh[number, :, 1] > ground - SOLE * height
                landed = xs[sole].mean()
            slide = max(slide, abs(xs[sole].mean() - landed) / height)
            ankle_x, ankle_y = poses[number].joints[leg.joints[-1]]
            low = flesh[number, :, 1] > min((ankle_y + ground) / 2, ground - SOLE * height)
            ahead = way * (flesh[number, low, 0] - ankle_x)
            backward = max(backward, -(ahead.min() + ahead.max()) / height)
    return Footing(slide, backward)


def with_sword(document):
    """A stroke from the foremost tip of the sticks, which is a person's hand."""
    points = document.layer.figure.points
    upper = points[points[:, 1] < np.percentile(points[:, 1], 65)]
    hand = upper[upper[:, 0].argmin()]
    return inked(document, hand, hand - (30, 60), hand - (50, 130))


def prop_overlap(document):
    """The least IoU over a clip of what the frame has around its first prop, and a rigid copy."""
    layer = document.layer
    bound, least = to_complex(np.vstack(layer.rig.skin.props[0].curves)), 1
    for key, frame in zip(layer.clip.keys, frames_of(document), strict=True):
        rig = layer.rig_of(key)
        posed = to_complex(np.vstack(rig.props[0].curves))
        turn = np.vdot(bound - bound.mean(), posed - posed.mean())
        copy = [
            to_points(posed.mean() + turn / abs(turn) * (to_complex(curve) - bound.mean()))
            for curve in layer.rig.skin.props[0].curves
        ]
        # Only a box around it matters.
        corner = np.floor(np.vstack(copy).min(axis=0)) - 20
        size = tuple((np.ptp(np.vstack(copy), axis=0) + 40).astype(int)[::-1])
        limbs = [piece.curves for piece in rig.skin.posed(key.figure)]
        rigid, seen, *body = (
            polygon_coverage([curve - corner for curve in curves], size) > 0.5
            for curves in (copy, frame.curves, *limbs)
        )
        body = scipy.ndimage.maximum_filter(np.any(body, axis=0), 15)
        around = scipy.ndimage.maximum_filter(rigid, 21) & ~body
        seen &= around
        if (rigid & around).sum() > 50:
            least = min(least, (seen & rigid).sum() / (seen | (rigid & around)).sum())
    return least
