"""The figures of posing and motions in docs/results.md: python -m tests.benchmarks.motions."""

import time

import numpy as np

from tests.rigging.measures import drawn, measure_loop, move_a_hoof

SEEDS = range(10)
CASES = {
    "horses": (["standing", "trotting"], ["walk", "trot", "gallop"]),
    "mammals": (["dog", "deer"], ["walk"]),
    "figures": (["walking", "striding"], ["walk", "run", "jump", "wave"]),
    "birds": (["flying", "soaring"], ["flap"]),
}


def main():
    overlap, added, pieces, followed = np.transpose([move_a_hoof(seed) for seed in SEEDS])
    print(
        f"A hoof moved: IoU from {overlap.min():.3f}, largest addition "
        f"{added.max():.2%}, {pieces.max():.0f} piece, followed {followed.sum():.0f} times"
    )
    print("The worst of ten seeds: pieces, area, ground, closing step; median seconds")
    for model, (poses, names) in CASES.items():
        for name in names:
            rows = []
            for seed in SEEDS:
                document = drawn(model, poses[seed % len(poses)], seed)
                start = time.perf_counter()
                rows.append([*measure_loop(document, name)[:4], time.perf_counter() - start])
            pieces, area, ground, closing, _ = np.max(rows, axis=0)
            seconds = np.median(rows, axis=0)[-1]
            print(
                f"{model:8}{name:7}{pieces:3.0f}{area:7.1%}{ground:7.1%}{closing:6.2f}{seconds:6.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
