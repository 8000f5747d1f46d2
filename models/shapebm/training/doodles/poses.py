"""Poses that people draw, and that motion capture lacks.

Angles are in radians, clockwise from straight down, and so positive toward the left, where the
figure faces. The arms and the legs are each [two limbs, upper and lower bone].
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shapebm.rigging.skeleton import Complex

ARMS, LEGS = slice(2, 6), slice(6, 10)
"""The bones of the arms and of the legs, within `reader.BONES`."""

_LOWER = np.array([0, 1])  # selects the lower bone of a limb
_LEAST_LENGTHS = np.array([0.2, 1] + [0.45] * 4 + [0.65] * 4)  # of the bones, in trunk lengths
_RANDOM_TURNS = np.array([0.2, 0.1] + [0.55] * 8)  # the deviation of each bone's angle
_LEVEL = np.pi / 2


class _Angles(NamedTuple):
    arms: NDArray[np.float64]
    legs: NDArray[np.float64]
    trunk: float = 0  # from the neck to the pelvis


def invented_pose(bones: Complex, rng: Generator) -> Complex:
    """Turn a person's `bones` into a random pose. A bone is the vector between its two joints."""
    shares = {None: 0.22, _from_the_front: 0.44, _seated: 0.17, _bent_over: 0.1, _lunging: 0.07}
    make = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
    if make is None:  # only vary the given pose
        return np.asarray(bones * np.exp(1j * rng.normal(0, _RANDOM_TURNS)))
    arms, legs, trunk = make(rng)
    trunk += rng.normal(0, 0.08)
    angles = np.r_[np.pi + trunk + rng.normal(0, 0.1), trunk, arms.ravel(), legs.ravel()]
    lengths = np.maximum(np.abs(bones), abs(bones[1]) * _LEAST_LENGTHS)
    posed: Complex = 1j * lengths * np.exp(1j * angles)
    if make is _from_the_front:  # each limb stays on its own side
        for limbs in ARMS, LEGS:
            if (bones[limbs][0] - bones[limbs][2]).real > 0:
                posed[limbs] = np.roll(posed[limbs], 2)
    return posed


def _from_the_front(rng: Generator) -> _Angles:
    arms = rng.uniform(0.3, 2.7, (2, 1)) + _LOWER * rng.normal(0, rng.choice([0, 0.9]), (2, 1))
    if rng.random() < 0.14:  # the hands meet above the head
        arms[:] = rng.normal((2.35, 3.65), 0.13)
    legs = rng.uniform(0.1, 0.75, (2, 1)) + _LOWER * rng.normal(0, 0.2, (2, 1))
    for pair in arms, legs:
        if rng.random() < 0.65:
            pair[1] = pair[0] + rng.normal(0, 0.1, 2)
    stance = rng.choice(["apart", "squat", "one leg", "crossed"], p=[0.5, 0.1, 0.17, 0.23])
    if stance == "squat":
        legs[:] = rng.uniform((0.9, -0.9), (1.6, 0.3))
    elif stance == "one leg":
        legs[0], legs[1] = rng.uniform((0.8, -1.8), (1.7, 0.2)), rng.normal(0, 0.06, 2)
        legs = rng.permutation(legs)
    elif stance == "crossed":
        legs[:] = rng.normal((1.4, -1.25), 0.12)
    sides = np.array([[1], [-1]])
    return _Angles(sides * arms, sides * legs)


def _seated(rng: Generator) -> _Angles:
    """On a chair, or on the ground."""
    thigh = rng.uniform(1.3, 2.1)
    shin = rng.choice([rng.normal(0, 0.3), rng.uniform(0.3, 1.6)])
    arms = rng.uniform(0.1, 1.4, (2, 1)) + _LOWER * rng.uniform(0, 1.2, (2, 1))
    return _Angles(arms, np.array([thigh, shin]) + rng.normal(0, 0.14, (2, 2)))


def _bent_over(rng: Generator) -> _Angles:
    """With the hands toward the ground. The figure may kneel, or lift a leg."""
    bend = rng.uniform(1.1, 2.4)
    arms = rng.uniform(-0.1, 0.9) + rng.normal(0, 0.13, (2, 2))
    legs = rng.uniform(-0.85, 0.05) + rng.normal(0, 0.12, (2, 2))
    if bend < 1.8 and rng.random() < 0.3:
        legs = rng.normal((0, -_LEVEL), 0.13, (2, 2))
    if rng.random() < 0.3:
        legs[1] = rng.normal(-bend, 0.25) + rng.normal(0, 0.12, 2)
    return _Angles(arms, legs, -bend)


def _lunging(rng: Generator) -> _Angles:
    """One leg is bent in front, and the arms are level or raised."""
    front, back = (rng.uniform(0.7, 1.5), rng.normal(0, 0.2)), rng.uniform(-1.15, -0.6)
    arms = np.array([[_LEVEL], [-_LEVEL]]) if rng.random() < 0.6 else np.array([[2.5], [2.9]])
    legs = np.array([front, back + rng.normal(0, 0.15, 2)])
    return _Angles(arms + rng.normal(0, 0.14, (2, 2)), legs)
