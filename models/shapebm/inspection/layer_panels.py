"""A chain's layers as grids of coloured cells, for the window and for exported figures alike."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Labels
from shapebm.inspection.stepping import Moment
from shapebm.model import Model
from shapebm.sampling.evidence import LayerEvidence

NO_UNIT = -1


class StateColours(NamedTuple):
    """The colour of each state of a unit. The defaults are for white paper."""

    off: str = "#dfe2e7"
    on: str = "#232a35"
    selected: str = "#5b6573"
    clamped_on: str = "#d96c00"
    clamped_off: str = "#9fd2f5"
    turned_on: str = "#12b35a"
    turned_off: str = "#d6339c"

    @property
    def legend(self) -> dict[str, str]:
        return {
            "turned on": self.turned_on,
            "turned off": self.turned_off,
            "clamped on": self.clamped_on,
            "clamped off": self.clamped_off,
        }


class Panel(NamedTuple):
    title: str
    cells: NDArray[np.intp]  # the index of the unit in each cell, or NO_UNIT


def panels_of(model: Model) -> list[Panel]:
    """A panel for each layer: the pixels, h1, and any h2 or BBP-RBM's selection variables."""
    geometry = model.geometry
    pixels = Panel("Pixels v", np.arange(geometry.area).reshape(geometry.size))
    hidden = unit_layout(geometry.hidden_units, geometry.patch_rows, geometry.patch_columns)
    if model.priors:
        return [pixels, Panel("Active: f\u00b7h", hidden), Panel("Selected: f", hidden)]
    first = Panel("h\u00b9, by patch" if geometry.patches > 1 else "h\u00b9", hidden)
    if geometry.top_units:
        return [pixels, first, Panel("h\u00b2", unit_layout(geometry.top_units))]
    return [pixels, first]


def unit_layout(units: int, patch_rows: int = 1, patch_columns: int = 1) -> NDArray[np.intp]:
    """Lay units out as a grid of indices: a block for each patch, arranged as the patches are."""
    per_patch = units // (patch_rows * patch_columns)
    across = max(math.ceil(math.sqrt(per_patch)), 1)
    down = max(math.ceil(per_patch / across), 1)
    # Blocks are separated by one empty row or column.
    cells = np.full((patch_rows * (down + 1) - 1, patch_columns * (across + 1) - 1), NO_UNIT)
    patch, number = np.divmod(np.arange(units), max(per_patch, 1))
    rows = patch // patch_columns * (down + 1) + number // across
    columns = patch % patch_columns * (across + 1) + number % across
    cells[rows, columns] = np.arange(units)
    return cells


def unit_colours(
    model: Model, moment: Moment, colours: StateColours, shows_flips: bool = True
) -> list[NDArray[np.uint32]]:
    """For each of `panels_of`, the colour of each unit as ARGB."""
    part_inks = [part.colour for part in model.parts] if len(model.parts) > 1 else [colours.on]
    layers = zip(moment.state.layers, moment.before.layers, moment.evidence.layers, strict=True)
    panels = []
    for number, (states, before, evidence) in enumerate(layers):
        inks = [colours.off, *(part_inks if number == 0 else [colours.on])]
        is_on, shown = states.ravel() > 0, _argb(*inks)[states.ravel()]
        if shows_flips:
            has_flipped = (states != before).ravel()
            shown[has_flipped & is_on] = _argb(colours.turned_on)
            shown[has_flipped & ~is_on] = _argb(colours.turned_off)
        is_clamped = clamped_units(evidence, states).ravel()
        shown[is_clamped & is_on] = _argb(colours.clamped_on)
        shown[is_clamped & ~is_on] = _argb(colours.clamped_off)
        panels.append(shown)
    if moment.selected is not None:
        panels[2] = _argb(colours.off, colours.selected)[moment.selected.astype(np.intp)]
    return panels if len(panels[2]) else panels[:2]


def clamped_units(evidence: LayerEvidence, states: Labels) -> Flags:
    """Which units are clamped, or otherwise barred from some state. `states` gives the shape."""
    if evidence.allowed is None:
        return np.zeros(states.shape, bool)
    return np.asarray(~evidence.allowed.all(axis=1))


def _argb(*colours: str) -> NDArray[np.uint32]:
    return np.array([0xFF000000 | int(colour[1:], 16) for colour in colours], np.uint32)
