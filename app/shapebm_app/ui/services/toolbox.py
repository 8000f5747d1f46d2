"""The current tool, brush size, reach, view and workspace."""

import re
from bisect import bisect
from enum import Enum, auto

from PySide6.QtCore import QObject, Signal

from shapebm.editing.request import DEFAULT_REACH, PLAIN_PAINT, WHOLE_SHAPE
from shapebm.parts import ONE_PART, Part
from shapebm_app.document.document import Document
from shapebm_app.document.edits.arranging import OBJECT_COLOURS
from shapebm_app.document.layers.layer import Layer
from shapebm_app.ui.services.settings import Settings
from shapebm_app.ui.services.theme import LIGHT, Theme


class Tool(Enum):
    """The canvas tools. `canvas.tool_table` describes each."""

    OBJECT_BOX = auto()
    ON_BRUSH = auto()
    OFF_BRUSH = auto()
    FREE_BRUSH = auto()
    FREE_RECTANGLE = auto()
    COVER = auto()
    STICKS = auto()
    POSE = auto()
    RIG = auto()
    MOVE = auto()
    FRAME = auto()
    LASSO = auto()
    POLYGON = auto()
    PUSH = auto()
    INK_PEN = auto()
    INK_ERASER = auto()
    SMOOTH = auto()


BRUSH_SIZES = (1, 2, 4, 6, 9, 12, 16, 21, 27, 34, 44, 56, 72, 92, 120, 156, 200, 260, 340, 440)
"""Diameters in canvas pixels."""

_DEFAULT_SIZES = {Tool.ON_BRUSH: 44, Tool.INK_PEN: 12, Tool.SMOOTH: 56, Tool.PUSH: 120}
_DEFAULT_REACHES = {
    "drawing": DEFAULT_REACH,
    "inspecting": WHOLE_SHAPE,  # as in the paper
    "photo": DEFAULT_REACH,
    "mask": PLAIN_PAINT,  # there is no photo to guide the model, which may not know the class
}
_SWAPS = {
    Tool.ON_BRUSH: Tool.OFF_BRUSH,
    Tool.INK_PEN: Tool.INK_ERASER,
    Tool.INK_ERASER: Tool.INK_PEN,
}
_PHOTO_SIZES = {Tool.OBJECT_BOX: 0.012, Tool.COVER: 0.06}
"""Brush diameters as fractions of a photo's longer side. OBJECT_BOX stands for other brushes."""


class CanvasView(Enum):
    """A way to show the shape. Each value is a title and a description."""

    SHAPE = "Shape", "The stored shape, as it is exported"
    RAW = "Raw Sample", "The pixels that the chain drew in its last sweep"
    PROBABILITY = "Probability", "p(v | h¹) of the chain"
    UNCERTAINTY = (
        "Uncertainty",
        "Entropy of each pixel over {chains} chains: dark is 0, yellow is 1 bit",
    )
    GRID = "Pixel Grid", "The model's own pixels; brushes paint them whole"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


class Workspace(Enum):
    """A kind of work, with its own tools. Each value is a title and a description."""

    DRAW = "Draw", "Paint, pose and animate silhouettes"
    ANNOTATE = "Annotate", "Make masks from photos, and repair and review masks"
    TRAIN = "Train", "Teach a model your own shapes"
    INSPECT = "Inspect", "Watch the machine sample, and see what it has learned"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


class Toolbox(QObject):
    changed = Signal()
    workspace_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tool = Tool.STICKS
        self._size_steps = {tool: BRUSH_SIZES.index(size) for tool, size in _DEFAULT_SIZES.items()}
        self._photo_side = 0
        self._reaches = dict(_DEFAULT_REACHES)
        self._is_on_mask = False
        self.keeps_lengths = True  # whether bones keep their lengths when a joint is dragged
        self.tapers = True  # whether ink strokes end in points
        self.parts: tuple[Part, ...] = ONE_PART
        self.part = 0  # the part that the on brush paints, from 1; 0 lets the model choose
        self.view = CanvasView.SHAPE
        self.show_paint = self.show_photo = True
        self.show_changes = self.show_original = False  # of a mask
        self.show_masks = self.overlay_outline = True
        self.overlay_colour, self.overlay_opacity = OBJECT_COLOURS[0], 0.4  # over a photo
        self.class_colours: dict[str, str] = {}
        self.theme = LIGHT
        self.workspace = Workspace.DRAW
        self.canvas_workspace = Workspace.DRAW
        """Draw or Annotate, whichever was used last. Closing a panel returns to it."""

    @property
    def size_step(self) -> int:
        """The brush's index in `BRUSH_SIZES`. Paint, ink, smoothing and pushing each have one."""
        return self._size_steps[self._sized_tool]

    @property
    def _sized_tool(self) -> Tool:
        """The key in `_size_steps` of the size that the current tool uses."""
        if self.tool in (Tool.SMOOTH, Tool.PUSH):
            return self.tool
        if self._photo_side:
            return Tool.COVER if self.tool is Tool.COVER else Tool.OBJECT_BOX
        return Tool.INK_PEN if self.tool in (Tool.INK_PEN, Tool.INK_ERASER) else Tool.ON_BRUSH

    @property
    def diameter(self) -> int:
        return BRUSH_SIZES[self.size_step]

    @property
    def reach(self) -> float:
        """How far an edit may change the shape. Each kind of work has its own reach."""
        return self._reaches[self._kind_of_work]

    @property
    def _kind_of_work(self) -> str:
        if self._is_on_mask:
            return "photo" if self._photo_side else "mask"
        return "inspecting" if self.workspace is Workspace.INSPECT else "drawing"

    def save_to(self, settings: Settings) -> None:
        settings.tool = self.tool.name
        sizes = [BRUSH_SIZES[self._size_steps[tool]] for tool in _DEFAULT_SIZES]
        settings.brush_sizes = ",".join(str(size) for size in sizes)
        settings.overlay_colour = self.overlay_colour
        settings.overlay_outline = self.overlay_outline
        settings.overlay_opacity = round(100 * self.overlay_opacity)

    def restore_from(self, settings: Settings) -> None:
        self.tool = Tool.__members__.get(settings.tool, self.tool)
        known = [str(size) for size in BRUSH_SIZES]
        for tool, size in zip(_DEFAULT_SIZES, settings.brush_sizes.split(","), strict=False):
            if size in known:
                self._size_steps[tool] = known.index(size)
        if re.fullmatch("#[0-9a-f]{6}", settings.overlay_colour):
            self.overlay_colour = settings.overlay_colour
        self.overlay_opacity = min(max(settings.overlay_opacity, 0), 100) / 100
        self.overlay_outline = settings.overlay_outline

    def colour_of(self, layer: Layer, document: Document) -> str:
        is_object = layer in document.objects
        is_overlay = is_object and document.photo and self.show_photo
        if is_object and (is_overlay or layer.colour) and layer.name in self.class_colours:
            return self.class_colours[layer.name]
        return layer.colour or (self.overlay_colour if is_overlay else self.theme.ink)

    def set_class_colours(self, colours: dict[str, str]) -> None:
        if colours != self.class_colours:
            self.class_colours = colours
            self.changed.emit()

    def set_workspace(self, workspace: Workspace) -> None:
        if workspace in (Workspace.DRAW, Workspace.ANNOTATE):
            self.canvas_workspace = workspace
        if workspace is not self.workspace:
            # Inspect shows the chain. In Annotate the number keys choose classes, not views.
            if workspace is Workspace.INSPECT:
                self.view = CanvasView.RAW
            elif workspace is Workspace.ANNOTATE or self.workspace is Workspace.INSPECT:
                self.view = CanvasView.SHAPE
            self.workspace = workspace
            self.workspace_changed.emit()
            self.changed.emit()

    def set_overlay(self, colour: str, opacity: float, has_outline: bool) -> None:
        self.overlay_colour = colour
        self.overlay_opacity = opacity
        self.overlay_outline = has_outline
        self.changed.emit()

    def adapt_to(self, document: Document) -> None:
        """Set the parts, the reach and the brush sizes for the active layer."""
        self.set_parts(document.layer.parts)
        is_on_mask = document.active_object is not None
        side = max(document.layer.canvas) if document.has_photo_of_objects else 0
        if (side, is_on_mask) != (self._photo_side, self._is_on_mask):
            if side:
                for tool, share in _PHOTO_SIZES.items():
                    step = bisect(BRUSH_SIZES, share * side)
                    self._size_steps[tool] = min(step, len(BRUSH_SIZES) - 1)
            self._photo_side, self._is_on_mask = side, is_on_mask
            self.changed.emit()

    def set_show_masks(self, show: bool) -> None:
        self.show_masks = show
        self.changed.emit()

    def set_keeps_lengths(self, keeps: bool) -> None:
        self.keeps_lengths = keeps

    def set_tool(self, tool: Tool) -> None:
        self.tool = tool
        self.changed.emit()

    def set_parts(self, parts: tuple[Part, ...]) -> None:
        if parts != self.parts:
            self.parts, self.part = parts, 0
            self.changed.emit()

    def choose_part(self, part: int) -> None:
        """Select the on brush for `part`. Numbers wrap round, so that a key can cycle them."""
        if len(self.parts) > 1:
            self.part = part % (len(self.parts) + 1)
            self.set_tool(Tool.ON_BRUSH)

    def swap_brushes(self) -> None:
        self.set_tool(_SWAPS.get(self.tool, Tool.ON_BRUSH))

    def set_reach(self, reach: float) -> None:
        self._reaches[self._kind_of_work] = min(max(round(reach, 2), PLAIN_PAINT), WHOLE_SHAPE)
        self.changed.emit()

    def set_tapers(self, tapers: bool) -> None:
        self.tapers = tapers

    def set_size_step(self, step: int) -> None:
        self._size_steps[self._sized_tool] = min(max(step, 0), len(BRUSH_SIZES) - 1)
        self.changed.emit()

    def set_view(self, view: CanvasView) -> None:
        self.view = view
        self.changed.emit()

    def set_show_paint(self, show: bool) -> None:
        self.show_paint = show
        self.changed.emit()

    def set_show_photo(self, show: bool) -> None:
        self.show_photo = show
        self.changed.emit()

    def set_show_changes(self, show: bool) -> None:
        self.show_changes = show
        self.changed.emit()

    def set_show_original(self, show: bool) -> None:
        if show != self.show_original:
            self.show_original = show
            self.changed.emit()

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.changed.emit()
