"""Kills a process that trains and saves without pause, by default 100 times:

    python -m tests.faults.killing FOLDER [KILLS]

It is a program of its own because it forks, which spares each victim the import of torch.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np

import shapebm
from shapebm.canvas.frame import FREE
from shapebm.editing.raster import Raster
from shapebm.masks.writers import write_mask_picture
from shapebm.training.runs import runner
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.storage.files import open_document, save_document
from tests import exact
from tests.training.tiny_runs import assert_same_weights, tiny_run, train_run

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
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as told:
        first = told.readline()
        time.sleep(seconds)
        os.kill(victim, signal.SIGKILL)
        assert os.waitpid(victim, 0)[1] == signal.SIGKILL, "it ended by itself"
        return int([first, *told][-1])


def main(folder, kills=100):
    settings = {"updates": 100_000, "sticks": False, "kind": "rbm"}
    run, twin = (tiny_run(folder / name, **settings) for name in ("killed.run", "whole.run"))
    train_run(twin, stop_at=1)
    chance, caught_writing = random.Random(0), 0
    for _ in range(kills):
        check_everything(folder, run, kill_once(folder, run, chance.uniform(0, 0.03)))
        litter = list(folder.rglob("*.tmp"))
        caught_writing += bool(litter)
        for path in litter:
            path.unlink()
    end = run.progress().updates_done + 2
    assert_same_weights(train_run(run, stop_at=end)[0], train_run(twin, stop_at=end)[0])
    print(f"{kills} kills in {end} updates, {caught_writing} of them with a file half written")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
