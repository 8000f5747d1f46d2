"""A Gibbs chain for an editor: it follows an edit quickly, and holds its shape between edits.

Time is counted in updates, each a few sweeps long. There is no clock or thread here, so a seed
determines every update.
"""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Flags, Floats
from shapebm.completion.conditioning import with_stick_field
from shapebm.live.cohesion import cohesion_field, largest_piece
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN_GAIN, rank_chains
from shapebm.sampling.annealing import QUICK_ANNEALING, restart_chains
from shapebm.sampling.chains import Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

SWEEPS_PER_UPDATE = 32
DEFAULT_TEMPERATURE = 0.8
OPENING_CHAINS = 9
"""How many chains `opening_shape` should have to choose from."""

BURST_UPDATES = 45
_SETTLING_UPDATES = 18  # at the end of a burst
_OPENING_UPDATES = 6
_IDLE_SWEEPS = 4
_BLEND = 0.25  # the weight of a new update in the displayed running average

# The strengths of fields that pull each pixel toward a shape, in logits.
_EDIT_ANCHOR = 0.25  # toward the shape before the edit
_SETTLED_ANCHOR = 1.0  # toward the displayed shape, at the end of a burst
_HELD_ANCHOR = 2.0  # toward the displayed shape, while idle

_COHESION_DECAY = 0.95  # for each update
_COHESION_PERIOD = 2  # updates between computations of that field, which is slower than the sweeps


def opening_shape(
    sampler: Sampler, starts: Floats, evidence: Evidence, rng: np.random.Generator
) -> ChainSnapshot:
    """Quickly anneal the sampler's chains from noise, and return the best one.

    starts: the mean shape from which the noise is drawn, or one for each chain.
    This function avoids SciPy, whose import would delay the opening of a window.
    """
    shown = restart_chains(sampler, starts, evidence, QUICK_ANNEALING, rng)
    for strength in np.linspace(0, _SETTLED_ANCHOR, _OPENING_UPDATES, dtype=np.float32):
        sampler.set_evidence(_with_pixel_field(evidence, strength * shown))
        shown = shown + 2 * _BLEND * (sampler.run(_IDLE_SWEEPS, DEFAULT_TEMPERATURE) - shown)
    mean_shape = starts if starts.ndim == 3 else starts.mean(axis=0)
    return ChainSnapshot(shown, sampler.state()).select(rank_chains(shown, mean_shape)[0])


class LiveChain:
    """The chain that is displayed during a stroke. Final results come from `editing.proposer`.

    An edit starts a burst of sweeps. At first, only a weak field pulls the chain toward its shape
    before the edit, to avoid needless changes. Then a growing field pulls it toward its own running
    average; without that field, averaging would blur thin legs away. After the burst, the displayed
    shape is fixed and the chain stays anchored to it, because a free chain slowly loses its limbs.

    sampler: a sampler with one chain.
    start: the shape that is held until the first edit.
    """

    def __init__(self, sampler: Sampler, start: ChainSnapshot, evidence: Evidence) -> None:
        self._sampler, self._evidence = sampler, evidence
        self._temperature = DEFAULT_TEMPERATURE
        self._updates = 0
        self.hold(start)

    @property
    def busy(self) -> bool:
        """Whether a burst is running. Otherwise, updates do not change the displayed shape."""
        return self._burst_updates > 0

    def snapshot(self) -> ChainSnapshot:
        """The displayed shape and the chain's state. Both obey new clamps even before a sweep."""
        state = self._sampler.state()
        pixels = self._evidence.pixels.obey(state.pixels)
        return ChainSnapshot(self._shown, replace(state, pixels=pixels))

    def use_sampler(self, sampler: Sampler) -> None:
        """Move the chain to another back end."""
        sampler.set_state(self._sampler.state())
        self._sampler = sampler

    def set_temperature(self, temperature: float) -> None:
        self._temperature = temperature

    def hold(self, shape: ChainSnapshot) -> None:
        """Show `shape`, and keep it as it is until the next edit."""
        shape = shape.fitted_to(self._sampler.geometry)
        self._sampler.set_state(shape.state)
        self._shown = self._before_edit = shape.probabilities
        self._body_before_edit: Flags | None = None  # its largest piece, computed on demand
        self._obeyed: Flags | None = None  # the clamps already applied to `_shown`
        self._burst_updates = 0  # remaining in the present burst
        self._cohesion = np.zeros(self._sampler.geometry.size, np.float32)

    def edit(self, evidence: Evidence, stick_logits: Floats | None = None) -> None:
        """Start a burst of sweeps under new evidence.

        stick_logits: the stick field's outputs, [1 + guesses, height, width]. Only the first is
        used.
        """
        if self._burst_updates < _SETTLING_UPDATES:
            self._before_edit, self._body_before_edit = self._shown, None
        self._obey_new_clamps(evidence.pixels)
        if stick_logits is not None:
            evidence = with_stick_field(evidence, stick_logits[:1], MAIN_GAIN)
        self._evidence, self._burst_updates = evidence, BURST_UPDATES

    def advance(self, sweeps: int = SWEEPS_PER_UPDATE) -> int:
        """Run one update: `sweeps` sweeps in a burst, or fewer when idle. Returns their number."""
        if not self.busy:
            self._sweep(_IDLE_SWEEPS, _HELD_ANCHOR * self._shown)
            return _IDLE_SWEEPS
        settled = max(1 - self._burst_updates / _SETTLING_UPDATES, 0)  # rises from 0 to 1
        field = _SETTLED_ANCHOR * settled * self._shown
        field += _EDIT_ANCHOR * (1 - settled) * self._before_edit
        field[:, 1:] += self._cohesion
        self._shown = self._shown + _BLEND * (self._sweep(sweeps, field) - self._shown)
        self._burst_updates -= 1
        self._updates += 1
        self._cohesion *= _COHESION_DECAY
        if self._updates % _COHESION_PERIOD == 0:
            self._update_cohesion()
        return sweeps

    def _sweep(self, sweeps: int, field: Floats) -> Floats:
        self._sampler.set_evidence(_with_pixel_field(self._evidence, field))
        return self._sampler.run(sweeps, self._temperature)

    def _obey_new_clamps(self, pixels: LayerEvidence) -> None:
        """Apply the new clamps to the displayed shape. During a stroke, only a few are new."""
        old, new = self._obeyed, pixels.allowed
        self._obeyed = new
        if new is None:
            return
        newly_forbidden = ~new if old is None else old & ~new
        rows, columns = np.nonzero(newly_forbidden.any(axis=(0, 1)))
        if len(rows):
            before = self._shown[..., rows, columns]
            after = LayerEvidence(new[..., rows, columns]).restrict(before)
            self._shown = self._shown.copy()
            self._shown[..., rows, columns] = after

    def _update_cohesion(self) -> None:
        allowed = self._evidence.pixels.allowed
        forbidden = np.zeros(self._shown.shape[1:], bool) if allowed is None else ~allowed[0]
        wanted, unwanted = forbidden[0], np.asarray(forbidden[1:].all(axis=0))
        # Keep the body in one piece: erasing part of an animal's back might otherwise split it.
        if self._body_before_edit is None:
            self._body_before_edit = largest_piece(self._before_edit[0, 0] < 0.5)
        needed = cohesion_field(self._shown[0, 0] < 0.5, wanted, unwanted, self._body_before_edit)
        np.copyto(self._cohesion, needed, where=needed != 0)


def _with_pixel_field(evidence: Evidence, field: Floats) -> Evidence:
    """`evidence` with `field` added to that of its pixels."""
    pixels = evidence.pixels
    total = field if pixels.field is None else field + pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, total))
