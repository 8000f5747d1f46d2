"""Figures of hidden units: a layer's filters, one unit, and the filters that decide a class."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.inspection.inspected import InspectedModel
from shapebm.inspection.units import FilterSet
from shapebm.plots.tiles import TILE_INCHES, add_weight_scale, draw_tiles, shape_tiles

_BAR_COLOUR = "#5b6573"
_MIN_COLUMNS, _MAX_INCHES = 8, 14
_EXAMPLES, _MAX_BARS, _BINS = 10, 10, 25


def filters_figure(subject: InspectedModel, layer: FilterSet, order: NDArray[np.intp]) -> Figure:
    """A grid of the filters of `layer` whose indices are in `order`."""
    columns = max(math.ceil(math.sqrt(1.5 * len(order))), _MIN_COLUMNS)
    rows, (height, width) = math.ceil(len(order) / columns), layer.pictures.shape[1:]
    inches = min(TILE_INCHES * columns, _MAX_INCHES)
    figure = Figure((inches, inches * rows * height / (columns * width) + 1.3))
    axes = figure.add_subplot()
    draw_tiles(axes, layer.coloured(order), columns)
    counted = f"{len(order):,} of {len(layer.units):,}"
    axes.set_title(f"{subject.model.card.name}. {layer.title}: {counted}")
    add_weight_scale(axes, layer.reach, layer.meaning)
    return figure


def unit_figure(subject: InspectedModel, unit: int) -> Figure:
    """A unit's filter, the shapes that activate it most, histograms, and its use by each class."""
    layer, number, _ = subject.units.locate(unit)
    by_class, survey = subject.use_by_class(unit), subject.survey
    figure = Figure((10, 5))
    figure.suptitle(f"{subject.model.card.name}: unit {subject.names[unit]}")
    widths = [3, 2, 2, 2] if by_class else [3, 2, 2]
    grid = figure.add_gridspec(2, len(widths), width_ratios=widths)
    axes = figure.add_subplot(grid[:, 0])
    draw_tiles(axes, layer.coloured(np.array([number])), 1)
    axes.set_anchor("C")
    add_weight_scale(axes, layer.reach, layer.meaning.replace(", ", ",\n"))
    axes = figure.add_subplot(grid[1, 1], xlabel="Weight", ylabel="Count")
    axes.hist(layer.weights[number], _BINS, color=_BAR_COLOUR, log=True)
    _label_plainly(axes)
    if survey:
        axes = figure.add_subplot(grid[0, 1:3], title="The shapes that turn it on most")
        examples = survey.shapes[survey.strongest_examples(unit, _EXAMPLES)]
        draw_tiles(axes, shape_tiles(examples, subject.model), _EXAMPLES // 2)
        axes = figure.add_subplot(grid[1, 2], xlabel="Activation", ylabel="Shapes")
        axes.hist(survey.activations[:, unit], _BINS, range=(0, 1), color=_BAR_COLOUR)
    if by_class:
        measure, values = next(iter(by_class.items()))
        _draw_bars(figure.add_subplot(grid[:, 3], xlabel=measure), values)
    return figure


def guess_figure(
    subject: InspectedModel,
    shape: Labels,
    chances: Mapping[str, float],
    reasons: Mapping[str, NDArray[np.intp]],
    layer: FilterSet,
) -> Figure:
    """A `shape`, its likeliest classes, and a row of filters for each entry of `reasons`.

    chances: each class's probability. reasons: the indices of filters in `layer`, by title.
    """
    figure = Figure((8, 3.6 + 1.3 * len(reasons)))
    grid = figure.add_gridspec(1 + len(reasons), 2, height_ratios=[2.4] + [1] * len(reasons))
    seen = figure.add_subplot(grid[0, 0], title=f"What {subject.model.card.name} sees")
    draw_tiles(seen, shape_tiles(shape[None], subject.model), 1)
    _draw_bars(figure.add_subplot(grid[0, 1], xlabel="Chance"), chances)
    strips = []
    for row, (title, units) in enumerate(reasons.items(), start=1):
        strips.append(figure.add_subplot(grid[row, :], title=title))
        draw_tiles(strips[-1], layer.coloured(units), _MIN_COLUMNS)
    add_weight_scale(strips, layer.reach, layer.meaning)
    return figure


def _draw_bars(axes: Axes, values: Mapping[str, float]) -> None:
    """A bar chart of the largest `values`, which are from 0 to 1."""
    names = sorted(values, key=values.__getitem__, reverse=True)[:_MAX_BARS]
    bars = axes.barh(range(len(names)), [values[name] for name in names], color=_BAR_COLOUR)
    axes.set_yticks(range(len(names)), names)
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.set_xlim(0, 1)
    axes.invert_yaxis()


def _label_plainly(axes: Axes) -> None:
    """Label a logarithmic y axis with plain numbers, since mathematical text is switched off."""
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
