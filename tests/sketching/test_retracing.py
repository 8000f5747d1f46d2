import numpy as np
import pytest

from shapebm.sketching.retracing import new_stretches

TRUNK = np.array([[(100.0, 0), (100, 200)]])


def ends_of(stroke, segments=TRUNK):
    return [each[[0, -1]] for each in new_stretches(np.array(stroke, float), segments, 7)]


@pytest.mark.parametrize(
    "stroke",
    [[(0, 50), (200, 50)], [(100, 0), (150, 120)], [(0, 0), (50, 0), (50, 50), (0, 50), (0, 0)]],
    ids=["crossing", "sharp fork", "loop"],
)
def test_a_new_line_stays_as_it_is(stroke):
    np.testing.assert_array_equal(ends_of(stroke), [[stroke[0], stroke[-1]]])


def test_going_over_a_bone_adds_nothing():
    assert ends_of([(103, 10), (97, 190)]) == []


def test_a_stroke_counts_from_where_it_leaves_a_bone():
    stroke = [(102, 10), (102, 120), (200, 120)]
    np.testing.assert_allclose(ends_of(stroke), [[(105, 120), (200, 120)]], atol=4)


def test_a_line_that_is_drawn_to_and_fro_is_one_line():
    stroke = [(0, 0), (120, 0), (5, 3), (115, -2)]
    np.testing.assert_allclose(ends_of(stroke, TRUNK[:0]), [[(0, 0), (120, 0)]], atol=6)
