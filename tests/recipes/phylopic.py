"""Sort PhyloPic's silhouettes into the sets of the bundled creatures, all facing left.

    python -m tests.recipes.phylopic <data>/phylopic OUTPUT

phylopic.csv chooses them, by the start of each file's name. It is model-labelled: heads, clipped
pictures and most views from above are left out. This prints the artists whom CC BY obliges a model
to credit.
"""

import csv
import sys
from pathlib import Path

from PIL import Image, ImageOps


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def sort_silhouettes(source, output):
    """Write OUTPUT/<subject>/<split>/, and return the rows of credits.csv that were used."""
    credits, used = {row["file"]: row for row in read_rows(source / "credits.csv")}, []
    for row in read_rows(Path(__file__).with_suffix(".csv")):
        (path,) = source.glob(f"train/{row['file']}*.png")
        folder = output / row["subject"] / row["split"]
        folder.mkdir(parents=True, exist_ok=True)
        with Image.open(path) as picture:
            (ImageOps.mirror(picture) if int(row["mirror"]) else picture).save(folder / path.name)
        used.append(credits[path.relative_to(source).as_posix()])
    return used


def artists_to_credit(used):
    return sorted({row["artist"].strip() for row in used if "/by/" in row["licence"]})


if __name__ == "__main__":
    print("; ".join(artists_to_credit(sort_silhouettes(*map(Path, sys.argv[1:])))))
