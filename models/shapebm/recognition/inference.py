"""What a network makes of histograms. Pi is 1, as the class is unknown (Mittelman et al., 4.4)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.machines.rbms import BinaryBank, ReplicatedSoftmaxBank
from shapebm.recognition.network import Bank, PhotoNetwork
from shapebm.recognition.vocabulary import Histograms, word_counts
from shapebm.sampling.backends.torch_devices import resolve_device

_PHOTOS_AT_ONCE = 512


def feature_logits(network: PhotoNetwork, histograms: Histograms, device: str = "cpu") -> Floats:
    """The input of every unit, [photos, features]. Unlike its sigmoid, it never ties at 1."""
    _check(network, histograms)
    where, _ = resolve_device(device)
    first = [machines_of(ReplicatedSoftmaxBank, bank, where) for bank in network.first.values()]
    upper = [machines_of(BinaryBank, bank, where) for bank in network.upper]
    ordered = [histograms[word] for word in network.first]
    logits = np.empty((len(ordered[0]), sum(network.layer_sizes)), np.float32)
    for start in range(0, len(logits), _PHOTOS_AT_ONCE):
        rows = slice(start, start + _PHOTOS_AT_ONCE)
        counts = [word_counts(each[rows], network.takes_roots) for each in ordered]
        layers = [_deltas(first, [torch.from_numpy(each).to(where).float() for each in counts])]
        for bank in upper:
            layers.append(_deltas([bank], [layers[-1].sigmoid()[:, None]]))
        logits[rows] = torch.cat(layers, dim=1).numpy(force=True)
    return logits


def photo_features(network: PhotoNetwork, histograms: Histograms, device: str = "cpu") -> Floats:
    """Eqs. 6 and 3, of all layers side by side: [photos, features]."""
    return torch.from_numpy(feature_logits(network, histograms, device)).sigmoid_().numpy()


def machines_of(kind: type[BinaryBank], bank: Bank, device: torch.device) -> BinaryBank:
    return kind(*(torch.tensor(array).to(device) for array in bank[:3]))


def _deltas(banks: Sequence[BinaryBank], inputs: Sequence[Tensor]) -> Tensor:
    return torch.cat([b.delta(each).flatten(1) for b, each in zip(banks, inputs, strict=True)], 1)


def _check(network: PhotoNetwork, histograms: Histograms) -> None:
    needed = {word: bank.visible_bias.shape for word, bank in network.first.items()}
    if {word: each.shape[1:] for word, each in histograms.items()} != needed:
        sizes = ", ".join(f"{word} ({r} of {words} words)" for word, (r, words) in needed.items())
        raise ShapeBMError(f"the network takes these histograms for each photo: {sizes}")
