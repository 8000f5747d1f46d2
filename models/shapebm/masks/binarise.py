"""Deciding which pixels of a raw mask are the shape, and which part each belongs to.

Labels that the user picks are used as they are. Otherwise `_Binariser` guesses from the values
alone, by the rules in docs/masks.md.

Throughout, `used` is the sorted array of a mask's distinct values, and "void" means a value that
marks unlabelled pixels, such as the 255 of Pascal VOC.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels, checked_labels, marked_pixels
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import Assumption, LabelMap, MaskEncoding, RawMask, RawValues
from shapebm.masks.options import LabelGroups, ReadOptions, SourceLabel
from shapebm.parts import Part
from shapebm.resampling import bounding_box

MIN_WHITE = 64
"""The darkest grey level that can be a white background. Lower values are labels."""

_VOID = 255
_MAX_VOID_SHARE = 0.3  # of a picture's pixels
_MAX_NEGATIVE_LABELS = 2  # with more, the values are signed distances or logits
# In a trimap, contacts between shape and background, per contact between background and band.
_MAX_TRIMAP_LEAK = 0.1
# So few grey levels or colours cannot come from soft edges, so even a thin region is a part.
_FEW_LEVELS, _FEW_COLOURS = 5, 12
_MIN_PART_SHARE = 0.005  # of a picture with soft edges; smaller areas are noise
_MIN_GREY_STEP = 0.2  # between the background and a part, as a share of the range of greys
_MIN_EXTREME_DISTANCE = 0.45  # from the threshold, as a share of that range: almost black or white
_MIN_FLAT_SHARE = 0.7  # of a noisy picture, which flat areas must cover to count as parts
_MAX_NOISE = 32  # the largest difference of a channel between two pixels of one colour
_MIN_HUE_DISTANCE = 70  # a colour this far in RGB from all blends of two colours is a third colour
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_MIN_BORDER_SHARE = 0.75  # a value that covers this much of the border is the background
_MAX_VALUES = 4096  # more distinct values than any label map has
_IS_COLOUR = 1 << 24  # a flag bit, so that the code of black differs from 0, which is transparent

# Telling photographs from masks by a histogram of 20 bins.
_MIN_PHOTO_SIDE = 48  # pixels; a smaller mask may be nearly all soft edge
_MIN_PHOTO_MID_TONES = 0.4  # the share of pixels outside the three darkest and three lightest bins
_MAX_PHOTO_PEAKS = 0.7  # the share of pixels in the three fullest bins


def interpret_mask(raw: RawMask, options: ReadOptions, known: Flags | None = None) -> LabelMap:
    """Turn raw values into labels. Pixels outside `known` have no influence, and come out as 0."""
    if known is not None:
        if not known.any():
            return LabelMap(np.zeros(known.shape, np.uint8))
        values = raw.values.copy()
        values[~known] = values[known][0]
        raw = replace(raw, values=values)
    _check_finite(raw.values)
    if raw.encoding is MaskEncoding.DRAWN:
        result = LabelMap(raw.values)
    else:
        raw = _fill_ignored(raw, options.ignore)
        if options.parts:
            result = _merge_labels(raw, options.parts)
        else:
            result = _Binariser(raw, options, known).binarise()
    codes = result.codes if known is None else np.where(known, result.codes, 0)
    assumptions = result.assumptions | raw.assumptions
    if options.invert is not None or options.parts:
        assumptions -= {Assumption.DARK}
    if options.transpose:
        codes, assumptions = codes.T, assumptions - {Assumption.COLUMN_MAJOR, Assumption.ROW_MAJOR}
    return replace(result, codes=codes, assumptions=assumptions)


def nonzero_pixels(raw: RawMask) -> Labels:
    """Return 1 where a mask is not zero. Polarity is not guessed; only a JPEG is thresholded."""
    if raw.encoding is MaskEncoding.LOSSY:
        return interpret_mask(raw, ReadOptions(invert=False)).silhouette
    values = _apply_palette(raw)
    _check_finite(values)
    if values.ndim == 2:
        return marked_pixels(values).view(np.uint8)
    alpha = values[..., 3]
    brightness = values[..., :3].sum(axis=2) * (alpha != 0)
    differs_from_corner = (values != values[0, 0]).any(axis=2)
    # The first of these planes that is not uniform holds the shape.
    for plane in (alpha, brightness, differs_from_corner):
        if plane.min() < plane.max():
            return np.asarray(plane != 0, np.uint8)
    return np.asarray(brightness != 0, np.uint8)


def read_part_map(raw: RawMask, parts: Sequence[Part], known: Flags | None = None) -> Labels:
    """Read labels from a mask that holds the numbers of `parts`, or their colours."""
    known = np.ones(raw.values.shape[:2], bool) if known is None else known
    if raw.values.ndim == 2 and raw.encoding is not MaskEncoding.LOSSY:
        return checked_labels(np.where(known, raw.values, 0), len(parts) + 1)
    colours = tuple((part.colour.lower(),) for part in parts)
    by_colour = LabelGroups(tuple(part.name for part in parts), colours)
    labels = np.asarray(_merge_labels(raw, by_colour).codes * known, np.uint8)
    if len(np.unique(raw.values[known & (labels == 0)], axis=0)) > 1:
        raise ShapeBMError("it has colours that are not those of the model's parts")
    return labels


def distinct_values(values: RawValues) -> RawValues:
    """Return the sorted distinct values.

    This is faster than `np.unique` on a mask, because only one value of each run is sorted.
    """
    line = values.ravel()
    return np.unique(np.append(line[1:][line[1:] != line[:-1]], line[0]))


def fills_border(pixels: Flags, known: Flags | None = None) -> bool:
    """Whether `pixels`, [..., height, width], cover enough known border to be the background."""
    border = _border_values(pixels, known)
    return bool(border.size and border.mean() >= _MIN_BORDER_SHARE)


def touches_border(pixels: Flags) -> bool:
    return bool(_border_values(pixels).any())


class _Areas(NamedTuple):
    """The values that fill flat areas of a picture, as opposed to occurring only in edges."""

    solid: RawValues  # the values, the commonest first
    shares: RawValues  # the share of the picture that each value covers
    are_parts: bool  # whether there are three or more values, which mostly meet without blending


class _Binariser:
    """Guesses the background and the parts of one mask, by palette index, grey level or colour."""

    def __init__(self, raw: RawMask, options: ReadOptions, known: Flags | None) -> None:
        self._raw = raw
        self._known = known
        self._threshold = options.threshold
        self._is_array = raw.encoding in (MaskEncoding.ARRAY, MaskEncoding.LABELS)
        # Only values that are free of noise, and are not to be thresholded, can be labels.
        self._is_exact = raw.encoding is not MaskEncoding.LOSSY and options.threshold is None
        self._stated_invert = options.invert
        self._invert = options.invert
        if self._invert is None and self._is_array:
            self._invert = Assumption.DARK in raw.assumptions
        self._guessed_inverted: bool | None = (
            None  # stays None unless the polarity has to be guessed
        )

    def binarise(self) -> LabelMap:
        result = self._interpret()
        return replace(result, guessed_inverted=self._guessed_inverted)

    def _interpret(self) -> LabelMap:
        raw = self._raw
        if raw.palette is not None and self._is_exact:
            used = distinct_values(raw.values)
            if self._indices_are_labels(raw.values, used, raw.palette[used]):
                return self._from_palette_indices(raw.values, used, raw.palette[used])
        values = _apply_palette(raw)
        if values.ndim == 2:
            return self._from_grey_levels(values)
        alpha = values[..., 3]
        if alpha.min() < alpha.max() or not alpha.any():
            self._invert = bool(self._invert)
            return self._from_grey_levels(alpha)
        if _is_grey(values):
            return self._from_grey_levels(values[..., 0])
        return self._from_colours(values)

    def _indices_are_labels(self, indices: RawValues, used: RawValues, colours: RawValues) -> bool:
        """Whether indices mean parts. Otherwise a palette just stores colours, in any order."""
        all_grey = _is_grey(colours)
        if len(used) <= 2:
            has_black = not colours[:, :3].any(axis=1).all()
            is_opaque = colours[:, 3].all()
            return bool(len(used) == 2 and is_opaque and not has_black and not all_grey)
        if all_grey and np.array_equal(colours[:, 0], used):
            return False  # the indices are the grey levels themselves
        if _may_have_void(used) or _are_few_and_not_blends(colours):
            return True
        return _find_areas(indices, used, self._known).are_parts

    def _from_palette_indices(
        self, indices: RawValues, used: RawValues, colours: RawValues
    ) -> LabelMap:
        """Treat palette indices as labels. `colours` is the RGBA colour of each used index."""
        transparent = used[colours[:, 3] == 0]
        default = transparent[0] if len(transparent) else used[0]
        background = default
        if self._invert:
            background = used[colours[:, :3].sum(axis=1).argmax()]
        elif self._invert is None and not len(transparent):
            background = self._border_majority(indices, used[used != _VOID], default)
            self._guessed_inverted = bool(background != default)
        result = _as_label_map(indices, background, used)
        return result.assuming(Assumption.DARK, background != default)

    def _from_grey_levels(self, values: RawValues) -> LabelMap:
        """Interpret one channel, [height, width], either as labels or by thresholding."""
        used = distinct_values(values)
        low, high = float(used[0]), float(used[-1])
        if self._threshold is None and len(used) == 1:
            return self._from_single_level(low, values.shape)

        are_integers = values.dtype.kind != "f" or np.array_equal(used, used.round())
        if self._is_exact and are_integers and (labels := self._from_unusual_labels(values, used)):
            return labels
        is_signed = low < 0 < high
        if self._threshold is not None:
            threshold = self._threshold
        elif is_signed:
            threshold = 0
        else:
            threshold = (low + high) / 2
        light = values > threshold
        # Void is a thin band of 255 among small labels; a white background is far larger.
        has_void = _may_have_void(used) and light.mean() < _MAX_VOID_SHARE
        are_small_labels = are_integers and not is_signed and (high < MIN_WHITE or has_void)
        invert = self._invert
        if invert is None:
            may_be_on_white = not are_small_labels or (values.dtype.kind == "f" and high == 1)
            invert = may_be_on_white and fills_border(light, self._known)
            self._guessed_inverted = invert if may_be_on_white else None
        is_dark = invert and not self._is_array

        is_label_array = self._is_array and are_integers and not is_signed
        if self._is_exact and (is_label_array or len(used) > 2):
            if invert:
                background = high
            elif is_label_array or 0 in used:
                background = 0
            else:
                background = low
            if is_label_array or (are_small_labels and not _may_be_one_soft_shape(values, used)):
                keeps_number = self._raw.encoding is MaskEncoding.LABELS
                result = _as_label_map(values, background, used, keeps_number)
                return result.assuming(Assumption.DARK, is_dark)
            areas = _find_areas(values, used, self._known)
            # Compression leaves flat blocks of almost black and almost white.
            are_extreme = abs(areas.solid - threshold) > _MIN_EXTREME_DISTANCE * (high - low)
            is_noise = not are_small_labels and are_extreme.all()
            has_other_labels = are_small_labels and set(areas.solid) != {low, high}
            if (areas.are_parts and not is_noise) or has_other_labels:
                return _as_label_map(values, background, used).assuming(Assumption.DARK, is_dark)
            light = values > _background_threshold(areas, low, high, invert, threshold)
        result = self._thresholded(light != invert, values, is_soft=len(used) > 2)
        return result.assuming(Assumption.DARK, is_dark)

    def _from_single_level(self, level: float, size: tuple[int, ...]) -> LabelMap:
        """Interpret a uniform mask, which is either all shape or all background."""
        is_light = level > 0.5 or level < -1
        is_shape = is_light != bool(self._invert)
        keeps_number = self._raw.encoding is MaskEncoding.LABELS and level > 0
        label = level if keeps_number else 1
        if self._invert is None and level >= MIN_WHITE:
            self._guessed_inverted = False  # in a folder of drawings on white, this is a blank page
        codes = np.full(size, label)
        return LabelMap(codes if is_shape else np.zeros_like(codes))

    def _from_unusual_labels(self, values: RawValues, used: RawValues) -> LabelMap | None:
        """Interpret integer labels that include void or lack a 0. Return None for any others."""
        voids = _void_values(used)
        if len(voids):
            labels = np.where(np.isin(values, voids), 0, values)
            if labels.any():
                remaining = np.append(0, used[~np.isin(used, (0, *voids))])
                labels = _as_label_map(labels, 0, remaining, keeps_number=len(used) > 2).codes
            result = LabelMap(labels).assuming(Assumption.PARTS, len(used) > 2)
            return result.assuming(Assumption.NEGATIVE)
        is_ordinary = used[0] <= 0 or used[-1] >= MIN_WHITE or len(used) > _FEW_COLOURS
        if is_ordinary or self._raw.encoding is MaskEncoding.LABELS:
            return None
        if used.tolist() == [1, 2, 3] and _is_trimap(values):
            return LabelMap((values == 1).view(np.uint8)).assuming(Assumption.TRIMAP)
        background = used[-1] if self._stated_invert else used[0]
        if self._stated_invert is None:
            background = self._border_majority(values, used, background)
            self._guessed_inverted = bool(background != used[0])
        result = _as_label_map(values, background, used)
        return result.assuming(Assumption.GROUND, self._guessed_inverted is not None)

    def _from_colours(self, colours: RawValues) -> LabelMap:
        """Interpret RGBA pixels: one part for each colour, or else threshold the brightness."""
        codes = _colour_codes(colours)
        used = distinct_values(codes)
        parts = self._part_colours(codes, used) if self._is_exact else used[:0]
        if len(parts) > 1:
            # Of equally bright colours, the one in the corner counts as the darker.
            order = np.lexsort((parts != codes[0, 0], _code_channels(parts).sum(axis=1)))
            darkest, lightest = parts[order[0]], parts[order[-1]]
            codes = _snap_to_parts(codes, used, parts)
            background = lightest if self._invert else darkest
            if self._invert is None:
                background = self._border_majority(codes, parts, background)
                self._guessed_inverted = bool(background != darkest)
            result = _as_label_map(codes, background, parts)
            return result.assuming(Assumption.DARK, background != darkest)

        luma = colours[..., :3] @ _LUMA
        if self._threshold is not None or len(used) == 1:
            return self._from_grey_levels(luma)
        light = luma > (luma.min() + luma.max()) / 2
        invert = self._invert
        if invert is None:
            invert = self._guessed_inverted = fills_border(light, self._known)
        shape = _add_other_hues(light != invert, colours[..., :3])
        return self._thresholded(shape, luma, is_soft=True).assuming(Assumption.DARK, invert)

    def _part_colours(self, codes: RawValues, used: RawValues) -> RawValues:
        """The colour codes of the parts and the background.

        The result is empty if the picture has no flat areas, or shows one shape with soft edges.
        """
        if len(used) <= 2 or _are_few_and_not_blends(_code_channels(used)):
            return used
        areas = _find_areas(codes, used, self._known)
        kept: list[int] = []
        for code in areas.solid[areas.shares >= _MIN_PART_SHARE]:
            gaps = _code_channels(np.array(kept, np.uint32)) - _code_channels(code)
            if (np.abs(gaps).max(axis=1) > _MAX_NOISE).all():
                kept.append(code)
        is_noisy_pair = len(kept) == 2 and len(used) > _FEW_COLOURS
        if areas.are_parts and not (is_noisy_pair and _all_near(used, kept)):
            return used
        if len(kept) > 2 and areas.shares.sum() > _MIN_FLAT_SHARE:
            return np.array(sorted(kept))
        return used[:0]

    def _border_majority(self, values: RawValues, candidates: RawValues, default: float) -> float:
        """The candidate that covers most of the border, or `default` if none covers enough."""
        border = _border_values(values, self._known)
        enough = max(_MIN_BORDER_SHARE * border.size, 1)
        return next((value for value in candidates if (border == value).sum() >= enough), default)

    def _thresholded(self, shape: Flags, values: RawValues, is_soft: bool) -> LabelMap:
        """Wrap a thresholded `shape`, noting whether the threshold was a guess."""
        is_guess = is_soft and self._threshold is None
        is_photo = is_guess and _looks_like_a_photo(values)
        result = LabelMap(shape.view(np.uint8), is_photo=is_photo)
        return result.assuming(Assumption.CUT, is_guess)


def _check_finite(values: RawValues) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ShapeBMError("it holds values that are not numbers")


def _fill_ignored(raw: RawMask, ignore: tuple[SourceLabel, ...]) -> RawMask:
    """Give each ignored pixel the value of the nearest other pixel, which halves a void band."""
    if not ignore or not (ignored := _pixels_with_labels(raw, ignore)).any():
        return raw
    if ignored.all():
        raise ShapeBMError("all of it is ignored")
    from scipy import ndimage

    box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(ignored))
    nearest = ndimage.distance_transform_edt(
        ignored[box], return_distances=False, return_indices=True
    )
    values = raw.values.copy()
    values[box] = values[box][nearest[0], nearest[1]]
    return replace(raw, values=values)


def _merge_labels(raw: RawMask, parts: LabelGroups) -> LabelMap:
    """Give each pixel the number of the group in `parts` that has its label, or else 0."""
    if raw.encoding is MaskEncoding.LOSSY:
        raise ShapeBMError("it is a JPEG, whose values are too noisy to be labels")
    merged = np.zeros(raw.values.shape[:2], np.uint8)
    for number, labels in enumerate(parts.labels, start=1):
        merged[_pixels_with_labels(raw, labels)] = number
    return LabelMap(merged)


def _as_label_map(
    values: RawValues, background: float, used: RawValues, keeps_number: bool = False
) -> LabelMap:
    """Make a label map by swapping the values `background` and 0.

    If there is only one other value, it becomes 1, unless `keeps_number` is set.
    """
    if (used != background).sum() == 1 and not keeps_number:
        return LabelMap((values != background).view(np.uint8))
    if background != 0:
        values = np.where(values == background, 0, np.where(values == 0, background, values))
    result = LabelMap(values).assuming(Assumption.PARTS)
    return result.assuming(Assumption.VOID, _may_have_void(used) and background != _VOID)


def _void_values(used: RawValues) -> RawValues:
    """The integers in `used` that mean "no label": -1, -100, or -1 stored as unsigned."""
    if used.dtype.kind == "u" and used.itemsize > 1 and len(used) > 2 and used[-2] < _VOID:
        return np.asarray(used[used == np.iinfo(used.dtype).max])
    negative = used[used < 0]
    are_signs = len(used) == 2 and float(used[0]) == -float(used[1])
    return negative[:0] if are_signs or len(negative) > _MAX_NEGATIVE_LABELS else negative


def _is_trimap(values: RawValues) -> bool:
    """Whether `values` of 1, 2 and 3 are a trimap: a band of 3 separates shape from background."""
    # The sum of two different neighbours identifies the pair: 1 + 2, 1 + 3 or 2 + 3.
    pair_sums = []
    for plane in (values, values.T):
        first, second = plane[:-1], plane[1:]
        pair_sums.append((first + second)[first != second])
    counts = np.bincount(np.concatenate(pair_sums).astype(int), minlength=6)
    direct, inner, outer = counts[1 + 2], counts[1 + 3], counts[2 + 3]
    # The two edges of a band are about equally long.
    return bool(direct <= _MAX_TRIMAP_LEAK * outer and outer / 3 <= inner <= 3 * outer)


def _may_have_void(used: RawValues) -> bool:
    """Whether the values are small labels and 255."""
    return bool(len(used) > 2 and used[-1] == _VOID and used[-2] < MIN_WHITE)


def _may_be_one_soft_shape(values: RawValues, used: RawValues) -> bool:
    """Whether the many levels may be the soft edge of one shape at the highest level.

    This cheap test lets most label maps skip `_find_areas`.
    """
    lowest_count = np.count_nonzero(values == used[0])
    highest_count = np.count_nonzero(values == used[-1])
    return bool(len(used) > _FEW_LEVELS and highest_count > (values.size - lowest_count) / 4)


def _are_few_and_not_blends(colours: RawValues) -> bool:
    """Whether `colours`, [n, channels], are few and not collinear, as a soft edge's would be."""
    if len(colours) > _FEW_COLOURS:
        return False
    spread = np.linalg.svd(colours - colours.mean(axis=0), compute_uv=False)
    return not spread[1] < 0.2 * spread[0]


def _all_near(codes: RawValues, centres: list[int]) -> bool:
    """Whether each colour differs from one of `centres` by no more than noise."""
    gaps = _code_channels(codes)[:, None] - _code_channels(np.array(centres, np.uint32))
    return bool((np.abs(gaps).max(axis=2).min(axis=1) <= _MAX_NOISE).all())


def _background_threshold(
    areas: _Areas, low: float, high: float, invert: bool, threshold: float
) -> float:
    """The level halfway from the background to the nearest grey that fills an area.

    This keeps dim parts in the shape. With fewer than two parts, `threshold` is returned.
    """
    # Sorted so that the background comes first.
    tones = np.sort(areas.solid[areas.shares >= _MIN_PART_SHARE].astype(float))
    if invert:
        tones = tones[::-1]
    parts = tones[np.abs(tones - tones[:1]) > _MIN_GREY_STEP * (high - low)]
    if len(parts) > 1 and (tones[0] > threshold) == invert:
        return float(tones[0] + parts[0]) / 2
    return threshold


def _add_other_hues(shape: Flags, colours: RawValues) -> Flags:
    """Add coloured areas that are as bright as the background: blue on black, yellow on white."""
    from scipy import ndimage

    background_on_border = _border_values(np.moveaxis(colours, 2, 0), ~shape).reshape(3, -1)
    if not shape.any() or not background_on_border.size:
        return shape
    offsets = colours - np.median(background_on_border, axis=1).astype(np.float32)
    # Blends of the background and the shape's colour lie along this axis in RGB space.
    axis = np.median(offsets[shape][::16], axis=0)
    along = offsets @ axis / max(np.linalg.norm(axis), 1)
    is_apart = np.square(offsets).sum(axis=2) - along**2 > _MIN_HUE_DISTANCE**2
    if not (is_apart & ~shape).any():
        return shape
    # Opening drops the thin fringes of false colour that JPEG leaves along edges.
    return np.asarray(shape | ndimage.binary_opening(is_apart, np.ones((5, 5), bool)))


def _snap_to_parts(codes: RawValues, used: RawValues, parts: RawValues) -> RawValues:
    """Replace each colour code, such as a blend along an edge, by the nearest of `parts`."""
    if len(parts) == len(used):
        return codes
    gaps = _code_channels(used)[:, None].astype(np.int32) - _code_channels(parts)
    return np.asarray(parts[(gaps**2).sum(axis=2).argmin(axis=1)][np.searchsorted(used, codes)])


def _colour_codes(colours: RawValues) -> RawValues:
    """Pack RGBA colours, [..., 4], into one positive integer each. Transparent becomes 0."""
    red, green, blue = (colours[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray((_IS_COLOUR | red << 16 | green << 8 | blue) * (colours[..., 3] != 0))


def _code_channels(codes: RawValues) -> RawValues:
    """Turn `_colour_codes` back into signed red, green and blue, [..., 3]."""
    return np.stack([codes >> shift & 255 for shift in (16, 8, 0)], axis=-1).astype(np.int16)


def _apply_palette(raw: RawMask) -> RawValues:
    """The displayed values: grey levels as [height, width], or RGBA as [height, width, 4]."""
    return raw.values if raw.palette is None else raw.palette[raw.values]


def _is_grey(colours: RawValues) -> bool:
    red, green, blue = (colours[..., channel] for channel in range(3))
    return np.array_equal(red, green) and np.array_equal(red, blue)


def _pixels_with_labels(raw: RawMask, labels: tuple[SourceLabel, ...]) -> Flags:
    """The pixels that have any of `labels`. A number also stands for that shade of grey."""
    numbers = [label for label in labels if isinstance(label, int)]
    texts = (label for label in labels if isinstance(label, str))
    codes = [_IS_COLOUR | int(text[1:], 16) for text in texts if re.fullmatch("#[0-9a-f]{6}", text)]
    greys = {number: _IS_COLOUR | 0x010101 * number for number in range(256)}
    if raw.values.ndim == 3:
        codes += [greys[number] for number in numbers if number in greys]
        return np.isin(_colour_codes(raw.values), codes)
    if raw.palette is None:
        numbers += [number for number, code in greys.items() if code in codes]
    else:
        numbers += np.flatnonzero(np.isin(_colour_codes(raw.palette), codes)).tolist()
    return np.isin(raw.values, numbers)


def _border_values(values: RawValues, known: Flags | None = None) -> RawValues:
    """The known values on the border of `values`, [..., height, width], as a flat array."""
    border = np.ones(values.shape[-2:], bool) if known is None else known.copy()
    border[1:-1, 1:-1] = False
    return np.asarray(values[..., border]).ravel()


def _find_areas(values: RawValues, used: RawValues, known: Flags | None = None) -> _Areas:
    """Find the values that fill flat areas. `used` are the distinct `values`, in order."""
    if len(used) > _MAX_VALUES:
        return _Areas(used[:0], np.zeros(0), are_parts=False)
    index = np.searchsorted(used, values).astype(np.int16)
    counted = np.ones(values.shape, bool) if known is None else known
    # A pixel is flat if it equals its neighbours below and to the right.
    here, below, beside = np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[:-1, 1:]
    inner = counted[here] & counted[below] & counted[beside]
    is_flat = inner & (index[here] == index[below]) & (index[here] == index[beside])
    sizes = np.bincount(index[here][inner], minlength=len(used))
    flats = np.bincount(index[here][is_flat], minlength=len(used))
    is_solid = flats > sizes / 3

    edge = inner & ~is_flat
    # An edge is sharp if it has only solid values on both sides, and no blend.
    is_sharp = np.all([is_solid[index[at][edge]] for at in (here, below, beside)], axis=0)
    order = np.argsort(-sizes[is_solid], kind="stable")
    shares = sizes[is_solid][order] / max(sizes.sum(), 1)
    are_parts = is_solid.sum() > 2 and is_sharp.sum() > len(is_sharp) / 2
    return _Areas(used[is_solid][order], shares, bool(are_parts))


def _looks_like_a_photo(levels: RawValues) -> bool:
    """Whether the histogram of `levels` is spread out. Even a soft mask's has a few peaks."""
    if min(levels.shape) < _MIN_PHOTO_SIDE:
        return False
    step = max(min(levels.shape) // 128, 1)
    counts = np.histogram(levels[::step, ::step].astype(np.float64), bins=20)[0]
    shares = counts / counts.sum()
    mid_tones = shares[3:-3].sum()
    peaks = np.sort(shares)[-3:].sum()
    return bool(mid_tones > _MIN_PHOTO_MID_TONES and peaks < _MAX_PHOTO_PEAKS)
