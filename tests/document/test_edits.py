"""One way to change a document, and fields that are declared once."""

from dataclasses import dataclass, fields, replace
from typing import Annotated

import numpy as np
import pytest

from shapebm.canvas.frame import FREE, ON
from shapebm.rigging.figure import Figure
from shapebm_app.document import document as document_module
from shapebm_app.document import edits, files
from shapebm_app.document.document import Document, Pin
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.edits import Edit, Reaction
from shapebm_app.document.fields import FLAG, Declaration, declarations
from shapebm_app.document.layer import Layer
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.tools import CanvasPoint, Tool
from tests.figures import still_shape
from tests.repair.making import horse

HERE, THERE = CanvasPoint(100, 100), CanvasPoint(140, 120)


@pytest.fixture
def drawing(horses):
    return Drawing(Document.blank(horses, "horses"))


@pytest.fixture
def on_mask(horses):
    mask = SourceMask(horse(), title="horse")
    document = Document.blank(horses, "horses")
    return Drawing(document.updated(mask=mask, clamps=mask.clamps(), frame_is_chosen=True))


def test_an_edit_returns_what_it_changed(drawing):
    stroke = drawing.apply(edits.paint(drawing.layer, Tool.ON_BRUSH, HERE, THERE, 9))
    assert (stroke.fields, stroke.conditions, stroke.in_history) == ({"clamps"}, True, True)
    assert (drawing.layer.clamps[stroke.painted] == ON).sum() == (drawing.layer.clamps == ON).sum()
    posed = drawing.apply(
        edits.set_figure(drawing.layer, "Pose", Figure().with_path([HERE, THERE]))
    )
    assert (posed.fields, posed.painted) == ({"figure", "frame"}, None)
    pinned = drawing.apply(edits.pin(drawing.document, still_shape(np.eye(32, dtype=np.uint8))))
    assert (pinned.fields, pinned.conditions) == ({"pins"}, False)
    assert not drawing.apply(edits.REMOVE_INK)
    assert drawing.history.undo_name == "Pin"


def test_a_slider_marks_the_document_modified_and_undo_leaves_it(drawing):
    drawing.apply(edits.adjust(temperature=1.2))
    assert (drawing.history.modified, drawing.history.undo_name) == (True, None)
    drawing.apply(edits.set_clamp_only(True))
    drawing.apply(edits.adjust(temperature=0.5))
    drawing.undo()
    assert (drawing.layer.clamp_only, drawing.layer.temperature) == (False, 0.5)


@pytest.mark.parametrize("label", ["Free Stroke", "Free Rectangle", "Radieren"])
def test_chains_on_a_mask_restart_for_what_an_edit_does_and_not_for_its_label(on_mask, label):
    def reaction(edit):
        changes = on_mask.apply(edit._replace(name=label))
        return on_mask.end_stroke().reaction if edit.in_stroke else changes.reaction

    layer = on_mask.layer
    assert reaction(edits.paint(layer, Tool.FREE_BRUSH, HERE, THERE, 9)) is Reaction.RESTART
    assert reaction(edits.paint(layer, Tool.ON_BRUSH, HERE, THERE, 9)) is Reaction.FOLLOW
    assert reaction(edits.free_rectangle(layer, HERE, THERE)) is Reaction.RESTART
    assert reaction(edits.set_clamp_only(True)) is Reaction.FOLLOW


def test_freeing_paint_off_a_mask_does_not_restart_the_chains(drawing):
    drawing.apply(edits.paint(drawing.layer, Tool.ON_BRUSH, HERE, THERE, 9))
    changes = drawing.apply(edits.free_rectangle(drawing.layer, HERE, THERE))
    assert (changes.fields, changes.reaction) == ({"clamps"}, Reaction.FOLLOW)


def test_edits_reach_the_active_layer_alone_and_undo_finds_theirs(horses):
    drawing = Drawing(Document(tuple(Layer.blank(horses, "horses") for _ in range(2))))
    drawing.apply(edits.paint(drawing.layer, Tool.ON_BRUSH, HERE, THERE, 9))
    drawing.apply(Edit("Choose Layer", {"active": 1}))
    drawing.apply(edits.set_clamp_only(True))

    def state():
        return [(layer.has_paint, layer.clamp_only) for layer in drawing.document.layers]

    assert state() == [(True, False), (False, True)]
    assert drawing.conditioning().paint.max() == 0
    for _ in range(3):
        drawing.undo()
    assert (state(), drawing.document.active) == ([(False, False)] * 2, 0)
    assert drawing.layer.clamps.min() == FREE


def test_every_field_is_declared():
    assert [field.name for field in fields(Layer)] == [*declarations(Layer), "identity"]
    assert [field.name for field in fields(Document)] == list(declarations(Document))


def test_undo_pins_and_files_pick_up_a_new_field(horses, tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Inked(Layer):
        is_inked: Annotated[bool, Declaration(FLAG, pinned=True)] = False

    files.save_document(Document.blank(horses, "horses"), tmp_path / "earlier")
    for module in files, document_module:
        monkeypatch.setattr(module, "Layer", Inked)
    layer = replace(Inked.blank(horses, "horses"), shape=still_shape(np.eye(32, dtype=np.uint8)))
    drawing = Drawing(Document((layer,)))
    drawing.apply(Edit("Ink", {"is_inked": True}))
    files.save_document(drawing.document.updated(pins=(Pin.of(drawing.layer),)), tmp_path / "later")
    drawing.undo()
    assert not drawing.layer.is_inked

    later = files.load_document(tmp_path / "later")
    assert later.layer.is_inked
    drawing.apply(edits.return_to_pin(drawing.layer, later.pins[0]))
    assert drawing.layer.is_inked
    assert not files.load_document(tmp_path / "earlier").layer.is_inked
