"""The contour network: its guide, its two implementations, its sampler and its training."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.contours import inputs
from shapebm.networks.contours.drawing import ContourNetwork, Noise
from shapebm.networks.contours.filling import filled
from shapebm.networks.contours.guide import POINTS, RUN, trace_guide
from shapebm.networks.contours.layers import SUBJECT
from shapebm.networks.contours.paths import evenly_spaced, path_area
from shapebm.networks.detail import detail_size, upsample_linear
from shapebm.networks.raster import RasterWeights
from shapebm.storage.contour_file import SHARED, bundled_contour_network
from shapebm.training import contour_examples
from shapebm.training.contour_batches import (
    Examples,
    NoisyBatch,
    SubjectTask,
    mixed_examples,
    noisy_batch,
)
from shapebm.training.contour_examples import Subject, make_examples
from shapebm.training.contour_inputs import Guides, describe
from shapebm.training.contours import (
    ContourTrainer,
    Guidance,
    contour_corrections,
    denoising_loss,
    guidance_for,
    task_for,
)
from shapebm.training.linear import fast_linear
from shapebm.training.plan import Plan
from shapebm.training.pools import Supply, pooled_batches
from shapebm.training.presets import DetailRecipe
from shapebm.training.runs.folder import ShapeRun
from tests.figures import letter_f, overlap
from tests.training.tiny_runs import TINY, assert_same_weights, train_run

NOTHING_KNOWN = np.zeros((144, 144), np.float32)


@pytest.fixture
def ring():
    """A square ring and a dot beside it, on a grid of 32x32."""
    coarse = np.zeros((32, 32), np.float32)
    coarse[4:28, 2:22] = coarse[14:18, 26:30] = 1
    coarse[10:22, 8:16] = 0
    return coarse


def shared(subject="mammals"):
    return bundled_contour_network(SHARED)[subject]


def contours_of(guide):
    return [guide.to_pixels(guide.points[span]) for span in guide.chain.spans]


@pytest.mark.parametrize("stretch", [1, 1.6, -1.3])
def test_a_guide_goes_back_to_the_shape_that_it_traced(ring, stretch):
    guide = trace_guide(ring, NOTHING_KNOWN, stretch)
    assert sum(guide.chain.counts) == POINTS
    assert not any(count % RUN for count in guide.chain.counts)
    assert [path_area(guide.points[span]) > 0 for span in guide.chain.spans] == [True, False, True]
    assert np.abs(guide.points.view(np.float32)).max() == pytest.approx(1, abs=0.01)
    drawn = filled(contours_of(guide), NOTHING_KNOWN, 1)[0]
    assert overlap(drawn > 0.5, upsample_linear(ring) > 0.42) > 0.98


def test_a_guide_follows_the_known_pixels_and_says_where_they_are(ring):
    known = NOTHING_KNOWN.copy()
    known[:, :60] = -1
    known[40:100, 20:60] = 1
    guide = trace_guide(ring, known, 1)
    places = guide.to_pixels(guide.points)
    left_edge = (np.abs(places.real - 20) < 0.5) & (np.abs(places.imag - 70) < 25)
    assert left_edge.sum() > 20
    assert guide.attributes[left_edge][:, [1, 4]].min() > 0.8
    assert not guide.attributes[places.real > 90][:, [1, 4]].any()


def test_an_empty_shape_is_drawn_empty():
    drawn = ContourNetwork(shared()).draw(np.zeros((1, 32, 32), np.float32), NOTHING_KNOWN, 0)
    assert (drawn.shape, drawn.any()) == ((1, 144, 144), False)


@pytest.mark.parametrize("fineness", [1, 3])
def test_known_pixels_are_obeyed_at_any_fineness(ring, fineness):
    known = NOTHING_KNOWN.copy()
    known[2:8, 40:100], known[30:40, 30:60] = 1, -1
    drawn = ContourNetwork(shared()).draw(ring[None], known, 0, fineness=fineness)[0]
    assert drawn.shape == (144 * fineness, 144 * fineness)
    at_centres = drawn[fineness // 2 :: fineness, fineness // 2 :: fineness]
    assert ((at_centres > 0.5) == (known > 0))[known != 0].all()


@pytest.mark.parametrize("fineness", [1, 3])
def test_a_leg_whose_sides_cross_keeps_its_foot(fineness):
    corners = [20 + 20j, 80 + 20j, 80 + 50j, 52 + 50j, 49.8 + 70j, 49.8 + 90j, 60 + 110j]
    corners += [40 + 110j, 50 + 90j, 50 + 70j, 48 + 50j, 20 + 50j]
    path = evenly_spaced(np.array(corners, np.complex64), 2 * POINTS)
    drawn = filled([path], NOTHING_KNOWN, fineness)[0] > 0.5
    assert ndimage.label(drawn)[1] == 1
    assert drawn[80 * fineness].sum() <= 2 * fineness
    assert drawn[35 * fineness].sum() == 60 * fineness, "the body is not widened"


def test_a_shape_of_very_many_pieces_keeps_them_all():
    coarse = np.zeros((1, 32, 32), np.float32)
    coarse[0] = (np.indices((32, 32)) % 5 > 1).all(axis=0)
    known = 2 * (upsample_linear(coarse[0]) > 0.5).astype(np.float32) - 1
    known[:30, :30] = 0
    drawn = ContourNetwork(shared("anything")).draw(coarse, known, 0)[0]
    assert ndimage.label(drawn > 0.5)[1] >= 35


def test_numpy_computes_what_torch_was_trained_to(ring, rng):
    disc = np.ones_like(ring)
    guides = [trace_guide(each, NOTHING_KNOWN, 1, POINTS) for each in (ring, disc, ring)]
    noises, weights = [0.1, 0.02, 0.6], shared()
    white = rng.standard_normal((3, 2 * POINTS), np.float32).view(np.complex64)
    noisy = np.array([each.points for each in guides]) + np.float32(noises)[:, None] * white
    batched = describe(Guides.of(guides), torch.tensor(noisy), torch.tensor(noises))
    settings = inputs.setting_features(noises, [0.7] * 3)
    batch = NoisyBatch(batched, torch.tensor(settings), wanted=None, guidance=None)
    tensors = {name: torch.tensor(array).float() for name, array in weights.arrays.items()}
    trained = contour_corrections(tensors, tensors[SUBJECT].expand(3, -1), batch)
    for row, (guide, noise) in enumerate(zip(guides, noises, strict=True)):
        described = inputs.describe(guide, noisy[row], noise)
        np.testing.assert_allclose(batched.estimates[row], described.estimate, atol=1e-5)
        np.testing.assert_allclose(batched.features[row], described.features, atol=0.002)
        drawn = ContourNetwork(weights).correction(described, inputs.setting_features(noise, 0.7))
        assert drawn.std() > 0.1
        np.testing.assert_allclose(trained[row], drawn, atol=0.002)


def test_the_fast_linear_layer_has_the_right_gradients():
    arguments = [
        torch.randn(s, dtype=torch.float64, requires_grad=True) for s in ((2, 3, 4), (5, 4), 5)
    ]
    assert torch.autograd.gradcheck(fast_linear, arguments)


def test_with_an_exact_denoiser_the_sampler_draws_each_shape_as_often_as_it_should(ring):
    """Two outlines, one a little larger than the other, of which the prior has a quarter."""
    guide = trace_guide(ring, NOTHING_KNOWN, 1)
    small, large = guide.points, 1.02 * guide.points

    class Exact(ContourNetwork):
        def denoised(self, guide, noisy, noise, freedom):
            gain = (np.abs(noisy - small) ** 2 - np.abs(noisy - large) ** 2).sum() / (2 * noise**2)
            return small + (large - small) / (1 + 3 * np.exp(-gain.clip(-50, 50)))

    network, usual = Exact(shared()), path_area(contours_of(guide)[0])
    drawn = (network.outline(guide, seed, 1, 40, Noise()) for seed in range(200))
    shares = (np.array([path_area(each[0]) for each in drawn]) / usual - 1) / (1.02**2 - 1)
    assert (np.minimum(abs(shares), abs(1 - shares)) < 0.05).all()
    assert (shares > 0.5).mean() == pytest.approx(0.25, abs=0.09)


def test_an_example_s_outline_lies_along_its_guide_and_less_so_with_more_freedom(rng):
    shapes = ShapeSet.from_masks([np.kron(letter_f(), np.ones((3, 3)))], (32, 32), keep_fine=True)
    examples = make_examples(Subject.of_shapes(shapes, DetailRecipe()), 64, rng)
    errors = np.array([np.abs(each.outline - each.guide.points).mean() for each in examples])
    freedoms = np.array([each.freedom for each in examples])
    assert np.median(errors[freedoms < 0.4]) < min(0.04, np.median(errors[freedoms > 0.7]))


def test_the_guided_loss_is_least_for_the_guided_estimate(rng, monkeypatch):
    shapes = ShapeSet.from_masks([np.kron(letter_f(), np.ones((3, 3)))], (32, 32), keep_fine=True)
    examples = make_examples(Subject.of_shapes(shapes, DetailRecipe()), 8, rng)
    batch = noisy_batch(Examples.of(examples, [0] * len(examples)), rng)
    are_guided = torch.arange(len(examples)) > 0
    classless, shares = guidance_for(batch, are_guided)
    assert shares[0] == 0 < shares.max() < 1

    def loss_of(corrections):
        monkeypatch.setattr("shapebm.training.contours.contour_corrections", lambda *_: corrections)
        return denoising_loss({}, torch.zeros(1), batch, Guidance(classless, shares)).item()

    true = batch.wanted
    assert loss_of(true + shares / (1 - shares) * (true - classless)) == pytest.approx(0, abs=1e-5)
    assert loss_of(true) > 0.01


def test_a_batch_is_the_same_wherever_the_run_began_and_the_pool_is_renewed():
    shapes = ShapeSet.from_masks([letter_f()], (12, 12), keep_fine=True)
    make = partial(mixed_examples, [SubjectTask(Subject.of_shapes(shapes, DetailRecipe()))])
    supply, cpu = Supply(uses=2, chunk=2, chunks=3), torch.device("cpu")
    whole, late = (list(pooled_batches(make, range(n, 6), 4, supply, 3, cpu)) for n in (0, 5))
    assert all(map(torch.equal, whole[5], late[0]))
    first, last = (set(Examples.from_columns(whole[n]).freedoms.tolist()) for n in (0, 5))
    assert not first & last


@pytest.mark.gpu
def test_a_gpu_with_workers_lowers_the_loss():
    shapes = ShapeSet.from_masks([np.kron(letter_f(), np.ones((3, 3)))], (12, 12), keep_fine=True)
    recipe = DetailRecipe(updates=100, batch=16)
    trainer = ContourTrainer([task_for(shapes, recipe, None)], recipe, 0, "cuda", Supply(workers=2))
    losses = [trainer.last_loss for _ in trainer.run()]
    assert np.mean(losses[-20:]) < 0.8 * np.mean(losses[:5])


def test_a_user_s_shapes_start_as_the_subject_that_they_are_most_like():
    fish = shapebm.load_model("fish")
    masks = shapebm.sample(fish, 8, seed=0, detail=True)[..., ::-1]
    shapes = ShapeSet.from_masks(masks, fish.size, pad=True, keep_fine=True)
    task = task_for(shapes, DetailRecipe(), None)
    assert (task.start, task.subject.stretch) == (shared("fish"), -1)


def test_shapes_that_leave_no_outline_get_a_raster_network():
    hair = np.eye(900, dtype=np.uint8)
    settings = {"sticks": False, "detail": True, "detail.updates": 1, "detail.batch": 1}
    model = shapebm.train([hair], updates=1, settings=TINY | settings, seed=0, device="cpu")
    assert isinstance(model.detail, RasterWeights)


@pytest.mark.slow
def test_it_learns_teeth_that_are_too_small_for_the_grid():
    mask = np.ones((128, 128), np.uint8)
    mask[:8] = np.arange(128) // 8 % 2
    shapes = ShapeSet.from_masks([mask], (4, 4), keep_fine=True)
    recipe = DetailRecipe(updates=250, batch=8, affine_warp=0, elastic_warp=0)
    weights = ContourTrainer([task_for(shapes, recipe, None)], recipe, 0, "cpu").train()
    coarse, known = np.ones((1, 4, 4), np.float32), np.zeros(detail_size((4, 4)), np.float32)
    drawn = ContourNetwork(weights).draw(coarse, known, 0)[0] > 0.5
    assert max(ndimage.label(row)[1] for row in drawn[:20]) >= 6


def test_a_user_s_network_learns_on_what_the_machine_of_the_moment_draws(monkeypatch):
    weights, run_machine = [], contour_examples._run_machine

    def watched(coarse, freedoms, machine, rng):
        weights.append(float(np.abs(machine.in_numpy().filters).sum()))
        return run_machine(coarse, freedoms, machine, rng)

    monkeypatch.setattr(contour_examples, "_run_machine", watched)
    settings = {"sticks": False, "detail": True, "detail.updates": 8, "detail.batch": 2}
    shapebm.train([letter_f()], updates=8, settings=TINY | settings, seed=0, device="cpu")
    assert len(set(weights)) > 1


@pytest.mark.slow
def test_a_resumed_run_ends_with_the_same_network(tmp_path):
    settings = {"updates": 4, "sticks": False, "detail": True, "detail.updates": 4}
    plan, ends = Plan.of("quick", TINY | settings | {"detail.batch": 2}), []
    shapes = ShapeSet.from_masks([letter_f(), letter_f()[:45]], (12, 12), keep_fine=True)
    for name, stop in ("whole", None), ("stopped", 2):
        (run := ShapeRun(tmp_path / name, "f", plan, seed=1, device="cpu")).create(shapes)
        if stop:
            assert train_run(run, stop)[0].detail, "it is of use from the start"
        ends.append(train_run(ShapeRun.open(run.folder))[0])
    assert ends[0].detail.recipe["updates_done"] == 4
    assert_same_weights(*ends)


def test_a_saved_copy_of_a_bundled_model_holds_its_whole_network(tmp_path, monkeypatch):
    fish = shapebm.load_model("fish")
    shapebm.save_model(replace(fish, detail=replace(shared("fish"), stretch=-1.5)), tmp_path / "f")
    monkeypatch.setattr("shapebm.storage.model_file.bundled_contour_network", None)
    copy = shapebm.load_model(tmp_path / "f").detail
    assert copy.stretch == -1.5
    np.testing.assert_equal(copy.arrays, shared("fish").arrays)


def test_a_model_with_parts_cannot_have_one(people):
    with pytest.raises(ShapeBMError, match="detail network"):
        replace(people, detail=shared())
