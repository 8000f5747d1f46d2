"""Add a trained model to the bundled ones, linked to a subject of a bundled detail network.

    python -m shapebm.training.recipes.bundle MODEL NAME [--network NETWORK] [--general] \\
        [--clusters COUNT MASKS] [--without NUMBER...]

Then run the recipes `previews` and `calibrations` for it.
"""

import argparse
from dataclasses import replace

import numpy as np

import shapebm_resources
from shapebm.clusters import Clusters, cluster_shapes
from shapebm.masks.datasets import read_masks
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import GENERAL
from shapebm.storage.contour_file import SHARED
from shapebm.storage.model_file import SUFFIX, load_model, save_bundled_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("name", help="the name of the bundled model, and of its subject")
    parser.add_argument("--network", default=SHARED)
    parser.add_argument("--general", action="store_true", help="its shapes have no class")
    parser.add_argument("--credit")
    parser.add_argument(
        "--clusters", nargs=2, metavar=("COUNT", "MASKS"), help="compute new clusters from MASKS"
    )
    parser.add_argument("--without", nargs="+", type=int, help="remove these clusters")
    options = parser.parse_args()
    model = load_model(options.model)
    if options.clusters:
        count, path = options.clusters
        masks = read_masks(path, split="train")
        shapes = ShapeSet.from_masks(masks, model.size, model.card.is_padded)
        model = replace(model, clusters=cluster_shapes(shapes.shapes, shapes.labels, int(count)))
    if options.without and model.clusters:
        shares = np.delete(model.clusters.shares, options.without, axis=0)
        means = np.delete(model.clusters.means, options.without, axis=0)
        model = replace(model, clusters=Clusters(shares / shares.sum(), means))
    recipe = dict(model.card.recipe)
    if options.general:
        recipe[GENERAL] = True
    credit = options.credit or model.card.credit
    card = replace(model.card, name=options.name, recipe=recipe, credit=credit)
    path = shapebm_resources.MODELS / f"{options.name}{SUFFIX}"
    save_bundled_model(replace(model, card=card), path, options.network, options.name)


if __name__ == "__main__":
    main()
