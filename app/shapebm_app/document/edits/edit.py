"""`Edit`, which describes every change to a document."""

from dataclasses import replace
from typing import Any, NamedTuple

from shapebm_app.document.document import Document
from shapebm_app.document.growing import with_room_for_redraw
from shapebm_app.document.layers.redraw import Redraw, Solver


class Edit(NamedTuple):
    """One undo step. An edit that changes nothing and has no redraw adds no step."""

    name: str  # for the Undo menu; an edit with an empty name adds no step
    document: Document
    redraw: Redraw | None = None  # background work whose result is applied to the active layer
    in_stroke: bool = False  # whether all edits of the same drag share one undo step
    # whether the model was chosen automatically, so that undo restores the previous model
    guesses_model: bool = False


def set_values(document: Document, /, name: str, **values: Any) -> Edit:
    """Set fields of the active layer."""
    return Edit(name, document.updated(**values))


def set_document_values(document: Document, /, name: str, **values: Any) -> Edit:
    return Edit(name, replace(document, **values))


def completed(edit: Edit, solver: Solver, seed: int = 0) -> Document:
    """Run the redraw of `edit` on this thread, and return the resulting document."""
    document, redraw = with_room_for_redraw(edit.document, edit.redraw)
    if redraw is None:
        return document
    redraw = replace(redraw, request=replace(redraw.request, seed=seed))
    return document.with_layer(document.layer.taking(redraw.answer(solver)))
