import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shapebm import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.machines.shape_bm import gather_patches, sum_patches


@st.composite
def geometries(draw):
    height, width = draw(st.integers(3, 21)), draw(st.integers(3, 21))
    return Geometry(
        height,
        width,
        overlap=draw(st.integers(0, min(height, width))),
        filters=1,
        labels=draw(st.integers(2, 3)),
        patch_rows=draw(st.integers(1, 3)),
        patch_columns=draw(st.integers(1, 3)),
    )


def test_the_papers_horse_model():
    geometry = Geometry(top_units=100)
    assert geometry.patch_size == (18, 18)
    assert geometry.patch_corners == [(0, 0), (0, 14), (14, 0), (14, 14)]
    assert (geometry.hidden_units, geometry.top_units) == (2000, 100)


def test_odd_sides_round_the_patch_up():
    assert Geometry(height=33, width=20, overlap=4).patch_size == (19, 12)


@given(geometries())
def test_patches_cover_every_pixel(geometry):
    assert set(geometry.patch_index().ravel()) == set(range(geometry.height * geometry.width))


@settings(deadline=None)
@given(geometries())
def test_summing_patches_is_the_transpose_of_gathering_them(geometry):
    rng = np.random.default_rng(0)
    images = torch.tensor(rng.normal(size=(2, geometry.parts, *geometry.size)))
    gathered = gather_patches(images, geometry)
    patches = torch.tensor(rng.normal(size=gathered.shape))
    assert torch.allclose(
        (gathered * patches).sum(), (images * sum_patches(patches, geometry)).sum()
    )


@pytest.mark.parametrize(
    "sizes",
    [
        {"height": 1},
        {"width": 100_000},
        {"overlap": -1},
        {"overlap": 33},
        {"filters": 0},
        {"filters": 10**9},
        {"labels": 1},
        {"height": 32.0},
    ],
)
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ShapeBMError):
        Geometry(**sizes)
