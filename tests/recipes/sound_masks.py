"""Real masks without damage, from the training splits, by the bundled model that draws them."""

import tempfile
from pathlib import Path

import shapebm
from shapebm.resampling import crop_to_shape
from tests.recipes.phylopic import read_rows, sort_silhouettes


def sound_masks(data):
    """By name, two lists: the masks to learn from, and those that are held out to calibrate on."""

    def read(*paths, **options):
        return [crop_to_shape(m) for m in shapebm.read_masks(*paths, split="train", **options)]

    def cut(masks, every):
        return [m for n, m in enumerate(masks) if n % every != 2], masks[2::every]

    outlines = {}
    for mask, name in shapebm.read_labelled(data / "caltech101/Annotations.tar.gz", split="train"):
        outlines.setdefault(name.rpartition("/")[2], []).append(crop_to_shape(mask))
    sets = {
        "horses": cut(read(data / "weizmann_horses"), 5),
        "people": cut(read(data / "clothing_parts"), 8),
        "figures": cut(read(data / "action_figures"), 25),
        "motorbikes": cut(outlines.pop("Motorbikes_16"), 7),
        # The network sees none of these, so they also show how it does on a new class.
        "animals": (
            [],
            [m for name in ("llama", "rhino", "dragonfly") for m in outlines.pop(name)],
        ),
        "things": cut([mask for masks in outlines.values() for mask in masks[:30]], 25),
    }
    with tempfile.TemporaryDirectory() as folder:
        used = {row["file"] for row in sort_silhouettes(data / "phylopic", Path(folder))}
        for name in "mammals", "birds", "fish":
            sets[name] = tuple(
                read(*sorted(Path(folder, name, split).iterdir())) for split in ("train", "val")
            )
    rows = read_rows(data / "phylopic/credits.csv")
    free = [r["file"] for r in rows if "/by/" not in r["licence"] and r["file"].startswith("train")]
    return sets | {"life": (read(*(data / "phylopic" / f for f in free if f not in used)), [])}
