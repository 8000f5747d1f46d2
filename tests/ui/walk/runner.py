"""Taking the steps of the walk in a window, and checking that window after each."""

import collections
import gc
import random
import sys

from PySide6.QtCore import QEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.window import MainWindow
from tests.ui import audits
from tests.ui.driver import pause, wait_for
from tests.ui.walk.answerer import Answerer
from tests.ui.walk.inputs import Inputs
from tests.ui.walk.monitoring import collecting_errors
from tests.ui.walk.shape_rule import ShapeRule
from tests.ui.walk.steps import WEIGHTS, Steps
from tests.ui.walk.tally import Tally
from tests.ui.walk.user import User

_HURRIED = 0.25  # the share of steps that the next one follows at once, to provoke races
_REOPENED = 0.0002  # the chance of a new window, which would hide what an old one piles up
_RETRY_MS = 60  # for a task's result that had to wait for a dialog


class Walk:
    def __init__(self, folder, seed):
        self.taken, self.problems, self.tally = collections.Counter(), [], Tally()
        self.compared = 0
        """How many times a shape had to stay the same, in the windows that have closed."""
        self._inputs, self._random = Inputs(folder), random.Random(seed)
        self.answerer = Answerer(self._inputs, seed, self.problems)

    def take(self, rounds, first=tuple(WEIGHTS)):
        """The steps `first`, and a random one for each of `rounds`. Ends with no window."""
        with collecting_errors(self.problems):
            self.answerer.timer.start()
            self._open_window()
            try:
                for name in first:
                    self._take(name)
                self._reopen_window()
                for _ in rounds:
                    self._take(*self._random.choices(list(WEIGHTS), WEIGHTS.values()))
                    if self._random.random() < _REOPENED:
                        self._reopen_window()
            finally:
                self._close_window()
                self.answerer.timer.stop()

    def _take(self, name):
        was_held = self._user.holds_button
        try:
            getattr(self._steps, name)()
            if was_held and self._user.holds_button:
                self._user.declare("End a drag that was held")
                self._user.let_go()
        except Exception:  # noted like those of slots, so that the walk goes on
            sys.excepthook(*sys.exc_info())
        self.taken[name] += 1
        pause(self._random.choice([0, 0, 10, 40, 120]))
        wait_for(lambda: not QApplication.activeModalWidget())
        if self._random.random() > _HURRIED and not self._user.holds_button:
            self._check_shapes()
        if name == "open" or self.taken.total() % 10 == 0:
            self.problems += audits.read_as_markup() + audits.beyond_the_keyboard(self.window)

    def _check_shapes(self):
        """Once the redraw, and any task that the status bar names, has ended."""
        window = self.window
        while window.tasks.listed or QApplication.activeModalWidget():
            wait_for(lambda: not (window.tasks.listed or QApplication.activeModalWidget()))
            pause(_RETRY_MS)
        if not window.editor.is_editing:  # a slider may still be in the middle of its undo step
            self._rule.check()

    def _open_window(self):
        self.window = MainWindow(new_document(), "cpu", seed=self._random.getrandbits(32))
        # Otherwise the data set of a pasted picture would go to the real home folder.
        self.window.settings.folder = str(self._inputs.folder)
        self._rule = ShapeRule(self.window.editor, self.problems)
        self.tally.follow(self.window.editor)
        self._user = User(self.window, self._rule, self.tally)
        self._steps = Steps(self._user, self._inputs, self._random)
        self.window.show()
        QTest.qWaitForWindowExposed(self.window)

    def _close_window(self):
        self._user.let_go()
        self._user.declare("Close the window")
        wait_for(self.window.close)
        self._rule.check()
        self.compared += self._rule.compared
        self.window.deleteLater()
        del self.window, self._rule, self._user, self._steps
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()

    def _reopen_window(self):
        self._close_window()
        self._open_window()
