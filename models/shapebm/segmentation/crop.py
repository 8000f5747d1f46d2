"""The part of a photo around a box, resized for segmentation, and its colour statistics."""

import math
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.frame import Box, Frame
from shapebm.segmentation.outline_network import SIDE

_MARGIN = 0.14  # on each side, as a fraction of the box; provides background colours
# From RGB to lightness and two opponent colours.
_OPPONENTS = np.array([(0.3, 0.59, 0.11), (1.5, -1.5, 0), (0.6, 0.6, -1.2)], np.float32)
_BINS, _BLUR = 20, 0.8  # of a colour histogram: its bins per channel, and its smoothing in bins
_LEAST_RANGE = 0.25  # of a channel, so that noise is not spread over all the bins
_UNSEEN = 0.02  # the weight of a uniform floor under a histogram, for colours that were not seen
_BAND = 2.5  # pixels whose logit is smaller than this are near the outline
_NEIGHBOURHOOD = 2.0  # the radius of a local mean colour, in pixels of the crop
_LEAST_ZOOM = 3  # below this enlargement, the network's outline is better than the pixels' colours
_EDGE_WEIGHT = 2.0  # logits
_LEAST_CONTRAST = 25.0  # out of 255; a weaker edge has less effect


class Crop:
    """The part of a photo around `box`, resized to a square of `SIDE` pixels.

    photo: in RGB. It may have a lower resolution than the canvas.
    canvas: the height and width of the masks, in whose pixels `box` is given.
    """

    def __init__(self, photo: Image.Image, canvas: tuple[int, ...], box: Frame) -> None:
        reach = _MARGIN * np.array([box.width, box.height])
        least = np.floor(box.corners[0] - reach).clip(0, np.subtract(canvas[::-1], 1))
        greatest = np.ceil(box.corners[1] + reach).clip(least + 1, canvas[::-1])
        (left, top), (right, bottom) = least.astype(int).tolist(), greatest.astype(int).tolist()
        self.region: Box = slice(top, bottom), slice(left, right)
        self.frame = Frame(left, top, right - left, bottom - top)
        self._photo = photo
        scales = np.tile(np.divide(photo.size, canvas[::-1]), 2)
        source = np.minimum([left, top, right, bottom] * scales, [*photo.size, *photo.size])
        self._source = tuple(source)  # the region, in the photo's pixels
        self._pixels = self._resized((SIDE, SIDE)).astype(np.float32)
        colours = np.moveaxis(np.sqrt(self._pixels / 255 + 0.02) @ _OPPONENTS.T, 2, 0)
        low, high = np.percentile(colours[:, ::3, ::3], [0.3, 99.7], axis=(1, 2), keepdims=True)
        shares = (colours - low) / np.maximum(high - low, _LEAST_RANGE)
        self.colours: Floats = np.asarray(4 * (shares - shares.mean((1, 2), keepdims=True)), "f4")
        """Lightness and two opponent colours, scaled to this crop: [3, SIDE, SIDE]."""
        bins = (shares * _BINS).astype(int).clip(0, _BINS - 1)
        self._bins = np.ravel_multi_index(tuple(bins), (_BINS,) * 3)

    def inner(self, frame: Frame) -> Frame:
        """Convert a frame from the canvas's pixels to this crop's."""
        (left, top), (right, bottom) = self.frame.to_grid(frame.corners, (SIDE, SIDE)).tolist()
        return Frame(left, top, max(right - left, 1), max(bottom - top, 1), frame.mirrored)

    def outer(self, frame: Frame) -> Frame:
        """Convert a frame from this crop's pixels to the canvas's."""
        (left, top), (right, bottom) = self.frame.to_canvas(frame.corners, (SIDE, SIDE)).tolist()
        return Frame(left, top, max(right - left, 1), max(bottom - top, 1), frame.mirrored)

    def sample(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Sample an array of the canvas's size at 2x2 points per pixel of the crop.

        This takes the same time for a canvas of any size.
        """
        steps = (np.arange(2 * SIDE) + 0.5) / (2 * SIDE)
        rows, columns = ((s.start + steps * (s.stop - s.start)).astype(int) for s in self.region)
        return np.asarray(pixels.take(rows, axis=0).take(columns, axis=1))

    def shares(self, flags: Flags) -> Floats:
        """Average `flags` from `sample` to the coverage of each pixel: [SIDE, SIDE]."""
        counts = flags.view(np.uint8)
        counts = counts[::2] + counts[1::2]
        return (counts[:, ::2] + counts[:, 1::2]) * np.float32(0.25)

    def log_likelihood(self, weights: Floats) -> Floats:
        """The log likelihood of each pixel's colour, in a histogram with these pixel `weights`."""
        counts = np.bincount(self._bins.ravel(), weights.ravel(), _BINS**3).astype(np.float32)
        smooth = scipy.ndimage.gaussian_filter(counts.reshape((_BINS,) * 3), _BLUR, truncate=2.5)
        shares = smooth.ravel() / max(smooth.sum(), 1e-6) + _UNSEEN / _BINS**3
        return np.asarray(np.log(shares)[self._bins], np.float32)

    def enlarged(self, logits: Floats, follows_edges: bool) -> Flags:
        """Enlarge `logits` to the size of `region`, and return where they are positive.

        follows_edges: whether to move pixels near the outline to the side whose colour is closer.
        """
        size = round(self.frame.width), round(self.frame.height)
        large = np.array(Image.fromarray(logits).resize(size, Image.Resampling.BILINEAR))
        zoom = math.sqrt(large.size) / SIDE
        if follows_edges and zoom > _LEAST_ZOOM:
            rows, columns = np.nonzero(np.abs(large) < _BAND)
            near = (rows + 0.5) * SIDE / size[1] - 0.5, (columns + 0.5) * SIDE / size[0] - 0.5
            inside, outside = (self._local_colours(sign * logits > _BAND, near) for sign in (1, -1))
            contrast = inside - outside
            colours = self._resized(size)[rows, columns]
            along = ((colours - (inside + outside) / 2) * contrast).sum(axis=1)
            # About 1 for the colour inside, and -1 for the colour outside.
            side = 2 * along / (np.square(contrast).sum(axis=1) + _LEAST_CONTRAST**2)
            votes = np.zeros_like(large)
            votes[rows, columns] = _EDGE_WEIGHT * side.clip(-1, 1)
            large += scipy.ndimage.uniform_filter(votes, 1 + 2 * round(zoom / 6))
        return np.asarray(large > 0)

    def enlarged_labels(self, scores: Floats) -> Labels:
        """For each pixel of `region`, 1 plus the index of the plane of `scores` that is highest."""
        planes = [np.asarray(Image.fromarray(each).resize((3 * SIDE, 3 * SIDE))) for each in scores]
        labels = Image.fromarray((1 + np.argmax(planes, axis=0)).astype(np.uint8))
        size = round(self.frame.width), round(self.frame.height)
        return np.array(labels.resize(size, Image.Resampling.NEAREST))

    def _local_colours(self, among: Flags, places: tuple[NDArray[Any], ...]) -> Floats:
        """The mean colour of the pixels `among` that lie near each place: [places, 3]."""
        weights = among + np.float32(1e-4)
        sums = np.dstack([self._pixels * weights[..., None], weights])
        sums = scipy.ndimage.gaussian_filter(sums, _NEIGHBOURHOOD, axes=(0, 1))
        means = np.moveaxis(sums[..., :3] / sums[..., 3:], 2, 0)
        read = scipy.ndimage.map_coordinates
        return np.stack([read(each, places, order=1, mode="nearest") for each in means], axis=1)

    def _resized(self, size: tuple[int, int]) -> Labels:
        return np.asarray(self._photo.resize(size, Image.Resampling.BILINEAR, self._source))
