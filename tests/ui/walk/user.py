"""The single actions of the walk. Each declares what it may change before it is done."""

import re

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QToolButton

from shapebm_app.ui.canvas.tool_table import TOOLS
from shapebm_app.ui.services.toolbox import Tool
from tests.ui.driver import LEFT, NO_BUTTON, NO_KEYS, RIGHT, Driver, send_mouse
from tests.ui.walk.effects import DOCKS, PANELS, POSES, Effect, effect_of_command, effect_of_drag

SHIFT = Qt.KeyboardModifier.ShiftModifier

_SAM = "SAM"  # in the text of every command and button that may download a model
_NOT_AT_RANDOM = (
    "File > Quit",
    "Train > Try Synthetic Figures",  # it writes a thousand files
    "Mask > Classes > Train a Model of the Class",  # it takes minutes
)


class User:
    def __init__(self, window, rule, tally):
        self.window, self.editor = window, window.editor
        self._rule, self._tally, self._driver = rule, tally, Driver(window)
        self._held = None  # the position and the button of a drag that goes on

    @property
    def holds_button(self):
        return self._held is not None

    def declare(self, name, effect=Effect.NONE):
        self._tally.begin(name)
        self._rule.allow(name, effect)

    def commands(self):
        """The name of each action of the menus, such as "Layer > Delete", by that action."""
        names = {}
        for action in self.window.menuBar().actions():
            names |= _commands_in(action.menu(), _plain(action.text()))
        return names

    def usable_commands(self, start=""):
        """The actions that can be chosen now, and whose names have that `start`."""
        return [
            action
            for action, name in self.commands().items()
            if action.isVisible() and action.isEnabled() and name.startswith(start)
            if name not in _NOT_AT_RANDOM and _SAM not in name
        ]

    def choose(self, name):
        """Give the command of that name, if it can be chosen now."""
        (action,) = (action for action, own in self.commands().items() if own == name)
        if action.isVisible() and action.isEnabled():
            self.trigger(action)

    def trigger(self, action):
        self._declare_command(self.commands()[action])
        action.trigger()

    def take_tool(self, tool):
        self.choose(f"Tools > {TOOLS[tool].name}")

    def drag(self, places, button=LEFT, keys=NO_KEYS, release=True):
        """Drag the present tool through places on the canvas."""
        self.let_go()
        positions, tool = self._driver.on_canvas(*places), self.window.toolbox.tool
        name, viewport = f"Drag with {TOOLS[tool].name}", self.window.canvas.viewport()
        self.declare(name)
        if tool is not Tool.MOVE:
            self._allow_drag(tool, button, keys)
        self._driver.drag(positions[0], button=button, keys=keys, release=False)
        if tool is Tool.MOVE:  # its press has just selected the layer that it moves
            self._allow_drag(tool, button, keys)
        for position in positions[1:]:
            send_mouse(viewport, QEvent.Type.MouseMove, position, NO_BUTTON, button)
        self._held = positions[-1], button
        if release:
            self.let_go()

    def let_go(self):
        if self._held:
            (position, button), self._held = self._held, None
            viewport = self.window.canvas.viewport()
            send_mouse(viewport, QEvent.Type.MouseButtonRelease, position, button, NO_BUTTON)

    def press(self, key):
        """A key on the canvas that is no shortcut. Backspace deletes a bone."""
        self.declare(key.name, POSES if key == Qt.Key.Key_Backspace else Effect.NONE)
        QTest.keyClick(self.window.canvas, key)

    def poke(self, widget, random):
        """A click or a key on any control."""
        if isinstance(widget, QAbstractButton) and _SAM in widget.text():
            return
        action = widget.defaultAction() if isinstance(widget, QToolButton) else None
        if name := self.commands().get(action):
            if name in _NOT_AT_RANDOM:
                return
            self._declare_command(name)
        else:
            self._declare_panel_of(widget)
        if isinstance(widget, QComboBox) and widget.count() and widget.isEnabled():
            widget.setCurrentIndex(row := random.randrange(widget.count()))
            widget.activated.emit(row)
        elif isinstance(widget, QAbstractButton):
            widget.click()
        elif random.random() < 0.3:
            QTest.keyClick(widget, random.choice([Qt.Key.Key_Right, Qt.Key.Key_Down]))
        else:
            sides = widget.width(), widget.height()
            place = QPoint(*(random.randint(1, max(side, 1)) for side in sides))
            QTest.mouseClick(widget, LEFT, NO_KEYS, place)

    def _allow_drag(self, tool, button, keys):
        effect = effect_of_drag(tool, self.editor.layer, button == RIGHT, keys == SHIFT)
        self._rule.allow(f"{button.name}, {keys.name}", effect)

    def _declare_command(self, name):
        self.declare(name, effect_of_command(name, self.editor))

    def _declare_panel_of(self, widget):
        panels = {getattr(self.window, name): name for name in PANELS}
        central = self.window.centralWidget()
        while widget not in panels and widget.parentWidget() not in (central, self.window, None):
            widget = widget.parentWidget()
        if widget in panels:
            effect = PANELS[panels[widget]]
        else:
            effect = DOCKS.get(widget.objectName(), Effect.NONE)
        self.declare(f"Poke {type(widget).__name__}", effect)


def _commands_in(menu, path):
    names = {}
    for action in menu.actions():
        name = f"{path} > {_plain(action.text())}"
        if action.menu():
            names |= _commands_in(action.menu(), name)
        elif not action.isSeparator():
            names[action] = _lasting_name(name)
    return names


def _lasting_name(name):
    """Without the part that follows the document: an undo step, a file or a class."""
    if start := re.match(r"Edit > (Undo|Redo)|File > Open Recent", name):
        return start[0]
    if name.startswith("Mask > Classes > ") and not name.endswith(" Class"):
        return "Mask > Classes > Class"
    return name


def _plain(text):
    return text.replace("&", "").removesuffix("\u2026")
