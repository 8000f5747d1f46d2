"""The Animate menu."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from shapebm.animation.clips import Recipe
from shapebm.animation.motions import USUAL_FRAMES, Motion
from shapebm_app.document.edits import clips, keys, props
from shapebm_app.document.edits.edit import Edit, set_values
from shapebm_app.document.timeline import current_take
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import Tool
from shapebm_app.ui.timeline.motion_menu import MotionMenu
from shapebm_app.ui.widgets.actions import ActionMaker


class TimelineCommands:
    def __init__(self, services: Services) -> None:
        self._editor, self._player = services.editor, services.player
        self._services, self._dialogs = services, services.dialogs
        self._tool = services.toolbox.tool
        self.rename: Callable[[], object] = lambda: None
        """Starts editing the active clip's name. `TimelinePanel` sets it."""

    def fill_menu(self, menu: QMenu, maker: ActionMaker) -> None:
        add = partial(maker.add, menu)
        self.show = add("&Timeline", "Shift+A", None, "filmstrip")
        self.motion_menu = MotionMenu("&Motion", self._services, self.add_motion, menu)
        self.motion = menu.addMenu(self.motion_menu)
        self.motion.setToolTip("Add a clip in which the creature walks, jumps or flies")
        maker.set_icon(self.motion, "run-fast")
        self.play = add("&Play", "Shift+P", self._toggle_playing, "play")
        self.onion_skin = add("&Onion Skin", "Shift+O", None, "layers-triple-outline")
        self.pale = add("Pale &Far Limbs", "", self._set_pale, "circle-half-full")
        for action in self.show, self.play, self.onion_skin, self.pale:
            action.setCheckable(True)
        self.onion_skin.toggled.connect(self._player.set_onion_skin)
        self.rest = add("&Rest Pose", "", self._editor.command(keys.go_to_rest), "human")
        menu.addSeparator()
        self.new_clip = add("New &Clip", "", partial(self._change, 0, clips.add_clip), "plus")
        self.delete_clip = add(
            "De&lete Clip", "", partial(self._change, 0, clips.delete_clip), "minus"
        )
        self._clip_actions = [
            self.delete_clip,
            add("Dupl&icate Clip", "", partial(self._change, 0, clips.duplicate_clip)),
            add("Rename Clip", "", self._rename),
        ]
        menu.addSeparator()
        self.attach = add("Attach to a &Bone", "", partial(self._attach, False), "sword")
        self.trail = add("Attac&h and Trail", "", partial(self._attach, True), "weather-windy")
        for action, name, tip in [
            (self.attach, "Attach", "as a rigid prop"),
            (self.trail, "Trail", "so that it trails, as a cape does"),
        ]:
            action.setIconText(name)
            action.setToolTip(f"Attach the selection, or this layer, to a bone {tip}")
        menu.addSeparator()
        self.add_key = add("&Add Key", "Shift+K", self._add_key, "key-plus")
        self.update_key = add(
            "&Update Key", "Ctrl+Shift+K", self._on_key(keys.update_key), "refresh"
        )
        self.delete_key = add("&Delete Key", "", self._on_key(keys.delete_key), "trash-can-outline")
        self._from_pins = add("&Keys from the Pins", "", self._add_pins)
        menu.addSeparator()
        self._key_actions = [
            self.update_key,
            self.delete_key,
            add("Pre&vious Key", "<", partial(self._step, -1)),
            add("&Next Key", ">", partial(self._step, 1)),
            add("Move the Key &Earlier", "", partial(self._shift, -1)),
            add("Move the Ke&y Later", "", partial(self._shift, 1)),
        ]
        for signal in self._editor.history_changed, self._player.changed:
            signal.connect(self._refresh)
        self._services.toolbox.changed.connect(self._on_tool_changed)
        self._refresh()

    def add_motion(self, motion: Motion) -> None:
        if self._change(0, clips.add_motion, Recipe(motion, USUAL_FRAMES)):
            self._toggle_playing()

    def keep_playing(self, make: Callable[..., Edit], *arguments: object, **values: object) -> None:
        """Apply an edit. If a clip was playing, restart it with the result."""
        was_playing = bool(self._player.frames)
        self._editor.apply(make, *arguments, **values)
        if was_playing:
            self._player.stop()
            self._toggle_playing()

    def go_to(self, place: int) -> None:
        self._player.stop()
        self._change(place, keys.go_to_key, place)

    def reorder(self, number: int, place: int) -> None:
        self._change(place, keys.move_key, number, place)

    def _change(self, key: int, make: Callable[..., Edit], *arguments: object) -> bool:
        """Apply an edit. If it succeeds, show the timeline and select the key at index `key`."""
        is_done = self._editor.apply(make, *arguments)
        if is_done:
            self.show.setChecked(True)
            self._player.select_key(max(key, 0))
        return is_done

    def _set_pale(self) -> None:
        self.keep_playing(set_values, "Pale Far Limbs", pales_far_limbs=self.pale.isChecked())

    def _rename(self) -> None:
        self.show.setChecked(True)
        self.rename()

    def _attach(self, trails: bool) -> None:
        editor = self._editor
        if area := editor.selected_area:
            is_done = editor.apply(props.attach_selection, area, trails)
        else:
            is_done = editor.apply(props.attach_to_layer_below, trails)
        if is_done:
            editor.select(None)
            self._services.toolbox.set_tool(Tool.RIG)  # shows the prop's anchor

    def _on_tool_changed(self) -> None:
        """Go to the rest pose, in which the limbs are apart, when the Rig tool is selected."""
        before, self._tool = self._tool, self._services.toolbox.tool
        if self._tool is Tool.RIG and before is not Tool.RIG:
            self._player.stop()
            if self.rest.isEnabled():
                self.rest.trigger()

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

    def _step(self, direction: int) -> None:
        if (key := self._player.key) is not None:
            self.go_to((key + direction) % len(self._editor.document.keys))

    def _shift(self, direction: int) -> None:
        if (key := self._player.key) is not None:
            self.reorder(key, key + direction)

    def _toggle_playing(self) -> None:
        if self._player.frames:
            self._player.stop()
        else:
            self._dialogs.attempt(self._player.play)
        self._refresh()

    def _refresh(self) -> None:
        document = self._editor.document
        for action in self._key_actions:
            action.setEnabled(bool(document.keys))
        for action in self._clip_actions:
            action.setEnabled(bool(document.clips))
        take, artwork = current_take(document), document.active_artwork
        self.rest.setEnabled(bool(artwork and artwork.rest))
        self.pale.setEnabled(artwork is not None)
        self.pale.setChecked(bool(artwork and artwork.pales_far_limbs))
        self.play.setEnabled(take is not None and take.frames > 1)
        self.play.setChecked(bool(self._player.frames))
        self._from_pins.setEnabled(bool(document.pins))
