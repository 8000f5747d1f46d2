"""Make the bundled human motions.

python -m shapebm.training.recipes.motions <data>/action_cycles
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import shapebm_resources
from shapebm.animation.people import FORMAT, VERSION

SIDED = "elbow", "wrist", "knee", "ankle"
COLUMNS = {name: name for name in ("head", "neck", "pelvis")}
COLUMNS |= {f"{side} {name}": f"{side[0]}_{name}" for side in ("left", "right") for name in SIDED}
CREDIT = "Motion capture from mocap.cs.cmu.edu, which was funded by NSF EIA-0196217."
ON_THE_GROUND = 0.05  # in leg lengths; a smaller lift is noise in the motion capture


def read_motion(folder: Path) -> dict[str, object]:
    """One motion: its clip's name, each frame's joints, and each frame's height off the ground."""
    rows = list(csv.DictReader((folder / "joints.csv").read_text().splitlines()))
    points = [
        [(row[f"{column}_x"], row[f"{column}_y"]) for column in COLUMNS.values()] for row in rows
    ]
    frames = np.array(points, float)
    place = dict(zip(COLUMNS, frames.swapaxes(0, 1), strict=True))
    chain = [place[name] for name in ("pelvis", "left knee", "left ankle")]
    leg = np.linalg.norm(np.diff(chain, axis=0), axis=2).sum(axis=0).max()
    soles = np.array(
        [np.array(Image.open(folder / row["file"])).nonzero()[0].max() for row in rows]
    )
    lifts = (soles.max() - soles) / leg
    lifts[lifts < ON_THE_GROUND] = 0
    return {
        "clip": rows[0]["clip"],
        "frames": frames.round().astype(int).tolist(),
        "lifts": lifts.round(3).tolist(),
    }


if __name__ == "__main__":
    motions = {
        name: read_motion(Path(sys.argv[1], name)) for name in ("walk", "run", "jump", "wave")
    }
    stored = {"format": FORMAT, "version": VERSION, "credit": CREDIT, "joints": list(COLUMNS)}
    shapebm_resources.MOTIONS.write_text(json.dumps(stored | {"motions": motions}) + "\n")
