"""Edits as undo steps."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.editing.raster import Raster
from shapebm.editing.request import PLAIN_PAINT, Start
from shapebm_app.document import history as history_module
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging, drawing, sticks
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.history import History
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.redraw import Solver
from tests import exact

CANVAS = 40, 60


@pytest.fixture
def history(horses):
    return History(Document((Artwork.blank(horses, "horses", CANVAS),)))


def apply(history, make, *arguments):
    edit = make(history.document, *arguments)
    history.begin_step(edit.name)
    history.change(completed(edit, Solver(None)))


def bar(code, rows=np.s_[10:20]):
    pixels = np.full(CANVAS, FREE, np.uint8)
    pixels[rows, 10:50] = code
    return Raster.of(pixels, FREE)


def test_undo_and_redo_bring_back_the_shape_and_the_paint(history):
    def state():
        layer = history.document.layer
        return np.count_nonzero(layer.labels), np.count_nonzero(layer.paint.array != FREE)

    apply(history, drawing.paint, bar(ON), PLAIN_PAINT)
    apply(history, drawing.paint, bar(OFF, np.s_[15:25]), PLAIN_PAINT)
    assert (history.undo_name, history.redo_name) == ("Off Stroke", None)
    states = []
    for move in [history.undo] * 3 + [history.redo] * 3:
        move()
        states.append(state())
    expected = [(400, 400), (0, 0), (0, 0), (400, 400), (200, 600), (200, 600)]
    np.testing.assert_allclose(states, expected, atol=4)


def test_edits_that_change_nothing_give_back_the_same_document(history):
    document = history.document
    for edit in (
        drawing.paint(document, Raster(CANVAS, FREE), 1),
        drawing.free(document, Raster(CANVAS)),
        drawing.clear(document),
        drawing.choose_class(document, None),
        sticks.draw(document, "Draw", document.layer.figure, 1),
    ):
        assert edit.document is document
        assert edit.redraw is None


def test_freeing_removes_paint_and_redraws_just_there(history):
    apply(history, drawing.paint, bar(ON), PLAIN_PAINT)
    area = Raster.of(bar(ON, np.s_[15:25]).array == ON)
    edit = drawing.free(history.document, area)
    assert edit.document.layer.paint == bar(ON, np.s_[10:15])
    assert (edit.redraw.request.region, edit.redraw.request.start) == (area, Start.NOISE)


def test_a_document_is_unmodified_only_at_the_step_that_was_saved(history):
    apply(history, sticks.set_clamp_only, True)
    history.mark_saved()
    seen = []
    for move in history.undo, history.redo, history.undo, lambda: apply(history, drawing.pin):
        move()
        seen.append(history.modified)
    assert (seen, history.redo_name) == ([True, False, True, True], None)


def test_a_setting_marks_the_document_modified_and_undo_leaves_it(history):
    history.change(history.document.updated(temperature=1.2))
    assert (history.modified, history.undo_name) == (True, None)
    apply(history, sticks.set_clamp_only, True)
    history.change(history.document.updated(temperature=0.5))
    history.undo()
    assert (history.document.layer.clamp_only, history.document.layer.temperature) == (False, 0.5)


def test_undo_steps_do_not_keep_a_replaced_model(history, horses):
    model = exact.random_model(exact.TINY)
    history.change(history.document.updated(model=model))
    apply(history, sticks.set_clamp_only, True)
    apply(history, drawing.pin)
    history.undo()
    history.change(history.document.updated(model=horses))
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_edits_reach_the_active_layer_alone_and_undo_finds_theirs(history):
    def state():
        return [(bool(layer.paint), layer.clamp_only) for layer in history.document.layers]

    apply(history, arranging.add_layer)
    apply(history, sticks.set_clamp_only, True)
    history.change(replace(history.document, active=0))
    apply(history, drawing.paint, bar(ON), PLAIN_PAINT)
    assert state() == [(True, False), (False, True)]
    history.undo()
    history.undo()
    assert (state(), history.document.active) == ([(False, False)] * 2, 1)


def test_the_oldest_steps_are_forgotten(history, monkeypatch):
    monkeypatch.setattr(history_module, "MAX_STEPS", 2)
    history = History(history.document)
    for _ in range(3):
        apply(history, drawing.pin)
    for _ in range(3):
        history.undo()
    assert (len(history.document.pins), history.modified) == (1, True)
