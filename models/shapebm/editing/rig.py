"""What lets artwork be posed: its rig, and its keys on the timeline. See docs/animation.md."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapebm.arrays import Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.similarity import Similarity
from shapebm.model import Model
from shapebm.parts import Part
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import PosedSkin
from shapebm.rigging.skin import Piece, Skin

MAX_KEYS = 240
_LEAST_MOVE = 0.5  # pixels


@dataclass(frozen=True, eq=False)
class Rig:
    """A shape that is bound to a stick figure, in one pose.

    The skin keeps the pose in which it was bound, so that posing again and again loses nothing.
    """

    skin: Skin
    pose: Figure
    mirrored: bool = False  # whether the shape faces the other way than its model's
    is_stale: bool = False  # whether the layer's shape has been edited since it was bound
    stored_pose: Figure | None = None
    """The pose that the layer's shape still has, while it waits to be bent to `pose`."""

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.skin.posed(self.pose)

    def moved_points(self) -> Points:
        """The points of its outlines that `pose` has moved, from the stored or the bound pose."""
        before, after = (
            np.vstack([curve for piece in pieces for curve in piece.curves])
            for pieces in (self.skin.posed(self.stored_pose or self.skin.figure), self.pieces)
        )
        return np.asarray(after[np.hypot(*(after - before).T) > _LEAST_MOVE])

    def seen_by(self, model: Model) -> PosedSkin:
        return PosedSkin.framed(model, self.skin, self.pose, self.mirrored)

    def sketch(self, canvas: tuple[int, int], parts: tuple[Part, ...]) -> Silhouette:
        """The overlapping pieces as they are, which is quick enough for each pointer event."""
        colours = [part.colour for part in parts] if len(parts) > 1 else [""]
        members = [
            Silhouette("", canvas[::-1], piece.curves, colour=colours[piece.part % len(colours)])
            for piece in self.pieces
        ]
        return Silhouette.scene("", members)

    def transformed(self, change: Similarity) -> Self:
        return replace(
            self,
            skin=self.skin.transformed(change.points, abs(change.factor), change.flips),
            pose=change.figure(self.pose),
            stored_pose=self.stored_pose and change.figure(self.stored_pose),
            mirrored=self.mirrored != change.flips,
        )


@dataclass(frozen=True)
class Key:
    """A pose on the timeline."""

    figure: Figure
    rig: Rig | None = None  # a shape of its own; without one, the layer's shape takes the pose

    def transformed(self, change: Similarity) -> "Key":
        return Key(change.figure(self.figure), self.rig and self.rig.transformed(change))
