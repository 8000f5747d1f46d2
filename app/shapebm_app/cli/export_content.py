"""Read the sources of `shapebm export`, and build the pictures or animation to write."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.animation import api
from shapebm.animation.clips import Clip, Recipe
from shapebm.animation.motions import USUAL_FRAMES, motions_named
from shapebm.arrays import Labels
from shapebm.artwork.plan import Content, Member, pages_series
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.timing import FOR_EVER, USUAL_FRAME_MS, Timing, read_animation
from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import log_report
from shapebm.masks.entries import ReadReport
from shapebm.masks.inputs import NamedMask, read_input_masks
from shapebm.model import Model
from shapebm.parts import ONE_PART
from shapebm.progress import no_progress
from shapebm.rigging.skin import piece_corners
from shapebm.storage.model_file import load_model
from shapebm_app.document import animations, exporting, timeline
from shapebm_app.document.document import Document
from shapebm_app.document.edits.skeletons import plans_of, prepared_for_motions
from shapebm_app.document.layers.artwork import to_artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.storage.files import DEFAULT_MODEL, SUFFIX, open_document

_FRAME_NAME = "frame"


class Item(NamedTuple):
    """A picture to write, and what it came from."""

    member: Member
    silhouette: Silhouette
    layer: Layer | None = None  # None for a mask
    document: Document | None = None  # None for a mask or a pin
    mask: Labels | None = None
    animation: Timing | None = None  # the timing of the animated file that this is a frame of
    duration_ms: float = USUAL_FRAME_MS

    @property
    def has_keys(self) -> bool:
        return self.document is not None and bool(timeline.takes_of(self.document))


def read_items(
    source: Path, output: Path, model: str | None, pins: bool, invert: bool | None
) -> tuple[list[Item], list[Path]]:
    """Return the shapes in `source`, and the input files, which the export must not overwrite."""
    if source.suffix.lower() == SUFFIX:
        document = open_document(source).document
        items = _pin_items(document, source) if pins else [_document_item(document, source.stem)]
        return items, exporting.document_inputs(document, source, output)
    if pins:
        raise ShapeBMError(f"{source} is not a document, so it has no pins")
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


def pose_item(
    name: str, model_source: str | None, rng: np.random.Generator, draws_new_shape: bool
) -> Item:
    """Return the model's starting pose `name`, with its stored shape or a newly sampled one."""
    source = model_source or DEFAULT_MODEL
    document = animations.posed_document(load_model(source), source, name, rng, draws_new_shape)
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
    """Return the items without adding an animation. Frames of animated files keep their timing."""
    pictures, members = [item.silhouette for item in items], [item.member for item in items]
    content, first = Content.of_pictures(pictures, members), items[0].animation
    timings = [item.animation for item in items if item.animation]
    if first and all(item.animation is first for item in items):
        return replace(content, timing=first)
    # Several animated files are joined into one animation. They stay separate pictures in a folder,
    # to keep their sizes, and in a sheet with still pictures, to keep their names.
    if timings and not in_folder and (is_animated_file or len(timings) == len(items)):
        counts = {each.plays for each in timings}
        plays = counts.pop() if len(counts) == 1 else FOR_EVER
        frame_ms = tuple(item.duration_ms for item in items)
        return replace(content, timing=Timing(plays=plays, frame_ms=frame_ms))
    return content


def of_timeline(items: list[Item], frames: int | None) -> Content:
    """Return the animation for `--animate timeline`: all the clips of one document."""
    if len(items) != 1 or (document := items[0].document) is None:
        raise ShapeBMError("--animate timeline takes one document")
    if frames:
        raise ShapeBMError("a timeline has its own number of frames, so leave out --frames")
    return exporting.clips_content(document, _FRAME_NAME, timeline.require_takes(document))


def of_chain(items: list[Item], frames: int | None, rng: np.random.Generator) -> Content:
    """Return the animation for `--animate chain`: a Gibbs chain that starts at one shape."""
    layers = _layers_with_model(items)
    if len(items) > 1 or items[0].document is None:
        raise ShapeBMError("--animate chain takes the shape of one document, or one pose")
    return exporting.chain_content(layers[0], _FRAME_NAME, rng, frames or animations.CHAIN_STEPS)


def of_move(items: list[Item], frames: int | None, goes_back: bool) -> Content:
    """Return the animation for `--animate move`, which uses the items as key frames."""
    steps = frames or animations.MOVE_STEPS
    move = animations.move_through(_layers_with_model(items), steps, goes_back)
    content = exporting.clips_content(move, _FRAME_NAME, timeline.takes_of(move))
    return replace(content, timing=Timing(plays=FOR_EVER if goes_back else 1))


def _layers_with_model(items: list[Item]) -> list[Layer]:
    layers = [item.layer for item in items if item.layer]
    if len(layers) < len(items):
        raise ShapeBMError("--animate takes documents and poses, not masks")
    if layers[0].model is None:
        raise ShapeBMError(f"--animate needs the model {layers[0].model_reference.source}")
    return layers


class MotionChoices(NamedTuple):
    """The command-line options that apply to every motion. None keeps a clip's own value."""

    frames: int | None
    speed: float | None
    exaggeration: float | None
    travels: bool
    pales_far_limbs: bool
    max_frame_rate: float

    def recipe(self, base: Recipe) -> Recipe:
        """Return `base`, with its values replaced by the options that were given."""
        return base._replace(
            frames=self.frames or base.frames,
            speed=self.speed or base.speed,
            exaggeration=self.exaggeration or base.exaggeration,
        )

    def applied_to(self, clip: Clip) -> Clip:
        rate = min(clip.frame_rate, self.max_frame_rate)
        return replace(clip, frame_rate=rate, travels=clip.travels or self.travels)


def of_motions(
    items: list[Item],
    names: list[str],
    source: str | None,
    choices: MotionChoices,
    rng: np.random.Generator,
) -> Content:
    """Return a clip for each motion in `names`.

    The clips move the one shape in `items`. If `items` is empty, the model named by `source` draws
    a shape.
    """
    if len(items) > 1:
        raise ShapeBMError(f"--motion animates one shape, but {len(items)} were given")
    if items and (document := items[0].document):
        return _motions_of_document(document, names, choices)

    model = load_model(source or DEFAULT_MODEL)
    rig, motions = api.creature_for(model, names, items[0].mask if items else None, rng)
    _refuse_repeats([motion.name for motion in motions])
    recipes = [choices.recipe(Recipe(motion, USUAL_FRAMES)) for motion in motions]
    clips = [choices.applied_to(Clip.of_motion(recipe, rig, rig.pose)) for recipe in recipes]
    timing = timeline.timing_of([timeline.Take(clip, clip.frame_count) for clip in clips])
    corners = [piece_corners(rig.in_pose(key.figure).pieces) for clip in clips for key in clip.keys]
    bounds = np.percentile(np.vstack(corners), [0, 100], axis=0)
    blank_frame = Silhouette("", (1, 1), ()).cropped(bounds)
    draw = partial(api.frames_of, model, rig, clips, choices.pales_far_limbs)
    return Content(exporting.clip_members(_FRAME_NAME, timing), blank_frame, draw, timing)


def _motions_of_document(document: Document, names: list[str], choices: MotionChoices) -> Content:
    """Animate the active layer. Each name is one of the layer's clips, or otherwise a motion."""
    own = {clip.name: clip for clip in document.clips if clip.keys}
    new = [name for name in names if name not in own]
    layer = to_artwork(document.layer)
    motions = dict(zip(new, motions_named(new, plans_of(layer)), strict=True))
    wanted = [motions[name].name if name in motions else name for name in names]
    _refuse_repeats(wanted)
    for name, title in zip(names, wanted, strict=True):
        recipe = Recipe(motions[name], USUAL_FRAMES) if name in motions else own[name].recipe
        if recipe is None and (choices.frames or choices.speed or choices.exaggeration):
            raise ShapeBMError(
                f"the clip {name!r} has keys of its own, so leave out --frames, --speed and "
                "--exaggeration"
            )
        if recipe and (name in motions or choices.recipe(recipe) != recipe):
            layer = prepared_for_motions(layer, recipe.motion.plan)
            assert layer.rig
            make_clip = own[name].made_from if name in own else Clip.of_motion
            new_clip = make_clip(choices.recipe(recipe), layer.rig, layer.rest)
            other_clips = [clip for clip in layer.clips if clip.name != title]
            layer = replace(layer, clips=(*other_clips, new_clip))
    by_name = {clip.name: clip for clip in layer.clips}
    clips = tuple(choices.applied_to(by_name[title]) for title in wanted)
    pales = layer.pales_far_limbs or choices.pales_far_limbs
    layer = replace(layer, clips=clips, active_clip=0, pales_far_limbs=pales)
    # Other layers' keys are spread over these frames.
    takes = [timeline.Take(clip, clip.frame_count) for clip in clips]
    return exporting.clips_content(document.with_layer(layer), _FRAME_NAME, takes)


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ShapeBMError(f"--motion {repeated[0]} is given twice")
