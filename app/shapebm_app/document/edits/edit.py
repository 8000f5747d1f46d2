"""The form of every change to a document."""

from dataclasses import replace
from typing import Any, NamedTuple

from shapebm_app.document.document import Document
from shapebm_app.document.growing import with_room_for_redraw
from shapebm_app.document.layers.redraw import Redraw, Solver


class Edit(NamedTuple):
    """One undo step. If it changes nothing and redraws nothing, it leaves none."""

    name: str  # for the Undo menu; without one, it adds no step
    document: Document
    redraw: Redraw | None = None  # whose result completes the active layer
    in_stroke: bool = False  # whether it shares its step with the others of the same drag
    guesses_model: bool = False  # undo takes back a guess, though not a model that the user chose


def set_values(document: Document, /, name: str, **values: Any) -> Edit:
    """Set fields of the active layer."""
    return Edit(name, document.updated(**values))


def set_document_values(document: Document, /, name: str, **values: Any) -> Edit:
    return Edit(name, replace(document, **values))


def completed(edit: Edit, solver: Solver, seed: int = 0) -> Document:
    """The document after `edit` and its redraw, for callers that can wait."""
    document, redraw = with_room_for_redraw(edit.document, edit.redraw)
    if redraw is None:
        return document
    redraw = replace(redraw, request=replace(redraw.request, seed=seed))
    return document.with_layer(document.layer.taking(redraw.answer(solver)))
