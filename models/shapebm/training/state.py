"""The state of a trainer as named arrays, which is all that a checkpoint can hold."""

import json
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

State: TypeAlias = dict[str, NDArray[Any]]

_MOMENTS = {"step", "exp_avg", "exp_avg_sq"}, {"momentum_buffer"}  # of Adam, and of SGD


class Stateful(Protocol):
    def state(self) -> State:
        """A copy of everything that the future depends on."""

    def restore(self, state: State) -> None: ...


Piece: TypeAlias = Stateful | Tensor | np.random.Generator | torch.optim.Optimizer


def state_of(pieces: Mapping[str, Piece]) -> State:
    state: State = {}
    for name, piece in pieces.items():
        if isinstance(piece, Tensor):
            state[name] = piece.numpy(force=True).copy()
        elif isinstance(piece, np.random.Generator):
            state[name] = np.frombuffer(json.dumps(piece.bit_generator.state).encode(), np.uint8)
        elif isinstance(piece, torch.optim.Optimizer):
            for index, moments in piece.state_dict()["state"].items():
                state |= state_of(
                    {f"{name}.{index}.{key}": value for key, value in moments.items()}
                )
        else:
            state |= prefixed(name, piece.state())
    return state


def restore_pieces(pieces: Mapping[str, Piece], state: State) -> None:
    """In place, since samplers and optimisers hold on to the tensors."""
    for name, piece in pieces.items():
        if isinstance(piece, Tensor):
            piece.detach().copy_(torch.tensor(state[name]).view_as(piece))
        elif isinstance(piece, np.random.Generator):
            piece.bit_generator.state = json.loads(state[name].tobytes())
        elif isinstance(piece, torch.optim.Optimizer):
            _restore_optimiser(piece, within(name, state))
        else:
            piece.restore(within(name, state))


def _restore_optimiser(optimiser: torch.optim.Optimizer, state: State) -> None:
    """A fused step checks no sizes, and would write outside a moment that is too small."""
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    moments: dict[int, dict[str, Tensor]] = {}
    for key, array in state.items():
        index, name = key.split(".")
        shape = () if name == "step" else parameters[int(index)].shape
        moment = torch.tensor(array, dtype=torch.float32).reshape(shape)
        moments.setdefault(int(index), {})[name] = moment
    if any(each.keys() not in _MOMENTS for each in moments.values()):
        raise KeyError("a moment is missing")
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})


def check_order(order: Tensor) -> None:
    """Of the examples in a pass, as a checkpoint gave it."""
    if not torch.equal(order.sort().values, torch.arange(len(order), device=order.device)):
        raise ValueError("the order does not take each example once")


def prefixed(name: str, state: State) -> State:
    return {f"{name}.{key}": array for key, array in state.items()}


def within(name: str, state: State) -> State:
    """The reverse of `prefixed`."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in state.items() if key.startswith(prefix)}
