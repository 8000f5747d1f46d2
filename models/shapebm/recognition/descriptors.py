"""Local descriptors of a photo (gradients, colours, textures), and their k-means codebooks.

A stored codebook is valid only for exactly these descriptors, so they are part of the file format.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from skimage.color import rgb2lab
from skimage.feature import hog
from skimage.filters import gaussian

from shapebm.arrays import Floats
from shapebm.recognition.vocabulary import (
    COLOUR,
    GRID,
    HOG,
    REGIONS,
    TEXTURE,
    VOCABULARIES,
    Codebooks,
    scale_histograms,
)
from shapebm.threads import limit_openmp_on_macos

LONGEST_SIDE = 192
"""The largest photo size that is needed: twice the largest square that descriptors use."""

# A name that ends in SIDE or SIDES gives the squares, in pixels, to which a photo is resized.
_HOG_SIDES = (64, 48, 36, 28)
_CELL = 4  # pixels across a HOG cell
_CELLS_PER_PATCH = 4  # cells across a HOG descriptor
_ORIENTATIONS = 9
_FLAT_PATCH = 0.16  # added to a patch's norm, so that a flat patch is not amplified into noise
_COLOUR_SIDE = 24
_LAB_WEIGHTS = (0.5, 1, 1)  # lightness depends more on the lighting than on the object
_TEXTURE_SIDE = 96
_TEXTURE_STEP = 3  # pixels between texture descriptors
_SIGMAS = (0.7, 1.5, 3.0)
_FAINT_CONTRAST = 0.03

_VOTE_DECAY = 0.7  # each further word gets this fraction of the previous word's vote
_K_MEANS_BATCH, _K_MEANS_PASSES = 4096, 8


class Descriptors(NamedTuple):
    """The descriptors of one kind, from many places in one photo."""

    vectors: Floats  # [places, length]
    cells: NDArray[np.intp]  # [places]: the grid cell of each place, numbered in reading order


def local_descriptors(picture: Image.Image) -> dict[str, Descriptors]:
    """A photo's descriptors by kind. It is stretched to a square, so its size does not matter."""
    grey = picture.convert("L")
    maps = {
        HOG: [_gradient_patches(_resize_to_square(grey, side)) for side in _HOG_SIDES],
        COLOUR: [rgb2lab(_resize_to_square(picture, _COLOUR_SIDE)) * _LAB_WEIGHTS],
        TEXTURE: [_filter_responses(_resize_to_square(grey, _TEXTURE_SIDE))],
    }
    return {
        name: Descriptors(
            np.concatenate([each.reshape(-1, each.shape[2]) for each in levels], dtype=np.float32),
            np.concatenate([_grid_cells(len(each)) for each in levels]),
        )
        for name, levels in maps.items()
    }


def sample_descriptors(picture: Image.Image, count: int, seed: int) -> dict[str, Floats]:
    """Up to `count` of a photo's descriptors of each kind, at random."""
    rng = np.random.default_rng(seed)
    return {
        name: rng.permutation(each.vectors)[:count]
        for name, each in local_descriptors(picture).items()
    }


def learn_codebooks(samples: Sequence[dict[str, Floats]]) -> Codebooks:
    """Cluster descriptors into words, repeatably, so that a cache can never change a result."""
    from sklearn.cluster import MiniBatchKMeans

    codebooks = {}
    for name, vocabulary in VOCABULARIES.items():
        vectors, words = np.concatenate([sample[name] for sample in samples]), vocabulary.words
        # K-means needs at least one vector for each word, so too few vectors are repeated.
        vectors = np.resize(vectors, (max(len(vectors), words), vocabulary.length))
        k_means = MiniBatchKMeans(
            words,
            init="random",
            max_iter=_K_MEANS_PASSES,
            batch_size=_K_MEANS_BATCH,
            random_state=0,
            n_init=1,
        )
        # Few or plain photos have fewer distinct descriptors than there are words.
        with warnings.catch_warnings(action="ignore"), limit_openmp_on_macos():
            codebooks[name] = k_means.fit(vectors).cluster_centers_.astype(np.float32)
    return codebooks


def count_words(picture: Image.Image, codebooks: Codebooks) -> dict[str, NDArray[np.float16]]:
    """A photo's histograms: [regions, words] for each kind of word."""
    return {
        name: _histograms(descriptors, codebooks[name], VOCABULARIES[name].votes)
        for name, descriptors in local_descriptors(picture).items()
    }


def _resize_to_square(picture: Image.Image, side: int) -> Floats:
    square = picture.resize((side, side), Image.Resampling.BICUBIC)
    return np.asarray(square, np.float32) / np.float32(255)


def _gradient_patches(grey: Floats) -> Floats:
    """HOG of every 4x4 cells; returns [rows, columns, 144]."""
    side = len(grey) // _CELL
    # One block for the whole picture: scikit-image would normalise many in a slow Python loop.
    shares = hog(
        grey,
        orientations=_ORIENTATIONS,
        pixels_per_cell=(_CELL, _CELL),
        cells_per_block=(side, side),
        block_norm="L1",
        feature_vector=False,
    )
    cells = shares[0, 0] * side**2 * np.hypot(*np.gradient(grey)).mean()
    patches = sliding_window_view(cells, (_CELLS_PER_PATCH, _CELLS_PER_PATCH), axis=(0, 1))
    patches = patches.reshape(*patches.shape[:2], -1)
    return np.asarray(np.sqrt(patches / (patches.sum(axis=2, keepdims=True) + _FLAT_PATCH)))


def _filter_responses(grey: Floats) -> Floats:
    """First and second Gaussian derivatives at three scales; returns [rows, columns, 15]."""
    responses = []
    for sigma in _SIGMAS:
        y, x = (sigma * slope for slope in np.gradient(gaussian(grey, sigma)))
        yy, xy = np.gradient(y)
        xx = np.gradient(x, axis=1)
        responses += [y, x, 1.5 * sigma * yy, 2 * sigma * xy, 1.5 * sigma * xx]
    vectors = np.stack([each[1::_TEXTURE_STEP, 1::_TEXTURE_STEP] for each in responses], axis=2)
    # Weber's law: scale each vector to the logarithm of its contrast.
    contrast = np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-6
    return np.asarray(vectors * np.log1p(contrast / _FAINT_CONTRAST) / contrast)


def _grid_cells(side: int) -> NDArray[np.intp]:
    """The `GRID` cell of each place in a square map of descriptors: [side * side]."""
    rows, columns = ((2 * np.arange(side) + 1) * count // (2 * side) for count in GRID)
    return np.asarray(rows[:, None] * GRID[1] + columns).ravel()


def _histograms(descriptors: Descriptors, codebook: Floats, votes: int) -> NDArray[np.float16]:
    """Let each descriptor vote for its `votes` nearest words; returns [regions, words]."""
    vectors, words = torch.from_numpy(descriptors.vectors), torch.from_numpy(codebook)
    closeness = torch.addmm(words.square().sum(dim=1), vectors, words.T, beta=-0.5).numpy()
    cells, places = np.zeros((len(REGIONS) - 1, len(words))), np.arange(len(vectors))
    for rank in range(votes):
        nearest = closeness.argmax(axis=1)
        closeness[places, nearest] = -np.inf
        np.add.at(cells, (descriptors.cells, nearest), _VOTE_DECAY**rank)
    return scale_histograms(np.concatenate([cells.sum(axis=0, keepdims=True), cells]))
