"""The gallery of subjects: the bundled and the trained models, each with some of its samples."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QTabBar,
)

from shapebm.arrays import Labels
from shapebm.artwork.previews import PREVIEW_SIZE
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import KINDS, SHAPE_BM
from shapebm.storage.model_file import SUFFIX, save_model
from shapebm_app.library import LibraryEntry, Shelf, library_entries
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.widgets.controls import hbox, plain_label, sentence, tool_button, vbox

_THUMBNAIL = QSize(PREVIEW_SIZE[1], PREVIEW_SIZE[0]) * 0.4
_TEXT_WIDTH = 270


class ModelLibrary(QDialog):
    def __init__(self, models: list[LibraryEntry], services: Services) -> None:
        super().__init__(services.dialogs.owner)
        self.setWindowTitle("Choose a Subject")
        self._models, self._dialogs, self._tasks = models, services.dialogs, services.tasks
        self._theme = services.toolbox.theme
        self.list, self.recipe = QListWidget(), QPlainTextEdit(readOnly=True)
        self.shelves = QTabBar(expanding=False, drawBase=False)
        self._title, self.description = plain_label(), plain_label()
        self.unfold = tool_button(
            "Recipe", "How the model is built and was trained", checkable=True
        )
        role = QDialogButtonBox.ButtonRole
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.use = buttons.addButton("&Use in Editor", role.AcceptRole)
        self.copy = buttons.addButton("&Save a Copy\u2026", role.ActionRole)
        self.delete = buttons.addButton("&Delete\u2026", role.ActionRole)
        self._lay_out(buttons)
        for each in models:
            self.list.addItem(QListWidgetItem(self._thumbnail(each), each.title))
        for shelf in Shelf:
            self.shelves.addTab(shelf.value)
        self._draw_next_preview()

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.copy.clicked.connect(lambda: self._dialogs.attempt(self._save_copy))
        self.delete.clicked.connect(lambda: self._dialogs.attempt(self._delete))
        self.unfold.toggled.connect(self._show_recipe)
        self.list.itemDoubleClicked.connect(self.use.click)
        self.list.currentRowChanged.connect(self._show_card)
        self.shelves.currentChanged.connect(self._show_shelf)
        sources, current = [each.source for each in models], services.editor.layer.model_reference
        self.list.setCurrentRow(sources.index(current.source) if current.source in sources else 0)

    @property
    def chosen(self) -> LibraryEntry:
        return self._models[self.list.currentRow()]

    def choose(self) -> str | None:
        """Run the dialog and delete it. Returns the source of the chosen model, if any."""
        source = self.chosen.source if self.exec() else None
        self._tasks.cancel(self)
        # PySide may keep a deleted dialog's wrapper, which would keep every model in memory.
        self.list.blockSignals(True)
        self._models = []
        self.deleteLater()
        return source

    def _draw_next_preview(self) -> None:
        """Sample a preview for each model that has none, one after the other."""

        def show(entry: LibraryEntry, preview: Labels) -> None:
            if rows := [row for row, each in enumerate(self._models) if each is entry]:
                self._models[rows[0]] = entry = entry._replace(preview=preview)
                self.list.item(rows[0]).setIcon(self._thumbnail(entry))
            self._draw_next_preview()

        without_preview = (each for each in self._models if each.model and each.preview is None)
        if entry := next(without_preview, None):
            work, then = entry.draw_preview, partial(show, entry)
            self._tasks.start(Task("Drawing samples", work, then, key=self, is_listed=False))

    def _show_shelf(self) -> None:
        """List only the models of the current tab, and select one of them."""
        shelves = list(Shelf)
        shelf = shelves[self.shelves.currentIndex()]
        for row, entry in enumerate(self._models):
            self.list.item(row).setHidden(entry.shelf is not shelf)
        if self.chosen.shelf is not shelf:
            self.list.setCurrentRow([each.shelf for each in self._models].index(shelf))
        self.shelves.setTabVisible(
            shelves.index(Shelf.OWN), any(each.path for each in self._models)
        )

    def _show_card(self) -> None:
        chosen = self.chosen
        self.shelves.setCurrentIndex(list(Shelf).index(chosen.shelf))
        self._show_shelf()
        self._title.setText(chosen.title)
        self.description.setText(chosen.description if chosen.model else sentence(chosen.problem))
        self.recipe.setPlainText(recipe_text(chosen))
        self.use.setEnabled(chosen.model is not None)
        self.copy.setEnabled(chosen.model is not None)
        self.delete.setEnabled(chosen.path is not None)

    def _show_recipe(self, is_shown: bool) -> None:
        self.recipe.setVisible(is_shown)
        self.unfold.setArrowType(Qt.ArrowType.DownArrow if is_shown else Qt.ArrowType.RightArrow)

    def _save_copy(self) -> None:
        name, model = self.chosen.name, self.chosen.model
        path = self._dialogs.file_to_save("Save a Copy", "ShapeBM models", SUFFIX, name)
        if path and model:
            save_model(model, path)

    def _delete(self) -> None:
        row, name, path = self.list.currentRow(), self.chosen.name, self.chosen.path
        question = f"Delete {name}? Documents made with it will open with only their stored shapes."
        if path and self._dialogs.ask(question, Answer.Yes | Answer.Cancel) == Answer.Yes:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise ShapeBMError(f"cannot delete {path}: {error.strerror}") from error
            self.list.setCurrentRow(row - 1)  # there is one: the first model is bundled
            self.list.takeItem(row)
            del self._models[row]
            self._show_shelf()

    def _thumbnail(self, entry: LibraryEntry) -> QIcon:
        theme, ratio = self._theme, self.devicePixelRatio()
        picture = QPixmap(_THUMBNAIL * ratio)
        picture.fill(QColor(theme.paper))
        if entry.model and entry.preview is not None:
            parts = [part.colour for part in entry.model.parts]
            colours = [theme.paper, *(parts if len(parts) > 1 else [theme.ink])]
            pixels = np.array([QColor(each).rgb() for each in colours], np.uint32)[entry.preview]
            height, width = pixels.shape
            image = QImage(pixels.data, width, height, QImage.Format.Format_RGB32)
            smoothly = Qt.TransformationMode.SmoothTransformation
            picture = QPixmap.fromImage(image.scaled(picture.size(), mode=smoothly).copy())
        picture.setDevicePixelRatio(ratio)
        if entry.preview is None:
            with QPainter(picture) as painter:
                painter.setPen(QColor(theme.quiet_text))
                note = "Drawing samples\u2026" if entry.model else "Cannot be opened"
                painter.drawText(0, 0, *_THUMBNAIL.toTuple(), Qt.AlignmentFlag.AlignCenter, note)
        icon = QIcon(picture)
        icon.addPixmap(picture, QIcon.Mode.Selected)
        return icon

    def _lay_out(self, buttons: QDialogButtonBox) -> None:
        self.shelves.setAccessibleName("Shelves")
        self.list.setAccessibleName("Subjects")
        self.list.setViewMode(QListWidget.ViewMode.IconMode)
        self.list.setMovement(QListWidget.Movement.Static)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setIconSize(_THUMBNAIL)
        self.list.setGridSize(_THUMBNAIL + QSize(14, 38))
        self._title.setStyleSheet("font-size: 15pt")
        for label in self._title, self.description:
            label.setWordWrap(True)
            label.setFixedWidth(_TEXT_WIDTH)
        self.unfold.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.recipe.setAccessibleName("Recipe")
        self.recipe.setTabChangesFocus(True)
        self.recipe.setFixedWidth(_TEXT_WIDTH)
        policy = self.recipe.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.recipe.setSizePolicy(policy)
        self._show_recipe(False)
        self.use.setDefault(True)
        card = vbox(self._title, self.description, self.unfold, (self.recipe, 1))
        self.setLayout(vbox(hbox((vbox(self.shelves, (self.list, 1)), 1), card), buttons))
        self.resize(QSize(1080, 470).boundedTo(self.screen().availableSize()))


def show_library(services: Services) -> None:
    """Read the models in the background, and then offer them."""

    def choose(models: list[LibraryEntry]) -> None:
        source = ModelLibrary(models, services).choose()
        if source and source != services.editor.layer.model_reference.source:
            services.files.use_model(source)
        elif source and not services.classes.set_active_class_model(source):
            services.editor.subject_is_chosen = True

    def offer(models: list[LibraryEntry]) -> None:
        services.dialogs.run_when_idle(lambda: choose(models))

    services.tasks.start(Task("Opening the library", library_entries, offer))


def recipe_text(entry: LibraryEntry) -> str:
    """How a model is built and was trained, and on whose data."""
    if not (model := entry.model):
        return ""
    card, geometry, recipe = model.card, model.geometry, model.card.recipe
    classes = f" of {len(model.classes):,} classes" if model.classes else ""
    facts = [
        f"{KINDS[model.kind]}, learned from {card.training_shapes:,} shapes{classes}",
        f"{geometry.height}\u00d7{geometry.width} pixels",
    ]
    if model.kind == SHAPE_BM:
        facts.append(f"{geometry.patches} patches of {geometry.filters:,} filters")
        facts.append(f"{geometry.top_units:,} top units")
    else:
        facts.append(f"{geometry.hidden_units:,} hidden units")
    if geometry.parts > 1:
        facts.append(f"Parts: {', '.join(part.name for part in model.parts)}")
    facts.append("Completes stick figures" if model.sticks else "Has no stick field")
    facts.append("Draws detail" if model.detail else "Has no detail network")
    settings = [f"{name}: {value}" for name, value in {"seed": card.seed, **recipe}.items()]
    paragraphs = [
        f"{card.name} ({'bundled' if entry.path is None else entry.path})",
        "\n".join(facts),
        "\n".join(settings),
        card.credit,
    ]
    return "\n\n".join(filter(None, paragraphs))
