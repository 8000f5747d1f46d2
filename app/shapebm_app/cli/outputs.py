"""Checking and writing what commands make."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.storage.files import atomic_file, check_writable

if TYPE_CHECKING:
    from PIL import Image

    from shapebm.arrays import Labels
    from shapebm.model import Model


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    kept = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in kept:
            raise ShapeBMError(f"the output would overwrite the input {path}; choose another")


def check_shapes_output(output: Path, names: Sequence[Path], sources: Sequence[Path] = ()) -> None:
    """Refuse now what `write_shapes_output` could not write, or would write over `sources`."""
    from shapebm.artwork.writers import artwork_files
    from shapebm.masks.inputs import mask_files
    from shapebm.masks.writers import output_files

    outputs = artwork_files(output) if _is_svg(output) else output_files(output, names)
    inputs = [file.path for source in sources for file in mask_files(source) if file.path]
    refuse_to_overwrite(outputs, inputs)


def write_shapes_output(
    shapes: "Labels", output: Path, names: Sequence[Path], model: "Model"
) -> None:
    """As masks, or for an SVG as smooth curves at the class's natural aspect ratio."""
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.artwork.style import Style
    from shapebm.artwork.writers import write_artwork
    from shapebm.masks.writers import write_shapes

    if not _is_svg(output):
        write_shapes(shapes, output, names, model.parts)
        return
    silhouettes = [
        Silhouette.of_mask(name.as_posix(), shape, model.card.aspect_ratio, model.parts)
        for name, shape in zip(names, shapes, strict=True)
    ]
    write_artwork(silhouettes, output, Style())


def _is_svg(output: Path) -> bool:
    return output.suffix.lower() == ".svg" and not output.is_dir()


def check_picture_output(path: Path, data: list[Path]) -> None:
    if path.suffix.lower() != ".png":
        raise ShapeBMError(f"cannot write {path}: use .png")
    refuse_to_overwrite([path], data)
    check_writable(path)


def write_picture(picture: "Image.Image", path: Path) -> None:
    with atomic_file(path) as file:
        picture.save(file, "PNG", optimize=True)
