"""The services that the main window gives to every feature in place of the window itself."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, Signal

from shapebm_app.tasks.task import Tasks
from shapebm_app.ui.services.alternatives import Alternatives
from shapebm_app.ui.services.chain_player import ChainPlayer
from shapebm_app.ui.services.classes import Classes
from shapebm_app.ui.services.dialogs import Dialogs
from shapebm_app.ui.services.docks import Docks
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.file_commands import FileCommands
from shapebm_app.ui.services.player import Player
from shapebm_app.ui.services.sampling import Sampling
from shapebm_app.ui.services.scheduler import Scheduler
from shapebm_app.ui.services.settings import Settings
from shapebm_app.ui.services.toolbox import Toolbox


class TaskBridge(QObject):
    """Owns the window's `Tasks`, and runs their callbacks on the UI thread."""

    _posted = Signal(object)

    def __init__(self, notify: Callable[[str], object], parent: QObject) -> None:
        super().__init__(parent)
        self.tasks = Tasks(self._posted.emit, notify)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, callback: Callable[[], object]) -> None:
        callback()


@dataclass(frozen=True)
class Services:
    """The objects that all features of one window share."""

    editor: Editor
    toolbox: Toolbox
    tasks: Tasks
    scheduler: Scheduler
    sampling: Sampling
    alternatives: Alternatives
    player: Player
    chain_player: ChainPlayer
    dialogs: Dialogs
    files: FileCommands
    classes: Classes
    docks: Docks
    settings: Settings
    notify: Callable[[str], object]  # shows a notice that stays until it is dismissed
    announce: Callable[[str], object]  # shows a brief message in the status bar
