"""Choosing among the bundled and the trained models."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import KINDS, SHAPE_BM
from shapebm.model import Model
from shapebm.storage.model_file import SUFFIX, save_model
from shapebm_app.library import LibraryEntry, library_entries
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer, Dialogs
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.widgets.controls import hbox, sentence, vbox
from shapebm_app.ui.widgets.painting import draw_shape
from shapebm_app.ui.widgets.tiles import centred_in

_THUMBNAIL = QSize(132, 100)
_LAYERS = 5


class ModelLibrary(QDialog):
    def __init__(
        self, models: list[LibraryEntry], theme: Theme, dialogs: Dialogs, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model Library")
        self._models, self._dialogs = models, dialogs
        self.list, self.card = QListWidget(), QPlainTextEdit(readOnly=True)
        for each in models:
            picture = _thumbnail(each.model, theme, self.devicePixelRatio())
            self.list.addItem(QListWidgetItem(picture, each.name))
        role, buttons = (
            QDialogButtonBox.ButtonRole,
            QDialogButtonBox(QDialogButtonBox.StandardButton.Close),
        )
        self.use = buttons.addButton("&Use in Editor", role.AcceptRole)
        self.copy = buttons.addButton("&Save a Copy\u2026", role.ActionRole)
        self.delete = buttons.addButton("&Delete\u2026", role.ActionRole)
        self._lay_out(buttons)

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.copy.clicked.connect(lambda: dialogs.attempt(self._save_copy))
        self.delete.clicked.connect(lambda: dialogs.attempt(self._delete))
        self.list.itemDoubleClicked.connect(self.use.click)
        self.list.currentRowChanged.connect(self._show_card)
        self.list.setCurrentRow(0)

    @property
    def chosen(self) -> LibraryEntry:
        return self._models[self.list.currentRow()]

    def choose(self) -> str | None:
        """Show it once, and return the source of the model to use, if any."""
        source = self.chosen.source if self.exec() else None
        # PySide sometimes keeps a deleted dialog's wrapper, which would keep every model with it.
        self.list.blockSignals(True)
        self._models = []
        self.deleteLater()
        return source

    def _show_card(self) -> None:
        chosen = self.chosen
        self.card.setPlainText(card_text(chosen))
        self.use.setEnabled(chosen.model is not None)
        self.copy.setEnabled(chosen.model is not None)
        self.delete.setEnabled(chosen.path is not None)

    def _save_copy(self) -> None:
        name, model = self.chosen.name, self.chosen.model
        path = self._dialogs.file_to_save("Save a Copy", "ShapeBM models", SUFFIX, name)
        if path and model:
            save_model(model, path)

    def _delete(self) -> None:
        row, (name, path, *_) = self.list.currentRow(), self.chosen
        question = f"Delete {name}? Documents made with it will open with only their stored shapes."
        if path and self._dialogs.ask(question, Answer.Yes | Answer.Cancel) == Answer.Yes:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise ShapeBMError(f"cannot delete {path}: {error.strerror}") from error
            self.list.setCurrentRow(row - 1)  # the first is bundled, and so never deleted
            self.list.takeItem(row)
            del self._models[row]

    def _lay_out(self, buttons: QDialogButtonBox) -> None:
        self.list.setAccessibleName("Models")
        self.list.setViewMode(QListWidget.ViewMode.IconMode)
        self.list.setMovement(QListWidget.Movement.Static)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setIconSize(_THUMBNAIL)
        self.list.setGridSize(_THUMBNAIL + QSize(16, 34))
        self.card.setAccessibleName("Model card")
        self.card.setTabChangesFocus(True)
        self.use.setDefault(True)
        self.setLayout(vbox(hbox((self.list, 3), (self.card, 2)), buttons))
        self.resize(820, 460)


def show_library(services: Services) -> None:
    """Read the models in the background, and then offer them."""

    def choose(models: list[LibraryEntry]) -> None:
        dialogs = services.dialogs
        if source := ModelLibrary(models, services.toolbox.theme, dialogs, dialogs.owner).choose():
            services.files.use_model(source)

    services.tasks.start(Task("Opening the library", library_entries, choose))


def card_text(entry: LibraryEntry) -> str:
    """A model's card as text."""
    if not (model := entry.model):
        return sentence(entry.problem)
    card, geometry, recipe = model.card, model.geometry, model.card.recipe
    classes = f" of {len(model.classes):,} classes" * bool(model.classes)
    facts = [
        f"{KINDS[model.kind]}, learned from {card.training_shapes:,} shapes{classes}",
        f"{geometry.height}\u00d7{geometry.width} pixels",
        f"{geometry.patches} patches of {geometry.filters:,} filters\n"
        f"{geometry.top_units:,} top units"
        if model.kind == SHAPE_BM
        else f"{geometry.hidden_units:,} hidden units",
        *[f"Parts: {', '.join(part.name for part in model.parts)}"] * (geometry.parts > 1),
        "Completes stick figures" if model.sticks else "Has no stick field",
        "Draws detail" if model.detail else "Has no detail network",
    ]
    settings = [f"{name}: {value}" for name, value in {"seed": card.seed, **recipe}.items()]
    paragraphs = [
        f"{card.name} ({'bundled' if entry.path is None else entry.path})",
        "\n".join(facts),
        card.credit,
        "\n".join(["Recipe", *settings]),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _thumbnail(model: Model | None, theme: Theme, pixel_ratio: float) -> QIcon:
    """Contours of the mean shape: darker where more of the training shapes lay."""
    picture = QPixmap(_THUMBNAIL * pixel_ratio)
    picture.setDevicePixelRatio(pixel_ratio)
    picture.fill(QColor(theme.window))
    with QPainter(picture) as painter:
        room = QRectF(0, 0, _THUMBNAIL.width(), _THUMBNAIL.height())
        if model is None:
            painter.setPen(QColor(theme.quiet_text))
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter, "Cannot be opened")
        else:
            frame = centred_in(room, model.card.aspect_ratio)
            painter.setOpacity(0.3)
            for level in np.linspace(0.25, 0.65, _LAYERS):
                above = (0.5 + 3 * (1 - model.mean_shape[0] - level)).clip(0, 1)
                draw_shape(painter, above.astype(np.float32)[None], frame, theme.ink, ())
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon
