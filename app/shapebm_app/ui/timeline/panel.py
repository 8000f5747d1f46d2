"""The timeline: the active layer's clips, and the controls and keys of the active clip."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QToolBar, QToolButton, QWidget

from shapebm.artwork.silhouette import Silhouette
from shapebm_app.document.edits import clips
from shapebm_app.document.timeline import current_take
from shapebm_app.ui.services import Services
from shapebm_app.ui.timeline.commands import TimelineCommands
from shapebm_app.ui.timeline.settings import ClipSettings
from shapebm_app.ui.widgets.controls import ElidedLabel, hbox, vbox
from shapebm_app.ui.widgets.painting import thumbnails
from shapebm_app.ui.widgets.reorderable import ReorderableList

_ICON = QSize(72, 54)
_CLIPS_WIDTH = 104
_EMPTY = "Choose a Motion; or pose the shape, add a key, and pose it again"


class TimelinePanel(QWidget):
    def __init__(self, services: Services, commands: TimelineCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor, self._player = services.editor, services.player
        self._toolbox = services.toolbox
        self._shown: object = None
        self.clips = ReorderableList("Clips", self)
        self.clips.setFixedWidth(_CLIPS_WIDTH)
        self.clips.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clips.setToolTip("Double-click a clip to rename it, and drag it to reorder")
        self.keys = keys = ReorderableList("Keys", self)
        keys.setFlow(ReorderableList.Flow.LeftToRight)
        keys.setIconSize(_ICON)
        keys.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        keys.setToolTip("Click a key to pose it, and drag it to reorder")
        keys.setMinimumHeight(_ICON.height())

        self.bar = bar = QToolBar(self)
        bar.setIconSize(QSize(16, 16))
        bar.setStyleSheet("QToolBar { padding: 0 }")
        bar.addActions([commands.new_clip, commands.delete_clip])
        bar.addSeparator()
        bar.addActions([commands.play, commands.add_key, commands.update_key, commands.delete_key])
        bar.addActions([commands.rest, commands.onion_skin, commands.pale])
        self._labelled = commands.play, commands.add_key
        self.settings, self.status = ClipSettings(bar, commands.keep_playing), ElidedLabel()
        bar.addWidget(self.status)
        right = vbox(bar, (keys, 1), spacing=2)
        self.setLayout(hbox(self.clips, (right, 1), margins=(10, 0, 10, 6), spacing=6))

        keys.currentRowChanged.connect(lambda row: commands.go_to(row) if row >= 0 else None)
        keys.itemClicked.connect(lambda item: commands.go_to(keys.row(item)))
        keys.reordered.connect(commands.reorder)
        self.clips.currentRowChanged.connect(
            lambda row: commands.keep_playing(clips.select_clip, row) if row >= 0 else None
        )
        self.clips.itemChanged.connect(self._rename)
        self.clips.reordered.connect(self._reorder)
        commands.rename = self.clips.edit_current
        for signal in self._editor.history_changed, self._player.changed, self._toolbox.changed:
            signal.connect(self._refresh)
        self._player.stepped.connect(self._show_status)
        self._refresh()

    def _rename(self, item: QListWidgetItem) -> None:
        self._editor.apply(clips.rename_clip, item.text())
        self._refresh()

    def _reorder(self, row: int, place: int) -> None:
        self._editor.apply(clips.move_clip, row, place)
        self._refresh()

    def _refresh(self) -> None:
        document, artwork = self._editor.document, self._editor.document.active_artwork
        self.settings.show(document.clip)
        style = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        if document.clip.recipe:  # a motion's settings need the space that the labels take
            style = Qt.ToolButtonStyle.ToolButtonIconOnly
        for action in self._labelled:
            if isinstance(button := self.bar.widgetForAction(action), QToolButton):
                button.setToolButtonStyle(style)
        with QSignalBlocker(self.clips):
            items = _items(self.clips, len(document.clips))
            for item, clip in zip(items, document.clips, strict=True):
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                item.setText(clip.name)
            self.clips.setCurrentRow(artwork.active_clip if artwork and artwork.clips else -1)
        self.clips.setVisible(bool(document.clips))
        colours = document.layer.colour or self._toolbox.theme.ink, self._toolbox.theme.paper
        rigs = [artwork.rig_of(key) for key in document.keys] if artwork else []
        with QSignalBlocker(self.keys):
            shown = [(rig.skin, rig.pose) if rig else None for rig in rigs], colours
            if shown != self._shown:
                self._shown = shown
                shapes = [artwork.sketch_of(rig) if artwork and rig else None for rig in rigs]
                self._fill(shapes, *colours)
            self.keys.setCurrentRow(-1 if self._player.key is None else self._player.key)
        self._show_status()

    def _show_status(self) -> None:
        take, player = current_take(self._editor.document), self._player
        count = take.frames if take else 0
        text = f"Frame {player.place + 1} of {count}" if player.frames else f"{count} frames"
        self.status.setText(text if count > 1 else _EMPTY)

    def _fill(self, shapes: list[Silhouette | None], ink: str, paper: str) -> None:
        size, present = _ICON * self.devicePixelRatioF(), [shape for shape in shapes if shape]
        drawn = iter(thumbnails(present, size, ink) if present else ())
        for row, item in enumerate(_items(self.keys, len(shapes))):
            picture = QPixmap(size)
            picture.fill(paper)
            if shapes[row]:
                with QPainter(picture) as painter:
                    painter.drawPixmap(0, 0, next(drawn))
            picture.setDevicePixelRatio(self.devicePixelRatioF())
            item.setIcon(QIcon(picture))
            item.setData(Qt.ItemDataRole.AccessibleTextRole, f"Key {row + 1}")
            item.setSizeHint(_ICON + QSize(8, 6))


def _items(view: QListWidget, count: int) -> list[QListWidgetItem]:
    """Resize the list to `count` items. They are reused, as Qt may be reporting on one of them."""
    while view.count() > count:
        view.takeItem(count)
    return [view.item(row) or QListWidgetItem(view) for row in range(count)]
