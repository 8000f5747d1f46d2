"""Segmenting the object in a box of a photo: its visible mask, and its whole mask."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from shapebm.arguments import as_generator, as_path
from shapebm.arrays import Flags, Labels, as_numbers, marked_pixels
from shapebm.canvas.frame import FREE, OFF, ON, Frame
from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import read_photo
from shapebm.model import Model, check_model
from shapebm.repair.inpaint import Inpainter
from shapebm.sampling.backends.choice import default_backend
from shapebm.segmentation.alternation import USUAL_SHAPE_WEIGHT
from shapebm.segmentation.sam import SAM_NAME, EncodedPhoto, Sam
from shapebm.segmentation.segmenter import Cutout, Request, Segmenter


class Segmentation(NamedTuple):
    """An object's masks at its photo's size: 0, and 1 or the numbers of the model's parts."""

    whole: Labels  # including the hidden part
    visible: Labels
    fits: bool  # false if the model did not suit the object, and so was not used


def segment(
    model: Model | None,
    photo: ArrayLike | str | PathLike[str],
    box: Sequence[float],
    *,
    on: ArrayLike | None = None,
    off: ArrayLike | None = None,
    hidden: ArrayLike | None = None,
    shape_weight: float = USUAL_SHAPE_WEIGHT,
    sam: bool | str | PathLike[str] = False,
    seed: int | np.random.Generator | None = None,
) -> Segmentation:
    """Find the object in a box of a photo. The result has its `whole` and its `visible` mask.

    model: a model of the object's kind of shape, or None to use only the photo.
    photo: a file, or pixels from 0 to 255, [height, width] or [height, width, 3].
    box: left, top, right and bottom, in pixels.
    on, off: masks of strokes on the object and on the background. Those pixels are kept as marked,
    and their colours serve as examples.
    hidden: a mask of what covers the object. The model completes the shape behind that.
    shape_weight: from 0 for the photo alone to 1 for the model's own shape.
    sam: True to add SAM 2.1, which is downloaded on first use; or the name or folder of one.
    seed: makes the result repeatable.
    """
    if model is not None:
        check_model(model)
    picture, weight = _as_picture(photo), checked_weight(shape_weight)
    size = picture.height, picture.width
    frame = checked_box(box, size)
    covered = None if hidden is None else _as_marks(hidden, size, "hidden")
    sam_model = None
    if sam:
        sam_model = _loaded_sam(SAM_NAME if sam is True else str(sam))
    finder = ObjectFinder(model, sam_model)
    request = finder.request_for(picture, covered, weight)._replace(box=frame)
    for strokes, code, name in (off, OFF, "off"), (on, ON, "on"):
        if strokes is not None:
            request.clamps[_as_marks(strokes, size, name)] = code
    return finder.find(request, as_generator(seed))


class ObjectFinder:
    """Segments photos with one model, and completes what is hidden."""

    def __init__(self, model: Model | None, sam: Sam | None = None) -> None:
        self._backend = default_backend(model, "cpu") if model else None  # too few chains for a GPU
        self.segmenter, self._sam = Segmenter(model, self._backend), sam

    def request_for(self, photo: Image.Image, hidden: Flags | None, weight: float) -> Request:
        """A request without a box, which can be shared by all the objects in a photo."""
        size = photo.height, photo.width
        if hidden is not None and hidden.shape != size:
            sizes = *size, *hidden.shape
            raise ShapeBMError("it is {}x{}, but its hidden mask is {}x{}".format(*sizes))
        proposer = EncodedPhoto.of(self._sam, photo, size) if self._sam else None
        return Request(
            photo,
            clamps=np.full(size, FREE, np.uint8),
            hidden=hidden,
            shape_weight=weight,
            proposer=proposer,
        )

    def find(self, request: Request, rng: np.random.Generator) -> Segmentation:
        return self.completed(request, self.segmenter.cut(request, rng), rng)

    def completed(self, request: Request, cutout: Cutout, rng: np.random.Generator) -> Segmentation:
        """Convert `cutout` to full-size masks, and let the model fill in the hidden part."""
        model, hidden = self.segmenter.model, request.hidden
        whole = np.zeros_like(request.clamps)
        whole[cutout.region] = cutout.labels
        if hidden is None:
            return Segmentation(whole, whole, cutout.fits)
        free = cutout.clamps_with(request.clamps, hidden, parts=1) == FREE
        if model and cutout.fits and request.shape_weight and free.any() and whole[~free].any():
            is_part_map = len(model.parts) > 1
            hole = self._inpainter.prepare_hole(whole, free, is_part_map, cutout.frame)
            whole = self._inpainter.fill([hole], rng, sample=False)[0].shape
        return Segmentation(whole, whole * ~hidden, cutout.fits)

    @cached_property
    def _inpainter(self) -> Inpainter:
        assert self.segmenter.model
        assert self._backend
        return Inpainter(self.segmenter.model, self._backend, needs_samples=False)


def checked_box(box: Sequence[float], size: tuple[int, ...]) -> Frame:
    """Convert left, top, right and bottom to a frame, clipped to a photo's height and width."""
    sides = as_numbers(box, "a box").astype(float)
    if sides.shape != (4,) or not np.isfinite(sides).all() or (sides[2:] <= sides[:2]).any():
        raise ShapeBMError("a box is left, top, right and bottom, with right and bottom the larger")
    left, top, right, bottom = sides.clip(0, np.tile(size[::-1], 2)).tolist()
    if min(right - left, bottom - top) < 2:
        raise ShapeBMError(
            f"less than 2 pixels of the box lie in the photo, which is {size[1]} wide and "
            f"{size[0]} high; boxes are in pixels"
        )
    return Frame(left, top, right - left, bottom - top)


def checked_weight(weight: object) -> float:
    if not isinstance(weight, int | float | np.number) or not 0 <= weight <= 1:
        raise ShapeBMError(f"the shape's weight must be from 0 to 1, not {weight!r}")
    return float(weight)


def _as_picture(photo: object) -> Image.Image:
    if isinstance(photo, str | PathLike):
        return read_photo(as_path(photo))
    if isinstance(photo, Image.Image):
        return photo.convert("RGB")
    pixels = as_numbers(photo, "a photo")  # type: ignore[arg-type]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise ShapeBMError("a photo must be [height, width] or [height, width, 3]")
    scale = 255 if pixels.dtype.kind == "f" and pixels.max() <= 1 else 1
    return Image.fromarray((scale * pixels).clip(0, 255).astype(np.uint8)).convert("RGB")


def _as_marks(marks: ArrayLike, size: tuple[int, int], name: str) -> Flags:
    pixels = marked_pixels(as_numbers(marks, f"`{name}`"))
    if pixels.shape != size:
        raise ShapeBMError(f"`{name}` is {pixels.shape}, but the photo is {size}")
    return pixels


_loaded_sam = lru_cache(maxsize=1)(Sam)
