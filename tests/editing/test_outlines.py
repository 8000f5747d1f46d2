from dataclasses import replace

import numpy as np
import pytest
import shapely

from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing.exact import cut_area, difference, fill_area, lay_ink
from shapebm.editing.outlines import (
    coverage_of,
    labels_of,
    merge_pieces,
    part_within,
    push,
    splice,
    trace_labels,
    transform,
)
from shapebm.parts import ONE_PART, numbered_parts
from shapebm.rasterising import signed_area
from shapebm.rigging.skin import Piece
from tests.editing.geometry import (
    CANVAS,
    circle,
    covering,
    exported_opacity,
    rectangle,
    shape_of,
    vertices,
)

PARTS = numbered_parts(3)
DISC = shape_of(circle(60, 60, 40))
RANDOM = np.random.default_rng(0)
MASKS = {
    "empty": np.zeros((5, 7)),
    "full": np.ones((5, 7)),
    "one pixel": np.pad([[1]], 3),
    "one hole": 1 - np.pad([[1]], 3),
    "line": np.pad(np.ones((1, 30)), 2),
    "diagonal": np.eye(40),
    "chequers": np.indices((9, 9)).sum(axis=0) % 2,
    "noise": RANDOM.random((30, 30)) < 0.5,
    "parts": RANDOM.integers(0, 4, (20, 20)),
    "disc": labels_of(DISC),
}


def areas(silhouette):
    return sorted(map(signed_area, silhouette.curves))


def filled(silhouette, curve):
    return splice(silhouette, fill_area(coverage_of(silhouette), covering(curve)))


def distances_from_circle(silhouette, x, y, radius):
    line = shapely.segmentize(shapely.MultiLineString(silhouette.curves), 0.5)
    return np.abs(np.linalg.norm(shapely.get_coordinates(line) - (x, y), axis=1) - radius)


def two_parts():
    labels = labels_of(DISC)
    labels[60:] *= 3
    return trace_labels(labels, PARTS)


@pytest.mark.parametrize("name", MASKS)
def test_a_traced_mask_has_the_same_pixels_also_when_exported(name):
    mask = MASKS[name].astype(np.uint8)
    traced = trace_labels(mask, PARTS if mask.max() > 1 else ONE_PART)
    np.testing.assert_array_equal(labels_of(traced), mask)
    np.testing.assert_array_equal(exported_opacity(traced) > 0.5, mask != 0)


def test_tracing_smooths_steps_and_keeps_corners():
    assert distances_from_circle(trace_labels(labels_of(DISC)), 60, 60, 40).max() < 0.2
    box = shape_of(rectangle(0, 10, 50, 30))
    assert coverage_of(trace_labels(labels_of(box))) == coverage_of(box)


def test_a_splice_keeps_every_vertex_outside_the_patch_also_off_the_canvas():
    shape = shape_of(circle(20, 60, 50), circle(20, 60, 10)[::-1])
    result = filled(shape, circle(70, 60, 10))
    changed = np.array(list(vertices(shape) ^ vertices(result)))
    assert np.linalg.norm(changed - (70, 60), axis=1).max() < 13
    assert labels_of(result)[60, 78] == 1
    assert areas(result)[0] == pytest.approx(areas(shape)[0])


@pytest.mark.parametrize(("is_hard", "limit"), [(False, 0.08), (True, 0.3)])
def test_a_spliced_outline_has_no_steps(is_hard, limit):
    patch = difference(coverage_of(DISC), covering(circle(63, 60, 43)))
    if is_hard:
        patch = replace(patch, coverage=patch.coverage.round())
    result = splice(DISC, patch)
    assert len(result.curves) == 1
    assert distances_from_circle(result, 63, 60, 43).max() < limit


def test_a_filled_polygon_has_sharp_corners():
    corners = rectangle(110.3, 20.6, 140.2, 50.4)
    (curve,) = filled(shape_of(), corners).curves
    assert np.linalg.norm(curve[:, None] - corners, axis=2).min(axis=0).max() < 0.1


def test_many_edits_leave_few_points_and_simple_curves():
    shape, random = DISC, np.random.default_rng(1)
    for kind in [InkKind.PEN, InkKind.ERASER] * 50:
        points = tuple((*random.normal((100, 60), 8), 6) for _ in range(2))
        if patch := lay_ink(coverage_of(shape), InkStroke(kind, points)):
            shape = splice(shape, patch)
            assert all(shapely.LineString(curve).is_ring for curve in shape.curves)
    assert len(vertices(shape)) < 800


def test_overlapping_curves_can_be_cut_and_all_of_a_shape_can_go():
    shape = shape_of(rectangle(10, 10, 60, 60), rectangle(40, 40, 90, 90))
    cut = splice(shape, cut_area(coverage_of(shape), covering(rectangle(45, 45, 55, 55))))
    assert areas(cut) == pytest.approx([-100, 4600], abs=0.5)
    assert splice(cut, cut_area(coverage_of(cut), covering(circle(50, 50, 80)))).curves == ()


@pytest.mark.parametrize(("given", "expected"), [(None, 3), (2, 2), (9, 3)])
def test_new_pixels_take_the_part_of_the_patch_or_the_nearest(given, expected):
    shape = two_parts()
    patch = fill_area(coverage_of(shape), covering(circle(130, 100, 8)))
    if given:
        patch = replace(patch, parts=np.full(patch.changed.shape, given, np.uint8))
    labels = labels_of(splice(shape, patch))
    assert labels[100, 130] == expected
    np.testing.assert_array_equal(labels[:, :110], labels_of(shape)[:, :110])


def test_a_patch_that_replaces_all_brings_its_own_parts():
    new = two_parts()
    patch = difference(covering(), coverage_of(new), parts=labels_of(new))
    result = splice(shape_of(circle(140, 20, 9)), replace(patch, replaces_all=True), PARTS)
    assert tuple(part for part, _ in result.layers) == PARTS
    assert (labels_of(result) != labels_of(new)).sum() < 20


def test_merged_pieces_have_one_outline_and_later_limbs_on_top():
    pieces = [Piece(1, 2, (rectangle(40, 40, 90, 90),)), Piece(0, 0, (rectangle(10, 10, 60, 60),))]
    assert areas(merge_pieces(pieces, CANVAS[::-1], ONE_PART)) == [4600]
    merged = merge_pieces(pieces, CANVAS[::-1], PARTS)
    assert labels_of(merged)[[20, 50, 80], [20, 50, 80]].tolist() == [1, 3, 3]


def test_a_mirrored_shape_keeps_its_orientation_and_parts():
    shape = two_parts()
    mirrored = transform(shape, lambda points: points * (-1, 1) + (160, 0), shape.size, flips=True)
    assert areas(mirrored) == pytest.approx(areas(shape))
    np.testing.assert_array_equal(labels_of(mirrored), labels_of(shape)[:, ::-1])


def test_the_part_within_a_selection_keeps_its_outline():
    half = part_within(DISC, covering(rectangle(60.0, -5, 170, 130)))
    assert areas(half) == pytest.approx([areas(DISC)[0] / 2])
    assert {point for point in vertices(DISC) if point[0] > 61} <= vertices(half)
    assert part_within(DISC, covering()).curves == ()


@pytest.mark.parametrize("end", [(53, 61), (150, 80)], ids=["slow", "fast"])
def test_a_push_drags_the_outline_without_folding_it(end):
    bar = shape_of(rectangle(42, 5, 50, 115))
    pushed = push(bar, (50, 60), end, 15)
    (outline,) = map(shapely.LineString, pushed.curves)
    assert outline.is_ring
    assert outline.distance(shapely.Point(end)) < 0.01
    assert vertices(bar) <= vertices(pushed)
    assert push(bar, (100, 60), (104, 60), 15).curves[0] is bar.curves[0]
