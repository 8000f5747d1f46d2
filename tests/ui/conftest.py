import gc

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

from shapebm_app.editing.opening import new_document
from shapebm_app.ui.window import MainWindow
from tests.ui.driver import Driver


@pytest.fixture
def open_window(qtbot, kernel):
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    windows = []

    def open_window(opened=None, size=(1280, 800), device="cpu"):
        window = MainWindow(opened or new_document(), device, seed=0)
        windows.append(window)
        if size:
            window.resize(*size)
        with qtbot.waitExposed(window):
            window.show()
        return Driver(window, qtbot)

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


@pytest.fixture
def paused_user(open_window):
    """Stands in for `user` where tests wait on workers, which a streaming editor would slow."""
    driver = open_window()
    driver.window.commands.pause.setChecked(True)
    driver.catch_up()
    return driver
