"""Upsampling the machine's shape to a smooth shape on the canvas, with the detail network."""

from functools import partial

import numpy as np

from shapebm.arrays import Floats, grown
from shapebm.canvas.detail import (
    beyond_canvas,
    detail_frame,
    known_from_paint,
    update_changed_detail,
)
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.detail import keep_whole, known_from_sticks
from shapebm.editing.conditions import follows_sticks
from shapebm.editing.request import Start
from shapebm.editing.scene import Scene
from shapebm.networks.detail import FINENESS, FREEDOM, DetailNetwork, detail_size, upsample_linear
from shapebm.rigging.tracing import skeleton_of


def draw_shape(network: DetailNetwork | None, scene: Scene, planes: Floats, seed: int) -> Upsampler:
    """Upsample the machine's `planes`, [parts, height, width], with the `network` if given."""
    grid, request, size = scene.grid, scene.request, (planes.shape[1], planes.shape[2])
    place = detail_frame(grid.frame, size)
    if network is None:
        if scene.zone is None or request.start is Start.NOISE:
            return Upsampler(planes, grid.frame)
        # The machine's outline is coarse, so keep the stored outline wherever it is unchanged.
        fine = place.resample(scene.coverage, scene.view.frame, detail_size(size))
        return Upsampler(update_changed_detail(fine, grid.inside, planes.sum(axis=0))[None], place)
    known, freedom = _known_pixels(scene, planes), FREEDOM
    if scene.is_stroke:
        return Upsampler(network.draw_stroke(planes, known, seed), place)
    keeps_pose = request.start is Start.DETAILS and request.seen is None
    is_local = scene.zone is not None and request.start is not Start.NOISE
    if follows_sticks(request) or keeps_pose or is_local:
        freedom = network.close_freedom
    if keeps_pose:  # clamp the skeleton, or each New Details would move the legs a little
        shape = upsample_linear(planes.sum(axis=0)) > 0.5
        known[skeleton_of(shape) & ~grown(~shape, 2) & (known == 0)] = 1
    mend = partial(keep_whole, planes)
    return Upsampler(network.draw(planes, known, seed, freedom, mend, FINENESS), place)


def _known_pixels(scene: Scene, planes: Floats) -> Floats:
    """The fixed pixels of the detailed shape: -1 for background, 1 for shape, and 0 for free.

    Paint takes priority over sticks.
    """
    request, frame, size = scene.request, scene.grid.frame, (planes.shape[1], planes.shape[2])
    if scene.zone is None:
        known = known_from_paint(request.paint.array, frame, size)
    else:
        layers = np.stack([scene.on - scene.off, scene.coverage, scene.zone.region])
        place = detail_frame(frame, size)
        known, coverage, region = place.resample(layers, scene.view.frame, detail_size(size))
    if follows_sticks(request) and not scene.is_stroke:
        sticks = known_from_sticks(frame.to_grid(request.figure.segments, size), planes)
        known = np.where(known == 0, sticks, known)
    if scene.zone is None:
        known[beyond_canvas(request.coverage.size, frame, size) > 0] = -1
        return known
    return np.asarray(np.where(region > 0.01, known, 2 * coverage - 1).clip(-1, 1), np.float32)
