"""How closely samples resemble real silhouettes, with and without the detail network."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.api import sample
from shapebm.completion.detail import check_detail, with_detail
from shapebm.errors import ShapeBMError, first_line
from shapebm.evaluation.measures import is_one_piece
from shapebm.model import Model
from shapebm.networks.detail import MARGIN, detail_scale
from shapebm.progress import Progress, no_progress
from shapebm.resampling import crop_to_shape, resize_by_area

LOOK_MODEL = "facebook/dinov2-small"
_LOOK_SIDE, _LOOK_PADDING = 112, 7
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCH = 32
_MAX_REAL = 300  # evenly spaced training masks, with which samples are compared

Embedding = Callable[[Sequence[Labels]], NDArray[np.float64]]
"""A function from masks to a feature vector for each."""


def detail_figures(
    model: Model,
    training: Sequence[Labels],
    unseen: Sequence[Labels],
    count: int,
    features: Embedding,
    rng: np.random.Generator,
    device: str = "auto",
    progress: Progress = no_progress,
) -> dict[str, dict[str, float]]:
    """The measures of docs/results.md, for `count` samples and for `unseen` real masks."""
    check_detail(model)
    if min(len(training), len(unseen)) < 2:
        raise ShapeBMError("this needs at least two training masks, and two others")
    coarse = sample(model, count, seed=rng, device=device)
    fine, scale = with_detail(model, coarse, rng, progress), detail_scale(model.size)
    frame = Frame(MARGIN, MARGIN, scale * model.size[1], scale * model.size[0])
    box = slice(0, fine.shape[1]), slice(0, fine.shape[2])
    planes = (coarse[:, None] != 0).astype(np.float32)
    smoothed = [Upsampler(each, frame).silhouette(box) for each in planes]
    outlined = [Upsampler.on_grid((each != 0).astype(np.float32)).silhouette(box) for each in fine]
    real, training_rows = real_features(training, features), _pixel_rows(training)

    def measures(masks: Sequence[Labels]) -> dict[str, float]:
        masks = [mask for mask in masks if mask.any()]
        return {
            "look": squared_mmd(features(masks), real),
            "one_piece": float(np.mean([is_one_piece(mask) for mask in masks])),
            "nearest": float(_nearest_distances(_pixel_rows(masks), training_rows).mean()),
        }

    drawn, machine = fine != 0, np.array(smoothed)
    overlaps = (drawn & machine).sum(axis=(1, 2)) / (drawn | machine).sum(axis=(1, 2)).clip(min=1)
    return {
        "machine": measures([each.view(np.uint8) for each in smoothed]),
        "detail": measures(list(fine)) | {"overlap": float(overlaps.mean())},
        "outlined": measures([each.view(np.uint8) for each in outlined]),
        "real": measures(unseen),
    }


def real_features(training: Sequence[Labels], features: Embedding) -> NDArray[np.float64]:
    """The features of the training masks from which the look distance is measured."""
    return features(training[:: math.ceil(len(training) / _MAX_REAL)])


def squared_mmd(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """The unbiased squared maximum mean discrepancy of two sets of rows, with a cubic kernel."""

    def kernel(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray((x @ y.T / x.shape[1] + 1) ** 3)

    within = (kernel(x, x)[~np.eye(len(x), dtype=bool)].mean() for x in (one, other))
    return float(sum(within) - 2 * kernel(one, other).mean())


def look_features() -> Embedding:
    """Return a function that embeds silhouettes with DINOv2, which is downloaded on first use."""
    import torch

    try:
        import transformers

        network = transformers.AutoModel.from_pretrained(LOOK_MODEL, use_kernels=False).eval()
    except ImportError as error:
        raise ShapeBMError("the look distance needs `pip install transformers`") from error
    except OSError as error:
        raise ShapeBMError(f"cannot load {LOOK_MODEL}: {first_line(error)}") from error
    mean = torch.tensor(_IMAGENET_MEAN)[:, None, None]
    deviation = torch.tensor(_IMAGENET_DEVIATION)[:, None, None]

    def features(masks: Sequence[Labels]) -> NDArray[np.float64]:
        shapes = [np.pad(_stretched(mask), _LOOK_PADDING) for mask in masks]
        pictures = (torch.tensor(1 - np.array(shapes))[:, None] - mean) / deviation
        with torch.no_grad():
            rows = [
                network(pixel_values=batch).pooler_output for batch in torch.split(pictures, _BATCH)
            ]
        return torch.cat(rows).double().numpy()

    return features


def _stretched(mask: Labels) -> NDArray[np.float32]:
    """The mask's bounding box, resized to a square."""
    return resize_by_area(crop_to_shape(mask) != 0, (_LOOK_SIDE, _LOOK_SIDE))


def _pixel_rows(masks: Sequence[Labels]) -> Flags:
    """Each mask, stretched to a square and flattened: [n, pixels]."""
    return np.array([_stretched(mask).ravel() > 0.5 for mask in masks])


def _nearest_distances(shapes: Flags, others: Flags) -> NDArray[np.float32]:
    """For each shape, the fraction of its pixels that differ from the nearest of `others`."""
    a, b = shapes.astype(np.float32), others.astype(np.float32)
    differing = a.sum(axis=1)[:, None] + b.sum(axis=1) - 2 * a @ b.T
    return np.asarray(differing.min(axis=1) / shapes.shape[1])
