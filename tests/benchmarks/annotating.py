"""The window's memory while a folder of large photos is labelled. It reads Linux's /proc.

python -m tests.benchmarks.annotating [--photos 100] [--sam]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from PIL import Image

from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.repair.making import horse
from tests.segmentation.photos import BOX, photo_of
from tests.ui.driver import RIGHT, Driver, wait_for

SIZE, SCALE = (4000, 3000), 12.5


def megabytes(process):
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") >> 20


def write_photos(folder, count):
    """Four in turn, which is more than SAM remembers."""
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number:03}.jpg"
        if number < 4:
            Image.fromarray(photo_of(horse(), seed=number)).resize(SIZE).save(path)
        else:
            path.hardlink_to(folder / f"{number % 4:03}.jpg")


def label(user):
    """A box, a correcting stroke, and Accept."""
    left, top, right, bottom = (SCALE * side for side in BOX)
    user.press("Shift+R")
    user.stroke((left, top), (right, bottom))
    user.stroke((2900, 1500), (2940, 1700), button=RIGHT)
    user.press("W")


def main(options, folder):
    start_application()
    write_photos(folder / "photos", options.photos)
    window = MainWindow(new_document(), "cpu")
    window.show()
    user, sam = Driver(window), window.repair.session.sam
    try:
        window.repair.review.start(folder / "photos")
        wait_for(lambda: window.repair.review.is_open)
        (sam.offer.yes if options.sam else sam.offer.button).click()
        start = time.perf_counter()
        for done in range(1, options.photos + 1):
            wait_for(lambda: window.editor.sam or not options.sam, seconds=900)
            label(user)
            if done % max(options.photos // 10, 1) == 0:
                child = f", and SAM {megabytes(sam._sam.process.pid)} MB" if options.sam else ""
                pace = (time.perf_counter() - start) / done
                print(f"{done} photos, at {pace:.1f} s: {megabytes('self')} MB{child}", flush=True)
    finally:
        window.shut_down()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--sam", action="store_true")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(SHAPEBM_CONFIG_DIR=temporary, SHAPEBM_DATA_DIR=temporary)
        main(parser.parse_args(), Path(temporary))
