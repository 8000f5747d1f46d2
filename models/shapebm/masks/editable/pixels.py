"""Editing pictures and arrays in their own values."""

import io
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import ExifTags, Image, PngImagePlugin

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.binarise import interpret_mask, read_part_map
from shapebm.masks.editable.base import EditableFile, EditableItem
from shapebm.masks.entries import Assumption, LabelMap, MaskEncoding, RawMask, RawValues
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import pictures
from shapebm.parts import Part

_PNG_DEPTH = 24  # the place of the bit depth in a file
_TURNS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, -1), 7: (1, -1), 8: (0, 1)}
"""For each EXIF orientation: whether to mirror, and then the quarter turns to the left."""


class _PixelFile(EditableFile):
    """A file of pixels. Each plane is an item, and a map of labels has one more for each label."""

    def __init__(self, path: Path, planes: list[RawValues], invert: bool | None) -> None:
        super().__init__(path)
        self._planes, self._options = planes, ReadOptions(invert)
        self._places: list[tuple[int, float | None]] = []  # the plane and the code of each item
        for row in range(len(planes)):
            picture = str(row) if len(planes) > 1 else path.stem
            prefix, labelled = f"row {row}, " * (len(planes) > 1), self._interpret(row)
            self.items.append(EditableItem(f"{prefix}the whole shape", picture, ""))
            self._places.append((row, None))
            if labelled.is_photo:
                raise ShapeBMError("it looks like a photograph, and not a mask")
            if Assumption.PARTS not in labelled.assumptions:
                continue
            codes, firsts = np.unique(labelled.codes, return_index=True)
            for code, first in zip(codes, firsts, strict=True):
                if code:
                    label = _label_name(planes[row][np.unravel_index(first, labelled.codes.shape)])
                    self.items.append(EditableItem(f"{prefix}label {label}", picture, label))
                    self._places.append((row, code))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        row, code = self._places[item]
        codes = self._interpret(row, known if code is None else None).codes
        return np.asarray(codes != 0 if code is None else codes == code)

    def taken_pixels(self, item: int) -> Flags | None:
        row, code = self._places[item]
        return None if code is None else ~np.isin(self._interpret(row).codes, (0, code))

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Write the values that the file already uses for the object, and for the ground."""
        row, code = self._places[item]
        plane = self._planes[row]
        labelled = self._interpret(row, None if code or where.all() else ~where)
        known = np.ones_like(where) if code or where.all() else ~where
        own = known & (labelled.codes != 0 if code is None else labelled.codes == code)
        if (others := self.taken_pixels(item)) is not None:
            where = where & ~others
        added, ground = where & shape, _commonest_value(plane[known & (labelled.codes == 0)], plane)
        if code is None and Assumption.PARTS in labelled.assumptions:
            added &= self._interpret(row).codes == 0  # parts that are still there keep their labels
            nearest = scipy.ndimage.distance_transform_edt(~own, return_indices=True)[1]
            plane[added] = plane[nearest[0][added], nearest[1][added]]
        elif added.any():
            if not own.any():  # all of it was freed
                own = self.shape(item)
            if not own.any():
                raise ShapeBMError("the mask is blank, so it has no value for the shape")
            plane[added] = _commonest_value(plane[own], plane)
        plane[where & ~shape] = ground
        self._after_change()

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        row, code = self._places[item]
        if code is None and len(parts) > 1:
            with suppress(ShapeBMError):
                labels = read_part_map(self._raw(row), parts, known)
                return labels if labels.max() > 1 else None
        return None

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        row, _ = self._places[item]
        plane = self._planes[row]
        if plane.ndim == 2:
            plane[where] = labels[where]
        else:
            ground = ~where & (read_part_map(self._raw(row), parts, ~where) == 0)
            colours = [[*part.rgb, 255][: plane.shape[2]] for part in parts]
            palette = np.array([_commonest_value(plane[ground], plane), *colours])
            plane[where] = palette[labels[where]]
        self._after_change()

    def _after_change(self) -> None:
        """Called when a plane has been written to."""

    def _interpret(self, row: int, known: Flags | None = None) -> LabelMap:
        return interpret_mask(self._raw(row), self._options, known)

    @abstractmethod
    def _raw(self, row: int) -> RawMask: ...


class ArrayFile(_PixelFile):
    def __init__(self, path: Path, invert: bool | None) -> None:
        limits.check_whole(path.stat().st_size)
        # Mapping checks the header's sizes against the file's before anything is allocated.
        self._array = array = np.array(np.load(path, mmap_mode="r", allow_pickle=False), order="K")
        if array.ndim not in (2, 3) or array.dtype.kind not in "biuf" or not array.size:
            raise ShapeBMError("it must hold numbers, as [height, width] or [n, height, width]")
        super().__init__(path, [array] if array.ndim == 2 else list(array), invert)

    def content(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self._array, allow_pickle=False)
        return file.getvalue()

    def _raw(self, row: int) -> RawMask:
        plane = self._planes[row]
        return RawMask(plane.view(np.uint8) if plane.dtype == bool else plane, MaskEncoding.ARRAY)


class PictureFile(_PixelFile):
    def __init__(self, path: Path, invert: bool | None) -> None:
        stored = path.read_bytes()
        with pictures.open_picture(io.BytesIO(stored)) as image:
            self._decoded = pictures.decode_picture(image)
            self._format, self._save_options = _save_options(image, stored, self._decoded.encoding)
            self._image = image.copy()
            mirror, turns = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), (0, 0))
        self._pixels = np.array(self._image)
        super().__init__(path, [np.rot90(self._pixels[:, :: -1 if mirror else 1], turns)], invert)
        if self._decoded.encoding is MaskEncoding.LOSSY:
            self.suffix = ".png"

    def _after_change(self) -> None:
        pixels = np.packbits(self._pixels, axis=1) if self._pixels.dtype == bool else self._pixels
        self._image.frombytes(pixels.tobytes())
        with pictures.open_picture(io.BytesIO(self.content())) as image:
            self._decoded = replace(pictures.decode_picture(image), encoding=self._decoded.encoding)
            if not np.array_equal(np.asarray(image), self._pixels):
                raise ShapeBMError(
                    f"its pixels would not survive as {self._format}; convert it to PNG"
                )

    def content(self) -> bytes:
        file = io.BytesIO()
        self._image.save(file, self._format, **self._save_options)
        return file.getvalue()

    def _raw(self, row: int) -> RawMask:
        return self._decoded


def _save_options(
    image: Image.Image, stored: bytes, encoding: MaskEncoding
) -> tuple[str, dict[str, Any]]:
    """The format and the options that write `image` back as it came."""
    depth = stored[_PNG_DEPTH] if image.format == "PNG" else 8
    depth = np.max(getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, depth))
    if depth > 8 and len(image.getbands()) > 1:
        raise ShapeBMError("its colours have 16 bits, which saving would lose")
    if getattr(image, "n_frames", 1) > 1:
        raise ShapeBMError("it has several pages; `shapebm import` splits it")
    kept = ("dpi", "exif", "icc_profile", "transparency")
    options: dict[str, Any] = {key: image.info[key] for key in kept if key in image.info}
    if encoding is MaskEncoding.LOSSY:  # saving it as it was would change every pixel
        return "PNG", options
    if isinstance(image, PngImagePlugin.PngImageFile):
        options["pnginfo"] = notes = PngImagePlugin.PngInfo()
        for key, text in image.text.items():
            notes.add_text(key, text)
        options |= {"bits": int(depth)} if image.mode == "P" else {}
    return str(image.format), options | {"optimize": False}


def _label_name(value: RawValues) -> str:
    return f"#{bytes(value[:3]).hex()}" if value.size >= 3 else f"{value.ravel()[0]:g}"


def _commonest_value(values: RawValues, plane: RawValues) -> RawValues:
    """The commonest of `values`, which are pixels of `plane`; zero if there are none."""
    if not len(values):
        return np.zeros(plane.shape[2:], plane.dtype)
    step = max(len(values) // 10_000, 1)
    distinct, counts = np.unique(values[::step], axis=0, return_counts=True)
    return np.asarray(distinct[counts.argmax()])
