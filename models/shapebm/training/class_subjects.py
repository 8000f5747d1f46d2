"""Adding a subject to a contour network by fitting only its embedding."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.contours.layers import SUBJECT, ContourWeights
from shapebm.training.contour_batches import Examples, noisy_batch
from shapebm.training.contour_examples import Subject, make_examples
from shapebm.training.contours import denoising_loss, guidance_for
from shapebm.training.presets import DetailRecipe

_RECIPE = DetailRecipe(updates=300, learning_rate=0.05, batch=12)


def fit_embedding(
    start: ContourWeights, shapes: ShapeSet, rng: np.random.Generator
) -> NDArray[np.float16]:
    """Fit the embedding with which `start` draws `shapes` best. Its other weights are frozen."""
    subject = replace(Subject.of_shapes(shapes, _RECIPE), stretch=start.stretch)
    weights = {
        name: torch.tensor(array, dtype=torch.float32) for name, array in start.arrays.items()
    }
    embedding = weights[SUBJECT].clone().requires_grad_()
    optimiser = torch.optim.Adam([embedding], _RECIPE.learning_rate)
    schedule = torch.optim.lr_scheduler.LinearLR(
        optimiser, start_factor=1, end_factor=0, total_iters=_RECIPE.updates
    )
    for _ in range(_RECIPE.updates):
        examples = make_examples(subject, _RECIPE.batch, rng)
        batch = noisy_batch(Examples.of(examples, [0] * len(examples)), rng)
        guidance = guidance_for(batch, torch.ones(len(examples), dtype=torch.bool))
        loss = denoising_loss(weights, embedding.expand(len(examples), -1), batch, guidance)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    return embedding.detach().numpy().astype(np.float16)
