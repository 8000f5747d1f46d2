import runpy
from dataclasses import replace

import numpy as np

from shapebm.inspection.chain_script import chain_script
from shapebm.inspection.stepping import WatchedChain
from shapebm.machines.beta_bernoulli import ClassPriors
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence
from tests import exact


def watched(model, evidence=None, start=None):
    return WatchedChain(model, cpu_backend(model), start, evidence or Evidence(), 1.0, seed=0)


def advanced(chain, half_sweeps):
    for _ in range(half_sweeps):
        chain.advance()
        yield chain.now


def test_selection_variables_follow_eq_14(kernel):
    plain = exact.random_model(replace(exact.RBM, filters=3))
    pi = np.array([[0.2, 0.5, 0.9]], np.float32)
    priors = ClassPriors(("all",), (1,), pi, plain.mean_shape[None])
    all_off = Evidence(exact.parse_clamps("00 00"))  # so a unit's input is its bias
    chain = watched(replace(plain, kind="bbp-rbm", priors=priors), all_off)
    selected = [moment.selected for moment in advanced(chain, 8_000)]
    with_f = pi * np.exp(plain.parameters["hidden_bias"]) + pi
    np.testing.assert_allclose(
        np.mean(selected, 0), (with_f / (with_f + 2 * (1 - pi)))[0], atol=0.025
    )


def test_the_units_that_drive_a_pixel_add_up_to_its_logit():
    model = exact.random_model(exact.TINY)
    chain = watched(model, Evidence(hidden=LayerEvidence.clamp(np.array([[1, 1, 0, 1]], np.uint8))))
    off, on = chain.pixel_probabilities()[0]
    sums = [[chain.drive(row, column).sum() for column in range(3)] for row in range(3)]
    np.testing.assert_allclose(
        sums + model.parameters["pixel_bias"][0], np.log(on / off), atol=1e-4
    )


def test_a_horse_forms_from_noise(horses):
    chain, usual = watched(horses), horses.mean_shape[1] > 0.5
    *_, last = advanced(chain, 60)
    assert (last.state.pixels[0] == usual).mean() > 0.75
    assert last.energy < chain.history[0].energy


def test_a_script_repeats_a_chain_whose_conditions_changed(horses, tmp_path, rng, capsys):
    chain = watched(horses, start=(horses.mean_shape[None, 1] > 0.5).astype(np.uint8))
    clamps = LayerEvidence.clamp(np.ones((1, 32, 32), np.uint8), rng.random((1, 32, 32)) < 0.9)
    field = rng.normal(size=(1, 2, 32, 32)).astype(np.float32)
    energies = [moment.energy for moment in advanced(chain, 5)]
    chain.impose(Evidence(replace(clamps, field=field)), 1.2)
    energies += [moment.energy for moment in advanced(chain, 6)]
    (tmp_path / "chain.py").write_text(chain_script(chain.record(), "horses", None))
    runpy.run_path(str(tmp_path / "chain.py"))
    printed = [line.split()[1] for line in capsys.readouterr().out.splitlines()]
    np.testing.assert_array_equal(np.float32(printed), np.float32(energies))
