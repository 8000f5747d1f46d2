"""Playing the Gibbs chain that the canvas and the Machine view both show in Inspect."""

from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.completion.conditioning import Conditioning
from shapebm.inspection.stepping import MachineLayer
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.sampling.evidence import LayerEvidence
from shapebm_app.document.edits import drawing
from shapebm_app.ui.services.chain_watch import ChainWatch
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import CanvasView, Toolbox, Workspace

SPEEDS = ((2000, 1), (1000, 1), (500, 1), (250, 1), (120, 1), (60, 1), (25, 1), (25, 8))
"""Milliseconds between steps, and the half-sweeps in each."""
USUAL_SPEED = 3

_FOLLOW_MS = 100  # during an edit; following each update would slow the painting


class ChainPlayer(QObject):
    """Plays, steps and restarts the watched chains, and keeps them up to date with the drawing.

    A chain starts from the layer's shape, and restarts whenever that shape is replaced. Once it
    has run, a brush stroke only clamps it, and it goes on from where it is. A view of another
    model gets a chain of its own, which the same controls drive.
    """

    moved = Signal()
    changed = Signal()  # whether it is active or playing, or its seed

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(editor)
        self.watch: ChainWatch | None = None
        """The watched chain of the editor's model, while the player is active."""
        self.is_playing, self.seed = False, 0
        self._editor, self._toolbox, self._speed = editor, toolbox, USUAL_SPEED
        self._viewers: dict[object, Model] = {}
        self._others: dict[Model, ChainWatch] = {}
        self._started_from: object = None  # the layer's coverage
        self._conditions: tuple[Conditioning, float] | None = None
        self._is_stroke = self._was_active = False
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)
        self._following = QTimer(self, interval=_FOLLOW_MS, singleShot=True)
        self._following.timeout.connect(self._follow)
        editor.stroke_began.connect(self._note_stroke)
        editor.picture_changed.connect(self._follow_soon)
        editor.sampling.update_arrived.connect(self._follow_soon)
        toolbox.workspace_changed.connect(self._follow)

    @property
    def is_active(self) -> bool:
        """In Inspect, or while a Machine view floats beside another workspace."""
        return self._toolbox.workspace is Workspace.INSPECT or bool(self._viewers)

    @property
    def has_chain(self) -> bool:
        return bool(self._watches)

    @property
    def is_on_canvas(self) -> bool:
        """Whether the canvas shows the watched chain.

        While that only copies the live chain of an edit, the canvas shows the live one, which is
        updated more often.
        """
        return self.watch is not None and not self._is_mirroring

    def watch_for(self, viewer: object, model: Model | None) -> ChainWatch | None:
        """The chain for `viewer` to show of `model`. None withdraws the viewer."""
        if self._viewers.get(viewer) is not model:
            self._viewers.pop(viewer, None)
            if model:
                self._viewers[viewer] = model
            self._follow()
        if model is None:
            return None
        return self.watch if self._is_editors(model) else self._others.get(model)

    def set_playing(self, playing: bool) -> None:
        self.is_playing = playing and self.has_chain
        self._timer.stop()
        if self.is_playing:
            self._show_on_canvas()
            self._timer.start(SPEEDS[self._speed][0])
        self.changed.emit()

    def set_speed(self, speed: int) -> None:
        self._speed = speed
        self.set_playing(self.is_playing)

    def half_sweep(self) -> None:
        self.set_playing(False)
        self._catch_up()
        for watch in self._watches:
            watch.chain.advance()
        self.moved.emit()

    def start_from_noise(self, seed: int | None = None) -> None:
        self._catch_up()
        self.seed = self.seed if seed is None else seed
        for watch in self._watches:
            watch.start_from(None, self.seed)
        self.changed.emit()
        self.moved.emit()

    def hold(self, watch: ChainWatch, layer: MachineLayer, is_held: bool) -> None:
        self._catch_up()
        watch.hold(layer, is_held)
        self.moved.emit()

    def keep_shape(self) -> None:
        """Make the chain's shape the layer's."""
        self._catch_up()
        if self.watch and (shown := self._editor.sampling.shape):
            snapshot = self.watch.snapshot(as_drawn=self.watch.chain.sweeps == 0)
            # The chain's grid may face the other way from that of the layer's last edit.
            self._editor.apply(
                lambda document: drawing.show_chain(document.updated(frame=shown.frame), snapshot)
            )

    @property
    def _watches(self) -> list[ChainWatch]:
        return [watch for watch in (self.watch, *self._others.values()) if watch]

    @property
    def _is_mirroring(self) -> bool:
        """Whether the chain copies the live one, which streams an edit."""
        goes_on = self._is_stroke and self.watch and self.watch.chain.has_run
        return self._editor.is_streaming and not goes_on

    def _is_editors(self, model: Model) -> bool:
        own = self._editor.model
        return own is not None and own.fingerprint == model.fingerprint

    def _catch_up(self) -> None:
        """Finish any edit first, or its result would replace what the user does next."""
        self._editor.finish()
        self._follow()
        self._show_on_canvas()

    def _show_on_canvas(self) -> None:
        if self.watch and self._toolbox.view in (CanvasView.SHAPE, CanvasView.UNCERTAINTY):
            self._toolbox.set_view(CanvasView.RAW)

    def _tick(self) -> None:
        if self._editor.is_editing and not (self._is_stroke and self.is_on_canvas):
            return
        for watch in self._watches:
            for _ in range(SPEEDS[self._speed][1]):
                watch.chain.advance()
        self.moved.emit()

    def _note_stroke(self) -> None:
        self._is_stroke = True

    def _follow_soon(self) -> None:
        if not self._editor.is_editing:
            self._follow()
        elif self.is_active and not self._following.isActive():
            self._following.start()

    def _follow(self) -> None:
        """Bring the chains up to date with the drawing."""
        editor, layer = self._editor, self._editor.layer
        had_chain, new = self.has_chain, self._renew_watches()
        conditions = editor.sampling.conditioning, layer.temperature
        has_new_conditions, self._conditions = conditions != self._conditions, conditions
        is_mirroring = self._is_mirroring
        has_new_shape = not editor.is_editing and layer.coverage is not self._started_from
        has_moved = False
        for watch in self._watches:
            restarts = watch.set_class(layer.constraints) or watch in new or is_mirroring
            restarts = restarts or (has_new_shape and not (self._is_stroke and watch.chain.has_run))
            if restarts or has_new_conditions:
                watch.set_conditions(self._conditioning_of(watch), layer.temperature)
                has_moved = True
            if restarts:
                watch.start_from(
                    editor.sampling.chain, self.seed, is_mirroring and watch is self.watch
                )
            elif has_new_conditions:
                watch.go_on()
        if is_mirroring:
            self._started_from = None
        elif not editor.is_editing:
            self._started_from, self._is_stroke = layer.coverage, False
        if (had_chain, self._was_active) != (self.has_chain, self.is_active) or new:
            self._was_active = self.is_active
            self.set_playing(self.is_playing)
        if has_moved:
            self.moved.emit()

    def _conditioning_of(self, watch: ChainWatch) -> Conditioning:
        """Paint lies on the grid of the editor's model, so no other model gets it."""
        if watch is not self.watch:
            return Conditioning()
        conditioning = self._editor.sampling.conditioning
        if not self._editor.is_streaming:
            return conditioning
        # While an edit streams, the field also holds the live chain near the old shape.
        pixels = LayerEvidence(conditioning.evidence.pixels.allowed)
        return replace(conditioning, evidence=replace(conditioning.evidence, pixels=pixels))

    def _renew_watches(self) -> list[ChainWatch]:
        """Keep one for each model that is on show. Returns those that are new."""
        old, model = self._watches, self._editor.model
        if not (self.is_active and model and model.kind != FACTOR_ANALYSIS):
            self.watch = None
        elif not (self.watch and self.watch.model is model):
            self.watch = ChainWatch(model)
        self._others = {
            other: self._others.get(other) or ChainWatch(other)
            for other in self._viewers.values()
            if other.kind != FACTOR_ANALYSIS and not self._is_editors(other)
        }
        return [watch for watch in self._watches if watch not in old]
