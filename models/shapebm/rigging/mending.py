"""A posed skin as a model sees it, and redrawn where a move has broken it.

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
from shapebm.networks.detail import DetailNetwork, detail_size, enlarged
from shapebm.rigging.figure import Figure
from shapebm.rigging.skin import Piece, Skin, piece_corners, piece_planes
from shapebm.segments import pixel_indices

FULL_SIDE = 768
"""Pixels along the longer side of the picture in which a posed skin is finished."""

_LEAST_BEND, _FULL_BEND = np.radians([8, 35])
_ZONE = 1.6  # of the flesh at a joint, within which it is wholly redrawn
_LEAST_ZONE = 0.03  # of the frame
_LEEWAY = 1.7  # pixels of the detailed picture: the blur whose fringe the network may redraw
_FREEDOM = 0.3
_ROOM = 0.015
_OUTLINE, _CRUMB = 0.4, 0.002  # a level just outside the outline; a share of the area


def frame_around_pieces(model: Model, points: Points, mirrored: bool) -> Frame:
    """The frame in which `model` sees a shape that has `points` among its outermost."""
    least, sides = points.min(axis=0), np.ptp(points, axis=0).clip(min=4)
    (left, top), (width, height) = (
        (least - _ROOM * sides).tolist(),
        (sides * (1 + 2 * _ROOM)).tolist(),
    )
    return frame_for(model, Frame(left, top, width, height, mirrored))


@dataclass(frozen=True, eq=False)
class PosedSkin:
    """A skin in one pose, as `model` sees it in `frame`."""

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
        for place, flesh, angle in (
            self.skin.bends(self.pose) if self.pose != self.skin.figure else ()
        ):
            if angle > _LEAST_BEND:
                strength = min((angle - _LEAST_BEND) / (_FULL_BEND - _LEAST_BEND), 1)
                apart = np.hypot(*(centres - place).transpose(2, 0, 1)) / max(_ZONE * flesh, least)
                np.maximum(zones, strength * (3 - 2 * apart).clip(0, 1), out=zones)
        return zones

    @cached_property
    def broken(self) -> Floats:
        """From 0 to 1 at the detailed size: near bent joints, and cuts that have come to light."""
        if self.pose == self.skin.figure:
            return np.zeros_like(self.fine)
        size, frame = self.fine.shape, detail_frame(self.frame, self.model.size)
        seams = pixel_indices(frame.to_grid(self.skin.seams(self.pose), size), size)
        exposed = np.zeros_like(self.fine)
        exposed[seams] = scipy.ndimage.minimum_filter(self.fine, 3)[seams] < 0.3
        near = scipy.ndimage.gaussian_filter(scipy.ndimage.maximum_filter(exposed, 7), 1.5)
        return np.asarray(np.maximum(enlarged(self.bent), (1.5 * near - 0.1).clip(0, 1)))

    def known(self, opened: Floats | None = None) -> Floats:
        """What the detail network must keep: all but the edges that broke, and what is opened."""
        blurred = scipy.ndimage.gaussian_filter(self.fine, _LEEWAY)
        is_free = (self.broken > 0) & (np.abs(blurred - 0.5) < 0.47)
        if opened is not None:
            is_free |= _reaching_margins(opened) > 0
        return np.where(is_free, np.float32(0), 2 * self.fine - 1)

    def mend_joints(self, network: DetailNetwork, machine: Floats) -> Floats:
        """The detailed silhouette, from the `machine`'s planes. As a mean, it does not flicker."""
        return np.asarray(network.mean(machine, self.known(), _FREEDOM).sum(axis=0))

    def finished(
        self,
        machine: Floats,
        redrawn: Floats | None,
        opened: Floats | None = None,
        side: int = FULL_SIDE,
    ) -> Upsampler:
        """The skin at `side` pixels, with the model's version at bent joints and where `opened`.

        machine: its planes; redrawn: the detail network's silhouette, if there is one.
        """
        frame, parts = detail_frame(self.frame, self.model.size), len(self.model.parts)
        # Few different sizes, since the matrices that interpolate each are kept.
        longer = max(frame.width, frame.height)
        height, width = (
            32 * math.ceil(side * each / longer / 32) for each in (frame.height, frame.width)
        )
        planes = piece_planes(self.pieces, frame, (height, width), parts)
        weight = self.broken
        weight = weight if opened is None else np.maximum(weight, _reaching_margins(opened))
        if not weight.any():
            return Upsampler(planes, frame)
        if redrawn is None:  # the machine is too coarse to better a joint, but can change a limb
            change = enlarged(
                (machine - self.coarse).sum(axis=0) * (0 if opened is None else opened)
            )
            redrawn = (self.fine + 3 * change).clip(0, 1)
        weight, redrawn = (_resized(each, height, width) for each in (weight, redrawn))
        sharp = planes.sum(axis=0)
        # Blending edges that are equally soft moves one toward the other, with no step.
        soft = scipy.ndimage.gaussian_filter(sharp, 0.6 * width / self.fine.shape[1])
        shape = sharp + (4 * weight).clip(max=1) * (soft - sharp) + weight * (redrawn - soft)
        shape = shape.clip(0, 1)
        shape[_crumbs(shape > _OUTLINE)] = 0
        if parts == 1:
            return Upsampler(shape[None], frame)
        shares = planes + 1e-3 * _resized(enlarged(machine), height, width).clip(min=1e-6)
        return Upsampler(shape * shares / shares.sum(axis=0), frame)


def _crumbs(inside: Flags) -> Flags:
    """Tiny pieces, such as a cut may leave between two limbs."""
    pieces = scipy.ndimage.label(inside)[0]
    return np.asarray((np.bincount(pieces.ravel()) < _CRUMB * inside.sum())[pieces] & inside)


def _reaching_margins(opened: Floats) -> Floats:
    """`opened` at the detailed size. Its edges carry on into the margins, where ears lie."""
    cover = enlarged(np.ones_like(opened))
    nearest = scipy.ndimage.distance_transform_edt(cover < 0.99, return_indices=True)[1]
    return np.asarray(enlarged(opened)[*nearest])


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
