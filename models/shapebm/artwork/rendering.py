"""Rendering one silhouette as splines, and from those as pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Curve, Floats, Labels, Points
from shapebm.artwork.beziers import fit_beziers, flatten_beziers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style, parse_colour
from shapebm.parts import palette_of
from shapebm.rasterising import polygon_coverage

_TOLERANCE = 1 / 600  # the most that a curve strays, as a share of the shape's longer side
_PIXEL_TOLERANCE = 0.2  # the same limit in pixels of the canvas on which the shape was drawn
_MAX_POLYGON_ZOOM = 1.01
_MIN_COVER = 0.01  # the least coverage at which a part counts in a pixel
_GIF_SHADES = 32
GIF_CLEAR_INDEX = 0


def fit_splines(sprite: Silhouette, curves: Sequence[Curve]) -> list[Points]:
    side = np.ptp(sprite.corners, axis=0).max()
    tolerance = min(_TOLERANCE * side, _PIXEL_TOLERANCE * max(sprite.zoom, 1))
    return [fit_beziers(curve, tolerance) for curve in curves]


def _coverage(sprite: Silhouette, curves: Sequence[Curve]) -> Floats:
    """The share of each pixel inside `curves`.

    At its own size a shape has exactly the pixels that the editor gives it. Enlarged, it comes
    from the same splines as an SVG, so that no size shows the corners of a polygon.
    """
    if sprite.zoom > _MAX_POLYGON_ZOOM:
        curves = [flatten_beziers(segments) for segments in fit_splines(sprite, curves)]
    return polygon_coverage(curves, (round(sprite.size[1]), round(sprite.size[0])))


def _coverage_levels(sprite: Silhouette, full: int) -> Labels:
    """The coverage of each pixel, from 0 to `full`."""
    covered = _coverage(sprite, sprite.curves)
    covered *= full
    return covered.round(out=covered).astype(np.uint8)


def _part_map(sprite: Silhouette) -> Labels:
    """The part of each pixel. One that no part covers takes the nearest, so none is 0."""
    most = np.zeros((round(sprite.size[1]), round(sprite.size[0])), np.float32)
    labels = np.ones(most.shape, np.uint8)
    for number, (_, curves) in enumerate(sprite.layers, start=1):
        covered = _coverage(sprite, curves)
        labels[covered > most] = number
        np.maximum(most, covered, out=most)
    if not (is_covered := most > _MIN_COVER).any():
        return labels
    nearest = scipy.ndimage.distance_transform_edt(
        ~is_covered, return_distances=False, return_indices=True
    )
    return np.asarray(labels[nearest[0], nearest[1]])


def render_indexed(sprite: Silhouette) -> Image.Image:
    """A palette image of each pixel's part number, or in a scene its front member's number."""
    indices = np.zeros((round(sprite.size[1]), round(sprite.size[0])), np.uint8)
    for number, member in enumerate(sprite.members, start=1):
        indices[_coverage_levels(member, 1) != 0] = number
    if not sprite.members:
        indices = _coverage_levels(sprite, 1) * _part_map(sprite)
    return Image.frombytes("P", indices.shape[::-1], indices.tobytes())


def render_coloured(sprite: Silhouette, style: Style) -> Image.Image:
    """An RGBA picture."""
    if sprite.members:
        style = replace(style, colour=sprite.colour or style.colour)
        image, *others = (render_coloured(member, style) for member in sprite.members)
        for other in others:
            image.alpha_composite(other)
        return image
    opacity = Image.fromarray(_coverage_levels(sprite, 255))
    image = Image.new("RGB", opacity.size, parse_colour(sprite.ink(style.colour)))
    if sprite.layers:
        image = Image.fromarray(_part_map(sprite))
        image.putpalette(palette_of([part for part, _ in sprite.layers]))
        image = image.convert("RGB")
        for part, curves in sprite.layers:  # again, for smooth edges between them
            covered = (255 * _coverage(sprite, curves)).round().astype(np.uint8)
            image.paste(parse_colour(part.colour), mask=Image.fromarray(covered))
    image.putalpha(opacity)
    return image


def on_background(image: Image.Image, style: Style) -> Image.Image:
    ground = Image.new("RGB", image.size, tuple(background_of(style)))
    ground.paste(image, mask=image)
    return ground


def background_of(style: Style) -> bytes:
    return bytes(parse_colour(style.background or "white"))


def render_for_gif(sprite: Silhouette, style: Style) -> Image.Image:
    """A palette image for a GIF. Without a background, `GIF_CLEAR_INDEX` is transparent."""
    if not style.background:
        return _with_hard_edges(render_coloured(sprite, style), style)
    if sprite.layers or sprite.members:
        return on_background(render_coloured(sprite, style), style).quantize(
            dither=Image.Dither.NONE
        )
    shades = np.linspace(
        tuple(background_of(style)), parse_colour(sprite.colour or style.colour), _GIF_SHADES
    )
    image = Image.fromarray(_coverage_levels(sprite, _GIF_SHADES - 1))
    image.putpalette(shades.round().astype(np.uint8).tobytes())
    return image


def _with_hard_edges(image: Image.Image, style: Style) -> Image.Image:
    """A GIF's pixel is clear or solid, so it is solid if the shape covers half of it."""
    colours = image.convert("RGB").quantize(255, dither=Image.Dither.NONE)
    is_solid = np.asarray(image.getchannel("A")) > 127
    indices = np.where(is_solid, np.asarray(colours) + 1, GIF_CLEAR_INDEX).astype(np.uint8)
    result = Image.fromarray(indices)
    result.putpalette(background_of(style) + bytes(colours.getpalette() or ())[: 3 * 255])
    return result
