"""The controls of a clip's timing, and of its motion if it was made from one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QToolBar, QWidget

from shapebm.animation.clips import MAX_IN_BETWEENS, Clip, Playback
from shapebm.animation.motions import EXAGGERATION_RANGE, SPEED_RANGE
from shapebm_app.document.edits.clips import set_clip_values, set_recipe_values
from shapebm_app.ui.widgets.controls import plain_label

_MAX_FRAMES = _MAX_FRAME_RATE = 60
_PERCENT_STEP = 10


class ClipSettings:
    """Adds the controls to `bar`. They make edits by calling `apply(function, *arguments)`."""

    def __init__(self, bar: QToolBar, apply: Callable[..., object]) -> None:
        self._bar = bar
        self._motion_actions: list[QAction] = []
        self._key_actions: list[QAction] = []
        self.frames = self._number("Frames", 2, _MAX_FRAMES, self._motion_actions)
        self.speed = self._percentage("Speed", SPEED_RANGE)
        self.exaggeration = self._percentage("Exaggeration", EXAGGERATION_RANGE)
        self.in_betweens = self._number("In-betweens", 0, MAX_IN_BETWEENS, self._key_actions)
        self.frame_rate = self._number("Frames a second", 1, _MAX_FRAME_RATE, self._key_actions)
        self.playback, self.travels = QComboBox(), QCheckBox("Travel")
        self.playback.addItems([each.capitalize() for each in Playback])
        self.playback.setAccessibleName("Playback")
        self.travels.setToolTip("Move across the frames, rather than stay in place")
        for control in self.playback, self.travels:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._add(" ", self.playback)
        self._gait_actions = self._add(" ", self.travels)

        of_motion, of_clip = partial(apply, set_recipe_values), partial(apply, set_clip_values)
        self.frames.valueChanged.connect(lambda n: of_motion("Frames", frames=n))
        self.speed.valueChanged.connect(lambda n: of_motion("Speed", speed=n / 100))
        self.exaggeration.valueChanged.connect(
            lambda n: of_motion("Exaggeration", exaggeration=n / 100)
        )
        self.in_betweens.valueChanged.connect(lambda n: of_clip("In-betweens", in_betweens=n))
        self.frame_rate.valueChanged.connect(lambda n: of_clip("Frame Rate", frame_rate=n))
        self.playback.activated.connect(lambda n: of_clip("Playback", playback=list(Playback)[n]))
        self.travels.clicked.connect(lambda is_on: of_clip("Travel", travels=is_on))

    def show(self, clip: Clip) -> None:
        numbers: dict[QSpinBox, float] = {
            self.in_betweens: clip.in_betweens,
            self.frame_rate: clip.frame_rate,
        }
        if recipe := clip.recipe:
            numbers[self.frames], numbers[self.speed] = recipe.frames, 100 * recipe.speed
            numbers[self.exaggeration] = 100 * recipe.exaggeration
        for box, value in numbers.items():
            with QSignalBlocker(box):
                box.setValue(round(value))
        self.playback.setCurrentIndex(list(Playback).index(clip.playback))
        self.travels.setChecked(clip.travels)
        for actions, is_shown in [
            (self._motion_actions, recipe is not None),
            (self._key_actions, recipe is None),
            (self._gait_actions, clip.advance != 0),
        ]:
            for action in actions:
                action.setVisible(is_shown)

    def _number(self, name: str, minimum: int, maximum: int, group: list[QAction]) -> QSpinBox:
        box = QSpinBox(minimum=minimum, maximum=maximum)
        box.setKeyboardTracking(False)
        box.setAccessibleName(name)
        group += self._add(f" {name} ", box)
        return box

    def _percentage(self, name: str, limits: tuple[float, float]) -> QSpinBox:
        box = self._number(
            name, round(100 * limits[0]), round(100 * limits[1]), self._motion_actions
        )
        box.setSuffix("%")
        box.setSingleStep(_PERCENT_STEP)
        return box

    def _add(self, title: str, control: QWidget) -> list[QAction]:
        return [self._bar.addWidget(plain_label(title)), self._bar.addWidget(control)]
