"""Run by test_process.py, since a process has one display scale. Prints which dabs hit."""

import json

import numpy as np
from PySide6.QtCore import QEvent, QPointF
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from shapebm.canvas.frame import ON
from shapebm_app.document.storage.files import OpenedDocument, new_document
from shapebm_app.ui.services.toolbox import CanvasView
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.driver import Driver

application = QApplication([])
window = MainWindow(OpenedDocument(new_document().document.updated(model=None)))
window.resize(900, 600)
window.show()
QTest.qWaitForWindowExposed(window)
user, scale = Driver(window), window.devicePixelRatioF()
window.toolbox.swap_brushes()
window.toolbox.set_size_step(0)
window.toolbox.set_view(CanvasView.RAW)  # which shows only the paint, as there is no model
window.canvas.zoom(8)
paper = np.array(QColor(window.toolbox.theme.paper).getRgb()[:3])

hits = []
for x, y in np.random.default_rng(0).integers(40, 200 * scale, size=(12, 2)):
    # A display reports whole device pixels, which are fractions of Qt's logical ones.
    user.drag(QPointF(x + 0.5, y + 0.5) / scale)
    window.editor.finish()
    QApplication.sendEvent(window.canvas.viewport(), QEvent(QEvent.Type.Leave))
    is_marked = (user.screen()[y, x] != paper).any()
    hits.append(bool(is_marked and (user.paint == ON).sum() == 1))
    window.commands.clear.trigger()
window.shut_down()
print(json.dumps({"scale": scale, "hits": hits}))
