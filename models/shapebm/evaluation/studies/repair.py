"""Repair at full size beside simpler fills, and whether the audit finds damaged animals."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.canvas.filling import fill_holes
from shapebm.canvas.frame import FREE, Box
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.holes import imputation_cells
from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.repair.audit import Auditor
from shapebm.repair.calibration import SUSPECT
from shapebm.repair.inpaint import Inpainter
from shapebm.repair.placement import Placer
from shapebm.resampling import bounding_box, crop_to_shape, fit_to_size

_OVERREACH = 0.15  # of the box, so that a hole does not give its outer sides away
_LONGEST_INPAINTED = 128  # pixels across the box; the solver's time grows steeply with the hole

_HEAD, _LEGS = 0.2, 1 / 3  # of the box's width, and of its height
_HIGH_HEAD = 0.62  # of the height: how far down a raised head is erased, sparing the forelegs


class RepairTrial(NamedTuple):
    """A whole shape, the hole to cut in it, and the ninth of its box that is scored."""

    shape: Labels  # whole, and with room around it
    free: Flags
    ninth: Box


def repair_trials(masks: Sequence[Labels]) -> Iterator[RepairTrial]:
    """Cut out each ninth of each mask's box in turn. Every other mask is mirrored."""
    for number, mask in enumerate(masks):
        cropped = np.sign(mask[bounding_box(mask)])[:, :: -1 if number % 2 else 1]
        margins = [round(_OVERREACH * side) for side in cropped.shape]
        shape = np.pad(cropped, [(margin, margin) for margin in margins])
        for cell in imputation_cells(*cropped.shape):
            ninth, hole = [], []
            for span, margin, side in zip(cell, margins, cropped.shape, strict=True):
                start, stop = span.start + margin, span.stop + margin
                ninth.append(slice(start, stop))
                hole.append(slice(start if span.start else 0, stop if span.stop < side else None))
            free = np.zeros(shape.shape, bool)
            free[*hole] = True
            yield RepairTrial(shape, free, (ninth[0], ninth[1]))


def repair_errors(
    inpainter: Inpainter,
    masks: Sequence[Labels],
    training: Sequence[Labels],
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> dict[str, float]:
    """For each method, the mean share of a ninth that is wrong; and the pixels changed outside."""
    methods: dict[str, Callable[[Labels, Flags], Flags]] = {
        "shapebm": lambda known, free: inpainter.inpaint(known, free, rng).shape != 0,
        "one_sample": lambda known, free: (
            inpainter.inpaint(known, free, rng, sample=True).shape != 0
        ),
        "nearest_known_pixel": _nearest_known,
        "biharmonic": biharmonic_fill,
        "left_empty": lambda known, _: known != 0,
    }
    if training:
        methods["nearest_training_mask"] = _NearestMask(inpainter, training)
    errors: dict[str, list[float]] = {name: [] for name in methods}
    changed = 0
    for done, (shape, free, ninth) in enumerate(repair_trials(masks), start=1):
        for name, fill in methods.items():
            wrong = fill(shape * ~free, free) != shape
            errors[name].append(float(wrong[ninth].mean()))
            changed += int(wrong[~free].sum()) * (name == "shapebm")
        progress(done, 9 * len(masks))
    means = {name: float(np.mean(each)) for name, each in errors.items()}
    return means | {"changed_outside": changed}


def audit_separation(
    auditor: Auditor, masks: Sequence[Labels], progress: Progress = no_progress
) -> dict[str, float]:
    """ROC areas with every other mask damaged: for all damage, and for each kind alone.

    A calibrated `auditor` also gives the shares that it marks, of all the sound masks and of the
    damaged ones.
    """
    from sklearn.metrics import roc_auc_score

    if len(masks) < 4:
        raise ShapeBMError("this needs at least four masks")
    scores, kinds = [], np.arange(len(masks)) % 4  # 1 loses its head, and 3 a leg
    for number, mask in enumerate(masks):
        scores.append(
            auditor.find_anomaly(_damage(mask, number // 2) if number % 2 else mask).score
        )
        progress(number + 1, len(masks))
    among = {"roc_area": kinds >= 0, "roc_area_head": kinds != 3, "roc_area_leg": kinds != 1}
    marks = np.array(scores) >= SUSPECT
    spared = [auditor.find_anomaly(mask).score >= SUSPECT for mask in masks[1::2]]
    shares = {"sound_marked": np.mean([*marks[::2], *spared]), "damaged_marked": marks[1::2].mean()}
    return {name: float(share) for name, share in shares.items() if auditor.calibration} | {
        name: float(roc_auc_score(kinds[rows] % 2, np.array(scores)[rows]))
        for name, rows in among.items()
    }


def _nearest_known(known: Labels, free: Flags) -> Flags:
    nearest = scipy.ndimage.distance_transform_edt(
        free, return_distances=False, return_indices=True
    )
    return np.asarray(known[nearest[0], nearest[1]] != 0)


def biharmonic_fill(known: Labels, free: Flags) -> Flags:
    from skimage.restoration import inpaint_biharmonic

    step = max(max(known.shape) // _LONGEST_INPAINTED, 1)
    small = inpaint_biharmonic(known[::step, ::step].astype(float), free[::step, ::step])
    large = scipy.ndimage.map_coordinates(
        small, np.indices(known.shape) / step, order=1, mode="nearest"
    )
    return np.asarray(np.where(free, large > 0.5, known != 0))


class _NearestMask:
    """Fills from the nearest training mask, with the model's own framing and joined outlines."""

    def __init__(self, inpainter: Inpainter, training: Sequence[Labels]) -> None:
        model = inpainter.model
        shapes = [fit_to_size(np.sign(mask), model.size, model.card.is_padded) for mask in training]
        self._placer = Placer(model, np.array(shapes, np.float32))

    def __call__(self, known: Labels, free: Flags) -> Flags:
        clamps, shapes = np.where(free, np.uint8(FREE), known), self._placer.exemplars
        frame = self._placer.placements(clamps)[0].frame
        off, on = frame.shares(clamps, self._placer.model.size)
        best = (shapes * (off - on)).sum(axis=(1, 2)).argmin()
        return fill_holes(clamps, [Upsampler(shapes[[best]], frame)])


def _damage(mask: Labels, number: int) -> Labels:
    """Erase the head of a left-facing animal for an even `number`, and otherwise a leg."""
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
