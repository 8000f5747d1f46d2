"""The Guess view: the classes that a BBP-RBM gives the drawing, and the filters behind them."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QTreeWidgetItem

from shapebm import plots
from shapebm.inspection.units import FilterSet
from shapebm.masks.writers import Table
from shapebm_app.document.edits import drawing
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import FigureMaker, InspectorView
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.class_guess import ClassGuesser
from shapebm_app.ui.widgets.class_bars import ClassBars
from shapebm_app.ui.widgets.controls import ElidedLabel, hbox, wrapped_label
from shapebm_app.ui.widgets.tiles import ShapeTiles, WeightTiles

_CLASSES, _FILTERS, _SHAPE_WIDTH = 8, 8, 130
_NEEDS_BBP = "Only a BBP-RBM with classes can name a shape. Choose creatures-bbp as the subject."
_OF_STROKES = "It sees your strokes, with any outline filled."
_OF_SHAPE = "It sees the layer's shape. Draw with the on brush, and it names your strokes."


class NamingView(InspectorView):
    def __init__(self, inspection: InspectorModel, services: Services) -> None:
        toolbox = services.toolbox
        super().__init__(inspection, toolbox)
        self.guesser = ClassGuesser(services.editor, services.scheduler, self)
        self.seen, self.classes = ShapeTiles(toolbox, "What it sees"), ClassBars()
        self.remark = wrapped_label()
        self.titles = [ElidedLabel(Qt.AlignmentFlag.AlignLeft) for _ in range(2)]
        self.strips = [
            WeightTiles(toolbox, f"Filters {way}", can_choose=True) for way in ("for", "against")
        ]
        self._units: list[NDArray[np.intp]] = []
        self._explained: str | None = None  # the class that was last pointed at
        self._layer: FilterSet | None = None
        self._chances: dict[str, float] = {}
        self.seen.setFixedWidth(_SHAPE_WIDTH)
        self.classes.setMouseTracking(True)
        self.classes.setToolTip(
            "Point at a class to see why. A click completes the drawing as that class."
        )
        self.set_rows(
            self.remark,
            (hbox(self.seen, (self.classes, 1)), 3),
            self.titles[0],
            (self.strips[0], 2),
            self.titles[1],
            (self.strips[1], 2),
        )

        self.guesser.changed.connect(self._show_guess)
        self.classes.itemEntered.connect(self._explain)
        for signal in self.classes.itemClicked, self.classes.itemActivated:
            signal.connect(self._complete_as)
        for place, strip in enumerate(self.strips):
            strip.chosen.connect(
                lambda n, at=place: inspection.choose_unit(int(self._units[at][n]))
            )

    def refresh(self) -> None:
        self._layer = None
        self.guesser.use(self.subject.model if self.subject else None)
        self._show_guess()

    def figure(self) -> FigureMaker | None:
        subject, guess, layer = self.subject, self.guesser.guess, self._layer
        if not (subject and guess and layer):
            return None
        titles, chances = [title.text() for title in self.titles], self._chances
        reasons = dict(zip(titles, self._units, strict=True))
        return lambda: plots.guess_figure(subject, guess.shape, chances, reasons, layer)

    def table(self) -> Table | None:
        if not (guess := self.guesser.guess):
            return None
        return Table(guess.probabilities[:, None], ["probability"], {"class": guess.model.classes})

    def hideEvent(self, event: QHideEvent) -> None:
        self.guesser.use(None)

    def _show_guess(self) -> None:
        guess, can_name = self.guesser.guess, bool(self.subject and self.subject.model.classes)
        for widget in self.seen, self.classes, *self.titles, *self.strips:
            widget.setVisible(can_name)
        if not can_name:
            self.remark.setText(_NEEDS_BBP)
        elif guess and guess.is_of_strokes:
            self.remark.setText(_OF_STROKES)
        else:
            self.remark.setText(_OF_SHAPE)
        if guess:
            self._chances = chances = {
                guess.model.classes[n]: float(guess.probabilities[n])
                for n in guess.ranked(_CLASSES)
            }
            self.seen.show_shapes(guess.shape[None], guess.model)
            self.classes.show_columns({"Chance": chances})
            is_pointed_at = self._explained in chances and self.classes.underMouse()
            self._show_reasons(str(self._explained) if is_pointed_at else next(iter(chances)))

    def _explain(self, item: QTreeWidgetItem) -> None:
        self._explained = item.text(0)
        self._show_reasons(item.text(0))

    def _show_reasons(self, name: str) -> None:
        guess, subject = self.guesser.guess, self.subject
        if not (guess and subject):
            return
        row = guess.model.classes.index(name)
        support = guess.classifier.support(guess.shape, row)
        self._units = []
        for evidence in support, -support:  # for the class, and against it
            strongest = np.argsort(-evidence)[:_FILTERS]
            self._units.append(strongest[evidence[strongest] > 0])
        texts = (
            f"For {name}: active, and used more by it",
            f"Against {name}: active, and used more by its rivals",
        )
        self._layer = layer = subject.over_class(subject.layers[0], row)
        for strip, title, units, text in zip(
            self.strips, self.titles, self._units, texts, strict=True
        ):
            strip.show_pictures(layer.coloured(units))
            title.setText(text)

    def _complete_as(self, item: QTreeWidgetItem) -> None:
        editor = self.inspection.editor
        if self.inspection.is_editors_model:
            editor.apply(drawing.choose_class, item.text(0))
        else:
            editor.noticed.emit("Only the editor's own model completes the drawing.")
