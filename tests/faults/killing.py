"""Kills a process that trains and saves without pause, by default 100 times:

    python -m tests.faults.killing FOLDER [KILLS]

It is a program of its own because it forks, which spares each victim the import of torch.
Those kills are of an RBM. A BBP-RBM and a contour network, whose updates are slower, then get a
quarter and a tenth as many.
"""

import os
import random
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np

import shapebm
from shapebm.canvas.frame import FREE
from shapebm.editing.raster import Raster
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import write_mask_picture
from shapebm.training.plan import Plan
from shapebm.training.runs import runner
from shapebm.training.runs.folder import ShapeRun
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.storage.files import open_document, save_document
from tests import exact
from tests.figures import letter_f
from tests.training.tiny_runs import TINY, assert_same_weights, tiny_run, train_run

DOCUMENT = Document((Artwork.blank(shapebm.load_model("horses"), "horses", (200, 200)),))


def noise(number):
    """It tells its number, and does not compress."""
    pixels = np.random.default_rng(number).integers(2, size=(200, 200), dtype=np.uint8)
    pixels[0] = np.arange(200) == number % 200
    return pixels


def save_everything(folder, number):
    save_document(DOCUMENT.updated(paint=Raster.of(noise(number), FREE)), folder / "work.shapebm")
    shapebm.save_model(exact.random_model(exact.TINY, number), folder / "model.safetensors")
    write_mask_picture(noise(number), folder / "mask.png")


def check_everything(folder, run, told):
    """Each file is of the last update that was told in full, or of the next."""
    numbers = told, told + 1
    assert run.progress().updates_done in numbers
    (mask,) = shapebm.read_masks(folder / "mask.png", invert=False)
    for pixels in mask, open_document(folder / "work.shapebm").document.layer.paint.array:
        assert any(np.array_equal(pixels, noise(number)) for number in numbers)
    fingerprints = [exact.random_model(exact.TINY, number).fingerprint for number in numbers]
    assert shapebm.load_model(folder / "model.safetensors").fingerprint in fingerprints


def kill_once(folder, run, seconds):
    """Returns the last update whose files the victim had all written."""
    reading, writing = os.pipe()
    if not (victim := os.fork()):

        def tell(status):
            save_everything(folder, status.updates_done)
            os.write(writing, b"%d\n" % status.updates_done)

        try:
            runner.CHECKPOINT_SECONDS = runner._WORK_FOR_EACH_SAVE = 0
            runner.run_training(run, tell, lambda: False)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as told:
        first = told.readline()
        time.sleep(seconds)
        os.kill(victim, signal.SIGKILL)
        status = os.waitpid(victim, 0)[1]
        assert status == signal.SIGKILL, f"it ended by itself, with the status {status}"
        return int([first, *told][-1])


def rbm_run(folder):
    return tiny_run(folder, updates=100_000, sticks=False, kind="rbm")


def readable_filters_run(folder):
    return tiny_run(folder, updates=100_000, sticks=False, kind="bbp-rbm")


def contour_run(folder):
    """The network makes one update for each of the machine's."""
    settings = {"updates": 100_000, "sticks": False, "detail": True}
    settings |= {"detail.updates": 100_000, "detail.batch": 2}
    run = ShapeRun(folder, "f", Plan.of("quick", TINY | settings), seed=1, device="cpu")
    run.create(ShapeSet.from_masks([letter_f(), letter_f()[:45]], (12, 12), keep_fine=True))
    return run


def kill_repeatedly(folder, make_run, kills, longest_wait):
    """longest_wait: in seconds, from the victim's first status to its kill."""
    run, twin = make_run(folder / "killed.run"), make_run(folder / "whole.run")
    for each in run, twin:
        train_run(each, stop_at=3)
    chance, caught_writing = random.Random(0), 0
    for _ in range(kills):
        check_everything(folder, run, kill_once(folder, run, chance.uniform(0, longest_wait)))
        litter = list(folder.rglob("*.tmp"))
        caught_writing += bool(litter)
        for path in litter:
            path.unlink()
    end = run.progress().updates_done + 2
    assert_same_weights(train_run(run, stop_at=end)[0], train_run(twin, stop_at=end)[0])
    print(f"{folder.name}: {kills} kills in {end} updates, {caught_writing} during a write")


def main(folder, kills=100):
    kill_repeatedly(folder / "rbm", rbm_run, kills, 0.03)
    kill_repeatedly(folder / "bbp-rbm", readable_filters_run, max(kills // 4, 1), 0.3)
    kill_repeatedly(folder / "contours", contour_run, max(kills // 10, 1), 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
