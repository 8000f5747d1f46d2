"""`shapebm.paint`: the editor's brush as a library function."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arguments import as_generator
from shapebm.arrays import Flags, Labels, as_mask, as_numbers
from shapebm.canvas.frame import FREE, OFF, ON, Frame, frame_for
from shapebm.editing.patch import FULL
from shapebm.editing.proposer import Proposer
from shapebm.editing.raster import Raster
from shapebm.editing.request import DEFAULT_REACH, Request
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.pictures import as_shapes
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.devices import CPU


def paint(
    model: Model,
    shape: ArrayLike,
    *,
    on: ArrayLike | None = None,
    off: ArrayLike | None = None,
    reach: float = DEFAULT_REACH,
    seed: int | np.random.Generator | None = None,
) -> Labels:
    """Change a shape so that it obeys paint, as the editor's brush does. Returns a uint8 mask.

    model: the model that decides how the shape follows the paint.
    shape: a mask of any size, [height, width]: 0 and 1, 0 and 255, Booleans, or a map of the
        model's parts. The result has the same size, and holds 0 and 1, or the parts of a map.
    on, off: masks of that size, non-zero where the result must be inside the shape, and outside it.
        They hold all the paint so far. Only what the shape does not yet obey causes a change.
    reach: how far from that paint the shape may change, as a share of the longer side of its box.
        0 is plain paint, and 1 frees the whole shape.
    seed: a number or a NumPy generator, which makes the result repeatable.
    """
    check_model(model)
    if isinstance(reach, bool) or not isinstance(reach, Real) or not 0 <= float(reach) <= 1:
        raise ShapeBMError(f"the reach must be a number from 0 to 1, not {reach!r}")
    rng = as_generator(seed)
    labels = _labels_of(shape, model)
    is_on, is_off = _paint_mask(on, "on", labels), _paint_mask(off, "off", labels)
    if (is_on & is_off).any():
        raise ShapeBMError("on and off overlap; a pixel can be painted with only one of them")
    codes = np.full(labels.shape, FREE, np.uint8)
    codes[is_on] = ON
    codes[is_off] = OFF
    inside, has_parts = labels != 0, bool(labels.max() > 1)
    is_disobeyed = (is_on & ~inside).any() or (is_off & inside).any()
    if not is_disobeyed:
        return as_shapes(labels.copy(), model.parts)
    coverage = Raster.of(np.where(inside, np.uint8(FULL), np.uint8(0)))
    if coverage:
        rows, columns = coverage.box
    else:
        rows, columns = slice(0, labels.shape[0]), slice(0, labels.shape[1])
    box = Frame(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
    request = Request(
        coverage,
        Raster.of(codes, FREE),
        frame_for(model, box),
        parts=Raster.of(labels) if has_parts else None,
        reach=float(reach),
        seed=int(rng.integers(2**32)),
    )
    patch = Proposer(model, default_backend(model, CPU)).propose(request).patch
    painted = labels.copy() if patch is None else patch.applied_to(labels, has_parts)
    return as_shapes(painted, model.parts)


def _labels_of(shape: ArrayLike, model: Model) -> Labels:
    """Convert `shape` to 0 and 1, or to part numbers if it is a map of the model's parts."""
    values, count = as_numbers(shape), model.geometry.labels
    if not values.size:
        raise ShapeBMError("the shape has no pixels")
    is_whole_numbers = values.dtype.kind != "f" or np.array_equal(values, values.round())
    is_silhouette = not is_whole_numbers or np.isin(values, (0, FULL)).all()
    return as_mask(values, 2 if is_silhouette else count)


def _paint_mask(given: ArrayLike | None, name: str, labels: Labels) -> Flags:
    if given is None:
        return np.zeros(labels.shape, bool)
    values = as_numbers(given, name)
    if values.shape[-2:] != labels.shape or values.size != labels.size:
        raise ShapeBMError(
            f"{name} must have the shape's size, {list(labels.shape)}, not {list(values.shape)}"
        )
    if not np.isfinite(values).all():
        raise ShapeBMError(f"{name} must hold finite numbers")
    return np.asarray(values.reshape(labels.shape) != 0)
