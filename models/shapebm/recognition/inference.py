"""Applying a photo network to photos.

The class of a photo is unknown, so pi is taken to be 1 (Mittelman et al., 4.4).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapebm.arguments import Paths, as_paths
from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.machines.rbms import BinaryBank, ReplicatedSoftmaxBank
from shapebm.masks.selection import Selection
from shapebm.progress import Progress, no_progress
from shapebm.recognition.extraction import read_photos
from shapebm.recognition.network import BankWeights, PhotoNetwork, check_network
from shapebm.recognition.vocabulary import Histograms, word_counts
from shapebm.sampling.backends.torch_devices import resolve_device

_PHOTOS_AT_ONCE = 512


class Recognition(NamedTuple):
    """What `recognise` found, with one entry or row for each photo.

    names: the photos' paths, relative to their sources.
    classes: the class that the network gives each.
    features: the probability of every unit of every layer, [photos, features].
    """

    names: list[str]
    classes: list[str]
    features: Floats


def recognise(
    network: PhotoNetwork,
    *sources: Paths,
    split: str = "all",
    device: str = "auto",
    progress: Progress = no_progress,
) -> Recognition:
    """Return the class and the features of each photo.

    An unreadable photo is skipped with a warning, unless no photo can be read.

    network: a photo network whose training is finished.
    sources: photos, folders or archives of them, or one NPZ file of histograms.
    split: "train", "val", "test" or "all", if the sources have splits.
    device: "auto", or a torch device.
    progress: called with the photos described and the photos in all.
    """
    check_network(network)
    photos = read_photos(as_paths(sources), Selection([split]), network.codebooks, progress)
    features = photo_features(network, photos.histograms, device)
    return Recognition(photos.names.tolist(), network.classify(features).tolist(), features)


def feature_logits(network: PhotoNetwork, histograms: Histograms, device: str = "cpu") -> Floats:
    """The input of every unit: [photos, features].

    Logits rank photos better than probabilities do, because the sigmoid saturates at 1.
    """
    _check_histograms(network, histograms)
    torch_device, _ = resolve_device(device)
    first = [
        _bank_on_device(ReplicatedSoftmaxBank, bank, torch_device)
        for bank in network.first.values()
    ]
    upper = [_bank_on_device(BinaryBank, bank, torch_device) for bank in network.upper]
    ordered = [histograms[word] for word in network.first]
    logits = np.empty((len(ordered[0]), sum(network.layer_sizes)), np.float32)
    for start in range(0, len(logits), _PHOTOS_AT_ONCE):
        rows = slice(start, start + _PHOTOS_AT_ONCE)
        counts = [word_counts(each[rows], network.takes_roots) for each in ordered]
        layers = [
            _hidden_inputs(
                first, [torch.from_numpy(each).to(torch_device).float() for each in counts]
            )
        ]
        for bank in upper:
            layers.append(_hidden_inputs([bank], [layers[-1].sigmoid()[:, None]]))
        logits[rows] = torch.cat(layers, dim=1).numpy(force=True)
    return logits


def photo_features(network: PhotoNetwork, histograms: Histograms, device: str = "cpu") -> Floats:
    """The units' probabilities (Eqs. 6 and 3), of all layers side by side: [photos, features]."""
    return torch.from_numpy(feature_logits(network, histograms, device)).sigmoid_().numpy()


def _bank_on_device(kind: type[BinaryBank], bank: BankWeights, device: torch.device) -> BinaryBank:
    return kind(
        weights=torch.tensor(bank.weights).to(device),
        visible_bias=torch.tensor(bank.visible_bias).to(device),
        hidden_bias=torch.tensor(bank.hidden_bias).to(device),
    )


def _hidden_inputs(banks: Sequence[BinaryBank], inputs: Sequence[Tensor]) -> Tensor:
    """The inputs of the hidden units of all `banks`, side by side: [photos, units]."""
    deltas = [bank.delta(visible).flatten(1) for bank, visible in zip(banks, inputs, strict=True)]
    return torch.cat(deltas, dim=1)


def _check_histograms(network: PhotoNetwork, histograms: Histograms) -> None:
    needed = {word: bank.visible_bias.shape for word, bank in network.first.items()}
    if {word: each.shape[1:] for word, each in histograms.items()} != needed:
        sizes = ", ".join(
            f"{word} ({regions} of {words} words)" for word, (regions, words) in needed.items()
        )
        raise ShapeBMError(f"the network takes these histograms for each photo: {sizes}")
