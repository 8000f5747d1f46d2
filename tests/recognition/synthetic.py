"""Synthetic photos, and networks that train in a moment."""

import numpy as np
from PIL import Image

from shapebm.model import Card
from shapebm.recognition.photo_set import PhotoSet
from shapebm.recognition.vocabulary import scale_histograms
from shapebm.training.photo_network import PhotoTrainer
from shapebm.training.plan import Plan

TINY = {"hog_units": 4, "colour_units": 4, "texture_units": 6, "second_units": 8, "third_units": 4}
TINY |= {"updates": 60, "batch": 12}
TINY_FLAGS = " ".join(f"--set {name}={value}" for name, value in TINY.items())
LOOKS = {"bars": ((200, 40, 40), 0), "rungs": ((40, 60, 200), 1)}


def striped(look, seed=0, size=(40, 32)):
    colour, axis = LOOKS[look]
    rng = np.random.default_rng(seed)
    wave = np.sin(np.indices(size[::-1])[1 - axis] * rng.uniform(0.6, 0.9) + rng.uniform(0, 6))
    pixels = (0.7 + 0.3 * wave[..., None]) * colour + rng.normal(0, 5, (*size[::-1], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_photos(folder):
    """Each class has five to train on and two to test; a table says which are red."""
    for split, seeds in ("train", range(5)), ("test", range(5, 7)):
        lines = ["photo,red,blue,photographed"]
        for look in LOOKS:
            (folder / split / look).mkdir(parents=True)
            for seed in seeds:
                striped(look, seed).save(folder / split / look / f"{seed}.png")
                lines.append(f"{look}/{seed}.png,{int(look == 'bars')},{int(look != 'bars')},1")
        (folder / f"{split}.csv").write_text("\n".join(lines))
    return folder


def topics(count=60, seed=0):
    """Imported histograms, in which each of three classes favours its own four words."""
    classes = np.arange(count) % 3
    rates = 1 + 3 * (np.arange(12) // 4 == classes[:, None, None]).repeat(2, axis=1)
    counts = np.random.default_rng(seed).poisson(rates).astype(np.float32)
    names, splits = np.arange(count).astype(str), np.full(count, "")
    return PhotoSet(
        names, np.array(list("abc"))[classes], splits, {"words": scale_histograms(counts)}
    )


def tiny_plan(**settings):
    return Plan.of("quick", TINY | settings, "photo-network")


def train_network(photos, device="cpu", **settings):
    return PhotoTrainer(photos, tiny_plan(**settings), Card("tiny", seed=0), device).train()
