"""The edits of whole layers: adding, ordering, naming and transforming them, and the canvas."""

from dataclasses import replace
from itertools import count

import numpy as np

from shapebm.canvas.frame import FREE, fit_frame, frame_for
from shapebm.errors import ShapeBMError
from shapebm.masks.limits import check_pixels
from shapebm.model import Model
from shapebm.rigging.animator import Animator
from shapebm.rigging.skeleton import separate_figures
from shapebm_app.document.document import MAX_LAYERS, Document, Pin
from shapebm_app.document.drawing import conditioning_of, paint_coverage
from shapebm_app.document.edits import Edit, Reaction, Refit, replace_layer
from shapebm_app.document.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.rendering import corners_of
from shapebm_app.document.transforms import Similarity, transformed

MIN_CANVAS_SIDE = 32
_COLOURS = ("#b4552d", "#2f6f9f", "#4f8a4b", "#8a5a9e", "#b08a1e", "#2e8b86", "#a8436a")
_NUDGE = 0.04  # of the canvas, by which a copy is set aside


def select_layer(document: Document, number: int) -> Edit:
    """An object that has never been selected gets its frame, and its chains start."""
    if (layer := document.layers[number]).mask and not layer.shape and layer is not document.layer:
        return Edit("", {"active": number}, refit=Refit.YES, reaction=Reaction.RESTART)
    return Edit("", {"active": number}, reaction=Reaction.HOLD)


def add_layer(document: Document, model: Model, source: str) -> Edit:
    """Put a new shape above the active one."""
    blank = Layer.blank(model, source, document.layer.canvas, document.layer.room)
    edit = insert_layer(document, "Add Layer", replace(blank, colour=_unused_colour(document)))
    return edit._replace(reaction=Reaction.RESTART)


def duplicate_layer(document: Document) -> Edit:
    return paste_layer(document, document.layer)._replace(name="Duplicate Layer")


def paste_layer(document: Document, layer: Layer) -> Edit:
    """Add a copy of `layer`, which may come from a canvas of another size."""
    if layer.mask:
        raise ShapeBMError("a mask cannot be copied as a layer; give it a skeleton first")
    if document.layer.mask:
        raise ShapeBMError("a drawing cannot be added to a picture's masks")
    canvas = document.layer.canvas
    scale = min(1, *np.divide(canvas, layer.canvas))
    shift = complex(*(np.subtract(canvas, scale * np.array(layer.canvas))[::-1] / 2))
    taken = {(each.frame.left, each.frame.top) for each in document.layers}
    steps = (round(n * _NUDGE * canvas[1]) for n in count())
    step = next(n for n in steps if (layer.frame.left + n, layer.frame.top) not in taken)
    copy = transformed(layer, Similarity(scale, shift + step), canvas)
    colour = _unused_colour(document) if layer.colour in _used(document) else layer.colour
    return insert_layer(document, "Paste Layer", replace(copy, identity=object(), colour=colour))


def delete_layer(document: Document) -> Edit:
    if len(document.layers) == 1:
        raise ShapeBMError("a document needs at least one layer")
    layers = tuple(each for each in document.layers if each is not document.layer)
    values = {"layers": layers, "active": max(document.active - 1, 0)}
    return Edit("Delete Layer", values, reaction=Reaction.HOLD)


def move_layer(document: Document, number: int, place: int) -> Edit:
    """Put a layer at another `place`, counting from the back."""
    layers = list(document.layers)
    layers.insert(min(max(place, 0), len(layers) - 1), layers.pop(number))
    return Edit("Reorder Layers", {"layers": tuple(layers), "active": layers.index(document.layer)})


def describe_layer(document: Document, number: int, **values: str | bool) -> Edit:
    """Set the `name`, the `colour` or `is_visible` of any layer."""
    names = {"name": "Rename Layer", "colour": "Layer Colour", "is_visible": "Show or Hide Layer"}
    layers = list(document.layers)
    if any(getattr(layers[number], key) != value for key, value in values.items()):
        layers[number] = replace(layers[number], **values)  # type: ignore[arg-type]
    return Edit(names[next(iter(values))], {"layers": tuple(layers)})


def split_figures(document: Document, rng: np.random.Generator) -> Edit:
    """Give each separate stick figure of the active layer a layer, and a shape, of its own."""
    layer = document.layer
    if len(figures := separate_figures(layer.figure)) < 2 or (model := layer.model) is None:
        raise ShapeBMError("this layer does not have several separate stick figures")
    _check_room(document, len(figures) - 1)
    animator, made = Animator(model, rng), list[Layer]()
    for number, figure in enumerate(figures):
        frame = frame_for(model, fit_frame(model.sticks, figure.segments, layer.canvas))
        # Each mark goes with the figure in whose frame it lies.
        left, top, right, bottom = frame.corners.clip(min=0).astype(int).ravel()
        clamps = np.full_like(layer.clamps, FREE)
        clamps[top:bottom, left:right] = layer.clamps[top:bottom, left:right]
        gaps = [
            [np.abs(each.points - s.points[0][:2]).sum(axis=1).min() for each in figures]
            for s in layer.ink
        ]
        ink = tuple(s for s, row in zip(layer.ink, gaps, strict=True) if np.argmin(row) == number)
        own = replace(layer, figure=figure, frame=frame, clamps=clamps, ink=ink, base=None, keys=())
        shape = animator.sample_shape(conditioning_of(own, paint_coverage(own)))
        colour = (
            _COLOURS[(len(document.layers) + number - 2) % len(_COLOURS)] if made else layer.colour
        )
        made.append(replace(own, shape=shape, identity=object(), colour=colour, name=""))
    layers = *document.layers[: document.active], *made, *document.layers[document.active + 1 :]
    return Edit("Split Figures", {"layers": layers}, reaction=Reaction.HOLD)


def transform_layer(
    document: Document, name: str, change: Similarity, with_keys: bool = True
) -> Edit:
    _refuse_masks(document.layer)
    edit = replace_layer(document, name, transformed(document.layer, change, None, with_keys))
    return edit._replace(refit=Refit.YES, reaction=Reaction.FOLLOW) if change.turns else edit


def about_middle(document: Document, name: str, factor: complex = 1, flips: bool = False) -> Edit:
    """Scale, turn or mirror the active layer where it stands."""
    middle = np.rint(corners_of(document.layer).mean(axis=0))
    return transform_layer(document, name, Similarity.about(middle, factor, flips))


def resize_canvas(document: Document, canvas: tuple[int, int], scales: bool = False) -> Edit:
    """Set the canvas's height and width about its middle. If it `scales`, so do the shapes."""
    if not all(MIN_CANVAS_SIDE <= side <= MAX_CANVAS_SIDE for side in canvas):
        raise ShapeBMError(f"a side must be from {MIN_CANVAS_SIDE} to {MAX_CANVAS_SIDE:,} pixels")
    check_pixels(*canvas)
    old = np.array(document.layer.canvas)
    scale = float(min(canvas / old)) if scales else 1
    down, across = np.rint((canvas - scale * old) / 2)
    change = Similarity(scale, complex(across, down))
    values = vars(on_new_canvas(document, change, canvas))
    return Edit(
        "Canvas Size", {key: values[key] for key in ("layers", "pins")}, reaction=Reaction.HOLD
    )


def on_new_canvas(document: Document, change: Similarity, canvas: tuple[int, int]) -> Document:
    for layer in document.layers:
        _refuse_masks(layer)
    layers = tuple(transformed(layer, change, canvas) for layer in document.layers)
    pinned = (transformed(pin.applied_to(document.layer), change, canvas) for pin in document.pins)
    return replace(document, layers=layers, pins=tuple(map(Pin.of, pinned)))


def insert_layer(document: Document, name: str, layer: Layer, place: int | None = None) -> Edit:
    """By default it goes just above the active layer."""
    _check_room(document, 1)
    place = document.active + 1 if place is None else place
    layers = *document.layers[:place], layer, *document.layers[place:]
    return Edit(name, {"layers": layers, "active": place}, reaction=Reaction.HOLD)


def _check_room(document: Document, more: int) -> None:
    if len(document.layers) + more > MAX_LAYERS:
        raise ShapeBMError(f"a document holds up to {MAX_LAYERS} layers")


def _refuse_masks(layer: Layer) -> None:
    if layer.mask:
        raise ShapeBMError("a mask keeps its place in its picture; give it a skeleton to move it")


def _used(document: Document) -> list[str]:
    return [layer.colour for layer in document.layers]


def _unused_colour(document: Document) -> str:
    return min(_COLOURS, key=_used(document).count)
