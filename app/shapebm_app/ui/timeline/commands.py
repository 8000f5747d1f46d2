"""The Animate menu."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from shapebm.rigging.motions import Motion, motions_for
from shapebm_app.document.edits import keys
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.timeline import frame_count
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.actions import ActionMaker


class TimelineCommands:
    def __init__(self, services: Services) -> None:
        self._editor, self._player = services.editor, services.player
        self._dialogs = services.dialogs

    def fill_menu(self, menu: QMenu, maker: ActionMaker) -> None:
        add = partial(maker.add, menu)
        self.show = add("&Timeline", "Shift+A", None, "filmstrip")
        self.motion_menu = menu.addMenu("&Motion")
        self.motion_menu.aboutToShow.connect(self.offer_motions)
        self.motion = self.motion_menu.menuAction()
        self.motion.setToolTip("Make the creature walk, run or fly")
        maker.set_icon(self.motion, "run-fast")
        self.play = add("&Play", "Shift+P", self._toggle_playing, "play")
        self.onion_skin = add("&Onion Skin", "Shift+O", None, "layers-triple-outline")
        for action in self.show, self.play, self.onion_skin:
            action.setCheckable(True)
        self.onion_skin.toggled.connect(self._player.set_onion_skin)
        menu.addSeparator()
        self.add_key = add("&Add Key", "Shift+K", self._add_key, "key-plus")
        self.update_key = add(
            "&Update Key", "Ctrl+Shift+K", self._on_key(keys.update_key), "refresh"
        )
        self.delete_key = add("&Delete Key", "", self._on_key(keys.delete_key), "trash-can-outline")
        self._from_pins = add("&Keys from the Pins", "", self._add_pins)
        menu.addSeparator()
        self._of_keys = [
            self.update_key,
            self.delete_key,
            add("Pre&vious Key", "<", partial(self._step, -1)),
            add("&Next Key", ">", partial(self._step, 1)),
            add("Move the Key &Earlier", "", partial(self._shift, -1)),
            add("Move the Key &Later", "", partial(self._shift, 1)),
        ]
        for signal in self._editor.history_changed, self._player.changed:
            signal.connect(self._refresh)
        self._refresh()

    def offer_motions(self) -> None:
        self.motion_menu.clear()
        for motion in motions_for(self._editor.model, self._editor.layer.figure):
            self.motion_menu.addAction(motion.name.title(), partial(self.apply_motion, motion))

    def apply_motion(self, motion: Motion) -> None:
        if self._change(0, keys.apply_motion, motion):
            self._toggle_playing()

    def go_to(self, place: int) -> None:
        self._player.stop()
        self._change(place, keys.go_to_key, place)

    def reorder(self, number: int, place: int) -> None:
        self._change(place, keys.move_key, number, place)

    def _change(self, key: int, make: Callable[..., Edit], *arguments: object) -> bool:
        """Make an edit, and then take the `key` in hand."""
        if is_done := self._editor.apply(make, *arguments):
            self.show.setChecked(True)
            self._player.take_key(max(key, 0))
        return is_done

    def _add_key(self) -> None:
        place = 0 if self._player.key is None else self._player.key + 1
        self._change(place, keys.add_key, place)

    def _add_pins(self) -> None:
        self._change(len(self._editor.document.keys), keys.keys_from_pins)

    def _on_key(self, make: Callable[..., Edit]) -> Callable[[], object]:
        def command() -> None:
            if (key := self._player.key) is not None:
                self._change(key, make, key)

        return command

    def _step(self, way: int) -> None:
        if (key := self._player.key) is not None:
            self.go_to((key + way) % len(self._editor.document.keys))

    def _shift(self, way: int) -> None:
        if (key := self._player.key) is not None:
            self.reorder(key, key + way)

    def _toggle_playing(self) -> None:
        if self._player.frames:
            self._player.stop()
        else:
            self._dialogs.attempt(self._player.play)
        self._refresh()

    def _refresh(self) -> None:
        document = self._editor.document
        for action in self._of_keys:
            action.setEnabled(bool(document.keys))
        self.play.setEnabled(frame_count(document) > 1)
        self.play.setChecked(bool(self._player.frames))
        self._from_pins.setEnabled(bool(document.pins))
