import numpy as np
import pytest

from shapebm.editing.patch import Patch
from shapebm.editing.raster import Raster


@pytest.mark.parametrize("background", [0, 255])
def test_a_raster_keeps_its_pixels_and_is_equal_by_value(background):
    pixels = np.full((20, 30), background, np.uint8)
    assert not Raster.of(pixels, background)
    pixels[3:5, 7:12] = 9
    raster, original = Raster.of(pixels, background), pixels.copy()
    pixels[4, 8] = 10
    assert raster.box == np.s_[3:5, 7:12]
    np.testing.assert_array_equal(raster.array, original)
    assert {raster} == {Raster.of(original, background)}
    assert raster != Raster.of(pixels, background)
    with pytest.raises(ValueError, match="read-only"):
        raster.array[0, 0] = 1


def test_a_patch_changes_only_its_changed_pixels_and_takes_the_nearest_part():
    labels = np.zeros((4, 20), np.uint8)
    labels[:, 0], labels[:, 19] = 1, 3
    changed = np.eye(4, dtype=bool)
    patch = Patch(np.s_[0:4, 13:17], changed, np.ones((4, 4), np.float32))
    expected = labels.copy()
    expected[:, 13:17][changed] = 3
    np.testing.assert_array_equal(patch.applied_to(labels, has_parts=True), expected)
