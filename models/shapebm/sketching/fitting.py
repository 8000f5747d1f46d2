"""Fitting a person's skeleton to the lines of a stick man.

The reader gives several candidates for each joint, but does not reliably match wrists to elbows.
The fit chooses the candidates whose bones lie on the lines and leave the least ink unexplained.
"""

from itertools import product

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points
from shapebm.networks.reader import HEAD, MEMBERS, NECK, PATCH, PELVIS
from shapebm.segments import squared_distances

_LIMBS = MEMBERS[2:]
_TWINS = 0, 1, 2, 5, 6, 3, 4, 9, 10, 7, 8  # for each joint, the same joint on the other side
_SUGGESTIONS = 5  # candidates for each joint
_LEAST_SUGGESTION = -7.0  # the least log probability of a candidate's cell

# Lengths are in pixels of the reader's picture.
_TOLERANCE = 3.5  # ink that is further from a bone is not explained by it
_SHOULDERS = np.array([0, 0.15, 0.3, 0.45])  # shares of the trunk at which people attach the arms
_ALONG = np.linspace(0.08, 1, 8)[:, None]  # shares of a bone at which it is tested for ink
_BARE_BONE_COST, _STRAY_INK_COST = 0.3, 0.3  # nats per pixel of bone without ink, and the reverse
_SHORTEST_TRUNK = 8
_ABSURD_COST = 20.0  # nats, for a shorter trunk, or for a head at the trunk's wrong end
_STIFFNESS = 1.5  # the weight that keeps a joint at the reader's position, in points of ink
_ROUNDS = 2
_LEAST_RING = 12  # points of ink that are needed to fit a circle to the head
_LONGEST_NECK = 0.26  # from the neck to the middle of the head, as a share of the trunk


def fitted_joints(logits: Floats, is_drawn: Flags, ink: Points, doubtful: Points) -> Points:
    """The joints, in pixels of the reader's picture.

    logits: of the joints' positions, [joints, rows, columns].
    is_drawn: for each of `MEMBERS`, which are the head, the trunk, the arms and the legs.
    ink: points of the body's lines, one for each pixel of their length.
    doubtful: points of lines that seem to be props. A bone may lie on these, but need not.
    """
    maps = scipy.special.log_softmax(logits, axis=(1, 2))
    joints = np.array([peaks_of(each)[0][0] for each in maps])
    head_is_drawn, trunk_is_drawn = is_drawn[:2]
    if not trunk_is_drawn:
        return joints
    joints[[NECK, PELVIS]] = _trunk(maps, joints[HEAD] if head_is_drawn else None, ink)
    either = np.logaddexp(maps, maps[list(_TWINS)])
    limbs: list[tuple[int, ...]] = [
        limb for limb, drawn in zip(_LIMBS, is_drawn[2:], strict=True) if drawn
    ]
    fit = _Fit(joints, limbs, ink, doubtful)
    choices = {limb: _choices(either[limb[0]], either[limb[1]]) for limb in fit.limbs}
    for _ in range(_ROUNDS):
        for limb in fit.limbs:
            fit.choose(limb, *choices[limb])
    joints = fit.refined()
    if head_is_drawn and (centre := _ring_centre(fit.stray_ink(), joints)) is not None:
        way, trunk = centre - joints[NECK], np.hypot(*(joints[PELVIS] - joints[NECK]))
        joints[HEAD] = joints[NECK] + way * min(1, _LONGEST_NECK * trunk / np.hypot(*way))
    return joints


def _trunk(maps: Floats, head: Points | None, ink: Points) -> Points:
    """The neck and the pelvis, chosen as a pair, since their maps may peak at the same point."""
    pairs, peak_costs = _choices(maps[NECK], maps[PELVIS])
    costs = peak_costs + _BARE_BONE_COST * _bare_lengths(pairs, scipy.spatial.KDTree(ink))
    costs += _ABSURD_COST * (np.linalg.norm(pairs[:, 1] - pairs[:, 0], axis=1) < _SHORTEST_TRUNK)
    if head is not None:
        to_neck, to_pelvis = np.linalg.norm(pairs - head, axis=2).T
        costs += _ABSURD_COST * (to_pelvis < to_neck)
    return np.asarray(pairs[costs.argmin()])


def _bare_lengths(bones: Points, ink: "scipy.spatial.KDTree") -> Points:
    """The length of each of `bones`, [..., ends, 2], that lies on no ink."""
    starts, spans = bones[..., :1, :], np.diff(bones, axis=-2)
    gaps = ink.query(starts + _ALONG * spans)[0]
    shares = np.square(gaps / _TOLERANCE).clip(max=1).mean(axis=-1)
    return np.asarray(shares * np.linalg.norm(spans[..., 0, :], axis=-1))


def _ring_centre(ink: Points, joints: Points) -> Points | None:
    """The middle of the circle that `ink` makes around the head, if it makes one."""
    neck, trunk = joints[NECK], joints[PELVIS] - joints[NECK]
    ink = ink[(ink - neck) @ trunk < 0.3 * trunk @ trunk]
    for _ in range(_ROUNDS + 1):
        if len(ink) < _LEAST_RING:
            return None
        centre = np.linalg.lstsq(np.c_[2 * ink, np.ones(len(ink))], (ink**2).sum(axis=1))[0][:2]
        radii = np.hypot(*(ink - centre).T)
        misses = np.abs(radii - np.median(radii))
        ink = ink[misses <= 2.5 * np.median(misses)]  # drops outliers, such as a face and hair
    is_ring = np.median(misses) < 0.15 * np.median(radii) < 0.15 * np.hypot(*trunk)
    return centre if is_ring and np.hypot(*(centre - joints[HEAD])) < np.median(radii) else None


def peaks_of(log_probabilities: Floats) -> tuple[Points, Floats]:
    """The x and y of a map's few highest peaks, and their log probabilities."""
    plane = np.pad(log_probabilities, 1, constant_values=-np.inf)
    is_peak = plane == scipy.ndimage.maximum_filter(plane, 3)
    is_peak &= plane >= min(_LEAST_SUGGESTION, plane.max())
    cells = np.argwhere(is_peak)[np.argsort(-plane[is_peak])[:_SUGGESTIONS]]
    places, masses, steps = [], [], np.arange(-1, 2)
    for row, column in cells:
        weights = np.exp(plane[row - 1 : row + 2, column - 1 : column + 2])
        shift = np.array([weights.sum(axis=0) @ steps, weights.sum(axis=1) @ steps]) / weights.sum()
        places.append(PATCH * (shift + np.array([column, row]) - 0.5))
        masses.append(weights.sum())
    return np.array(places), np.log(np.array(masses, np.float32))


def _choices(middle: Floats, end: Floats) -> tuple[Points, Floats]:
    """Each pair of peaks for two joints, [n, 2, 2], and its cost."""
    middles, middle_scores = peaks_of(middle)
    ends, end_scores = peaks_of(end)
    return np.array(list(product(middles, ends))), -(middle_scores[:, None] + end_scores).ravel()


class _Fit:
    """The joints of a stick man, which are improved one limb at a time."""

    def __init__(
        self, joints: Points, limbs: list[tuple[int, ...]], ink: Points, doubtful: Points
    ) -> None:
        self.joints, self.limbs, self._ink = joints, limbs, ink
        self._tree = scipy.spatial.KDTree(np.concatenate([ink, doubtful]))
        self._roots = {limb: self._possible_roots(limb)[0] for limb in limbs}

    def choose(self, limb: tuple[int, ...], places: Points, costs: Floats) -> None:
        """Move `limb` to the best pair of `places`, with the other limbs fixed."""
        others = [self._bones(each) for each in self.limbs if each != limb]
        spine = self.joints[[[HEAD, NECK], [NECK, PELVIS]]]
        left = squared_distances(np.concatenate([spine, *others]), self._ink).min(axis=0)
        roots = self._possible_roots(limb)
        chains = np.array([[root, *pair] for root in roots @ self.joints for pair in places])
        bones = np.stack([chains[:, :-1], chains[:, 1:]], axis=2)  # [n, bones, ends, 2]
        own = squared_distances(bones, self._ink).reshape(len(chains), 2, -1).min(axis=1)
        stray = (np.minimum(own, left) / _TOLERANCE**2).clip(max=1).sum(axis=1)

        bare = _bare_lengths(bones, self._tree).sum(axis=1)
        totals = np.tile(costs, len(roots)) + _STRAY_INK_COST * stray + _BARE_BONE_COST * bare
        root, pair = divmod(int(totals.argmin()), len(places))
        self._roots[limb], self.joints[list(limb)] = roots[root], places[pair]

    def refined(self) -> Points:
        """The joints, moved by least squares until each bone lies on the ink that is nearest it."""
        own = np.eye(len(self.joints))  # each end of a bone is a weighted sum of joints
        ends = [own[[NECK, PELVIS]]]
        for limb in self.limbs:
            ends += [np.array([self._roots[limb], own[limb[0]]]), own[list(limb)]]
        weights, shifts = np.array(ends), np.zeros_like(self.joints)
        for _ in range(_ROUNDS):
            bones = weights @ (self.joints + shifts)
            squares = squared_distances(bones, self._ink)
            is_near = squares.min(axis=0) < _TOLERANCE**2
            owners = squares.argmin(axis=0)[is_near]
            spans = bones[owners, 1] - bones[owners, 0]
            offsets = self._ink[is_near] - bones[owners, 0]
            lengths = np.linalg.norm(spans, axis=1, keepdims=True).clip(min=1)
            along = (offsets * spans).sum(axis=1, keepdims=True) / lengths**2
            normals = spans[:, ::-1] * (-1, 1) / lengths
            pulls = (1 - along) * weights[owners, 0] + along * weights[owners, 1]
            pulls *= (along > 0) & (along < 1)  # ink beyond an end is a foot, or the head
            rows = (pulls[:, :, None] * normals[:, None]).reshape(-1, shifts.size)
            misses = (offsets * normals).sum(axis=1) + rows @ shifts.ravel()
            stiffness = _STIFFNESS * np.eye(shifts.size)
            shifts = np.linalg.solve(rows.T @ rows + stiffness, rows.T @ misses).reshape(-1, 2)
        return self.joints + shifts

    def stray_ink(self) -> Points:
        """The ink that lies on no limb and not on the trunk."""
        bones = np.concatenate([self.joints[None, [NECK, PELVIS]], *map(self._bones, self.limbs)])
        is_stray = squared_distances(bones, self._ink).min(axis=0) > _TOLERANCE**2
        return np.asarray(self._ink[is_stray])

    def _bones(self, limb: tuple[int, ...]) -> Points:
        middle, end = self.joints[list(limb)]
        return np.array([(self._roots[limb] @ self.joints, middle), (middle, end)])

    def _possible_roots(self, limb: tuple[int, ...]) -> Points:
        """The points at which `limb` may be attached, each as weights for a sum of the joints."""
        neck, pelvis = np.eye(len(self.joints))[[NECK, PELVIS]]
        is_arm = limb in _LIMBS[:2]
        return np.asarray(neck + _SHOULDERS[:, None] * (pelvis - neck) if is_arm else pelvis[None])
