import json
from itertools import cycle

import numpy as np
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction, QColor
from PySide6.QtTest import QTest

from shapebm_app.ui.services.settings import Settings, settings_path
from shapebm_app.ui.services.theme import DARK, LIGHT
from shapebm_app.ui.services.toolbox import CanvasView, Workspace
from tests.figures import overlap
from tests.ui.driver import LEFT, NO_BUTTON, RIGHT, pause, rgb, send_mouse

BOTH_CLOCKS = pytest.mark.parametrize("whose", ["user", "live_user"])


def test_the_seed_decides_what_a_window_on_a_manual_clock_shows(open_window):
    def shown(dawdle):
        user = open_window()
        user.settle()
        user.drag(user.at(4, 14), user.at(4, 20))
        user.settle()
        pause(dawdle)
        user.press("S", "T")
        user.click((200, 200), (500, 300))
        user.settle()
        return user.shape, user.sampling.chain.probabilities

    np.testing.assert_equal(shown(dawdle=0), shown(dawdle=200))


def test_it_opens_on_a_large_horse_with_eight_different_alternatives(user):
    ink = np.argwhere((user.screen() == QColor(LIGHT.ink).getRgb()[:3]).all(axis=2))
    height, width = np.ptp(ink, axis=0)
    assert height > 0.65 * user.canvas.height()
    assert width / height == pytest.approx(user.editor.model.card.aspect_ratio, rel=0.15)
    user.alternatives()
    thumbnails = user.window.alternatives.thumbnails
    assert len({rgb(thumbnail.grab().toImage()).tobytes() for thumbnail in thumbnails}) == 8


def test_undo_and_redo_restore_the_paint_and_the_shape_on_show(user):
    def on_show():
        return user.paint, user.shape, user.chain

    steps = [on_show()]
    for row, button in (4, LEFT), (12, RIGHT):
        user.drag(user.at(row, 14), user.at(row, 17), user.at(row, 20), button=button)
        user.settle()
        steps.append(on_show())
    for keys, step in ("Ctrl+Z", 1), ("Ctrl+Z", 0), ("Ctrl+Shift+Z", 1), ("Ctrl+Shift+Z", 2):
        user.press(keys)
        for _ in "at once", "and while frames stream":
            np.testing.assert_equal(on_show(), steps[step])
            user.wait_updates(5)
    assert not user.window.commands.redo.isEnabled()


def test_undo_in_the_middle_of_a_burst_drops_the_updates_on_their_way(live_user):
    user = live_user
    before, shown, path = user.chain, [], [user.at(2, 5), user.at(2, 28)]
    user.drag(*path, release=False)
    user.wait_updates(3)
    assert (user.chain != before).any()
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseButtonRelease, path[-1], LEFT, NO_BUTTON)
    user.editor.undo()
    user.sampling.update_arrived.connect(lambda: shown.append(user.chain))
    user.settle()
    assert {(shape == before).all() for shape in shown} == {True}


def test_clicking_an_alternative_adopts_it(user):
    before, offered = user.shape, user.alternatives()[5].labels != 0
    thumbnail = user.window.alternatives.thumbnails[5]
    QTest.mouseClick(thumbnail, LEFT)
    np.testing.assert_array_equal(user.shape, offered)
    assert overlap(thumbnail.layer.labels != 0, offered) < 0.95
    user.press("Ctrl+Z")
    np.testing.assert_array_equal(user.shape, before)


def test_shuffle_gives_another_shape_under_the_same_paint(user):
    user.drag(user.at(12, 15))
    user.settle()
    before, paint = user.shape, user.paint.copy()
    user.press("S")
    assert overlap(user.shape, before) < 0.9
    np.testing.assert_array_equal(user.paint, paint)


@BOTH_CLOCKS
def test_a_hidden_window_does_not_sample(request, whose):
    user = request.getfixturevalue(whose)
    user.sampling.link.set_may_rest(False)  # or resting chains would pass this too
    user.window.hide()
    user.window.controls.temperature.setValue(20)
    user.catch_up()
    sweeps = user.sampling.link.chain_sweeps
    user.let_pass(0.3)
    assert user.sampling.link.chain_sweeps == sweeps
    user.window.show()
    user.wait_updates(2)


def test_each_view_shows_what_it_is_named_for(user):
    held, frame, pictures = user.chain, user.sampling.shape.frame, {}
    user.window.toolbox.set_workspace(Workspace.INSPECT)
    user.press(".", ".")
    chain = user.window.chain_player.conditioned.chain
    centres = (np.arange(32) + 0.5) / 32
    rows, columns = frame.top + frame.height * centres, frame.left + frame.width * centres
    places = np.ix_(rows.astype(int), columns[:: -1 if frame.mirrored else 1].astype(int))
    for key, view in enumerate(CanvasView, start=1):
        user.press(str(key))
        assert user.window.controls.view.currentText() == view.title
        user.wait_until(lambda: user.window.scheduler.is_idle)
        if view is CanvasView.UNCERTAINTY:
            mean = user.canvas.picture.uncertainty.mean[1]
        red = rgb(user.canvas.picture.image())[..., 0][places]
        pictures[view] = (255 - red) / (255 - QColor(LIGHT.ink).red())

    probability = chain.pixel_probabilities()[0, 1]
    np.testing.assert_array_equal(pictures[CanvasView.RAW], chain.pixels[0])
    np.testing.assert_array_equal(pictures[CanvasView.GRID], chain.pixels[0])
    np.testing.assert_allclose(pictures[CanvasView.PROBABILITY], probability, atol=0.01)
    assert overlap(pictures[CanvasView.SHAPE] > 0.5, held) > 0.93
    assert (
        np.corrcoef(pictures[CanvasView.UNCERTAINTY].ravel(), (mean * (1 - mean)).ravel())[0, 1]
        < -0.9
    )


def test_a_higher_temperature_loosens_the_chain(user):
    doubt = []
    user.window.toolbox.set_workspace(Workspace.INSPECT)
    for ticks in (
        user.window.controls.temperature.minimum(),
        user.window.controls.temperature.maximum(),
    ):
        user.window.controls.temperature.setValue(ticks)
        user.settle()
        user.press(".")
        doubt.append(
            user.window.chain_player.conditioned.chain.pixel_probabilities().min(axis=1).mean()
        )
    assert doubt[1] > 2 * doubt[0]


def test_the_status_bar_names_the_back_end_and_counts(live_user):
    user, status = live_user, live_user.window.status

    def counts_while_painting():
        user.drag(user.at(10, 10), user.at(10, 20), button=next(buttons), release=False)
        user.wait_updates(3)
        return not status.frame_rate.text().startswith("0")

    buttons = cycle([LEFT, RIGHT])
    user.wait_until(counts_while_painting)
    assert (status.device.text(), status.backend.text()) == ("CPU", "Numba kernel")
    assert status.sweep_rate.text().endswith("0 sweeps/s")
    assert not status.sweep_rate.text().startswith("0")


def test_every_shortcut_is_in_a_menu_and_none_is_taken_twice(user):
    def listed(menu):
        for action in menu.actions():
            yield from listed(action.menu()) if action.menu() else [action]

    with_keys = [action for action in user.window.findChildren(QAction) if action.shortcuts()]
    keys = [action.shortcut().toString() for action in with_keys]
    assert set(with_keys) <= set(listed(user.window.menuBar()))
    assert [key for key in set(keys) if keys.count(key) > 1] == []
    assert set(keys) >= set("BXE[]")


def test_icons_arrive_and_follow_the_theme(user):
    def icon():
        return rgb(window.commands.undo.icon().pixmap(24).toImage())

    window = user.window
    on_light = icon()
    window.set_theme("dark")
    assert icon().mean() > on_light.mean() > 0


def test_the_hint_and_the_theme_are_remembered(open_window):
    first = open_window()
    assert first.window.hint.isVisible()
    QTest.mouseClick(first.window.hint.button, LEFT)
    first.window.set_theme("dark")
    assert first.window.close()
    second = open_window()
    assert not second.window.hint.isVisible()
    assert second.colour_at(0, 31) == DARK.paper
    second.press("F1")
    assert second.window.hint.isVisible()


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ('{"format": "shapebm-settings", "version": 1, "theme": "dark"}', Settings("dark")),
        ('{"format": "shapebm-settings", "version": 1, "theme": 3}', Settings()),
        ("[nonsense", Settings()),
    ],
)
def test_stored_settings(stored, expected):
    settings_path().parent.mkdir()
    settings_path().write_text(stored)
    assert Settings.load() == expected


def test_a_later_releases_settings_are_not_overwritten():
    later = {"format": "shapebm-settings", "version": 2, "theme": "sepia"}
    settings_path().parent.mkdir()
    settings_path().write_text(json.dumps(later))
    Settings().save()
    assert json.loads(settings_path().read_text()) == later


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_paint_can_be_told_apart_by_lightness_alone(theme):
    def luminance(colour):
        return (
            np.dot(np.array(QColor(colour).getRgbF()[:3]) ** 2.2, [0.2126, 0.7152, 0.0722]) + 0.05
        )

    for pair in (theme.on, theme.off), (theme.on, theme.ink), (theme.off, theme.paper):
        darker, lighter = sorted(map(luminance, pair))
        assert lighter / darker > 1.5


@pytest.mark.slow
def test_choosing_rename_twice_keeps_the_field_without_a_warning(user, qtlog):
    for _ in range(2):
        user.window.layers.rename()
    names = user.window.layer_panel.list
    assert names.state() == names.State.EditingState
    assert not [record for record in qtlog.records if "editing failed" in record.message]
