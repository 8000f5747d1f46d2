"""Pictures of sticks of any size, around which the bundled models draw."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import shapebm
from shapebm.resampling import bounding_box
from shapebm_app.document.storage.files import new_document
from tests.figures import overlap

SIZE = 300, 340


@pytest.fixture(scope="module")
def figures():
    return shapebm.load_model("figures")


def drawn(name, pose, scale=0.35, width=1, ring=0):
    figure = new_document(name).document.layer.starting_poses()[pose]
    segments = scale * (figure.segments - figure.points.mean(axis=0)) + np.divide(SIZE[::-1], 2)
    picture = Image.new("1", SIZE[::-1])
    pen = ImageDraw.Draw(picture)
    for segment in segments:
        pen.line(segment.ravel().tolist(), 1, width)
    if ring:
        pen.circle(segments[0, 0].tolist(), ring, fill=0, outline=1, width=width)
    return np.array(picture)


def extent(shape):
    return np.array([span.stop - span.start for span in bounding_box(shape)])


@pytest.mark.parametrize("detail", [False, True])
def test_a_stick_man_with_a_ring_for_a_head_becomes_one_solid_person(figures, detail):
    sticks = drawn("figures", "running", width=2, ring=14)
    (shape,) = shapebm.complete_sticks(figures, sticks, detail=detail, seed=0)
    assert (shape.shape, ndimage.label(shape, np.ones((3, 3)))[1]) == (SIZE, 1)
    within_ring = ndimage.binary_fill_holes(sticks) & ~sticks
    assert shape[within_ring].mean() > 0.5
    assert not (ndimage.binary_fill_holes(shape) & (shape == 0))[within_ring].any()
    assert 3 < shape.sum() / sticks.sum() < 14


def test_place_size_pen_and_facing_hardly_change_the_shape(figures):
    sticks = drawn("figures", "running")
    usual, mirrored, moved, thick = shapebm.complete_sticks(
        figures,
        [
            sticks,
            sticks[:, ::-1],
            np.roll(sticks, 40, axis=1),
            drawn("figures", "running", width=5),
        ],
        seed=0,
    )
    large = shapebm.complete_sticks(figures, sticks.repeat(5, 0).repeat(5, 1), seed=0)[0, ::5, ::5]
    for other in mirrored[:, ::-1], np.roll(moved, -40, axis=1), thick, large:
        assert overlap(usual, other) > 0.82


def test_proportions_follow_the_figure():
    sticks = [drawn("mammals", pose, 0.3) for pose in ("dachshund", "giraffe")]
    shapes = shapebm.complete_sticks(shapebm.load_model("mammals"), sticks, seed=0)
    low, tall = (np.divide(*extent(shape)) for shape in shapes)
    assert (low < 0.45, tall > 1.2) == (True, True)


def test_the_build_thickens_the_trunk_and_leaves_the_height(figures):
    sticks = drawn("figures", "running")
    slim, usual, heavy = (
        shapebm.complete_sticks(figures, sticks, build=build, seed=0)[0] for build in (-1, 0, 1)
    )
    assert 1.12 * slim.sum() < usual.sum() < heavy.sum() / 1.12
    assert extent(heavy)[0] == pytest.approx(extent(slim)[0], rel=0.06)


def test_dust_is_ignored_and_a_blank_stays_blank(figures):
    clean = drawn("figures", "walking")
    dusty = clean.copy()
    dusty[5:7, 5:7] = dusty[-9, -20] = True
    shapes = [shapebm.complete_sticks(figures, each, seed=0) for each in (clean, dusty, clean < 0)]
    np.testing.assert_array_equal(shapes[0], shapes[1])
    assert not shapes[2].any()


@pytest.mark.parametrize("sticks", [np.ones((1, 1)), np.ones((2, 500)), np.eye(90)])
def test_odd_pictures_are_covered(people, sticks):
    (shape,) = shapebm.complete_sticks(people, sticks, detail=True, seed=0)
    assert shape[sticks != 0].all()


def test_a_picture_that_is_all_ink_is_not_given_back(people):
    assert shapebm.complete_sticks(people, np.ones((70, 70)), seed=0).mean() < 0.5


@pytest.mark.parametrize("options", [{"raw": True}, {"build": 2}, {"build": np.nan}])
def test_bad_options_are_refused(figures, options):
    with pytest.raises(shapebm.ShapeBMError, match=next(iter(options))):
        shapebm.complete_sticks(figures, np.eye(80), **options)
