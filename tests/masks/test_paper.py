"""Finding a drawing on paper."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from shapebm import ShapeBMError
from shapebm.masks.paper import ink_on_paper, line_drawing_in
from shapebm.masks.stick_figures import read_stick_figures
from shapebm_app.cli.main import main
from tests.figures import overlap
from tests.paper import FAULTS, photographed
from tests.sketching.drawings import CHILDS_HORSE, picture_of, stick_man
from tests.ui.artwork import write_animal


def assert_found(ink, truth):
    truth = np.asarray(Image.fromarray(truth).resize(ink.shape[::-1]))
    assert ndimage.distance_transform_edt(~truth)[ink].max() < 8
    assert np.mean(ndimage.distance_transform_edt(~ink)[truth] < 3) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    "faults", [*([each] for each in FAULTS), ["squared", "wood", "shadow"], ["pencil", "lined"]]
)
def test_only_the_drawing_is_found(faults, rng):
    content, truth = photographed(stick_man(), faults, rng)
    assert_found(line_drawing_in(Image.open(io.BytesIO(content))), truth)


def test_chalk_on_a_board_and_lines_on_nothing_are_found():
    truth = picture_of(CHILDS_HORSE)
    lines = Image.fromarray(truth).convert("L")
    assert_found(ink_on_paper(ImageOps.colorize(lines, "#243b2e", "#e8e8d8")), truth)
    for colour in "black", "white":
        (floating := Image.new("RGB", lines.size, colour)).putalpha(lines)
        assert_found(ink_on_paper(floating), truth)


@pytest.mark.slow
@pytest.mark.parametrize("faults", [[], ["lined", "holes"], ["wood", "shadow"], ["white desk"]])
def test_a_page_without_a_figure_is_refused(faults, rng, tmp_path):
    (tmp_path / "page.jpg").write_bytes(photographed([], faults, rng)[0])
    with pytest.raises(ShapeBMError, match=r"no figure was found in .*page\.jpg"):
        read_stick_figures(tmp_path / "page.jpg", (32, 32))


def test_a_silhouette_is_no_line_drawing(tmp_path):
    assert line_drawing_in(Image.open(write_animal(tmp_path / "animal.png"))) is None


@pytest.mark.parametrize(
    "name", ["alpha_rim", "faint_pencil", "felt_tips", "lined", "scan_edge", "shadow", "table"]
)
def test_a_scan_gives_the_shape_of_the_clean_drawing(name, data_folder, tmp_path):
    case, shapes = data_folder / "file_cases" / f"sticks_{name}", []
    for file in json.loads((case / "case.json").read_bytes())["check"]["like_clean"], "clean.png":
        output = tmp_path / f"{len(shapes)}.png"
        options = "--mean", "--seed", "0", "-o", str(output)
        assert not main(["complete", "-m", "figures", "--sticks", str(case / file), *options])
        shapes.append(np.asarray(Image.open(output)) != 0)
    assert overlap(*shapes) >= 0.85
