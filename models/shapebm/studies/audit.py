"""Whether the audit tells damaged animals from whole ones."""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.repair.auditing import Auditor
from shapebm.resampling import crop_to_shape

_HEAD, _LEGS = 0.2, 1 / 3  # of the box's width, and of its height
_HIGH_HEAD = 0.62  # of the height: how far down a raised head is erased, sparing the forelegs


def damaged(mask: Labels, number: int) -> Labels:
    """An animal that faces left, less its head for an even `number` and otherwise less a leg."""
    shape = np.sign(crop_to_shape(mask))
    height, width = shape.shape
    if number % 2 == 0:
        is_raised = shape[: height // 3, : width // 4].any()
        shape[: round(_HIGH_HEAD * height) if is_raised else height, : round(_HEAD * width)] = 0
        return shape
    low = shape[round((1 - _LEGS) * height) :]
    pieces = scipy.ndimage.label(low)[0]
    areas = np.bincount(pieces.ravel())[1:]
    legs = 1 + np.flatnonzero(areas > 0.3 * areas.max())
    low[pieces == legs[number // 2 % len(legs)]] = 0
    return shape


def audit_separation(
    auditor: Auditor, masks: Sequence[Labels], progress: Progress = no_progress
) -> dict[str, float]:
    """ROC areas with every other mask damaged: for all damage, and for each kind alone."""
    from sklearn.metrics import roc_auc_score

    if len(masks) < 4:
        raise ShapeBMError("this needs at least four masks")
    scores, kinds = [], np.arange(len(masks)) % 4  # 1 loses its head, and 3 a leg
    for number, mask in enumerate(masks):
        scores.append(auditor.suspicion(damaged(mask, number // 2) if number % 2 else mask).score)
        progress(number + 1, len(masks))
    among = {"roc_area": kinds >= 0, "roc_area_head": kinds != 3, "roc_area_leg": kinds != 1}
    return {
        name: float(roc_auc_score(kinds[rows] % 2, np.array(scores)[rows]))
        for name, rows in among.items()
    }
