"""What a model of twenty masks, as Annotate trains it, gains over `anything` on its class.

python -m tests.benchmarks.class_models <data> [--split val]
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import shapebm
from shapebm.editing.raster import Raster
from shapebm.evaluation.studies.repair import audit_separation
from shapebm.repair.audit import Auditor
from shapebm.repair.inpaint import Inpainter
from shapebm.resampling import crop_to_shape
from shapebm.training.runs.runner import run_training
from shapebm_app.document.document import Document
from shapebm_app.document.edits import objects
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.tasks.class_training import class_run
from tests.figures import overlap

MASKS, TRIALS = 20, 100
CLASSES = {"llamas": "llama", "motorbikes": "Motorbikes_16"}


def masks_of(data, folder, split):
    """Twenty to learn from, and unseen ones: for "val" the next twenty, and else all the rest."""
    archive = data / "caltech101" / "Annotations.tar.gz"
    masks = list(shapebm.read_masks(archive, split="all", classes=[folder]))
    masks = [masks[row] for row in np.random.default_rng(0).permutation(len(masks))]
    unseen = masks[MASKS : 2 * MASKS] if split == "val" else masks[2 * MASKS :][:TRIALS]
    return masks[:MASKS], unseen


def trained_on(name, masks):
    run, shapes = class_run(name, masks)
    with tempfile.TemporaryDirectory() as folder:
        run = replace(run, folder=Path(folder), threads=1)
        run.create(shapes)
        return run_training(run, lambda _: None, lambda: False)[0]


def partly_hidden(mask, hiders, rng):
    """The mask, upright and facing either way, and another shape that hides 15 to 45% of it."""
    cropped = crop_to_shape(mask)[:, :: rng.choice([-1, 1])] != 0
    shape = np.pad(cropped, max(cropped.shape) // 4)
    while True:
        hider, cover = (
            crop_to_shape(hiders[rng.integers(len(hiders))]),
            Image.new("1", shape.T.shape),
        )
        size = rng.uniform(0.4, 1) * max(cropped.shape) / max(hider.shape) * np.array(hider.T.shape)
        corner = rng.uniform(0, cover.size) - size / 2
        scaled = Image.fromarray(hider != 0).resize(size.astype(int).tolist())
        cover.paste(scaled, corner.astype(int).tolist())
        if 0.15 <= (hole := np.array(cover))[shape].mean() <= 0.45:
            return shape, hole


def in_window(solver, visible, hole, rng):
    """As the cover brush does it."""
    like = Artwork.blank(solver.model, "anything")
    layer = MaskObject.of_source(SourceMask(visible, title="object"), like)
    edit = objects.cover(Document((layer,)), Raster.of(hole))
    return completed(edit, solver, int(rng.integers(2**32))).layer.labels


def hidden_overlaps(fill, masks, hiders, count=TRIALS):
    """The IoU of the hidden part in each trial."""
    scores = []
    for number in range(count):
        rng = np.random.default_rng(number)
        shape, hole = partly_hidden(masks[number % len(masks)], hiders, rng)
        filled = fill((shape & ~hole).view(np.uint8), hole, rng) != 0
        scores.append(overlap(filled & hole, shape & hole))
    return np.array(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    hiders = list(shapebm.read_masks(options.data / "kimia99", split="all"))
    for name, folder in CLASSES.items():
        known, unseen = masks_of(options.data, folder, options.split)
        for model in shapebm.load_model("anything"), trained_on(name, known):
            hidden = hidden_overlaps(partial(in_window, Solver(model)), unseen, hiders).mean()
            audit = audit_separation(Auditor(Inpainter.for_device("cpu", model)), unseen)
            figures = f"hidden part {hidden:.3f}; audit {audit['roc_area']:.3f}"
            print(f"{len(unseen)} {name}, with {model.card.name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
