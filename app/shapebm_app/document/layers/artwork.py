"""A layer of artwork: curves that can be transformed, posed and animated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np

from shapebm.animation.clips import Clip, Key
from shapebm.arrays import Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, Frame
from shapebm.canvas.usual import POSE_SHARE, usual_canvas, usual_frame
from shapebm.editing import outlines
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.patch import Patch
from shapebm.editing.props import area_of, attached_to_bones, props_without_joints, split_off_props
from shapebm.editing.raster import Raster
from shapebm.editing.regions import widened_around_paint
from shapebm.editing.rig import Original, Rig
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.rasterising import inside_polygons
from shapebm.rigging.figure import Figure
from shapebm.rigging.poses import StartingPose, bundled_poses
from shapebm.rigging.skeleton import carry_figure
from shapebm.rigging.skin import Piece, Prop
from shapebm_app.document.layers.layer import SETTINGS, Layer, ModelReference, Surroundings
from shapebm_app.document.layers.redraw import Redraw, Repose

# These are cached because many versions of a layer share one shape, as while a joint is dragged.
_coverage_of = lru_cache(maxsize=8)(outlines.coverage_of)
_labels_of = lru_cache(maxsize=2)(outlines.labels_of)


@dataclass(frozen=True, eq=False, kw_only=True)
class Artwork(Layer):
    """A layer whose shape is curves, with an optional rig and clips."""

    kind = "artwork"

    shape: Silhouette
    rig: Rig | None = None  # None until the layer is first posed
    clips: tuple[Clip, ...] = ()
    active_clip: int = 0
    rest: Figure = field(default_factory=Figure)
    """The pose that motions start from. It also sets their ground level."""
    pales_far_limbs: bool = False  # whether animation frames draw the far limbs in a paler tone

    @classmethod
    def blank(cls, model: Model, source: str, canvas: tuple[int, int] | None = None) -> Self:
        """Return a draft with no shape yet, by default on the model's usual canvas."""
        canvas = canvas or usual_canvas(model)
        return cls(
            shape=Silhouette("", canvas[::-1], ()),
            paint=Raster(canvas, FREE),
            frame=usual_frame(canvas, model),
            model_reference=ModelReference.to(model, source),
            model=model,
            parts=model.parts,
            constraints=HiddenConstraints.usual(model),
            is_draft=True,
        )

    @classmethod
    def of_shape(cls, shape: Silhouette, like: Layer, name: str = "") -> Self:
        """Return a layer of `shape`, on a canvas of its size, with the settings of `like`."""
        (left, top), (width, height) = shape.corners[0], np.ptp(shape.corners, axis=0).clip(min=1)
        return cls(
            shape=shape,
            paint=Raster((round(shape.size[1]), round(shape.size[0])), FREE),
            frame=Frame(float(left), float(top), float(width), float(height)),
            constraints=like.constraints,
            name=name,
            **{setting: getattr(like, setting) for setting in SETTINGS},
        )

    @property
    def coverage(self) -> Raster:
        return _coverage_of(self.shape)

    @property
    def labels(self) -> Labels:
        return _labels_of(self.shape)

    @property
    def has_model_parts(self) -> bool:
        return 1 < len(self.shape.layers) == len(self.parts)

    @property
    def silhouette(self) -> Silhouette:
        return self.shape

    @property
    def corners(self) -> Points:
        return self.shape.corners if self.shape.curves else self.frame.corners

    @property
    def file_name(self) -> str:
        return self.name

    @property
    def clip(self) -> Clip:
        """The clip that is being edited, or an empty clip if the layer has none."""
        return self.clips[self.active_clip] if self.clips else Clip()

    @property
    def faces_right(self) -> bool:
        """Whether the creature faces right. A rig with roles is more reliable than the frame."""
        return self.rig.mirrored if self.rig and self.rig.pose.roles else self.frame.mirrored

    @property
    def pieces(self) -> list[Piece]:
        """The shape's outlines, by part."""
        by_part = [curves for _, curves in self.shape.layers] or [self.shape.curves]
        if not any(by_part):
            raise ShapeBMError("there is no shape")
        return [Piece(0, part, curves) for part, curves in enumerate(by_part) if curves]

    def covers(self, point: tuple[float, float]) -> bool:
        return bool(inside_polygons(self.shape.curves, np.array([point[1]]), np.array([point[0]])))

    def patched(self, patch: Patch) -> Self:
        shape = outlines.splice(self.shape, patch, self.parts)
        return self._with_shape(shape, self.is_draft and patch.replaces_all)

    def with_shape_of(self, other: Layer) -> Self:
        return self._with_shape(other.silhouette, other.is_draft)

    def cleared(self) -> Self:
        return replace(
            self,
            paint=Raster(self.canvas, FREE),
            figure=Figure(),
            sketch=Figure(),
            facing_is_chosen=False,
        )

    def freeing(self, area: Raster) -> tuple[Self, Raster]:
        layer, region = super().freeing(area)
        return layer, widened_around_paint(region, self.paint, self.coverage)

    def area_to_redraw(self, around: Surroundings) -> None:
        return None

    def successor(self, others: Sequence[Layer]) -> Self:
        return self.blank(self.require_model(), self.model_reference.source, self.canvas)

    def posed(self, figure: Figure) -> tuple[Self, Redraw] | None:
        if not self.shape.curves:
            return None
        layer = self.rigged()
        assert layer.rig
        return layer.in_pose(layer.rig.in_pose(figure))

    def in_pose(self, rig: Rig) -> tuple[Self, Repose]:
        """Return this layer with the sticks of `rig`, and the redraw that poses its shape."""
        if self.rig and self.rig.skin is rig.skin and not self.rig.is_stale:
            rig = replace(rig, stored_pose=self.rig.stored_pose or self.rig.pose)
        layer = replace(self, rig=rig, figure=rig.pose)
        return layer, layer.reposing()

    def reposing(self) -> Repose:
        """Return the redraw that bends the shape to the current pose of the rig."""
        assert self.rig
        return Repose(self.request(), self.shape, self.rig, self.parts_of(self.rig))

    def sketch_of(self, rig: Rig) -> Silhouette:
        return rig.sketch(self.canvas, self.parts_of(rig))

    def parts_of(self, rig: Rig) -> tuple[Part, ...]:
        """Return the parts of the shape in `rig`, which may differ from the model's parts."""
        if not any(piece.part for piece in rig.skin.pieces):
            return ONE_PART
        return tuple(part for part, _ in self.shape.layers) or self.parts

    def rigged(self, figure: Figure | None = None) -> Self:
        """Return this layer with its shape bound to its stick figure, or to `figure` if given."""
        figure, old = self.figure if figure is None else figure, self.rig
        has_same_pose = old is not None and old.pose == figure
        if old and has_same_pose and not old.is_stale:
            return self if figure == self.figure else replace(self, figure=figure)
        return self.bound_to(figure, *self.body_and_props())

    def body_and_props(self) -> tuple[list[Piece], list[Prop]]:
        """Split the current shape into the body and the props of its rig."""
        if not self.rig:
            return self.pieces, []
        rig = self.rig.in_pose(self.rig.stored_pose or self.rig.pose)
        return split_off_props(self.pieces, rig.props, rig.skin.posed(rig.pose))

    def bound_to(
        self,
        figure: Figure,
        body: Sequence[Piece],
        props: Sequence[Prop],
        faces_right: bool | None = None,
    ) -> Self:
        """Return this layer with a new rig, which binds `body` and `props` to `figure`.

        `body` and `props` together must make up the current shape. Keys and the rest pose are
        adapted to the bones of `figure`.
        """
        old = self.rig
        kept = props_without_joints(props, figure, area_of(body)) if props else []
        if len(kept) < len(props):
            body, kept = split_off_props(self.pieces, kept, body)
        if not (old and old.pose.bones == figure.bones):
            kept = attached_to_bones(kept, figure)
        # Limbs may cross in a pose other than the rest pose. The old skin tells them apart.
        earlier = old if old and figure and old.pose == figure and figure != self.rest else None
        if faces_right is None:
            faces_right = self.faces_right
        rig = Rig.bound(body, kept, figure, faces_right, earlier)
        rig = replace(rig, original=Original(self.shape, figure))
        layer = replace(self, rig=rig, figure=figure)
        layer = layer.with_each_key(lambda key: _key_for_bones(key, old, figure))
        if old and self.rest == old.pose and self.rest.bones != figure.bones:
            return replace(layer, rest=figure)
        rest = _key_for_bones(Key(self.rest), old, figure).figure
        return replace(layer, rest=rest if rest.bones == figure.bones else Figure())

    def with_current_rig(self) -> Self:
        """Return this layer with its rig, if any, updated for the edits since it was last posed."""
        return self.rigged() if self.rig and self.shape.curves else self

    def rig_of(self, key: Key) -> Rig | None:
        """Return the posed rig that `key` shows, or None if the key has lost its shape."""
        if key.rig is None and self.rig and self.rig.pose.bones == key.figure.bones:
            return self.rig.in_pose(key.figure)
        return key.rig

    def with_independent_keys(self) -> Self:
        """Give each key its own rig, so that the keys survive replacing this layer's shape."""
        layer = self.with_current_rig() if self.clips else self
        layer = layer.with_each_key(lambda key: Key(key.figure, layer.rig_of(key)))
        clips = tuple(replace(clip, recipe=None) for clip in layer.clips)
        return replace(layer, clips=clips, rest=Figure())

    def with_clip(self, clip: Clip) -> Self:
        """Return this layer with `clip` in place of the active clip."""
        clips = *self.clips[: self.active_clip], clip, *self.clips[self.active_clip + 1 :]
        return replace(self, clips=clips)

    def without_clips(self) -> Self:
        return replace(self, clips=(), active_clip=0, rest=Figure())

    def transformed(
        self, change: Similarity, canvas: tuple[int, int] | None = None, with_keys: bool = True
    ) -> Self:
        """Apply `change` to the shape, paint, sticks and rig, optionally on a new canvas."""
        canvas = canvas or self.canvas
        layer = replace(
            self,
            shape=outlines.transform(self.shape, change.points, canvas[::-1], change.flips),
            paint=change.raster(self.paint, canvas),
            frame=change.frame(self.frame),
            figure=change.figure(self.figure),
            sketch=change.figure(self.sketch),
            facing_is_chosen=self.facing_is_chosen or (change.flips and bool(self.figure)),
            rig=self.rig.transformed(change, canvas) if self.rig else None,
        )
        if with_keys:
            clips = tuple(clip.transformed(change, canvas) for clip in self.clips)
            layer = replace(layer, clips=clips, rest=change.figure(self.rest))
        return layer.without_contradicted_paint()  # resampling moves paint by up to a pixel

    def starting_poses(self) -> dict[str, Figure]:
        """Return the model's starting poses by name, placed on this layer's canvas."""
        return {name: pose.figure for name, pose in self._bundled_poses().items()}

    def starting_shape(self, name: str) -> Silhouette | None:
        """Return the stored shape of the starting pose `name`, or None if it has none."""
        pose = self._bundled_poses().get(name)
        return Silhouette("", self.canvas[::-1], pose.curves) if pose and pose.curves else None

    def _bundled_poses(self) -> dict[str, StartingPose]:
        return bundled_poses(self.model_reference.source, self.canvas, POSE_SHARE)

    def with_each_key(self, change: Callable[[Key], Key]) -> Self:
        clips = (replace(clip, keys=tuple(map(change, clip.keys))) for clip in self.clips)
        return replace(self, clips=tuple(clips))

    def _with_shape(self, shape: Silhouette, is_draft: bool) -> Self:
        rig = replace(self.rig, is_stale=True) if self.rig else None
        return replace(self, shape=shape, rig=rig, is_draft=is_draft)


def artworks_among(layers: Sequence[Layer]) -> list[Artwork]:
    return [layer for layer in layers if isinstance(layer, Artwork)]


def require_artwork(layer: Layer) -> Artwork:
    """Return `layer` if it is artwork, and otherwise raise ShapeBMError."""
    if not isinstance(layer, Artwork):
        raise ShapeBMError("a mask keeps its place in its picture; give it a skeleton first")
    return layer


def to_artwork(layer: Layer) -> Artwork:
    """Return `layer` if it is artwork, and otherwise the mask's outline as artwork."""
    if isinstance(layer, Artwork):
        return layer
    kept = "paint", "frame", "figure", "facing_is_chosen", "colour", "is_visible", "identity"
    artwork = Artwork.of_shape(layer.silhouette, layer, layer.name)
    return replace(artwork, **{name: getattr(layer, name) for name in kept})


def _key_for_bones(key: Key, old: Rig | None, figure: Figure) -> Key:
    """Adapt `key` to a layer whose rig was `old`, and whose bones are now those of `figure`."""
    if figure and key.figure.bones == figure.bones:
        return Key(key.figure.with_roles(figure.roles))
    if key.rig or not (old and old.pose and old.pose.bones == key.figure.bones):
        return key
    if not figure:
        return Key(key.figure, old.in_pose(key.figure))
    return Key(carry_figure(figure, old.pose, key.figure))
