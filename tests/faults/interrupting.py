"""Kills each output of several files before each of its steps in turn:

    python -m tests.faults.interrupting FOLDER

A step is a rename, a deletion, or a statement for the record of outputs. After each kill, every
file must be the old one or the new one, and writing the output again must complete it.
"""

import contextlib
import itertools
import json
import os
import shutil
import signal
import sys
import traceback
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from shapebm.artwork.plan import Content, ExportPlan, frame_members
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.timing import Timing
from shapebm.editing.raster import Raster
from shapebm.errors import ShapeBMError
from shapebm.masks.conversion.reading import Sources
from shapebm.masks.conversion.writing import Format, Target
from shapebm.masks.writers import Table
from shapebm.training.recipes.resuming import train_resumably
from shapebm.training.u_nets import UNetRecipe, UNetTrainer
from shapebm_app.document.review.data_sets import export_sources
from shapebm_app.document.review.renaming import rename_throughout
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects
from shapebm_app.document.storage.files import new_document
from tests.figures import letter_f
from tests.masks.annotating import coco_file, corners, labelme_file, packed, shape

OLD, NEW = 0, 1  # the two versions of each output
_STEPS = "os.rename", "os.remove", "sqlite3.connect"  # Python's audit events


def write_sheet(folder, version):
    """With its index and its Godot resource."""
    plan = ExportPlan(_animation(version), Style(width=16), folder / "hero.png")
    assert not plan.kept, "its own resource was taken for the user's"
    plan.write()


def write_frames(folder, version):
    """The new animation is shorter, so that a frame is deleted."""
    ExportPlan(_animation(version), Style(width=16), folder / "frames").write()


def write_coco(folder, version):
    _write_data_set(folder, version, Format.COCO)


def write_yolo(folder, version):
    _write_data_set(folder, version, Format.YOLO)


def write_labelme(folder, version):
    _write_data_set(folder, version, Format.LABELME)


def write_table(folder, version):
    Table(np.full((2, 2), version), ["a", "b"]).write(folder / "numbers.csv")


def accept_photo(folder, version):
    """The old version has the first photo accepted, and the new one the second too."""
    review = _review_in(folder)
    review.place = version
    document = review.document(_blank_layer()).updated(shape=Raster.of(letter_f()), name="cat")
    review.accept(finished_objects(document))


def accept_photo_again(folder, version):
    review = _review_in(folder)
    mask = Raster.of(np.roll(letter_f(), version))
    document = review.document(_blank_layer()).updated(shape=mask, name="cat")
    review.accept(finished_objects(document))


def rename_class(folder, version):
    if version == OLD:
        accept_photo(folder, OLD)
        accept_photo(folder, NEW)
    else:
        rename_throughout(_review_in(folder), "cat", "lynx")


def rename_class_of_masks(folder, version):
    """In a review of masks, this writes the first result of each file."""
    if version == OLD:
        (folder / "masks").mkdir()
        labelme_file(folder / "masks", shape("cat", corners(2, 2, 30, 20)))
    else:
        rename_throughout(Review(folder / "masks"), "cat", "lynx")


def train_recipe(folder, version):
    """The old version is the empty folder."""
    if version == NEW:
        recipe = UNetRecipe("tiny", {"tiny": (2, 2, 1, 1)}, {}, updates=1)
        trainer, output = _TinyTrainer(recipe), folder / "network.safetensors"
        with contextlib.redirect_stdout(None):
            train_resumably(trainer, output, lambda: trainer.save(output))


OUTPUTS = (
    write_sheet,
    write_frames,
    write_coco,
    write_yolo,
    write_labelme,
    write_table,
    accept_photo,
    accept_photo_again,
    rename_class,
    rename_class_of_masks,
    train_recipe,
)


class _TinyTrainer(UNetTrainer):
    def loss(self):
        return sum((weight - 1).square().sum() for weight in self.weights.values())


def _animation(version):
    triangle = Silhouette("a", (9, 9), (np.array([(0, 0), (8, 0), (version, 8)], float),))
    frames = [triangle] * (3 - version)
    return Content(frame_members("a", len(frames)), triangle, lambda _: frames, Timing())


def _write_data_set(folder, version, kind):
    """The new one has other masks, and one photo fewer."""
    (photos := folder.with_name("source") / "photos").mkdir(parents=True, exist_ok=True)
    for number in 1, 2, 3:
        Image.new("RGB", (44, 60), "grey").save(photos / f"{number}.png")
    mask = packed(np.roll(letter_f(), version))
    path = coco_file(photos.parent, (1, 5, mask), (2, 9, mask))
    content = json.loads(path.read_bytes())
    path.write_text(json.dumps(content | {"images": content["images"][: 3 - version]}))
    export_sources(Sources([path]), Target(folder / "set", kind))


def _review_in(folder):
    if not (photos := folder / "photos").exists():
        photos.mkdir()
        for name in "a.jpg", "b.jpg":
            Image.new("RGB", (44, 60), "grey").save(photos / name)
    return Review(photos, of_photos=True)


@cache
def _blank_layer():
    return new_document("anything").document.layer


def _files_in(folder):
    """Their contents, by path. A kill may leave a temporary file."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp"]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def _is_killed_at(step, write, folder):
    """Write the new version in a child process. False if that takes fewer steps."""
    if not (victim := os.fork()):
        steps = itertools.count()

        def count_step(event, _):
            if event in _STEPS and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count_step)
        try:
            write(folder, NEW)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitpid(victim, 0)[1]
    assert status in (0, signal.SIGKILL), f"{write.__name__} failed"
    return status == signal.SIGKILL


def _fault_after_kill(write, folder, old, new):
    """None if all is well."""
    left = _files_in(folder)
    for path in sorted({*left, *old, *new}):
        if left.get(path) not in (old.get(path), new.get(path)):
            return f"{path} is neither the old file nor the new one"
    try:
        write(folder, NEW)
    except ShapeBMError as error:
        return f"writing it again was refused: {error}"
    again = _files_in(folder)
    wrong = [str(path) for path in sorted({*again, *new}) if again.get(path) != new.get(path)]
    return f"writing it again did not complete {', '.join(wrong)}" if wrong else None


def interrupt(write, root):
    """Returns the number of kills, and the faults."""
    work, before = root / "work", root / "before"
    (folder := work / "output").mkdir(parents=True)
    os.environ.update(SHAPEBM_CACHE_DIR=str(work / "cache"), SHAPEBM_DATA_DIR=str(work / "data"))
    write(folder, OLD)
    old = _files_in(folder)
    shutil.copytree(work, before)
    write(folder, NEW)
    new, faults = _files_in(folder), []
    assert new != old
    for step in itertools.count():
        shutil.rmtree(work)
        shutil.copytree(before, work)
        if not _is_killed_at(step, write, folder):
            break
        if fault := _fault_after_kill(write, folder, old, new):
            faults.append(f"killed before step {step}: {fault}")
    assert step > 0, f"{write.__name__} was never killed"
    return step, faults


def main(root):
    has_faults = False
    for write in OUTPUTS:
        kills, faults = interrupt(write, root / write.__name__)
        print(f"{write.__name__}: {kills} kills", *faults, sep="\n  ", flush=True)
        has_faults |= bool(faults)
    sys.exit(has_faults)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
