"""How the live chains behave, counted in updates."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

import shapebm
from shapebm import Evidence, LayerEvidence
from shapebm.evaluation.measures import is_one_piece
from shapebm.live.chains import ALTERNATIVES, BURST_UPDATES, LiveChains
from shapebm.live.cohesion import cohesion_field
from shapebm.live.shortlist import Shortlist
from shapebm.live.uncertainty import label_entropy
from shapebm.live.variations import MAIN, rank_chains
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm_app.document import edits
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.storage.files import new_document
from shapebm_app.document.tools import CanvasPoint, Tool
from shapebm_app.tasks.sampler_link import BUSY_UPDATE_SECONDS
from shapebm_app.tasks.stream import MIN_SWEEPS
from tests.figures import overlap, still_shape

BACK = 17
"""A column that crosses a horse's back."""


@pytest.fixture(scope="module")
def start(horses):
    backend = default_backend(horses, "cpu")

    def start(seed, quick_start=False):
        rng = np.random.default_rng(seed)
        sampler = backend.make(1 + ALTERNATIVES, rng)
        return LiveChains(sampler, horses.mean_shape, Evidence(), rng, quick_start)

    return start


def shown(chains, chain=MAIN):
    return chains.snapshot().probabilities[chain, 1] > 0.5


def advance(chains, updates):
    """With as few sweeps as an update ever gets, on a slow machine."""
    for _ in range(updates):
        chains.advance(MIN_SWEEPS)


def paint(chains, tool, start, end, diameter):
    """Paint between two model pixels, given as row and column; returns the pixels left free."""
    drawing = Drawing(new_document().document)
    centres = np.array([start, end])[:, ::-1] + 0.5
    ends = map(CanvasPoint._make, drawing.layer.frame.to_canvas(centres, drawing.layer.grid))
    drawing.apply(edits.paint(drawing.layer, tool, *ends, diameter))
    chains.edit(drawing.conditioning().evidence)
    return drawing.conditioning().evidence.pixels.allowed[0].all(axis=0)


@pytest.mark.parametrize("diameter", [21, 44], ids=["one model pixel", "default brush"])
def test_a_dab_above_the_back_is_joined_to_the_body(start, diameter):
    joined = 0
    for seed in range(10):
        chains = start(seed)
        before = shown(chains)
        dab = max(before[:, BACK].argmax() - 3, 0), BACK
        free = paint(chains, Tool.ON_BRUSH, dab, dab, diameter)
        advance(chains, 30)
        after = shown(chains)
        pieces = ndimage.label(after)[0]
        joined += pieces[dab] == np.bincount(pieces.ravel())[1:].argmax() + 1
        assert (after != before)[free].sum() >= 5
        assert overlap(after, before) > 0.6
    assert joined >= 9


@pytest.mark.parametrize("depth", [0, 2], ids=["on the edge", "just under it"])
def test_an_off_stroke_along_the_back_lowers_it(start, depth):
    whole = 0
    for seed in range(10):
        chains = start(seed)
        before = shown(chains)
        back = before[:, BACK].argmax() + depth
        free = paint(chains, Tool.OFF_BRUSH, (back, BACK - 3), (back, BACK + 3), 44)
        advance(chains, 30)
        after = shown(chains)
        assert back + 2 <= after[:, BACK].argmax() <= back + 6
        assert (after != before)[free].sum() >= 5
        whole += is_one_piece(after)
    assert whole >= 9


def test_left_alone_every_shape_stays_while_the_chains_live(start):
    chains = start(0)
    paint(chains, Tool.ON_BRUSH, (8, BACK), (8, BACK), 44)
    advance(chains, BURST_UPDATES)
    assert not chains.busy
    first, alternative, raw_samples = shown(chains), shown(chains, 1), set()
    for _ in range(round(30 / BUSY_UPDATE_SECONDS)):
        chains.advance()
        raw = chains.snapshot().state.pixels[MAIN]
        raw_samples.add(raw.tobytes())
        assert overlap(shown(chains), first) >= 0.95
        assert overlap(raw, first) > 0.85
    assert len(raw_samples) > 1000
    np.testing.assert_array_equal(shown(chains, 1), alternative)


def test_a_burst_does_not_flicker(start):
    chains = start(0)
    chains.edit(Evidence())
    for _ in range(BURST_UPDATES):
        before = shown(chains)
        chains.advance()
        assert overlap(shown(chains), before) > 0.93


def test_every_update_of_every_chain_obeys_the_clamps(start):
    chains = start(1)
    for tool, label in (Tool.ON_BRUSH, 1), (Tool.OFF_BRUSH, 0):
        clamped = ~paint(chains, tool, (2, 2), (29, 29), 44)
        for act in (
            lambda: None,
            chains.step,
            lambda: chains.restart([0, 3]),
            *[chains.advance] * 15,
        ):
            act()
            shapes = chains.snapshot()
            assert (shapes.state.pixels[:, clamped] == label).all()
            np.testing.assert_allclose(shapes.probabilities[:, 1, clamped], label, atol=1e-5)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_restart_changes_the_chosen_chains_and_leaves_the_main_shape(start, at_once):
    chains = start(2)
    before = [shown(chains, chain) for chain in range(5)]
    chains.restart([1, 2, 3, 4], at_once)
    for _ in range(BURST_UPDATES):
        if chains.busy:
            chains.advance()
    assert not chains.busy
    overlaps = [overlap(shown(chains, chain), shape) for chain, shape in enumerate(before)]
    assert overlaps[MAIN] == 1
    assert np.mean(overlaps[1:]) < 0.8


def test_a_shape_from_another_model_can_be_held(start):
    chains, small = start(0), np.tri(16, dtype=np.uint8)
    chains.hold(still_shape(small))
    advance(chains, 3)
    np.testing.assert_array_equal(shown(chains), small.repeat(2, 0).repeat(2, 1))


def test_the_chains_continue_across_a_change_of_back_end(start, horses, rng):
    chains = start(0)
    before = chains.snapshot().state
    chains.use_sampler(ReferenceSampler(horses.machine(), 1 + ALTERNATIVES, rng))
    np.testing.assert_equal(chains.snapshot().state.layers, before.layers)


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


def test_after_a_stroke_the_alternatives_are_whole_horses_that_differ(start, horses):
    judge, costs = Shortlist(shapebm.sample(horses, 100, seed=1) != 0), []
    for seed in range(4):
        chains = start(seed)
        paint(chains, Tool.OFF_BRUSH, (24, 4), (24, 14), 44)
        advance(chains, BURST_UPDATES)
        shapes = chains.snapshot().probabilities[MAIN + 1 :, 1] > 0.5
        assert all(map(is_one_piece, shapes))
        assert pdist(shapes.reshape(ALTERNATIVES, -1), "cityblock").min() > 40
        costs.append(judge.costs(shapes))
    free = paint(start(0), Tool.OFF_BRUSH, (24, 4), (24, 14), 44)
    unchosen = shapebm.complete(horses, np.zeros((32, 32, 32)), free, seed=0) != 0
    assert np.max(costs) < np.median(judge.costs(unchosen))


def test_a_wrecked_main_shape_is_replaced_after_an_edit_but_not_while_it_is_held(start):
    chains, snake = start(0), np.eye(32, dtype=np.uint8)
    chains.hold(still_shape(snake))
    advance(chains, BURST_UPDATES)
    np.testing.assert_array_equal(shown(chains), snake)
    chains.edit(Evidence())
    advance(chains, BURST_UPDATES)
    assert shown(chains).sum() > 250


def test_an_edit_in_the_middle_of_a_search_is_obeyed_by_what_it_finds(start):
    chains = start(0)
    advance(chains, 12)
    assert chains.is_searching
    clamped = ~paint(chains, Tool.ON_BRUSH, (2, 20), (2, 28), 44)
    advance(chains, BURST_UPDATES)
    assert not chains.busy
    assert (chains.snapshot().probabilities[:, 1, clamped] > 0.99).all()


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


def test_an_update_in_two_steps_is_the_same_update(start):
    shown = []
    for is_split in False, True:
        chains = start(0, quick_start=True)
        for row in range(4, 10):
            values = np.zeros((1, 32, 32), np.uint8)
            values[:, row, 10:20] = 1
            chains.edit(Evidence(LayerEvidence.clamp(values, free=values == 0)))
            chains.advance_main(10).finish() if is_split else chains.advance(10)
        shown.append(chains.snapshot().probabilities)
    np.testing.assert_array_equal(*shown)


def test_a_quick_start_shows_a_whole_horse(start):
    starts = (start(seed, quick_start=True) for seed in range(20))
    shapes = (chains.snapshot().inside > 0.5 for chains in starts)
    assert sum(ndimage.label(shape, np.ones((3, 3)))[1] == 1 for shape in shapes) >= 19


def test_uncertainty_is_highest_where_chains_disagree():
    on = np.float32([[[0, 1, 1]], [[0, 1, 0]]])
    mean = np.stack([1 - on, on], axis=1).mean(axis=0)
    np.testing.assert_allclose(label_entropy(mean), [[0, 0, 1]], atol=1e-6)
