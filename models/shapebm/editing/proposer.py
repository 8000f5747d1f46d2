"""Answering requests: the machine decides the shape, and the detail network draws it.

See docs/brush.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from shapebm.arrays import Flags, Floats
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.conditioning import Conditioning, StickPredictor, with_stick_field
from shapebm.editing.candidates import (
    consensus_costs,
    draw_candidates,
    lost_outline_shares,
    silhouettes_of,
)
from shapebm.editing.conditions import grid_conditioning, present_labels, state_of_labels
from shapebm.editing.detailing import draw_shape
from shapebm.editing.merging import region_patch, whole_patch
from shapebm.editing.painting import plain_paint
from shapebm.editing.patch import FULL
from shapebm.editing.request import PLAIN_PAINT, Proposal, Request, Start
from shapebm.editing.scene import Scene, measure_scene
from shapebm.editing.sketched import sketched_proposals
from shapebm.editing.stroke_merging import stroke_patch
from shapebm.live.shortlist import Shortlist
from shapebm.live.variations import MAIN_GAIN, Likeness, Variations
from shapebm.model import Model
from shapebm.networks.detail import DetailNetwork
from shapebm.repair.fill_network import FillNetwork
from shapebm.repair.placement import Placer
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, restart_chains
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.evidence import Evidence

ALTERNATIVES = 8

_EXEMPLARS = 160  # free samples of the model, with which candidates are compared

# Numbers of chains. A model with more than `_MANY_CONNECTIONS` gets half of all but the first.
_FOLLOWING_CHAINS = 16  # for a proposal that starts from the present shape
_FRESH_CHAINS = 48  # for a proposal that starts from noise
_ALTERNATIVE_CHAINS = 96
_STROKE_CHAINS = 32  # for the alternatives to a stroke, which vary less
_MANY_CONNECTIONS = 1_500_000

_FOLLOWING = Annealing(hot=1.2, cooling_sweeps=80, settling_sweeps=20)
_WHOLE_STROKE = Annealing(cooling_sweeps=600, settling_sweeps=30)  # far parts are slow to follow
_FRESH = Annealing(cooling_sweeps=130, settling_sweeps=30)

# The weight of the fill network's outline in a hidden part. It is under one half, so that a limb
# which the machine adds stays.
_OUTLINE_SHARE = 0.4
_COST_NOISE = 0.05  # without it, each shuffle would choose the same, most typical pose
_LOST_OUTLINE_COST = 4.0
_ALTERNATIVE_ANCHORING = 0.3  # a factor on the usual fields toward the present shape
_PULLS = {Likeness.ALIKE: 0.3, Likeness.ANY: 0.0, Likeness.DIFFERENT: -0.05}
"""Logits toward the chosen shape. More repulsion gives ugly shapes."""
_DISTANCE_COSTS = {Likeness.ALIKE: 0.5, Likeness.ANY: 0.0, Likeness.DIFFERENT: -0.5}
_LOOSENESS = {Likeness.ALIKE: 0.2, Likeness.ANY: 0.7, Likeness.DIFFERENT: 1.0}
_SPARE_ALTERNATIVES = 4  # extra candidates, to replace those that duplicate an earlier one
_LEAST_DIFFERENCE = 0.002  # share of the shape's area; a smaller difference makes a duplicate

_SHARPNESS = 2.0  # the contrast that makes shares of coverage resemble the machine's probabilities


class Proposer:
    """Answers requests with one model. It is not thread-safe."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self._model, self._backend = model, backend
        # cached for the class that was last requested
        self._exemplars: tuple[object, Flags, Shortlist] | None = None

    def propose(self, request: Request) -> Proposal:
        """The best answer to `request`. The same request always gets the same answer."""
        request = self._for_model(request)
        if _is_plain_paint(request):
            return Proposal(plain_paint(request), request.frame)
        if request.reads_sketch:
            return next(sketched_proposals(self._model, self._backend, request))
        scene = measure_scene(self._model, request, partial(self._placer, request))
        if scene is None:
            return Proposal(None, request.frame)
        rng = np.random.default_rng(request.seed)
        if request.start is Start.DETAILS:
            return self._finish(scene, self._unchanged_planes(scene), request.seed)
        if self._model.card.is_general and (continued := self._continued(scene)):
            return Proposal(region_patch(scene, continued, None), scene.grid.frame)
        conditioning = grid_conditioning(self._model, request, scene.grid)
        evidence = conditioning.evidence
        if (logits := self._sticks.logits(conditioning)) is not None:
            evidence = with_stick_field(evidence, logits[:1], MAIN_GAIN)
        is_fresh = request.start is Start.NOISE or not request.coverage
        count = self._affordable(_FRESH_CHAINS) if is_fresh else _FOLLOWING_CHAINS
        candidates = self._sample(scene, conditioning, evidence, count, rng, is_fresh=is_fresh)
        if scene.is_stroke:
            return self._finish(scene, candidates.mean(axis=0)[1:], request.seed)
        if scene.zone is None or request.keeps_size:
            costs = self._costs(scene, silhouettes_of(candidates))
            costs += _COST_NOISE * rng.standard_normal(count, np.float32)
        else:
            costs = consensus_costs(candidates)
        planes = candidates[costs.argmin(), 1:]
        if request.is_hidden and len(planes) == 1 and (continued := self._continued(scene)):
            outline = scene.grid.frame.resample(continued.planes, continued.frame, self._model.size)
            planes = planes + _OUTLINE_SHARE * (outline - planes)
        return self._finish(scene, planes, request.seed)

    def alternatives(
        self, request: Request, chosen: Proposal, likeness: Likeness = Likeness.ANY
    ) -> Iterator[Proposal]:
        """Other answers to `request`, which differ from `chosen` and from each other.

        There are `ALTERNATIVES` of them, or none if the request leaves the model nothing to decide.
        """
        request = self._for_model(request)
        if _is_plain_paint(request):
            return
        if request.reads_sketch:
            others = sketched_proposals(self._model, self._backend, request, _LOOSENESS[likeness])
            yield from islice(others, ALTERNATIVES)
            return
        if request.start is not Start.DETAILS:
            request = replace(request, seen=None)
        scene = measure_scene(self._model, request, partial(self._placer, request))
        if scene is None:
            return
        rng = np.random.default_rng([request.seed, 1 + list(Likeness).index(likeness)])
        shown, spares = [_shape_in_view(scene, chosen)], _SPARE_ALTERNATIVES
        for planes in self._other_planes(scene, chosen, likeness, rng):
            proposal = self._finish(scene, planes, int(rng.integers(2**32)))
            shape = _shape_in_view(scene, proposal)
            difference = min(np.count_nonzero(shape != other) for other in shown)
            if spares and difference <= _LEAST_DIFFERENCE * np.count_nonzero(shape):
                spares -= 1
                continue
            yield proposal
            shown.append(shape)
            if len(shown) > ALTERNATIVES:
                return

    def _continued(self, scene: Scene) -> Upsampler | None:
        """The fill network's continuation of the outline through the request's region.

        Returns None unless the request is to fill a hole.
        """
        request, zone = scene.request, scene.zone
        if zone is None or scene.is_stroke or request.keeps_size or request.figure:
            return None
        free = zone.region & (scene.on <= 0.5) & (scene.off <= 0.5)
        shape = (np.where(zone.region, scene.on, scene.coverage) > 0.5) & ~free
        if (drawn := self._fill_network(shape, free)) is None:
            return None
        least, greatest = scene.view.frame.to_canvas(drawn.frame.corners, scene.view.size)
        (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
        place = Frame(left, top, width, height)
        return replace(drawn, frame=place)

    def _other_planes(
        self, scene: Scene, chosen: Proposal, likeness: Likeness, rng: np.random.Generator
    ) -> list[Floats]:
        """The machine's shapes for the alternatives and their spares, best first."""
        model, request, wanted = self._model, scene.request, ALTERNATIVES + _SPARE_ALTERNATIVES
        if request.start is Start.DETAILS:
            return [self._unchanged_planes(scene)] * wanted
        chosen_planes = self._unchanged_planes(scene)
        if chosen.planes is not None and chosen.planes.shape == chosen_planes.shape:
            chosen_planes = scene.grid.frame.resample(chosen.planes, chosen.frame, model.size)
        conditioning = grid_conditioning(model, request, scene.grid, _ALTERNATIVE_ANCHORING)
        conditioning = conditioning.with_field_toward(chosen_planes, _PULLS[likeness])
        count = self._affordable(_STROKE_CHAINS if scene.is_stroke else _ALTERNATIVE_CHAINS)
        evidence = conditioning.evidence
        if (logits := self._sticks.logits(conditioning)) is not None:
            evidence = Variations(count, rng, likeness).chain_evidence(evidence, logits)
        candidates = self._sample(scene, conditioning, evidence, count, rng, is_fresh=True)
        shapes = silhouettes_of(candidates)
        chosen_shape = chosen_planes.sum(axis=0, keepdims=True) > 0.5
        shortlist = self._shortlist(request)
        distances = shortlist.distances(shapes, chosen_shape)[:, 0]
        distances = (distances / max(float(np.median(distances)), 1e-6)).clip(max=2)
        costs = self._costs(scene, shapes) + _DISTANCE_COSTS[likeness] * distances
        rows = shortlist.choose(shapes, costs, wanted, chosen_shape)
        return [candidates[row, 1:] for row in rows]

    def _costs(self, scene: Scene, shapes: Flags) -> Floats:
        """The cost of each of the machine's `shapes` as an answer; lower is better."""
        costs, grid = self._shortlist(scene.request).costs(shapes), scene.grid
        if grid.zone is not None and scene.request.keeps_size:
            costs += _LOST_OUTLINE_COST * lost_outline_shares(
                shapes, grid.inside > 0.5, grid.zone.region
            )
        return costs

    def _sample(
        self,
        scene: Scene,
        conditioning: Conditioning,
        evidence: Evidence,
        count: int,
        rng: np.random.Generator,
        *,
        is_fresh: bool,
    ) -> Floats:
        """Run `count` chains, from noise if `is_fresh` and otherwise from the present shape."""
        model, cold = self._model, scene.request.temperature
        if is_fresh:
            starts, annealing = conditioning.restart_shape(model), replace(_FRESH, cold=cold)
            if scene.zone is None:
                starts = conditioning.restart_shapes(model, count, rng)
            return draw_candidates(self._backend, evidence, starts, count, annealing, rng)
        state = state_of_labels(model, present_labels(model, scene.grid.present), conditioning)
        is_whole_stroke = scene.zone is None and scene.disobeyed and not scene.request.figure
        annealing = replace(_WHOLE_STROKE if is_whole_stroke else _FOLLOWING, cold=cold)
        return draw_candidates(self._backend, evidence, state, count, annealing, rng)

    def _finish(self, scene: Scene, planes: Floats, seed: int) -> Proposal:
        """Draw the machine's `planes`, and merge them into the stored shape."""
        request, frame, zone = scene.request, scene.grid.frame, scene.grid.zone
        if zone is not None:
            # Clamps are binary, so the chains lack the thin limbs outside the region. Restore them.
            planes = np.where(zone.region, planes, self._with_parts(scene, planes))
        network = None
        if request.detail and self._network:
            network = self._network.for_class(request.constraints.leading_class_in(self._model))
        drawn = draw_shape(network, scene, planes, seed)
        parts = drawn if len(drawn.planes) == len(planes) else Upsampler(planes, frame)
        if zone is None:
            return Proposal(whole_patch(request, drawn, len(planes) > 1), frame, planes)
        known_parts = parts if request.parts is not None and len(planes) > 1 else None
        if scene.is_stroke:
            return Proposal(stroke_patch(scene, drawn, known_parts), frame, planes)
        return Proposal(region_patch(scene, drawn, known_parts), frame, planes)

    def _unchanged_planes(self, scene: Scene) -> Floats:
        """The shape that New Details draws: the request's preview, or else the present shape."""
        seen, model = scene.request.seen, self._model
        if seen is not None and len(seen.planes) == model.geometry.parts:
            return scene.grid.frame.resample(seen.planes, seen.frame, model.size).clip(0, 1)
        return self._with_parts(scene, model.mean_shape[1:])

    def _with_parts(self, scene: Scene, guess: Floats) -> Floats:
        """The present shape as planes. If its parts are not known, they are those of `guess`."""
        present = scene.grid.present
        shares = (present if len(present) == len(guess) else guess) + 1e-6
        inside = (0.5 + _SHARPNESS * (scene.grid.inside - 0.45)).clip(0, 1)
        return np.asarray(inside * shares / shares.sum(axis=0), np.float32)

    def _for_model(self, request: Request) -> Request:
        """`request` without parts, if the model has none."""
        return replace(request, parts=None) if self._model.geometry.parts == 1 else request

    def _affordable(self, chains: int) -> int:
        """The number of chains to run: `chains`, or half as many for a large model."""
        return chains // 2 if self._model.geometry.connections > _MANY_CONNECTIONS else chains

    @cached_property
    def _network(self) -> DetailNetwork | None:
        return self._model.detail_network()

    @cached_property
    def _fill_network(self) -> FillNetwork:
        return FillNetwork()

    @cached_property
    def _sticks(self) -> StickPredictor:
        return StickPredictor(self._model)

    def _placer(self, request: Request) -> Placer:
        return Placer(self._model, self._free_samples(request)[0].astype(np.float32))

    def _shortlist(self, request: Request) -> Shortlist:
        return self._free_samples(request)[1]

    def _free_samples(self, request: Request) -> tuple[Flags, Shortlist]:
        """Unconditioned samples of the request's class, and a shortlist that scores against
        them."""
        model, constraints = self._model, replace(request.constraints, forced=(), forced_in="")
        if self._exemplars is None or self._exemplars[0] != constraints:
            rng = np.random.default_rng(0)  # fixed, so that no answer depends on earlier requests
            priors, sampler = constraints.priors_in(model), self._backend.make(_EXEMPLARS, rng)
            mean_shape = priors.mean_shapes[0] if priors else model.mean_shape
            starts = model.clusters.draw(_EXEMPLARS, rng) if model.clusters else mean_shape
            evidence = constraints.evidence(model)
            drawn = restart_chains(sampler, starts, evidence, QUICK_ANNEALING, rng)
            self._exemplars = constraints, silhouettes_of(drawn), Shortlist(silhouettes_of(drawn))
        return self._exemplars[1:]


def _is_plain_paint(request: Request) -> bool:
    is_brush = request.region is None and request.earlier_figure is None
    return is_brush and request.reach <= PLAIN_PAINT


def _shape_in_view(scene: Scene, proposal: Proposal) -> Flags:
    """The mask after `proposal` is applied, at the resolution of the scene's view."""
    labels = (scene.request.coverage.array > FULL // 2).astype(np.uint8)
    if proposal.patch is not None:
        labels = proposal.patch.applied_to(labels)
    return labels[:: scene.view.step, :: scene.view.step].astype(bool)
