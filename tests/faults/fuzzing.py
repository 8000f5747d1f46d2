"""Gives damaged files to every reader, under a memory cap. The tests take a few; for many more:

    python -m tests.faults.fuzzing --rounds 1000

What a reader accepts is then used, since a value that fails later is no better than a crash.
"""

import argparse
import collections
import contextlib
import faulthandler
import functools
import json
import logging
import os
import random
import resource
import shutil
import sys
import tarfile
import tempfile
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.io
import torch
from PIL import Image

import shapebm
from shapebm.machines.beta_bernoulli import ClassPriors, ClassReadout
from shapebm.masks.boxes.coco_output import CocoOutput
from shapebm.masks.boxes.photos import with_boxes_from
from shapebm.masks.editable import open_editable, read_item_shape
from shapebm.masks.photo_pixels import decode_photo
from shapebm.masks.readers.coco import mask_record
from shapebm.masks.selection import Selection
from shapebm.masks.sources import SourceFile
from shapebm.recognition.attributes import read_attributes
from shapebm.recognition.photo_set import read_histograms, write_histograms
from shapebm.repair.from_photos import checked_box
from shapebm.training.runs.folder import open_run
from shapebm.training.runs.runner import run_training
from shapebm_app.document.edits.arranging import delete_layer
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.review.opening import picture_document
from shapebm_app.document.review.progress import PROGRESS_FILE
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects, save_objects
from shapebm_app.document.storage.files import new_document, open_document, save_document
from shapebm_app.document.timeline import takes_of, timeline_frames
from shapebm_app.ui.services.settings import Settings
from tests import exact
from tests.faults.damage import damaged
from tests.figures import blobs, letter_f
from tests.masks.annotating import coco_file, corners, labelme_file, packed, plain, shape
from tests.recognition.synthetic import striped, topics

STORED = Path(__file__).parents[1] / "stored"
OLD_DOCUMENTS = STORED.with_name("released") / "documents"
PHOTOS = topics(6)

_MORE_MEMORY = 2**30  # beyond what the imports and the sound files took
_HANG_SECONDS = 120


def _use_masks(path):
    list(shapebm.read_masks(path))


def _use_editable(path):
    file = open_editable(path)
    mask = read_item_shape(file, 0)
    file.change(0, ~mask, np.ones_like(mask))
    file.content()


def _use_document(path):
    document = open_document(path).document
    for layer in *document.layers, *document.pins:
        layer.request()
    if document.is_of_masks:
        finished_objects(document)
    takes = [take._replace(frames=2) for take in takes_of(document)]
    timeline_frames(document, takes, is_sketch=True)
    save_document(document, copy := path.with_name("copy"))
    try:
        open_document(copy)
    except shapebm.ShapeBMError as error:
        raise AssertionError(f"its copy is refused: {str(error)[-40:]}") from error


def _use_model(path):
    model = shapebm.load_model(path)
    shapebm.features(model, np.ones((1, *model.size), np.uint8), device="cpu")
    if model.classes:
        shapebm.class_probabilities(model, np.ones((1, *model.size), np.uint8))
    shapebm.save_model(model, path.with_name("copy"))


def _use_network(path):
    write_histograms(PHOTOS, histograms := path.with_name("histograms.npz"))
    shapebm.recognise(shapebm.load_photo_network(path), histograms, device="cpu")


def _use_run(path):
    copy = path.parent.with_name("resumed")
    shutil.rmtree(copy, ignore_errors=True)
    run = open_run(shutil.copytree(path.parent, copy))
    run_training(run, id, lambda: True)


def _use_photo(path):
    with contextlib.suppress(shapebm.ShapeBMError):
        ReferencePhoto.read(path).rgb()
    decode_photo(path.name, path.read_bytes(), 64)


def _use_boxes(path):
    photos = [SourceFile.on_disk(path.with_name("photo.jpg"))]
    work = with_boxes_from(path, photos, None, 0.25, are_all=False)
    output = CocoOutput(work.header, "object")
    for photo in work.photos:
        width, height = photo.read().size
        for box in photo.boxes:
            checked_box(box.pixels(width, height), (height, width))
            output.add(photo, (height, width), box, mask_record(np.ones((height, width), bool)))
    output.content()


def _use_objects(path):
    finished = finished_objects(delete_layer(picture_document(path, _blank_layer())).document)
    save_objects(finished, path.parents[1] / f"copy{path.suffix}".replace(".jpg", ".png"))


@functools.cache
def _blank_layer():
    return new_document().document.layer


def _use_review(path):
    Review(path.parents[1] / "masks", path.parent).rank()


def _sound_files(folder):
    """Each with what reads it."""
    stored, masks = shutil.copytree(STORED, folder / "stored"), folder / "masks"
    masks.mkdir()
    for suffix in "png", "bmp", "gif", "tif", "jpg":
        Image.fromarray(255 * letter_f()).save(masks / f"mask.{suffix}")
    np.save(masks / "stack.npy", blobs(3))
    polygon = corners(2, 2, 30, 20)
    outlines = [np.ravel(polygon).tolist()], packed(letter_f()), plain(letter_f())
    coco_file(masks, *((1, 5, outline) for outline in outlines))
    labelme_file(masks, shape("body", polygon), shape("head", [[9, 9], [12, 9]], "circle"))
    for path in sorted(masks.iterdir()):
        yield from [(path, _use_masks), (path, _use_editable), (path, _use_objects)]

    np.savez(folder / "stack.npz", train=blobs(3), train_labels=[0, 1, 0])
    scipy.io.savemat(folder / "plain.mat", {"masks": blobs(3), "notes": {"mask": letter_f()}})
    scipy.io.savemat(folder / "packed.mat", {"masks": blobs(3)}, do_compression=True)
    shutil.make_archive(folder / "masks", "zip", masks)
    for name, mode in ("masks.tar", "w"), ("masks.tar.gz", "w:gz"):
        with tarfile.open(folder / name, mode) as archive:
            archive.add(masks / "mask.png", "cat/mask.png")
    yield from [(path, _use_masks) for path in sorted(folder.iterdir()) if path.is_file()]

    for pattern, use in {
        "document-*": _use_document,
        "model-[13].*": _use_model,  # the second is large
        "network-*": _use_network,
        "*.run/*.json": _use_run,
        "*.run/*.safetensors": _use_run,
    }.items():
        yield from [(path, use) for path in sorted(stored.glob(pattern))]

    for path in sorted(shutil.copytree(OLD_DOCUMENTS, folder / "old").glob("*.shapebm")):
        yield path, _use_document

    (folder / "review").mkdir()
    yield shutil.copy(stored / "review-1.json", folder / "review" / PROGRESS_FILE), _use_review
    yield shutil.copy(stored / "settings-1.json", folder / "settings.json"), _use_settings
    for suffix in "jpg", "png", "webp":
        striped("bars").save(path := folder / f"photo.{suffix}")
        yield path, _use_photo
    pictures, boxes = [{"id": 1, "file_name": "photo.jpg"}], [{"image_id": 1, "bbox": [2, 2, 9, 9]}]
    (path := folder / "boxes.json").write_text(
        json.dumps({"images": pictures, "annotations": boxes})
    )
    yield path, _use_boxes
    sides = "<xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax>"
    for name, text in {
        "boxes.txt": "0 0.5 0.5 0.2 0.2 0.9",
        "boxes.xml": f"<annotation><object><bndbox>{sides}</bndbox></object></annotation>",
        "found.json": '[{"name": "a", "box": {"x1": 2, "y1": 2, "x2": 9, "y2": 9}}]',
    }.items():
        (path := folder / name).write_text(text)
        yield path, _use_boxes
    priors = ClassPriors(
        ("a", "b"),
        (1, 1),
        np.float32([[0.2] * 5, [0.7] * 5]),
        np.full((2, 2, 2, 2), 0.5, "f4"),
        ClassReadout((1, 1), (0, 0)),
    )
    model = replace(exact.random_model(exact.RBM), kind="bbp-rbm", priors=priors)
    shapebm.save_model(model, path := folder / "classes.safetensors")
    yield path, _use_model
    write_histograms(PHOTOS, path := folder / "histograms.npz")
    yield path, lambda path: read_histograms(path, Selection())
    (path := folder / "attributes.csv").write_text("photo,red,round\n0,1,0\n1,0,1\n2,1,1\n")
    yield path, lambda path: read_attributes([path], PHOTOS)


def _use_settings(path):
    Settings.load().save()


def _cap_memory():
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _MORE_MEMORY, resource.RLIM_INFINITY))


def _outcome(use, path):
    faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
    try:
        use(path)
    except shapebm.ShapeBMError as error:
        if isinstance(error.__cause__, MemoryError):
            return "it ran out of memory before it refused"
        return "refused" if len(str(error).splitlines()) == 1 else f"several lines: {error!r}"
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}: {error!s:.80}"
    return "read"


def fuzz(folder, rounds, seed, only):
    """How often each outcome came about."""
    cases = [(p, p.read_bytes(), use) for p, use in _sound_files(folder) if only in str(p)]
    for path, _, use in cases:
        use(path)
    _cap_memory()
    outcomes = collections.Counter()
    for path, content, use in cases:
        for number in range(rounds):
            name = f"{path.relative_to(folder)} {use.__name__} {seed} {number}"
            path.write_bytes(damaged(content, path.name, random.Random(name)))
            outcomes[outcome := _outcome(use, path)] += 1
            if outcome not in ("read", "refused") and outcomes[outcome] == 1:
                print(f"{name}: {outcome!a}", flush=True)
        path.write_bytes(content)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1000, help="for each kind of file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="files with this in their paths")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable()
    faulthandler.enable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SHAPEBM_CONFIG_DIR=folder, SHAPEBM_CACHE_DIR=f"{folder}/cache")
        outcomes = fuzz(Path(folder), options.rounds, options.seed, options.only)
    read, refused = outcomes.pop("read", 0), outcomes.pop("refused", 0)
    print(f"{read} read, {refused} refused, {outcomes.total()} failed")
    sys.exit(bool(outcomes) or not (read and refused))


if __name__ == "__main__":
    main()
