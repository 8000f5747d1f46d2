"""Figures of a Gibbs chain: its layers and energy, a strip of its sweeps, and a GIF."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Labels
from shapebm.inspection.layer_panels import (
    Panel,
    StateColours,
    clamped_units,
    panels_of,
    unit_colours,
)
from shapebm.inspection.stepping import Moment
from shapebm.model import Model
from shapebm.plots.files import figure_style
from shapebm.progress import Progress, no_progress

_COLOURS = StateColours()
_STRIP_COLUMNS, _STRIP_INCHES = 8, 1.3
_MAX_FRAMES, _GIF_DOTS_PER_INCH = 120, 110
# Durations, in milliseconds.
_GIF_MILLISECONDS, _SHORTEST_FRAME, _LONGEST_FRAME, _LAST_FRAME = 12_000, 100, 500, 2000


class _MachineFigure:
    """A figure of a chain's layers side by side, above a plot of its energy."""

    def __init__(self, model: Model, history: Sequence[Moment]) -> None:
        self._model, self._history, self._panels = model, history, panels_of(model)
        self.figure = Figure((9, 5.2))
        widths = [1.0] * len(self._panels)
        if model.geometry.top_units:
            widths[-1] = 0.45  # h2 is a small layer
        grid = self.figure.add_gridspec(2, len(widths), width_ratios=widths, height_ratios=[5, 2])
        self._images: list[AxesImage] = []
        for column, panel in enumerate(self._panels):
            axes = self.figure.add_subplot(grid[0, column], title=panel.title)
            self._images.append(axes.imshow(np.zeros((*panel.cells.shape, 4))))
            axes.set_axis_off()
        axes = self.figure.add_subplot(grid[1, :], xlabel="Sweep", ylabel="Energy")
        (self._trace,) = axes.plot(
            [moment.sweeps for moment in history],
            [moment.energy for moment in history],
            color=_COLOURS.on,
            linewidth=1,
            marker="o",
            markersize=4,
            markevery=[-1],
        )
        axes.set_xlim(history[0].sweeps, max(history[-1].sweeps, history[0].sweeps + 1))
        self._trace.set_clip_on(False)
        _add_legend(self.figure, history, shows_flips=True)
        self.show(len(history) - 1)

    def show(self, index: int) -> None:
        """Show the moment with this index in the history."""
        moment, so_far = self._history[index], self._history[: index + 1]
        colours = unit_colours(self._model, moment, _COLOURS)
        for image, panel, panel_colours in zip(self._images, self._panels, colours, strict=True):
            image.set_data(_panel_picture(panel, panel_colours))
        self._trace.set_data([each.sweeps for each in so_far], [each.energy for each in so_far])
        self.figure.suptitle(f"{self._model.card.name}: sweep {moment.sweeps:,.1f}")


def machine_figure(model: Model, history: Sequence[Moment]) -> Figure:
    """The layers at the last moment of `history`, above a plot of the energy."""
    return _MachineFigure(model, history).figure


def strip_figure(model: Model, history: Sequence[Moment]) -> Figure:
    """The layers at a few sweeps, a column for each. Early sweeps, which differ most, get more."""
    whole_sweeps = [moment for moment in history if moment.sweeps.is_integer()] or list(history)
    moments = [whole_sweeps[index] for index in _strip_indices(len(whole_sweeps))]
    panels = panels_of(model)
    figure = Figure((_STRIP_INCHES * len(moments) + 0.4, _STRIP_INCHES * len(panels) + 0.9))
    grid = figure.subplots(len(panels), len(moments), squeeze=False)
    for column, moment in enumerate(moments):
        colours = unit_colours(model, moment, _COLOURS, shows_flips=False)
        for axes, panel, panel_colours in zip(grid[:, column], panels, colours, strict=True):
            axes.imshow(_panel_picture(panel, panel_colours))
            _hide_frame(axes)
            axes.set_ylabel(panel.title if column == 0 else "")
        grid[0, column].set_title(f"Sweep {moment.sweeps:,g}\nE = {moment.energy:,.0f}")
    figure.suptitle(model.card.name)
    _add_legend(figure, moments, shows_flips=False)
    return figure


def chain_gif(model: Model, history: Sequence[Moment], progress: Progress = no_progress) -> bytes:
    """An animated GIF of `machine_figure`. A long history is subsampled evenly."""
    indices = np.unique(np.linspace(0, len(history) - 1, _MAX_FRAMES).round().astype(int))
    frames = []
    with figure_style():
        machine = _MachineFigure(model, history)
        machine.figure.set_dpi(_GIF_DOTS_PER_INCH)
        canvas = FigureCanvasAgg(machine.figure)
        machine.figure.draw_without_rendering()
        machine.figure.set_layout_engine("none")  # so that nothing moves between frames
        for index in indices.tolist():
            machine.show(index)
            canvas.draw()  # type: ignore[no-untyped-call]
            pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
            frames.append(Image.fromarray(pixels[..., :3]).quantize())
            progress(len(frames), len(indices))
    duration = min(max(_GIF_MILLISECONDS // len(frames), _SHORTEST_FRAME), _LONGEST_FRAME)
    durations = [duration] * (len(frames) - 1) + [_LAST_FRAME]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def _strip_indices(count: int) -> list[int]:
    """Up to `_STRIP_COLUMNS` indices from 0 to `count - 1`, with growing gaps between them."""
    if count <= _STRIP_COLUMNS:
        return list(range(count))
    indices = [0]
    for wanted in np.geomspace(1, count - 1, _STRIP_COLUMNS - 1):
        indices.append(max(round(wanted), indices[-1] + 1))
    return indices


def _panel_picture(panel: Panel, colours: NDArray[np.uint32]) -> Labels:
    """A panel as an RGBA picture, which is transparent where a cell has no unit."""
    # `NO_UNIT` is -1, and so selects the transparent colour that is appended.
    argb = np.append(colours, np.uint32(0))[panel.cells]
    return np.stack([argb >> shift & 0xFF for shift in (16, 8, 0, 24)], axis=-1).astype(np.uint8)


def _add_legend(figure: Figure, moments: Sequence[Moment], shows_flips: bool) -> None:
    has_clamps = any(
        clamped_units(evidence, states).any()
        for moment in moments
        for evidence, states in zip(moment.evidence.layers, moment.state.layers, strict=True)
    )
    entries = {"on": _COLOURS.on, "off": _COLOURS.off}
    for name, colour in _COLOURS.legend.items():
        is_shown = has_clamps if name.startswith("clamped") else shows_flips
        if is_shown:
            entries[name] = colour
    patches = [Patch(color=colour, label=name) for name, colour in entries.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), handlelength=1)


def _hide_frame(axes: Axes) -> None:
    axes.set(xticks=[], yticks=[], frame_on=False)
