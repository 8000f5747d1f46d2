import itertools
from dataclasses import replace

import numpy as np
import pytest

from shapebm.inspection.stepping import MachineLayer, WatchedChain
from shapebm.machines.beta_bernoulli import ClassPriors
from shapebm.sampling.evidence import Evidence, LayerEvidence
from tests import exact


def visited(chain, half_sweeps):
    for _ in range(half_sweeps):
        chain.step()
        yield chain.state


@pytest.mark.parametrize("geometry", [exact.TWO_PATCHES, exact.THREE_LABELS])
def test_half_sweeps_keep_the_exact_conditional(geometry, rng):
    model = exact.random_model(geometry)
    chain, states = WatchedChain(model, rng), exact.Enumeration(model)
    chain.evidence, chain.temperature = Evidence(exact.parse_clamps("1..", geometry.labels)), 1.3
    drawn = states.histogram(list(visited(chain, 20_000))[10:])
    assert exact.total_variation(drawn, states.joint(chain.evidence, 1.3)) < 0.07
    (row,) = np.flatnonzero(states.histogram([chain.state]))
    assert chain.energies[-1] == pytest.approx(-states.negative_energy()[row].item(), abs=1e-4)


def test_a_clamped_layer_gives_the_conditional_on_it(rng):
    model = exact.random_model(exact.TWO_PATCHES)
    chain, states = WatchedChain(model, rng), exact.Enumeration(model)
    chain.held = [MachineLayer.TOP]
    drawn = states.histogram(list(visited(chain, 15_000)))
    given = Evidence(top=exact.parse_unit_clamps("0"))
    assert exact.total_variation(drawn, states.joint(given)) < 0.07


def test_selection_variables_follow_eq_14(rng):
    plain = exact.random_model(replace(exact.RBM, filters=3))
    pi = np.array([[0.2, 0.5, 0.9]], np.float32)
    priors = ClassPriors(("all",), (1,), pi, plain.mean_shape[None])
    chain = WatchedChain(replace(plain, kind="bbp-rbm", priors=priors), rng)
    chain.held = [MachineLayer.PIXELS]  # all off, so a unit's input is its bias
    selected = [chain.selected for _ in itertools.islice(visited(chain, 12_000), 0, None, 2)]
    with_f = pi * np.exp(plain.parameters["hidden_bias"]) + pi
    np.testing.assert_allclose(
        np.mean(selected, 0), (with_f / (with_f + 2 * (1 - pi)))[0], atol=0.025
    )


def test_the_units_that_drive_a_pixel_add_up_to_its_logit(rng):
    model = exact.random_model(exact.TINY)
    chain = WatchedChain(model, rng)
    chain.evidence = Evidence(hidden=LayerEvidence.clamp(np.array([[1, 1, 0, 1]], np.uint8)))
    chain.step()
    off, on = chain.pixel_probabilities()[0]
    sums = [[chain.drive(row, column).sum() for column in range(3)] for row in range(3)]
    np.testing.assert_allclose(
        sums + model.parameters["pixel_bias"][0], np.log(on / off), atol=1e-4
    )


def test_a_horse_forms_from_noise(horses, rng):
    chain, usual = WatchedChain(horses, rng), horses.mean_shape[1] > 0.5
    chain.restart_from_noise()
    *_, last = visited(chain, 60)
    assert (last.pixels[0] == usual).mean() > 0.75
    assert chain.energies[-1] < chain.energies[0]
