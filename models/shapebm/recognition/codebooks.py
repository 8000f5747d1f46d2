"""Learning visual words by k-means, and counting them in a photo."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Floats
from shapebm.recognition.descriptors import Descriptors, describe
from shapebm.recognition.vocabulary import REGIONS, VOCABULARIES, Codebooks, scaled

_NEXT_VOTE = 0.7  # each further word gets this much of the vote before it
_BATCH, _PASSES = 4096, 8


def some_descriptors(picture: Image.Image, count: int, seed: int) -> dict[str, Floats]:
    """Up to `count` of each kind, at random."""
    rng = np.random.default_rng(seed)
    return {name: rng.permutation(each.vectors)[:count] for name, each in describe(picture).items()}


def learn_codebooks(samples: Sequence[dict[str, Floats]]) -> Codebooks:
    """The same samples give the same words, so that a cache can never change a result."""
    from sklearn.cluster import MiniBatchKMeans

    codebooks = {}
    for name, vocabulary in VOCABULARIES.items():
        vectors, words = np.concatenate([sample[name] for sample in samples]), vocabulary.words
        vectors = np.resize(vectors, (max(len(vectors), words), vocabulary.length))
        k_means = MiniBatchKMeans(
            words, init="random", max_iter=_PASSES, batch_size=_BATCH, random_state=0, n_init=1
        )
        # Few or plain photos have fewer distinct descriptors than there are words.
        with warnings.catch_warnings(action="ignore"):
            codebooks[name] = k_means.fit(vectors).cluster_centers_.astype(np.float32)
    return codebooks


def count_words(picture: Image.Image, codebooks: Codebooks) -> dict[str, NDArray[np.float16]]:
    """Returns [regions, words] for each kind of word."""
    return {
        name: _histograms(descriptors, codebooks[name], VOCABULARIES[name].votes)
        for name, descriptors in describe(picture).items()
    }


def _histograms(descriptors: Descriptors, codebook: Floats, votes: int) -> NDArray[np.float16]:
    vectors, words = torch.from_numpy(descriptors.vectors), torch.from_numpy(codebook)
    closeness = torch.addmm(words.square().sum(dim=1), vectors, words.T, beta=-0.5).numpy()
    cells, places = np.zeros((len(REGIONS) - 1, len(words))), np.arange(len(vectors))
    for rank in range(votes):
        nearest = closeness.argmax(axis=1)
        closeness[places, nearest] = -np.inf
        np.add.at(cells, (descriptors.cells, nearest), _NEXT_VOTE**rank)
    return scaled(np.concatenate([cells.sum(axis=0, keepdims=True), cells]))
