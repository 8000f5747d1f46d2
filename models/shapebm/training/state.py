"""The state of a trainer as named arrays, which is all that a checkpoint can hold."""

import json
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

State: TypeAlias = dict[str, NDArray[Any]]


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
            moments: dict[int, dict[str, Tensor]] = {}
            for key, array in within(name, state).items():
                index, moment = key.split(".")
                moments.setdefault(int(index), {})[moment] = torch.tensor(array)
            piece.load_state_dict({**piece.state_dict(), "state": moments})
        else:
            piece.restore(within(name, state))


def prefixed(name: str, state: State) -> State:
    return {f"{name}.{key}": array for key, array in state.items()}


def within(name: str, state: State) -> State:
    """The reverse of `prefixed`."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in state.items() if key.startswith(prefix)}
