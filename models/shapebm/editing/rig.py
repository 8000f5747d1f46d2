"""A rig: a shape bound to a stick figure, so that it can be posed. See docs/animation.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shapebm.arrays import Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing import outlines
from shapebm.editing.hidden_limbs import with_hidden_limbs
from shapebm.editing.posing import posed_silhouette
from shapebm.editing.props import with_props
from shapebm.editing.similarity import Similarity
from shapebm.model import Model
from shapebm.parts import Part
from shapebm.rigging.binding import bind_shape
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import PosedSkin
from shapebm.rigging.skin import Piece, Prop, Skin

_LEAST_MOVE = 0.5  # pixels


class Original(NamedTuple):
    """The shape exactly as it was when it was bound, and its pose then."""

    shape: Silhouette
    pose: Figure


@dataclass(frozen=True, eq=False)
class Rig:
    """A shape that is bound to a stick figure, in one pose.

    The skin keeps the pose in which it was bound, so that repeated posing accumulates no error.
    """

    skin: Skin
    pose: Figure
    mirrored: bool = False  # whether the shape faces right, opposite to its model's shapes
    is_stale: bool = False  # whether the layer's shape has been edited since it was bound
    stored_pose: Figure | None = None
    """The pose of the layer's stored shape, until that shape has been updated to `pose`."""
    original: Original | None = None
    trailed: tuple[Prop, ...] | None = None
    """In a frame of an animation, the props with their follow-through motion applied."""

    @classmethod
    def bound(
        cls,
        body: Sequence[Piece],
        props: Sequence[Prop],
        figure: Figure,
        mirrored: bool,
        earlier: "Rig | None" = None,
    ) -> Self:
        """Bind `body` and `props` to `figure`.

        earlier: a rig in the same pose, which is used to tell limbs apart where they cross.
        """
        skin = bind_shape(body, figure, earlier.skin.posed(earlier.pose) if earlier else ())
        skin = with_hidden_limbs(skin, mirrored, earlier.skin if earlier else None)
        return cls(with_props(skin, figure, props), figure, mirrored)

    @property
    def props(self) -> Sequence[Prop]:
        return self.skin.posed_props(self.pose) if self.trailed is None else self.trailed

    @property
    def pieces(self) -> tuple[Piece, ...]:
        """The posed pieces of the limbs, followed by one piece for each prop."""
        return (*self.skin.posed(self.pose), *self.pieces_of(self.props))

    def pieces_of(self, props: Sequence[Prop]) -> list[Piece]:
        numbered = enumerate(props, start=len(self.skin.limbs) + 1)
        return [Piece(number, prop.part, prop.curves) for number, prop in numbered]

    def in_pose(self, pose: Figure) -> Self:
        return replace(self, pose=pose, trailed=None)

    def moved_points(self) -> Points:
        """The outline points that differ between `pose` and the stored pose, or the bound pose."""
        bound = self.original.pose if self.original else self.skin.figure
        before, after = (
            np.vstack([curve for piece in rig.pieces for curve in piece.curves])
            for rig in (self.in_pose(self.stored_pose or bound), self)
        )
        return np.asarray(after[np.hypot(*(after - before).T) > _LEAST_MOVE])

    def posed_skin_for(self, model: Model) -> PosedSkin:
        return PosedSkin.framed(model, self.skin, self.pose, self.mirrored)

    def sketch(self, canvas: tuple[int, int], parts: Sequence[Part]) -> Silhouette:
        """A preview of the pose as overlapping pieces, fast enough for each pointer event."""
        colours = [part.colour for part in parts] if len(parts) > 1 else [""]
        members = [
            Silhouette("", canvas[::-1], piece.curves, colour=colours[piece.part % len(colours)])
            for piece in self.pieces
        ]
        return Silhouette.scene("", members)

    def finished(self, canvas: tuple[int, int], parts: Sequence[Part]) -> Silhouette:
        """The shape in this pose, as one outline."""
        is_rigid = not any(prop.trails for prop in self.trailed or ())
        if self.original and self.original.pose == self.pose and is_rigid:
            return self.original.shape
        return posed_silhouette(
            self.skin, self.pose, canvas[::-1], parts, self.pieces_of(self.props)
        )

    def transformed(self, change: Similarity, canvas: tuple[int, int]) -> Self:
        original, stored_pose = None, self.stored_pose
        if self.original:
            shape = outlines.transform(
                self.original.shape, change.points, canvas[::-1], change.flips
            )
            original = Original(shape, change.figure(self.original.pose))
        if stored_pose:
            stored_pose = change.figure(stored_pose)
        return replace(
            self,
            skin=self.skin.transformed(change.points, abs(change.factor), change.flips),
            pose=change.figure(self.pose),
            stored_pose=stored_pose,
            mirrored=self.mirrored != change.flips,
            original=original,
        )
