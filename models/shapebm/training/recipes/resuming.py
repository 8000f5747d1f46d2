"""Running a long training that can be interrupted at any time, and resumed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shapebm.storage.tensor_file import open_tensors, write_tensors
from shapebm.training.network_trainer import NetworkTrainer

_FORMAT, _VERSION = "shapebm-recipe-state", 1
_SAVE_EVERY = 200  # updates


def train_resumably(trainer: NetworkTrainer[Any], output: Path, save: Callable[[], None]) -> None:
    """Train on one thread, calling `save` regularly. The state is stored beside `output`."""
    torch.set_num_threads(1)
    state_file, losses = output.with_suffix(".state"), []
    if state_file.exists():
        with open_tensors(state_file, _FORMAT, _VERSION, "training state") as (header, read):
            trainer.restore(None, {name: read(name) for name in header["arrays"]})
        if trainer.updates_done == trainer.updates:
            save()  # it may have been stopped between its last state and its last result
    for done in trainer.run():
        losses.append(trainer.last_loss)
        if done % _SAVE_EVERY == 0 or done == trainer.updates:
            state = trainer.state()
            header = {"format": _FORMAT, "version": _VERSION, "arrays": list(state)}
            write_tensors(state_file, header, state)
            save()
            print(f"{done} of {trainer.updates}: loss {np.mean(losses):.4f}", flush=True)
            losses.clear()
