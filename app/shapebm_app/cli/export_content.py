"""What `shapebm export` exports: the shapes that it reads, and their animations."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.artwork.plan import Content, Member, frame_members, pages_series
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.timing import FOR_EVER, USUAL_FRAME_MS, Timing, read_animation
from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import log_report
from shapebm.masks.entries import ReadReport
from shapebm.masks.inputs import NamedMask, read_input_masks
from shapebm.model import Model
from shapebm.parts import ONE_PART
from shapebm.progress import Progress, no_progress
from shapebm.rigging import api
from shapebm.rigging.motions import Motion, motion_named
from shapebm.storage.model_file import load_model
from shapebm_app.document import animations, exporting, timeline
from shapebm_app.document.document import Document, Playback
from shapebm_app.document.edits import keys
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.storage.files import DEFAULT_MODEL, SUFFIX, open_document

_FRAME_NAME = "frame"


class Item(NamedTuple):
    """A picture to write, and what it came from."""

    member: Member
    silhouette: Silhouette
    layer: Layer | None = None  # None for a mask
    document: Document | None = None  # None for a pin too
    mask: Labels | None = None
    animation: Timing | None = None  # of the file in which it is a frame
    duration_ms: float = USUAL_FRAME_MS

    @property
    def has_keys(self) -> bool:
        return self.document is not None and timeline.frame_count(self.document) > 0


def read_items(
    source: Path, output: Path, model: str | None, pins: bool, invert: bool | None
) -> tuple[list[Item], list[Path]]:
    """The shapes in `source`, and the files that they come from, which `output` must not be."""
    if source.suffix.lower() == SUFFIX:
        document = open_document(source).document
        items = _pin_items(document, source) if pins else [_document_item(document, source.stem)]
        return items, exporting.document_inputs(document, source, output)
    if pins:
        raise ShapeBMError(f"{source} is no document, so it has no pins")
    loaded = load_model(model) if model else None
    items, inputs, report = [], [], ReadReport()
    for file, masks in groupby(read_input_masks(source), key=lambda mask: mask.file):
        pages = [_mask_item(mask, loaded, invert, report) for mask in masks]
        if len(pages) > 1 and (stored := read_animation(file)):
            frames = zip(pages[stored.first_frame :], stored.timing.frame_ms, strict=True)
            pages = [page._replace(animation=stored.timing, duration_ms=ms) for page, ms in frames]
        items += pages
        inputs += [file.path] if file.path else []
    log_report(report)
    return items, inputs


def pose_item(name: str, source: str | None, rng: np.random.Generator, is_new: bool) -> Item:
    source = source or DEFAULT_MODEL
    document = animations.posed_document(load_model(source), source, name, rng, is_new)
    return _document_item(document, name)


def _mask_item(
    read: NamedMask, model: Model | None, invert: bool | None, report: ReadReport
) -> Item:
    parts = model.parts if model else ONE_PART
    mask = read.part_map(parts) if len(parts) > 1 else read.shape(invert, report)
    name = read.stem.as_posix()
    drawn = Silhouette.of_model(name, mask, model) if model else Silhouette.of_mask(name, mask)
    series = "" if read.stem == read.file.stem else pages_series(read.file.stem)
    return Item(Member(read.stem, series), drawn, mask=mask)


def _document_item(document: Document, name: str) -> Item:
    return Item(Member(Path(name)), document.scene(name), document.layer, document)


def _pin_items(document: Document, path: Path) -> list[Item]:
    if not document.pins:
        raise ShapeBMError(f"{path} has no pins")
    content, layer = exporting.numbered_content(document.pins, path.stem), document.layer
    return [
        Item(member, picture, replace(pin, model=layer.model, parts=layer.parts))
        for member, picture, pin in zip(
            content.members, content.draw(no_progress), document.pins, strict=True
        )
    ]


def as_read(items: list[Item], is_animated_file: bool, in_folder: bool) -> Content:
    """The pictures themselves. The frames of animated files keep their timing."""
    pictures, members = [item.silhouette for item in items], [item.member for item in items]
    content, first = Content.of_pictures(pictures, members), items[0].animation
    timings = [item.animation for item in items if item.animation]
    if first and all(item.animation is first for item in items):
        return replace(content, timing=first)
    # Several files play in turn. In a folder each keeps its size, and among stills its name.
    if timings and not in_folder and (is_animated_file or len(timings) == len(items)):
        counts = {each.plays for each in timings}
        plays = counts.pop() if len(counts) == 1 else FOR_EVER
        frame_ms = tuple(item.duration_ms for item in items)
        return replace(content, timing=Timing(plays=plays, frame_ms=frame_ms))
    return content


def of_timeline(items: list[Item], frames: int | None, rng: np.random.Generator) -> Content:
    if len(items) != 1 or (document := items[0].document) is None:
        raise ShapeBMError("--animate timeline takes one document")
    if frames:
        raise ShapeBMError("a timeline has its own number of frames, so leave out --frames")
    return exporting.timeline_content(document, _FRAME_NAME, timeline.timing_of(document), rng)


def of_chain(items: list[Item], frames: int | None, rng: np.random.Generator) -> Content:
    layers = _layers_with_model(items)
    if len(items) > 1 or items[0].document is None:
        raise ShapeBMError("--animate chain takes the shape of one document, or one pose")
    return exporting.chain_content(layers[0], _FRAME_NAME, rng, frames or animations.CHAIN_STEPS)


def of_move(
    items: list[Item], frames: int | None, goes_back: bool, rng: np.random.Generator
) -> Content:
    steps = frames or animations.MOVE_STEPS
    move = animations.move_through(_layers_with_model(items), steps, goes_back)
    timing = Timing(plays=FOR_EVER if goes_back else 1)
    return exporting.timeline_content(move, _FRAME_NAME, timing, rng)


def _layers_with_model(items: list[Item]) -> list[Layer]:
    layers = [item.layer for item in items if item.layer]
    if len(layers) < len(items):
        raise ShapeBMError("--animate takes documents and poses, not masks")
    if layers[0].model is None:
        raise ShapeBMError(f"--animate needs the model {layers[0].model_reference.source}")
    return layers


def of_motion(
    items: list[Item],
    name: str,
    source: str | None,
    frames: int | None,
    max_frame_rate: float,
    rng: np.random.Generator,
) -> Content:
    """One loop of the shape in `items`, or if there is none of one that the model draws."""
    if len(items) > 1:
        raise ShapeBMError(f"--motion moves one shape, and these are {len(items)}")
    count = frames or keys.MOTION_KEYS

    def timing_of(motion: Motion) -> Timing:
        return Timing(min(count / motion.seconds, max_frame_rate), name=motion.name)

    if items and (document := items[0].document):
        motion = motion_named(name, document.layer.model, document.layer.figure)
        moved = keys.apply_motion(document, motion, count).document
        # Other layers' keys are spread over this loop.
        moved = replace(moved, in_betweens=0, playback=Playback.LOOP)
        return exporting.timeline_content(moved, _FRAME_NAME, timing_of(motion), rng, count)

    model = load_model(source or DEFAULT_MODEL)
    mask = items[0].mask if items else None
    skin, poses, mirrored = api.creature_in_motion(model, name, count, mask, rng)
    corners = api.corners_of_all(skin, poses)

    def draw(progress: Progress) -> list[Silhouette]:
        shapes = api.drawn_frames(model, skin, poses, mirrored, rng, progress)
        return [
            Silhouette.of_shape(f"frame {number}", shape, corners, model.parts)
            for number, shape in enumerate(shapes, start=1)
        ]

    like = Silhouette("", (1, 1), ()).cropped(corners)
    timing = timing_of(motion_named(name, model, skin.figure))
    return Content(frame_members(_FRAME_NAME, count), like, draw, timing)
