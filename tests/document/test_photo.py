import numpy as np
import pytest
from PIL import Image

from shapebm import ShapeBMError
from shapebm_app.document.photo import ReferencePhoto


def read(tmp_path, image, name, **options):
    image.save(tmp_path / name, **options)
    return ReferencePhoto.read(tmp_path / name).rgb()


def test_a_large_photo_from_a_turned_camera_is_upright_and_smaller(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    assert read(tmp_path, Image.new("RGB", (6000, 3000)), "a.JPG", exif=turned).size == (1024, 2048)


@pytest.mark.parametrize(
    ("image", "grey"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), 255),
        (
            Image.fromarray(
                np.pad(np.full((16, 16), 100 * 257, "u2"), (0, 1), constant_values=65535)
            ),
            100,
        ),
        (Image.new("L", (8, 8), 60).convert("P"), 60),
    ],
    ids=["transparent", "16 bits", "palette"],
)
def test_a_photo_keeps_its_look(tmp_path, image, grey):
    assert read(tmp_path, image, "a.png").getpixel((4, 4))[:3] == pytest.approx([grey] * 3, abs=2)


def test_what_is_no_photo_is_named(tmp_path):
    (tmp_path / "notes.jpg").write_text("?")
    for name in "notes.jpg", "absent.jpg":
        with pytest.raises(ShapeBMError, match=name):
            ReferencePhoto.read(tmp_path / name)
