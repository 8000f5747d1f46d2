"""The one chain that the canvas and the Machine view show in Inspect, and its exports."""

import runpy
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

import shapebm
from shapebm.inspection.layer_panels import StateColours
from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.inspector import subject
from shapebm_app.ui.services.theme import LIGHT
from shapebm_app.ui.services.toolbox import CanvasView, Workspace
from tests.figures import overlap
from tests.ui.driver import RIGHT, rgb
from tests.ui.inspecting import export, loaded, pick, point

COLOURS = StateColours()


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr(subject, "_SAMPLES", 8)


def machine_of(user):
    user.press("Ctrl+4")
    return loaded(user, user.window.inspecting.dock.panes[0]).machine


def having(colour, panel):
    return panel.colours == QColor(colour).rgba()


def canvas_pixels(user):
    """The colour in the middle of each of the model's pixels."""
    frame, (height, width) = user.sampling.shape.frame, user.editor.model.size
    rows = frame.top + frame.height * (np.arange(height) + 0.5) / height
    columns = frame.left + frame.width * (np.arange(width) + 0.5) / width
    places = np.ix_(rows.astype(int), columns[:: -1 if frame.mirrored else 1].astype(int))
    return rgb(user.canvas.picture.image())[places]


def test_half_sweeps_draw_the_layers_in_turn_and_the_canvas_shows_them(user):
    view, shape = machine_of(user), user.shape
    user.press(",")
    for drawn, formula in ([1], "p(h\u00b9"), ([0, 2], "p(v"):
        before = view.chain.now.state
        user.press(".")
        for layer, panel in enumerate(view.panels):
            changed = (before.layers[layer] != view.chain.now.state.layers[layer]).ravel()
            assert changed.any() == (layer in drawn)
            lit = having(COLOURS.turned_on, panel) | having(COLOURS.turned_off, panel)
            np.testing.assert_array_equal(lit, changed)
        np.testing.assert_array_equal(canvas_pixels(user)[..., 0] < 128, view.chain.pixels[0])
        assert f"{LIGHT.highlight}'>{formula}" in view.conditionals.text()
    assert view.counter.text().startswith("Sweep 1.0")
    np.testing.assert_array_equal(user.shape, shape)
    user.press("Ctrl+1")
    assert (user.window.toolbox.view, user.window.chain_bar.isVisible()) == (
        CanvasView.SHAPE,
        False,
    )


@pytest.mark.parametrize(("name", "class_name"), [("horses", None), ("creatures-bbp", "fish")])
def test_a_seed_gives_the_trace_of_the_library(open_window, name, class_name):
    user, model = open_window(new_document(name)), shapebm.load_model(name)
    view = machine_of(user)
    if class_name:
        pick(user.window.constraints.classes, class_name)
        model = model.given_class(class_name)
    user.window.chain_bar.seed.setValue(7)
    user.press(*"......")
    chains = shapebm.Chains(model, 1, temperature=0.8, seed=7)
    expected = [chains.energy()[0], *(chains.half_step().energy()[0] for _ in range(6))]
    assert view.trace.getData()[1].tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("keys", [",..", ".."])
def test_steps_right_after_a_stroke_are_not_discarded(user, keys):
    view = machine_of(user)
    user.drag(user.at(4, 14), user.at(4, 28))
    user.press(*keys)
    moment = view.chain.now
    user.finish_drawing()
    user.let_pass(0.5)
    assert (view.chain.now is moment, moment.sweeps) == (True, 1)


def test_inspect_can_open_before_a_stroke_has_its_result(user):
    user.drag(user.at(4, 14), user.at(4, 28))
    user.window.toolbox.set_workspace(Workspace.INSPECT)
    user.settle()
    assert overlap(user.window.chain_player.conditioned.chain.pixels[0], user.chain) == 1


def test_paint_clamps_a_running_chain_and_is_marked(user):
    view = machine_of(user)
    user.press(",", ".", ".")
    user.drag(user.at(4, 14), user.at(4, 28))
    user.drag(user.at(14, 10), user.at(14, 20), button=RIGHT)
    user.settle()
    assert view.chain.sweeps == 1
    user.press(".", ".")
    may_be_off, may_be_on = view.chain.evidence.pixels.allowed[0]
    for clamped, colour, state in (~may_be_off, LIGHT.on, 1), (~may_be_on, LIGHT.off, 0):
        assert clamped.sum() > 10
        assert (view.chain.pixels[0, clamped] == state).all()
        np.testing.assert_array_equal(having(colour, view.panels[0]), clamped.ravel())
        assert np.abs(canvas_pixels(user)[clamped] - QColor(colour).getRgb()[:3]).max() < 3
    user.press("S")
    user.settle()
    assert (view.chain.sweeps, overlap(view.chain.pixels[0], user.chain)) == (0, 1)


def test_a_clamped_layer_stays_and_a_forced_unit_is_marked(user):
    view = machine_of(user)
    view.inspection.choose_unit(700)
    user.window.inspecting.dock.panes[0].unit.force[True].click()
    view.holds[2].click()
    top = view.chain.top
    user.press(",", *"......")
    np.testing.assert_array_equal(view.chain.top, top)
    np.testing.assert_array_equal(having(LIGHT.on, view.panels[2]), top[0])
    assert np.flatnonzero(having(LIGHT.on, view.panels[1])).tolist() == [700]
    view.holds[2].click()
    user.press(*"....")
    assert (view.chain.top != top).any()


def test_the_machine_explains_what_is_pointed_at_and_its_shape_can_be_kept(user):
    view = machine_of(user)
    user.press(",", *"." * 30)
    point(view.panels[1], 1700)
    assert "h1_1700" in view.reading.text()
    point(view.panels[0], 32 * 3 + 2)
    assert "Pixel 2, 3" in view.reading.text()
    assert len(view.filters.tiles) == 6
    watched = view.chain.pixel_probabilities()[0, 1] > 0.5
    assert overlap(user.chain, watched) < 0.8
    user.window.commands.chain.keep.trigger()
    user.settle()
    assert overlap(user.chain, watched) > 0.85


def test_one_play_button_drives_the_chains_of_two_models(user):
    first, dock = machine_of(user), user.window.inspecting.dock
    dock.side_by_side.click()
    pick(dock.panes[1].source, "fish")
    second = loaded(user, dock.panes[1]).machine
    user.window.chain_bar.speed.setValue(6)
    user.press(",", "P")
    user.wait_until(lambda: first.chain.sweeps > 1)
    assert (second.chain.sweeps, second.chain.model.card.name) == (first.chain.sweeps, "fish")
    user.press("Ctrl+1")
    assert not user.window.chain_player.is_playing
    assert not user.window.commands.chain.play.isEnabled()


@pytest.mark.slow
@pytest.mark.parametrize("leaving", ["Esc", "F5", "Ctrl+1"])
def test_a_presentation_is_large_and_gives_the_window_back(user, leaving):
    view, window = machine_of(user), user.window
    user.press(",", ".")
    type_height = view.conditionals.fontMetrics().height()
    user.press("F5", ".")
    assert (window.isFullScreen(), window.controls.isVisible()) == (True, False)
    assert view.conditionals.fontMetrics().height() > 1.3 * type_height
    assert view.chain.sweeps == 1
    QTest.keyClick(user.canvas, Qt.Key.Key_Escape) if leaving == "Esc" else user.press(leaving)
    assert (window.isFullScreen(), window.controls.isVisible()) == (False, True)
    assert view.conditionals.fontMetrics().height() == type_height
    assert window.toolbox.workspace is not Workspace.INSPECT or view.chain.sweeps == 1


def test_a_floating_inspector_keeps_its_chain_until_the_window_shuts_down(user):
    view, player = machine_of(user), user.window.chain_player
    user.window.inspecting.dock.setFloating(True)
    user.window.toolbox.set_workspace(Workspace.DRAW)
    assert (view.conditioned is player.conditioned, user.window.chain_bar.isVisible()) == (
        True,
        True,
    )
    user.window.inspecting.close()
    assert (view.conditioned, player.is_active) == (None, False)


@pytest.mark.slow
def test_a_chain_exports_as_a_strip_a_gif_and_a_script(open_window, horses, tmp_path, capsys):
    shapebm.save_model(horses, tmp_path / "mine.safetensors")
    user = open_window(new_document(str(tmp_path / "mine.safetensors")))
    view, pane = machine_of(user), user.window.inspecting.dock.panes[0]
    user.press(",", ".")
    user.drag(user.at(4, 14), user.at(4, 28))
    user.press(".", ".", ".")
    strip = ElementTree.parse(export(user, pane, "A Strip of Sweeps as SVG", tmp_path / "a.svg"))
    assert {"Sweep 0", "Sweep 1", "Sweep 2", "clamped on"} <= set(strip.getroot().itertext())
    assert Image.open(export(user, pane, "The Chain as GIF", tmp_path / "a.gif")).n_frames == 5
    script = export(user, pane, "The Chain as Python", tmp_path / "chain.py")
    assert str(tmp_path) not in script.read_text(encoding="utf-8")
    chains = runpy.run_path(str(script))["chains"]
    np.testing.assert_array_equal(chains.pixels, view.chain.pixels)
    np.testing.assert_array_equal(chains.hidden, view.chain.hidden)
