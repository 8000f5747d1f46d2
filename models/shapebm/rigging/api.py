"""A creature in motion, from a model or from a mask."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arguments import as_count, as_generator
from shapebm.arrays import Labels, Points, as_mask, one_hot
from shapebm.canvas.frame import fit_frame, frame_for
from shapebm.canvas.upsampler import Upsampler, oriented, trace_coverage
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.progress import Progress, no_progress, reporting
from shapebm.rigging.anatomy import completed_for
from shapebm.rigging.animator import Animator
from shapebm.rigging.binding import bind_shape
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import PosedSkin
from shapebm.rigging.motions import Motion, motion_named, motion_poses
from shapebm.rigging.poses import bundled_poses
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece, Skin, piece_corners
from shapebm.storage.model_file import load_model

MAX_FRAMES = 1000
_CANVAS, _SHARE = (640, 640), 0.7
_SIDE_VIEW = -0.6  # a build; arms that stand so far apart would make a person face us
_MARGIN = 0.03  # of the longer side, around all the frames


def animate(
    model: Model,
    motion: str,
    frames: int = 12,
    *,
    shape: ArrayLike | None = None,
    seed: int | np.random.Generator | None = None,
    progress: Progress = no_progress,
) -> Labels:
    """One loop of a ready-made motion. Returns uint8 [frames, height, width], cropped alike.

    model: what draws the creature, and redraws its joints.
    motion: "walk", "run", "jump" or "wave" for people; "walk", "trot" or "gallop" for animals on
        four legs; "flap" for birds.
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
    skin, poses, mirrored = creature_in_motion(model, motion, count, mask, rng)
    corners = corners_of_all(skin, poses)
    (left, top), (right, bottom) = np.rint(corners).astype(int).tolist()
    box = slice(top, bottom), slice(left, right)
    drawn = drawn_frames(model, skin, poses, mirrored, rng, progress)
    return np.array([each.silhouette(box) * each.likeliest_parts(box) for each in drawn], np.uint8)


def creature_in_motion(
    model: Model, name: str, count: int, mask: Labels | None, rng: np.random.Generator
) -> tuple[Skin, list[Figure], bool]:
    """A skin of `mask` or of a new shape, its poses in a motion, and whether it faces right."""
    if mask is None:
        motion = motion_named(name, model, Figure())
        figure, mirrored = _starting_figure(model, motion), False
        frame = frame_for(model, fit_frame(model.sticks, figure.segments, _CANVAS, may_turn=False))
        build = _SIDE_VIEW * (motion.starting_pose == "striding")
        shape = pieces_of(Animator(model, rng).draw_around(figure, frame, build))
    else:
        planes = one_hot(mask[None], model.geometry.labels)[0, 1:].astype(np.float32)
        shape = [Piece(0, part, trace_coverage(plane)) for part, plane in enumerate(planes)]
        if not (shape := [piece for piece in shape if piece.curves]):
            raise ShapeBMError("the mask is empty")
        figure = figure_inside(shape)
        mirrored, motion = faces_right(model, shape), motion_named(name, model, figure)
    skin = bind_shape(shape, figure_for(motion, figure, mirrored))
    return skin, motion_poses(motion, skin, mirrored, count), mirrored


def figure_for(motion: Motion, figure: Figure, mirrored: bool) -> Figure:
    """`figure`, with any knees and far limbs that `motion` needs."""
    mirror = np.array([-1 if mirrored else 1, 1])
    completed = completed_for(figure.at(figure.points * mirror), motion.plan)
    return completed.at(completed.points * mirror)


def faces_right(model: Model, shape: Sequence[Piece]) -> bool:
    """Whether the model's mean shape fits `shape` better in a mirror."""
    if model.card.is_general:  # its mean faces both ways, and most shapes that move are animals
        model = load_model("horses")
    posed = PosedSkin.framed(model, Skin(Figure(), tuple(shape), ()), Figure(), mirrored=False)
    seen, usual = posed.coarse.sum(axis=0), 1 - model.mean_shape[0]
    return bool((seen[:, ::-1] * usual).sum() > (seen * usual).sum())


def pieces_of(shape: Upsampler) -> list[Piece]:
    """The outlines of a drawn shape, by part."""
    if len(shape.planes) == 1:
        return [Piece(0, 0, oriented(shape.outlines(4)))]
    frame = shape.frame
    left, top = int(frame.left), int(frame.top)
    box = slice(top, top + int(frame.height) + 2), slice(left, left + int(frame.width) + 2)
    labels = shape.silhouette(box) * shape.likeliest_parts(box)
    planes = one_hot(labels[None].astype(np.uint8), len(shape.planes) + 1)[0, 1:]
    traced = (trace_coverage(plane.astype(np.float32)) for plane in planes)
    return [
        Piece(0, n, tuple(c + np.array([left, top]) for c in each))
        for n, each in enumerate(traced)
        if each
    ]


def corners_of_all(skin: Skin, poses: Sequence[Figure]) -> Points:
    """Two opposite corners of a box that holds `skin` in all `poses`, with a margin."""
    corners = np.vstack([piece_corners(skin.posed(pose)) for pose in poses])
    margin = _MARGIN * np.ptp(corners, axis=0).max()
    return np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin])


def drawn_frames(
    model: Model,
    skin: Skin,
    poses: Sequence[Figure],
    mirrored: bool,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Iterator[Upsampler]:
    """`skin` in each of `poses`, with its joints redrawn."""
    animator = Animator(model, rng)
    for pose in reporting(poses, progress):
        yield animator.redraw(PosedSkin.framed(model, skin, pose, mirrored))


def _starting_figure(model: Model, motion: Motion) -> Figure:
    names = model.card.name, str(model.card.recipe.get("from"))
    poses = next(filter(None, (bundled_poses(name, _CANVAS, _SHARE) for name in names)), {})
    if not poses:
        raise ShapeBMError(f"{model.card.name} has no starting poses, so give it a shape to move")
    return (poses.get(motion.starting_pose) or next(iter(poses.values()))).figure
