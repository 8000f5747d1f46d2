import itertools

import numpy as np

from shapebm.resampling import fit_to_size
from shapebm.rigging.tracing import exact_figure, jitter_joints, skeleton_of, straight_figure
from shapebm.segments import centres_of, pixel_distance_map, rasterise, squared_distances
from tests.figures import letter_f

SKELETON = skeleton_of(fit_to_size(letter_f(), (32, 32)) != 0)


def error(segments):
    return squared_distances(segments, centres_of(SKELETON)).min(axis=0).sum()


def test_an_exact_figure_draws_its_skeleton_again():
    skeleton = SKELETON.copy()
    skeleton[30, 30] = True
    np.testing.assert_array_equal(rasterise(exact_figure(skeleton).segments, (32, 32)), skeleton)


def test_the_first_straight_bone_is_the_best_of_all():
    everything = itertools.combinations(centres_of(SKELETON), 2)
    best = min(error(np.array([pair])) for pair in everything)
    assert error(straight_figure(SKELETON, bones=1, tolerance=99).segments) == best


def test_straight_bones_are_connected_stay_near_and_each_help():
    figure = straight_figure(SKELETON)
    assert 3 <= len(figure.bones) <= 8
    assert pixel_distance_map(SKELETON)[rasterise(figure.segments, (32, 32))].max() <= 1.5
    for count, (start, _) in enumerate(figure.bones[1:], start=1):
        assert start in np.ravel(figure.bones[:count])
        assert error(figure.segments[: count + 1]) < error(figure.segments[:count])


def test_a_single_pixel_gives_a_dot():
    dot = np.zeros((5, 5), bool)
    dot[1, 3] = True
    assert straight_figure(dot).segments.tolist() == [[[3.5, 1.5]] * 2]


def test_joints_are_jittered_by_at_most_one_pixel_and_stay_on_the_grid(rng):
    figure = exact_figure(np.ones((6, 9), bool))
    moved = jitter_joints(figure, (6, 9), rng).points
    assert set((moved - figure.points).ravel()) == {-1, 0, 1}
    assert ((moved > 0) & (moved < (9, 6))).all()
