"""Starting poses and animations as documents and silhouettes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from shapebm.arrays import Floats
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.rigging.animator import Animator, Pose
from shapebm_app.document import edits
from shapebm_app.document.document import Document
from shapebm_app.document.drawing import Drawing, conditioning_of, paint_coverage
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import bare, shape_of_layer, silhouette_of

CHAIN_STEPS = 48
MOVE_STEPS = 16

_RESTING_STEPS = 3  # at either end of a move


def posed_document(model: Model, source: str, name: str, rng: np.random.Generator) -> Document:
    """A new document that shows one of the model's starting poses."""
    drawing = Drawing(Document.blank(model, source))
    poses = drawing.layer.starting_poses()
    if name not in poses:
        known = ", ".join(poses) or "none"
        raise ShapeBMError(f"{source} has no pose {name!r}; its poses are: {known}")
    drawing.apply(edits.start_from_pose(drawing.layer, poses[name], name))
    drawing.show(Animator(model, rng).sample_shape(drawing.conditioning()))
    return drawing.document


def chain_animation(
    layer: Layer,
    model: Model,
    rng: np.random.Generator,
    steps: int = CHAIN_STEPS,
    progress: Progress = no_progress,
) -> list[Silhouette]:
    """The main chain, let go from the shape on show, under the layer's paint and sticks."""
    asked = conditioning_of(layer, paint_coverage(layer))
    motion = Animator(model, rng).wander(shape_of_layer(layer), asked, layer.temperature, steps)
    return _animation(((planes, layer.frame) for planes in motion), layer, model, steps, progress)


def move_animation(
    stops: Iterable[Layer],
    model: Model,
    rng: np.random.Generator,
    steps: int = MOVE_STEPS,
    progress: Progress = no_progress,
) -> list[Silhouette]:
    """A move through `stops`, with `steps` from each to the next."""
    poses, height, width, first = [], 0, 0, None
    for stop in stops:
        first = first or stop
        hidden = stop.constraints.evidence(model)
        poses.append(Pose(shape_of_layer(stop), stop.frame, stop.figure, hidden))
        height, width = max(height, stop.clamps.shape[0]), max(width, stop.clamps.shape[1])
    if first is None or len(poses) < 2:
        raise ShapeBMError("a move needs at least two poses")
    motion, total = Animator(model, rng).move(poses, steps), 1 + steps * (len(poses) - 1)
    sheet = bare(replace(first, clamps=np.empty((height, width), np.uint8)))
    return _animation(motion, sheet, model, total, progress)


def animation_length(kind: str, steps: int | None, stops: int, loops: bool) -> int:
    """The pictures in a "chain" or a "move", which if it `loops` goes `there_and_back`."""
    if kind == "chain":
        return steps or CHAIN_STEPS
    count = 1 + (steps or MOVE_STEPS) * (stops - 1)
    return 2 * (count - 2 + _RESTING_STEPS) if loops else count


def there_and_back(move: Sequence[Silhouette]) -> list[Silhouette]:
    """`move` and then its reverse, which loop without a jump."""
    first, *inner, last = move
    return [*[first] * _RESTING_STEPS, *inner, *[last] * _RESTING_STEPS, *reversed(inner)]


def _animation(
    motion: Iterable[tuple[Floats, Frame]],
    layer: Layer,
    model: Model,
    total: int,
    progress: Progress,
) -> list[Silhouette]:
    pictures, layer = [], replace(layer, model=model, parts=model.parts)
    for number, (planes, frame) in enumerate(motion, start=1):
        pictures.append(silhouette_of(replace(layer, frame=frame), f"frame {number}", planes))
        progress(number, total)
    return pictures
