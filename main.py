"""Run ShapeBM from a checkout, without installing it."""

import sys
from pathlib import Path

sys.path[:0] = [
    str(Path(__file__).resolve().parent / root) for root in ("app", "models", "resources")
]

if __name__ == "__main__":
    from shapebm_app.cli.main import main

    sys.exit(main())
