import numpy as np
import pytest

import shapebm
from shapebm import Evidence, LayerEvidence, ShapeBMError
from tests import exact

FREE = np.zeros((32, 32), bool)
FREE[16:, 16:] = True


@pytest.fixture(scope="module")
def shapes(horses):
    return shapebm.sample(horses, 3, seed=0)


def test_a_seed_repeats_the_samples(horses, shapes):
    assert (shapes.shape, shapes.dtype) == ((3, 32, 32), np.uint8)
    np.testing.assert_array_equal(shapebm.sample(horses, 3, seed=0), shapes)
    assert (shapebm.sample(horses, 3, seed=1) != shapes).any()


def test_raw_samples_at_temperature_one_follow_the_model():
    model = exact.random_model(exact.TWO_PATCHES)
    states = exact.Enumeration(model)
    drawn = shapebm.sample(model, 5000, temperature=1, raw=True, seed=0)
    expected = states.pixel_marginals(states.joint())[1]
    np.testing.assert_allclose(drawn.mean(axis=0), expected, atol=0.025)


def test_each_shape_keeps_its_own_evidence_across_batches(rng):
    wanted = rng.integers(2, size=(600, 3, 3), dtype=np.uint8)
    evidence = Evidence(LayerEvidence.clamp(wanted))
    np.testing.assert_array_equal(
        shapebm.sample(exact.random_model(exact.TINY), 600, evidence=evidence), wanted
    )


@pytest.mark.parametrize("options", [{}, {"mean": True}, {"raw": True}])
def test_completion_keeps_known_pixels_and_ignores_freed_ones(horses, shapes, options):
    completed = shapebm.complete(horses, shapes, FREE, seed=0, **options)
    np.testing.assert_array_equal(completed[:, ~FREE], shapes[:, ~FREE])
    assert (completed != shapes)[:, FREE].mean() < 0.25
    spoiled = np.where(FREE, np.nan, 255.0 * shapes)
    np.testing.assert_array_equal(
        shapebm.complete(horses, spoiled, FREE, seed=0, **options), completed
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda model: shapebm.sample(model, 0),
        lambda model: shapebm.sample(model, temperature=0),
        lambda model: shapebm.sample(
            model, 3, evidence=Evidence(LayerEvidence.clamp(np.ones((2, 32, 32))))
        ),
        lambda model: shapebm.complete(model, np.ones((31, 32)), FREE),
        lambda model: shapebm.complete(model, np.ones((3, 32, 32)), [FREE, FREE]),
        lambda model: shapebm.complete(model, np.full((32, 32), np.nan), FREE),
        lambda model: shapebm.complete(model, FREE, FREE, mean=True, raw=True),
    ],
)
def test_bad_input_is_refused(horses, call):
    with pytest.raises(ShapeBMError):
        call(horses)
