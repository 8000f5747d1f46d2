"""Masks from photos, beside GrabCut and SAM. It needs opencv-python-headless.

python -m tests.benchmarks.segmentation <data> [--split val] [--cache FOLDER] [--only SET ...]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy
from PIL import Image

import shapebm
from shapebm.canvas.frame import FREE
from shapebm.editing.raster import Raster
from shapebm.editing.request import DEFAULT_REACH
from shapebm.evaluation.studies.repair import biharmonic_fill
from shapebm.repair.from_photos import ObjectFinder, checked_box
from shapebm.segmentation.sam import EncodedPhoto, Sam
from shapebm.segmentation.segmenter import Request
from shapebm.training.recipes.photo_sets import everyday_trials, trials, worst_mistake
from shapebm_app.document.edits import drawing
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.redraw import Solver
from tests.benchmarks.corrections import document_of
from tests.figures import overlap

GOAL, MAX_CLICKS, CLICK_RADIUS = 0.9, 20, 0.012  # the last of the box's longer side
SETS = "coco", "grabcut", "duts", "horses", "covered", "motorbikes", "people"


def encoded(sam, trial, path):
    """Encoding takes seconds, so it is kept at `path`."""
    if path and path.exists():
        return EncodedPhoto(sam, list(np.load(path).values()), trial.truth.shape)
    photo = EncodedPhoto.of(sam, Image.fromarray(trial.photo), trial.truth.shape)
    if path:
        np.savez(path, *(each.astype(np.float16) for each in photo.embeddings))
    return photo


def ours(finder, proposer, trial):
    """Each method yields a mask, and is sent the paint and the clicks so far."""
    clamps, rng = np.full(trial.truth.shape, FREE, np.uint8), np.random.default_rng(0)
    photo, box = Image.fromarray(trial.photo), checked_box(trial.box, clamps.shape)
    request = Request(photo, clamps, box, trial.hidden, proposer=proposer)
    mask = finder.completed(request, finder.segmenter.cut(request, rng), rng).whole > 0
    clamps, _ = yield mask
    solver = Solver(finder.segmenter.model)
    document = document_of(trial, solver).updated(shape=Raster.of(mask.view(np.uint8)))
    while True:
        edit = drawing.paint(document, Raster.of(clamps.copy(), FREE), DEFAULT_REACH, proposer)
        document = completed(edit, solver)
        clamps, _ = yield document.layer.labels != 0


def grabcut(trial):
    import cv2

    # Its time grows with the pixels, so large photos are halved.
    step = 1 + (trial.truth.size > 250_000)
    photo = np.array(Image.fromarray(trial.photo).reduce(step))
    (left, top, right, bottom), models = np.array(trial.box) // step, np.zeros((2, 1, 65))
    mask = np.full(photo.shape[:2], cv2.GC_BGD, np.uint8)
    mask[max(top, 1) : bottom, max(left, 1) : right] = cv2.GC_PR_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(photo, mask, None, *models, 5, cv2.GC_INIT_WITH_MASK)
    while True:
        large = (mask & 1).repeat(step, 0).repeat(step, 1)
        clamps, _ = yield large[: trial.truth.shape[0], : trial.truth.shape[1]] > 0
        np.copyto(mask, clamps[::step, ::step], where=clamps[::step, ::step] != FREE)
        cv2.grabCut(photo, mask, None, *models, 1, cv2.GC_EVAL)


def sam_alone(photo, inpaints, trial):
    clicks, size = np.empty((0, 3)), trial.truth.shape[::-1]
    while True:
        on, off = (clicks[clicks[:, 2] == side, :2] for side in (1, 0))
        logits = photo.logits(np.reshape(trial.box, (2, 2)), on, off)[0]
        mask = np.array(Image.fromarray(logits).resize(size, Image.Resampling.BILINEAR)) > 0
        _, clicks = yield biharmonic_fill(mask * ~trial.hidden, trial.hidden) if inpaints else mask


def stray_parts(mask):
    """The pieces beside the largest, and the holes."""
    pieces = scipy.ndimage.label(mask)[1]
    holes = scipy.ndimage.label(np.pad(~mask, 1, constant_values=True))[1] - 1
    return max(pieces - 1, 0) + holes


def score(method, trial, max_clicks):
    """The first IoU and stray parts, the clicks to the goal, and those that lower the IoU."""
    steps, truth = method(trial), trial.truth
    counts = np.ones_like(truth) if trial.ignored is None else ~trial.ignored
    mask, clamps, clicks = next(steps), np.full(truth.shape, FREE, np.uint8), []
    radius = CLICK_RADIUS * np.ptp(np.reshape(trial.box, (2, 2)), axis=0).max()
    scores, strays = [overlap(mask & counts, truth)], stray_parts(mask)
    while scores[-1] < GOAL and len(clicks) < max_clicks:
        row, column = worst_mistake(mask & counts, truth)
        rows, columns = np.ogrid[: truth.shape[0], : truth.shape[1]]
        clamps[np.hypot(rows - row, columns - column) <= radius] = truth[row, column]
        clicks.append((column + 0.5, row + 0.5, truth[row, column]))
        mask = steps.send((clamps, np.array(clicks, float)))
        scores.append(overlap(mask & counts, truth))
    return scores[0], strays, len(clicks), (np.diff(scores) < 0).sum()


def first_mask_seconds(data, split):
    """On two megapixels, from the decoded photo to the mask: ours, and GrabCut's."""
    import cv2

    trial, horses, times = next(trials(data, "horses", split)), shapebm.load_model("horses"), []
    scale = (2e6 / trial.truth.size) ** 0.5
    photo = np.array(
        Image.fromarray(trial.photo).resize([round(scale * n) for n in trial.truth.shape[::-1]])
    )
    left, top, right, bottom = box = [max(round(scale * side), 1) for side in trial.box]
    for _ in range(5):
        start = time.perf_counter()
        shapebm.segment(horses, photo, box)
        times.append(time.perf_counter() - start)
    start, rectangle = time.perf_counter(), (left, top, right - left, bottom - top)
    cv2.grabCut(photo, None, rectangle, None, None, 5, cv2.GC_INIT_WITH_RECT)
    return np.median(times), time.perf_counter() - start


def model_and_trials(name, data, split):
    """The GrabCut set is only for testing, and DUTS only for making choices."""
    if name in ("coco", "grabcut", "duts"):
        is_in_split = name != ("duts" if split == "test" else "grabcut")
        return "anything", everyday_trials(data, name, split) if is_in_split else ()
    subject = "horses" if name == "covered" else name
    return subject, trials(data, subject, split, covered=name == "covered")


def compare(name, options, sam):
    subject, found = model_and_trials(name, options.data, options.split)
    finder, results = ObjectFinder(shapebm.load_model(subject)), {}
    photo = pixels = None
    for trial in found:
        if trial.photo is not pixels:  # the objects of a scene share it
            kept = options.cache and options.cache / f"{name} {trial.name}.npz"
            photo, pixels = encoded(sam, trial, kept), trial.photo
        methods = {
            "ShapeBM": partial(ours, finder, None),
            "with SAM": partial(ours, finder, photo),
            "GrabCut": grabcut,
            "SAM": partial(sam_alone, photo, False),
        }
        if subject != "anything":
            methods["photo alone"] = partial(ours, ObjectFinder(None), None)
        if name == "covered":
            methods["SAM, inpainted"] = partial(sam_alone, photo, True)
        for title, method in methods.items():
            clicks = 0 if name == "covered" or title == "photo alone" else MAX_CLICKS
            results.setdefault(title, []).append(score(method, trial, clicks))
    for title, rows in results.items():
        iou, strays, clicks, harmful = np.mean(rows, axis=0)
        print(
            f"{len(rows)} {name}, {title}: IoU {iou:.3f}; {strays:.1f} stray parts; "
            f"{clicks:.1f} clicks, of which {harmful / max(clicks, 1e-9):.1%} lower the IoU",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--cache", type=Path, help="a folder for SAM's encodings")
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS)
    options, sam = parser.parse_args(), Sam()
    for name in options.only:
        compare(name, options, sam)
    seconds = first_mask_seconds(options.data, options.split)
    print("First mask: {:.2f} s; GrabCut {:.1f} s".format(*seconds))


if __name__ == "__main__":
    main()
