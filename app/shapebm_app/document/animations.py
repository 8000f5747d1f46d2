"""Build posed shapes and animations for export. Nothing here needs a window."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapebm.animation.clips import Clip, Playback
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.request import GridShape
from shapebm.editing.streaming import Stream
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.rigging.animator import Animator
from shapebm_app.document.document import Document
from shapebm_app.document.edits import sticks
from shapebm_app.document.edits.arranging import fitted_to_canvas
from shapebm_app.document.edits.drawing import whole_redraw
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.edits.keys import keys_for
from shapebm_app.document.layers.artwork import Artwork, to_artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Solver

CHAIN_STEPS = 48
MOVE_STEPS = 16


def posed_document(
    model: Model, source: str, name: str, rng: np.random.Generator, is_new: bool = True
) -> Document:
    """Return a new document with the model's starting pose `name`.

    If `is_new`, the model draws a new shape for the pose, instead of using the stored one.
    """
    layer = Artwork.blank(model, source)
    poses = layer.starting_poses()
    if name not in poses:
        known = ", ".join(poses) or "none"
        raise ShapeBMError(f"{source} has no pose {name!r}; its poses are: {known}")
    edit = sticks.start_from_pose(Document((layer,)), poses[name], name, is_new)
    return completed(edit, Solver(model), seed=int(rng.integers(2**32)))


def chain_animation(
    layer: Layer,
    rng: np.random.Generator,
    steps: int = CHAIN_STEPS,
    progress: Progress = no_progress,
) -> list[Silhouette]:
    """Return `steps` frames of a Gibbs chain that starts at the layer's shape.

    The chain is conditioned on the layer's paint and sticks.
    """
    model, layer = layer.require_model(), to_artwork(layer)
    solver, stream = Solver(model), Stream(model)
    stream.follow(whole_redraw(layer).request)
    conditioning = stream.conditioning()
    chain = Animator(model, rng).wander(stream.present(), conditioning, layer.temperature, steps)
    pictures = []
    for number, planes in enumerate(chain, start=1):
        # Every frame has the same seed, so that the details change only where the chain does.
        answer = whole_redraw(layer, GridShape(planes, stream.frame)).answer(solver)
        pictures.append(replace(layer.taking(answer).silhouette, name=f"frame {number}"))
        progress(number, steps)
    return pictures


def move_through(stops: Sequence[Layer], steps: int, goes_back: bool) -> Document:
    """Return a document whose one clip has a key for each of `stops`, `steps` frames apart."""
    if len(stops) < 2:
        raise ShapeBMError("a move needs at least two poses")
    canvas = max(stop.canvas[0] for stop in stops), max(stop.canvas[1] for stop in stops)
    shapes = [fitted_to_canvas(to_artwork(stop), canvas) for stop in stops]
    first = replace(shapes[0].without_clips(), is_visible=True).rigged()
    playback = Playback.BACK_AND_FORTH if goes_back else Playback.ONCE
    clip = Clip(keys=tuple(keys_for(first, shapes)), in_betweens=steps - 1, playback=playback)
    return Document((first.with_clip(clip),))
