"""The swimming of a fish."""

import numpy as np

from shapebm.animation.body import Body, Movement, wave
from shapebm.rigging.skeleton import Complex, path_between, unit

_SWINGS = 4, 24  # degrees, of the nose and of the tail
_WAVES = 0.7  # wavelengths along the body
_SPEED = 0.7  # body lengths travelled in one loop


class Fish:
    def __init__(self, body: Body, exaggeration: float) -> None:
        self._body, self._gain = body, exaggeration
        self._spine = path_between(body.figure, body.anatomy.front, body.anatomy.back)

    def movement(self, name: str) -> Movement:
        nose, tail = self._body.rest[[self._spine[0], self._spine[-1]]]
        return Movement(self._swim, -_SPEED * abs(tail - nose))

    def _swim(self, phase: float) -> Complex:
        """A wave runs from the nose to the tail, and grows on the way."""
        body, spine, points = self._body, self._spine, self._body.rest.copy()
        bones = np.diff(points[spine])
        shares = (np.abs(bones).cumsum() - np.abs(bones) / 2) / np.abs(bones).sum()
        # The tail is the root of the tree of joints, so turn the bones from the tail forward.
        for row in reversed(range(len(bones))):
            swing = _SWINGS[0] + (_SWINGS[1] - _SWINGS[0]) * shares[row] ** 2
            angle = self._gain * swing * wave(phase - _WAVES * shares[row])
            now = unit(points[spine[row + 1]] - points[spine[row]]) / unit(bones[row])
            body.turn(points, spine[row + 1], spine[row], angle - float(np.degrees(np.angle(now))))
        if len(spine) > 1:
            self._turn_tail_fin(points)
        # The heavy front half hardly moves.
        front = spine[: len(spine) // 2 + 1]
        return np.asarray(points + (body.rest[front] - points[front]).mean())

    def _turn_tail_fin(self, points: Complex) -> None:
        """Turn the other bones at the spine's last joint together with the spine's last bone."""
        body, (before, last) = self._body, self._spine[-2:]
        turn = unit(points[last] - points[before]) / unit(body.rest[last] - body.rest[before])
        for bone in body.figure.bones_at(last):
            start, end = body.figure.bones[bone]
            other = end if start == last else start
            if other != before:
                body.turn(points, last, other, float(np.degrees(np.angle(turn))))
