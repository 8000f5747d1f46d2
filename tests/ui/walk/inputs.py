"""The files that the walk opens. Their names are markup, for the audit of what is on show."""

import json
from dataclasses import replace

import numpy as np
from PIL import Image

import shapebm
from shapebm.parts import named_parts
from shapebm.storage.model_file import bundled_models
from tests.figures import blobs
from tests.masks.annotating import corners, yolo_set
from tests.repair.making import horse
from tests.segmentation.photos import photo_of
from tests.sketching.drawings import picture_of, stick_man
from tests.ui.audits import MARKUP

_SVG = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 80">
<path d="M10 70 C10 10 50 0 60 30 L90 20 L80 70 Z"/><circle cx="15" cy="12" r="6"/></svg>"""


class Inputs:
    def __init__(self, folder):
        self.folder = folder
        self.masks = _write_masks(folder / MARKUP)
        self.photos = _write_photos(folder / "photos")
        self.pictures = list(_write_pictures(folder))
        self.annotations = list(_write_annotations(folder))
        self.models = [*bundled_models(), *_write_models(folder)]
        self.exports = folder / "exports"
        self.exports.mkdir()

    def files(self):
        """With those that the window has saved or exported since."""
        made = sorted(path for path in self.folder.iterdir() if path.is_file())
        return [*made, *sorted(self.masks.rglob("*.png"))[:3]]


def _write_masks(folder):
    for number, mask in enumerate(blobs(12)):
        path = folder / f"{MARKUP} {number % 2}" / f"{MARKUP} {number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 * np.pad(mask, 8).repeat(3, 0).repeat(3, 1)).save(path)
    (path.parent / f"{MARKUP} broken.png").write_text("?")
    return folder


def _write_photos(folder):
    folder.mkdir()
    for name in f"{MARKUP}.jpg", "b.png", "c.avif":
        Image.fromarray(photo_of(horse())).save(folder / name)
    return folder


def _write_pictures(folder):
    """Artwork as pixels and as curves, and a sketch."""
    Image.fromarray(255 - 255 * horse()).save(folder / "art.png")
    (folder / "art.svg").write_text(_SVG)
    Image.fromarray(~picture_of(stick_man())).save(folder / "sketch.png")
    return [folder / name for name in ("art.png", "art.svg", "sketch.png")]


def _write_annotations(folder):
    """The same two overlapping objects in LabelMe and in COCO, and another in YOLO."""
    Image.fromarray(photo_of(horse())).save(folder / "a.jpg")
    outlines = {MARKUP: corners(40, 40, 130, 130), "box": corners(100, 100, 190, 190)}
    shapes = [
        {"label": label, "shape_type": "polygon", "points": points}
        for label, points in outlines.items()
    ]
    labelme = {"imagePath": "a.jpg", "imageHeight": 240, "imageWidth": 320, "shapes": shapes}
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 240, "width": 320}],
        "categories": [{"id": n, "name": label} for n, label in enumerate(outlines)],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": n, "segmentation": [np.ravel(points).tolist()]}
            for n, points in enumerate(outlines.values())
        ],
    }
    for name, content in ("a.json", labelme), ("coco.json", coco):
        (folder / name).write_text(json.dumps(content))
        yield folder / name
    yield yolo_set(folder / "yolo", outlines["box"], size=(240, 320)) / "labels/train/a.txt"


def _write_models(folder):
    """Model files in which the model, its classes and its parts have markup for names."""

    def names(count):
        return tuple(f"{MARKUP} {number}" for number in range(count))

    for source in "people", "silhouettes-bbp":
        model = shapebm.load_model(source)
        parts = named_parts(names(len(model.parts))) if len(model.parts) > 1 else model.card.parts
        card = replace(model.card, name=MARKUP, credit=MARKUP, parts=parts)
        priors = model.priors and replace(model.priors, names=names(len(model.classes)), aliases={})
        path = folder / f"{MARKUP} {source}.safetensors"
        shapebm.save_model(replace(model, card=card, priors=priors), path)
        yield str(path)
