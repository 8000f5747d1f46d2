"""COCO and LabelMe."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco_tools
from skimage.measure import points_in_poly

from shapebm import ShapeBMError
from shapebm.masks.readers import coco_masks, regions
from tests.figures import letter_f, overlap
from tests.masks.annotating import coco_file, corners, labelme_file, packed, plain, shape
from tests.masks.reading import read, read_described

F = letter_f()


def box(top, left, bottom, right):
    mask = np.zeros(F.shape, np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def png_text(mask):
    content = io.BytesIO()
    Image.fromarray(mask).save(content, "PNG")
    return base64.b64encode(content.getvalue()).decode()


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=70), elements={"max_value": 1})
)
def test_run_lengths_decode_as_cocos_own_tools_wrote_them(mask):
    for form in packed(mask), plain(mask):
        np.testing.assert_array_equal(
            coco_masks.decode_run_lengths(form["counts"], mask.shape), mask
        )


def test_a_polygon_holds_the_pixels_whose_centres_are_inside(rng):
    centres = np.indices(F.shape)[::-1].reshape(2, -1).T + 0.5
    for _ in range(20):
        points = rng.uniform(-10, 70, (7, 2))
        expected = points_in_poly(centres, points).reshape(F.shape)
        np.testing.assert_array_equal(regions.fill_polygons([points], F.shape), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_coco_gives_one_shape_for_each_annotation(tmp_path, encoding):
    two_pieces = [np.ravel(corners(*ends)).tolist() for ends in [(2, 3, 9, 8), (5, 5, 20, 30)]]
    annotations = (2, 5, packed(F)), ("1", 9, [*two_pieces, [1, 1, 2, 2]]), (1, 5, plain(F[::-1]))
    path = coco_file(tmp_path, *annotations, encoding=encoding)
    pieces = box(2, 3, 9, 8) | box(5, 5, 20, 30)
    np.testing.assert_array_equal(read(path)[0], [F, pieces, F[::-1]])
    np.testing.assert_array_equal(read(path, classes=["te\u0302te"])[0], [pieces])
    with pytest.raises(ShapeBMError, match="the classes are: body, t\u00eate"):
        read(path, classes=["tail"])


def test_merged_coco_gives_one_part_map_for_each_picture(tmp_path):
    head = box(0, 0, 20, 44)
    path = coco_file(tmp_path, (3, 5, packed(F)), (1, 5, packed(F)), (1, 9, packed(head)))
    masks, report = read(path, merge={"head": ["t\u00eate"], "body": [5]})
    np.testing.assert_array_equal(masks, [np.where(head, 1, 2 * F), 2 * F])
    assert not report.lines()


@pytest.mark.parametrize(
    ("image", "segmentation", "cause"),
    [
        (1, {"size": [60, 44], "counts": [5, 7]}, "cover 12 pixels"),
        (1, {"size": [60, 44], "counts": [2700, -60]}, "zero or more"),
        (1, {"size": [60, 44], "counts": packed(F)["counts"][:-3]}, "run lengths"),
        (1, packed(F.T), "another size"),
        (7, {"size": [10**6, 10**6], "counts": [10**12]}, "64,000,000"),
        (7, [[0, 0, 5, 0, 5, 5]], "not among"),
        (1, [[0, 0, 5, 0, 5, 5, 9]], "pairs"),
        (1, [[0, 0, 5, 0, 5, float("nan")]], "pairs"),
        (1, [], "no segmentation"),
        (1, "horse", "pairs"),
        (1, [[0, 0, 5, 0, 5, "n/a"]], "pairs"),
        (1, 7, "damaged"),
    ],
)
def test_a_bad_annotation_is_named_and_the_rest_are_read(tmp_path, image, segmentation, cause):
    masks, report = read(coco_file(tmp_path, (image, 5, segmentation), (1, 5, packed(F))))
    np.testing.assert_array_equal(masks, [F])
    [problem] = report.problems
    assert "set.json, annotation 100" in problem
    assert cause in problem


def test_a_detectors_results_are_read(tmp_path):
    results = [{"image_id": 1, "category_id": 3, "segmentation": packed(F), "score": 0.9}]
    (tmp_path / "results.json").write_text(json.dumps(results))
    np.testing.assert_array_equal(read(tmp_path, classes=["3"])[0], [F])


def test_labelme_groups_holes_and_every_shape_with_an_area(tmp_path):
    path = labelme_file(
        tmp_path,
        shape("cat", corners(2, 2, 20, 20), group_id=1),
        shape("ball", [[22, 40], [32, 40]], "circle"),
        shape("cat", [[40, 30], [30, 22]], "rectangle", group_id=1),
        shape("_background_", corners(5, 5, 8, 8)),
        shape("eye", [[4, 4]], "point"),
        shape("cat", [[8, 6], [37, 53]], "mask", mask=png_text(F[6:54, 8:38])),
    )
    (cat, ball, second_cat), report = read_described(path)
    assert ["no area: 1 (the point eye in" in line for line in report.lines()] == [True]
    assert [mask.class_name for mask in (cat, ball, second_cat)] == ["cat", "ball", "cat"]
    expected = box(2, 2, 20, 20) + box(22, 30, 30, 40) - box(5, 5, 8, 8)
    np.testing.assert_array_equal(cat.labels, expected)
    rows, columns = np.indices(F.shape) + 0.5
    np.testing.assert_array_equal(ball.labels, np.hypot(rows - 40, columns - 22) < 10)
    np.testing.assert_array_equal(second_cat.labels, F)
    [parts], _ = read(path, merge={"toy": ["ball"], "pet": ["cat"]})
    np.testing.assert_array_equal(parts, np.where(expected | F, 2, ball.labels))


def test_an_old_labelme_file_takes_its_size_from_its_picture(tmp_path):
    old = {"label": "cat", "points": corners(2, 2, 9, 9)}
    path = labelme_file(tmp_path, old, imageHeight=None, imageData=png_text(F))
    np.testing.assert_array_equal(read(path)[0], [box(2, 2, 9, 9)])


def test_the_pictures_that_annotations_describe_are_not_masks(tmp_path):
    coco_file(tmp_path, (1, 5, packed(F)))
    labelme_file(tmp_path, shape("cat", corners(2, 2, 9, 9)))
    (tmp_path / "photos").mkdir()
    for name in "photos/1.png", "photo.png", "mask.png":
        Image.fromarray(F).save(tmp_path / name)
    (tmp_path / "notes.json").write_text("{}")
    masks, report = read_described(tmp_path)
    assert [mask.stem.name for mask in masks] == ["mask", "photo", "1"]
    assert ["notes.json holds no masks" in line for line in report.lines()] == [True]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_real_polygons_agree_with_cocos_own_tools(data_folder):
    path = data_folder / "car_parts" / "trainingset_annotations.json"
    content = json.loads(path.read_bytes())
    hood = next(each["id"] for each in content["categories"] if each["name"] == "hood")
    outlines = [a["segmentation"] for a in content["annotations"] if a["category_id"] == hood]
    overlaps = [
        overlap(
            mask, coco_tools.decode(coco_tools.merge(coco_tools.frPyObjects(each, *mask.shape)))
        )
        for mask, each in zip(read(path, classes=["hood"])[0], outlines, strict=True)
    ]
    assert np.mean(overlaps) > 0.99


def test_an_unknown_labelme_shape_is_named_and_the_rest_are_read(tmp_path):
    shapes = shape("a", corners(2, 2, 9, 9), "cuboid"), shape("b", corners(2, 2, 9, 9))
    masks, report = read(labelme_file(tmp_path, *shapes))
    np.testing.assert_array_equal(masks, [box(2, 2, 9, 9)])
    assert "the type 'cuboid'" in report.lines()[0]


def test_the_bounds_of_a_labelme_mask_are_rounded(tmp_path):
    bitmap = shape("a", [[7.6, 5.7], [36.6, 52.7]], "mask", mask=png_text(F[6:54, 8:38]))
    np.testing.assert_array_equal(read(labelme_file(tmp_path, bitmap))[0], [F])


@pytest.mark.parametrize("key", ["images", "categories"])
def test_a_repeated_coco_id_is_refused(tmp_path, key):
    content = json.loads((path := coco_file(tmp_path, (1, 5, packed(F)))).read_bytes())
    content[key][1]["id"] = repeated = content[key][0]["id"]
    path.write_text(json.dumps(content))
    with pytest.raises(ShapeBMError, match=f"have the id {repeated}"):
        read(path)


def test_shapes_from_coco_are_named_after_their_pictures(tmp_path):
    annotations = [(image, 5, packed(F)) for image in (1, 2, 3, 3)]
    content = json.loads((path := coco_file(tmp_path, *annotations)).read_bytes())
    for image, name in zip(content["images"], ["a/x.jpg", "b\\x.jpg", "../y.jpg"], strict=True):
        image["file_name"] = name
    path.write_text(json.dumps(content))
    assert [str(m.stem) for m in read_described(path)[0]] == ["a_x", "b_x", "y_0000", "y_0001"]
