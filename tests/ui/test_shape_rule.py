"""The random walk's rule that only an edited layer changes its shape finds planted faults."""

from dataclasses import replace

import pytest

from shapebm.editing.similarity import Similarity
from shapebm_app.document.edits import arranging
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.services.toolbox import Tool
from tests.ui.walk.effects import Effect
from tests.ui.walk.runner import Walk
from tests.ui.walk.shape_rule import ShapeRule
from tests.ui.walk.tally import Tally
from tests.ui.walk.user import User

pytestmark = pytest.mark.slow

CHANGED = "the shape of a layer that was not edited changed"


def nudged(document, number):
    """With one layer moved by a hundredth of a pixel, which would hardly show."""
    return document.with_layer(document.layers[number].transformed(Similarity(shift=0.01)), number)


@pytest.fixture
def problems():
    return []


@pytest.fixture
def window(open_window, animal):
    """It shows two layers, of which the upper one is active."""
    return open_window(OpenedDocument(arranging.duplicate_layer(animal).document)).window


@pytest.fixture
def rule(window, problems):
    return ShapeRule(window.editor, problems)


@pytest.fixture
def walker(window, rule):
    return User(window, rule, Tally())


def faults_in(problems):
    return [problem.partition(", after")[0] for problem in problems]


@pytest.mark.usefixtures("open_window")
def test_a_walk_finds_that_selecting_a_layer_changes_it(tmp_path, monkeypatch):
    def select_and_nudge(document, number):
        return Edit("Select", nudged(replace(document, active=number), number))

    monkeypatch.setattr(arranging, "select_layer", select_and_nudge)
    walk = Walk(tmp_path, seed=0)
    walk.take([], first=["add_layer", *["select_layer"] * 10])
    assert set(faults_in(walk.problems)) == {CHANGED}


def test_a_stroke_may_change_its_own_layer_and_no_other(walker, rule, problems, monkeypatch):
    editor, before = walker.editor, walker.editor.layer.coverage
    walker.take_tool(Tool.INK_PEN)
    walker.drag([(20, 20), (200, 200)])
    rule.check()
    assert editor.layer.coverage != before
    assert not problems

    change = editor.history.change
    monkeypatch.setattr(editor.history, "change", lambda new, **_: change(nudged(new, 0)))
    walker.drag([(20, 200), (200, 20)])
    rule.check()
    assert faults_in(problems) == [CHANGED]


def test_changing_the_view_may_not_change_even_the_active_layer(walker, window, rule, problems):
    window.toolbox.changed.connect(
        lambda: window.editor.apply(lambda document: Edit("Fault", nudged(document, 1)))
    )
    walker.choose("View > Probability")
    rule.check()
    assert problems == [f"{CHANGED}, after: View > Probability"]


@pytest.mark.parametrize("is_faulty", [False, True])
def test_a_growing_canvas_must_move_all_layers_alike(window, rule, problems, is_faulty):
    def grow(document):
        height, width = document.layer.canvas
        grown = arranging.resize_canvas(document, (height + 20, width + 20)).document
        return Edit("Grow", nudged(grown, 0) if is_faulty else grown)

    rule.allow("Play", Effect.GROWS)
    window.editor.apply(grow)
    rule.check()
    assert len(problems) == is_faulty


def test_only_an_action_that_opens_may_replace_the_document(window, rule, problems, animal):
    rule.allow("Save", Effect.NONE)
    window.editor.open(OpenedDocument(animal))
    rule.check()
    assert faults_in(problems) == ["the document was replaced"]
