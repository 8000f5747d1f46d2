"""The timeline: its controls, and a picture of each key of the active layer."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QComboBox, QListWidgetItem, QSpinBox, QToolBar, QWidget

from shapebm.artwork.silhouette import Silhouette
from shapebm_app.document.document import MAX_FRAME_RATE, MAX_IN_BETWEENS, Playback
from shapebm_app.document.edits.keys import set_timeline_values
from shapebm_app.document.timeline import frame_count
from shapebm_app.ui.services import Services
from shapebm_app.ui.timeline.commands import TimelineCommands
from shapebm_app.ui.widgets.controls import ElidedLabel, plain_label, vbox
from shapebm_app.ui.widgets.painting import draw_silhouette
from shapebm_app.ui.widgets.reorderable import ReorderableList

_ICON = QSize(72, 54)
_EMPTY = "Choose a Motion; or pose the shape, add a key, and pose it again"


class TimelinePanel(QWidget):
    def __init__(self, services: Services, commands: TimelineCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor, self._player, self._toolbox = (
            services.editor,
            services.player,
            services.toolbox,
        )
        self._shown: object = None
        self.keys = keys = ReorderableList("Keys", self)
        keys.setFlow(ReorderableList.Flow.LeftToRight)
        keys.setIconSize(_ICON)
        keys.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        keys.setToolTip("Click a key to pose it, and drag it to reorder")
        keys.setMinimumHeight(_ICON.height())
        self.in_betweens = QSpinBox(maximum=MAX_IN_BETWEENS)
        self.frame_rate = QSpinBox(minimum=1, maximum=MAX_FRAME_RATE)
        for number in self.in_betweens, self.frame_rate:
            number.setKeyboardTracking(False)
        self.playback, self.status = QComboBox(), ElidedLabel()
        self.playback.addItems([each.capitalize() for each in Playback])

        bar = QToolBar(self)
        bar.setIconSize(QSize(16, 16))
        bar.setStyleSheet("QToolBar { padding: 0 }")
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.addActions([commands.play, commands.add_key, commands.update_key, commands.delete_key])
        bar.addAction(commands.onion_skin)
        commands.update_key.setIconText("Update")
        commands.delete_key.setIconText("Delete")
        for title, name, control in [
            (" In-betweens ", "In-betweens", self.in_betweens),
            (" Frames a second ", "Frame rate", self.frame_rate),
            (" ", "Playback", self.playback),
        ]:
            control.setAccessibleName(name)
            control.setFocusPolicy(
                Qt.FocusPolicy.TabFocus if control is self.playback else Qt.FocusPolicy.StrongFocus
            )
            bar.addWidget(plain_label(title))
            bar.addWidget(control)
        bar.addWidget(self.status)
        self.setLayout(vbox(bar, (keys, 1), margins=(10, 0, 10, 6), spacing=2))

        keys.currentRowChanged.connect(lambda row: commands.go_to(row) if row >= 0 else None)
        keys.itemClicked.connect(lambda item: commands.go_to(keys.row(item)))
        keys.reordered.connect(commands.reorder)
        self.in_betweens.valueChanged.connect(lambda n: self._set("In-betweens", in_betweens=n))
        self.frame_rate.valueChanged.connect(lambda n: self._set("Frame Rate", frame_rate=n))
        self.playback.activated.connect(lambda n: self._set("Playback", playback=list(Playback)[n]))
        editor, player = self._editor, self._player
        for signal in (
            editor.history_changed,
            player.changed,
            self._toolbox.changed,
        ):
            signal.connect(self._refresh)
        player.stepped.connect(self._show_status)
        self._refresh()

    def _set(self, name: str, **values: object) -> None:
        was_playing = bool(self._player.frames)
        self._editor.apply(set_timeline_values, name, **values)
        if was_playing:
            self._player.play()

    def _refresh(self) -> None:
        document, layer = self._editor.document, self._editor.layer
        with QSignalBlocker(self.in_betweens), QSignalBlocker(self.frame_rate):
            self.in_betweens.setValue(document.in_betweens)
            self.frame_rate.setValue(document.frame_rate)
        self.playback.setCurrentIndex(list(Playback).index(document.playback))
        colour = layer.colour or self._toolbox.theme.ink
        artwork = document.active_artwork
        rigs = [artwork.rig_of(key) for key in artwork.keys] if artwork else []
        with QSignalBlocker(self.keys):
            if (shown := ([rig and (rig.skin, rig.pose) for rig in rigs], colour)) != self._shown:
                self._shown = shown
                self._fill(
                    [artwork.sketch_of(rig) if artwork and rig else None for rig in rigs], colour
                )
            self.keys.setCurrentRow(-1 if self._player.key is None else self._player.key)
        self._show_status()

    def _show_status(self) -> None:
        count, player = frame_count(self._editor.document), self._player
        text = f"Frame {player.place + 1} of {count}" if player.frames else f"{count} frames"
        self.status.setText(text if count > 1 else _EMPTY)

    def _fill(self, shapes: list[Silhouette | None], colour: str) -> None:
        ratio = self.devicePixelRatioF()
        corners = np.reshape([shape.corners for shape in shapes if shape], (-1, 2))
        while self.keys.count() > len(shapes):
            self.keys.takeItem(len(shapes))
        for row, shape in enumerate(shapes):
            picture = QPixmap(_ICON * ratio)
            picture.setDevicePixelRatio(ratio)
            picture.fill(self._toolbox.theme.paper)
            if shape:
                scale = 0.92 * min(
                    (_ICON.width(), _ICON.height()) / np.ptp(corners, axis=0).clip(min=1)
                )
                with QPainter(picture) as painter:
                    painter.translate(_ICON.width() / 2, _ICON.height() / 2)
                    painter.scale(scale, scale)
                    painter.translate(*-(corners.min(axis=0) + corners.max(axis=0)) / 2)
                    draw_silhouette(painter, shape, colour)
            item = self.keys.item(row) or QListWidgetItem(self.keys)
            item.setIcon(QIcon(picture))
            item.setData(Qt.ItemDataRole.AccessibleTextRole, f"Key {row + 1}")
            item.setSizeHint(_ICON + QSize(8, 6))
