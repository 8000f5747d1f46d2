"""Full-size repair compared with simpler fills, and how well the audit finds damaged animals."""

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

_OVERREACH = 0.15  # holes extend beyond the box by this fraction, so they do not reveal its sides
_LONGEST_INPAINTED = 128  # pixels across the box; the solver's time grows steeply with the hole

_HEAD = 0.2  # the fraction of the box's width that counts as the head
_LEGS = 1 / 3  # the fraction of the box's height that counts as the legs
_HIGH_HEAD = 0.62  # a raised head is erased down to this fraction, which spares the forelegs


class RepairTrial(NamedTuple):
    """A whole shape, the hole to cut in it, and the ninth of its box that is scored."""

    shape: Labels  # undamaged, with a margin
    free: Flags
    ninth: Box


def repair_trials(masks: Sequence[Labels]) -> Iterator[RepairTrial]:
    """Cut out each ninth of each mask's box in turn. Every other mask is mirrored."""
    for number, mask in enumerate(masks):
        cropped = np.sign(mask[bounding_box(mask)])
        if number % 2:
            cropped = cropped[:, ::-1]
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
    """Each method's mean error in a hidden ninth, and how many pixels ShapeBM changed outside."""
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
            if name == "shapebm":
                changed += int(wrong[~free].sum())
        progress(done, 9 * len(masks))
    means = {name: float(np.mean(each)) for name, each in errors.items()}
    return means | {"changed_outside": changed}


def audit_separation(
    auditor: Auditor, masks: Sequence[Labels], progress: Progress = no_progress
) -> dict[str, float]:
    """Damage every other mask, and return the audit's ROC areas: overall, for heads and for legs.

    For a calibrated `auditor`, the result also has the fractions of the sound masks and of the
    damaged masks that it marks as suspect.
    """
    from sklearn.metrics import roc_auc_score

    if len(masks) < 4:
        raise ShapeBMError("this needs at least four masks")
    scores = np.empty(len(masks))
    for number, mask in enumerate(masks):
        shown = _damage(mask, number // 2) if number % 2 else mask
        scores[number] = auditor.find_anomaly(shown).score
        progress(number + 1, len(masks))
    numbers = np.arange(len(masks))
    lost_head, lost_leg = numbers % 4 == 1, numbers % 4 == 3
    is_damaged = lost_head | lost_leg

    measures = {}
    if auditor.calibration:
        is_marked = scores >= SUSPECT
        originals_marked = [auditor.find_anomaly(mask).score >= SUSPECT for mask in masks[1::2]]
        measures["sound_marked"] = float(np.mean([*is_marked[~is_damaged], *originals_marked]))
        measures["damaged_marked"] = float(is_marked[is_damaged].mean())
    measures["roc_area"] = float(roc_auc_score(is_damaged, scores))
    for name, rows in ("roc_area_head", ~lost_leg), ("roc_area_leg", ~lost_head):
        measures[name] = float(roc_auc_score(is_damaged[rows], scores[rows]))
    return measures


def _nearest_known(known: Labels, free: Flags) -> Flags:
    """Fill each free pixel from the nearest known pixel."""
    nearest = scipy.ndimage.distance_transform_edt(
        free, return_distances=False, return_indices=True
    )
    return np.asarray(known[nearest[0], nearest[1]] != 0)


def biharmonic_fill(known: Labels, free: Flags) -> Flags:
    """Fill the free pixels by scikit-image's inpainting, at a lower resolution if need be."""
    from skimage.restoration import inpaint_biharmonic

    step = max(max(known.shape) // _LONGEST_INPAINTED, 1)
    small = inpaint_biharmonic(known[::step, ::step].astype(float), free[::step, ::step])
    large = scipy.ndimage.map_coordinates(
        small, np.indices(known.shape) / step, order=1, mode="nearest"
    )
    return np.asarray(np.where(free, large > 0.5, known != 0))


class _NearestMask:
    """Fills from the nearest training mask, placed and joined to the outline as a repair is."""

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
