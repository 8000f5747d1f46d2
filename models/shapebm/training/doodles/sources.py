"""Converting masks to the `Person`s and `Animal`s that doodles are made from."""

import numpy as np
import shapely

from shapebm.arrays import Labels, Points
from shapebm.canvas.upsampler import trace_coverage
from shapebm.masks.joints import Rig
from shapebm.networks.contours.paths import as_curve
from shapebm.resampling import crop_to_shape, fit_to_size
from shapebm.rigging.skeleton import Complex, limbs_of, to_complex
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece
from shapebm.rigging.tracing import skeleton_of
from shapebm.sketching.lines import lines_of_skeleton
from shapebm.training.contour_examples import main_contours, softened
from shapebm.training.doodles import shapes
from shapebm.training.doodles.animals import Animal
from shapebm.training.doodles.people import Person

_PADDING = 3  # the pixels that `softened` adds on each side
_TOLERANCE = 0.002  # for simplifying outlines, as a fraction of the longer side
_MIN_DEPTH = 0.035  # a thinner shape has no outline to draw


def person_of(mask: Labels, rig: Rig, joints: Points) -> Person:
    """Make a `Person` from a mask, and the positions of the `rig`'s joints in its pixels."""
    side = max(crop_to_shape(mask).shape)
    named = dict(zip(rig.joints, to_complex(joints) / side, strict=True))

    def pairs(*names: str) -> Complex:
        return np.array([named[f"{which}_{name}"] for which in "lr" for name in names])

    trunk = [named[name] for name in ("head", "neck", "pelvis")]
    own = np.r_[trunk, pairs("elbow", "wrist"), pairs("knee", "ankle")]
    return Person(_outlines(mask, side), own, pairs("shoulder"), pairs("hip"))


def animal_of(subject: str, mask: Labels, rng: np.random.Generator) -> Animal | None:
    """Make an `Animal` from a mask, or return None if the shape is too thin or in pieces."""
    mask = crop_to_shape(mask)
    side = max(mask.shape)
    outlines = _outlines(mask, side)
    area = shapes.as_area(outlines[0]) if outlines else shapely.Polygon()
    if area.area < 0.9 * np.count_nonzero(mask) / side**2:
        return None
    depth = float(shapely.maximum_inscribed_circle([area], _TOLERANCE)[0].length)
    if depth < _MIN_DEPTH:
        return None
    figure = figure_inside([Piece(0, 0, trace_coverage(np.pad(mask != 0, 2).astype(np.float32)))])
    points, limbs = (to_complex(figure.points) - (2 + 2j)) / side, limbs_of(figure)
    grid = int(rng.choice([48, 64, 64, 96]))
    coarse = fit_to_size(np.pad(np.sign(mask), ((0, 1), (0, 0))), (grid, grid), pad=True) != 0
    corner = complex(side - mask.shape[1], side - mask.shape[0]) / (2 * side)
    skeleton = [to_complex(line) / grid - corner for line in lines_of_skeleton(skeleton_of(coarse))]
    if not (limbs and skeleton):
        return None
    return Animal(
        subject=subject,
        outlines=outlines,
        limbs=[points[list(limb.joints)] for limb in limbs],
        tips=[number for number, limb in enumerate(limbs) if limb.is_leaf],
        skeleton=skeleton,
        depth=depth,
    )


def _outlines(mask: Labels, side: int) -> list[Complex]:
    lines = (
        shapely.LineString(as_curve(path) - _PADDING) for path in main_contours(softened(mask))
    )
    simple = (line.simplify(_TOLERANCE * side).segmentize(0.03 * side) for line in lines)
    return [to_complex(shapely.get_coordinates(line)) / side for line in simple]
