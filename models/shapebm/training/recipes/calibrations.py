"""Calibrate the audit for each bundled model, on real masks that the damage network has not seen:

python -m shapebm.training.recipes.calibrations <data> [MODEL...]

The entries of earlier versions of a model are kept, since users may have saved copies of them.
"""

import json
import sys
from pathlib import Path

import shapebm_resources
from shapebm.repair.audit import Auditor
from shapebm.repair.calibration import Calibration
from shapebm.repair.inpaint import Inpainter
from shapebm.storage.model_file import bundled_models, load_model
from shapebm.training.recipes.sound_masks import sound_masks

# For each model of several classes, the sets of `sound_masks` that represent them.
MIXTURES = {
    "anything": ["things", "mammals", "birds", "fish"],
    "animals": ["animals", "horses"],
    "creatures-bbp": ["horses", "mammals", "birds", "fish"],
    "silhouettes-bbp": ["things"],
}

if __name__ == "__main__":
    sets = sound_masks(Path(sys.argv[1]))
    found = json.loads(shapebm_resources.AUDIT_CALIBRATIONS.read_bytes())
    for name in sys.argv[2:] or bundled_models():
        model = load_model(name)
        auditor = Auditor(Inpainter.for_device("cpu", model))
        auditor.calibration = None
        masks = [mask for each in MIXTURES.get(name, [name]) for mask in sets[each].held_out]
        usual, limit = Calibration.of_sound([auditor.find_anomaly(mask).score for mask in masks])
        numbers = {"masks": len(masks), "usual": round(usual, 2), "limit": round(limit, 2)}
        found[model.fingerprint] = {"model": name, **numbers}
    shapebm_resources.AUDIT_CALIBRATIONS.write_text(json.dumps(found, indent=1) + "\n")
