"""Deciding which pixels of a raw mask are the shape, and which part each belongs to.

Labels that the user picks are taken as they are. Otherwise `_Binariser` judges from the values
alone, by the rules in docs/masks.md.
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
"""Nobody draws on a "white" darker than this: such values are labels, and 0 is the background."""

_VOID = 255
_MAX_VOID_SHARE = 0.3  # of a picture
_MAX_NEGATIVE_LABELS = 2  # with more, the values are signed distances or logits
_MAX_TRIMAP_LEAK = 0.1  # contacts of shape and ground, for each of ground and band
_FEW_LEVELS, _FEW_COLOURS = 5, 12  # too few for soft edges, so that even a thin one is a part
_MIN_PART = 0.005  # of a picture with soft edges; smaller areas are noise
_MIN_STEP = 0.2  # of its range of greys, between the ground and a part
_MAX_NOISE = 32  # the most that a colour's channels stray
_MIN_HUE_DISTANCE = 70  # the distance from the blends of two colours at which a third begins
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_MIN_BORDER_SHARE = 0.75  # of the border; a value that has so much of it is the background
_MAX_VALUES = 4096  # more than any map of labels has
_IS_COLOUR = 1 << 24  # keeps the code of black apart from that of transparency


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
        parts = options.parts
        result = _merge_labels(raw, parts) if parts else _Binariser(raw, options, known).binarise()
    codes = result.codes if known is None else np.where(known, result.codes, 0)
    assumptions = result.assumptions | raw.assumptions
    if options.invert is not None or options.parts:
        assumptions -= {Assumption.DARK}
    if options.transpose:
        codes, assumptions = codes.T, assumptions - {Assumption.COLUMN_MAJOR, Assumption.ROW_MAJOR}
    return replace(result, codes=codes, assumptions=assumptions)


def nonzero_pixels(raw: RawMask) -> Labels:
    """Mark what is not zero with 1. Polarity is never guessed, and only a JPEG is thresholded."""
    if raw.encoding is MaskEncoding.LOSSY:
        return interpret_mask(raw, ReadOptions(invert=False)).silhouette
    values = _apply_palette(raw)
    _check_finite(values)
    if values.ndim == 2:
        return marked_pixels(values).view(np.uint8)
    alpha, brightness = values[..., 3], values[..., :3].sum(axis=2) * (values[..., 3] != 0)
    differs = (values != values[0, 0]).any(axis=2)
    varied = (plane for plane in (alpha, brightness, differs) if plane.min() < plane.max())
    return np.asarray(next(varied, brightness) != 0, np.uint8)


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
    """List the values that occur, in order. Masks are long runs, so only run starts are sorted."""
    line = values.ravel()
    return np.unique(np.append(line[1:][line[1:] != line[:-1]], line[0]))


def fills_border(pixels: Flags, known: Flags | None = None) -> bool:
    """Whether `pixels`, [..., height, width], cover enough of the known border to be ground."""
    border = _border_values(pixels, known)
    return bool(border.size and border.mean() >= _MIN_BORDER_SHARE)


def touches_border(pixels: Flags) -> bool:
    return bool(_border_values(pixels).any())


class _Areas(NamedTuple):
    solid: RawValues  # the values that fill areas, the commonest first
    shares: RawValues  # of the picture, for each of those
    are_parts: bool  # whether there are several beside the ground, and they mostly meet unblended


class _Binariser:
    """Guesses the ground and the parts of one mask, by palette index, grey level or colour."""

    def __init__(self, raw: RawMask, options: ReadOptions, known: Flags | None) -> None:
        self._raw, self._known, self._threshold = raw, known, options.threshold
        self._is_array = raw.encoding in (MaskEncoding.ARRAY, MaskEncoding.LABELS)
        self._is_exact = raw.encoding is not MaskEncoding.LOSSY and options.threshold is None
        self._invert = self._stated_invert = options.invert
        if self._invert is None and self._is_array:
            self._invert = Assumption.DARK in raw.assumptions
        self._guess: bool | None = None

    def binarise(self) -> LabelMap:
        result = self._interpret()
        return replace(result, guessed_inverted=self._guess)

    def _interpret(self) -> LabelMap:
        raw = self._raw
        if raw.palette is not None and self._is_exact:
            used = distinct_values(raw.values)
            if self._indices_are_labels(raw.values, used, raw.palette[used]):
                return self._by_index(raw.values, used, raw.palette[used])
        values = _apply_palette(raw)
        if values.ndim == 2:
            return self._by_level(values)
        alpha = values[..., 3]
        if alpha.min() < alpha.max() or not alpha.any():
            self._invert = bool(self._invert)
            return self._by_level(alpha)
        return self._by_level(values[..., 0]) if _is_grey(values) else self._by_colour(values)

    def _indices_are_labels(self, indices: RawValues, used: RawValues, colours: RawValues) -> bool:
        """Whether indices mean parts. Otherwise a palette just stores colours, in any order."""
        all_grey = _is_grey(colours)
        if len(used) <= 2:
            has_black, is_opaque = not colours[:, :3].any(axis=1).all(), colours[:, 3].all()
            return bool(len(used) == 2 and is_opaque and not has_black and not all_grey)
        if all_grey and np.array_equal(colours[:, 0], used):
            return False  # the indices are the grey levels themselves
        if _may_have_void(used) or _are_few_and_varied(colours):
            return True
        return _find_areas(indices, used, self._known).are_parts

    def _by_index(self, indices: RawValues, used: RawValues, colours: RawValues) -> LabelMap:
        clear = used[colours[:, 3] == 0]
        ground = usual = clear[0] if len(clear) else used[0]
        if self._invert:
            ground = used[colours[:, :3].sum(axis=1).argmax()]
        elif self._invert is None and not len(clear):
            ground = self._border_majority(indices, used[used != _VOID], usual)
            self._guess = bool(ground != usual)
        return _as_parts(indices, ground, used).assuming(Assumption.DARK, ground != usual)

    def _by_level(self, values: RawValues) -> LabelMap:
        used = distinct_values(values)
        low, high = float(used[0]), float(used[-1])
        keeps_number = self._raw.encoding is MaskEncoding.LABELS
        if self._threshold is None and len(used) == 1:
            is_on = low > 0.5 if -1 <= low <= 1 else True
            label = (low if keeps_number and low > 0 else 1) * (is_on != bool(self._invert))
            if self._invert is None and low >= MIN_WHITE:
                self._guess = False  # among drawings on white, it is a blank page
            return LabelMap(np.full(values.shape, label))

        is_whole = values.dtype.kind != "f" or np.array_equal(used, used.round())
        if self._is_exact and is_whole and (labels := self._by_label(values, used)):
            return labels
        is_signed = low < 0 < high
        is_literal = self._is_array and is_whole and not is_signed
        threshold = 0 if is_signed else (low + high) / 2
        threshold = threshold if self._threshold is None else self._threshold
        light = values > threshold
        # Void is a thin band of 255 among small labels; a white ground is far larger.
        has_void = _may_have_void(used) and light.mean() < _MAX_VOID_SHARE
        are_small = is_whole and not is_signed and (high < MIN_WHITE or has_void)
        invert = self._invert
        if invert is None:
            may_be_drawn = not are_small or (values.dtype.kind == "f" and high == 1)
            invert = may_be_drawn and fills_border(light, self._known)
            self._guess = invert if may_be_drawn else None
        dark = Assumption.DARK, invert and not self._is_array

        if self._is_exact and (is_literal or len(used) > 2):
            ground = high if invert else 0 if is_literal or 0 in used else low
            if is_literal or (are_small and not _may_be_one_soft_shape(values, used)):
                return _as_parts(values, ground, used, keeps_number).assuming(*dark)
            areas = _find_areas(values, used, self._known)
            # Compression leaves flat blocks of almost black and almost white.
            is_noise = not are_small and (abs(areas.solid - threshold) > 0.45 * (high - low)).all()
            if (areas.are_parts and not is_noise) or (
                are_small and set(areas.solid) != {low, high}
            ):
                return _as_parts(values, ground, used).assuming(*dark)
            light = values > _background_threshold(areas, low, high, invert, threshold)
        return self._thresholded(light != invert, values, is_soft=len(used) > 2).assuming(*dark)

    def _by_label(self, values: RawValues, used: RawValues) -> LabelMap | None:
        """Read whole numbers that mark void or that lack a 0. None for any others."""
        if len(voids := _void_values(used)):
            labels = np.where(np.isin(values, voids), 0, values)
            if labels.any():
                known = np.append(0, used[~np.isin(used, (0, *voids))])
                labels = _as_parts(labels, 0, known, keeps_number=len(used) > 2).codes
            result = LabelMap(labels).assuming(Assumption.PARTS, len(used) > 2)
            return result.assuming(Assumption.NEGATIVE)
        is_ordinary = used[0] <= 0 or used[-1] >= MIN_WHITE or len(used) > _FEW_COLOURS
        if is_ordinary or self._raw.encoding is MaskEncoding.LABELS:
            return None
        if used.tolist() == [1, 2, 3] and _is_trimap(values):
            return LabelMap((values == 1).view(np.uint8)).assuming(Assumption.TRIMAP)
        ground = used[-1] if self._stated_invert else used[0]
        if self._stated_invert is None:
            ground = self._border_majority(values, used, ground)
            self._guess = bool(ground != used[0])
        return _as_parts(values, ground, used).assuming(Assumption.GROUND, self._guess is not None)

    def _by_colour(self, colours: RawValues) -> LabelMap:
        codes = _colour_codes(colours)
        used = distinct_values(codes)
        parts = self._part_colours(codes, used) if self._is_exact else used[:0]
        if len(parts) > 1:
            # Of equally bright colours, the one in the corner counts as the darker.
            order = np.lexsort((parts != codes[0, 0], _code_channels(parts).sum(axis=1)))
            codes, (darkest, lightest) = _snap_to_parts(codes, used, parts), parts[order[[0, -1]]]
            ground = lightest if self._invert else darkest
            if self._invert is None:
                ground = self._border_majority(codes, parts, ground)
                self._guess = bool(ground != darkest)
            return _as_parts(codes, ground, parts).assuming(Assumption.DARK, ground != darkest)

        luma = colours[..., :3] @ _LUMA
        if self._threshold is not None or len(used) == 1:
            return self._by_level(luma)
        light, invert = luma > (luma.min() + luma.max()) / 2, self._invert
        if invert is None:
            invert = self._guess = fills_border(light, self._known)
        shape = _add_other_hues(light != invert, colours[..., :3])
        return self._thresholded(shape, luma, is_soft=True).assuming(Assumption.DARK, invert)

    def _part_colours(self, codes: RawValues, used: RawValues) -> RawValues:
        """The colours of parts; empty for a picture without areas, or of one soft shape."""
        if len(used) <= 2 or _are_few_and_varied(_code_channels(used)):
            return used
        areas = _find_areas(codes, used, self._known)
        kept: list[int] = []
        for code in areas.solid[areas.shares >= _MIN_PART]:
            gaps = _code_channels(np.array(kept, np.uint32)) - _code_channels(code)
            if (np.abs(gaps).max(axis=1) > _MAX_NOISE).all():
                kept.append(code)
        is_noisy_pair = len(kept) == 2 and len(used) > _FEW_COLOURS
        if areas.are_parts and not (is_noisy_pair and _all_near(used, kept)):
            return used
        return np.array(sorted(kept)) if len(kept) > 2 and areas.shares.sum() > 0.7 else used[:0]

    def _border_majority(self, values: RawValues, candidates: RawValues, default: float) -> float:
        border = _border_values(values, self._known)
        enough = max(_MIN_BORDER_SHARE * border.size, 1)
        return next((value for value in candidates if (border == value).sum() >= enough), default)

    def _thresholded(self, shape: Flags, values: RawValues, is_soft: bool) -> LabelMap:
        is_guess = is_soft and self._threshold is None
        is_photo = is_guess and _looks_like_a_photo(values)
        result = LabelMap(shape.view(np.uint8), is_photo=is_photo)
        return result.assuming(Assumption.CUT, is_guess)


def _check_finite(values: RawValues) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ShapeBMError("it holds values that are not numbers")


def _fill_ignored(raw: RawMask, ignore: tuple[SourceLabel, ...]) -> RawMask:
    """Give ignored pixels the nearest other value, so a void band splits along its middle."""
    if not ignore or not (ignored := _where_labels(raw, ignore)).any():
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
    if raw.encoding is MaskEncoding.LOSSY:
        raise ShapeBMError("it is a JPEG, whose values are too noisy to be labels")
    merged = np.zeros(raw.values.shape[:2], np.uint8)
    for number, labels in enumerate(parts.labels, start=1):
        merged[_where_labels(raw, labels)] = number
    return LabelMap(merged)


def _as_parts(
    values: RawValues, ground: float, used: RawValues, keeps_number: bool = False
) -> LabelMap:
    """Renumber `ground` as 0. A part that had that number takes the ground's."""
    if (used != ground).sum() == 1 and not keeps_number:
        return LabelMap((values != ground).view(np.uint8))
    if ground != 0:
        values = np.where(values == ground, 0, np.where(values == 0, ground, values))
    result = LabelMap(values).assuming(Assumption.PARTS)
    return result.assuming(Assumption.VOID, _may_have_void(used) and ground != _VOID)


def _void_values(used: RawValues) -> RawValues:
    """Those of the whole numbers `used` that mean "no label": -1, -100, or -1 stored unsigned."""
    if used.dtype.kind == "u" and used.itemsize > 1 and len(used) > 2 and used[-2] < _VOID:
        return np.asarray(used[used == np.iinfo(used.dtype).max])
    negative = used[used < 0]
    are_signs = len(used) == 2 and float(used[0]) == -float(used[1])
    return negative[:0] if are_signs or len(negative) > _MAX_NEGATIVE_LABELS else negative


def _is_trimap(values: RawValues) -> bool:
    """Whether a band of 3 keeps the 1 apart from the 2, and is no body of its own."""
    sums = [
        one + other for one, other in ((values[1:], values[:-1]), (values.T[1:], values.T[:-1]))
    ]
    changes = [np.diff(values, axis=0) != 0, np.diff(values.T, axis=0) != 0]
    contacts = np.concatenate([each[at] for each, at in zip(sums, changes, strict=True)])
    direct, inner, outer = np.bincount(contacts.astype(int), minlength=6)[3:6]
    return bool(direct <= _MAX_TRIMAP_LEAK * outer and outer / 3 <= inner <= 3 * outer)


def _may_have_void(used: RawValues) -> bool:
    return bool(len(used) > 2 and used[-1] == _VOID and used[-2] < MIN_WHITE)


def _may_be_one_soft_shape(values: RawValues, used: RawValues) -> bool:
    """A cheap test, which spares most maps of labels the search for areas."""
    ground, top = (np.count_nonzero(values == end) for end in used[[0, -1]])
    return bool(len(used) > _FEW_LEVELS and top > (values.size - ground) / 4)


def _are_few_and_varied(colours: RawValues) -> bool:
    """Whether `colours`, [n, channels], are few, and not along a line as a soft edge's are."""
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
    """Halfway from the ground to the nearest grey that fills an area, so that no part is lost."""
    tones = np.sort(areas.solid[areas.shares >= _MIN_PART].astype(float))[:: -1 if invert else 1]
    parts = tones[np.abs(tones - tones[:1]) > _MIN_STEP * (high - low)]
    is_on_ground = len(tones) and (tones[0] > threshold) == invert
    return float(tones[0] + parts[0]) / 2 if is_on_ground and len(parts) > 1 else threshold


def _add_other_hues(shape: Flags, colours: RawValues) -> Flags:
    """Add the areas that brightness took for ground: a blue part on black, or yellow on white."""
    from scipy import ndimage

    ground_on_border = _border_values(np.moveaxis(colours, 2, 0), ~shape).reshape(3, -1)
    if not shape.any() or not ground_on_border.size:
        return shape
    offsets = colours - np.median(ground_on_border, axis=1).astype(np.float32)
    axis = np.median(offsets[shape][::16], axis=0)
    along = offsets @ axis / max(np.linalg.norm(axis), 1)
    is_apart = np.square(offsets).sum(axis=2) - along**2 > _MIN_HUE_DISTANCE**2
    if not (is_apart & ~shape).any():
        return shape
    # Opening drops the thin fringes of false colour that JPEG leaves along edges.
    return np.asarray(shape | ndimage.binary_opening(is_apart, np.ones((5, 5), bool)))


def _snap_to_parts(codes: RawValues, used: RawValues, parts: RawValues) -> RawValues:
    """Give the blends along edges the nearest part's colour."""
    if len(parts) == len(used):
        return codes
    gaps = _code_channels(used)[:, None].astype(np.int32) - _code_channels(parts)
    return np.asarray(parts[(gaps**2).sum(axis=2).argmin(axis=1)][np.searchsorted(used, codes)])


def _colour_codes(colours: RawValues) -> RawValues:
    """One positive number for each colour of [..., 4], and 0 where it is transparent."""
    red, green, blue = (colours[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray((_IS_COLOUR | red << 16 | green << 8 | blue) * (colours[..., 3] != 0))


def _code_channels(codes: RawValues) -> RawValues:
    """Turn `_colour_codes` back into signed red, green and blue, [..., 3]."""
    return np.stack([codes >> shift & 255 for shift in (16, 8, 0)], axis=-1).astype(np.int16)


def _apply_palette(raw: RawMask) -> RawValues:
    """The values as they look: grey levels, or [height, width, 4]."""
    return raw.values if raw.palette is None else raw.palette[raw.values]


def _is_grey(colours: RawValues) -> bool:
    red, green, blue = (colours[..., channel] for channel in range(3))
    return np.array_equal(red, green) and np.array_equal(red, blue)


def _where_labels(raw: RawMask, labels: tuple[SourceLabel, ...]) -> Flags:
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
    """The known values along the edges of [..., height, width], in one line."""
    border = np.ones(values.shape[-2:], bool) if known is None else known.copy()
    border[1:-1, 1:-1] = False
    return np.asarray(values[..., border]).ravel()


def _find_areas(values: RawValues, used: RawValues, known: Flags | None = None) -> _Areas:
    """Find the values that fill flat areas. `used` are the distinct `values`, in order."""
    if len(used) > _MAX_VALUES:
        return _Areas(used[:0], np.zeros(0), are_parts=False)
    index = np.searchsorted(used, values).astype(np.int16)
    counted = np.ones(values.shape, bool) if known is None else known
    here, below, beside = np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[:-1, 1:]
    inner = counted[here] & counted[below] & counted[beside]
    is_flat = inner & (index[here] == index[below]) & (index[here] == index[beside])
    sizes, flats = (np.bincount(index[here][at], minlength=len(used)) for at in (inner, is_flat))
    is_solid = flats > sizes / 3

    edge = inner & ~is_flat
    meetings = np.all([is_solid[index[at][edge]] for at in (here, below, beside)], axis=0)
    order = np.argsort(-sizes[is_solid], kind="stable")
    shares = sizes[is_solid][order] / max(sizes.sum(), 1)
    are_parts = is_solid.sum() > 2 and meetings.sum() > len(meetings) / 2
    return _Areas(used[is_solid][order], shares, bool(are_parts))


def _looks_like_a_photo(levels: RawValues) -> bool:
    """Masks pile up at a few levels, however noisy or soft they are; photographs spread out."""
    if min(levels.shape) < 48:  # so small a mask may be nearly all edge
        return False
    step = max(min(levels.shape) // 128, 1)
    counts = np.histogram(levels[::step, ::step].astype(np.float64), bins=20)[0]
    shares = counts / counts.sum()
    return bool(shares[3:-3].sum() > 0.4 and np.sort(shares)[-3:].sum() < 0.7)
