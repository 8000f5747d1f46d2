import gc

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

from shapebm_app.document.document import Document
from shapebm_app.document.importing import import_artwork
from shapebm_app.document.storage.files import OpenedDocument, new_document
from shapebm_app.ui.services.toolbox import Tool
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.artwork import write_animal
from tests.ui.driver import Driver, ManualClock


@pytest.fixture
def open_window(qtbot, kernel):
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    windows = []
    # What is alive now is mostly modules and caches. Scanning those again after every test would
    # take a quarter of the test's time.
    gc.collect()
    gc.freeze()

    def open_window(opened=None, size=(1280, 800), device="cpu", real_time=False, brush=True):
        clock = None if real_time or device != "cpu" else ManualClock()
        # Drawing detail in the background would slow the many tests that are about something else.
        opened = opened or OpenedDocument(new_document().document.updated(detail=False))
        window = MainWindow(opened, device, seed=0, clock=clock)
        windows.append(window)
        if brush and not window.settings.tool:  # most tests paint
            window.toolbox.set_tool(Tool.ON_BRUSH)
        if size:
            window.resize(*size)
        with qtbot.waitExposed(window):
            window.show()
        window.services.alternatives.set_wanted(False)  # they would take most of the time
        window.editor.finish()
        return Driver(window)

    yield open_window
    while windows:
        windows[-1].shut_down()
        windows.pop().deleteLater()
    # Otherwise the next test's sampler thread might be the one to collect these Qt objects.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


@pytest.fixture
def user(open_window):
    """A window that is showing a horse."""
    driver = open_window()
    driver.settle()
    return driver


@pytest.fixture(scope="session")
def animal(tmp_path_factory):
    """A document of imported artwork, whose shape depends on no model."""
    path = write_animal(tmp_path_factory.mktemp("artwork") / "animal.png")
    return Document((import_artwork(path, new_document().document.layer),)).updated(detail=False)


@pytest.fixture
def illustrator(open_window, animal):
    """A window that is showing the `animal`."""
    return open_window(OpenedDocument(animal))


@pytest.fixture
def live_user(open_window):
    """Like `user`, but in real time and with the sampler's thread, for tests of that thread."""
    driver = open_window(real_time=True)
    driver.settle()
    return driver
