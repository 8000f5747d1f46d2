"""The tracing test: how well a simulated user steers a sampled shape toward a real one.

    python -m tests.benchmarks.tracing <data>/weizmann_horses [--model horses] [--picture out.png]

Tune with `--split train`. The look distance needs `transformers`.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import shapebm
from shapebm.editing.request import DEFAULT_REACH
from shapebm.evaluation.studies.detail import look_features, real_features, squared_mmd
from shapebm.evaluation.studies.tracing import trace_targets, tracing_figures

PICTURED_CASES, PICTURED_STROKES = 6, (0, 1, 3, 10)


def picture(modelled, plain):
    """A row for each case: the target, the shape after some strokes, and plain paint's result."""
    rows = []
    for trace, without in zip(modelled, plain, strict=True):
        steps = [trace.shapes[min(count, len(trace.strokes))] for count in PICTURED_STROKES]
        rows.append(np.hstack([trace.target, *steps, without.shapes[-1]]))
    width = max(row.shape[1] for row in rows)
    return Image.fromarray(~np.vstack([np.pad(r, ((0, 0), (0, width - r.shape[1]))) for r in rows]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default="horses")
    parser.add_argument("--split", default="test")
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--reach", type=float, default=DEFAULT_REACH)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--look", action="store_true", help="also measure the look distance")
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, rng = shapebm.load_model(arguments.model), np.random.default_rng(arguments.seed)
    masks = list(shapebm.read_masks(arguments.data, split=arguments.split))
    targets = masks[:: max(len(masks) // arguments.cases, 1)][: arguments.cases]
    modelled, plain = trace_targets(model, targets, rng, arguments.reach)
    figures = {"model": tracing_figures(modelled), "plain": tracing_figures(plain)}
    if arguments.look:
        features = look_features()
        real = real_features(list(shapebm.read_masks(arguments.data, split="train")), features)
        for name, traces in ("model", modelled), ("plain", plain):
            results = [trace.shapes[-1].view(np.uint8) for trace in traces]
            figures[name]["look"] = squared_mmd(features(results), real)
    if arguments.picture:
        picture(modelled[:PICTURED_CASES], plain[:PICTURED_CASES]).save(arguments.picture)
    print(json.dumps({"cases": len(targets), **figures}, indent=2))


if __name__ == "__main__":
    main()
