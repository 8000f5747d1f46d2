"""A repair changes only the edges that it must, as other tools draw them."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools import mask as coco_tools
from scipy.ndimage import maximum_filter, minimum_filter

from shapebm.masks.editable import open_editable
from shapebm.masks.editable.polygons import edit_polygons
from shapebm.masks.readers.regions import fill_polygons
from tests.masks.annotating import labelme_file, shape, yolo_set

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

SIZE = 240, 320


def blob(rng, count=41, tangle=0.0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False) + rng.normal(0, tangle, count)
    radii = rng.uniform(70, 110, (count, 1))
    return (160, 120) + radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def disc(centre, radius):
    rows, columns = np.indices(SIZE) + 0.5
    return np.hypot(columns - centre[0], rows - centre[1]) < radius


def by_labelme(polygons):
    image = Image.new("L", SIZE[::-1])
    for polygon in polygons:
        ImageDraw.Draw(image).polygon(list(map(tuple, polygon)), outline=1, fill=1)
    return np.array(image, bool)


def by_pycocotools(polygons):
    encoded = coco_tools.frPyObjects([np.ravel(each).tolist() for each in polygons], *SIZE)
    return coco_tools.decode(coco_tools.merge(encoded)).astype(bool)


def edges(polygons):
    points = (list(map(tuple, np.asarray(each).tolist())) for each in polygons)
    return {
        frozenset(pair) for each in points for pair in zip(each, each[1:] + each[:1], strict=True)
    }


def near_replaced_edges(before, after):
    image = Image.new("L", SIZE[::-1])
    for edge in edges(before) ^ edges(after):
        ImageDraw.Draw(image).line([*edge, *edge], fill=1)
    return maximum_filter(np.array(image, bool), 5)


@pytest.mark.parametrize("kind", ["fractional", "whole", "tangled", "overlapping"])
def test_dabs_change_nothing_away_from_the_edges_that_they_replace(kind, rng):
    for _ in range(25):
        polygons = [blob(rng, tangle=0.15 * (kind == "tangled")).round(2 * (kind != "whole"))]
        polygons += [blob(rng, 9) / 2 + (150, 60)] * (kind == "overlapping")
        centre = polygons[0][rng.integers(41)] + rng.normal(0, 12, 2)
        dab, is_on = disc(centre, rng.uniform(2, 16)), rng.random() < 0.5
        before = fill_polygons(polygons, SIZE)
        wanted = np.where(dab, is_on, before)
        edits = edit_polygons(polygons, before & ~wanted, wanted & ~before, dab)
        after = [piece for each in edits for piece in each]

        found = fill_polygons(after, SIZE)
        assert not (found != wanted)[~dab | minimum_filter(dab, 3) & (before == wanted)].any()
        assert not (found != wanted)[minimum_filter(wanted, 3) == maximum_filter(wanted, 3)].any()
        far = ~near_replaced_edges(polygons, after) & ~dab
        for draw in by_labelme, by_pycocotools:
            np.testing.assert_array_equal(draw(after)[far], draw(polygons)[far])
        vertices, kept = np.vstack(polygons), set(map(tuple, np.vstack(after).tolist()))
        columns, rows = vertices.astype(int).clip(0, (319, 239)).T
        assert set(map(tuple, vertices[~maximum_filter(dab, 9)[rows, columns]].tolist())) <= kept
        assert len(kept) < len(vertices) + 45


def test_a_hole_is_reached_through_a_slit_that_no_tool_shows(rng):
    polygon, dab = blob(rng), disc((160, 120), 12)
    [[after], []] = edit_polygons([polygon], dab, np.zeros_like(dab), dab)
    for draw in by_labelme, by_pycocotools:
        changed = draw([after]) != draw([polygon])
        assert changed[minimum_filter(dab, 5)].all()
        assert not changed[~maximum_filter(dab, 5)].any()


def test_labelme_keeps_its_numbers_and_the_way_to_its_photo(tmp_path, rng):
    points = blob(rng).astype(int).tolist()
    (tmp_path / "in").mkdir()
    (tmp_path / "photo.png").touch()
    path = labelme_file(tmp_path / "in", shape("a", points), imageHeight=240, imageWidth=320)
    file = open_editable(path)
    file.change(0, np.ones(SIZE, bool), disc(points[20], 6))
    after = json.loads(file.content(tmp_path / "out" / "deep" / "a.json"))
    assert after["imagePath"] == "../../photo.png"
    [found] = (each["points"] for each in after["shapes"])
    assert json.dumps([found[:19], found[-19:]]) == json.dumps([points[:19], points[-19:]])
    assert len(found) < 55


def test_yolo_keeps_its_other_lines_and_its_untouched_numbers(tmp_path, rng):
    path = yolo_set(tmp_path, outline := blob(rng), size=SIZE) / "labels/train/a.txt"
    line, other = path.read_text().strip(), "0 .1 .1 .2 .1 .2 .2\r\n"
    path.write_bytes(f"{line}\r\n{other}".encode())
    file, dabs = open_editable(path), disc(outline[20], 6) | disc((300, 20), 9)
    wanted = file.shape(0) | dabs
    file.change(0, wanted, dabs)
    path.write_bytes(content := file.content())
    assert content.decode().startswith(" ".join(line.split()[:9]))
    assert content.decode().endswith(f"{line.split()[-1]}\r\n{other}")
    found = open_editable(path).shape(0)
    np.testing.assert_array_equal(found[~dabs], wanted[~dabs])
    assert found[dabs].mean() > 0.8
