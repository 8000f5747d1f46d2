"""How the live chain behaves, counted in updates."""

import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm import Evidence, LayerEvidence
from shapebm.completion.conditioning import Conditioning
from shapebm.evaluation.measures import is_one_piece
from shapebm.live.chains import BURST_UPDATES, OPENING_CHAINS, LiveChain, opening_shape
from shapebm.live.cohesion import cohesion_field
from shapebm.live.shortlist import Shortlist
from shapebm.live.uncertainty import Ensemble, label_entropy
from shapebm.live.variations import rank_chains
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm_app.tasks.stream import MIN_SWEEPS
from tests.figures import overlap, still_shape

BACK = 17
"""A column that crosses a horse's back."""


@pytest.fixture(scope="module")
def start(horses):
    backend = default_backend(horses, "cpu")

    def start(seed):
        rng = np.random.default_rng(seed)
        first = opening_shape(backend.make(OPENING_CHAINS, rng), horses.mean_shape, Evidence(), rng)
        return LiveChain(backend.make(1, rng), first, Evidence())

    return start


def shown(chain):
    return chain.snapshot().inside > 0.5


def advance(chain, updates):
    """With as few sweeps as an update ever gets, on a slow machine."""
    for _ in range(updates):
        chain.advance(MIN_SWEEPS)


def clamps(label, rows, columns):
    """The evidence that holds those pixels at `label`, and the pixels that it leaves free."""
    free = np.ones((32, 32), bool)
    free[rows, columns] = False
    values = np.full((1, 32, 32), label, np.uint8)
    return Evidence(LayerEvidence.clamp(values, free=free[None])), free


def paint(chain, label, rows, columns):
    evidence, free = clamps(label, rows, columns)
    chain.edit(evidence)
    return free


@pytest.mark.parametrize("side", [1, 2], ids=["one model pixel", "default brush"])
def test_a_dab_above_the_back_is_joined_to_the_body(start, side):
    joined = 0
    for seed in range(10):
        chain = start(seed)
        before = shown(chain)
        row = max(before[:, BACK].argmax() - 2 - side, 0)
        free = paint(chain, 1, slice(row, row + side), slice(BACK, BACK + side))
        advance(chain, 30)
        after = shown(chain)
        pieces = ndimage.label(after)[0]
        joined += pieces[row, BACK] == np.bincount(pieces.ravel())[1:].argmax() + 1
        assert (after != before)[free].sum() >= 5
        assert overlap(after, before) > 0.6
    assert joined >= 9


@pytest.mark.parametrize("depth", [0, 2], ids=["on the edge", "just under it"])
def test_an_off_stroke_along_the_back_lowers_it(start, depth):
    whole = 0
    for seed in range(10):
        chain = start(seed)
        before = shown(chain)
        back = before[:, BACK].argmax() + depth
        free = paint(chain, 0, slice(back - 1, back + 2), slice(BACK - 3, BACK + 4))
        advance(chain, 30)
        after = shown(chain)
        assert back + 2 <= after[:, BACK].argmax() <= back + 6
        assert (after != before)[free].sum() >= 5
        whole += is_one_piece(after)
    assert whole >= 9


def test_left_alone_the_shape_stays_while_the_chain_lives(start):
    chain = start(0)
    paint(chain, 1, 8, BACK)
    advance(chain, BURST_UPDATES)
    assert not chain.busy
    first, raw_samples = shown(chain), set()
    for _ in range(1800):
        chain.advance()
        raw = chain.snapshot().state.pixels[0]
        raw_samples.add(raw.tobytes())
        assert overlap(raw, first) > 0.85
    assert len(raw_samples) > 1000
    np.testing.assert_array_equal(shown(chain), first)


def test_a_burst_does_not_flicker(start):
    chain = start(0)
    chain.edit(Evidence())
    for _ in range(BURST_UPDATES):
        before = shown(chain)
        chain.advance()
        assert overlap(shown(chain), before) > 0.93


def test_every_update_obeys_the_clamps(start):
    chain = start(1)
    for label in 1, 0:
        clamped = ~paint(chain, label, range(2, 30), range(2, 30))
        for act in lambda: None, *[chain.advance] * 15:
            act()
            shape = chain.snapshot()
            assert (shape.state.pixels[0, clamped] == label).all()
            np.testing.assert_allclose(shape.inside[clamped], label, atol=1e-5)


def test_a_shape_from_another_model_can_be_held(start):
    chain, small = start(0), np.tri(16, dtype=np.uint8)
    chain.hold(still_shape(small))
    advance(chain, 3)
    np.testing.assert_array_equal(shown(chain), small.repeat(2, 0).repeat(2, 1))


def test_the_chain_continues_across_a_change_of_back_end(start, horses, rng):
    chain = start(0)
    before = chain.snapshot().state
    chain.use_sampler(ReferenceSampler(horses.machine(), 1, rng))
    np.testing.assert_equal(chain.snapshot().state.layers, before.layers)


def test_cohesion_bridges_short_gaps_to_wanted_pixels_and_discourages_other_specks():
    shape, wanted, nowhere = np.zeros((3, 30, 30), bool)
    shape[20:] = shape[19, 25] = shape[18, 26] = True
    assert not cohesion_field(shape, wanted, nowhere).any()

    shape[2, 20] = wanted[2, 20] = shape[17, 5] = True
    field = cohesion_field(shape, wanted, nowhere)
    assert np.argwhere(field).tolist() == np.argwhere(field < 0).tolist() == [[17, 5]]

    wanted[17, 5] = True
    field = cohesion_field(shape, wanted, nowhere)
    assert np.argwhere(field == field.max()).tolist() == [[17, 5], [18, 5], [19, 5], [20, 5]]
    assert field.min() == 0


def test_cohesion_rejoins_a_severed_half_but_not_a_severed_hoof():
    former, nowhere = np.zeros((2, 30, 30), bool)
    former[5:15] = former[15:22, 3] = True
    shape = former.copy()
    shape[:, 20] = shape[17, 3] = False
    field = cohesion_field(shape, nowhere, nowhere, former)
    assert (field[5:15, 20] > 0).all()
    assert field[17:23, 3].tolist() == pytest.approx([0, -2.5, -2.5, -2.5, -2.5, 0])


def test_cohesion_opens_a_painted_hole_only_if_it_is_near_the_edge():
    shape, nowhere = np.zeros((2, 30, 30), bool)
    shape[10:] = True
    shape[11, 5] = shape[20, 20] = shape[11, 25] = False
    unwanted = ~shape
    unwanted[11, 25] = False
    field = cohesion_field(shape, nowhere, unwanted)
    assert np.argwhere(field == field.min()).tolist() == [[9, 5], [10, 5], [11, 5]]
    assert not field[:, 10:].any()


def test_the_shortlist_passes_over_monsters_and_twins(horses):
    judge = Shortlist(shapebm.sample(horses, 100, seed=1) != 0)
    samples = shapebm.sample(horses, 20, seed=2) != 0
    best, *_, fair = samples[np.argsort(judge.costs(samples))[:5]]
    legless, cut = best.copy(), best.copy()
    legless[19:] = cut[:, 15:17] = False
    shapes = np.stack([legless, cut, best[::-1], best, best, fair])
    assert judge.choose(shapes, judge.costs(shapes), 2, shapes[:0]) in ([3, 5], [4, 5])
    assert judge.choose(shapes, judge.costs(shapes), 1, best[None]) == [5]


def test_a_whole_shape_with_legs_is_ranked_first():
    plain = np.zeros((16, 16), np.float32)
    plain[2:8, 2:14] = 1
    legged = plain.copy()
    legged[8:14, [4, 11]] = 1
    looped, specked = legged.copy(), legged.copy()
    looped[13, 4:12] = specked[14:, 7:9] = 1
    on = np.stack([looped, specked, plain, legged])
    assert rank_chains(np.stack([1 - on, on], axis=1), np.stack([1 - plain, plain]))[0] == 3


def test_the_opening_shape_is_a_whole_horse(start):
    shapes = (shown(start(seed)) for seed in range(20))
    assert sum(ndimage.label(shape, np.ones((3, 3)))[1] == 1 for shape in shapes) >= 19


def test_an_ensemble_is_sure_of_paint_and_of_the_trunk_but_not_of_the_legs(horses, rng):
    evidence, free = clamps(1, slice(2, 4), slice(20, 28))
    ensemble = Ensemble(horses, default_backend(horses, "cpu"), rng)
    doubt = label_entropy(ensemble.mean(Conditioning(evidence), temperature=0.8))
    assert doubt[~free].max() < 0.01
    assert doubt[12:15, 14:20].mean() < 0.25 < 0.5 < doubt[22:28, 8:28].mean()


def test_uncertainty_is_highest_where_chains_disagree():
    on = np.float32([[[0, 1, 1]], [[0, 1, 0]]])
    mean = np.stack([1 - on, on], axis=1).mean(axis=0)
    np.testing.assert_allclose(label_entropy(mean), [[0, 0, 1]], atol=1e-6)
