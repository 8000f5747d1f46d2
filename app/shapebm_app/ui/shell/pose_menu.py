"""The menu of starting poses, each with a picture of its shape."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QMenu

from shapebm.artwork.silhouette import Silhouette
from shapebm.rigging.figure import Figure
from shapebm.rigging.poses import StartingPose, bundled_poses
from shapebm_app.document.edits import sticks
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import Tool, Toolbox
from shapebm_app.ui.widgets.painting import draw_silhouette, polygon_of
from shapebm_app.ui.widgets.picture_menu import PICTURE_SIDE, PictureMenu

_DRAWN_SIDE = 3 * PICTURE_SIDE  # for high-DPI screens
_STICK_WIDTH = 7


class PoseMenu(PictureMenu):
    def __init__(self, editor: Editor, toolbox: Toolbox, parent: QMenu) -> None:
        super().__init__("Starting &Pose", parent)
        self._editor, self._toolbox = editor, toolbox
        self._source = ""  # of the model whose poses are listed
        self.aboutToShow.connect(self._draw_thumbnails)

    def refresh(self) -> None:
        """List the poses of the active layer's model."""
        self.clear()
        artwork = self._editor.document.active_artwork
        self._source = artwork.model_reference.source if artwork else ""
        poses = artwork.starting_poses() if artwork else {}
        for name, figure in poses.items():
            self.addAction(name.title(), partial(self._apply_pose, name, figure)).setData(name)
        self.menuAction().setEnabled(bool(poses))

    def _draw_thumbnails(self) -> None:
        poses = bundled_poses(self._source, (_DRAWN_SIDE, _DRAWN_SIDE), 0.96)
        for action in self.actions():
            action.setIcon(_thumbnail(poses[action.data()], self._toolbox.theme.text))
            action.setIconVisibleInMenu(True)

    def _apply_pose(self, name: str, figure: Figure) -> None:
        self._editor.apply(sticks.start_from_pose, figure, name)
        self._toolbox.set_tool(Tool.POSE)


def _thumbnail(pose: StartingPose, ink: str) -> QIcon:
    """An icon of the pose's shape, or of its sticks if it has no shape."""
    picture = QPixmap(_DRAWN_SIDE, _DRAWN_SIDE)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        draw_silhouette(painter, Silhouette("", (_DRAWN_SIDE, _DRAWN_SIDE), pose.curves), ink)
        if not pose.curves:
            painter.setPen(QPen(QColor(ink), _STICK_WIDTH, c=Qt.PenCapStyle.RoundCap))
            for stick in pose.figure.segments:
                painter.drawPolyline(polygon_of(stick))
    return QIcon(picture)
