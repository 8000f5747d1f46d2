import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from shapebm import ShapeBMError
from shapebm.rigging.figure import MAX_BONES, Figure, simplify_path
from shapebm.segments import distance_map, rasterise, squared_distances

places = st.tuples(st.floats(0, 29.9), st.floats(0, 19.9))
ELBOW = Figure().with_path([(0, 0), (10, 0), (10, 10)])


@given(places, places)
def test_a_raster_line_is_unbroken_and_stays_on_its_segment(start, end):
    segment = np.array([[start, end]])
    line = rasterise(segment, (20, 30))
    assert line[int(start[1]), int(start[0])]
    assert ndimage.label(line, np.ones((3, 3)))[1] == 1
    assert distance_map(segment, (20, 30))[line].max() < 0.71


def test_distances_are_to_the_side_or_to_the_nearer_end():
    segments = np.array([[(0, 0), (4, 0)], [(1, 1), (1, 1)]], float)
    found = squared_distances(segments, np.array([(2.0, 3), (7, 4)]))
    np.testing.assert_allclose(found, [[9, 25], [5, 45]])


def test_distances_on_a_large_grid_are_within_a_pixel(rng):
    segments = rng.uniform(0, 200, (40, 2, 2))
    exact = np.min([distance_map(segment[None], (200, 200)) for segment in segments], axis=0)
    assert 0 < np.abs(distance_map(segments, (200, 200)) - exact).max() < 1


def test_a_path_attaches_to_a_near_joint():
    figure = ELBOW.with_path([(11, 1), (20, 0)], reach=2)
    assert figure.bones == (*ELBOW.bones, (ELBOW.joints.index((10, 0)), 3))


def test_a_path_splits_a_near_bone():
    figure = ELBOW.with_path([(5, 1), (5, -9)], reach=2)
    assert len(figure.bones_at(figure.joints.index((5, 0)))) == 3
    assert len(figure.bones) == 4


@pytest.mark.parametrize("path", [[(10, 0), (0, 0)], [(5, 1), (5, 1)], [(30, 30), (30, 31)]])
def test_a_path_that_adds_nothing_changes_nothing(path):
    assert ELBOW.with_path(path, reach=2) is ELBOW


def test_deleting_a_bone_drops_the_joint_that_it_leaves_alone():
    assert ELBOW.without_bones([0]).segments.tolist() == [[[10, 0], [10, 10]]]
    assert ELBOW.without_bones([0, 1]) == Figure()


@given(st.lists(st.lists(places, min_size=2, max_size=4), max_size=5), st.sampled_from([0, 3]))
def test_whatever_is_drawn_survives_json(paths, reach):
    figure = Figure()
    for path in paths:
        figure = figure.with_path(path, reach)
    assert Figure.from_json(json.loads(json.dumps(asdict(figure)))) == figure


def test_no_figure_can_be_drawn_that_could_not_be_opened():
    assert not Figure().with_path([(x, 0) for x in range(MAX_BONES + 2)])


@pytest.mark.parametrize(
    "damage",
    [
        {"bones": [[0, 5]]},
        {"bones": [[0, -1]]},
        {"bones": [[0, 1.0]]},
        {"joints": [[0, "nan"]] * 2},
    ],
)
def test_a_damaged_figure_is_refused(damage):
    with pytest.raises(ShapeBMError):
        Figure.from_json({"joints": [[0, 0], [1, 1]], "bones": [[0, 1]]} | damage)


def test_a_shaky_line_is_simplified_to_its_corners(rng):
    shaky = [(x, rng.uniform(-1, 1)) for x in range(0, 50, 5)] + [(52, -2), (50, 25), (50, 50)]
    assert simplify_path(shaky, tolerance=4) == [shaky[0], (52, -2), (50, 50)]
