"""Drawing small pictures in a grid, and the colour bar for pictures of weights."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.inspection.layer_panels import StateColours
from shapebm.model import Model
from shapebm.pictures import tile_grid
from shapebm.weight_colours import weight_palette

TILE_INCHES = 0.62
_GAP = 0.06  # of a tile's side


def draw_tiles(axes: Axes, tiles: Labels, columns: int, rows: int = 0) -> None:
    """Draw `tiles`, [n, height, width, channels], from the top left, in at least `rows` rows."""
    axes.set_axis_off()
    if not len(tiles):
        return
    rows = max(rows, math.ceil(len(tiles) / columns))
    gap = math.ceil(_GAP * max(tiles.shape[1:3]))
    axes.imshow(tile_grid(tiles, rows, columns, gap, background=255))
    axes.set_anchor("N")


def shape_tiles(shapes: Labels, model: Model) -> Labels:
    """Convert `shapes`, [n, height, width], to RGBA pictures with a transparent background."""
    inks = [part.colour for part in model.parts] if len(model.parts) > 1 else [StateColours().on]
    palette: NDArray[np.float64] = np.array([(1, 1, 1, 0), *((*to_rgb(ink), 1) for ink in inks)])
    return np.asarray(np.rint(255 * palette[shapes]), np.uint8)


def add_weight_scale(axes: Axes | list[Axes], reach: float, label: str) -> None:
    """Add a colour bar under `axes`, from `-reach` to `reach`."""
    colours = ListedColormap(weight_palette()[:-1] / 255)
    figure = (axes[0] if isinstance(axes, list) else axes).figure
    bar = figure.colorbar(
        ScalarMappable(Normalize(-reach, reach), colours),
        ax=axes,
        location="bottom",
        shrink=0.5,
        aspect=25,
        fraction=0.04,
        pad=0.02,
        ticks=[-reach, 0, reach],
        format="{x:.2g}",
    )
    bar.set_label(label)
