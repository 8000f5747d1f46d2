"""`shapebm.animate`: a ready-made motion of a creature, from a model or from a mask."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from shapebm.animation.clips import Clip, Recipe
from shapebm.animation.frames import drawn, standing_place, with_secondary_motion
from shapebm.animation.motions import Motion, motions_named
from shapebm.animation.skeletons import faces_right, plans_for
from shapebm.arguments import as_count, as_generator
from shapebm.arrays import Labels, as_mask, one_hot
from shapebm.artwork.silhouette import Silhouette, corners_of_shapes
from shapebm.canvas.frame import fit_frame, frame_for
from shapebm.canvas.upsampler import Upsampler, oriented, trace_coverage
from shapebm.editing.coverage import labels_of
from shapebm.editing.rig import Rig
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.pictures import as_shapes
from shapebm.progress import Progress, no_progress, reporting
from shapebm.rigging.anatomy import BodyPlan
from shapebm.rigging.animator import Animator
from shapebm.rigging.figure import Figure
from shapebm.rigging.fitting import skeleton_for
from shapebm.rigging.poses import bundled_poses
from shapebm.rigging.skin import Piece

MAX_FRAMES = 1000
_CANVAS, _SHARE = (640, 640), 0.7
# a slim build; with a wider one, the arms stand apart and a person faces the viewer
_SIDE_VIEW = -0.6
_MARGIN = 0.03  # around all the frames, as a share of the longer side
_STARTING_POSES = {
    BodyPlan.PERSON: "striding",
    BodyPlan.QUADRUPED: "trotting",
    BodyPlan.BIRD: "perched",
}
"""Poses in which the limbs do not overlap. A perched bird is given standard spread wings."""


def animate(
    model: Model,
    motion: str,
    frames: int = 12,
    *,
    shape: ArrayLike | None = None,
    seed: int | np.random.Generator | None = None,
    progress: Progress = no_progress,
) -> Labels:
    """A ready-made motion. Returns uint8 [frames, height, width], cropped alike.

    model: the model that draws the creature, or that tells what kind of creature `shape` is.
    motion: "idle", "walk", "run", "jump", "fall", "attack", "hit", "die" or "wave" for people;
        "idle", "walk", "trot", "gallop", "jump" or "attack" for animals on four legs; "flap" or
        "glide" for birds; "swim" for fish; and "walk" for anything with six legs or more.
    frames: the number of frames in the loop.
    shape: a mask of the creature, of any size. By default a bundled model draws one.
    seed: makes the result repeatable.
    progress: called with the frames that are done, and their total.
    """
    check_model(model)
    rng, count = as_generator(seed), as_count(frames, "the number of frames", least=2)
    if count > MAX_FRAMES:
        raise ShapeBMError(f"a loop has at most {MAX_FRAMES:,} frames")
    mask = None if shape is None else as_mask(shape, model.geometry.labels)
    rig, (found,) = creature_for(model, [motion], mask, rng)
    clip = Clip.of_motion(Recipe(found, count), rig, rig.pose)
    silhouettes = frames_of(model, rig, [clip], pales_far_limbs=False, progress=progress)
    return as_shapes(np.array([labels_of(each) for each in silhouettes]), model.parts)


def creature_for(
    model: Model, names: Sequence[str], mask: Labels | None, rng: np.random.Generator
) -> tuple[Rig, list[Motion]]:
    """Rig `mask`, or a newly drawn shape if it is None, and look up the motions `names` for it."""
    if mask is None:
        motions, mirrored = motions_named(names, plans_for(model, (), Figure())), False
        plan = motions[0].plan
        sticks = _starting_figure(model, _STARTING_POSES.get(plan, ""))
        frame = frame_for(model, fit_frame(model.sticks, sticks.segments, _CANVAS, may_turn=False))
        build = _SIDE_VIEW if plan is BodyPlan.PERSON else 0
        shape = _pieces_of(Animator(model, rng).draw_around(sticks, frame, build))
    else:
        planes = one_hot(mask[None], model.geometry.labels)[0, 1:].astype(np.float32)
        shape = [Piece(0, part, trace_coverage(plane)) for part, plane in enumerate(planes)]
        if not (shape := [piece for piece in shape if piece.curves]):
            raise ShapeBMError("the mask is empty")
        motions, sticks = motions_named(names, plans_for(model, shape, Figure())), Figure()
        mirrored = faces_right(shape, motions[0].plan)
    figure = skeleton_for(shape, sticks, motions[0].plan, mirrored)
    return Rig.bound(shape, (), figure, mirrored), motions


def frames_of(
    model: Model,
    rig: Rig,
    clips: Sequence[Clip],
    pales_far_limbs: bool,
    progress: Progress = no_progress,
) -> list[Silhouette]:
    """The frames of all `clips` in order, cropped to one box.

    pales_far_limbs: whether the far limbs get a paler tone.
    """
    rigs = []
    for clip in clips:
        poses = [rig.in_pose(key.figure) for key in clip.keys]
        rigs += with_secondary_motion(poses, clip, len(poses) / clip.frame_rate, rig.pose)
    frames = [
        drawn(each, _CANVAS, model.parts, pales_far_limbs) for each in reporting(rigs, progress)
    ]
    corners, pivot = corners_of_shapes(frames), standing_place(rig, rig.pose)
    corners = np.rint(corners + _MARGIN * np.ptp(corners, axis=0).max() * np.array([[-1], [1]]))
    return [
        replace(frame, name=f"frame {number}", pivot=pivot).cropped(corners)
        for number, frame in enumerate(frames, start=1)
    ]


def _pieces_of(shape: Upsampler) -> list[Piece]:
    """The outlines of a drawn shape, by part."""
    if len(shape.planes) == 1:
        return [Piece(0, 0, oriented(shape.outlines(4)))]
    frame = shape.frame
    left, top = int(frame.left), int(frame.top)
    box = slice(top, top + int(frame.height) + 2), slice(left, left + int(frame.width) + 2)
    labels = shape.silhouette(box) * shape.likeliest_parts(box)
    planes = one_hot(labels[None].astype(np.uint8), len(shape.planes) + 1)[0, 1:]
    pieces = []
    for part, plane in enumerate(planes):
        if curves := trace_coverage(plane.astype(np.float32)):
            pieces.append(Piece(0, part, tuple(curve + np.array([left, top]) for curve in curves)))
    return pieces


def _starting_figure(model: Model, name: str) -> Figure:
    """The pose `name`, or else the first pose, of the model or the one it was trained from."""
    for model_name in model.card.name, str(model.card.recipe.get("from")):
        if poses := bundled_poses(model_name, _CANVAS, _SHARE):
            return (poses.get(name) or next(iter(poses.values()))).figure
    raise ShapeBMError(f"{model.card.name} has no starting poses, so give it a shape to move")
