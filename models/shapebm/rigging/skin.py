"""A shape that is bound to a stick figure, and follows it. See docs/animation.md.

The shape is cut into a piece for each limb. Pieces overlap wherever limbs meet or cross, so each
is whole, and bends along its own bones alone. That is why crossed limbs come apart again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, Self

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Curve, Flags, Floats, Points
from shapebm.canvas.frame import Frame
from shapebm.rasterising import polygon_coverage, signed_area
from shapebm.rigging.figure import Figure, Place, Role
from shapebm.rigging.skeleton import (
    Complex,
    Limb,
    bone_vectors,
    limbs_of,
    to_complex,
    to_points,
    unit,
)
from shapebm.segments import pixel_indices, squared_distances

_BEND_LENGTH = 1.15  # half-widths to each side of a joint, over which a limb bends
_MAX_BEND_LENGTH = 0.48  # of the shorter bone
_CORE, _FLARE = 0.28, 0.75  # slopes from a limb's axis, between which flesh stops turning with it
_WIDE_TURN, _SHRINKAGE = np.radians(75), 0.65
_CREASING = np.radians(40)
_SEAM_GRID = 160
_ANKLE_RISE = 0.85  # of the length over which an ankle bends: by so much it does that higher up
_WRIST_BLEND = 0.12  # of a wing's span, over which it folds
_LEAST_SPREAD = 0.15  # of a wing's bone, by which it must lead away from the trunk's line
_ROOT_START, _ROOT_END = 0.25, 1.25  # of the way out of the body, between which a limb turns


class Piece(NamedTuple):
    """The outlines of one part within one limb. Holes run the other way."""

    limb: int
    part: int  # from 0
    curves: tuple[Curve, ...]


class Prop(NamedTuple):
    """Something that a bone carries whole, such as a sword or a cape."""

    curves: tuple[Curve, ...]
    bone: int  # 0 while there are no bones
    anchor: Place  # where it is held
    trails: bool = False  # whether it follows through in an animation, or stays rigid
    part: int = 0

    def moved(self, move: Callable[[Points], Points], flips: bool = False) -> "Prop":
        curves = tuple(move(curve)[:: -1 if flips else 1] for curve in self.curves)
        x, y = move(np.array([self.anchor]))[0].tolist()
        return self._replace(curves=curves, anchor=(x, y))


class _Binding(NamedTuple):
    """How some points follow one limb. Its shares are [bones, points]."""

    points: Complex
    turning: Points  # the share of each joint's turn that a point takes
    sliding: Points  # of each bone's growth in length
    swelling: Complex  # its offset from each bone, as far as that bone carries it
    flare: Points  # [points]: how much it is webbing between the limb and the body
    inward: Complex  # [points]: the way from there to the limb proper


@dataclass(frozen=True, eq=False)
class Skin:
    """A shape in the pose `figure`. Without bones, it is one rigid piece."""

    figure: Figure
    pieces: tuple[Piece, ...]
    half_widths: tuple[float, ...]
    """For each bone, the flesh at its inner joint; for a limb's first, the way out of the body."""
    props: tuple[Prop, ...] = ()

    @cached_property
    def limbs(self) -> tuple[Limb, ...]:
        return fleshed_limbs(self.figure)

    def posed(self, pose: Figure) -> tuple[Piece, ...]:
        """The pieces in `pose`, which has the same bones."""
        return self.pieces if pose == self.figure else _posed(self, pose)

    def posed_limb(self, number: int, pose: Figure) -> Points:
        """The points of one limb's outlines in `pose`."""
        skin = self._mirror_image if self.is_turned_round(number, pose) else self
        return skin._move(number, skin._bindings[number], pose)

    def is_turned_round(self, number: int, pose: Figure) -> bool:
        """Whether a person's foot points the other way in `pose`, so that its leg is mirrored."""
        bones, roles = self.limbs[number].bones, self.figure.bone_roles
        if len(bones) < 2 or roles[bones[-1]] is not Role.FOOT or Role.ARM not in roles:
            return False
        shins_and_feet = (bone_vectors(each)[list(bones[-2:])] for each in (self.figure, pose))
        bound, posed = ((foot * shin.conjugate()).imag for shin, foot in shins_and_feet)
        return bool(bound * posed < 0)

    def posed_props(self, pose: Figure) -> list[Prop]:
        """Each keeps its anchor in the flesh, and turns as its bone does."""
        if pose == self.figure:
            return list(self.props)
        turns, posed = unit(bone_vectors(pose)) / unit(bone_vectors(self.figure)), []
        for prop, (limb, binding) in zip(self.props, self._anchors, strict=True):
            held_at = complex(*self._move(limb, binding, pose)[0])
            shift = held_at - turns[prop.bone] * complex(*prop.anchor)
            posed.append(prop.moved(partial(_rigidly, turns[prop.bone], shift)))
        return posed

    def limb_of(self, bone: int) -> int:
        """The limb that a bone belongs to, or for a collar or a loop the first that it touches."""
        holds = [bone in limb.bones for limb in self.limbs]
        touches = [bool({*limb.joints} & {*self.figure.bones[bone]}) for limb in self.limbs]
        return int(np.argmax(holds if any(holds) else touches))

    def carry(self, points: Points, pose: Figure, limb: int | None = None) -> Points:
        """Where `points` go in `pose`, each with the nearest limb unless one is given."""
        if not self.figure or not len(points):
            return points
        owners = self.nearest_limbs(points) if limb is None else np.full(len(points), limb)
        moved = points.copy()
        for number in np.unique(owners).tolist():
            own = owners == number
            moved[own] = self._move(number, self._bind(number, points[own]), pose)
        return moved

    def nearest_limbs(self, points: Points) -> np.ndarray:
        """The limb whose outline is nearest to each point, or that holds it."""
        samples = [
            np.vstack([to_points(binding.points), self.figure.points[list(limb.joints[1:])]])
            for limb, binding in zip(self.limbs, self._bindings, strict=True)
        ]
        owners = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        return np.asarray(owners[scipy.spatial.KDTree(np.vstack(samples)).query(points)[1]])

    def limbs_in(self, joints: Sequence[int]) -> list[int]:
        """The limbs that end in one of `joints`."""
        return [number for number, limb in enumerate(self.limbs) if limb.joints[-1] in joints]

    def bends(self, pose: Figure) -> list[tuple[Points, float, float]]:
        """The place, the size and the angle of each bend that `pose` makes."""
        found: list[tuple[Points, float, float]] = []
        for limb in self.limbs:
            angles, points = self._turns(limb, pose)[1], pose.points[list(limb.joints)]
            sizes = [self.half_widths[bone] for bone in limb.bones]
            # A limb's root is hidden, so its bend shows where it leaves the body.
            way = points[1] - points[0]
            points[0] += way * min(sizes[0] / max(math.hypot(*way), 1e-9), 1)
            sizes[0] /= 2
            found += zip(points, sizes, np.abs(angles).tolist(), strict=False)
        return found

    def seams(self, pose: Figure) -> Points:
        """Points along the cuts between pieces, which the shape hid when it was bound."""
        posed = (curve for piece in self.posed(pose) for curve in piece.curves)
        return np.asarray(np.vstack(list(posed))[self._is_seam])

    def creases(self, pose: Figure) -> Points:
        """Points around the knees and elbows that were bound bent, and that `pose` straightens."""
        found = [np.empty((0, 2))]
        for number, limb in enumerate(self.limbs):
            for place, bone in enumerate(limb.bones[1:], start=1):
                if self.figure.bone_roles[bone] not in (Role.ARM, Role.LEG, Role.FORELEG):
                    continue
                joints = list(limb.joints[place - 1 : place + 2])
                bound, posed = (np.diff(to_complex(f.points[joints])) for f in (self.figure, pose))
                was, now = (np.angle(lower * upper.conjugate()) for upper, lower in (bound, posed))
                if abs(was) > _CREASING and (was - now) * np.sign(was) > _CREASING:
                    gaps = np.abs(
                        self._bindings[number].points - complex(*self.figure.joints[joints[1]])
                    )
                    found.append(self.posed_limb(number, pose)[gaps < 2 * self.half_widths[bone]])
        return np.vstack(found)

    def transformed(self, move: Callable[[Points], Points], scale: float, flips: bool) -> Self:
        """This skin under a similarity, which `move` applies."""
        pieces = (
            piece._replace(curves=tuple(move(c)[:: -1 if flips else 1] for c in piece.curves))
            for piece in self.pieces
        )
        return replace(
            self,
            figure=self.figure.at(move(self.figure.points)),
            pieces=tuple(pieces),
            half_widths=tuple(scale * each for each in self.half_widths),
            props=tuple(prop.moved(move, flips) for prop in self.props),
        )

    @cached_property
    def _mirror_image(self) -> Self:
        """Its points keep their order."""
        return self.transformed(lambda points: points * (-1, 1), 1, flips=False)

    @cached_property
    def _anchors(self) -> list[tuple[int, _Binding]]:
        limbs = [self.limb_of(prop.bone) for prop in self.props]
        pairs = zip(limbs, self.props, strict=True)
        return [(limb, self._bind(limb, np.array([prop.anchor]))) for limb, prop in pairs]

    @cached_property
    def _is_seam(self) -> Flags:
        points = np.vstack([curve for piece in self.pieces for curve in piece.curves])
        (left, top), side = points.min(axis=0).tolist(), max(float(np.ptp(points, axis=0).max()), 1)
        frame, grid = Frame(left, top, side, side), (_SEAM_GRID, _SEAM_GRID)
        inner = scipy.ndimage.minimum_filter(
            piece_planes(self.pieces, frame, grid, 1)[0], 3, mode="constant"
        )
        return np.asarray(inner[pixel_indices(frame.to_grid(points, grid), grid)] > 0.9)

    @cached_property
    def _bindings(self) -> list[_Binding]:
        def points(number: int) -> Points:
            own = (c for piece in self.pieces if piece.limb == number for c in piece.curves)
            return np.vstack([np.empty((0, 2)), *own])

        return [self._bind(number, points(number)) for number in range(len(self.limbs))]

    def _bind(self, number: int, points: Points) -> _Binding:
        limb, places = self.limbs[number], to_complex(points)
        joints = to_complex(self.figure.points[list(limb.joints)])
        ways, lengths = unit(np.diff(joints)), np.abs(np.diff(joints)).clip(min=1e-6)
        widths = np.array([self.half_widths[bone] for bone in limb.bones])
        nearest = squared_distances(self.figure.segments[list(limb.bones)], points).argmin(axis=0)
        offsets, rows = places - joints[:-1, None], np.arange(len(ways))[:, None]

        # A point is past a joint by its distance from the line that halves the joint's angle.
        past = (offsets / unit(ways + np.r_[ways[0], ways[:-1]])[:, None]).real
        shorter = np.minimum(lengths, np.r_[lengths[0], lengths[:-1]])
        has_foot = len(ways) > 1 and self.figure.bone_roles[limb.bones[-1]] is Role.FOOT
        if has_foot:
            shorter[-1] = lengths[-2]
        spans = np.minimum(_BEND_LENGTH * widths, _MAX_BEND_LENGTH * shorter).clip(min=1e-6)
        if has_foot:
            # The heel is the foot's too, so that the whole sole stays flat.
            normal = 1j * ways[-1] * np.sign((ways[-2] / ways[-1]).imag)
            is_upright = (normal / ways[-2]).real > 0.5
            below = (offsets[-1] / (normal if is_upright else unit(normal + ways[-2]))).real
            ahead = np.where(nearest == len(ways) - 1, (offsets[-1] / ways[-1]).real, 0)
            past[-1] = below + ahead.clip(min=0) / 2 + _ANKLE_RISE * spans[-1]
        if len(ways) > 1 and self.figure.bone_roles[limb.bones[-1]] is Role.HEAD:
            # Ears and antlers are the head's, however far back they reach.
            past[-1] = np.maximum(past[-1], 2 * (offsets[-1] / ways[-2]).real)
        turning = _eased(0.5 + past / (2 * spans[:, None]))
        turning = np.where(rows < nearest, 1, np.where(rows > nearest + 1, 0, turning))
        along = offsets / ways[:, None]
        # At its root it twists about the joint, so that its base stays with the body.
        out = min(widths[0], lengths.sum() / 2 / _ROOT_END) + 1e-6
        outward = np.where(nearest == 0, along[0].real, np.abs(offsets[0])) / out
        turning[0] = _eased((outward - _ROOT_START) / (_ROOT_END - _ROOT_START))
        # Flesh that flares out to the side there is as much the body's.
        aside = np.abs(along[0].imag) / (along[0].real.clip(min=0) + out)
        flare = np.where(nearest == 0, _eased((aside - _CORE) / (_FLARE - _CORE)), 0)
        inward = (
            -1j * ways[0] * along[0].imag * (1 - _CORE / aside.clip(min=_CORE)) * (nearest == 0)
        )
        if self.figure.bone_roles[limb.bones[0]] is Role.HEAD:  # the brim of a hat is no webbing
            flare, inward = flare * (1 - turning[0]), inward * (1 - turning[0])

        sliding = np.where(rows < nearest, 1, (along.real / lengths[:, None]).clip(0, 1))
        shares = np.vstack([np.ones_like(past[:1]), turning[1:]])
        shares[:-1] -= turning[1:]
        aside = (along - along.real.clip(0, lengths[:, None])) * ways[:, None]
        return _Binding(
            places, turning, sliding * (rows <= nearest + 1), shares * aside, flare, inward
        )

    def _axis(self, limb: Limb) -> complex:
        """The direction of the bone that carries a limb."""
        return complex(unit(bone_vectors(self.figure)[limb.anchor]))

    def _turns(self, limb: Limb, pose: Figure) -> tuple[complex, Points]:
        """How a limb's anchor has turned, and the further angle at each of its joints."""
        bones = [limb.anchor, *limb.bones]
        turns = unit(bone_vectors(pose)[bones]) / unit(bone_vectors(self.figure)[bones])
        return turns[0], np.angle(turns[1:] / turns[:-1])

    def _move(self, number: int, binding: _Binding, pose: Figure) -> Points:
        limb = self.limbs[number]
        joints, bones = list(limb.joints), list(limb.bones)
        rest, posed = to_complex(self.figure.points[joints]), to_complex(pose.points[joints])
        carried, angles = self._turns(limb, pose)
        if self.figure.bone_roles[bones[0]] is Role.WING and _is_spread(rest, self._axis(limb)):
            own = (binding.points - rest[0]) * carried
            axis, bound = self._axis(limb) * carried, (rest - rest[0]) * carried
            return to_points(posed[0] + _beaten(own, axis, bound, posed - posed[0]))
        growth = unit(np.diff(rest)) * (np.abs(np.diff(posed)) - np.abs(np.diff(rest)))
        swelling = pose.bone_widths[bones] / self.figure.bone_widths[bones] - 1
        points = binding.points + swelling @ binding.swelling + growth @ binding.sliding
        # Webbing stays behind in a small turn. In a large one it would bulge, so it shrinks away.
        shrinking = _eased(np.abs(angles[:1]) / _WIDE_TURN)
        points, turning = points + _SHRINKAGE * shrinking * binding.inward, binding.turning.copy()
        turning[0] *= 1 - binding.flare * (1 - shrinking)
        hinges = rest[:-1] + growth.cumsum() - growth
        for row in np.flatnonzero(np.abs(angles) > 1e-6)[::-1]:
            turn = np.exp(1j * angles[row] * turning[row])
            points = hinges[row] + turn * (points - hinges[row])
        return to_points(posed[0] + carried * (points - rest[0]))


def fleshed_limbs(figure: Figure) -> tuple[Limb, ...]:
    """The limbs without their collars. An arm turns whole about its shoulder."""
    limbs = []
    for limb in limbs_of(figure):
        if len(limb.bones) > 1 and figure.bone_roles[limb.bones[0]] is Role.COLLAR:
            limb = limb._replace(joints=limb.joints[1:], bones=limb.bones[1:], anchor=limb.bones[1])
        limbs.append(limb)
    return tuple(limbs)


def _rigidly(turn: complex, shift: complex, points: Points) -> Points:
    return to_points(turn * to_complex(points) + shift)


def _is_spread(wing: Complex, axis: complex) -> bool:
    """Whether all bones of a wing lead away from the `axis` of the trunk, to one side."""
    rises = (unit(np.diff(wing)) / axis).imag
    return bool((rises > _LEAST_SPREAD).all() or (rises < -_LEAST_SPREAD).all())


def _beaten(points: Complex, axis: complex, bound: Complex, posed: Complex) -> Complex:
    """The `points` of a wing whose joints go from `bound` to `posed`. All start from its root.

    A wing turns about the `axis` of the trunk. So its chord keeps that direction and its length,
    while its span shortens, and is mirrored below the body.
    """
    heights = (bound / axis).imag
    spans, joints = (points / axis).imag / heights[-1], heights / heights[-1]
    beyond = _WRIST_BLEND * np.logaddexp(0, (spans - joints[1:-1, None]) / _WRIST_BLEND)
    beyond = np.vstack([spans, beyond, np.zeros_like(spans)])
    shares = -np.diff(beyond, axis=0) / np.diff(joints)[:, None]
    return np.asarray(points + (np.diff(posed) - np.diff(bound)) @ shares)


@lru_cache(maxsize=64)
def _posed(skin: Skin, pose: Figure) -> tuple[Piece, ...]:
    moved = [skin.posed_limb(number, pose) for number in range(len(skin.limbs))]
    used, pieces = [0] * len(moved), []
    for piece in skin.pieces:
        ends = used[piece.limb] + np.cumsum([0, *map(len, piece.curves)])
        used[piece.limb] = int(ends[-1])
        # Rounding may move a curve's last point off its first.
        curves = [np.vstack([c[:-1], c[:1]]) for c in np.split(moved[piece.limb], ends)[1:-1]]
        if sum(map(signed_area, curves)) < 0:  # a leg or a wing that is mirrored
            curves = [curve[::-1] for curve in curves]
        pieces.append(piece._replace(curves=tuple(curves)))
    return tuple(pieces)


def piece_corners(pieces: Sequence[Piece]) -> Points:
    """The least and the greatest corner of their box."""
    points = np.vstack([curve for piece in pieces for curve in piece.curves])
    return np.array([points.min(axis=0), points.max(axis=0)])


def piece_planes(
    pieces: Sequence[Piece], frame: Frame, grid: tuple[int, int], parts: int
) -> Floats:
    """The share of each pixel of `grid` in `frame` that each part covers: [parts, *grid]."""
    planes = np.zeros((parts, *grid), np.float32)
    for limb in sorted({piece.limb for piece in pieces}):
        own = np.zeros_like(planes)
        for piece in (each for each in pieces if each.limb == limb):
            curves = [frame.to_grid(curve, grid) for curve in piece.curves]
            own[min(piece.part, parts - 1)] += polygon_coverage(curves, grid)
        if parts == 1:
            np.maximum(planes, own.clip(max=1), out=planes)
            continue
        covered, before = own.sum(axis=0).clip(max=1), planes.sum(axis=0)
        planes *= (before - covered).clip(min=0) / before.clip(min=1e-6)
        planes += own * (covered / own.sum(axis=0).clip(min=1e-6))
    return planes


def _eased(shares: Points) -> Points:
    shares = shares.clip(0, 1)
    return np.asarray(shares * shares * (3 - 2 * shares))
