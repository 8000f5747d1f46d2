"""Pacing a Gibbs chain for an editor: quick to follow an edit, and still while the user thinks.

Time is counted in updates, each a few sweeps long. With no clock or thread, a seed fixes them all.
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
_SETTLING_UPDATES = 18  # the last of a burst
_OPENING_UPDATES = 6
_IDLE_SWEEPS = 4
_BLEND = 0.25  # the weight of a new update in the average on show

# Fields, in logits for each pixel.
_EDIT_ANCHOR = 0.25  # to the shape before the edit
_SETTLED_ANCHOR = 1.0
_HELD_ANCHOR = 2.0

_COHESION_DECAY = 0.95  # for each update
_COHESION_PERIOD = 2  # updates between renewals, which take longer than the sweeps


def opening_shape(
    sampler: Sampler, starts: Floats, evidence: Evidence, rng: np.random.Generator
) -> ChainSnapshot:
    """Quickly anneal the sampler's chains from noise, and return the best one.

    starts: the mean shape that the noise follows, or one for each chain.
    It does not import SciPy, which would delay the opening of a window.
    """
    shown = restart_chains(sampler, starts, evidence, QUICK_ANNEALING, rng)
    for strength in np.linspace(0, _SETTLED_ANCHOR, _OPENING_UPDATES, dtype=np.float32):
        sampler.set_evidence(_with_pixel_field(evidence, strength * shown))
        shown = shown + 2 * _BLEND * (sampler.run(_IDLE_SWEEPS, DEFAULT_TEMPERATURE) - shown)
    mean_shape = starts if starts.ndim == 3 else starts.mean(axis=0)
    return ChainSnapshot(shown, sampler.state()).select(rank_chains(shown, mean_shape)[0])


class LiveChain:
    """The chain that streams under the pointer. Final results come from `editing.proposer`.

    An edit starts a burst of sweeps. At first the chain moves freely, but for a weak field that
    keeps its shape from changing without cause. Then it settles under a growing field toward its
    own average, without which the average would blur thin legs away. After the burst the shape is
    held, while the chain idles anchored to it: left to drift, a chain loses its limbs.

    sampler: of one chain.
    start: the shape that is held until the first edit.
    """

    def __init__(self, sampler: Sampler, start: ChainSnapshot, evidence: Evidence) -> None:
        self._sampler, self._evidence = sampler, evidence
        self._temperature = DEFAULT_TEMPERATURE
        self._updates = 0
        self.hold(start)

    @property
    def busy(self) -> bool:
        """Whether it is still following an edit. If not, updates leave its shape as it is."""
        return self._burst_updates > 0

    def snapshot(self) -> ChainSnapshot:
        """The present shape. It obeys an edit even before any sweep has."""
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
        self._body_before_edit: Flags | None = None  # its largest piece, once that is needed
        self._obeyed: Flags | None = None  # the clamps that the shape on show obeys
        self._burst_updates = 0  # that are left
        self._cohesion = np.zeros(self._sampler.geometry.size, np.float32)

    def edit(self, evidence: Evidence, stick_logits: Floats | None = None) -> None:
        """Follow new evidence. stick_logits: the stick field's outputs, the estimate first."""
        if self._burst_updates < _SETTLING_UPDATES:
            self._before_edit, self._body_before_edit = self._shown, None
        self._obey_new_clamps(evidence.pixels)
        if stick_logits is not None:
            evidence = with_stick_field(evidence, stick_logits[:1], MAIN_GAIN)
        self._evidence, self._burst_updates = evidence, BURST_UPDATES

    def advance(self, sweeps: int = SWEEPS_PER_UPDATE) -> int:
        """Compute an update: `sweeps` sweeps in a burst and fewer when idle. Returns how many."""
        if not self.busy:
            self._sweep(_IDLE_SWEEPS, _HELD_ANCHOR * self._shown)
            return _IDLE_SWEEPS
        settled = max(1 - self._burst_updates / _SETTLING_UPDATES, 0)
        field = _SETTLED_ANCHOR * settled * self._shown
        field += _EDIT_ANCHOR * (1 - settled) * self._before_edit
        field[:, 1:] += self._cohesion
        self._shown = self._shown + _BLEND * (self._sweep(sweeps, field) - self._shown)
        self._burst_updates -= 1
        self._updates += 1
        self._cohesion *= _COHESION_DECAY
        if self._updates % _COHESION_PERIOD == 0:
            self._renew_cohesion()
        return sweeps

    def _sweep(self, sweeps: int, field: Floats) -> Floats:
        self._sampler.set_evidence(_with_pixel_field(self._evidence, field))
        return self._sampler.run(sweeps, self._temperature)

    def _obey_new_clamps(self, pixels: LayerEvidence) -> None:
        """Force the shape on show to obey the clamps that are new, of which a stroke adds few."""
        old, new = self._obeyed, pixels.allowed
        self._obeyed = new
        if new is None:
            return
        rows, columns = np.nonzero((~new if old is None else old > new).any(axis=(0, 1)))
        if len(rows):
            before = self._shown[..., rows, columns]
            after = LayerEvidence(new[..., rows, columns]).restrict(before)
            self._shown = self._shown.copy()
            self._shown[..., rows, columns] = after

    def _renew_cohesion(self) -> None:
        allowed = self._evidence.pixels.allowed
        forbidden = np.zeros(self._shown.shape[1:], bool) if allowed is None else ~allowed[0]
        wanted, unwanted = forbidden[0], np.asarray(forbidden[1:].all(axis=0))
        # What was one piece stays one, where pushing the back down might cut it in two.
        if self._body_before_edit is None:
            self._body_before_edit = largest_piece(self._before_edit[0, 0] < 0.5)
        needed = cohesion_field(self._shown[0, 0] < 0.5, wanted, unwanted, self._body_before_edit)
        np.copyto(self._cohesion, needed, where=needed != 0)


def _with_pixel_field(evidence: Evidence, field: Floats) -> Evidence:
    """`evidence` with `field` added to that of its pixels."""
    pixels = evidence.pixels
    total = field if pixels.field is None else field + pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, total))
