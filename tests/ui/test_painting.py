import threading

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QInputDevice, QPainter, QPointingDevice, QTabletEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.editing.similarity import Similarity
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.growing import on_new_canvas
from shapebm_app.tasks.sampler_link import BUSY_UPDATE_SECONDS
from shapebm_app.ui.widgets.painting import draw_shape
from tests.ui.artwork import on_show, top_of_back
from tests.ui.driver import LEFT, MIDDLE, NO_BUTTON, NO_KEYS, RIGHT, pause, rgb, send_mouse


@pytest.fixture
def painter(illustrator):
    """A window whose brushes only paint, which is quicker."""
    illustrator.window.toolbox.set_reach(0)
    return illustrator


def paint_under(user, position):
    x, y = user.canvas.to_canvas(position)
    return user.paint[int(y), int(x)]


def test_pulling_the_back_up_and_pushing_it_down(user):
    start = user.shape
    x, back = top_of_back(start)
    # Through the window system, so that the event finds the canvas by itself.
    dab = user.canvas.viewport().mapTo(user.window, user.on_canvas((x, back - 35))[0].toPoint())
    QTest.mouseClick(user.window.windowHandle(), LEFT, pos=dab)
    assert user.shape[back - 50 : back + 30, x].all()
    assert (user.shape != start)[user.paint == FREE].sum() > 500

    user.press("Ctrl+Z")
    user.stroke((x - 70, back), (x + 70, back), button=RIGHT)
    assert not user.shape[: back + 20, x].any()
    assert user.shape[back + 20 :, x].any()


def test_every_streamed_update_obeys_the_paint_while_the_button_is_still_down(illustrator):
    user, sampling, seen = illustrator, illustrator.sampling, set()
    user.drag(*user.on_canvas((370, 160), (370, 100)), release=False)
    request = sampling.newest_request
    user.catch_up()
    column, row = sampling.shape.frame.to_grid(np.array([370.0, 110]), (32, 32)).astype(int)
    for _ in range(12):
        assert on_show(user)[110, 370]
        update = sampling.last_update
        assert update.request >= request
        assert update.shapes.state.pixels[0, row, column]
        seen.add(update.serial)
        user.let_pass(BUSY_UPDATE_SECONDS)
    assert len(seen) >= 10


def test_paint_is_drawn_even_while_the_sampler_is_stalled(live_user):
    user = live_user
    user.drag(user.at(2, 2), release=False)
    user.catch_up()
    release, redraws = threading.Event(), []
    user.sampling.link.call(lambda chains: release.wait(60))
    try:
        pause(200)
        user.canvas.painted.connect(lambda: redraws.append(user.editor.is_streaming))
        send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, user.at(9, 9), NO_BUTTON, LEFT)
        pause(50)
        assert redraws == [True]
    finally:
        release.set()


def test_keys_and_buttons_choose_the_brush(painter):
    user, colours = painter, {}
    for keys, button, paint in [
        (["E", "B"], LEFT, ON),
        ([], RIGHT, OFF),
        (["Shift+B"], LEFT, OFF),
        (["X"], LEFT, OFF),
        (["X"], RIGHT, ON),
        (["X", "X"], LEFT, ON),
    ]:
        user.press("B", *keys)
        user.drag(user.at(2, 25), button=button)
        user.editor.finish()
        assert paint_under(user, user.at(2, 25)) == paint
        colours[paint] = QColor(user.colour_at(2, 25))
        user.press("Ctrl+Z")
    # Paint only tints the shape and the paper.
    assert colours[ON].red() > colours[ON].blue() < 100
    assert 200 < colours[OFF].red() < colours[OFF].blue()
    user.drag(user.at(2, 25))
    user.press("E")
    user.drag(user.at(2, 25))
    assert not user.editor.layer.paint


def test_a_fast_stroke_leaves_no_gap(painter):
    painter.press(*"[" * 20)
    painter.stroke((20, 20), (400, 450), (500, -100))
    assert ndimage.label(painter.paint == ON, np.ones((3, 3)))[1] == 1
    assert 880 < (painter.paint == ON).sum() < 1300


def test_the_cursor_shows_the_brushes_true_size(painter):
    user = painter
    user.press("]", "]", "Ctrl+=")
    plain, centre = user.screen(), user.at(16, 16)
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, centre, NO_BUTTON, NO_BUTTON)
    ring = np.argwhere((user.screen() != plain).any(axis=2))
    user.drag(centre)
    scale = user.canvas.canvas_to_view().m11()
    dab = scale * np.ptp(np.argwhere(user.paint == ON), axis=0)
    assert np.ptp(ring, axis=0) == pytest.approx(dab, abs=4)
    assert dab == pytest.approx([72 * scale] * 2, abs=2)


def test_escape_cancels_a_rectangle(illustrator):
    user = illustrator
    user.press("R")
    user.drag(user.at(2, 2), user.at(9, 9), release=False)
    QTest.keyClick(user.canvas, Qt.Key.Key_Escape)
    send_mouse(
        user.canvas.viewport(), QEvent.Type.MouseButtonRelease, user.at(9, 9), LEFT, NO_BUTTON
    )
    assert user.editor.history.undo_name is None


def test_a_stroke_ends_if_its_release_was_lost(painter):
    user = painter
    user.drag(user.at(2, 2), release=False)
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, user.at(20, 20), NO_BUTTON, NO_BUTTON)
    assert [paint_under(user, user.at(n, n)) for n in (2, 20)] == [ON, FREE]


def test_the_pixel_grid_paints_whole_model_pixels(painter):
    painter.press("5", *"[" * 20)
    frame = painter.sampling.shape.frame
    x, y = frame.to_canvas(np.array([28.1, 3.9]), (32, 32))
    painter.stroke((x, y))
    rows, columns = painter.editor.layer.paint.box
    corners = np.array([(columns.start, rows.start), (columns.stop, rows.stop)], float)
    on_grid = np.sort(frame.to_grid(corners, (32, 32)), axis=0)
    np.testing.assert_allclose(on_grid, [(28, 3), (29, 4)], atol=0.1)


def test_a_pen_paints_and_its_eraser_frees(painter):
    user = painter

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
    assert not user.editor.layer.paint


def test_zooming_keeps_the_point_under_the_pointer_and_panning_follows_it(painter):
    user = painter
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
    assert not user.editor.layer.paint

    user.drag(user.at(8, 8))
    assert paint_under(user, user.at(8, 8)) == ON
    user.press("Ctrl+0")
    assert (user.at(0, 0) - fitted).manhattanLength() < 0.5


@pytest.mark.parametrize("zoom", [0.4, 1, 3])
def test_a_stroke_that_was_shown_piece_by_piece_looks_as_if_drawn_whole(painter, zoom):
    user, screens = painter, []
    user.canvas.zoom(zoom)
    plain, path = user.screen(), [user.at(14 + n % 2, 12 + n) for n in range(8)]
    for looks_at_each_step in True, False:
        user.drag(path[0], release=False)
        for position in path[1:]:
            send_mouse(user.canvas.viewport(), QEvent.Type.MouseMove, position, NO_BUTTON, LEFT)
            if looks_at_each_step:
                user.screen()
        screens.append(user.screen().astype(int))
        QTest.keyClick(user.canvas, Qt.Key.Key_Escape)
    assert np.abs(screens[0] - screens[1]).max() <= 8
    x, y = path[2].toPoint().toTuple()
    assert (screens[0][y, x] != plain[y, x]).any()


def test_the_live_outline_is_the_exact_one_to_half_a_pixel(painter):
    shape, images = painter.sampling.shape, []
    for is_live in False, True:
        image = painter.canvas.picture.image()
        image.fill(Qt.GlobalColor.white)
        with QPainter(image) as own:
            draw_shape(own, shape.planes, shape.frame, "#000000", (), is_live)
        images.append(rgb(image)[..., 0] < 128)
    exact, live = images
    assert (ndimage.binary_erosion(exact) <= live).all()
    assert (live <= ndimage.binary_dilation(exact, np.ones((3, 3)))).all()


def test_a_stroke_is_dropped_if_the_canvas_changes_size_under_it(user):
    canvas = user.editor.layer.canvas
    larger = canvas[0] + 80, canvas[1] + 80
    user.editor.apply(lambda document: Edit("Grow", on_new_canvas(document, Similarity(), larger)))
    user.drag(user.at(4, 14), user.at(4, 28), release=False)
    user.editor.undo()
    user.drag(user.at(10, 14), user.at(10, 20))
    assert user.paint.shape == user.shape.shape == canvas
    assert user.editor.history.undo_name == "On Stroke"
