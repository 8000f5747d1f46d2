"""The layout of a sprite sheet, and the JSON index that goes with it. See docs/formats.md."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from shapebm.artwork.silhouette import Silhouette, corners_of_shapes
from shapebm.artwork.style import Layout, PartStyle, Style
from shapebm.artwork.timing import FOR_EVER, Tag, Timing
from shapebm.storage.files import is_file

INDEX_FORMAT = "shapebm-sprites"
INDEX_VERSION = 3

_PADDING = 1  # pixels on each side of a sprite, so that texture filtering does not mix them
_MAX_INDEX_BYTES = 64_000_000


class Sheet(NamedTuple):
    """Equal cells in reading order, on a roughly square grid or in one row."""

    width: float
    height: float
    origins: list[tuple[float, float]]  # of the sprites

    @classmethod
    def of(cls, size: tuple[float, float], count: int, layout: Layout) -> "Sheet":
        """The sheet for `count` sprites of this width and height. A single one has no padding."""
        padding = _PADDING if count > 1 else 0
        across, down = (side + 2 * padding for side in size)
        columns = count if layout is Layout.STRIP else math.ceil(math.sqrt(count))
        origins = [
            (n % columns * across + padding, n // columns * down + padding) for n in range(count)
        ]
        return cls(columns * across, math.ceil(count / columns) * down, origins)


def encode_sprite_index(silhouettes: Sequence[Silhouette], style: Style, image_name: str) -> bytes:
    """Encode the index, in Aseprite's array form, with the keys that Phaser and PixiJS add."""
    sprites, timing = style.in_pixels().arrange(silhouettes), style.timing or Timing()
    width, height = map(round, sprites[0].size)
    sheet = Sheet.of((width, height), len(sprites), style.layout)
    # Both engines find the frames of an animation by their numbers.
    numbers = [str(number) for number in range(len(sprites))]
    spans, durations = timing.spans(len(sprites)), timing.durations(len(sprites))
    if style.timing:
        names, animations = numbers, {tag.name: list(map(str, own)) for tag, own in spans}
    else:
        names = [sprite.name for sprite in sprites]
        animations = {name: [number] for name, number in zip(names, numbers, strict=True)}
    pivot = dict(zip("xy", pivot_of(sprites), strict=True))
    scale = sprites[0].zoom / silhouettes[0].zoom
    tags = [_frame_tag(tag, own, scale, durations) for tag, own in spans]
    whole = {"x": 0, "y": 0, "w": width, "h": height}
    places = zip(names, sheet.origins, durations, strict=True)
    frames = [
        {
            "filename": name,
            "frame": whole | {"x": x, "y": y},
            "rotated": False,
            "trimmed": False,
            "spriteSourceSize": whole,
            "sourceSize": {"w": width, "h": height},
            "duration": duration,
            "anchor": {"x": pivot["x"] / width, "y": pivot["y"] / height},
        }
        for name, (x, y), duration in places
    ]
    pivot_key = {"frame": 0, "bounds": whole, "pivot": pivot}
    meta = {
        "app": "ShapeBM",
        "version": str(INDEX_VERSION),
        "image": image_name,
        "format": "I8" if style.parts is PartStyle.INDEXED else "RGBA8888",
        "size": {"w": sheet.width, "h": sheet.height},
        "scale": "1",  # text, as in Aseprite's own files
        "frameTags": tags if style.timing else [],
        "layers": [
            {"name": m.name, "opacity": 255, "blendMode": "normal"} for m in sprites[0].members
        ],
        "slices": [{"name": "pivot", "color": "#0000ffff", "keys": [pivot_key]}],
    }
    header = {"format": INDEX_FORMAT, "version": INDEX_VERSION}
    index = header | {"frames": frames, "animations": animations, "meta": meta}
    return json.dumps(index, indent=2).encode()


def pivot_of(sprites: Sequence[Silhouette]) -> tuple[int, int]:
    """The sprites' own pivot, or else the bottom centre of their common bounding box."""
    (left, _), (right, bottom) = corners_of_shapes(sprites).tolist()
    x, y = sprites[0].pivot or ((left + right) / 2, bottom)
    return round(x), round(y)


def _frame_tag(tag: Tag, frames: range, scale: float, durations: list[int]) -> dict[str, object]:
    stored: dict[str, object] = {
        "name": tag.name,
        "from": frames[0],
        "to": frames[-1],
        "direction": "forward",
        "color": "#000000ff",
    }
    if tag.plays != FOR_EVER:
        stored["repeat"] = str(tag.plays)
    if tag.advance:
        velocity = 1000 * scale * tag.advance / sum(durations[number] for number in frames)
        stored["velocity"] = {"x": round(velocity.real, 2), "y": round(velocity.imag, 2)}
    return stored


def index_path(sheet: Path) -> Path:
    return sheet.with_suffix(".json")


def has_own_index(sheet: Path) -> bool:
    """Whether the JSON file beside `sheet` is in ShapeBM's format, of any version, and names it."""
    return _own_index_meta(sheet) is not None


def matches_own_index(sheet: Path) -> bool:
    """Whether `sheet` has such an index, and is still a picture of the size that it states."""
    if (meta := _own_index_meta(sheet)) is None or not is_file(sheet):
        return False
    try:
        with Image.open(sheet, formats=["PNG"]) as image:
            return bool(meta.get("size") == {"w": image.width, "h": image.height})
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _own_index_meta(sheet: Path) -> dict[str, Any] | None:
    path = index_path(sheet)
    try:
        if not is_file(path) or path.stat().st_size > _MAX_INDEX_BYTES:
            return None
        index = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    match index:
        case {"format": name, "meta": {"image": sheet.name} as meta} if name == INDEX_FORMAT:
            return dict(meta)
    return None
