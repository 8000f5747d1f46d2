"""What a sketch shows: its subject, which lines are the body, which way is up, and the shape."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, Points
from shapebm.canvas.frame import Frame
from shapebm.networks import reader
from shapebm.networks.reader import BODY, PROP, SIDE, SUBJECTS, Outputs
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import to_complex, to_points
from shapebm.segments import pixel_indices
from shapebm.sketching import people
from shapebm.sketching.fitting import fitted_joints
from shapebm.sketching.lines import evenly_divided, figure_of_lines, has_ring
from shapebm.sketching.network import run_reader, run_reader_both_ways
from shapebm.storage.model_file import GENERAL_MODEL

NATURALNESS = 0.7
"""From 0, at which a shape has the sketch's proportions, to 1 for its subject's own."""

PERSON = "figures"

_LEAST_TURN = math.radians(35)  # a sketch that leans less is not rotated; the models can draw it
_SURE_TURN = 0.4  # the least length of the mean rotation, which is short if the reader is unsure
_LABEL_STEP = 2  # pixels of the reader's picture between points at which a line is classified
_SWITCHING_COST = 6.0  # nats, for a line to change its kind partway
_MAX_POINT_COST = 3  # nats; where lines cross, the network may have classified the other line
_SURELY_MISSING = -1.0  # a member's logit; below 0, since a limb may be hidden behind the other
_UNMOVED = 4  # a joint that moves by fewer pixels of the picture counts as unmoved
_LEAST_BODY = 0.3  # if less of the lines' length is classified as body, all lines count as body


@dataclass(frozen=True, eq=False)
class Reading:
    """The reader's interpretation of a sketch.

    All but `props` is rotated upright. Multiply points x + iy by `turn` to return to the sketch.
    """

    subject: str
    turn: complex
    logits: Floats | None  # of the shape, in `view`; None if the lines are only to be clamped
    view: Frame
    mirrored: bool  # whether it faces right
    sticks: Figure | None  # the sticks to draw the shape around; None if the sketch is an outline
    bones: Figure | None  # the skeleton, if it is a person
    props: list[Points]  # lines that stay thin
    lines: Sequence[Points] = ()  # of the body


class _Answer(NamedTuple):
    """The result of one pass of the network. The outputs have no batch axis."""

    outputs: Outputs[Floats]
    corner: Points  # the top left of the network's picture, on the canvas
    pixel: float  # the side of one of that picture's pixels, on the canvas

    @property
    def view(self) -> Frame:
        side = max(SIDE * self.pixel, 1)
        left, top = self.corner.tolist()
        return Frame(left, top, side, side)

    def reading(self, subject: str, turn: complex, sticks: Figure | None) -> Reading:
        mirrored = bool(self.outputs.mirrored > 0)
        return Reading(
            subject=subject,
            turn=turn,
            logits=self.outputs.shape,
            view=self.view,
            mirrored=mirrored,
            sticks=sticks,
            bones=None,
            props=[],
        )

    def plain_sticks(self, lines: list[Points]) -> Figure | None:
        """`lines` as a stick figure, or None if they are an outline or contain a ring."""
        return None if self.outputs.is_outline > 0 or has_ring(lines) else figure_of_lines(lines)

    def ink(self, lines: list[Points]) -> Points:
        """A point for each pixel's length of `lines`."""
        divided = (evenly_divided(line, self.pixel) for line in lines)
        return np.concatenate([np.zeros((0, 2)), *divided])

    def person(self, body: list[Points], props: list[Points]) -> Points:
        """The joints of a stick man, with any that are missing added."""
        ink, doubtful = self.ink(body), self.ink(props)
        is_drawn = self.outputs.members > _SURELY_MISSING
        places = fitted_joints(
            self.outputs.joints,
            is_drawn,
            ink=(ink - self.corner) / self.pixel,
            doubtful=(doubtful - self.corner) / self.pixel,
        )
        return people.with_missing_members(self.corner + self.pixel * places, is_drawn, ink)


def subject_probabilities(lines: list[Points], is_careful: bool = True) -> dict[str, float]:
    """How likely each of the reader's subjects is."""
    logits = _ask(lines, None, 0, is_careful).outputs.subjects
    return dict(zip(SUBJECTS, scipy.special.softmax(logits).tolist(), strict=True))


def likeliest_subject(lines: list[Points], is_careful: bool = True) -> str:
    probabilities = subject_probabilities(lines, is_careful)
    return max(probabilities, key=probabilities.__getitem__)


def seems_mirrored(lines: list[Points], subject: str) -> bool:
    """Whether the `subject` that `lines` show faces right."""
    return bool(_ask(lines, subject, 0, is_careful=True).outputs.mirrored > 0)


def read_sketch(
    lines: list[Points], subject: str | None, naturalness: float, is_careful: bool = True
) -> Reading:
    """Read `lines`, which must not be empty. Without a `subject`, the likeliest is used.

    is_careful: whether to average with the mirror image, which is steadier but takes twice as long.
    """
    subject = subject or likeliest_subject(lines, is_careful)
    first = _ask(lines, subject, 0, is_careful)
    body, props = _sorted_lines(lines, first)
    mean_turn = complex(*first.outputs.turn.tolist())
    is_turned = abs(cmath.phase(mean_turn)) > _LEAST_TURN and abs(mean_turn) > _SURE_TURN
    turn = mean_turn / abs(mean_turn) if is_turned and subject != GENERAL_MODEL else 1

    body = [rotated_points(line, 1 / turn) for line in body]
    props = [rotated_points(line, 1 / turn) for line in props]
    if subject == PERSON:
        return _read_person(body, props, turn, naturalness, is_careful)
    body += props  # only people have props
    answer = _ask(body, subject, naturalness, is_careful)
    return replace(answer.reading(subject, turn, answer.plain_sticks(body)), lines=body)


def _read_person(
    body: list[Points], props: list[Points], turn: complex, naturalness: float, is_careful: bool
) -> Reading:
    """Read a stick man from lines that are already upright."""
    answer = _ask(body + props, PERSON, 0, is_careful)
    drawn = answer.person(body, props)
    is_limb = [people.lies_on_bones(line, drawn) for line in props]
    body += compress(props, is_limb)
    props = [line for line, own in zip(props, is_limb, strict=True) if not own]

    joints = people.in_proportion(drawn, naturalness)
    bones, sticks = Figure.from_arrays(joints, reader.BONES), answer.plain_sticks(body)
    is_whole = (answer.outputs.members > _SURELY_MISSING).all()
    is_unmoved = np.abs(joints - drawn).max() < _UNMOVED * answer.pixel
    if not (sticks and is_whole and is_unmoved) or people.has_drawn_head(answer.ink(body), drawn):
        sticks, answer = bones, _ask(list(bones.segments), PERSON, 0)
    props = [rotated_points(line, turn) for line in people.carried_props(props, drawn, joints)]
    return replace(answer.reading(PERSON, turn, sticks), bones=bones, props=props)


def literal_reading(lines: list[Points]) -> Reading:
    """`lines` as sticks, with no guess at what they mean."""
    return Reading(
        subject=GENERAL_MODEL,
        turn=1,
        logits=None,
        view=Frame(0, 0, 1, 1),
        mirrored=False,
        sticks=figure_of_lines(lines),
        bones=None,
        props=[],
    )


def rotated_points(points: Points, turn: complex) -> Points:
    return to_points(to_complex(points) * turn)


def _ask(
    lines: list[Points], subject: str | None, naturalness: float, is_careful: bool = False
) -> _Answer:
    """Run the reader on `lines`. If `is_careful`, average the result with the mirror image's."""
    corner, pixel = reader.reader_view(np.concatenate(lines))
    ink = reader.line_picture([(line - corner) / pixel for line in lines])
    picture = np.divide(ink, 255, dtype=np.float32)
    run = run_reader_both_ways if is_careful else run_reader
    return _Answer(run(picture, reader.setting_features(subject, naturalness)), corner, pixel)


def _sorted_lines(lines: list[Points], answer: _Answer) -> tuple[list[Points], list[Points]]:
    """Split `lines` into those of the body and those of props. Lines of the ground are dropped."""
    costs = -scipy.special.log_softmax(answer.outputs.kinds, axis=0)
    found: list[list[Points]] = [[] for _ in costs]
    for line in lines:
        points = evenly_divided(line, _LABEL_STEP * answer.pixel)
        places = (points - answer.corner) / answer.pixel * costs.shape[1] / SIDE
        kinds = _cheapest_kinds(costs[:, *pixel_indices(places, costs.shape[1:])].T)
        cuts = [0, *(1 + np.flatnonzero(np.diff(kinds))).tolist(), len(points)]
        for start, stop in pairwise(cuts):
            found[kinds[start]].append(line if len(cuts) == 2 else points[max(start - 1, 0) : stop])
    lengths = [sum(np.abs(np.diff(to_complex(line))).sum() for line in each) for each in found]
    if lengths[BODY] <= _LEAST_BODY * sum(lengths):
        return lines, []
    return found[BODY], found[PROP]


def _cheapest_kinds(costs: Floats) -> list[int]:
    """A kind for each point of a line, by the Viterbi algorithm. costs: [points, kinds]."""
    switching = _SWITCHING_COST * (1 - np.eye(costs.shape[1]))
    costs = costs.clip(max=_MAX_POINT_COST)
    totals, choices = costs[0], []
    for row in costs[1:]:
        ways = totals + switching
        choices.append(ways.argmin(axis=1))
        totals = ways.min(axis=1) + row
    kinds = [int(totals.argmin())]
    for choice in reversed(choices):
        kinds.append(int(choice[kinds[-1]]))
    return kinds[::-1]
