"""Figures of classes: which units they use, two of them compared, and a map of their shapes."""

import math

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from shapebm.inspection.class_colours import GROUP_COLOURS, USE_COLOURS, class_colour
from shapebm.inspection.inspected import InspectedModel
from shapebm.plots.tiles import TILE_INCHES, add_weight_scale, draw_tiles, shape_tiles

_ROW_INCHES = 0.2
_GROUP_COLUMNS, _GROUP_ROWS = 4, 6
_MAP_INCHES, _THUMBNAIL_POINTS, _THUMBNAIL_SPACING = 7, 28, 0.075
_LEGEND_ROWS = 34


def heat_map_figure(subject: InspectedModel) -> Figure:
    """A heat map of classes by units, ordered so that similar rows and columns are together."""
    sharing = subject.sharing
    assert sharing
    figure = Figure((10, max(_ROW_INCHES * len(sharing.names), 2.2) + 1))
    axes = figure.add_subplot(xlabel="Hidden units, grouped by the classes that use them")
    axes.set_title(f"{subject.model.card.name}: which class uses which unit")
    image = axes.imshow(
        sharing.values[np.ix_(sharing.class_order, sharing.unit_order)],
        cmap=LinearSegmentedColormap.from_list("use", USE_COLOURS),
        vmin=0,
        vmax=1,
        aspect="auto",
    )
    axes.set_yticks(range(len(sharing.names)), [sharing.names[n] for n in sharing.class_order])
    shrink = min(12 / len(sharing.names), 1)
    figure.colorbar(image, label=sharing.measure, shrink=shrink, pad=0.02)
    return figure


def two_classes_figure(subject: InspectedModel, first: int, second: int) -> Figure:
    """Compare two classes: a scatter plot of their use of each unit, and each group's filters.

    first, second: rows of `subject.sharing`.
    """
    sharing = subject.sharing
    assert sharing
    names, values = (sharing.names[first], sharing.names[second]), sharing.values[[first, second]]
    figure = Figure((4 + 3 * TILE_INCHES * _GROUP_COLUMNS, TILE_INCHES * _GROUP_ROWS + 1.3))
    figure.suptitle(f"{subject.model.card.name}: the units of two classes")
    dots, *grids = figure.subplots(1, 4, width_ratios=[3, 2, 2, 2], gridspec_kw={"wspace": 0.1})
    dots.scatter(*values, s=8, color="#c9ced6")
    labels = [f"{sharing.measure} for {name}" for name in names]
    dots.set(xlabel=labels[0], ylabel=labels[1], aspect=1, xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    titles = f"only {names[0]}", "shared", f"only {names[1]}"
    backdrop_classes = first, first, second
    for group, units in enumerate(sharing.compare(first, second)):
        dots.scatter(*values[:, units], s=8, color=GROUP_COLOURS[group])
        layer = subject.over_class(subject.layers[0], backdrop_classes[group])
        filters = subject.units.first_layer_filters(units)[: _GROUP_COLUMNS * _GROUP_ROWS]
        draw_tiles(grids[group], layer.coloured(filters), _GROUP_COLUMNS, _GROUP_ROWS)
        grids[group].set_title(f"{len(units):,} {titles[group]}", color=GROUP_COLOURS[group])
    add_weight_scale(grids, layer.reach, f"The clearest of each group. {layer.meaning}")
    return figure


def map_figure(subject: InspectedModel, only: int | None) -> Figure:
    """Plot the surveyed shapes by the top layer's first two principal components.

    only: the index of a class to highlight, or None.
    """
    survey, places = subject.survey, subject.places
    assert survey
    assert places is not None
    legend_columns = math.ceil(len(survey.class_names) / _LEGEND_ROWS)
    figure = Figure((_MAP_INCHES + 1.6 * legend_columns, _MAP_INCHES))
    axes = figure.add_subplot(
        xlabel="First principal component", ylabel="Second principal component"
    )
    axes.set(xlim=(-0.06, 1.06), ylim=(1.06, -0.06), xticks=[], yticks=[])
    axes.set_title(f"{subject.model.card.name}: shapes by their hidden activations")
    dots = [
        axes.scatter(
            places[survey.classes == number, 0],
            places[survey.classes == number, 1],
            s=14,
            color=class_colour(number),
            alpha=0.75 if only in (None, number) else 0.1,
        )
        for number in range(len(survey.class_names))
    ]
    for row in subject.spaced_examples(np.full(2, _THUMBNAIL_SPACING), only):
        tile = shape_tiles(survey.shapes[[row]], subject.model)[0]
        image = OffsetImage(tile, zoom=_THUMBNAIL_POINTS / max(tile.shape[:2]))
        axes.add_artist(AnnotationBbox(image, tuple(places[row]), frameon=False))
    if len(dots) > 1:
        figure.legend(
            dots, survey.class_names, loc="outside right center", ncols=legend_columns, fontsize=8
        )
    return figure
