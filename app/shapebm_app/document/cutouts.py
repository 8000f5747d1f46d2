"""What a layer keeps of its photo: the object as it was found there, and what covers it."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image, ImageDraw

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import Box, Frame
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.parts import MAX_PARTS
from shapebm.segmentation.segmenter import Cutout
from shapebm_app.document.fields import Archive, Codec, require

_HIDDEN = np.uint8(0x80)


@dataclass(frozen=True, eq=False)
class KeptCutout:
    """A cutout and the pixels that were hidden for it, compressed, as each undo step has one."""

    region: Box
    content: bytes
    frame: Frame
    fits: bool
    inputs: str  # what it was found from: its setting, a bar, and unless hurried its strokes

    @classmethod
    def of(cls, cutout: Cutout, hidden: Flags | None, inputs: str) -> Self:
        codes = cutout.labels | (0 if hidden is None else hidden[cutout.region] * _HIDDEN)
        content = zlib.compress(codes.tobytes(), level=1)
        return cls(cutout.region, content, cutout.frame, cutout.fits, inputs)

    @property
    def cutout(self) -> Cutout:
        return Cutout(self.region, _unpacked(self)[0], self.frame, self.fits)

    @property
    def setting(self) -> str:
        """The `inputs` of a hurried cutout that goes on from this one."""
        return self.inputs.partition("|")[0] + "|"

    @cached_property
    def has_parts(self) -> bool:
        return bool(self.cutout.labels.max() > 1)

    def paint(self, canvas: tuple[int, int], frees_hidden: bool, parts: int) -> Labels:
        return _paint(self, canvas, frees_hidden, parts)

    def hidden(self, canvas: tuple[int, ...]) -> Flags | None:
        if (within := _unpacked(self)[1]) is None:
            return None
        hidden = np.zeros(canvas, bool)
        hidden[self.region] = within
        return hidden


@lru_cache(maxsize=4)
def _unpacked(kept: KeptCutout) -> tuple[Labels, Flags | None]:
    size = [span.stop - span.start for span in kept.region]
    codes = np.frombuffer(zlib.decompress(kept.content), np.uint8).reshape(size)
    return (codes & ~_HIDDEN, codes >= _HIDDEN) if codes.max() >= _HIDDEN else (codes, None)


@lru_cache(maxsize=2)
def _paint(kept: KeptCutout, canvas: tuple[int, int], frees_hidden: bool, parts: int) -> Labels:
    return kept.cutout.as_paint(canvas, kept.hidden(canvas) if frees_hidden else None, parts)


@lru_cache(maxsize=2)
def covered_pixels(strokes: tuple[InkStroke, ...], canvas: tuple[int, int]) -> Labels:
    """1 where the last of `strokes` to pass was the cover brush, 2 for its eraser, and else 0."""
    image = Image.new("L", canvas[::-1])
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        path, code = [point[:2] for point in stroke.points], 1 + (stroke.kind is InkKind.ERASER)
        radius = stroke.points[0][2]
        draw.line(path, code, round(2 * radius))
        for point in path:
            draw.circle(point, radius, code)
    return np.asarray(image)


def _read(stored: Any, archive: Archive) -> KeptCutout | None:
    if not stored:
        return None
    codes, (left, top) = archive.read_array("cutout", np.uint8, dimensions=2), stored["corner"]
    require(type(left) is type(top) is int and min(left, top) >= 0 and codes.size > 0, "cutout")
    require(bool((codes & ~_HIDDEN).max() <= MAX_PARTS), "cutout")
    region = slice(top, top + codes.shape[0]), slice(left, left + codes.shape[1])
    facts = Frame(**stored["frame"]), bool(stored["fits"]), str(stored["inputs"])
    return KeptCutout(region, zlib.compress(codes.tobytes(), level=1), *facts)


def _write(kept: KeptCutout | None, archive: Archive) -> Any:
    if kept is None:
        return None
    (labels, hidden), (rows, columns) = _unpacked(kept), kept.region
    archive.write_array("cutout", labels if hidden is None else labels | hidden * _HIDDEN)
    facts = {"frame": kept.frame, "fits": kept.fits, "inputs": kept.inputs}
    return {"corner": [columns.start, rows.start], **facts}


CUTOUT = Codec(_read, _write)
