"""Reading the public photos with their true masks, and making the trials of docs/results.md."""

import io
import json
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from shapebm.arrays import Flags
from shapebm.masks.readers.coco_masks import rasterise_segmentation
from shapebm.resampling import bounding_box

JITTER = 0.05
_LEAST_TRIAL_AREA = 32**2  # pixels; COCO calls the objects below it small
_IGNORED = 128  # in the masks of the GrabCut set

Photo: TypeAlias = NDArray[np.uint8]


class Trial(NamedTuple):
    """A photo to segment, with the box that a user would draw, and the true mask."""

    name: str
    photo: Photo
    truth: Flags
    box: tuple[int, ...]  # left, top, right, bottom
    hidden: Flags | None = None
    ignored: Flags | None = None  # pixels that do not count


def photos_with_masks(data: Path, subject: str, split: str) -> Iterator[tuple[str, Photo, Flags]]:
    """Yield the name, the photo and the mask of each photo of a subject."""
    if subject in ("motorbikes", "animals"):
        pattern = "motorbike_photos/*.jpg" if subject == "motorbikes" else "photos/*/*.jpg"
        paths = sorted((data / "caltech101").glob(pattern))
        # Every eighth photo is a test photo.
        chosen = [path for path in paths if (int(path.stem[-4:]) % 8 == 0) == (split == "test")]
        yield from _caltech_photos(data, chosen)
        return
    folder = {"horses": "horse_photos", "people": "clothing_photos"}[subject]
    for path in sorted((data / folder / split).glob("*.jpg")):
        if subject == "horses":
            mask = np.array(Image.open(data / "weizmann_horses" / split / f"{path.stem}.png"))
        else:
            stored = scipy.io.loadmat(data / "clothing_parts" / split / f"{path.stem}.mat")
            mask = stored["groundtruth"]
        if mask.any():
            yield path.stem, np.array(Image.open(path).convert("RGB")), mask > 0


def is_held_out(subject: str, number: int, name: str) -> bool:
    """Whether a training photo belongs to the validation split, "val"."""
    if subject == "animals":
        return name.startswith(("panda", "dolphin"))
    return number % (2 if subject == "motorbikes" else 5) == 0


def trials(data: Path, subject: str, split: str, covered: bool = False) -> Iterator[Trial]:
    """Yield a subject's trials. Every other photo is mirrored, and box sides move by up to 5%.

    covered: hide a ninth of the true box, each ninth in turn, under a piece of the previous photo.
    """
    rng = np.random.default_rng(0)
    photos = list(photos_with_masks(data, subject, "train" if split == "val" else split))
    if split == "val":
        photos = [
            each for number, each in enumerate(photos) if is_held_out(subject, number, each[0])
        ]
    for number, (name, photo, truth) in enumerate(photos):
        if number % 2:
            photo, truth = photo[:, ::-1], truth[:, ::-1]
        photo, hidden = photo.copy(), None
        if covered:
            rows, columns = bounding_box(truth)
            row, column = divmod(number % 9, 3)
            ninth = _third(rows, row), _third(columns, column)
            other = np.array(Image.fromarray(photos[number - 1][1]).resize(truth.shape[::-1]))
            hidden = np.zeros_like(truth)
            hidden[ninth] = True
            photo[ninth] = np.roll(other, rng.integers(9999, size=2), axis=(0, 1))[ninth]
        yield Trial(name, photo, truth, moved_box(truth, np.random.default_rng(number)), hidden)


def _third(span: slice, number: int) -> slice:
    edges = np.linspace(span.start, span.stop, 4).astype(int)
    return slice(edges[number], edges[number + 1])


def everyday_scenes(
    data: Path, source: str, split: str
) -> Iterator[tuple[str, Photo, list[Flags]]]:
    """Yield the name, the photo and the objects' masks of each scene of "coco" or "duts".

    Of every ten COCO scenes, one is in "test" and one in "val". DUTS has only "train" and "val".
    """
    folder = data / "everyday_photos" / source
    if source == "duts":
        for number, path in enumerate(sorted((folder / "photos").iterdir())):
            if split == ("val" if number % 15 == 0 else "train"):
                yield path.stem, _read(path, "RGB"), [_mask_beside(path) > 127]
        return
    content = json.loads((folder / "instances.json").read_bytes())
    for number, image in enumerate(content["images"]):
        if split == {0: "test", 5: "val"}.get(number % 10, "train"):
            masks = [
                rasterise_segmentation(each["segmentation"], image)
                for each in content["annotations"]
                if each["image_id"] == image["id"] and not each["iscrowd"]
            ]
            yield str(image["id"]), _read(folder / image["file_name"], "RGB"), masks


def everyday_trials(data: Path, source: str, split: str) -> Iterator[Trial]:
    """Yield the objects of "coco", "duts" or "grabcut" (a test set), with their true boxes."""
    if source == "grabcut":
        for path in sorted((data / "everyday_photos" / source / "photos").iterdir()):
            levels = _mask_beside(path)
            truth, ignored = levels > _IGNORED, levels == _IGNORED
            yield Trial(path.stem, _read(path, "RGB"), truth, true_box(truth), ignored=ignored)
        return
    for name, photo, masks in everyday_scenes(data, source, split):
        for number, mask in enumerate(masks):
            if mask.sum() >= _LEAST_TRIAL_AREA:
                yield Trial(f"{name} {number}", photo, mask, true_box(mask))


def _read(path: Path, mode: str) -> Photo:
    return np.array(Image.open(path).convert(mode))


def _mask_beside(photo: Path) -> Photo:
    (path,) = (photo.parent.parent / "masks").glob(f"{photo.stem}.*")
    return _read(path, "L")


def true_box(mask: Flags) -> tuple[int, ...]:
    """The left, top, right and bottom of the mask's bounding box."""
    rows, columns = bounding_box(mask)
    return int(columns.start), int(rows.start), int(columns.stop), int(rows.stop)


def moved_box(mask: Flags, rng: np.random.Generator, jitter: float = JITTER) -> tuple[int, ...]:
    """The `true_box`, with each side moved at random by up to `jitter` of the box's size."""
    sides = np.array(true_box(mask))
    sides = sides + np.tile(sides[2:] - sides[:2], 2) * rng.uniform(-jitter, jitter, 4)
    return tuple(np.rint(sides).clip(0, np.tile(mask.shape[::-1], 2)).astype(int).tolist())


def worst_mistake(mask: Flags, truth: Flags) -> tuple[np.intp, ...]:
    """The row and the column at which a user would click: the middle of the thickest error."""
    depths = [
        scipy.ndimage.distance_transform_edt(np.pad(e, 1))[1:-1, 1:-1]
        for e in (mask & ~truth, truth & ~mask)
    ]
    return np.unravel_index(np.maximum(depths[0], depths[1]).argmax(), truth.shape)


def _caltech_photos(data: Path, paths: Sequence[Path]) -> Iterator[tuple[str, Photo, Flags]]:
    """Yield those Caltech-101 photos that have an outline, with the outline filled as a mask."""
    with tarfile.open(data / "caltech101" / "Annotations.tar.gz") as archive:
        files = {each.name: file.read() for each in archive if (file := archive.extractfile(each))}
    for path in paths:
        kind = path.parent.name.replace("motorbike_photos", "Motorbikes_16")
        if content := files.get(f"Annotations/{kind}/annotation_{path.stem[-4:]}.mat"):
            stored = scipy.io.loadmat(io.BytesIO(content))  # type: ignore[arg-type]
            photo = Image.open(path).convert("RGB")
            top, _, left, _ = stored["box_coord"].ravel().astype(float)
            outline = stored["obj_contour"].T + np.array([left, top]) - 1
            mask = Image.new("1", photo.size)
            if len(outline) > 2:
                ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 1)
                yield f"{kind} {path.stem}", np.array(photo), np.array(mask) > 0
