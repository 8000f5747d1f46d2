"""The editor under today's names, on this commit and on those that `against_release` runs."""

try:
    from shapebm_app.document import edits
    from shapebm_app.document.storage.files import new_document
    from shapebm_app.document.tools import CanvasPoint, Tool
    from shapebm_app.ui.shell.launch import start_application
    from shapebm_app.ui.shell.window import MainWindow
except ImportError:  # before documents had layers
    from shapebm_app.editing.opening import new_document
    from shapebm_app.editing.tools import Point as CanvasPoint
    from shapebm_app.editing.tools import Tool
    from shapebm_app.ui.editor import Editor
    from shapebm_app.ui.launch import start_application
    from shapebm_app.ui.window import MainWindow

    edits = None
    Editor.layer = Editor.document
    Editor.last_update = property(lambda editor: editor.frame)

__all__ = ["MainWindow", "editing_method", "new_document", "paint_a_stroke", "start_application"]


def editing_method(earlier_name):
    """The name of the `Drawing` method through which a gesture edits."""
    return "apply" if edits else earlier_name


def paint_a_stroke(editor):
    stroke = Tool.ON_BRUSH, CanvasPoint(300, 100), CanvasPoint(400, 100), 40, False
    editor.apply(edits.paint(editor.layer, *stroke)) if edits else editor.paint(*stroke)
    editor.end_stroke()
