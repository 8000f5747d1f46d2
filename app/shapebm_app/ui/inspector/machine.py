"""The Machine view: one Gibbs chain's layers, side by side, a half-sweep at a time."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from shapebm import plots
from shapebm.arrays import Floats
from shapebm.inspection.layer_panels import NO_UNIT, panels_of, unit_colours
from shapebm.inspection.stepping import MachineLayer, WatchedChain
from shapebm.masks.writers import Table
from shapebm.weight_colours import colour_limit, weight_levels, weight_pictures
from shapebm_app.ui.inspector.conditionals import ConditionalsLabel
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.unit_panel import UnitPanel
from shapebm_app.ui.inspector.view import FigureMaker, InspectorView, Plot
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.conditioned_chain import ConditionedChain
from shapebm_app.ui.widgets.controls import (
    STRETCH,
    ElidedLabel,
    hbox,
    plain_label,
    swatch,
    vbox,
    wrapped_label,
)
from shapebm_app.ui.widgets.painting import state_colours, weight_colours
from shapebm_app.ui.widgets.tiles import WeightTiles

_DRIVERS = 6  # the number of units that are shown for a pixel
_HELP = "Point at a unit to see its filter, or at a pixel to see the units that drive it."
_OTHER_MODEL_NOTE = "This is not the editor's model, so the canvas does not show this chain."
_NO_CHAIN = "Factor analysis has no Gibbs sampler to watch."
_NONE = np.zeros(0, np.intp)


class MachineView(InspectorView):
    """Shows a chain of the `ChainPlayer`, whose controls are under the canvas."""

    def __init__(self, inspection: InspectorModel, services: Services) -> None:
        toolbox = services.toolbox
        super().__init__(inspection, toolbox)
        self.conditioned: ConditionedChain | None = None
        self.panels = [UnitPanel(toolbox, name) for name in ("Pixels", "First layer", "Top layer")]
        self.holds = [QCheckBox("Clamp") for _ in MachineLayer]
        self.titles = [ElidedLabel(Qt.AlignmentFlag.AlignHCenter) for _ in MachineLayer]
        self.counter, self.conditionals = plain_label(), ConditionalsLabel()
        self.reading = wrapped_label()
        self.filters = WeightTiles(toolbox, "Filters under the pointer")
        self.plot, self.trace = Plot("Energy"), pg.PlotCurveItem()
        self._player, self._body = services.chain_player, QWidget()
        self._swatches = {name: plain_label() for name in state_colours(toolbox.theme).legend}
        self._cells: list[NDArray[np.intp]] = []
        self._pointed: tuple[MachineLayer, int] | None = None
        self._lay_out()

        for layer in MachineLayer:
            self.holds[layer].clicked.connect(partial(self._hold, layer))
            self.panels[layer].pointed.connect(partial(self._point, layer))
            self.panels[layer].chosen.connect(partial(self._choose, layer))
        self._player.moved.connect(self._show)

    @property
    def chain(self) -> WatchedChain | None:
        return self.conditioned.chain if self.conditioned else None

    def refresh(self) -> None:
        theme = self.toolbox.theme
        self.plot.set_theme(theme)
        self.trace.setPen(theme.text)
        for name, colour in state_colours(theme).legend.items():
            swatch(colour, self._swatches[name])
        self._show()

    def figure(self) -> FigureMaker | None:
        if not self.chain:
            return None
        model, history = self.chain.model, list(self.chain.history)
        return lambda: plots.machine_figure(model, history)

    def table(self) -> Table | None:
        if not (chain := self.chain):
            return None
        energies = np.array([[moment.energy] for moment in chain.history], np.float32)
        return Table(energies, ["energy"], {"sweep": [moment.sweeps for moment in chain.history]})

    def hideEvent(self, event: QHideEvent) -> None:
        self.conditioned = self._player.chain_for(self, None)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._fit_to_font()
        super().changeEvent(event)

    def _hold(self, layer: MachineLayer, *_: object) -> None:
        if self.conditioned:
            self._player.hold(self.conditioned, layer, self.holds[layer].isChecked())

    def _point(self, layer: MachineLayer, unit: int) -> None:
        pointed = None if unit == NO_UNIT else (self._layer_of_panel(layer), unit)
        if pointed != self._pointed:
            self._pointed = pointed
            self._show()

    def _choose(self, layer: MachineLayer, unit: int) -> None:
        if self.chain and layer is not MachineLayer.PIXELS:
            self.inspection.choose_unit(
                _overall_number(self.chain, self._layer_of_panel(layer), unit)
            )

    def _layer_of_panel(self, layer: MachineLayer) -> MachineLayer:
        """The layer whose units a panel shows. A BBP-RBM's third panel shows h1's switches."""
        is_switch = layer is MachineLayer.TOP and self.chain and self.chain.model.priors
        return MachineLayer.HIDDEN if is_switch else layer

    def _show(self) -> None:
        model = self.subject.model if self.subject else None
        before = self.conditioned
        self.conditioned = conditioned = self._player.chain_for(self, model)
        self._body.setVisible(self.conditioned is not None)
        if not conditioned:
            self.reading.setText(_NO_CHAIN if model else "")
            return
        if conditioned is not before:
            self._name_layers(conditioned)
        chain, theme = conditioned.chain, self.toolbox.theme
        colours = unit_colours(conditioned.model, chain.now, state_colours(theme))
        marks = self._explain(chain, colours)
        for layer, cells in enumerate(self._cells):
            self.panels[layer].show_units(cells, colours[layer], marks[layer])
        for layer in MachineLayer:
            self.holds[layer].setChecked(layer in conditioned.held_layers)
        sweeps, energies = np.array([(each.sweeps, each.energy) for each in chain.history]).T
        self.trace.setData(sweeps, energies)
        self.conditionals.show_chain(chain, theme)
        pairs = zip(chain.now.state.layers, chain.now.before.layers, strict=True)
        flipped = sum(np.count_nonzero(now != earlier) for now, earlier in pairs)
        last = f"{flipped:,} flipped" if chain.sweeps else "the start"
        self.counter.setText(f"Sweep {chain.sweeps:,.1f}: {last}. Energy {chain.now.energy:,.1f}")

    def _explain(
        self, chain: WatchedChain, colours: list[NDArray[np.uint32]]
    ) -> list[NDArray[np.intp]]:
        """Tint `colours` for the unit under the pointer. Returns each panel's units to mark."""
        subject, marks, geometry = self.subject, [_NONE] * 3, chain.model.geometry
        assert subject
        units, shown = subject.units, _NONE
        text = _HELP if self.inspection.is_editors_model else _OTHER_MODEL_NOTE
        if self._pointed and self._pointed[0] is MachineLayer.PIXELS:
            marks[0] = np.array([self._pointed[1]])
            row, column = divmod(self._pointed[1], geometry.width)
            drive = chain.drive(row, column)
            colours[1] = _tinted(
                np.where(drive != 0, drive, np.nan), colour_limit(drive) / 2, _faded(colours[1])
            )
            shown = np.argsort(-np.abs(drive))[: min(_DRIVERS, np.count_nonzero(drive))]
            chance = 1 - chain.pixel_probabilities()[0, 0, row, column]
            text = (
                f"Pixel {column}, {row} is in the shape with chance {chance:.0%}. Active units add "
                f"{drive.clip(min=0).sum():.1f} for it (orange) and "
                f"{-drive.clip(max=0).sum():.1f} against (blue). The strongest:"
            )
        elif self._pointed:
            layer, number = self._pointed
            unit = _overall_number(chain, layer, number)
            shown, filters = np.array([unit]), units.locate(unit)[0]
            picture = units.picture_on_grid(unit).ravel()
            colours[0] = _tinted(picture, filters.reach, _faded(colours[0]))
            marks[0], marks[layer] = np.flatnonzero(~np.isnan(picture)), np.array([number])
            is_on = chain.now.state.layers[layer][0, number]
            text = f"{subject.names[unit]} is {'on' if is_on else 'off'}"
            if (selected := chain.now.selected) is not None:
                marks[2] = marks[1]
                text += f", and {'' if selected[number] else 'not '}selected"
            text += ". It favours the shape where orange, and the background where blue."
            if layer is MachineLayer.TOP:
                text += f" {filters.meaning}."
        pictures = np.reshape([units.picture_on_grid(int(n)) for n in shown], (-1, *geometry.size))
        reach = units.locate(int(shown[0]))[0].reach if len(shown) else 1
        self.filters.show_pictures(weight_pictures(pictures, reach, 1 - chain.model.mean_shape[0]))
        self.reading.setText(text)
        return marks

    def _name_layers(self, conditioned: ConditionedChain) -> None:
        panels, top_units = panels_of(conditioned.model), conditioned.model.geometry.top_units
        self._cells, self._pointed = [panel.cells for panel in panels], None
        for title, panel in zip(self.titles, panels, strict=False):
            title.setText(panel.title)
        for widget in self.titles[2], self.panels[2]:
            widget.setVisible(len(panels) > 2)
        self.holds[2].setVisible(top_units > 0)
        if top_units:
            third = 2
        elif conditioned.model.priors:
            third = 5  # the switches of h1
        else:
            third = 0
        for column, stretch in enumerate((5, 5, third)):
            self._grid.setColumnStretch(column, stretch)

    def _fit_to_font(self) -> None:
        self.reading.setFixedHeight(2 * self.fontMetrics().lineSpacing())
        self.plot.set_font(self.font(), left="Energy", bottom="Sweep")

    def _lay_out(self) -> None:
        self.plot.addItem(self.trace)
        # A new chain has one energy, for which the ticks would otherwise be crowded decimals.
        self.plot.setLimits(xMin=0, minYRange=100)
        self.plot.getAxis("left").setStyle(maxTextLevel=0)
        self.plot.getAxis("left").setTickDensity(0.5)
        # or the last tick labels are cut off
        self.plot.getPlotItem().setContentsMargins(0, 10, 10, 0)
        self.plot.setMinimumHeight(50)
        self._fit_to_font()
        self._grid = QGridLayout()
        self._grid.setSpacing(2)
        for layer in MachineLayer:
            self.holds[layer].setToolTip("Hold this whole layer as it is, and sample the others")
            self._grid.addWidget(self.titles[layer], 0, layer)
            self._grid.addWidget(self.holds[layer], 1, layer, Qt.AlignmentFlag.AlignHCenter)
            self._grid.addWidget(self.panels[layer], 2, layer)
        self._grid.setRowStretch(2, 1)
        legend = hbox(STRETCH, spacing=4)
        for name, square in self._swatches.items():
            legend.addWidget(square)
            legend.addWidget(plain_label(f"{name} ", quiet=True))
        legend.addStretch()
        rows = self.counter, self.conditionals, (self._grid, 5), legend, (self.plot, 2)
        self._body.setLayout(vbox(*rows, margins=(0, 0, 0, 0), spacing=4))
        self.set_rows((self._body, 9), self.reading, (self.filters, 1))


def _overall_number(chain: WatchedChain, layer: MachineLayer, unit: int) -> int:
    """A unit's index among all hidden units. The top layer's follow the first layer's."""
    return unit + chain.model.geometry.hidden_units if layer is MachineLayer.TOP else unit


def _faded(colours: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return colours & np.uint32(0x50FFFFFF)  # lowers the alpha of ARGB colours


def _tinted(weights: Floats, reach: float, elsewhere: NDArray[np.uint32]) -> NDArray[np.uint32]:
    tints = np.array(weight_colours(), np.uint32)[weight_levels(weights, reach)]
    return np.where(np.isnan(weights), elsewhere, tints)
