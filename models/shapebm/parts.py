"""The parts of a shape. Part n has label n. Label 0 is the background, which is not a part."""

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shapebm.errors import ShapeBMError

MAX_PARTS = 32

# Paul Tol's "bright" scheme, which stays distinct under the common kinds of colour blindness.
_FIRST_COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#999999")


@dataclass(frozen=True)
class Part:
    name: str
    colour: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch("#[0-9a-fA-F]{6}", str(self.colour))):
            raise ShapeBMError(f"a part needs a name and a #rrggbb colour, not {self.colour!r}")

    @property
    def rgb(self) -> bytes:
        return bytes.fromhex(self.colour[1:])


ONE_PART = (Part("shape", "#000000"),)


def named_parts(names: Iterable[str]) -> tuple[Part, ...]:
    """Parts with these names and default colours. Fewer than two names give `ONE_PART`."""
    parts = tuple(Part(name, _default_colour(number)) for number, name in enumerate(names, start=1))
    if len(parts) > MAX_PARTS:
        raise ShapeBMError(f"a model can have up to {MAX_PARTS} parts, not {len(parts)}")
    return parts if len(parts) > 1 else ONE_PART


def numbered_parts(count: int) -> tuple[Part, ...]:
    """Parts named "part 1", "part 2" and so on. A count below two gives `ONE_PART`."""
    if count < 2:
        return ONE_PART
    return tuple(Part(f"part {number}", _default_colour(number)) for number in range(1, count + 1))


def parts_or_numbered(parts: Sequence[Part], count: int) -> tuple[Part, ...]:
    """Return `parts` if there are exactly `count` of them, and numbered parts otherwise."""
    return tuple(parts) if len(parts) == count else numbered_parts(count)


def recolour_parts(parts: Sequence[Part], colours: Mapping[str, str]) -> tuple[Part, ...]:
    """Return `parts` with new colours. `colours` maps a part's name to "#rrggbb"."""
    names = [part.name for part in parts]
    if unknown := [name for name in colours if name not in names]:
        raise ShapeBMError(f"there is no part {unknown[0]!r}; the parts are: {', '.join(names)}")
    return tuple(Part(part.name, colours.get(part.name, part.colour)) for part in parts)


def _default_colour(number: int) -> str:
    if number <= len(_FIRST_COLOURS):
        return _FIRST_COLOURS[number - 1]
    hue = 0.382 * number  # steps of the golden angle keep successive hues far apart
    channels = colorsys.hsv_to_rgb(hue, 0.65, 0.95)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def palette_of(parts: Sequence[Part], background: bytes = bytes(3)) -> bytes:
    """The red, green and blue bytes of each label, the background first."""
    return background + b"".join(part.rgb for part in parts)
