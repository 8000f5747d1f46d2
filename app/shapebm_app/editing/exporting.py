"""The silhouettes that a document yields. The window and the command line both export these."""

from collections.abc import Sequence

import numpy as np

from shapebm.artwork.silhouette import Silhouette
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.parts import Part
from shapebm.rigging.motion import Animator, Pose
from shapebm_app.editing.document import Document
from shapebm_app.editing.drawing import Drawing
from shapebm_app.editing.guiding import guide_of, measure_paint
from shapebm_app.editing.poses import starting_poses
from shapebm_app.editing.snapshot import Snapshot

CHAIN_FRAMES = 48
MOVE_FRAMES = 16

_RESTING_FRAMES = 3  # at either end of a move


def on_show(document: Document) -> Snapshot:
    snapshot = document.snapshot()
    if snapshot is None:
        raise ShapeBMError("the document has no shape yet")
    return snapshot


def silhouette_of(snapshot: Snapshot, name: str, parts: Sequence[Part]) -> Silhouette:
    paint = snapshot.paint.unpacked()
    return Silhouette.on_canvas(name, snapshot.shape.planes, snapshot.frame, paint, parts)


def posed(model: Model, source: str, name: str, rng: np.random.Generator) -> Document:
    """A new document that shows one of the model's starting poses."""
    drawing = Drawing(Document.blank(model, source), model)
    poses = starting_poses(drawing.document)
    if name not in poses:
        known = ", ".join(poses) or "none"
        raise ShapeBMError(f"{source} has no pose {name!r}; its poses are: {known}")
    drawing.start_from(poses[name], name)
    drawing.document.shape = Animator(model, rng).still(drawing.guide())
    return drawing.document


def chain_frames(
    document: Document, model: Model, rng: np.random.Generator, frames: int = CHAIN_FRAMES
) -> list[Silhouette]:
    """The main chain, let go from the shape on show, under the document's paint and sticks."""
    guide = guide_of(document, measure_paint(document), model)
    motion = Animator(model, rng).wander(
        on_show(document).shape, guide, document.temperature, frames
    )
    return [
        Silhouette.on_canvas(
            f"frame {number}", planes, document.frame, document.clamps, model.parts
        )
        for number, planes in enumerate(motion, start=1)
    ]


def move_frames(
    stops: Sequence[Snapshot], model: Model, rng: np.random.Generator, frames: int = MOVE_FRAMES
) -> list[Silhouette]:
    """A move through `stops`, with `frames` steps from each to the next."""
    if len(stops) < 2:
        raise ShapeBMError("a move needs at least two poses")
    height, width = np.max([stop.paint.size for stop in stops], axis=0).tolist()
    poses = [Pose(s.shape, s.frame, s.figure, s.steering.evidence(model)) for s in stops]
    motion = Animator(model, rng).move(poses, frames)
    return [
        Silhouette.on_canvas(f"frame {number}", planes, frame, (height, width), model.parts)
        for number, (planes, frame) in enumerate(motion, start=1)
    ]


def there_and_back(frames: Sequence[Silhouette]) -> list[Silhouette]:
    """Frames for a loop without a jump."""
    first, *inner, last = frames
    return [*[first] * _RESTING_FRAMES, *inner, *[last] * _RESTING_FRAMES, *reversed(inner)]
