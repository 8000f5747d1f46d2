"""The view of Gibbs sampling itself: one chain's layers, side by side, a half-sweep at a time."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.completion.conditioning import StickPredictor, with_stick_field
from shapebm.inspection.stepping import MachineLayer, WatchedChain
from shapebm.inspection.units import colour_limit
from shapebm.live.snapshot import ChainSnapshot, resize_probabilities
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.masks.writers import Table
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence
from shapebm_app.document.edits import drawing
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.unit_panel import NO_UNIT, UnitPanel, unit_layout
from shapebm_app.ui.inspector.view import InspectorView, Plot
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    hbox,
    plain_label,
    slider,
    swatch,
    tool_button,
    vbox,
    wrapped_label,
)
from shapebm_app.ui.widgets.painting import weight_colours, weight_levels
from shapebm_app.ui.widgets.tiles import WeightTiles

TURNED_ON, TURNED_OFF = "#12b35a", "#d6339c"

_PAUSES_MS = (2000, 1000, 500, 250, 120, 60, 25)
_DRIVERS = 6
_HELP = "Point at a unit to see its filter, or at a pixel to see the units that drive it."
_NO_CHAIN = "Factor analysis has no Gibbs sampler to watch."
_NONE = np.zeros(0, np.intp)


class MachineView(InspectorView):
    """Its chain starts from the canvas after each edit, and then goes on at its own pace."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.chain: WatchedChain | None = None
        self.panels = [UnitPanel(toolbox, name) for name in ("Pixels", "First layer", "Top layer")]
        self.holds = [QCheckBox("Clamp") for _ in MachineLayer]
        self.titles = [ElidedLabel(Qt.AlignmentFlag.AlignHCenter) for _ in MachineLayer]
        self.play = tool_button("Play", "Sample slowly", checkable=True, flat=False)
        self.step = tool_button("Half-Sweep", "Draw h\u00b9, or else the other layers", flat=False)
        self.noise = tool_button("Noise", "Start again from random pixels", flat=False)
        self.adopt = tool_button("To Canvas", "Make this chain's shape the layer's", flat=False)
        self.speed, self.counter = (
            slider("Speed", 0, len(_PAUSES_MS) - 1),
            ElidedLabel(Qt.AlignmentFlag.AlignLeft),
        )
        self.reading, self.filters = (
            wrapped_label(),
            WeightTiles(toolbox, "Filters under the pointer"),
        )
        self.plot, self.trace = Plot("Energy"), pg.PlotCurveItem()
        self._body, self._cells = QWidget(), [unit_layout(0)] * 3
        self._pointed: tuple[MachineLayer, int] | None = None
        self._followed: int | None = None  # the number of the last request that it followed
        self._sticks: StickPredictor | None = None
        self._timer = QTimer(self)
        self._lay_out()

        self._timer.timeout.connect(self._advance)
        self.play.toggled.connect(self._pace)
        self.speed.valueChanged.connect(self._pace)
        self.step.clicked.connect(self._pause_and_step)
        self.noise.clicked.connect(self._from_noise)
        self.adopt.clicked.connect(self._to_canvas)
        for layer in MachineLayer:
            self.holds[layer].toggled.connect(self._hold)
            self.panels[layer].pointed.connect(partial(self._point, layer))
            self.panels[layer].chosen.connect(partial(self._choose, layer))
        inspection.live_changed.connect(self._follow_canvas)
        inspection.editor.sampling.update_arrived.connect(self._follow_soon)
        self._follow = QTimer(self, interval=100, singleShot=True)
        self._follow.timeout.connect(self._follow_canvas)

    def refresh(self) -> None:
        model = self.subject.model if self.subject else None
        if model is None or model.kind == FACTOR_ANALYSIS:
            self.chain = self._sticks = None
        elif not (self.chain and self.chain.model is model):
            geometry, self._pointed, self._followed = model.geometry, None, None
            self.chain = WatchedChain(model, np.random.default_rng(0))
            self._sticks = StickPredictor(model)
            hidden = unit_layout(geometry.hidden_units, geometry.patch_rows, geometry.patch_columns)
            third = hidden if model.priors else unit_layout(geometry.top_units)
            self._cells = [np.arange(geometry.area).reshape(geometry.size), hidden, third]
            self._name_layers(self.chain)
        self._body.setVisible(self.chain is not None)
        self.reading.setText(_NO_CHAIN if model else "")
        self.plot.set_theme(self.toolbox.theme)
        self.trace.setPen(self.toolbox.theme.text)
        self._follow_canvas()
        self._pace()
        self._show()

    def table(self) -> Table | None:
        if not (chain := self.chain):
            return None
        return Table(
            np.array(chain.energies, np.float32)[:, None],
            ["energy"],
            {"sweep": self._sweeps(chain).tolist()},
        )

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def _follow_soon(self) -> None:
        if self.isVisible() and not self._follow.isActive():
            self._follow.start()

    def _follow_canvas(self) -> None:
        """Take the drawing's evidence, and while the canvas answers an edit its state too."""
        chain, editor = self.chain, self.inspection.editor
        sampling, shown = editor.sampling, editor.sampling.chain
        if not (chain and shown and self._sticks and self.isVisible()):
            return
        if self._followed == sampling.newest_request and not editor.is_streaming:
            return
        is_first, self._followed = self._followed is None, sampling.newest_request
        chain.evidence, chain.temperature = Evidence(), editor.layer.temperature
        if self.inspection.is_of_the_editor and shown.fits(chain.model.geometry):
            evidence = sampling.conditioning.evidence
            logits = self._sticks.logits(sampling.conditioning)
            chain.evidence = evidence if logits is None else with_stick_field(evidence, logits[:1])
            state = shown.state
        else:
            pixels = likeliest(resize_probabilities(shown.probabilities, chain.model.geometry))
            state = ChainState(pixels, *ChainState.zeros(chain.model.geometry, 1).layers[1:])
        if is_first or not chain.held:
            chain.restart(state)
            self._show()

    def _pace(self) -> None:
        self._timer.stop()
        if self.chain and self.play.isChecked() and self.isVisible():
            self._timer.start(_PAUSES_MS[self.speed.value()])

    def _advance(self) -> None:
        if self.chain:
            self.chain.step()
            self._show()

    def _pause_and_step(self) -> None:
        self.play.setChecked(False)
        self._advance()

    def _from_noise(self) -> None:
        if self.chain:
            self.chain.restart_from_noise()
            self._show()

    def _to_canvas(self) -> None:
        editor = self.inspection.editor
        editor.finish()
        if (chain := self.chain) and (shown := editor.sampling.shape):
            snapshot = ChainSnapshot(chain.pixel_probabilities(), chain.state)
            # The chain's grid may face the other way from that of the layer's last edit.
            editor.apply(
                lambda document: drawing.show_chain(document.updated(frame=shown.frame), snapshot)
            )

    def _hold(self) -> None:
        if self.chain:
            self.chain.held = [layer for layer in MachineLayer if self.holds[layer].isChecked()]

    def _point(self, layer: MachineLayer, unit: int) -> None:
        pointed = None if unit == NO_UNIT else (self._meant(layer), unit)
        if pointed != self._pointed:
            self._pointed = pointed
            self._show()

    def _choose(self, layer: MachineLayer, unit: int) -> None:
        if self.chain and layer is not MachineLayer.PIXELS:
            self.inspection.choose_unit(_overall_number(self.chain, self._meant(layer), unit))

    def _meant(self, layer: MachineLayer) -> MachineLayer:
        """In a BBP-RBM, the third panel shows the switches of h1."""
        is_switch = layer is MachineLayer.TOP and self.chain and self.chain.model.priors
        return MachineLayer.HIDDEN if is_switch else layer

    def _show(self) -> None:
        if not ((chain := self.chain) and self.subject):
            return
        theme, states = self.toolbox.theme, [layer[0].ravel() for layer in chain.state.layers]
        flips = [each.ravel() for each in chain.flipped]
        if chain.selected is not None:
            states[2], flips[2] = (
                chain.selected.view(np.uint8),
                chain.selected != chain.selected_before,
            )
        parts = [part.colour for part in chain.model.parts]
        inks = [
            parts if len(parts) > 1 else [theme.ink],
            [theme.ink],
            [theme.quiet_text if chain.model.priors else theme.ink],
        ]
        colours = [
            _state_colours(*each, theme.desk) for each in zip(states, flips, inks, strict=True)
        ]
        marks = self._explain(chain, colours)
        for layer, panel in enumerate(self.panels):
            panel.show_units(self._cells[layer], colours[layer], marks[layer])
        self.trace.setData(self._sweeps(chain), np.array(chain.energies))
        self.adopt.setEnabled(
            self.inspection.is_of_the_editor and not self.inspection.editor.document.active_object
        )
        hidden, above = (
            "f and h" if chain.model.priors else "h\u00b9",
            chain.model.geometry.top_units,
        )
        others = "v and h\u00b2" if above else "v"
        drawn = f"{hidden} from {others}", f"{others} from {hidden}"
        flipped = sum(map(np.count_nonzero, chain.flipped))
        last = f"drew {drawn[chain.draws_hidden_next]}; {flipped:,} flipped"
        self.counter.setText(
            f"Sweep {chain.half_sweeps / 2:,.1f}: {last if chain.half_sweeps else 'the start'}"
        )

    def _explain(
        self, chain: WatchedChain, colours: list[NDArray[np.uint32]]
    ) -> list[NDArray[np.intp]]:
        """Tint `colours` by what the pointer is on, and return the units to mark in each panel."""
        subject, marks, geometry = self.subject, [_NONE] * 3, chain.model.geometry
        assert subject
        units, text, shown = subject.units, _HELP, _NONE
        if self._pointed and self._pointed[0] is MachineLayer.PIXELS:
            marks[0], (row, column) = (
                np.array([self._pointed[1]]),
                divmod(self._pointed[1], geometry.width),
            )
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
            shown = np.array([unit])
            picture = units.picture_on_grid(unit).ravel()
            colours[0] = _tinted(picture, units.locate(unit)[0].reach, _faded(colours[0]))
            marks[0], marks[layer] = np.flatnonzero(~np.isnan(picture)), np.array([number])
            is_on = chain.state.layers[layer][0, number]
            text = f"{subject.names[unit]} is {'on' if is_on else 'off'}"
            if chain.selected is not None:
                marks[2] = marks[1]
                text += f", and {'' if chain.selected[number] else 'not '}selected"
            text += ". It favours the shape where orange, and the ground where blue."
        pictures = np.reshape([units.picture_on_grid(int(n)) for n in shown], (-1, *geometry.size))
        self.filters.show_weights(
            pictures, units.locate(int(shown[0]))[0].reach if len(shown) else 1
        )
        self.reading.setText(text)
        return marks

    def _sweeps(self, chain: WatchedChain) -> NDArray[np.float64]:
        return np.arange(chain.half_sweeps + 1)[-len(chain.energies) :] / 2

    def _name_layers(self, chain: WatchedChain) -> None:
        geometry, is_bbp = chain.model.geometry, bool(chain.model.priors)
        first = (
            "h\u00b9, by patch"
            if geometry.patches > 1
            else "Active: f\u00b7h"
            if is_bbp
            else "h\u00b9"
        )
        for title, text in zip(
            self.titles, ("Pixels v", first, "Selected: f" if is_bbp else "h\u00b2"), strict=True
        ):
            title.setText(text)
        for hold in self.holds:
            hold.setChecked(False)
        for widget in self.titles[2], self.panels[2]:
            widget.setVisible(is_bbp or geometry.top_units > 0)
        self.holds[2].setVisible(geometry.top_units > 0)
        top_stretch = 2 if geometry.top_units else 0
        for column, stretch in enumerate((5, 5, 5 if is_bbp else top_stretch)):
            self._grid.setColumnStretch(column, stretch)

    def _lay_out(self) -> None:
        self.play.setChecked(True)
        self.speed.setValue(2)
        self.speed.setFixedWidth(70)
        self.speed.setToolTip("The speed of playing")
        self.plot.addItem(self.trace)
        self.plot.setLabels(left="Energy")
        self.plot.setLimits(xMin=0)
        self.plot.setMinimumHeight(50)
        self.reading.setFixedHeight(3 * self.fontMetrics().height())
        self._grid = QGridLayout()
        self._grid.setSpacing(2)
        for layer in MachineLayer:
            self.holds[layer].setToolTip("Hold this whole layer as it is, and sample the others")
            self._grid.addWidget(self.titles[layer], 0, layer)
            self._grid.addWidget(self.holds[layer], 1, layer, Qt.AlignmentFlag.AlignHCenter)
            self._grid.addWidget(self.panels[layer], 2, layer)
        self._grid.setRowStretch(2, 1)
        controls = hbox(self.play, self.speed, self.step, None, self.noise, self.adopt, spacing=4)
        key = (
            swatch(TURNED_ON),
            plain_label("on", True),
            swatch(TURNED_OFF),
            plain_label("off", True),
        )
        rows = controls, hbox((self.counter, 1), *key, spacing=4), (self._grid, 5), (self.plot, 2)
        self._body.setLayout(vbox(*rows, margins=(0, 0, 0, 0), spacing=4))
        self.set_rows((self._body, 7), self.reading, (self.filters, 1))


def _overall_number(chain: WatchedChain, layer: MachineLayer, unit: int) -> int:
    """The inspector numbers the units of the top layer after those of the first."""
    return unit + chain.model.geometry.hidden_units if layer is MachineLayer.TOP else unit


def _state_colours(states: Labels, flipped: Flags, inks: list[str], off: str) -> NDArray[np.uint32]:
    palette = np.array(
        [QColor(each).rgba() for each in (TURNED_OFF, TURNED_ON, off, *inks)], np.uint32
    )
    return palette[np.where(flipped, np.sign(states), 2 + states)]


def _faded(colours: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return colours & np.uint32(0x50FFFFFF)


def _tinted(weights: Floats, reach: float, elsewhere: NDArray[np.uint32]) -> NDArray[np.uint32]:
    tints = np.array(weight_colours(), np.uint32)[weight_levels(weights, reach)]
    return np.where(np.isnan(weights), elsewhere, tints)
