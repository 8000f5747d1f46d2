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
from shapebm.rigging.bending import Binding, bind_points, limb_turns, moved_points
from shapebm.rigging.figure import Figure, Place, Role
from shapebm.rigging.skeleton import (
    Limb,
    bone_vectors,
    limbs_of,
    to_complex,
    to_points,
    unit,
)
from shapebm.segments import pixel_indices

_CREASING = np.radians(40)  # straightening a joint by more than this leaves a crease
_SEAM_GRID = 160  # pixels along each side of the picture in which seams are found


class Piece(NamedTuple):
    """The outlines of one part within one limb. Holes wind in the opposite direction."""

    limb: int
    part: int  # from 0
    curves: tuple[Curve, ...]


class Prop(NamedTuple):
    """An object that is attached to one bone, such as a sword or a cape."""

    curves: tuple[Curve, ...]
    bone: int  # 0 while there are no bones
    anchor: Place  # the point at which it is attached
    trails: bool = False  # whether it follows through in an animation, or stays rigid
    part: int = 0

    def moved(self, move: Callable[[Points], Points], flips: bool = False) -> "Prop":
        curves = tuple(move(curve)[:: -1 if flips else 1] for curve in self.curves)
        x, y = move(np.array([self.anchor]))[0].tolist()
        return self._replace(curves=curves, anchor=(x, y))


@dataclass(frozen=True, eq=False)
class Skin:
    """A shape in the pose `figure`. Without bones, it is one rigid piece."""

    figure: Figure
    pieces: tuple[Piece, ...]
    half_widths: tuple[float, ...]
    """For each bone, half the limb's width at the bone's inner joint.

    For a limb's first bone, it is the distance from the root to where the limb leaves the body.
    """
    props: tuple[Prop, ...] = ()

    @cached_property
    def limbs(self) -> tuple[Limb, ...]:
        return limbs_without_collars(self.figure)

    def posed(self, pose: Figure) -> tuple[Piece, ...]:
        """The pieces in `pose`, which has the same bones."""
        return self.pieces if pose == self.figure else _posed(self, pose)

    def posed_limb(self, number: int, pose: Figure) -> Points:
        """The points of one limb's outlines in `pose`."""
        skin = self._mirror_image if self.is_leg_mirrored(number, pose) else self
        return skin._move(number, skin._bindings[number], pose)

    def is_leg_mirrored(self, number: int, pose: Figure) -> bool:
        """Whether a person's foot points the other way in `pose`, so that its leg is mirrored."""
        bones, roles = self.limbs[number].bones, self.figure.bone_roles
        if len(bones) < 2 or roles[bones[-1]] is not Role.FOOT or Role.ARM not in roles:
            return False
        shins_and_feet = (bone_vectors(each)[list(bones[-2:])] for each in (self.figure, pose))
        bound, posed = ((foot * shin.conjugate()).imag for shin, foot in shins_and_feet)
        return bool(bound * posed < 0)

    def posed_props(self, pose: Figure) -> list[Prop]:
        """The props in `pose`. Each anchor moves with the skin, and each prop turns with its
        bone."""
        if pose == self.figure:
            return list(self.props)
        turns, posed = unit(bone_vectors(pose)) / unit(bone_vectors(self.figure)), []
        for prop, (limb, binding) in zip(self.props, self._anchors, strict=True):
            held_at = complex(*self._move(limb, binding, pose)[0])
            shift = held_at - turns[prop.bone] * complex(*prop.anchor)
            posed.append(prop.moved(partial(_rigidly, turns[prop.bone], shift)))
        return posed

    def limb_of(self, bone: int) -> int:
        """The limb that contains `bone`; for a collar or a loop, the first limb that it touches."""
        holds = [bone in limb.bones for limb in self.limbs]
        touches = [bool({*limb.joints} & {*self.figure.bones[bone]}) for limb in self.limbs]
        return int(np.argmax(holds if any(holds) else touches))

    def carry(self, points: Points, pose: Figure) -> Points:
        """Where `points` go in `pose`, each moving with the nearest limb."""
        if not self.figure or not len(points):
            return points
        owners = self.nearest_limbs(points)
        moved = points.copy()
        for number in np.unique(owners).tolist():
            own = owners == number
            moved[own] = self._move(number, self._bind(number, points[own]), pose)
        return moved

    def nearest_limbs(self, points: Points) -> np.ndarray:
        """For each point, the number of the limb with the nearest outline point or joint."""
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
        """The position, the limb's half-width and the angle of each bend that `pose` makes."""
        found: list[tuple[Points, float, float]] = []
        for limb in self.limbs:
            angles, points = limb_turns(self.figure, limb, pose)[1], pose.points[list(limb.joints)]
            sizes = [self.half_widths[bone] for bone in limb.bones]
            # A limb's root is hidden, so its bend shows where it leaves the body.
            way = points[1] - points[0]
            points[0] += way * min(sizes[0] / max(math.hypot(*way), 1e-9), 1)
            sizes[0] /= 2
            found += zip(points, sizes, np.abs(angles).tolist(), strict=False)
        return found

    def seams(self, pose: Figure) -> Points:
        """The outline points, in `pose`, that lay inside the shape when it was cut into pieces."""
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
                bound_angle = _bend_angle(self.figure, joints)
                straightening = (bound_angle - _bend_angle(pose, joints)) * np.sign(bound_angle)
                if abs(bound_angle) > _CREASING and straightening > _CREASING:
                    knee = complex(*self.figure.joints[joints[1]])
                    gaps = np.abs(self._bindings[number].points - knee)
                    found.append(self.posed_limb(number, pose)[gaps < 2 * self.half_widths[bone]])
        return np.vstack(found)

    def transformed(self, move: Callable[[Points], Points], scale: float, flips: bool) -> Self:
        """Apply `move`, a similarity transform with this `scale`. `flips` says if it mirrors."""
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
        """This skin mirrored left to right, with its points in the same order."""
        return self.transformed(lambda points: points * (-1, 1), 1, flips=False)

    @cached_property
    def _anchors(self) -> list[tuple[int, Binding]]:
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
    def _bindings(self) -> list[Binding]:
        def points(number: int) -> Points:
            own = (c for piece in self.pieces if piece.limb == number for c in piece.curves)
            return np.vstack([np.empty((0, 2)), *own])

        return [self._bind(number, points(number)) for number in range(len(self.limbs))]

    def _bind(self, number: int, points: Points) -> Binding:
        return bind_points(self.figure, self.limbs[number], self.half_widths, points)

    def _move(self, number: int, binding: Binding, pose: Figure) -> Points:
        return moved_points(self.figure, self.limbs[number], binding, pose)


def limbs_without_collars(figure: Figure) -> tuple[Limb, ...]:
    """The limbs without their collars. An arm turns whole about its shoulder."""
    limbs = []
    for limb in limbs_of(figure):
        if len(limb.bones) > 1 and figure.bone_roles[limb.bones[0]] is Role.COLLAR:
            limb = limb._replace(joints=limb.joints[1:], bones=limb.bones[1:], anchor=limb.bones[1])
        limbs.append(limb)
    return tuple(limbs)


def _bend_angle(figure: Figure, joints: list[int]) -> float:
    """The signed angle, in radians, by which a chain of three `joints` bends at the middle one."""
    upper, lower = np.diff(to_complex(figure.points[joints]))
    return float(np.angle(lower * upper.conjugate()))


def _rigidly(turn: complex, shift: complex, points: Points) -> Points:
    return to_points(turn * to_complex(points) + shift)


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
    """The top-left and the bottom-right corner of the bounding box of `pieces`."""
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
