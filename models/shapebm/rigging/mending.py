"""A posed skin on a model's grid, with the model redrawing the joints that posing distorted.

Documents of version 5 did not store their shapes, so opening one redraws its joints in this way.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points
from shapebm.canvas.detail import detail_frame
from shapebm.canvas.frame import Frame, frame_for
from shapebm.canvas.upsampler import Upsampler
from shapebm.model import Model
from shapebm.networks.detail import DetailNetwork, detail_size, upsample_linear
from shapebm.rigging.figure import Figure
from shapebm.rigging.skin import Piece, Skin, piece_corners, piece_planes
from shapebm.segments import pixel_indices

FULL_SIDE = 768
"""Pixels along the longer side of the picture in which a posed skin is finished."""

_LEAST_BEND, _FULL_BEND = np.radians([8, 35])  # between which redrawing of a joint fades in
_ZONE = 1.6  # the radius that is wholly redrawn, in half-widths of the limb at the joint
_LEAST_ZONE = 0.03  # the least such radius, as a share of the frame
_LEEWAY = 1.7  # a blur, in detailed pixels; the network may redraw the blurred edge
_FREEDOM = 0.3  # of the detail network
_ROOM = 0.015  # the frame's margin, as a share of the shape's box
_OUTLINE = 0.4  # a level of coverage just outside the outline
_SPECK = 0.002  # a piece with less than this share of the shape's area is removed


def frame_around_pieces(model: Model, points: Points, mirrored: bool) -> Frame:
    """The frame of the grid of `model`, for a shape with the same bounding box as `points`."""
    least, sides = points.min(axis=0), np.ptp(points, axis=0).clip(min=4)
    left, top = (least - _ROOM * sides).tolist()
    width, height = (sides * (1 + 2 * _ROOM)).tolist()
    return frame_for(model, Frame(left, top, width, height, mirrored))


@dataclass(frozen=True, eq=False)
class PosedSkin:
    """A skin in one pose, rasterised on the grid of `model`, which lies at `frame`."""

    model: Model
    skin: Skin
    pose: Figure
    frame: Frame

    @classmethod
    def framed(cls, model: Model, skin: Skin, pose: Figure, mirrored: bool) -> "PosedSkin":
        corners = piece_corners(skin.posed(pose))
        return cls(model, skin, pose, frame_around_pieces(model, corners, mirrored))

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        return self.skin.posed(self.pose)

    @cached_property
    def coarse(self) -> Floats:
        """Each part's share of the model's pixels."""
        return piece_planes(self.pieces, self.frame, self.model.size, len(self.model.parts))

    @cached_property
    def fine(self) -> Floats:
        """The silhouette at the detail network's size."""
        size = self.model.size
        frame = detail_frame(self.frame, size)
        return np.asarray(piece_planes(self.pieces, frame, detail_size(size), 1)[0])

    @cached_property
    def bent(self) -> Floats:
        """How much each of the model's pixels lies at a joint that has bent, from 0 to 1."""
        height, width = size = self.model.size
        cells = np.stack(
            np.meshgrid(np.arange(0.5, width), np.arange(0.5, height)), axis=-1
        ).astype(float)
        centres, zones = self.frame.to_canvas(cells, size), np.zeros(size, np.float32)
        least = _LEAST_ZONE * max(self.frame.width, self.frame.height)
        bends = self.skin.bends(self.pose) if self.pose != self.skin.figure else []
        for place, flesh, angle in bends:
            if angle > _LEAST_BEND:
                strength = min((angle - _LEAST_BEND) / (_FULL_BEND - _LEAST_BEND), 1)
                apart = np.hypot(*(centres - place).transpose(2, 0, 1)) / max(_ZONE * flesh, least)
                np.maximum(zones, strength * (3 - 2 * apart).clip(0, 1), out=zones)
        return zones

    @cached_property
    def broken(self) -> Floats:
        """How much each detailed pixel needs redrawing, 0 to 1: near bent joints and open seams."""
        if self.pose == self.skin.figure:
            return np.zeros_like(self.fine)
        size, frame = self.fine.shape, detail_frame(self.frame, self.model.size)
        seams = pixel_indices(frame.to_grid(self.skin.seams(self.pose), size), size)
        exposed = np.zeros_like(self.fine)
        exposed[seams] = scipy.ndimage.minimum_filter(self.fine, 3)[seams] < 0.3
        near = scipy.ndimage.gaussian_filter(scipy.ndimage.maximum_filter(exposed, 7), 1.5)
        return np.asarray(np.maximum(upsample_linear(self.bent), (1.5 * near - 0.1).clip(0, 1)))

    def known(self, opened: Floats | None = None) -> Floats:
        """The pixels that the detail network must keep, from -1 to 1, and 0 where it may draw.

        It may draw at the edges that need redrawing, and where `opened`, which is on the model's
        grid.
        """
        blurred = scipy.ndimage.gaussian_filter(self.fine, _LEEWAY)
        is_free = (self.broken > 0) & (np.abs(blurred - 0.5) < 0.47)
        if opened is not None:
            is_free |= _reaching_margins(opened) > 0
        return np.where(is_free, np.float32(0), 2 * self.fine - 1)

    def mend_joints(self, network: DetailNetwork, machine: Floats) -> Floats:
        """Redraw the joints from the `machine`'s planes. A mean is used, to avoid flicker."""
        return np.asarray(network.mean(machine, self.known(), _FREEDOM).sum(axis=0))

    def finished(
        self,
        machine: Floats,
        redrawn: Floats | None,
        opened: Floats | None = None,
    ) -> Upsampler:
        """The skin at full size, with the model's version at bent joints and where `opened`.

        machine: the machine's planes.
        redrawn: the detail network's silhouette, if there is one.
        """
        frame, parts = detail_frame(self.frame, self.model.size), len(self.model.parts)
        # Round the size up to a multiple of 32, since an interpolation matrix is cached for each
        # size.
        longer = max(frame.width, frame.height)
        height, width = (
            32 * math.ceil(FULL_SIDE * each / longer / 32) for each in (frame.height, frame.width)
        )
        planes = piece_planes(self.pieces, frame, (height, width), parts)
        weight = self.broken
        weight = weight if opened is None else np.maximum(weight, _reaching_margins(opened))
        if not weight.any():
            return Upsampler(planes, frame)
        if redrawn is None:  # the machine is too coarse to improve a joint, but can change a limb
            change = upsample_linear(
                (machine - self.coarse).sum(axis=0) * (0 if opened is None else opened)
            )
            redrawn = (self.fine + 3 * change).clip(0, 1)
        weight, redrawn = (_resized(each, height, width) for each in (weight, redrawn))
        sharp = planes.sum(axis=0)
        # Blending edges that are equally soft moves one toward the other, with no step.
        soft = scipy.ndimage.gaussian_filter(sharp, 0.6 * width / self.fine.shape[1])
        shape = sharp + (4 * weight).clip(max=1) * (soft - sharp) + weight * (redrawn - soft)
        shape = shape.clip(0, 1)
        shape[_specks(shape > _OUTLINE)] = 0
        if parts == 1:
            return Upsampler(shape[None], frame)
        shares = planes + 1e-3 * _resized(upsample_linear(machine), height, width).clip(min=1e-6)
        return Upsampler(shape * shares / shares.sum(axis=0), frame)


def _specks(inside: Flags) -> Flags:
    """Tiny pieces, such as a cut may leave between two limbs."""
    pieces = scipy.ndimage.label(inside)[0]
    is_speck = np.bincount(pieces.ravel()) < _SPECK * inside.sum()
    return np.asarray(is_speck[pieces] & inside)


def _reaching_margins(opened: Floats) -> Floats:
    """Upsample `opened` to the detailed size, and extend its edges into the margins."""
    cover = upsample_linear(np.ones_like(opened))
    nearest = scipy.ndimage.distance_transform_edt(cover < 0.99, return_indices=True)[1]
    return np.asarray(upsample_linear(opened)[*nearest])


def _resized(planes: Floats, height: int, width: int) -> Floats:
    down, across = (
        _smooth_weights(new, old)
        for new, old in zip((height, width), planes.shape[-2:], strict=True)
    )
    return down @ planes @ across.T


def _smooth_weights(new: int, old: int) -> Floats:
    gaps = ((np.arange(new) + 0.5) * old / new - 0.5)[:, None] - np.arange(old)
    weights = np.exp(-np.square(gaps).clip(max=30), dtype=np.float32)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
