"""A strip of a model's samples, which helps a user to choose a model."""

import numpy as np

from shapebm.arrays import Floats, Labels, one_hot
from shapebm.canvas.detail import detail_frame
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.api import sample
from shapebm.completion.detail import with_detail
from shapebm.live.shortlist import Shortlist
from shapebm.model import Model
from shapebm.networks.detail import FINENESS
from shapebm.resampling import bounding_box

PREVIEW_SIZE = (220, 600)

_DRAWN, _SHOWN, _MAX_SHOWN = 64, 3, 6
_GAP = 24


def preview_strip(model: Model) -> Labels:
    """A few good and varied samples side by side, as labels of `PREVIEW_SIZE`."""
    rng = np.random.default_rng(0)
    drawn = sample(model, 2 * _DRAWN, seed=rng, device="cpu")
    pool, shortlist = drawn[:_DRAWN], Shortlist(drawn[_DRAWN:] != 0)
    height, width = PREVIEW_SIZE
    count = int(np.clip(round(width / height / model.card.aspect_ratio), _SHOWN, _MAX_SHOWN))
    masks = pool != 0
    shapes = pool[shortlist.choose(masks, shortlist.costs(masks), count, masks[:0])]
    if model.detail:
        shapes = with_detail(model, shapes, rng, stays_whole=True, fineness=FINENESS)
    planes = one_hot(shapes, model.geometry.labels)[:, 1:].astype(np.float32)
    return np.hstack([_tile(model, each, height, width // count) for each in planes])


def _tile(model: Model, planes: Floats, height: int, width: int) -> Labels:
    """One shape at its class's proportions, as large as the tile has room for."""
    frame, grid = Frame(0, 0, 1000 * model.card.aspect_ratio, 1000), planes.shape[1:]
    frame = frame if grid == model.size else detail_frame(frame, model.size)
    rows, columns = bounding_box(planes.sum(axis=0) > 0)
    corners = frame.to_canvas(
        np.array([(columns.start, rows.start), (columns.stop, rows.stop)]), grid
    )
    scale = ((width - _GAP, height - _GAP) / (corners[1] - corners[0]).clip(min=1)).min()
    left, top = (width / 2, height / 2) + scale * (frame.corners[0] - corners.mean(axis=0))
    sides = max(scale * frame.width, 1), max(scale * frame.height, 1)
    shape, box = Upsampler(planes, Frame(left, top, *sides)), (slice(0, height), slice(0, width))
    return np.asarray(shape.silhouette(box) * shape.likeliest_parts(box), np.uint8)
