"""The menu of motions. Each has an animated thumbnail of the user's own creature."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QElapsedTimer, QSize, QTimer
from PySide6.QtGui import QAction, QIcon, QPixmap
from PySide6.QtWidgets import QMenu

from shapebm.animation.clips import Clip, Recipe
from shapebm.animation.motions import Motion, motions_of
from shapebm.artwork.silhouette import Silhouette
from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import BodyPlan
from shapebm_app.document.document import Document
from shapebm_app.document.edits.skeletons import plans_of, prepared_for_motions
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.timeline import Take, timeline_frames
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.scheduler import Job
from shapebm_app.ui.widgets.painting import thumbnails
from shapebm_app.ui.widgets.picture_menu import PICTURE_SIDE, PictureMenu

_FRAMES, _TICK_MS = 10, 50
_TITLES = {
    BodyPlan.PERSON: "As a Person",
    BodyPlan.QUADRUPED: "On Four Legs",
    BodyPlan.BIRD: "As a Bird",
    BodyPlan.FISH: "As a Fish",
    BodyPlan.CRAWLER: "On Six Legs or More",
}


class MotionMenu(PictureMenu):
    """The motions of a body `plan`. For None, the likeliest plan, with the others in submenus."""

    def __init__(
        self,
        title: str,
        services: Services,
        choose: Callable[[Motion], None],
        parent: QMenu,
        plan: BodyPlan | None = None,
    ) -> None:
        super().__init__(title, parent)
        self._services, self._choose, self._plan = services, choose, plan
        self._entries: dict[Motion, QAction] = {}
        self._others: dict[BodyPlan, MotionMenu] = {}
        self._pictures: dict[Motion, list[QPixmap]] = {}
        self._inputs: object = None  # what `_pictures` were drawn from
        self._clock, self._timer = QElapsedTimer(), QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._show_frames)
        self.aboutToShow.connect(self.refresh)
        self.aboutToShow.connect(self._play)
        self.aboutToHide.connect(self._timer.stop)

    def refresh(self) -> None:
        """List the motions for the active layer."""
        plan, *others = [self._plan] if self._plan else plans_of(self._services.editor.layer)
        self.clear()
        blank = QPixmap(PICTURE_SIDE, PICTURE_SIDE)
        blank.fill("transparent")
        self._entries = {}
        for motion in motions_of(plan):
            action = self.addAction(
                QIcon(blank), motion.name.title(), partial(self._choose, motion)
            )
            action.setIconVisibleInMenu(True)
            self._entries[motion] = action
        for other in others:
            if other not in self._others:
                menu = MotionMenu(_TITLES[other], self._services, self._choose, self, other)
                self._others[other] = menu
            self.addMenu(self._others[other])

    def _play(self) -> None:
        layer, motions = self._services.editor.layer, tuple(self._entries)
        inputs = layer.shape, layer.figure, motions, self._services.toolbox.theme
        if inputs != self._inputs:
            self._pictures, self._inputs = {}, inputs
            job = Job(
                "Drawing the motions", partial(_sketches, layer, motions), self._set_thumbnails
            )
            self._services.scheduler.submit(self, job)
        self._clock.start()
        self._timer.start()
        self._show_frames()

    def _set_thumbnails(self, sketches: dict[Motion, list[Silhouette]]) -> None:
        size = QSize(PICTURE_SIDE, PICTURE_SIDE) * self.devicePixelRatioF()
        ink = self._services.toolbox.theme.text
        self._pictures = {motion: thumbnails(own, size, ink) for motion, own in sketches.items()}

    def _show_frames(self) -> None:
        for motion, pictures in self._pictures.items():
            if action := self._entries.get(motion):
                loops = self._clock.elapsed() / 1000 / motion.seconds
                action.setIcon(QIcon(pictures[int(loops * len(pictures)) % len(pictures)]))


def _sketches(layer: Layer, motions: tuple[Motion, ...]) -> dict[Motion, list[Silhouette]]:
    """Rough frames of each motion, or none if the shape cannot move like that.

    The user is told the reason only on choosing a motion.
    """
    try:
        artwork, sketches = prepared_for_motions(layer, motions[0].plan), {}
        assert artwork.rig
        for motion in motions:
            clip = Clip.of_motion(Recipe(motion, _FRAMES), artwork.rig, artwork.rest)
            alone = Document((artwork,)).updated(
                clips=(clip,), active_clip=0, is_visible=True, colour=""
            )
            sketches[motion] = timeline_frames(alone, [Take(clip, _FRAMES)], is_sketch=True)
    except ShapeBMError:
        return {}
    return sketches
