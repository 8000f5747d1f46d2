"""Doodles of animals and things: as sticks, as outlines, or built from simple parts.

Most numbers here are probabilities, or lengths as fractions of the animal's longer side.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.random import Generator
from shapely.geometry.base import BaseGeometry

from shapebm.rigging.skeleton import Complex, to_complex, to_points, unit
from shapebm.training.doodles import shapes
from shapebm.training.doodles.pen import Doodle, ellipse, resampled, ring, scatter, scribble

_THICKEST_STICK = 0.12  # a thing with a greater `depth` is never drawn as sticks
_LEGGED = "mammals", "birds"


class Animal(NamedTuple):
    """A silhouette that faces left, scaled so that its longer side is 1."""

    subject: str
    outlines: list[Complex]  # the outer one first
    limbs: list[Complex]  # of a simple skeleton, each from its root
    tips: list[int]  # the indices of the limbs that have a free end
    skeleton: list[Complex]  # the lines of the exact skeleton
    depth: float  # the radius of the largest circle inside

    @property
    def weight(self) -> float:
        """The probability that this animal is used when it is picked.

        Compact animals are used less. Otherwise any doodle with short legs would become a hamster.
        """
        area = shapes.as_area(self.outlines[0])
        solidity = area.area / area.convex_hull.area
        least = {"mammals": 0.1, "birds": 0.45}.get(self.subject, 1)
        return float(np.interp(solidity, (0.62, 0.8), (1, least)))


def animal_doodle(animal: Animal, naturalness: float, rng: Generator) -> Doodle:
    """Draw a random doodle of `animal`, with the shape that the reader should make of it.

    naturalness: 0 gives that shape the doodle's distorted proportions, and 1 the animal's own.
    """
    area, kind = shapes.as_area(animal.outlines[0]).simplify(0.006), rng.random()
    head = _find_head(animal, area, rng)
    if animal.subject == "anything" and animal.depth > _THICKEST_STICK:
        kind = 1  # nobody draws a ball as a stick
    doodle = Doodle(body=[], shape=[], is_outline=kind > 0.33, is_tidy=kind < 0.15)
    if kind < 0.09:
        doodle.body = animal.skeleton
    elif kind < 0.33:
        doodle.body = _as_sticks(animal, head, doodle.is_tidy, rng)
    elif kind > 0.8 and animal.subject == "fish":
        doodle.body = _crossed_fish(animal, rng)
    else:
        draw = _as_outline if kind < 0.62 or animal.subject == "anything" else _as_simple_parts
        doodle.body, flesh = draw(animal, area, head, rng)
        doodle.body += _markings(animal, flesh, head, rng)

    # The first warp varies the animal itself. The second imitates a drawing's wrong proportions.
    variation = _random_warp(area, head, 0.5, rng)
    mistake = _random_warp(area, head, 0 if doodle.is_tidy else rng.uniform(0.3, 1.3), rng)
    dense = [line if doodle.is_tidy else resampled(line) for line in doodle.body]
    places = np.concatenate(dense)
    moved = places + variation(places) + mistake(places)
    doodle.body = np.split(moved, np.cumsum([len(line) for line in dense[:-1]], dtype=int))
    doodle.shape = [
        each + variation(each) + (1 - naturalness) * mistake(each) for each in animal.outlines
    ]
    return doodle


class _Head(NamedTuple):
    centre: complex
    radius: float  # of the drawn head
    limb: int  # the index of the limb that it lies on


def _find_head(animal: Animal, area: BaseGeometry, rng: Generator) -> _Head | None:
    """Guess the head: the thick place near the tip that is furthest forward and up."""
    if animal.subject not in _LEGGED or not animal.tips:
        return None
    found = []
    for tip in animal.tips:
        line = resampled(animal.limbs[tip])[-9:]
        depths = np.asarray(shapely.distance(area.boundary, shapely.points(to_points(line))))
        best = int((depths.clip(max=0.05) + 0.004 * np.arange(len(line))).argmax())
        score = 5 * min(depths[best], 0.04) - line[best].real - 0.35 * line[best].imag
        found.append((score, line[best], tip))
    _, centre, tip = max(found, key=lambda each: each[0])
    largest = 0.14 if rng.random() < 0.75 else 0.21
    return _Head(centre, rng.uniform(0.055, largest), tip)


def _as_sticks(animal: Animal, head: _Head | None, is_tidy: bool, rng: Generator) -> list[Complex]:
    """Draw the limbs as lines, perhaps with a ring for the head."""
    lines = [_simplified(limb, rng.choice([0, 0.05, 0.1])) for limb in animal.limbs]
    if animal.subject == "mammals" and not is_tidy:
        lines = _with_plain_legs(animal, lines, rng)
    if rng.random() < 0.2 and len(animal.tips) > 3:
        del lines[rng.choice(animal.tips)]
    if head and rng.random() < (0.2 if is_tidy else 0.6):
        disc = shapes.as_area(ellipse(head.centre, head.radius))
        lines = [part for line in lines for part in shapes.outside(line, disc)]
        lines += [ring(head.centre, head.radius, rng), *_ears_or_beak(animal, head, rng)]
    return lines


def _as_outline(
    animal: Animal, area: BaseGeometry, head: _Head | None, rng: Generator
) -> tuple[list[Complex], BaseGeometry]:
    """Draw one rounded, simplified outline, in which thin limbs become tubes or sticks.

    Returns the lines, and the area that they enclose.
    """
    thin = min(rng.uniform(0.005, 0.035), 0.6 * animal.depth)
    flesh, sticks = area, []
    if rng.random() < 0.8:
        flesh = shapes.largest(shapes.buffered(shapes.buffered(area, -thin), thin))
        limbs = [_simplified(limb, rng.uniform(0, 0.08)) for limb in animal.limbs]
        if animal.subject in _LEGGED:
            limbs = _with_plain_legs(animal, limbs, rng)
        if rng.random() < (0.7 if animal.subject == "birds" else 0.25):
            sticks = limbs
        else:
            radius, is_round = rng.uniform(0.012, 0.05), rng.random() < 0.5
            tubes = [shapes.tube(limb, radius, is_round) for limb in limbs if rng.random() < 0.93]
            flesh = shapely.union_all([flesh, *tubes])
    if head and rng.random() < 0.3:
        flesh = flesh.union(_head_area(head, rng))
    blunt = rng.uniform(0.002, 0.05)
    flesh = shapes.buffered(shapes.buffered(flesh, blunt), -blunt * rng.uniform(0.4, 1))
    flesh = flesh.simplify(rng.choice([0.004, 0.012, 0.025, 0.045]))
    lines = [line for line in shapes.lines_of(flesh) if np.abs(line - line[0]).max() > 0.08]
    return lines + [part for stick in sticks for part in shapes.outside(stick, flesh)], flesh


def _as_simple_parts(
    animal: Animal, area: BaseGeometry, head: _Head | None, rng: Generator
) -> tuple[list[Complex], BaseGeometry]:
    """Draw the body, the head and the limbs as separate figures. Returns the lines and the body."""
    radius = animal.depth * rng.uniform(0.5, 0.85)
    core = shapes.buffered(shapes.largest(shapes.buffered(area, -radius)), radius)
    body = _plain_body(core, animal.subject, rng)
    parts, sticks = [body], []
    if head and rng.random() < 0.8:
        parts.append(_head_area(head, rng))
    limbs = [_simplified(limb, rng.choice([0.03, 0.1])) for limb in animal.limbs]
    if animal.subject in _LEGGED:
        limbs = _with_plain_legs(animal, limbs, rng)
    if rng.random() < {"fish": 1, "birds": 0.5}.get(animal.subject, 0):  # fins and wings as wedges
        for piece in shapely.get_parts(area.difference(shapes.buffered(core, 0.02))):
            is_broad = piece.area > 0.45 * piece.convex_hull.area or animal.subject == "fish"
            if piece.area > rng.uniform(0.002, 0.012) and is_broad:
                parts.append(shapes.buffered(piece.convex_hull, 0.02).simplify(0.04))
        if animal.subject == "fish":
            limbs = []
    are_sticks, width = rng.random() < 0.55, rng.uniform(0.013, 0.045)
    is_round, covered = rng.random() < 0.5, shapely.union_all(parts)
    for number, limb in enumerate(limbs):
        is_neck = head is not None and number == head.limb
        if not shapes.outside(limb, shapes.buffered(covered, 0.01)):
            continue
        if is_neck:
            stick_chance = 0.3
        elif are_sticks:
            stick_chance = 0.93
        else:
            stick_chance = 0.1
        if rng.random() < stick_chance:
            sticks.append(limb)
        else:
            parts.append(shapes.tube(limb, width * (1.4 if is_neck else 1), is_round))
    flesh, joining = shapely.union_all(parts), rng.random()
    lines = shapes.lines_of(flesh)
    if joining > 0.35:  # outline each part, where earlier parts do not hide it
        lines = []
        front: BaseGeometry = shapely.Polygon()
        for part in parts:
            hidden = front if joining < 0.85 else shapes.buffered(front, -0.03)
            lines += [
                seen for line in shapes.lines_of(part) for seen in shapes.outside(line, hidden)
            ]
            front = front.union(part)
    lines += [part for stick in sticks for part in shapes.outside(stick, flesh)]
    if head:
        lines += _ears_or_beak(animal, head, rng)
    return lines, body


def _crossed_fish(animal: Animal, rng: Generator) -> list[Complex]:
    """Two arcs from the nose, which cross to make the tail."""
    outline = animal.outlines[0]
    nose, rear = outline[outline.real.argmin()], outline[outline.real > outline.real.max() - 0.1]
    along, crossing = np.linspace(0, 1, 20), rng.uniform(0.68, 0.86)
    heights = np.where(
        along < crossing,
        animal.depth * rng.uniform(0.9, 1.9) * np.abs(np.sin(np.pi * along / crossing)) ** 0.75,
        -rng.uniform(0.08, 0.25) * (along - crossing) / (1 - crossing),
    )
    lower, upper = (nose + (rear.mean() - nose) * (along + side * heights) for side in (1j, -1j))
    lines = [np.r_[lower[::-1], upper]]
    has_closed_tail = rng.choice([False, True, True, True])
    if has_closed_tail:
        lines.append(np.array([lower[-1], upper[-1]]))
    return lines


def _plain_body(core: BaseGeometry, subject: str, rng: Generator) -> BaseGeometry:
    """A simple body: `core` itself, or an oval, a box or a curly outline of the same size."""
    if rng.random() < 0.3:
        return shapes.buffered(core, rng.uniform(-0.005, 0.03))
    corners = to_complex(shapely.get_coordinates(shapely.oriented_envelope(core)))
    short, long = sorted(np.diff(corners)[:2] / 2, key=abs)
    ratio = abs(short / long) * rng.lognormal(0.08, 0.2)
    power = rng.choice([1, 1, 0.7, 0.3] if subject == "mammals" else [1])
    outline = ellipse(corners[:4].mean(), long * rng.lognormal(0.03, 0.08), ratio, power)
    body = shapes.as_area(outline)
    if subject == "mammals" and rng.random() < 0.15:
        curl = rng.uniform(0.03, 0.07)
        curls = [shapes.as_area(ellipse(each, curl)) for each in resampled(outline, 1.7 * curl)]
        return shapely.union_all([body, *curls])
    return body


def _head_area(head: _Head, rng: Generator) -> BaseGeometry:
    axis = head.radius * np.exp(1j * rng.normal(-0.3, 0.4))
    return shapes.as_area(ellipse(head.centre, axis, rng.uniform(0.5, 1), rng.choice([1, 1, 0.6])))


def _with_plain_legs(animal: Animal, limbs: list[Complex], rng: Generator) -> list[Complex]:
    """`limbs`, usually with the legs straightened and with hidden legs added."""
    ground = animal.outlines[0].imag.max()
    legs = [tip for tip in animal.tips if limbs[tip][-1].imag > ground - 0.07]
    if rng.random() < 0.3 or not legs:
        return limbs
    count = rng.choice([2, 4, 4]) if animal.subject == "mammals" else 2
    if animal.subject == "birds":  # a bird's tail may reach the ground too
        legs = [leg for leg in legs if abs((limbs[leg][-1] - limbs[leg][0]).real) < 0.2]
    limbs = list(limbs)
    added_legs: list[Complex] = []
    upright = rng.uniform(0.3, 1)
    for leg in legs:
        root, foot = limbs[leg][0], limbs[leg][-1]
        top = complex(root.real + upright * (foot - root).real, root.imag)
        limbs[leg] = np.array([root, top, foot + 0.015 * scatter(rng, 1)[0]])
        if len(legs) + len(added_legs) < count and rng.random() < 0.75:
            inward = np.sign(animal.outlines[0].real.mean() - foot.real) * rng.uniform(0.05, 0.14)
            added_legs.append(np.r_[root, limbs[leg][1:] + inward + 0.012 * scatter(rng, 2)])
    return limbs + added_legs


def _ears_or_beak(animal: Animal, head: _Head, rng: Generator) -> list[Complex]:
    """Wedges on the head: two ears, or for a bird a beak. Sometimes there are none."""
    if rng.random() < 0.45:
        return []
    ways = -np.exp(1j * rng.normal([1.5, 2.3], 0.25))
    if animal.subject == "birds":
        ways = -np.exp(1j * rng.normal([0], 0.3))
    wedge = np.array([0.85 + 0.3j, rng.uniform(1.3, 2), 0.85 - 0.3j])
    return [head.centre + head.radius * way * wedge for way in ways]


def _markings(
    animal: Animal, flesh: BaseGeometry, head: _Head | None, rng: Generator
) -> list[Complex]:
    """What people draw on and in an animal: an eye, stripes, spots, a wing, a mane or a tail."""
    marks: list[Complex] = []
    outline, middle, kind = animal.outlines[0], shapes.middle_of(flesh), rng.random()
    if rng.random() < 0.45:
        eye = head.centre if head else 0.25 * middle + 0.75 * outline[outline.real.argmin()]
        marks.append(ring(eye + 0.012 * scatter(rng, 1)[0], rng.uniform(0.004, 0.022), rng))
    elif head and rng.random() < 0.3:
        marks += _face(head, rng)
    if animal.subject == "birds" and rng.random() < 0.35:
        marks += _toes(animal, rng)
    if kind < 0.14:
        slant = 0.3j * np.exp(1j * rng.normal(0, 0.25))
        for place in middle + rng.uniform(-0.3, 0.3, rng.integers(1, 9)):
            stripe = shapes.as_line(place + slant * np.array([-1, rng.uniform(0, 1)]))
            marks += shapes.lines_of(stripe.intersection(flesh))
    elif kind < 0.22:
        for spot in scatter(rng, int(rng.integers(1, 6))):
            place = middle + animal.depth * complex(0.9 * spot.real, 0.35 * spot.imag)
            marks.append(ring(place, animal.depth * rng.uniform(0.1, 0.35), rng))
    elif kind < (0.5 if animal.subject == "birds" else 0.3):
        is_upright = np.ptp(outline.imag) > np.ptp(outline.real) and rng.random() < 0.6
        way = np.exp(1j * rng.normal(1.4 if is_upright else 0.2, 0.4))
        axis = animal.depth * rng.uniform(0.6, 1.2) * way
        marks.append(ellipse(middle, axis, rng.uniform(0.3, 0.6))[: rng.integers(12, 26)])
    if animal.subject == "mammals" and head and rng.random() < 0.15:
        withers = (head.centre + middle) / 2 - 0.7j * animal.depth
        marks += scribble(head.centre - 0.05j, withers, 0.05, rng)
    if animal.subject == "mammals" and rng.random() < 0.35:
        rump = max(shapes.lines_of(flesh)[0], key=lambda point: point.real - 0.8 * point.imag)
        tip = rump + rng.uniform(0.06, 0.25) * unit(1 + 1j * rng.normal(0.4, 1))
        marks += scribble(rump, tip, 0.04, rng) if rng.random() < 0.5 else [np.array([rump, tip])]
    return marks


def _face(head: _Head, rng: Generator) -> list[Complex]:
    """Two eyes and a nose or a beak, as if the head were turned toward the viewer."""
    eye = head.radius * rng.uniform(0.06, 0.3)
    eyes = [ring(head.centre + head.radius * (side - 0.2j), eye, rng) for side in (-0.4, 0.4)]
    nose = np.array([-0.2 + 0.2j, 0.2 + 0.2j, 0.6j, -0.2 + 0.2j])
    return [*eyes, head.centre + head.radius * nose]


def _toes(animal: Animal, rng: Generator) -> list[Complex]:
    """One or three strokes at each of a bird's feet."""
    ground, length = animal.outlines[0].imag.max(), rng.uniform(0.04, 0.12)
    tips = [animal.limbs[tip][-1] for tip in animal.tips]
    feet = [tip for tip in tips if tip.imag > ground - 0.04]
    angles = [np.pi] if rng.random() < 0.5 else [2.7, 1.7, 0.6]
    return [foot + length * np.array([0, np.exp(1j * angle)]) for foot in feet for angle in angles]


def _simplified(line: Complex, tolerance: float) -> Complex:
    return shapes.lines_of(shapes.as_line(line).simplify(tolerance))[0]


def _random_warp(
    area: BaseGeometry, head: _Head | None, strength: float, rng: Generator
) -> Callable[[Complex], Complex]:
    """A random displacement: a stretch, other lengths of leg, a larger head, and long waves."""
    middle, (_, _, _, ground) = shapes.middle_of(area), area.bounds
    belly = 0.7 * middle.imag + 0.3 * ground
    stretch, shear = rng.normal((-0.03, 0), (0.13, 0.08))
    legs, bulge = rng.lognormal(-0.25, 0.36) - 1, rng.uniform(-0.1, 0.55)
    heights, ways, phases = 0.016 * scatter(rng, 4), 4 * scatter(rng, 4), rng.uniform(0, 7, 4)

    def displacement(points: Complex) -> Complex:
        offsets = points - middle
        shift = stretch * offsets.conjugate() + shear * offsets.imag
        shift += 1j * legs * (points.imag - belly).clip(min=0)
        shift += heights @ np.sin((ways[:, None].conjugate() * points).real + phases[:, None])
        if head:
            from_head = points - head.centre
            shift += bulge * from_head * np.exp(-((np.abs(from_head) / 0.2) ** 2))
        return np.asarray(strength * shift)

    return displacement
