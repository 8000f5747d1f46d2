"""Finding the shape in a picture that nobody has explained. docs/masks.md lists the rules."""

import numpy as np

from shapebm.arrays import Flags
from shapebm.files import levels
from shapebm.files.masks import Assumption, Interpreted, Kind, RawMask, Values
from shapebm.files.switches import Switches

_DARKEST_WHITE = 64
"""Nobody draws on a "white" darker than this: such values are labels, and 0 is the background."""

_VOID = 255
_LARGEST_VOID = 0.3  # of a picture
_FEW_COLOURS = 16  # too few for soft edges, so that even a thin one is a part
_MANY_COLOURS = 4096  # too many for anything but a photograph or noise


class Guesser:
    def __init__(self, raw: RawMask, switches: Switches, known: Flags | None) -> None:
        self._raw, self._known, self._threshold = raw, known, switches.threshold
        self._is_array = raw.kind in (Kind.ARRAY, Kind.LABELS)
        self._is_exact = raw.kind is not Kind.LOSSY and switches.threshold is None
        self._invert = switches.invert
        if self._invert is None and self._is_array:
            self._invert = Assumption.DARK in raw.assumptions

    def guess(self) -> Interpreted:
        raw = self._raw
        if raw.palette is not None and self._indices_are_labels(raw.values, raw.palette):
            return self._by_index(raw.values)
        values = levels.colours_of(raw)
        if values.ndim == 2:
            return self._by_level(values)
        alpha = values[..., 3]
        if alpha.min() < alpha.max() or not alpha.any():
            self._invert = bool(self._invert)
            return self._by_level(alpha)
        return self._by_level(values[..., 0]) if levels.is_grey(values) else self._by_colour(values)

    def _indices_are_labels(self, indices: Values, palette: Values) -> bool:
        """Otherwise a palette is just a way to store colours, in no particular order."""
        used = levels.distinct(indices)
        colours = palette[used]
        if not self._is_exact or len(used) == 1:
            return False
        if len(used) == 2:
            has_black, is_opaque = not colours[:, :3].any(axis=1).all(), colours[:, 3].all()
            return bool(is_opaque and not has_black and not levels.is_grey(colours))
        if levels.is_grey(colours) and np.array_equal(colours[:, 0], used):
            return False  # the indices are the grey levels themselves
        if len(used) <= _FEW_COLOURS and not _lie_on_a_line(colours):
            return True
        flat = np.unique(indices[levels.flat_pixels(indices, self._known)])
        return len(flat) > 2 and bool(np.isin(indices, flat).mean() > 0.98)

    def _by_index(self, indices: Values) -> Interpreted:
        used, palette = levels.distinct(indices), self._raw.palette
        assert palette is not None
        clear = used[palette[used, 3] == 0]
        ground = clear[0] if len(clear) else used[0]
        if self._invert:
            ground = used[-1]
        elif self._invert is None and not len(clear):
            ground = self._on_most_of_border(indices, used[used != _VOID], ground)
        return _parts(indices, ground, used).assuming(Assumption.DARK, ground != used[0])

    def _by_level(self, values: Values) -> Interpreted:
        used = levels.distinct(values)
        low, high = float(used[0]), float(used[-1])
        is_whole = values.dtype.kind != "f" or np.array_equal(used, used.round())
        are_labels = is_whole and -_DARKEST_WHITE < low <= high < _DARKEST_WHITE
        if self._threshold is None and len(used) == 1:
            label = low if self._raw.kind is Kind.LABELS else 1
            return Interpreted(np.full(values.shape, label * ((low != 0) != bool(self._invert))))

        is_signed = low < 0 < high
        cut = self._threshold
        if cut is None:
            cut = 0 if is_signed else (low + high) / 2
        light = values > cut
        # Void is a thin band of 255 among small labels; a white ground is far larger.
        has_void = _may_have_void(used) and light.mean() < _LARGEST_VOID
        invert = self._invert
        if invert is None:
            is_drawn_on = not (are_labels and values.dtype.kind != "f") and not has_void
            invert = is_drawn_on and levels.fills_border(light, self._known)

        is_literal = self._is_array and is_whole and not (is_signed and 0 not in used)
        if self._is_exact and (is_literal or len(used) > 2):
            ground = high if invert else 0 if is_literal or 0 in used else low
            has_labels = is_whole and (are_labels or has_void) and not is_signed
            if is_literal or has_labels or levels.has_flat_middle(values, low, high, self._known):
                result = _parts(values, ground, used, self._raw.kind is Kind.LABELS)
                return result.assuming(Assumption.DARK, invert and not self._is_array)
        result = self._cut(light != invert, values, is_soft=len(used) > 2)
        return result.assuming(Assumption.DARK, invert)

    def _by_colour(self, colours: Values) -> Interpreted:
        codes = levels.colour_codes(colours)
        used = levels.distinct(codes)
        brightness = colours[..., :3].sum(axis=2, dtype=np.uint16)
        if self._threshold is not None or len(used) == 1:
            return self._by_level(brightness / 3)
        solid = self._solid_colours(codes, used) if self._is_exact else used[:0]
        # Of equally bright colours, the one in the corner counts as the darker.
        candidates = solid if len(solid) > 1 else used
        order = np.lexsort((candidates != codes[0, 0], levels.channels(candidates).sum(axis=1)))
        darkest, lightest = candidates[order[[0, -1]]]
        if len(solid) > 1:
            codes = _snapped(codes, used, solid)
            ground = lightest if self._invert else darkest
            if self._invert is None:
                ground = self._on_most_of_border(codes, solid, ground)
            return _parts(codes, ground, solid).assuming(Assumption.DARK, ground != darkest)

        invert = self._invert
        if invert is None:
            middle = (int(brightness.min()) + int(brightness.max())) / 2
            invert = levels.fills_border(brightness > middle, self._known)
        # By distance from the ground, since a blue part is much darker than a yellow one.
        ground_colour = levels.channels(lightest if invert else darkest)
        distance = np.abs(colours[..., :3] - ground_colour).max(axis=2)
        result = self._cut(distance > distance.max() / 2, brightness, is_soft=True)
        return result.assuming(Assumption.DARK, invert)

    def _solid_colours(self, codes: Values, used: Values) -> Values:
        """Those that fill areas, and so are parts; none if the picture is not made of areas."""
        if len(used) == 2:
            return used
        if len(used) > _MANY_COLOURS:
            return used[:0]
        if len(used) <= _FEW_COLOURS and not _lie_on_a_line(levels.channels(used)):
            return used
        index = np.searchsorted(used, codes)
        areas = np.bincount(index.ravel())
        flat = np.bincount(index[levels.flat_pixels(codes, self._known)], minlength=len(used))
        is_solid = flat > areas / 4
        return used[is_solid] if areas[is_solid].sum() > 0.8 * codes.size else used[:0]

    def _on_most_of_border(self, values: Values, candidates: Values, otherwise: float) -> float:
        border = levels.on_border(values, self._known)
        enough = max(levels.GROUND_SHARE * border.size, 1)
        return next((value for value in candidates if (border == value).sum() >= enough), otherwise)

    def _cut(self, shape: Flags, values: Values, is_soft: bool) -> Interpreted:
        is_guess = is_soft and self._threshold is None
        is_photograph = is_guess and levels.looks_like_a_photograph(values)
        result = Interpreted(shape.view(np.uint8), is_photograph=is_photograph)
        return result.assuming(Assumption.CUT, is_guess)


def _parts(values: Values, ground: float, used: Values, keeps_number: bool = False) -> Interpreted:
    """`ground` becomes 0. A part that had that number takes the ground's."""
    if (used != ground).sum() == 1 and not keeps_number:
        return Interpreted((values != ground).view(np.uint8))
    if ground != 0:
        values = np.where(values == ground, 0, np.where(values == 0, ground, values))
    result = Interpreted(values).assuming(Assumption.PARTS)
    return result.assuming(Assumption.VOID, _may_have_void(used) and ground != _VOID)


def _may_have_void(used: Values) -> bool:
    return bool(len(used) > 2 and used[-1] == _VOID and used[-2] < _DARKEST_WHITE)


def _lie_on_a_line(colours: Values) -> bool:
    """As the blends of two colours along a soft edge do. colours: [n, channels]."""
    spread = np.linalg.svd(colours - colours.mean(axis=0), compute_uv=False)
    return bool(spread[1] < 2 * np.sqrt(len(colours)))


def _snapped(codes: Values, used: Values, solid: Values) -> Values:
    """The blends along edges go to the nearest solid colour."""
    if len(solid) == len(used):
        return codes
    gaps = levels.channels(used)[:, None].astype(np.int32) - levels.channels(solid)
    return np.asarray(solid[(gaps**2).sum(axis=2).argmin(axis=1)][np.searchsorted(used, codes)])
