"""The editor under one set of names, on this commit and on the last release, 6331af5."""

from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow

try:
    from shapebm_app.document.storage.files import new_document

    STORES_SHAPES = True
except ImportError:
    from shapebm_app.document.files import new_document

    STORES_SHAPES = False

__all__ = [
    "MainWindow",
    "is_at_rest",
    "link_of",
    "new_document",
    "sampling_of",
    "shape_is_final",
    "start_application",
]


def sampling_of(window):
    """What has `last_update` and `newest_request`."""
    return window.sampling if STORES_SHAPES else window.editor


def link_of(window):
    return window.sampling.link if STORES_SHAPES else window.editor.sampler


def _chains_rest(window):
    sampling = sampling_of(window)
    update = sampling.last_update
    return update and update.request == sampling.newest_request and not update.busy


def shape_is_final(window):
    """Whether the canvas shows the last edit's result, which will not change again."""
    if STORES_SHAPES:
        return not window.editor.is_editing
    return _chains_rest(window) and window.renderer.finished()


def is_at_rest(window):
    """Whether the alternatives are ready too."""
    return _chains_rest(window) and (
        window.scheduler.is_idle if STORES_SHAPES else window.renderer.is_done
    )
