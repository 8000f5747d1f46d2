"""Editable files of pixels: NumPy arrays, TIFF arrays and pictures."""

import io
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.binarise import interpret_mask
from shapebm.masks.editable.pixels import PixelFile, commonest_value
from shapebm.masks.entries import Assumption, MaskEncoding, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import pictures, stacks, tiff
from shapebm.masks.readers.numpy_files import read_whole_npy
from shapebm.masks.sources import SourceFile

if TYPE_CHECKING:
    from tifffile import TiffPage

_MAX_GIF_SIDE = 0xFFFF
_PNG_BIT_DEPTH = 24  # its position in the file
# The TIFF tags that tifffile writes from arguments: ImageDescription, Software, XResolution,
# YResolution and ResolutionUnit.
_ARGUMENT_TAGS = (270, 305, 282, 283, 296)


class ArrayFile(PixelFile):
    """An NPY file of one mask or a stack of masks."""

    def __init__(self, file: SourceFile, options: ReadOptions, label: str | None) -> None:
        self._array = array = np.array(read_whole_npy(file), order="K")
        if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):  # an axis for one channel
            array = array[:, 0] if array.shape[1] == 1 else array[..., 0]
        if array.ndim not in (2, 3) or array.dtype.kind not in "biuf" or not array.size:
            raise ShapeBMError("it must hold numbers, as [height, width] or [n, height, width]")
        axis = "first" if self._array.ndim == 4 else None
        super().__init__(file, stacks.split_array(array, axis)[0], options, label)

    def content(self, destination: Path | None = None) -> bytes:
        file = io.BytesIO()
        np.save(file, self._array, allow_pickle=False)
        return file.getvalue()

    def _raw(self, row: int) -> RawMask:
        return stacks.raw_mask_of(self._planes[row], MaskEncoding.ARRAY)


class TiffArrayFile(PixelFile):
    """A TIFF file of arrays. Saving keeps its pages, sample types, compression and tags."""

    def __init__(self, file: SourceFile, options: ReadOptions, label: str | None) -> None:
        from tifffile import TiffFile

        with file.open() as stream, TiffFile(stream, name=file.relative.name) as opened:
            self._arrays = tiff.tiff_arrays(opened)
            self._page_options = [_page_options(each.page) for each in self._arrays]
            self._file_options = {"bigtiff": opened.is_bigtiff, "byteorder": opened.byteorder}
        planes, _ = tiff.tiff_planes(self._arrays, None)
        self._encoding = tiff.tiff_encoding(planes)
        super().__init__(file, planes, options, label)

    def content(self, destination: Path | None = None) -> bytes:
        from tifffile import TiffWriter

        file = io.BytesIO()
        with TiffWriter(file, **self._file_options) as writer:  # type: ignore[arg-type]
            for (values, page), options in zip(self._arrays, self._page_options, strict=True):
                pages = values.reshape(-1, *page.shape)
                writer.write(pages if len(pages) > 1 else pages[0], metadata=None, **options)
        return file.getvalue()

    def _raw(self, row: int) -> RawMask:
        return stacks.raw_mask_of(self._planes[row], self._encoding)


class StoredPicture:
    """The pixels and text chunks of a picture, to edit and save in the same format."""

    def __init__(self, file: SourceFile) -> None:
        stored = file.read()
        with pictures.open_picture(io.BytesIO(stored)) as image:
            pages = pictures.list_pages(image)
            if len(pages) > 1 and image.format != "TIFF":
                raise ShapeBMError("it is an animation; `shapebm import` splits it")
            self.decoded, self._images = [], []
            for page in pages:
                self.decoded.append(pictures.decode_picture(image, page))
                self._images.append(image.copy())
            self.format, self._save_options = _save_options(image, stored, self.decoded[0].encoding)
            self.text: dict[str, str] = dict(getattr(image, "text", {}))  # a PNG file's chunks
            orientation = pictures.orientation_of(image)
        self._pixels = [np.array(each) for each in self._images]
        self.planes = [pictures.upright_view(each, orientation) for each in self._pixels]
        """Each page, upright, as a view that can be written to."""

    def decode_again(self, page: int) -> None:
        """Update `decoded` after the plane `page` has been written to."""
        self.decoded[page] = pictures.decode_picture(self._image(page))

    def encode(self) -> bytes:
        """The bytes of the picture. Raises if they would not decode to the same pixels."""
        file = io.BytesIO()
        first, *others = (self._image(page) for page in range(len(self._images)))
        options = dict(self._save_options)
        if others:
            options |= {"save_all": True, "append_images": others}
        if self.format == "PNG":
            options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
            for keyword, text in self.text.items():
                chunks.add_text(keyword, text)
        first.save(file, self.format, **options)
        with pictures.open_picture(io.BytesIO(file.getvalue())) as image:
            for page, pixels in enumerate(self._pixels):
                image.seek(page)
                if not np.array_equal(np.asarray(image), pixels):
                    raise ShapeBMError(
                        f"saving it as {self.format} would change its pixels; convert it to PNG"
                    )
        return file.getvalue()

    def _image(self, page: int) -> Image.Image:
        pixels, image = self._pixels[page], self._images[page]
        image.frombytes((np.packbits(pixels, axis=1) if pixels.dtype == bool else pixels).tobytes())
        return image


class PictureFile(PixelFile):
    """A picture file. Pass `picture` if `file` has been decoded already."""

    def __init__(
        self,
        file: SourceFile,
        options: ReadOptions,
        label: str | None,
        picture: StoredPicture | None = None,
    ) -> None:
        self.picture = picture or StoredPicture(file)
        self._is_lossy = self.picture.decoded[0].encoding is MaskEncoding.LOSSY
        super().__init__(file, self.picture.planes, options, label)
        if self.picture.format == "PNG" and self.suffix.lower() != ".png":
            self.suffix = ".png"

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Change the pixels. A lossy picture will be saved as PNG, and keeps its noise.

        If that noise would change how the PNG is read, the picture is reduced to two values.
        """
        if not self._is_lossy or Assumption.PARTS in self.assumptions:
            super().change(item, shape, where)
            return
        plane, before = self._planes[0], self.shape(item)
        background = commonest_value(plane[~before], plane)
        ink = commonest_value(plane[before], plane)
        wanted = np.where(where, shape, before)
        super().change(item, shape, where)
        as_png = interpret_mask(replace(self._raw(0), encoding=MaskEncoding.PICTURE), self._options)
        if before.any() and not np.array_equal(as_png.codes, wanted):
            plane[~wanted] = background
            plane[wanted] = ink
            self._after_change(0)

    def content(self, destination: Path | None = None) -> bytes:
        return self.picture.encode()

    def _after_change(self, row: int) -> None:
        self.picture.decode_again(row)

    def _raw(self, row: int) -> RawMask:
        return self.picture.decoded[row]


def _page_options(page: "TiffPage") -> dict[str, Any]:
    """The arguments with which tifffile writes pages like `page`."""
    from tifffile import TIFF

    automatic_tags = {*TIFF.TAG_FILTERED, *_ARGUMENT_TAGS}
    return {
        "photometric": page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "compression": page.compression,
        "predictor": page.predictor,
        "resolution": page.resolution,
        "resolutionunit": page.resolutionunit,
        "description": page.description.encode() or None,
        "software": page.software.encode() or False,
        "extratags": [
            (*tag.astuple()[:4], True) for tag in page.tags if tag.code not in automatic_tags
        ],
    }


def _save_options(
    image: Image.Image, stored: bytes, encoding: MaskEncoding
) -> tuple[str, dict[str, Any]]:
    """The format and Pillow's options for saving `image` as it was stored."""
    depth = stored[_PNG_BIT_DEPTH] if image.format == "PNG" else 8
    depth = np.max(getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, depth))
    if depth > 8 and len(image.getbands()) > 1:
        raise ShapeBMError("its colours have 16 bits, which saving would lose")
    if image.format == "GIF" and max(image.size) > _MAX_GIF_SIDE:
        raise ShapeBMError("it is damaged: its picture lies outside the largest size of a GIF")
    kept = ("dpi", "exif", "icc_profile", "transparency")
    options: dict[str, Any] = {key: image.info[key] for key in kept if key in image.info}
    if encoding is MaskEncoding.LOSSY:  # compressing it again would change every pixel
        return "PNG", options
    if image.format == "PNG" and image.mode == "P":
        options["bits"] = int(depth)
    if image.format == "WEBP":
        options |= {"lossless": True, "exact": True}
    return str(image.format), options | {"optimize": False}
