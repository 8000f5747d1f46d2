"""The training loop of the two bundled networks that belong to no model."""

import math

import numpy as np
import torch

from shapebm.storage.tensor_file import write_tensors
from shapebm.training.muon import Muon


def train(network, loss_after, updates, rate, credit, output):
    """Fit the `LAYERS` of the module `network`. Stopped, it goes on from a file beside `output`.

    loss_after: given the number of updates done, makes the function from weights to a batch's loss.
    """
    torch.set_num_threads(1)
    torch.manual_seed(0)
    state = output.with_suffix(".state")
    done, weights = torch.load(state) if state.exists() else (0, _untrained(network.LAYERS))
    weights = {name: each.requires_grad_() for name, each in weights.items()}
    kernels = {n: w for n, w in weights.items() if w.ndim == 4 and "leave0" not in n}
    muon = Muon(kernels, 0.05, torch.float32)
    adam = torch.optim.Adam([w for n, w in weights.items() if n not in kernels], betas=(0.9, 0.98))
    loss_of, losses = loss_after(done), []
    for update in range(done + 1, updates + 1):
        (loss := loss_of(weights)).backward()
        now = adam.param_groups[0]["lr"] = rate * min(update / 100, 1 - (update - 1) / updates)
        muon.step(now)
        adam.step()
        adam.zero_grad()
        losses.append(loss.item())
        if update % 200 == 0:
            print(update, f"{np.mean(losses[-200:]):.4f}", flush=True)
            torch.save((update, weights), state)
            header = {"format": network.FORMAT, "version": network.VERSION, "credit": credit}
            write_tensors(
                output, header, {n: w.detach().half().numpy() for n, w in weights.items()}
            )


def _untrained(layers):
    weights = {}
    for layer, shape in layers.items():
        gain = 1.2 if "enter" in layer else 0.4
        weights[f"{layer}.weight"] = torch.randn(shape) * gain / math.sqrt(math.prod(shape[1:]))
        weights[f"{layer}.bias"] = torch.zeros(shape[0])
    return weights
