"""A sprite sheet's animations as a `SpriteFrames` resource of Godot 4. See docs/engines.md."""

from collections.abc import Sequence
from pathlib import Path

from shapebm.artwork.sheets import Sheet, pivot_of
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.timing import FOR_EVER, Tag, Timing


def resource_path(sheet: Path) -> Path:
    return sheet.with_suffix(".tres")


def encode_sprite_frames(silhouettes: Sequence[Silhouette], style: Style, image_name: str) -> bytes:
    """Encode the resource. The image's path is relative, so the two files can move together."""
    sprites, timing = style.in_pixels().arrange(silhouettes), style.timing or Timing()
    width, height = map(round, sprites[0].size)
    sheet = Sheet.of((width, height), len(sprites), style.layout)
    sections = [
        f'[gd_resource type="SpriteFrames" load_steps={len(sprites) + 2} format=3]',
        f'[ext_resource type="Texture2D" path={_quoted(image_name)} id="1_sheet"]',
    ]
    for number, (x, y) in enumerate(sheet.origins):
        sections.append(
            f'[sub_resource type="AtlasTexture" id="AtlasTexture_{number}"]\n'
            'atlas = ExtResource("1_sheet")\n'
            f"region = Rect2({round(x)}, {round(y)}, {width}, {height})"
        )
    frame_ms = timing.frame_ms or (1000 / timing.frame_rate,) * len(sprites)
    animations = [_animation(tag, frames, frame_ms) for tag, frames in timing.spans(len(sprites))]
    # As the offset of a centred sprite, this puts the pivot on the node's own position.
    x, y = pivot_of(sprites)
    sections.append(
        f"[resource]\nanimations = [{', '.join(animations)}]\n"
        f"metadata/offset = Vector2({width / 2 - x:g}, {height / 2 - y:g})"
    )
    return ("\n\n".join(sections) + "\n").encode(errors="replace")


def _animation(tag: Tag, frames: range, frame_ms: Sequence[float]) -> str:
    """One animation. Godot stores a rate for it, and each frame's duration relative to that."""
    shortest = min(frame_ms[number] for number in frames)
    listed = [
        f'{{\n"duration": {round(frame_ms[number] / shortest, 4)},\n'
        f'"texture": SubResource("AtlasTexture_{number}")\n}}'
        for number in frames
    ]
    return (
        f'{{\n"frames": [{", ".join(listed)}],\n'
        f'"loop": {"true" if tag.plays == FOR_EVER else "false"},\n'
        f'"name": &{_quoted(tag.name)},\n'
        f'"speed": {round(1000 / shortest, 4)}\n}}'
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
