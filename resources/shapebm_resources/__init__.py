"""Files that ship with ShapeBM."""

from pathlib import Path

MODELS = Path(__file__).parent / "models"
MOTIONS = Path(__file__).parent / "motions.json"
POSES = Path(__file__).parent / "poses"
PREVIEWS = Path(__file__).parent / "previews"
ICON = Path(__file__).parent / "icon.png"
