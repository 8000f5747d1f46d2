import numpy as np
import pytest

from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing.exact import (
    close_holes,
    cut_area,
    difference,
    fill_area,
    lay_ink,
    polygon_area,
    remove_specks,
)
from shapebm.editing.patch import FULL
from shapebm.editing.raster import Raster
from tests.editing.geometry import CANVAS, circle, covering, rectangle

BODY = circle(60, 60, 45)


def patched(coverage, patch):
    pixels = coverage.array.copy()
    np.copyto(
        pixels[patch.box], np.rint(FULL * patch.coverage).astype(np.uint8), where=patch.changed
    )
    return Raster.of(pixels)


def assert_alike(one, other):
    np.testing.assert_allclose(one.array.astype(int), other.array.astype(int), atol=1)


@pytest.mark.parametrize(
    ("points", "area"),
    [
        ([(10, 10), (50, 50), (50, 10), (10, 50)], 800),
        ([*rectangle(10.5, 10, 30, 30)] * 2, 390),
        (rectangle(-50, -50, 10, 10), 100),
        (rectangle(-50, -50, -10, -10), 0),
        ([(1, 1), (5, 5), (9, 9)], 0),
        ([(3, 3)] * 4, 0),
        ([(1, 1), (9, 5)], 0),
    ],
    ids=["crossed", "twice around", "partly off", "off", "straight", "a click", "two points"],
)
def test_a_lasso_covers_what_it_encloses(points, area):
    covered = polygon_area(np.array(points, np.float64), CANVAS)
    assert covered.size == CANVAS
    assert covered.array.sum() / FULL == pytest.approx(area, abs=0.5)


def test_cutting_and_filling_one_area_leaves_no_seam():
    body, area = covering(BODY), covering(circle(60, 60, 20))
    assert fill_area(body, area) is None
    ring = patched(body, cut_area(body, area))
    assert_alike(ring, covering(BODY, circle(60, 60, 20)[::-1]))
    assert cut_area(ring, area) is None
    assert patched(ring, fill_area(ring, area)) == body
    assert not patched(area, cut_area(area, area))


def test_specks_go_and_a_second_object_stays_unless_it_is_selected():
    other, speck = circle(135, 30, 8), circle(130, 100, 2)
    shape = covering(BODY, other, speck)
    assert_alike(patched(shape, remove_specks(shape)), covering(BODY, other))
    selection = covering(rectangle(120, 10, 150, 100))  # which cuts through the speck
    assert_alike(patched(shape, remove_specks(shape, selection)), covering(BODY, speck))
    assert remove_specks(covering(speck), covering(rectangle(0, 0, 160, 120))) is None


def test_small_holes_close_and_a_large_one_stays_unless_it_is_selected():
    gap, hole = circle(50, 60, 15)[::-1], circle(85, 60, 2)[::-1]
    shape = covering(BODY, gap, hole)
    assert_alike(patched(shape, close_holes(shape)), covering(BODY, gap))
    selection = covering(circle(50, 60, 20))
    assert_alike(patched(shape, close_holes(shape, selection)), covering(BODY, hole))
    assert close_holes(covering(BODY), covering(rectangle(0, 0, 160, 120))) is None


def test_ink_gives_a_patch_only_where_it_changes_something():
    body, points = covering(BODY), ((50, 60, 5), (70, 60, 5))
    assert lay_ink(body, InkStroke(InkKind.PEN, points)) is None
    erased = patched(body, lay_ink(body, InkStroke(InkKind.ERASER, points)))
    lost = (int(body.array.sum()) - int(erased.array.sum())) / FULL
    assert lost == pytest.approx(200 + 25 * np.pi, rel=0.02)


def test_a_tolerance_leaves_out_the_outline_that_hardly_moved():
    before, shifted = covering(BODY), circle(60.5, 60.4, 45)
    after = patched(covering(shifted), fill_area(covering(shifted), covering(circle(110, 60, 12))))
    assert patched(before, difference(before, after)) == after
    assert difference(before, covering(shifted), tolerance=1) is None
    result = patched(before, difference(before, after, tolerance=1))
    np.testing.assert_array_equal(result.array[:, :90], before.array[:, :90])
    np.testing.assert_array_equal(result.array[:, 106:], after.array[:, 106:])


def test_a_limb_that_moved_by_its_own_width_is_no_part_of_the_tolerance():
    before, after = covering(rectangle(40, 10, 46, 100)), covering(rectangle(46.3, 10, 52.3, 100))
    assert patched(before, difference(before, after, tolerance=1)) == after
    assert patched(covering(), difference(covering(), after, tolerance=1)) == after
