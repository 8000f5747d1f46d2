import threading

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QInputDevice, QPainter, QPointingDevice, QTabletEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm_app.tasks.sampler_link import BUSY_UPDATE_SECONDS
from shapebm_app.ui.widgets.painting import draw_shape
from tests.figures import overlap
from tests.ui.driver import LEFT, MIDDLE, NO_BUTTON, RIGHT, pause, rgb, send_mouse

BACK = 17
NO_KEYS = Qt.KeyboardModifier.NoModifier


def paint_under(user, position):
    x, y = user.canvas.to_canvas(position)
    return user.clamps[int(y), int(x)]


def test_pulling_the_back_up_and_pushing_it_down(user):
    start = user.shape
    back = start[:, BACK].argmax()
    # Through the window system, so that the event finds the canvas by itself.
    dab = user.canvas.viewport().mapTo(user.window, user.at(back - 3, BACK).toPoint())
    QTest.mouseClick(user.window.windowHandle(), LEFT, pos=dab)
    user.wait_updates(30)
    assert user.shape[back - 3 : back + 2, BACK].all()
    free = user.editor.drawing.conditioning().evidence.pixels.allowed[0].all(axis=0)
    assert (user.shape != start)[free].sum() >= 5

    user.press("Del")
    user.drag(user.at(back, BACK - 3), user.at(back, BACK + 3), button=RIGHT)
    user.settle()
    assert not user.shape[back : back + 2, BACK].any()
    assert user.shape[back + 2 :, BACK].any()


def test_every_streamed_update_obeys_the_paint_while_the_button_is_still_down(user):
    theme, seen = user.window.toolbox.theme, set()
    user.press("C")
    user.drag(user.at(1, 28), user.at(3, 30), release=False)
    request = user.editor.newest_request
    for _ in range(12):
        assert user.colour_at(2, 29) == theme.ink
        update = user.editor.last_update
        if update.request >= request:
            assert update.shapes.state.pixels[:, 2, 29].all()
            seen.add(update.serial)
        user.let_pass(BUSY_UPDATE_SECONDS)
    assert len(seen) >= 10


def test_paint_is_drawn_even_while_the_sampler_is_stalled(live_user):
    user = live_user
    user.drag(user.at(2, 2), release=False)
    user.catch_up()
    release, redraws = threading.Event(), []
    user.editor.sampler.call(lambda chains: release.wait(60))
    try:
        pause(200)
        user.canvas.painted.connect(lambda: redraws.append(user.editor.is_streaming))
        send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, user.at(9, 9), NO_BUTTON, LEFT)
        pause(50)
        assert redraws == [True]
    finally:
        release.set()


@pytest.mark.parametrize(
    ("keys", "button", "paint"),
    [
        (["E", "B"], LEFT, ON),
        ([], RIGHT, OFF),
        (["Shift+B"], LEFT, OFF),
        (["X"], LEFT, OFF),
        (["X"], RIGHT, ON),
        (["X", "X"], LEFT, ON),
    ],
)
def test_keys_and_buttons_choose_the_brush(user, keys, button, paint):
    user.press(*keys)
    user.drag(user.at(5, 5), button=button)
    assert paint_under(user, user.at(5, 5)) == paint
    theme = user.window.toolbox.theme
    assert user.colour_at(5, 5) == (theme.on if paint == ON else theme.off)
    user.press("E")
    user.drag(user.at(5, 5))
    assert not user.editor.layer.has_paint


def test_a_fast_stroke_leaves_no_gap(user):
    user.press(*"[" * 20)
    user.drag(user.at(1, 1), user.at(30, 20), user.at(-5, 25))
    pieces = ndimage.label(user.clamps == ON, np.ones((3, 3)))
    assert pieces[1] == 1
    assert 1000 < (user.clamps == ON).sum() < 2000


def test_the_cursor_shows_the_brushes_true_size(user):
    user.press("P", "]", "]", "Ctrl+=")
    user.catch_up()
    plain, centre = user.screen(), user.at(16, 16)
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, centre, NO_BUTTON, NO_BUTTON)
    ring = np.argwhere((user.screen() != plain).any(axis=2))
    user.drag(centre)
    scale = user.canvas.canvas_to_view().m11()
    dab = scale * np.ptp(np.argwhere(user.clamps == ON), axis=0)
    assert np.ptp(ring, axis=0) == pytest.approx(dab, abs=4)
    assert dab == pytest.approx([72 * scale] * 2, abs=2)


def test_a_locked_region_stays_through_a_shuffle_until_it_is_freed(user):
    before = user.shape
    user.press("L")
    user.drag(user.at(-1, -1), user.at(32, 15.4))
    user.catch_up()
    locked = user.shape[:, :16]
    assert overlap(locked, before[:, :16]) > 0.9
    # Half a horse says much about the other half, so a shuffle may well find the same one again.
    for _ in range(10):
        user.press("S")
        user.settle()
        np.testing.assert_array_equal(user.shape[:, :16], locked)
        if changed := (user.shape != before)[:, 16:].sum() > 10:
            break
    assert changed
    user.press("R")
    user.drag(user.at(32, 20), user.at(-1, -1))
    assert not user.editor.layer.has_paint


def test_escape_cancels_a_rectangle(user):
    user.press("L")
    user.drag(user.at(2, 2), user.at(9, 9), release=False)
    QTest.keyClick(user.canvas, Qt.Key.Key_Escape)
    send_mouse(
        user.canvas.viewport(), QEvent.Type.MouseButtonRelease, user.at(9, 9), LEFT, NO_BUTTON
    )
    assert not user.editor.layer.has_paint


def test_a_stroke_ends_if_its_release_was_lost(user):
    user.drag(user.at(2, 2), release=False)
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, user.at(20, 20), NO_BUTTON, NO_BUTTON)
    assert paint_under(user, user.at(20, 20)) == FREE


def test_the_pixel_grid_paints_whole_model_pixels(user):
    user.press("5", *"[" * 20)
    user.drag(user.at(3.4, 27.6))
    assert np.argwhere(
        ~user.editor.drawing.conditioning().evidence.pixels.allowed[0, OFF]
    ).tolist() == [[3, 28]]


def test_a_pen_paints_and_its_eraser_frees(user):
    def draw_with(end):
        pen = QPointingDevice(
            "pen", 1, QInputDevice.DeviceType.Stylus, end, QInputDevice.Capability.Position, 1, 3
        )
        for kind, position, button, buttons in [
            (QEvent.Type.TabletPress, user.at(3, 3), LEFT, LEFT),
            (QEvent.Type.TabletMove, user.at(3, 12), NO_BUTTON, LEFT),
            (QEvent.Type.TabletRelease, user.at(3, 12), LEFT, NO_BUTTON),
        ]:
            event = QTabletEvent(
                kind, pen, position, position, 1, 0, 0, 0, 0, 0, NO_KEYS, button, buttons
            )
            QApplication.sendEvent(user.canvas.viewport(), event)
            assert event.isAccepted()

    draw_with(QPointingDevice.PointerType.Pen)
    assert paint_under(user, user.at(3, 8)) == ON
    draw_with(QPointingDevice.PointerType.Eraser)
    assert not user.editor.layer.has_paint


def test_zooming_keeps_the_point_under_the_pointer_and_panning_follows_it(user):
    fitted, point = user.at(0, 0), user.at(8, 8)
    wheel = QWheelEvent(
        point,
        point,
        QPoint(),
        QPoint(0, 360),
        NO_BUTTON,
        NO_KEYS,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(user.canvas.viewport(), wheel)
    assert (user.at(8, 8) - point).manhattanLength() < 0.5
    assert (point - user.at(0, 0)).x() == pytest.approx((point - fitted).x() * 1.25**3, rel=0.01)

    shift = QPointF(40, -25)
    user.drag(point, point + shift, button=MIDDLE)
    QTest.keyPress(user.canvas, Qt.Key.Key_Space)
    user.drag(point, point + shift)
    QTest.keyRelease(user.canvas, Qt.Key.Key_Space)
    assert (user.at(8, 8) - point - 2 * shift).manhattanLength() < 0.5
    assert not user.editor.layer.has_paint

    user.drag(user.at(8, 8))
    assert user.colour_at(8, 8) == user.window.toolbox.theme.on
    user.press("Ctrl+0")
    assert (user.at(0, 0) - fitted).manhattanLength() < 0.5


@pytest.mark.parametrize("zoom", [0.4, 1, 3])
def test_paint_that_was_drawn_piece_by_piece_looks_as_if_drawn_whole(paused_user, zoom):
    user = paused_user
    user.canvas.zoom(zoom)
    for keys, row in ("B", 14), ("Shift+B", 16), ("E", 17), ("Ctrl+Z", 18):
        user.press(keys)
        for column in range(12, 20, 2):
            user.drag(user.at(row, column), user.at(row + 1, column + 1))
            user.screen()
    user.catch_up()
    piecewise = user.screen()
    user.canvas._paint_cache.invalidate(None)
    assert np.abs(piecewise.astype(int) - user.screen()).max() <= 8
    assert user.colour_at(14, 12) == user.window.toolbox.theme.on


def test_the_live_outline_is_the_exact_one_to_half_a_pixel(paused_user):
    picture, images = paused_user.canvas.picture(), []
    for is_live in False, True:
        image = picture.image()
        image.fill(Qt.GlobalColor.white)
        with QPainter(image) as painter:
            draw_shape(painter, picture.shapes.planes, picture.frame, "#000000", (), is_live)
        images.append(rgb(image)[..., 0] < 128)
    exact, live = images
    assert (ndimage.binary_erosion(exact) <= live).all()
    assert (live <= ndimage.binary_dilation(exact, np.ones((3, 3)))).all()
