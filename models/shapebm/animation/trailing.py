"""Follow-through: how a cape, a tail or hair lags behind the bone that holds it."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Points
from shapebm.rigging.skeleton import Complex, to_complex, to_points, unit
from shapebm.rigging.skin import Prop

_LINKS = 12  # the segments into which a prop is divided
_LAG = 0.16  # seconds by which the tip is behind the root
_DRAG = 0.75  # air drag at a speed of one body length per second, relative to the prop's stiffness
_JOLT = 0.55  # a factor on the drag from the bone's own movements, which are brief
_MAX_DRAG = 2.6
_WEIGHT = 0.6  # the share of the bone's rotation that the tip does not follow, since it hangs
_FLUTTER = 0.1, 0.42  # radians at the tip, in still air and at the greatest drag
_FLUTTER_RATE = 2.6  # cycles per second, at the greatest drag
_LYING = 0.05  # the thickness of a prop that lies on the ground, as a share of its length
_RIPPLES = 0.9  # wavelengths along the prop


def with_follow_through(
    props: Sequence[Prop],
    seconds: float,
    loops: bool,
    velocity: complex,
    size: float,
    ground: float | None,
) -> list[Prop]:
    """Bend a prop in each frame of a clip, so that it lags and flutters.

    The bend depends only on recent frames, which wrap round in a loop, so the result loops too.
    props: the prop in each frame, placed as if it were rigid.
    seconds: the clip's duration.
    velocity: the body's, in pixels per second.
    size: the body's longer side.
    ground: the y of the ground, if there is one.
    """
    count, anchors = len(props), np.array([complex(*prop.anchor) for prop in props])
    offsets = [
        to_complex(np.vstack(prop.curves)) - at for prop, at in zip(props, anchors, strict=True)
    ]
    tip = np.abs(offsets[0]).argmax()
    length, ways = abs(offsets[0][tip]), unit(np.array([each[tip] for each in offsets]))
    if length < 1e-6 or count < 2:
        return list(props)
    mode: Literal["wrap", "nearest"] = "wrap" if loops else "nearest"
    speeds = scipy.ndimage.correlate1d(anchors, [-0.5, 0, 0.5], mode=mode) * count / seconds
    air = -_DRAG * (_JOLT * speeds + velocity) / size
    air = scipy.ndimage.gaussian_filter1d(air, 0.05 * count / seconds, mode=mode)
    air = unit(air) * np.abs(air).clip(max=_MAX_DRAG)
    usual = unit(ways.mean()) if loops else ways[0]

    shares, frames = (np.arange(_LINKS) + 0.5) / _LINKS, np.arange(count)
    drag_share = np.abs(air).mean() / _MAX_DRAG
    beats = max(round(_FLUTTER_RATE * seconds * np.sqrt(drag_share)), 1)
    flutter = _FLUTTER[0] + (_FLUTTER[1] - _FLUTTER[0]) * np.sqrt(drag_share)
    turns = np.empty((count, _LINKS), complex)
    for link, share in enumerate(shares):
        earlier = frames - share * _LAG * count / seconds
        way, wind = (
            np.interp(earlier, frames, v, period=count if loops else None) for v in (ways, air)
        )
        way = unit(way + _WEIGHT * np.sqrt(share) * (usual - way))
        ripple = flutter * share * np.sin(2 * np.pi * (beats * frames / count - _RIPPLES * share))
        turns[:, link] = unit(way + (0.35 + 0.65 * share) * wind) * np.exp(1j * ripple) / ways
    return [
        prop.moved(partial(_bent, anchor, length * way, own, ground))
        for prop, anchor, way, own in zip(props, anchors, ways, turns, strict=True)
    ]


def _bent(
    anchor: complex, axis: complex, turns: Complex, ground: float | None, points: Points
) -> Points:
    """Bend `points`: each segment of `axis`, from `anchor` on, rotates by one of `turns`."""
    offsets, length = (to_complex(points) - anchor) / axis, abs(axis)
    if not np.abs(offsets).any():
        return points
    shares, ends = offsets.real.clip(0, 1), np.linspace(0, 1, len(turns) + 1)
    spine = scipy.interpolate.CubicSpline(ends, np.r_[0, turns.cumsum()] / len(turns))
    bent = anchor + axis * (spine(shares) + unit(spine(shares, 1)) * (offsets - shares))
    if ground is None:
        return to_points(bent)
    # What would go below the ground lies along it, and keeps a little thickness.
    heights, thickness = ground - bent.imag, _LYING * length
    pressed = thickness / (2 - np.minimum(heights, thickness) / thickness)
    return to_points(bent.real + 1j * (ground - np.where(heights < thickness, pressed, heights)))
