"""Requests, which tools make to the model, and the proposals that answer them."""

from dataclasses import dataclass, field
from enum import Enum, auto

from shapebm.arrays import Floats
from shapebm.canvas.frame import Frame
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.patch import Patch
from shapebm.editing.raster import Raster
from shapebm.live.chains import DEFAULT_TEMPERATURE
from shapebm.rigging.figure import Figure
from shapebm.sketching.reading import NATURALNESS

PLAIN_PAINT, DEFAULT_REACH, WHOLE_SHAPE = 0.0, 0.3, 1.0
"""Values of the reach, which is a share of the longer side of the shape's box."""


class Start(Enum):
    """How much of the present shape is kept inside the region."""

    SHAPE = auto()  # it changes only as much as the evidence requires, as under a brush
    NOISE = auto()  # none: the region is drawn afresh, as by Shuffle or a repair
    DETAILS = auto()  # the machine's pixels stay, and only the detail is drawn again


@dataclass(frozen=True, eq=False)
class GridShape:
    """A shape on the model's grid."""

    planes: Floats  # each part's probability, [parts, height, width]
    frame: Frame


@dataclass(frozen=True)
class Request:
    """The present shape, the region that may change, and the evidence. Rasters cover the canvas.

    The region is `region` if that is given. Otherwise it is what lies within `reach` of the paint
    and the sticks that the shape does not yet obey, and of the bones that were deleted.
    """

    coverage: Raster  # of the present shape, from 0 to `FULL`
    paint: Raster  # all paint so far, in the codes of `canvas.frame`, on a background of `FREE`
    frame: Frame  # where the model's grid was last placed
    parts: Raster | None = None  # the present shape's labels, if it has the model's parts
    region: Raster | None = None
    reach: float = DEFAULT_REACH
    start: Start = Start.SHAPE
    frame_is_chosen: bool = False  # if not, the frame is fitted to the shape and the evidence
    keeps_size: bool = False  # whether a limb that is drawn afresh reaches as far as it did
    is_hidden: bool = False  # whether the region is an occluded part of a real object
    facing_is_chosen: bool = False  # if not, `frame.mirrored` is only a first guess
    figure: Figure = field(default_factory=Figure)
    earlier_figure: Figure | None = None  # the figure before the edit, if the sticks were edited
    sketch: Figure = field(default_factory=Figure)  # lines from which a whole new shape is read
    naturalness: float = NATURALNESS
    build: float = 0  # of the shape around the sticks, from -1 for slim to 1 for heavy
    clamp_only: bool = False  # whether sticks work as in the paper, with no learned field
    constraints: HiddenConstraints = field(default_factory=HiddenConstraints)
    temperature: float = DEFAULT_TEMPERATURE
    detail: bool = True  # whether the detail network draws the result, if the model has one
    seen: GridShape | None = None
    """The preview that was shown during the stroke, which the result should resemble.

    With `Start.DETAILS`, it is the shape to draw in detail, in place of the present one.
    """
    seed: int = 0

    @property
    def is_whole(self) -> bool:
        """Whether the whole shape may change."""
        return self.region is None and self.reach >= WHOLE_SHAPE

    @property
    def reads_sketch(self) -> bool:
        return bool(self.sketch) and self.is_whole and self.start is Start.NOISE


@dataclass(frozen=True, eq=False)
class Proposal:
    """One answer to a request."""

    patch: Patch | None  # None if the shape stays as it is
    frame: Frame  # where the model's grid was placed
    planes: Floats | None = None  # the machine's shape in that frame, [parts, height, width]
    figure: Figure | None = None  # the skeleton of a shape that was read from a sketch
