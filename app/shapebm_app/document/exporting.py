"""The exportable contents of a document, shared by the window and the command line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapebm.artwork.plan import Content, Member, frame_members, shortened
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.timing import Timing
from shapebm.errors import ShapeBMError
from shapebm.progress import Progress
from shapebm.storage.files import is_file
from shapebm.storage.model_file import model_path
from shapebm_app import home
from shapebm_app.document import animations, timeline
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.photo import ReferencePhoto


def picture_content(document: Document, name: str) -> Content:
    """Return the document's visible layers as one picture."""
    return Content.of_pictures([document.scene(name)], [Member(Path(name))])


def layers_content(scene: Silhouette, name: str) -> Content:
    """Return a separate picture for each layer of `scene`, which must have several."""
    members = [
        Member(Path(home.safe_name(f"{number} {each.name}")), f"layers of {name}")
        for number, each in enumerate(scene.members, start=1)
    ]
    return Content.of_pictures(scene.members, members)


def numbered_content(layers: Sequence[Layer], name: str) -> Content:
    """Return a picture for each of `layers`, such as pins, named "`name` 1" and so on."""
    name = shortened(name)
    pictures = [
        replace(layer.silhouette, name=f"{name} {number}")
        for number, layer in enumerate(layers, start=1)
    ]
    members = [Member(Path(each.name), f"pins of {name}") for each in pictures]
    return Content.of_pictures(pictures, members)


def clips_content(document: Document, frame_name: str, clips: Sequence[timeline.Take]) -> Content:
    """Return the frames of `clips`, one clip after another."""
    timing = timeline.timing_of(clips)
    draw = partial(timeline.timeline_frames, document, clips)
    return Content(clip_members(frame_name, timing), document.layer.silhouette, draw, timing)


def clip_members(frame_name: str, timing: Timing) -> list[Member]:
    """Return a file name for each frame.

    With several clips, each name includes its clip's name, and each clip is numbered separately.
    All the frames form one series, so that a later export replaces them together.
    """
    if len(timing.tags) == 1:
        return frame_members(frame_name, timing.tags[0].frames)
    series = frame_members(frame_name, 1)[0].series
    return [
        member._replace(series=series)
        for tag in timing.tags
        for member in frame_members(home.safe_name(f"{frame_name}_{tag.name}"), tag.frames)
    ]


def chain_content(
    layer: Layer, frame_name: str, rng: np.random.Generator, steps: int = animations.CHAIN_STEPS
) -> Content:
    """Return the frames of a Gibbs chain that starts at the layer's shape."""

    def draw(progress: Progress) -> list[Silhouette]:
        return animations.chain_animation(layer, rng, steps, progress)

    return Content(frame_members(frame_name, steps), layer.silhouette, draw, Timing())


def document_inputs(document: Document, path: Path | None, output: Path) -> list[Path]:
    """Return the files that exporting `document` to `output` must not overwrite.

    `path` is the document's own file, if it has one.
    """
    files = [model_path(layer.model_reference.source) for layer in document.layers]
    files += [Path(each.source.path) for each in document.objects if each.source.path]
    if path:
        files.append(path)
    if document.photo and _is_file_of(document.photo, output):
        files.append(output)
    return files


def _is_file_of(photo: ReferencePhoto, path: Path) -> bool:
    """Return whether `photo` was read from `path`.

    A document stores a copy of its photo but not the path, so the pixels are compared.
    """
    try:
        return is_file(path) and ReferencePhoto.read(path).jpeg == photo.jpeg
    except ShapeBMError:
        return False
