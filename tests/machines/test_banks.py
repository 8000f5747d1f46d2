"""The machines of a photo network against enumeration, with energies written out afresh."""

import itertools
import math

import numpy as np
import pytest
import torch

from shapebm.machines.rbms import BinaryBank, ReplicatedSoftmaxBank, active_probability, draw_hidden
from shapebm.sampling.conditionals import draw_binary
from shapebm.training.photo_network import BankTrainer
from shapebm.training.presets import PhotoRecipe
from tests.exact import total_variation

WORDS, UNITS, DRAWS = 3, 2, 40_000
STATES = torch.tensor(list(itertools.product([0.0, 1.0], repeat=UNITS)))
KINDS = pytest.mark.parametrize(
    ("kind", "length"), [(ReplicatedSoftmaxBank, 1), (ReplicatedSoftmaxBank, 4), (BinaryBank, None)]
)


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def random_bank(kind, generator):
    shapes = (2, UNITS, WORDS), (2, WORDS), (2, UNITS)
    return kind(*(0.6 * torch.randn(shape, generator=generator) for shape in shapes))


def visible_states(length):
    """Every histogram of `length` words, and how many documents have it; or every binary vector."""
    if length is None:
        return torch.tensor(list(itertools.product([0.0, 1.0], repeat=WORDS))), torch.ones(2**WORDS)
    documents = torch.tensor(list(itertools.product(range(WORDS), repeat=length)))
    counts = torch.nn.functional.one_hot(documents, WORDS).sum(dim=1).float()
    return counts.unique(dim=0, return_counts=True)


def joint(bank, machine, length, pi):
    """p(v, h, f) as [visible states, h, f], by Eqs. 5 and 8 to 11."""
    w, c, b = bank.weights[machine], bank.visible_bias[machine], bank.hidden_bias[machine]
    weights = [
        ways
        * math.prod(pi[k] if f[k] else 1 - pi[k] for k in range(UNITS))
        * torch.exp((f * h) @ w @ v + c @ v + (length or 1) * b @ (f * h))
        for v, ways in zip(*visible_states(length), strict=True)
        for h in STATES
        for f in STATES
    ]
    return (torch.stack(weights) / sum(weights)).view(-1, len(STATES), len(STATES))


def twice(states):
    return states[:, None].expand(-1, 2, -1)


@KINDS
@pytest.mark.parametrize("pi", [(1.0, 1.0), (0.7, 0.15)])
def test_the_hidden_conditional_is_exact(kind, length, pi, generator):
    bank, (visible, _) = random_bank(kind, generator), visible_states(length)
    found = active_probability(bank.delta(twice(visible)), torch.tensor(pi))
    for machine in 0, 1:
        p = joint(bank, machine, length, pi)
        active = torch.einsum("vhf,hk,fk->vk", p, STATES, STATES) / p.sum(dim=(1, 2))[:, None]
        np.testing.assert_allclose(found[:, machine], active, atol=1e-5)


@KINDS
def test_the_energy_and_the_visible_conditional_are_exact(kind, length, generator):
    bank, (visible, ways) = random_bank(kind, generator), visible_states(length)
    p = joint(bank, 1, length, (1, 1))[:, :, -1]
    energies = [bank.energy(twice(visible), hidden.expand(1, 2, -1))[:, 1] for hidden in STATES]
    weights = ways[:, None] * torch.stack(energies, dim=1).neg().exp()
    np.testing.assert_allclose(weights / weights.sum(), p, atol=1e-6)
    means = (p / p.sum(dim=0)).T @ visible / (length or 1)
    np.testing.assert_allclose(bank.visible_probabilities(twice(STATES))[:, 1], means, atol=1e-5)


@KINDS
def test_gibbs_sampling_of_the_bbp_form_reaches_the_exact_joint(kind, length, generator):
    bank, (states, _), pi = random_bank(kind, generator), visible_states(length), (0.7, 0.3)
    visible = twice(states[:1].expand(DRAWS, -1))
    for _ in range(12):
        uniform = torch.rand(DRAWS, 2, UNITS, generator=generator)
        h, f = draw_hidden(bank.delta(visible), torch.tensor(pi), uniform)
        visible = bank.draw_visible((h & f).float(), bank.totals(visible), generator)
    numbers = [
        (drawn[:, 1, None] == known).all(dim=2).int().argmax(dim=1).numpy()
        for drawn, known in [(visible, states), (h, STATES), (f, STATES)]
    ]
    expected = joint(bank, 1, length, pi).numpy()
    counts = np.bincount(np.ravel_multi_index(numbers, expected.shape), minlength=expected.size)
    assert total_variation(counts / DRAWS, expected.ravel()) < 0.03


def test_each_document_keeps_its_own_length(generator):
    bank = random_bank(ReplicatedSoftmaxBank, generator)
    totals = torch.tensor([[0.0, 7], [200, 1]])[..., None]
    hidden = draw_binary(torch.full((2, 2, UNITS), 0.5), generator)
    assert torch.equal(bank.totals(bank.draw_visible(hidden, totals, generator)), totals)


@KINDS
@pytest.mark.parametrize("pi", [1.0, 0.4])
def test_long_chains_give_the_gradient_of_the_likelihood(kind, length, pi, generator, rng):
    states, _ = visible_states(length)
    seen = torch.tensor([0, 1, 1, 2]).repeat(DRAWS // 4)
    recipe = PhotoRecipe(
        sweeps=12, centring=False, first_weight_scale=0.6, first_hidden_bias=0.3, first_pi=pi
    )
    trainer = BankTrainer(kind, UNITS, states[seen, None], np.zeros(DRAWS, int), recipe, rng)
    found = trainer.gradient(torch.arange(DRAWS), generator)
    exact = kind(*(each.clone().requires_grad_() for each in vars(trainer.bank).values()))
    joint(exact, 0, length, (pi, pi)).sum(dim=(1, 2)).log()[seen].mean().backward()
    for name, parameter in vars(exact).items():
        learned_times = length or 1 if name == "hidden_bias" else 1
        np.testing.assert_allclose(found[name], parameter.grad / learned_times, atol=0.015)
