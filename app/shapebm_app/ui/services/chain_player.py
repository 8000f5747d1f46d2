"""Playing the Gibbs chain that the canvas and the Machine view both show in Inspect."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.completion.conditioning import Conditioning
from shapebm.inspection.stepping import MachineLayer
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.sampling.evidence import LayerEvidence
from shapebm_app.document.edits import drawing
from shapebm_app.ui.services.conditioned_chain import ConditionedChain
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import CanvasView, Toolbox, Workspace


class Speed(NamedTuple):
    interval_ms: int  # between two steps
    half_sweeps: int  # in each step


SPEEDS = (
    Speed(2000, 1),
    Speed(1000, 1),
    Speed(500, 1),
    Speed(250, 1),
    Speed(120, 1),
    Speed(60, 1),
    Speed(25, 1),
    Speed(25, 8),
)
USUAL_SPEED = 3  # an index into SPEEDS

_UPDATE_MS = 100  # between updates during an edit; more of them would slow the painting


class ChainPlayer(QObject):
    """Plays, steps and restarts Inspect's chains, and keeps them up to date with the drawing.

    A chain starts from the layer's shape, and restarts whenever that shape is replaced. Once a
    chain has run, a brush stroke only clamps its pixels and does not restart it. A view of another
    model gets a separate chain, which the same controls drive.
    """

    moved = Signal()
    changed = Signal()  # `is_active`, `is_playing` or `seed` changed

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(editor)
        self.conditioned: ConditionedChain | None = None
        """The chain of the editor's model, or None while the player is not active."""
        self.is_playing, self.seed = False, 0
        self._editor, self._toolbox, self._speed = editor, toolbox, USUAL_SPEED
        self._viewers: dict[object, Model] = {}  # the model that each view shows
        self._others: dict[Model, ConditionedChain] = {}  # for models other than the editor's
        self._started_from: object = None  # the layer's coverage
        self._conditions: tuple[Conditioning, float] | None = None
        self._is_stroke = self._was_active = False
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)
        self._update_timer = QTimer(self, interval=_UPDATE_MS, singleShot=True)
        self._update_timer.timeout.connect(self._update_chains)
        editor.stroke_began.connect(self._note_stroke)
        editor.picture_changed.connect(self._update_chains_soon)
        editor.sampling.update_arrived.connect(self._update_chains_soon)
        toolbox.workspace_changed.connect(self._update_chains)

    @property
    def is_active(self) -> bool:
        """True in Inspect, and while a floating Machine view is open in another workspace."""
        return self._toolbox.workspace is Workspace.INSPECT or bool(self._viewers)

    @property
    def has_chain(self) -> bool:
        return bool(self._chains)

    @property
    def is_on_canvas(self) -> bool:
        """Whether the canvas shows this player's chain.

        While that chain only copies the live chain of an edit, the canvas shows the live chain,
        which is updated more often.
        """
        return self.conditioned is not None and not self._is_mirroring

    def chain_for(self, viewer: object, model: Model | None) -> ConditionedChain | None:
        """Register `viewer` as showing `model`, and return its chain. None unregisters it."""
        if self._viewers.get(viewer) is not model:
            self._viewers.pop(viewer, None)
            if model:
                self._viewers[viewer] = model
            self._update_chains()
        if model is None:
            return None
        return self.conditioned if self._is_editors_model(model) else self._others.get(model)

    def set_playing(self, playing: bool) -> None:
        self.is_playing = playing and self.has_chain
        self._timer.stop()
        if self.is_playing:
            self._show_on_canvas()
            self._timer.start(SPEEDS[self._speed].interval_ms)
        self.changed.emit()

    def set_speed(self, speed: int) -> None:
        self._speed = speed
        self.set_playing(self.is_playing)

    def half_sweep(self) -> None:
        self.set_playing(False)
        self._prepare_for_command()
        for conditioned in self._chains:
            conditioned.chain.advance()
        self.moved.emit()

    def start_from_noise(self, seed: int | None = None) -> None:
        self._prepare_for_command()
        self.seed = self.seed if seed is None else seed
        for conditioned in self._chains:
            conditioned.start_from(None, self.seed)
        self.changed.emit()
        self.moved.emit()

    def hold(self, conditioned: ConditionedChain, layer: MachineLayer, is_held: bool) -> None:
        self._prepare_for_command()
        conditioned.hold(layer, is_held)
        self.moved.emit()

    def keep_shape(self) -> None:
        """Replace the layer's shape with the chain's current shape."""
        self._prepare_for_command()
        if self.conditioned and (shown := self._editor.sampling.shape):
            snapshot = self.conditioned.snapshot(as_drawn=self.conditioned.chain.sweeps == 0)
            # The chain's grid may be mirrored relative to the grid of the layer's last edit.
            self._editor.apply(
                lambda document: drawing.show_chain(document.updated(frame=shown.frame), snapshot)
            )

    @property
    def _chains(self) -> list[ConditionedChain]:
        return [
            conditioned for conditioned in (self.conditioned, *self._others.values()) if conditioned
        ]

    @property
    def _is_mirroring(self) -> bool:
        """Whether the chain copies the live chain, as it does while an edit is previewed."""
        continues = self._is_stroke and self.conditioned and self.conditioned.has_run
        return self._editor.is_streaming and not continues

    def _is_editors_model(self, model: Model) -> bool:
        own = self._editor.model
        return own is not None and own.fingerprint == model.fingerprint

    def _prepare_for_command(self) -> None:
        """Finish any edit first, or its result would overwrite what the user does next."""
        self._editor.finish()
        self._update_chains()
        self._show_on_canvas()

    def _show_on_canvas(self) -> None:
        if self.conditioned and self._toolbox.view in (CanvasView.SHAPE, CanvasView.UNCERTAINTY):
            self._toolbox.set_view(CanvasView.RAW)

    def _tick(self) -> None:
        if self._editor.is_editing and not (self._is_stroke and self.is_on_canvas):
            return
        for conditioned in self._chains:
            for _ in range(SPEEDS[self._speed].half_sweeps):
                conditioned.chain.advance()
        self.moved.emit()

    def _note_stroke(self) -> None:
        self._is_stroke = True

    def _update_chains_soon(self) -> None:
        if not self._editor.is_editing:
            self._update_chains()
        elif self.is_active and not self._update_timer.isActive():
            self._update_timer.start()

    def _update_chains(self) -> None:
        """Bring the chains up to date with the drawing."""
        editor, layer = self._editor, self._editor.layer
        had_chain = self.has_chain
        created = self._renew_chains()
        is_mirroring = self._is_mirroring  # restarting a chain can change it
        has_moved = self._update_each_chain(is_mirroring)
        if is_mirroring:
            self._started_from = None  # so that the edit's result restarts the chains
        elif not editor.is_editing:
            self._started_from = layer.coverage
            self._is_stroke = False
        if created or had_chain != self.has_chain or self._was_active != self.is_active:
            self._was_active = self.is_active
            self.set_playing(self.is_playing)  # stops if no chain is left, and emits `changed`
        if has_moved:
            self.moved.emit()

    def _update_each_chain(self, is_mirroring: bool) -> bool:
        """Restart each chain, or apply new conditions to it. Returns whether any changed."""
        editor, layer = self._editor, self._editor.layer
        conditions = editor.sampling.conditioning, layer.temperature
        has_new_conditions = conditions != self._conditions
        self._conditions = conditions
        has_new_shape = not editor.is_editing and layer.coverage is not self._started_from
        has_changed = False
        for conditioned in self._chains:
            has_new_class = conditioned.set_class(layer.constraints)
            is_only_clamped = self._is_stroke and conditioned.has_run
            must_restart = (
                not conditioned.has_started
                or has_new_class
                or is_mirroring
                or (has_new_shape and not is_only_clamped)
            )
            if not (must_restart or has_new_conditions):
                continue
            conditioned.set_conditions(self._conditioning_of(conditioned), layer.temperature)
            if must_restart:
                all_layers = is_mirroring and conditioned is self.conditioned
                conditioned.start_from(editor.sampling.chain, self.seed, all_layers)
            else:
                conditioned.apply_conditions()
            has_changed = True
        return has_changed

    def _conditioning_of(self, conditioned: ConditionedChain) -> Conditioning:
        """The conditioning for a chain. Paint applies only to the grid of the editor's model."""
        if conditioned is not self.conditioned:
            return Conditioning()
        conditioning = self._editor.sampling.conditioning
        if not self._editor.is_streaming:
            return conditioning
        # During a preview the pixels' field keeps the live chain near the old shape. Drop it.
        pixels = LayerEvidence(conditioning.evidence.pixels.allowed)
        return replace(conditioning, evidence=replace(conditioning.evidence, pixels=pixels))

    def _renew_chains(self) -> list[ConditionedChain]:
        """Keep one chain for each model that is shown. Returns the newly created chains."""
        old, model = self._chains, self._editor.model
        if not (self.is_active and model and model.kind != FACTOR_ANALYSIS):
            self.conditioned = None
        elif not (self.conditioned and self.conditioned.model is model):
            self.conditioned = ConditionedChain(model)
        self._others = {
            other: self._others.get(other) or ConditionedChain(other)
            for other in self._viewers.values()
            if other.kind != FACTOR_ANALYSIS and not self._is_editors_model(other)
        }
        return [conditioned for conditioned in self._chains if conditioned not in old]
