"""The command line that the recipes of the detail network and of the sketch reader share."""

import argparse
from pathlib import Path


def training_parser(description: str, batch: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    for name in "data", "sets", "output":
        parser.add_argument(name, type=Path)
    parser.add_argument("--updates", type=int, required=True)
    parser.add_argument("--rate", type=float, default=0.003)
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="a network to continue training from")
    return parser
