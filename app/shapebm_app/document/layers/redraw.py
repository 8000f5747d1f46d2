"""Redraws: the slow part of an edit, which runs in the background."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.painting import plain_paint
from shapebm.editing.proposer import Proposer
from shapebm.editing.request import Proposal, Request, Start
from shapebm.editing.reshaping import repose
from shapebm.editing.rig import Rig
from shapebm.editing.sketched import quick_proposal
from shapebm.live.variations import Likeness
from shapebm.model import Model
from shapebm.parts import Part
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.segmentation import segmenter


class Solver:
    """The samplers and networks of one model. They are not thread-safe, so hold `lock`."""

    def __init__(self, model: Model | None, backend: Backend | None = None) -> None:
        self.model, self.lock = model, threading.RLock()
        self._backend = backend or (cpu_backend(model) if model else None)
        self._proposer = Proposer(model, self._backend) if model and self._backend else None

    @cached_property
    def segmenter(self) -> segmenter.Segmenter:
        return segmenter.Segmenter(self.model, self._backend)

    def propose(self, request: Request) -> Proposal:
        """Return the model's proposal for `request`. Without a model, only apply the paint."""
        if self._proposer is None:
            return Proposal(plain_paint(request), request.frame)
        with self.lock:
            return self._proposer.propose(request)

    def alternatives(
        self, request: Request, chosen: Proposal, likeness: Likeness
    ) -> Iterator[Proposal]:
        """Yield other proposals for `request`. Each is computed only when it is needed."""
        if self._proposer is None:
            return
        proposals = self._proposer.alternatives(request, chosen, likeness)
        while True:
            with self.lock:
                proposal = next(proposals, None)
            if proposal is None:
                return
            yield proposal


class Answer(NamedTuple):
    """The result of a `Redraw`."""

    proposal: Proposal
    request: Request | None = None  # set if the model can offer alternatives for this request
    values: Mapping[str, Any] = MappingProxyType({})  # new values for fields of the layer


@dataclass(frozen=True)
class Redraw:
    """Redraws a region of the shape with the model. Subclasses compute the shape in other ways."""

    request: Request

    title: ClassVar[str] = "Drawing the shape"
    streams: ClassVar[bool] = True
    """Whether the live chain previews this redraw while the pointer is down."""

    def answer(self, solver: Solver) -> Answer:
        request = self.request
        proposal = solver.propose(request)
        # The shape came from a chain, so its alternatives should be new samples.
        if request.start is Start.DETAILS and request.seen:
            request = replace(request, start=Start.NOISE, seen=None)
        return Answer(proposal, request)

    def sketch(self) -> Silhouette | None:
        """Return an instant approximation of the result, or None if there is none."""
        return None

    def rough_preview(self) -> "Redraw | None":
        """Return a faster, rougher redraw for previews during a stroke, if `streams` is false."""
        return None


@dataclass(frozen=True)
class WholePose(Redraw):
    """Draws a whole new shape with the model, around sticks that have been posed."""


@dataclass(frozen=True)
class SketchRedraw(Redraw):
    """Draws a whole new shape with the model, from a sketch that is being drawn."""

    subject: str | None  # the sketch reader's name for the subject, or None to let the reader guess

    streams = False

    def rough_preview(self) -> Redraw:
        return _SketchPreview(self.request, self.subject)


@dataclass(frozen=True)
class _SketchPreview(SketchRedraw):
    def answer(self, solver: Solver) -> Answer:
        return Answer(quick_proposal(self.request, self.subject))


@dataclass(frozen=True)
class Repose(Redraw):
    """Bends the shape to the pose of `rig`."""

    shape: Silhouette  # the layer's stored shape
    rig: Rig
    parts: tuple[Part, ...]

    streams = False

    def sketch(self) -> Silhouette:
        return self.rig.sketch(self.request.coverage.size, self.parts)

    def answer(self, solver: Solver) -> Answer:
        shape, rig = self.posed_shape(), self.rig
        frame = replace(self.request.frame, mirrored=rig.mirrored)
        if solver.model:
            frame = rig.posed_skin_for(solver.model).frame
        # With roles, `rig.mirrored` is the way that the creature faces, not the model's mirroring.
        if rig.pose.roles:
            frame = replace(frame, mirrored=self.request.frame.mirrored)
        rig = replace(rig, is_stale=False, stored_pose=None)
        values = {"shape": shape, "rig": rig, "is_draft": False}
        return Answer(Proposal(None, frame), values=values)

    def posed_shape(self) -> Silhouette:
        rig = self.rig
        posed = rig.finished(self.request.coverage.size, self.parts)
        if rig.stored_pose is None or (rig.original and posed is rig.original.shape):
            return posed
        return repose(self.shape, posed, rig.in_pose(rig.stored_pose).pieces, rig.pieces)
