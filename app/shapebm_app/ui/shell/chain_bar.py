"""The commands that play Inspect's chain, and their bar under the canvas."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QSpinBox, QToolBar, QWidget

from shapebm_app.ui.services import Services
from shapebm_app.ui.services.chain_player import SPEEDS, USUAL_SPEED
from shapebm_app.ui.widgets.actions import ActionMaker
from shapebm_app.ui.widgets.controls import STRETCH, hbox, plain_label, slider

_MAX_SEED = 999_999
_SPEED_WIDTH = 64


class ChainActions:
    """The menu commands that play Inspect's chain. They are disabled while there is no chain."""

    def __init__(self, menu: QMenu, maker: ActionMaker, services: Services) -> None:
        player, editor = services.chain_player, services.editor
        self._player, self._editor = player, editor
        self.play = maker.add(menu, "&Play the Chain", "P", None, "play")
        self.play.setCheckable(True)
        self.play.triggered.connect(player.set_playing)
        self.half_sweep = maker.add(menu, "&Half-Sweep", ".", player.half_sweep, "step-forward")
        self.noise = maker.add(menu, "Start from &Noise", ",", player.start_from_noise, "blur")
        self.keep = maker.add(menu, "&Keep the Chain's Shape", "", player.keep_shape)
        for action, text in (self.play, "Play"), (self.noise, "Noise"), (self.keep, "Keep Shape"):
            action.setIconText(text)
        self.keep.setToolTip("Replace the layer's shape with the chain's")
        player.changed.connect(self._refresh)
        editor.history_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        player = self._player
        self.play.setChecked(player.is_playing)
        for action in self.play, self.half_sweep, self.noise:
            action.setEnabled(player.has_chain)
        self.keep.setEnabled(
            player.conditioned is not None and not self._editor.document.active_object
        )


class ChainBar(QWidget):
    """Two groups of controls, side by side if there is room and otherwise stacked."""

    def __init__(
        self, services: Services, actions: ChainActions, present: QAction, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._player = player = services.chain_player
        playing, others = QToolBar("Playing"), QToolBar("Chain")
        self._bars = playing, others
        playing.setIconSize(QSize(18, 18))
        playing.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.speed, self.seed = slider("Speed", 0, len(SPEEDS) - 1), QSpinBox()
        self.speed.setFixedWidth(_SPEED_WIDTH)
        self.speed.setValue(USUAL_SPEED)
        self.speed.setToolTip("How fast the chain plays")
        self.speed.valueChanged.connect(player.set_speed)
        self.seed.setRange(0, _MAX_SEED)
        self.seed.setAccessibleName("Seed")
        self.seed.setToolTip(
            "Each seed starts from different noise. shapebm.Chains uses the same seeds."
        )
        self.seed.setKeyboardTracking(False)
        self.seed.valueChanged.connect(player.start_from_noise)
        playing.addAction(actions.play)
        playing.addWidget(self.speed)
        playing.addActions([actions.half_sweep, actions.noise])
        self._seed_controls = others.addWidget(plain_label(" Seed ")), others.addWidget(self.seed)
        others.addActions([actions.keep, present])
        self._layout = hbox(playing, STRETCH, others, margins=(0, 0, 0, 0), spacing=0)
        self.setLayout(self._layout)
        player.changed.connect(self._refresh)
        self.hide()

    def set_presenting(self, is_presenting: bool) -> None:
        """Hide the seed while presenting, as the large font leaves no room for it."""
        for control in self._seed_controls:
            control.setVisible(not is_presenting)

    def minimumSizeHint(self) -> QSize:
        width = max(bar.sizeHint().width() for bar in self._bars)
        return QSize(width, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        fits = sum(bar.sizeHint().width() for bar in self._bars) <= self.width()
        direction = QBoxLayout.Direction
        self._layout.setDirection(direction.LeftToRight if fits else direction.TopToBottom)

    def _refresh(self) -> None:
        self.setVisible(self._player.is_active)
        with QSignalBlocker(self.seed):
            self.seed.setValue(self._player.seed)
