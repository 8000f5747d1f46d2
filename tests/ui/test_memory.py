"""Closed documents and replaced models are freed."""

import gc
import weakref
from itertools import cycle, islice

import pytest
from PIL import Image
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from shapebm.model import Model
from shapebm_app.document.history import History
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.storage.files import new_document, save_document
from shapebm_app.ui.inspector import subject
from shapebm_app.ui.services.toolbox import Workspace
from tests.repair.making import horse

SUBJECTS = "people", "creatures-bbp", "horses"


@pytest.fixture
def made(monkeypatch):
    """Weak references to every model, history and layer that is made from now on."""
    references = []

    def watch(kind):
        def construct(self, *arguments, construct=kind.__init__, **keywords):
            construct(self, *arguments, **keywords)
            references.append(weakref.ref(self))

        monkeypatch.setattr(kind, "__init__", construct)

    for kind in Model, History, Artwork, MaskObject:
        watch(kind)
    return references


def survivors(references):
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    return [each for reference in references if (each := reference()) is not None]


def switches(user, folder):
    """Ways to change the model or the document. Each takes the name of a model."""
    window = user.window
    Image.fromarray(255 * horse()).save(folder / "mask.png")

    def of_a_blank_document(name):
        user.press("Ctrl+N")
        window.files.use_model(name)

    def of_a_drawn_document(name):
        user.stroke((400, 150), (500, 130))
        window.files.use_model(name)

    def in_the_library(name):
        def choose(dialog):
            for row in range(dialog.list.count()):
                dialog.list.setCurrentRow(row)
                if dialog.chosen.name == name:
                    break
            dialog.use.click()

        user.answering(lambda: (user.press("Ctrl+L"), user.finish_tasks()), choose)

    def by_opening_a_document(name):
        save_document(new_document(name).document.updated(detail=False), folder / "a.shapebm")
        window.files.open(folder / "a.shapebm")

    def by_opening_a_mask(name):
        window.repair.open(folder / "mask.png")
        window.files.use_model(name)

    return [
        of_a_blank_document,
        of_a_drawn_document,
        in_the_library,
        by_opening_a_document,
        by_opening_a_mask,
    ]


def switch_many_times(user, folder, count):
    """With the inspector open, on another of its views each time."""
    window = user.window
    pane = window.inspecting.dock.panes[0]
    steps = zip(cycle(switches(user, folder)), cycle(SUBJECTS), cycle(range(pane.tabs.count())))
    for switch, name, tab in islice(steps, count):
        switch(name)
        window.commands.workspaces[Workspace.INSPECT].trigger()
        pane.tabs.setCurrentIndex(tab)
        user.finish_drawing()
        user.wait_until(lambda: not window.tasks.active)
        user.editor.mark_saved()
        assert pane.inspection.subject.model is user.editor.model


@pytest.mark.slow
def test_only_the_open_document_and_its_model_outlive_many_switches(
    made, user, tmp_path, monkeypatch
):
    monkeypatch.setattr(subject, "_SAMPLES", 8)
    switch_many_times(user, tmp_path, 6)
    user.press("Ctrl+1")
    user.window.files.open(tmp_path / "a.shapebm")
    user.finish_drawing()
    user.wait_until(lambda: not user.window.tasks.active)
    editor = user.editor
    strays = [
        type(each).__name__
        for each in survivors(made)
        if each is not editor.model
        and each is not editor.history
        and getattr(each, "identity", None) is not editor.layer.identity
    ]
    assert strays == []
