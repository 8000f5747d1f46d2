"""Reading one mask file, and deciding which of its pixels are the shape."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError

IMAGE_FORMATS = {
    ".png": "PNG",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
SUFFIXES = (*IMAGE_FORMATS, ".npy")
MAX_PIXELS = 64_000_000

_INVERTED_BORDER = 0.75
"""A picture is taken as dark on light when this share of its border is light."""

_DARKEST_WHITE = 64


@dataclass(frozen=True, eq=False)
class RawMask:
    """The numbers in a file, before any guess at what they mean."""

    name: str  # for messages
    stem: Path  # for naming outputs: relative, and without the suffix
    values: NDArray[Any]  # [height, width], or [height, width, 4] for red, green, blue and alpha
    is_picture: bool  # arrays are taken literally
    is_lossy: bool = False

    @property
    def size(self) -> tuple[int, ...]:
        return self.values.shape[:2]

    def non_zero(self) -> Labels:
        """The marks as 0 and 1, with no guess at polarity and no threshold but for a JPEG."""
        if self.is_lossy:
            return self.binary(invert=False)[0]
        levels = self.values
        if levels.ndim == 3:
            levels, _ = _colour_levels(levels, np.ones(self.size, bool))
        if not np.isfinite(levels).all():
            raise ShapeBMError(f"{self.name} holds values that are not numbers")
        return np.asarray(levels != 0, np.uint8)

    def binary(self, invert: bool | None = None, known: Flags | None = None) -> tuple[Labels, bool]:
        """The shape as 0 and 1, and whether it was taken to be dark on light.

        `invert` settles that for a picture; None guesses from its border. Pixels outside `known`
        have no influence, and come out as 0.
        """
        known = np.ones(self.size, bool) if known is None else known
        if not known.any():
            return np.zeros(self.size, np.uint8), False
        levels = self.values
        if levels.ndim == 3:
            levels, is_opacity = _colour_levels(levels, known)
            invert = bool(invert) if is_opacity else invert
        known_levels = levels[known]
        low, high = float(known_levels.min()), float(known_levels.max())
        if not np.isfinite([low, high]).all():
            raise ShapeBMError(f"{self.name} holds values that are not numbers")
        if not self.is_picture or low == high:
            invert = self.is_picture and bool(invert)
            return (known & ((levels != 0) != invert)).astype(np.uint8), invert

        light = levels > (low + high) / 2
        if invert is None:
            # Nobody draws on a "white" that dark: those are labels, and 0 is the background.
            are_labels = levels.dtype.kind in "iu" and high < _DARKEST_WHITE
            invert = not are_labels and _border_share(light, known) >= _INVERTED_BORDER
        if not self.is_lossy and _has_flat_middle_levels(levels, known, low, high):
            shape = levels != (high if invert else low)
        else:
            shape = light != invert
        return (known & shape).astype(np.uint8), invert


def read_mask_file(path: Path, stem: Path | None = None) -> list[RawMask]:
    """The masks in an image, which holds one, or in a .npy file, which may hold many."""
    stem = stem or Path(path.stem)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ShapeBMError(f"cannot read {path}: masks are {', '.join(SUFFIXES)} files")
    try:
        return _read_array(path, stem) if suffix == ".npy" else [_read_picture(path, stem)]
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot read {path}: {error}") from error
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not a {suffix} mask"
        raise ShapeBMError(f"cannot read {path}: {cause}") from error


def _read_array(path: Path, stem: Path) -> list[RawMask]:
    # Mapping the file never unpickles, and never allocates what a false header asks for.
    array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise ShapeBMError(
            f"it holds {array.dtype} of shape {array.shape}, not numbers as [N, H, W] or [H, W]"
        )
    array = array.copy()
    if array.ndim == 2:
        return [RawMask(str(path), stem, array, is_picture=False)]
    return [
        RawMask(f"{path}[{row}]", stem.with_name(f"{stem.name}_{row:04}"), levels, is_picture=False)
        for row, levels in enumerate(array)
    ]


def _read_picture(path: Path, stem: Path) -> RawMask:
    with Image.open(path, formats=sorted(set(IMAGE_FORMATS.values()))) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ShapeBMError(f"it has more than {MAX_PIXELS:,} pixels")
        upright = ImageOps.exif_transpose(image)
        # Image.convert("L") would clip 16-bit labels, and lose the transparency.
        is_grey = upright.mode != "P" and len(upright.getbands()) == 1
        values = np.asarray(upright if is_grey else upright.convert("RGBA"))
        return RawMask(str(path), stem, values, is_picture=True, is_lossy=image.format == "JPEG")


def _colour_levels(colours: NDArray[Any], known: Flags) -> tuple[NDArray[Any], bool]:
    """One number for each pixel, and whether that is its opacity rather than its brightness."""
    alpha = colours[..., 3]
    if np.ptp(alpha[known]):
        return alpha, True
    brightness = colours[..., :3].sum(axis=2, dtype=np.uint16) * (alpha != 0)
    if np.ptp(brightness[known]):
        return brightness, False
    # Colours of equal brightness: whatever differs from the first is the shape.
    differs = (colours != colours[known][0]).any(axis=2)
    return (differs if differs[known].any() else brightness), False


def _border_share(light: Flags, known: Flags) -> float:
    border = known.copy()
    border[1:-1, 1:-1] = False
    return float(light[border].mean()) if border.any() else 0.0


def _has_flat_middle_levels(levels: NDArray[Any], known: Flags, low: float, high: float) -> bool:
    """Tell the labels of parts, which fill areas, from the greys of soft edges, which do not."""
    middle = known & (levels > low) & (levels < high)
    if not middle.any():
        return False
    inner = levels[:-1, :-1]
    flat = (inner == levels[1:, :-1]) & (inner == levels[:-1, 1:])
    flat &= middle[:-1, :-1] & known[1:, :-1] & known[:-1, 1:]
    return bool(flat.sum() > middle.sum() / 2)
