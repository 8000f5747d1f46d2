"""A seeded random walk through the real window. The tests take a short one; this takes a long one:

    xvfb-run python -m tests.ui.walk --minutes 30

The seed decides the steps, but not what the sampler and the workers have done by each of them.
"""

import argparse
import collections
import contextlib
import gc
import json
import logging
import os
import random
import sys
import tempfile
import threading
import time
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialogButtonBox,
    QDockWidget,
    QFileDialog,
    QMenu,
    QMessageBox,
    QWidget,
)

import shapebm
from shapebm.parts import named_parts
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.services.toolbox import Tool, Workspace
from shapebm_app.ui.shell.command_search import CommandSearch
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.figures import blobs
from tests.no_downloads import refusing_downloads
from tests.repair.making import horse
from tests.segmentation.photos import photo_of
from tests.ui import audits
from tests.ui.driver import LEFT, NO_KEYS, RIGHT, Driver, pause, wait_for

_TINY = {"updates": 60, "filters": 8, "sticks": False}
_NOT_AT_RANDOM = (
    "&Quit",
    "Try &Synthetic Figures\u2026",  # it writes a thousand files
)
_SAM = "SAM"  # in the text of every command and button that may download a model
_SVG = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 80">
<path d="M10 70 C10 10 50 0 60 30 L90 20 L80 70 Z"/><circle cx="15" cy="12" r="6"/></svg>"""
_MAX_RUNS = 4


class Walk:
    def __init__(self, folder, seed):
        self.taken, self.problems = collections.Counter(), []
        self._folder, self._random = folder, random.Random(seed)
        self._answers = random.Random(seed)  # apart, as the number of dialogs depends on timing
        self._masks, self._models = _write_masks(folder), [*bundled_models(), *_rename(folder)]
        self._shapes = weakref.WeakKeyDictionary()  # by history, and then by its revision
        self._answerer = QTimer(interval=15)
        self._answerer.timeout.connect(self._answer)
        self._steps = {
            self.paint: 25,
            self.use_a_tool: 20,
            self.set_reach: 5,
            self.select: 6,
            self.copy_and_join: 2,
            self.import_artwork: 3,
            self.undo: 6,
            self.command: 30,
            self.poke_a_panel: 20,
            self.switch_model: 3,
            self.train: 1,
            self.cancel_training: 1,
            self.open: 4,
            self.annotate: 3,
            self.inspect: 2,
            self.animate: 1,
            self.save: 3,
            self.resize: 3,
            self.close: 0.03,  # seldom, as a new window would hide what an old one piles up
        }

    def take(self, rounds):
        """Every kind of step once, and a random one for each of `rounds`. Ends with no window."""
        with _collecting_errors(self.problems):
            self._answerer.start()
            self._open_window()
            try:
                for step in self._steps:
                    self._take(step)
                for _ in rounds:
                    self._take(*self._random.choices(list(self._steps), self._steps.values()))
            finally:
                self._close_window()
                self._answerer.stop()

    def paint(self):
        """A drag with the present tool, which now and then lasts into the next step."""
        choice, is_left_down = self._random.choice, self._random.random() < 0.1
        Driver(self.window).drag(
            *self._places(self._random.randint(1, 5)),
            button=choice([LEFT, LEFT, RIGHT]),
            release=not is_left_down,
            keys=choice([NO_KEYS, NO_KEYS, NO_KEYS, Qt.KeyboardModifier.ShiftModifier]),
        )

    def use_a_tool(self):
        tools = [action for action in self.window.commands.tools.values() if action.isVisible()]
        self._random.choice(tools).trigger()
        for _ in range(self._random.randint(1, 4)):
            self.paint()
        keys = Qt.Key.Key_Return, Qt.Key.Key_Escape, Qt.Key.Key_Backspace
        QTest.keyClick(self.window.canvas, self._random.choice(keys))

    def set_reach(self):
        slider = self.window.controls.reach
        slider.setValue(self._random.choice([0, 1, 6, 12, slider.maximum()]))

    def select(self):
        """Lasso something, and give a command that acts on the selection."""
        commands = self.window.commands
        commands.tools[Tool.LASSO].trigger()
        Driver(self.window).drag(*self._places(4))
        on_selection = commands.fill, commands.cut, commands.shuffle, commands.new_details
        self._random.choice([*on_selection, commands.clear]).trigger()

    def copy_and_join(self):
        self.window.commands.tools[Tool.LASSO].trigger()
        Driver(self.window).drag(*self._places(4))
        self.window.clipboard.copy()
        self.window.clipboard.paste()
        self.paint()
        self.window.commands.join.trigger()

    def import_artwork(self):
        path = self._folder / self._random.choice(["art.svg", "art.png"])
        self._random.choice([self.window.files.open, self.window.files.add_artwork])(path)

    def undo(self):
        for _ in range(self._random.randint(1, 4)):
            self._random.choice([self.window.commands.undo, self.window.commands.redo]).trigger()

    def command(self):
        actions = [
            action
            for menu in self.window.menuBar().findChildren(QMenu)
            for action in menu.actions()
            if action.isVisible() and not action.menu()
            if action.text() not in _NOT_AT_RANDOM and _SAM not in action.text()
        ]
        self._random.choice(actions).trigger()

    def poke_a_panel(self):
        """A click or a key on anything in a dock, or in a bar beside the canvas."""
        docks = [dock for dock in self.window.findChildren(QDockWidget) if dock.isVisible()]
        panel = self._random.choice([self.window.centralWidget(), *docks, *docks])
        widget = self._random.choice([w for w in panel.findChildren(QWidget) if w.isVisible()])
        if isinstance(widget, QComboBox) and widget.count() and widget.isEnabled():
            widget.setCurrentIndex(row := self._random.randrange(widget.count()))
            widget.activated.emit(row)
        elif isinstance(widget, QAbstractButton):
            if _SAM not in widget.text():
                widget.click()
        elif self._random.random() < 0.3:
            QTest.keyClick(widget, self._random.choice([Qt.Key.Key_Right, Qt.Key.Key_Down]))
        else:
            sides = widget.width(), widget.height()
            place = QPoint(*(self._random.randint(1, max(side, 1)) for side in sides))
            QTest.mouseClick(widget, LEFT, NO_KEYS, place)

    def switch_model(self):
        self.window.files.use_model(self._random.choice(self._models))

    def train(self):
        training = self.window.training
        training.preview_masks([self._masks])
        plan = training.preview.plan
        plan.kind.setCurrentIndex(self._random.randrange(plan.kind.count()))
        plan.changes.update(_TINY)
        wait_for(training.preview.train.isEnabled)
        training.preview.train.click()
        for job in training.queue.jobs[:-_MAX_RUNS]:
            training.panel.runs.choose(job)
            training.panel.delete.click()

    def cancel_training(self):
        self.window.training.show_panel()
        self.window.training.panel.cancel.click()

    def open(self):
        self.window.open_dropped([self._random.choice(self._files())])

    def annotate(self):
        """Open a photo, a folder of them or a file of objects; then box and cover something."""
        repair, photos = self.window.repair, self._folder / "photos"
        self._random.choice(
            [
                lambda: repair.open_photo(next(photos.iterdir())),
                lambda: repair.review.start(photos),
                lambda: repair.open(self._folder / "a.json"),
            ]
        )()
        for tool in Tool.OBJECT_BOX, Tool.OBJECT_BOX, Tool.COVER:
            self.window.commands.tools[tool].trigger()
            self.paint()
            pause(self._random.choice([0, 300]))

    def inspect(self):
        self.window.commands.workspaces[Workspace.INSPECT].trigger()
        tabs = self.window.inspecting.dock.panes[0].tabs
        tabs.setCurrentIndex(self._random.randrange(tabs.count()))

    def animate(self):
        (menu := self.window.animation.motion.menu()).aboutToShow.emit()
        for action in self._random.sample(menu.actions(), min(len(menu.actions()), 1)):
            action.trigger()

    def save(self):
        self.window.files.save_as()

    def resize(self):
        self.window.resize(self._random.randint(600, 1600), self._random.randint(300, 1000))

    def close(self):
        self._close_window()
        self._open_window()

    def _take(self, step):
        try:
            step()
        except Exception:  # noted like those of slots, so that the walk goes on
            sys.excepthook(*sys.exc_info())
        self.taken[step.__name__] += 1
        pause(self._random.choice([0, 0, 10, 40, 120]))
        wait_for(lambda: not QApplication.activeModalWidget())
        self._check_shapes()
        if step == self.open or self.taken.total() % 10 == 0:
            self.problems += audits.read_as_markup() + audits.beyond_the_keyboard(self.window)

    def _check_shapes(self):
        """Once an undo step is complete, the shapes are the same whenever it is the present one."""
        editor = self.window.editor
        if editor.is_editing:
            return
        shapes = {layer.identity: layer.coverage for layer in editor.document.layers}
        revisions = self._shapes.setdefault(editor.history, {})
        if revisions.setdefault(revision := editor.history._revision, shapes) != shapes:
            revisions[revision] = shapes
            last = editor.history.undo_name
            self.problems.append(f"a shape changed with no undo step, after the step {last}")

    def _places(self, count):
        """Places in the view, a few of them beyond its edges."""
        size, uniform = self.window.canvas.viewport().size(), self._random.uniform
        return [
            QPointF(uniform(-0.1, 1.1) * size.width(), uniform(-0.1, 1.1) * size.height())
            for _ in range(count)
        ]

    def _files(self):
        made = sorted(path for path in self._folder.iterdir() if path.is_file())
        return [*made, *sorted(self._masks.rglob("*.png"))[:3]]

    def _answer(self):
        """Whatever dialog is up gets an answer, which need not be a sensible one."""
        dialog, choice = QApplication.activeModalWidget(), self._answers.choice
        if popup := QApplication.activePopupWidget():
            popup.close()
        elif dialog is None:
            return
        elif isinstance(dialog, QMessageBox) and "download" in dialog.text().lower():
            self.problems.append(f"a download was offered: {dialog.text()}")
            dialog.button(QMessageBox.StandardButton.No).click()
        elif self._answers.random() < 0.15:
            dialog.reject()
        elif isinstance(dialog, QMessageBox):
            self.problems += audits.read_as_markup()
            choice(dialog.buttons()).click()
        elif isinstance(dialog, QFileDialog):
            if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
                path = self._folder / f"{audits.MARKUP} {choice('abc')}"
                dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
            elif dialog.fileMode() == QFileDialog.FileMode.Directory:
                path = self._masks
            else:
                path = choice(self._files())
            dialog.findChild(QWidget, "fileNameEdit").setText(str(path))
            QTimer.singleShot(0, dialog, dialog.accept)  # a timer cannot answer its own dialogs
        elif dialog.windowTitle().startswith("Train"):
            dialog.reject()  # only `train` makes runs, which it keeps small
        elif box := dialog.findChild(QDialogButtonBox):
            QTimer.singleShot(0, dialog, choice(box.buttons()).click)
        elif isinstance(dialog, CommandSearch):
            dialog.words.setText(choice(["zoom", "layer", "brush", "?"]))
            dialog.accept()

    def _open_window(self):
        self.window = MainWindow(new_document(), "cpu", seed=self._random.getrandbits(32))
        self.window.show()
        self.window.editor.history_changed.connect(self._check_shapes)
        QTest.qWaitForWindowExposed(self.window)

    def _close_window(self):
        wait_for(self.window.close)
        self.window.deleteLater()
        del self.window
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()


def _write_masks(folder):
    for number, mask in enumerate(blobs(12)):
        name = audits.MARKUP
        path = folder / name / f"{name} {number % 2}" / f"{name} {number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 * np.pad(mask, 8).repeat(3, 0).repeat(3, 1)).save(path)
    (path.parent / f"{name} broken.png").write_text("?")
    (folder / "photos").mkdir()
    for each in folder / "photos" / f"{name}.jpg", folder / "photos" / "b.png", folder / "a.jpg":
        Image.fromarray(photo_of(horse())).save(each)
    Image.fromarray(255 - 255 * horse()).save(folder / "art.png")
    (folder / "art.svg").write_text(_SVG)
    square = np.array([(0, 0), (90, 0), (90, 90), (0, 90)])
    shapes = [
        {"label": label, "shape_type": "polygon", "points": (square + corner).tolist()}
        for label, corner in [(name, 40), ("box", 100)]
    ]
    objects = {"imagePath": "a.jpg", "imageHeight": 240, "imageWidth": 320, "shapes": shapes}
    (folder / "a.json").write_text(json.dumps(objects))
    return path.parents[1]


def _rename(folder):
    """Model files in which the model, its classes and its parts have markup for names."""

    def names(count):
        return tuple(f"{audits.MARKUP} {number}" for number in range(count))

    for source in "people", "silhouettes-bbp":
        model = shapebm.load_model(source)
        parts = named_parts(names(len(model.parts))) if len(model.parts) > 1 else model.card.parts
        card = replace(model.card, name=audits.MARKUP, credit=audits.MARKUP, parts=parts)
        priors = model.priors and replace(model.priors, names=names(len(model.classes)), aliases={})
        path = folder / f"{audits.MARKUP} {source}.safetensors"
        shapebm.save_model(replace(model, card=card, priors=priors), path)
        yield str(path)


@contextlib.contextmanager
def _collecting_errors(problems):
    """From slots, from threads, and from the jobs that log them and carry on."""

    def note(kind, error, trace):
        problems.append(repr(error))
        sys.__excepthook__(kind, error, trace)

    handler, hooks = logging.Handler(logging.ERROR), (sys.excepthook, threading.excepthook)
    handler.emit = lambda record: note(*record.exc_info)
    sys.excepthook, threading.excepthook = note, lambda raised: note(*raised[:3])
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = hooks
        logging.root.removeHandler(handler)


def threads_and_children():
    """Processes are listed on Linux only."""
    lists = Path("/proc/self/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return {*threading.enumerate(), *children}


def _megabytes_in_use():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options, before = parser.parse_args(), threads_and_children()

    def rounds():
        for minute in range(1, options.minutes + 1):
            end, memory = time.monotonic() + 60, []
            while time.monotonic() < end:
                memory.append(_megabytes_in_use())
                yield
            steps = walk.taken.total()
            print(f"Minute {minute}: {steps} steps, {min(memory)} to {max(memory)} MB", flush=True)

    with tempfile.TemporaryDirectory() as folder, refusing_downloads() as attempts:
        for name in "CONFIG", "DATA", "CACHE":
            os.environ[f"SHAPEBM_{name}_DIR"] = f"{folder}/{name}"
        start_application().setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        walk = Walk(Path(folder), options.seed)
        walk.take(rounds())
    walk.problems += [f"a download was tried: {attempt}" for attempt in attempts]
    leaked = threads_and_children() - before
    print(dict(walk.taken), f"Problems: {set(walk.problems)}", f"Leaked: {leaked}", sep="\n")
    sys.exit(bool(walk.problems or leaked))


if __name__ == "__main__":
    main()
