"""Files that ship with ShapeBM."""

from pathlib import Path

AUDIT_CALIBRATIONS = Path(__file__).parent / "calibrations.json"
DAMAGE_NETWORK = Path(__file__).parent / "damage.safetensors"
DETAIL_NETWORKS = Path(__file__).parent / "detail"
FILL_NETWORK = Path(__file__).parent / "fill.safetensors"
MODELS = Path(__file__).parent / "models"
MOTIONS = Path(__file__).parent / "motions.json"
OUTLINE_NETWORK = Path(__file__).parent / "outlines.safetensors"
POSES = Path(__file__).parent / "poses"
PREVIEWS = Path(__file__).parent / "previews"
RETIRED_NETWORKS = Path(__file__).parent / "retired"
SKETCH_READER = Path(__file__).parent / "reader.safetensors"
ICON = Path(__file__).parent / "icon.png"
