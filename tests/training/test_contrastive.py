import numpy as np
import pytest

import shapebm
from shapebm.evaluation.studies.rbms import class_errors
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card
from shapebm.training import contrastive, stage
from shapebm.training.plan import Plan
from shapebm.training.shape_model import MachineTrainer
from tests.exact import random_model
from tests.figures import brackets, sides_of
from tests.training.tiny_runs import assert_same_weights, tiny_run, train_run

KINDS = ["rbm", "sparse-rbm", "bbp-rbm"]
STILL = {"affine_warp": 0, "elastic_warp": 0}


def train(masks, kind, updates, classes=None, device="cpu", preset="quick", **settings):
    options = {"size": masks[0].shape, "preset": preset, "sticks": False, "seed": 0}
    small = {"filters": 24, "batch": 40, "learning_rate": 0.01, "first_hidden_bias": -2}
    options |= {"kind": kind, "classes": classes, "updates": updates, "device": device}
    return shapebm.train(masks, settings=small | settings, **options)


def planted(rng, count=150):
    """Six bars. The first two are open to every class, and each other one to a single class."""
    classes = np.arange(4).repeat(count)
    is_open = np.hstack([np.ones((4, 2), bool), np.eye(4, dtype=bool)])
    present = is_open[classes] & (rng.random((len(classes), 6)) < 0.3)
    shapes = np.pad(
        present.repeat(2, axis=1)[:, :, None].repeat(10, axis=2),
        ((0, 0), (0, 1), (0, 0)),
        constant_values=1,
    )
    return shapes.astype(np.uint8), classes, present, is_open


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_recovers_which_class_uses_which_feature_and_prunes_the_rest(seed):
    shapes, classes, present, is_open = planted(np.random.default_rng(seed))
    settings = {"filters": 60, "batch": 100, "first_hidden_bias": -4}
    settings |= {"learning_rate": 0.1, "weight_decay": 0.003}
    model, plain = (
        train(shapes, kind, 3000, classes, preset="paper", **settings)
        for kind in ("bbp-rbm", "rbm")
    )
    assert model.classes == ("0", "1", "2", "3")
    features = shapebm.features(model, shapes)
    gains = np.stack([features[on].mean(axis=0) - features[~on].mean(axis=0) for on in present.T])
    gains[:2] = np.abs(gains[:2])  # the absence of a shared bar is as shared as its presence
    assert gains.max(axis=1).min() > 0.8
    selects = model.pi[:, gains.argmax(axis=1)] > 0.15
    assert selects[is_open].all()
    assert selects[~is_open].sum() <= 2  # of 12; now and then one unit serves two bars
    assert (model.pi.max(axis=0) > 0.02).sum() < 30
    assert (np.ptp(shapebm.features(plain, shapes), axis=0) > 0.1).sum() > 50


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_learns_to_complete_unseen_shapes(kind, preset, device):
    models = (train(brackets(40), kind, n, None, device, preset) for n in (1, 500))
    before, after = (
        shapebm.evaluate(model, brackets(12, seed=1), chains=8, sweeps=30, seed=0).completion_error
        for model in models
    )
    assert after < before / 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_gradient_stays_on_the_device(kind, monkeypatch, rng):
    """Meta tensors raise on most mixing of devices, and on any value that the host reads."""
    monkeypatch.setattr(stage, "torch_generator", lambda *_: None)
    plan = Plan.of("quick", {"height": 12, "width": 12, "filters": 5, "annealed_chains": 0}, kind)
    shapes = ShapeSet.from_masks(brackets(6), (12, 12)).with_classes(sides_of(brackets(6)))
    machine = random_model(plan.geometry).machine("meta")
    gradient = contrastive.ContrastiveStage(machine, shapes, plan.recipe, rng).gradient(
        np.arange(4), None
    )
    assert {each.device.type for each in gradient.values()} == {"meta"}


def test_the_true_class_completes_better_than_a_wrong_one(rng):
    model = train(brackets(80), "bbp-rbm", 400, sides_of(brackets(80)))
    unseen = brackets(40, seed=1)
    errors = class_errors(
        model, ShapeSet.from_masks(unseen, (12, 12)).with_classes(sides_of(unseen)), rng
    )
    assert errors.true_class < 0.7 * errors.wrong_class
    for name in model.classes:
        samples = shapebm.sample(model.given_class(name), 20, seed=0)
        assert ((samples[:, :, 0].mean(axis=1) > 0.9) == (name == "left")).mean() > 0.9


def test_a_single_task_ignores_classes():
    told, untold = (
        train(brackets(20), "bbp-rbm", 30, classes, multi_task=False)
        for classes in (sides_of(brackets(20)), None)
    )
    assert (told.classes, told.pi.shape) == ((), (1, 24))
    assert_same_weights(told, untold)


def test_pi_is_redrawn_after_each_pass_and_no_sooner():
    plan = Plan.of("quick", {"height": 12, "width": 12, "batch": 4, "updates": 7}, "bbp-rbm")
    trainer = MachineTrainer(
        ShapeSet.from_masks(brackets(10), (12, 12)), plan, Card("", seed=0), "cpu"
    )
    seen = np.array([trainer.result().pi, *(trainer.result().pi for _ in trainer.run())])
    assert (np.diff(seen, axis=0) != 0).any(axis=(1, 2)).tolist() == [0, 0, 1, 0, 0, 1, 0]


@pytest.mark.slow
def test_the_sparse_rbm_nears_its_target():
    for target in 0.1, 0.6:
        model = train(brackets(40), "sparse-rbm", 600, sparsity_target=target, sparsity_cost=100)
        assert shapebm.features(model, brackets(40)).mean() == pytest.approx(target, abs=0.08)


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_that_is_stopped_within_a_pass_ends_the_same(tmp_path, kind):
    settings = {"kind": kind, "updates": 12, "batch": 3, "sticks": False}
    whole, broken = (tiny_run(tmp_path / name, **settings) for name in "ab")
    train_run(broken, stop_at=5)
    model, progress = train_run(type(broken).open(broken.folder))
    assert (model.kind, progress.points[-1].completion_error < 1) == (kind, True)
    assert_same_weights(model, train_run(whole)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rbm", "settings": {"top_units": 4}}, "kind rbm has no setting 'top_units'"),
        ({"kind": "crbm"}, "kind must be one of"),
        ({"kind": "bbp-rbm", "classes": "ab"}, "2 classes for 3 masks"),
    ],
)
def test_what_does_not_fit_a_kind_is_refused(options, message):
    with pytest.raises(shapebm.ShapeBMError, match=message):
        shapebm.train(brackets(3), updates=1, **options)
