"""One chain of `horses` in THRML, a general block sampler, beside the CPU kernel.

    pip install thrml && python -m tests.benchmarks.against_thrml

THRML gets the same machine as a graph of spins. Its compilation is not timed.
"""

import json

import jax
import jax.numpy as jnp
import numpy as np
import torch
from thrml import Block, SamplingSchedule, SpinNode, sample_states
from thrml.models import IsingEBM, IsingSamplingProgram

import shapebm
from shapebm.evaluation.speed import burn_in, time_in_turns
from shapebm.sampling.backends.cpu.backend import CpuBackend


def as_spins(model):
    """Edges, couplings and fields, over the pixels, h2 and h1 in that order. x = (s + 1) / 2."""
    geometry, values = model.geometry, model.parameters
    outer = geometry.area + geometry.top_units
    hidden = outer + np.arange(geometry.hidden_units).reshape(geometry.patches, -1, 1)
    tops = geometry.area + np.arange(geometry.top_units)
    layers = [
        (geometry.plane_index()[:, None], values["filters"].reshape(geometry.filters, -1)),
        (tops, values["top_weights"].reshape(geometry.patches, geometry.filters, -1)),
    ]
    edges = [np.broadcast_arrays(others, hidden, weights) for others, weights in layers]
    first, second, weights = (
        np.concatenate([each.ravel() for each in column]) for column in zip(*edges, strict=True)
    )
    biases = [values[name].ravel() for name in ("pixel_bias", "top_bias", "hidden_bias")]
    fields = np.concatenate(biases) / 2
    for ends in first, second:
        np.add.at(fields, ends, weights / 4)
    return first, second, weights / 4, fields


class Thrml:
    def __init__(self, model, state):
        first, second, couplings, fields = as_spins(model)
        nodes, outer = [SpinNode() for _ in fields], len(fields) - model.geometry.hidden_units
        edges = [(nodes[a], nodes[b]) for a, b in zip(first, second, strict=True)]
        graph = IsingEBM(nodes, edges, jnp.array(fields), jnp.array(couplings), jnp.array(1.0))
        blocks = [Block(nodes[outer:]), Block(nodes[:outer])]
        program = IsingSamplingProgram(graph, blocks, clamped_blocks=[])

        def advance(key, states, sweeps):
            drawn = sample_states(key, program, SamplingSchedule(sweeps, 1, 1), states, [], blocks)
            return [each[0] for each in drawn]

        self._advance, self._key = jax.jit(advance, static_argnums=2), jax.random.key(0)
        layers = state.hidden[0], np.append(state.pixels[0], state.top[0])
        self.states = [jnp.array(layer, bool) for layer in layers]

    def run(self, sweeps):
        self._key, key = jax.random.split(self._key)
        self.states = jax.block_until_ready(self._advance(key, self.states, sweeps))


def main():
    torch.set_num_threads(1)
    model, rng = shapebm.load_model("horses"), np.random.default_rng(0)
    (backend := CpuBackend(model.numpy_machine())).load_kernel()
    kernel = burn_in(backend.make(1, rng), model, rng)
    thrml = Thrml(model, kernel.state())
    contenders = {"THRML": thrml.run, "Numba kernel": kernel.run}
    time_in_turns(contenders, 1, seconds=0.01)
    rates = time_in_turns(contenders, 1, seconds=3)
    # The same machine keeps about the same share of h1 on.
    active = [float(thrml.states[0].mean()), float(kernel.state().hidden.mean())]
    print(json.dumps({"sweeps_a_second": rates, "share_of_h1_on": active}))


if __name__ == "__main__":
    main()
