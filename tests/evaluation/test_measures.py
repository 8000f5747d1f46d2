import numpy as np
import pytest

import shapebm
from shapebm.completion.holes import imputation_cells
from shapebm.evaluation.measures import is_one_piece, measure_samples, nearest_neighbour_error
from shapebm.evaluation.speed import EagerBaseline
from shapebm.resampling import fit_to_size
from shapebm.sampling.chains import ChainState
from tests import exact


def test_cells_are_cut_at_rounded_thirds():
    rows, columns = zip(*imputation_cells(32, 64), strict=True)
    assert [(row.start, row.stop) for row in rows[::3]] == [(0, 11), (11, 21), (21, 32)]
    assert [(column.start, column.stop) for column in columns[:3]] == [(0, 21), (21, 43), (43, 64)]


@pytest.mark.parametrize(
    "geometry",
    [exact.Geometry(2, 5, overlap=1, filters=2, top_units=1, patch_rows=1), exact.THREE_LABELS],
)
def test_the_score_and_the_error_match_enumeration(geometry, rng):
    model = exact.random_model(geometry)
    states = exact.Enumeration(model)
    shapes = rng.integers(geometry.labels, size=(8, *geometry.size))
    joint, scores, wrong, close_calls = states.joint(), [], 0, 0
    for shape in shapes:
        for cell in imputation_cells(*geometry.size):
            known = np.ones(geometry.size, bool)
            known[cell] = False
            posterior = joint * (states.pixels == shape)[:, known].all(axis=1)
            posterior /= posterior.sum()
            scores.append(np.log(posterior[(states.pixels == shape).all(axis=(1, 2))].sum()))
            marginals = states.pixel_marginals(posterior)[:, ~known]
            wrong += (marginals.argmax(axis=0) != shape[~known]).sum()
            close_calls += (np.diff(np.sort(marginals, axis=0)[-2:], axis=0) < 0.03).sum()

    found = shapebm.evaluate(model, shapes, seed=0)
    assert (found.shapes, found.samples) == (8, 10_000)
    assert found.imputation_score == pytest.approx(np.mean(scores), abs=0.02)
    assert found.completion_error * shapes.size == pytest.approx(wrong, abs=close_calls + 1e-6)


def test_sample_measures_on_shapes_small_enough_to_count():
    samples = np.array(
        [[[1, 1, 0], [0, 0, 0]], [[1, 0, 1], [0, 0, 0]], [[1, 0, 0], [0, 1, 0]]], np.uint8
    )
    measures = measure_samples(samples, np.stack([samples[0], np.ones((2, 3), np.uint8)]))
    assert measures.one_piece == pytest.approx(2 / 3)
    assert measures.outline == pytest.approx((3 + 4 + 5) / 3)
    assert (measures.novelty, measures.variety) == pytest.approx((2, 2))


def test_one_piece_allows_two_percent_of_specks():
    shape = np.zeros((12, 10), np.uint8)
    assert not is_one_piece(shape)
    shape[:10] = shape[11, :2] = 1
    assert is_one_piece(shape)
    shape[11, 2] = 1
    assert not is_one_piece(shape)


def test_resizing_crops_and_keeps_the_label_with_most_area():
    mask = np.pad(np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]], np.uint8), 4)
    assert fit_to_size(mask, (2, 2)).tolist() == [[1, 0], [0, 1]]
    np.testing.assert_array_equal(fit_to_size(mask, mask.shape), mask)


def test_the_speed_baseline_samples_the_same_distribution():
    model = exact.random_model(exact.TINY)
    baseline = EagerBaseline(model.machine(), ChainState.zeros(model.geometry, 40_000))
    baseline.run(40)
    states = exact.Enumeration(model)
    expected = states.pixel_marginals(states.joint())[1].ravel()
    np.testing.assert_allclose(baseline.pixels.mean(dim=0), expected, atol=0.015)


def test_the_nearest_neighbour_is_chosen_without_the_freed_cell():
    corner, two_edges = np.zeros((2, 3, 3), np.uint8)
    corner[0, 0] = two_edges[0, 1] = two_edges[1, 0] = 1
    blank = np.zeros((1, 3, 3), np.uint8)
    # With an edge freed the two tie, and the first wins; with the corner freed, `corner` does.
    assert nearest_neighbour_error(np.stack([two_edges, corner]), blank) == 3 / 9
    assert nearest_neighbour_error(np.stack([corner, two_edges]), blank) == 1 / 9
