"""What the library's functions take, and how they refuse the rest."""

import numpy as np
import pytest
import torch
from PIL import Image

import shapebm
from tests.figures import brackets

SHAPES = brackets(4, side=32)
FREE = np.zeros((32, 32), bool)
FREE[:9, :9] = True
QUICK = {"updates": 2, "sticks": False, "seed": 0, "device": "cpu", "preset": "quick"}

FORMS = {
    "probabilities": 0.02 + 0.96 * SHAPES,
    "logits": 7.3 * SHAPES - 2.1,
    "signs": 2 * SHAPES.astype(int) - 1,
    "tensor": torch.tensor(0.02 + 0.96 * SHAPES, requires_grad=True)[:, None].bfloat16(),
    "tensors": list(torch.tensor(SHAPES)),
}


@pytest.mark.parametrize("given", FORMS.values(), ids=FORMS)
def test_masks_in_any_form_give_the_same_results(horses, given):
    for call in (
        lambda masks: shapebm.complete(horses, masks, FREE, seed=0),
        lambda masks: shapebm.features(horses, masks, device="cpu"),
        lambda masks: shapebm.train(masks, **QUICK).mean_shape,
    ):
        np.testing.assert_array_equal(call(given), call(SHAPES))


def test_a_list_of_paths_and_one_number_for_a_square(tmp_path):
    paths = [tmp_path / f"{row}.png" for row in range(len(SHAPES))]
    for path, shape in zip(paths, SHAPES, strict=True):
        Image.fromarray(shape).save(path)
    np.testing.assert_array_equal(list(shapebm.read_masks(paths)), SHAPES)
    from_paths = shapebm.train(paths, size=16, **QUICK)
    assert from_paths.fingerprint == shapebm.train(SHAPES, size=(16, 16), **QUICK).fingerprint


CALLS = {
    "sample": lambda model, **more: shapebm.sample(model, **more),
    "complete": lambda model, **more: shapebm.complete(model, SHAPES, FREE, **more),
    "sticks": lambda model, **more: shapebm.complete_sticks(model, FREE, **more),
    "evaluate": lambda model, **more: shapebm.evaluate(model, SHAPES, **more),
    "train": lambda model, **more: shapebm.train(SHAPES, start=model, **QUICK | more),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    "bad", [{"seed": -1}, {"seed": "a"}, {"seed": 0.5}, {"device": 3}, {"device": None}], ids=str
)
def test_a_bad_seed_or_device_is_refused(horses, call, bad):
    with pytest.raises(shapebm.ShapeBMError, match=next(iter(bad))):
        call(horses, **bad)


@pytest.mark.parametrize(
    "call",
    [
        *(lambda _, call=call: call("horses") for call in CALLS.values()),
        lambda _: shapebm.features(None, SHAPES),
        lambda _: shapebm.devices("horses"),
        lambda _: shapebm.save_model("horses", "a.safetensors"),
        lambda _: shapebm.load_model(None),
        lambda _: shapebm.recognise("network", "photos"),
        lambda _: list(shapebm.read_masks(3)),
        lambda _: shapebm.train(3),
        lambda _: shapebm.train(SHAPES, size=(1, 2, 3)),
        lambda _: shapebm.train(SHAPES, updates=1.5),
        lambda model: shapebm.sample(model, 2.5),
        lambda model: shapebm.sample(model, "3"),
        lambda model: shapebm.sample(model, device="abacus"),
        lambda model: shapebm.evaluate(model, SHAPES, chains=None),
    ],
)
def test_a_bad_model_count_or_path_is_refused(horses, call):
    with pytest.raises(shapebm.ShapeBMError):
        call(horses)
