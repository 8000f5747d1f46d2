"""What must hold of everything on show, whatever the window is doing."""

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QGraphicsTextItem,
    QGraphicsView,
    QLabel,
    QLineEdit,
    QMenu,
    QSlider,
    QSpinBox,
    QTabBar,
    QToolButton,
    QWidget,
)

MARKUP = "<i>R&D"
"""For the names of files, classes and parts. Qt would show it as an italic RD."""

_CONTROLS = QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QSlider, QSpinBox, QTabBar


def read_as_markup():
    """The texts with `MARKUP` in them that Qt would interpret, rather than show."""
    texts = []
    for widget in QApplication.allWidgets():
        texts += [widget.toolTip(), *(action.text() for action in widget.actions())]
        if (
            isinstance(widget, QLabel) and widget.textFormat() != Qt.TextFormat.PlainText
        ) or isinstance(widget, QAbstractButton):
            texts.append(widget.text())
        elif isinstance(widget, QTabBar):
            texts += map(widget.tabText, range(widget.count()))
        elif isinstance(widget, QAbstractItemView) and (model := widget.model()):
            rows = range(min(model.rowCount(QModelIndex()), 20))
            texts += [model.index(row, 0).data(Qt.ItemDataRole.ToolTipRole) or "" for row in rows]
        elif isinstance(widget, QGraphicsView):
            items = [item for item in widget.items() if isinstance(item, QGraphicsTextItem)]
            texts += [MARKUP for item in items if "font-style:italic" in item.toHtml()]
    return [text for text in texts if "R&D" in text]


def beyond_the_keyboard(window):
    """The controls on show that take no focus, and are in no menu."""
    in_menus = {action for menu in window.findChildren(QMenu) for action in menu.actions()}

    def is_reached(widget):
        while widget.parentWidget() and isinstance(widget.parentWidget(), _CONTROLS):
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                break
            widget = widget.parentWidget()  # such as a heading, or the field of a spin box
        action = widget.defaultAction() if isinstance(widget, QToolButton) else None
        return (
            widget.focusPolicy() & Qt.FocusPolicy.TabFocus
            or (isinstance(action, QAction) and action in in_menus)
            or widget.objectName().startswith("qt_")  # a dock's buttons repeat the View menu
            or (isinstance(widget, QTabBar) and widget.parentWidget() is window)  # likewise
        )

    return [
        f"{type(widget).__name__} {widget.accessibleName() or widget.toolTip()}"
        for widget in window.findChildren(QWidget)
        if isinstance(widget, _CONTROLS) and widget.isVisible() and not is_reached(widget)
    ]
