"""The figures of posing and motions in docs/results.md.

python -m tests.benchmarks.motions [<data>]

With the folder of the data, it also takes imported mammals from PhyloPic's test split, and gives
look distances, which need `transformers`.
"""

import sys
from pathlib import Path

import numpy as np

from shapebm import read_masks
from shapebm.evaluation.studies.detail import look_features, real_features, squared_mmd
from shapebm.sampling.backends.cpu.loading import LOADERS
from tests.rigging.measures import (
    GAITS,
    drawn,
    imported,
    measure_footing,
    measure_loop,
    move_a_hoof,
    moving,
    prop_overlap,
    shown,
    with_sword,
)

SEEDS = range(10)
ANIMAL_MOTIONS = ["idle", "walk", "trot", "gallop", "jump", "attack"]
SIDE_VIEWS = 1, 2, 3, 8, 9, 10, 14, 15, 17, 22  # model-labelled
CASES = {
    "horses": (["standing", "trotting"], ANIMAL_MOTIONS),
    "mammals": (["dog", "deer"], ANIMAL_MOTIONS),
    "figures": (
        ["walking", "striding"],
        ["idle", "walk", "run", "jump", "fall", "attack", "hit", "die", "wave"],
    ),
    "birds": (["flying", "crow", "soaring"], ["flap", "glide"]),
    "fish": (["shark", "perch"], ["swim"]),
}


TRAINING = {
    "horses": "weizmann_horses/train",
    "mammals": "phylopic/train/mammal",
    "figures": "action_figures/train",
    "birds": "phylopic/train/bird",
    "fish": "phylopic/train/fish",
}


def look_distance_from(folder):
    features = look_features()
    real = real_features(list(read_masks(folder)), features)
    return lambda masks: squared_mmd(features([each.view(np.uint8) for each in masks]), real)


def report(subject, documents, names, look_distance):
    still = look_distance(list(map(shown, documents))) if look_distance else np.nan
    print(f"{subject}: the stills have a look distance of {still:.0f}")
    for name in names:
        rows, frames = [], []
        for number, document in enumerate(documents):
            footing = measure_footing(document, name) if name in (*GAITS, "idle") else (0, 0)
            overlap = prop_overlap(moving(with_sword(moving(document, name)), name))
            loop = measure_loop(document, name)
            rows.append([*loop[:4], *footing, 1 - overlap])
            frames.append(loop.frames[number % 4 :: 4])
        # Each set has one frame of each creature, as the stills do: near copies raise the distance.
        sets = zip(*frames, strict=True)
        look = np.mean(list(map(look_distance, sets))) / still if look_distance else np.nan
        pieces, area, ground, closing, slide, backward, unlike = np.max(rows, axis=0)
        print(
            f"{subject:9}{name:7}{pieces:3.0f}{area:7.1%}{ground:7.1%}{closing:6.2f}"
            f"{slide:7.1%}{backward:7.1%}{1 - unlike:7.3f}{look:6.2f}",
            flush=True,
        )


def side_views(data):
    """The first ten mammals of the test split that stand on their legs, in side view."""
    files = sorted((data / "phylopic" / "test" / "mammal").iterdir())
    return [files[number] for number in SIDE_VIEWS]


def main(data):
    LOADERS["int16"].load(may_compile=True)
    overlap, added, pieces, followed = np.transpose([move_a_hoof(seed) for seed in SEEDS])
    print(
        f"A hoof moved: IoU from {overlap.min():.3f}, largest addition "
        f"{added.max():.2%}, {pieces.max():.0f} piece, followed {followed.sum():.0f} times"
    )
    print("The worst of ten: pieces, area, ground, closing step, slide, backward, prop's IoU, look")
    for model, (poses, names) in CASES.items():
        documents = [drawn(model, poses[seed % len(poses)], seed) for seed in SEEDS]
        report(model, documents, names, data and look_distance_from(data / TRAINING[model]))
    if data:
        documents = list(map(imported, side_views(data)))
        report(
            "imported", documents, ANIMAL_MOTIONS, look_distance_from(data / TRAINING["mammals"])
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
