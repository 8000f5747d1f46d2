"""The commands that play the watched chain, and their bar under the canvas."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QSpinBox, QToolBar, QWidget

from shapebm_app.ui.services import Services
from shapebm_app.ui.services.chain_player import SPEEDS, USUAL_SPEED
from shapebm_app.ui.widgets.actions import ActionMaker
from shapebm_app.ui.widgets.controls import plain_label, slider

_MAX_SEED = 999_999
_SPEED_WIDTH = 64


class ChainActions:
    """They work only while a chain is on show."""

    def __init__(self, menu: QMenu, maker: ActionMaker, services: Services) -> None:
        self._player, self._editor = player, editor = services.chain_player, services.editor
        self.play = maker.add(menu, "&Play the Chain", "P", None)
        self.play.setCheckable(True)
        self.play.triggered.connect(player.set_playing)
        self.half_sweep = maker.add(menu, "&Half-Sweep", ".", player.half_sweep)
        self.noise = maker.add(menu, "Start from &Noise", ",", player.start_from_noise)
        self.keep = maker.add(menu, "&Keep the Chain's Shape", "", player.keep_shape)
        for action, text in (self.play, "Play"), (self.noise, "Noise"), (self.keep, "Keep Shape"):
            action.setIconText(text)
        self.keep.setToolTip("Make the chain's shape the layer's")
        player.changed.connect(self._refresh)
        editor.history_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        player = self._player
        self.play.setChecked(player.is_playing)
        for action in self.play, self.half_sweep, self.noise:
            action.setEnabled(player.has_chain)
        self.keep.setEnabled(player.watch is not None and not self._editor.document.active_object)


class ChainBar(QToolBar):
    def __init__(
        self, services: Services, actions: ChainActions, present: QAction, parent: QWidget
    ) -> None:
        super().__init__("Chain", parent)
        self._player = player = services.chain_player
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.speed, self.seed = slider("Speed", 0, len(SPEEDS) - 1), QSpinBox()
        self.speed.setFixedWidth(_SPEED_WIDTH)
        self.speed.setValue(USUAL_SPEED)
        self.speed.setToolTip("The speed of playing")
        self.speed.valueChanged.connect(player.set_speed)
        self.seed.setRange(0, _MAX_SEED)
        self.seed.setAccessibleName("Seed")
        self.seed.setToolTip("Another seed starts from other noise. It is that of shapebm.Chains.")
        self.seed.setKeyboardTracking(False)
        self.seed.valueChanged.connect(player.start_from_noise)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addAction(actions.play)
        self.addWidget(self.speed)
        self.addActions([actions.half_sweep, actions.noise])
        self._seed_controls = self.addWidget(plain_label(" Seed ")), self.addWidget(self.seed)
        self.addWidget(gap)
        self.addAction(actions.keep)
        self.addAction(present)
        player.changed.connect(self._refresh)
        self.hide()

    def set_presenting(self, is_presenting: bool) -> None:
        """In large type there is room only for the commands."""
        for control in self._seed_controls:
            control.setVisible(not is_presenting)

    def _refresh(self) -> None:
        self.setVisible(self._player.is_active)
        with QSignalBlocker(self.seed):
            self.seed.setValue(self._player.seed)
