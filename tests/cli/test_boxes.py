"""Boxes as detectors and labelling tools write them."""

import json
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.boxes import matching
from shapebm.masks.boxes.photos import with_boxes_from
from shapebm.masks.datasets import MaskReader
from shapebm.masks.sources import SourceFile, list_files
from tests.figures import overlap

SIDES = 50, 35, 140, 125  # in a photo that is 200 wide and 160 high
YOLO = "0.475 0.5 0.45 0.5625"
CORNERS = {"x1": 50, "y1": 35, "x2": 140, "y2": 125}


def disc():
    y, x = np.mgrid[:160, :200]
    return np.hypot(x - 94.5, y - 79.5) < 44


def write_photo(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).integers(0, 30, (160, 200, 3))
    pixels = np.where(disc()[..., None], [200, 40, 40], [40, 140, 60]) + noise
    Image.fromarray(pixels.astype(np.uint8)).save(path)


def write(path, content, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content), encoding)


def coco(*records, size=True):
    image = {"id": 1, "file_name": "a.jpg"} | ({"width": 200, "height": 160} if size else {})
    usual = {"image_id": 1, "category_id": 1}
    return {
        "images": [image],
        "categories": [{"id": 1, "name": "toy"}],
        "annotations": [usual | record for record in records],
    }


def voc(name="a.jpg", size=(200, 160), inside=""):
    box = "<bndbox><xmin>51</xmin><ymin>36</ymin><xmax>140.0</xmax><ymax>125</ymax></bndbox>"
    return (
        f"<annotation><filename>{name}</filename>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>toy</name>{inside}{box}</object></annotation>"
    )


def labelme(*shapes):
    return {"imagePath": "..\\a.jpg", "imageWidth": 200, "imageHeight": 160, "shapes": shapes}


def rectangle(*points):
    return {"label": "toy", "shape_type": "rectangle", "points": points}


def read(boxes, photos="a.jpg", label=None, min_score=0.25):
    files = list_files(Path(photos), [".jpg"])
    return with_boxes_from(Path(boxes), files, label, min_score, Path(photos).is_dir())


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photo("a.jpg")


HAND = "<part><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></part>"
SHARES = [0.25, 0.21875, 0.7, 0.78125]
FORMS = {
    "yolo.txt": f"0 {YOLO}\r\n\r\n",
    "yolo with a confidence.txt": f"0 {YOLO} 0.9\n1 0.1 0.1 0.1 0.1 0.02",
    "yolo with a track.txt": f"0 {YOLO} 17",
    "yolo with both.txt": f"0 {YOLO} 0.9 17",
    "yolo turned.txt": "0 0.25 0.5 0.4 0.21875 0.7 0.5 0.6 0.78125 0.8",
    "voc.xml": voc(),
    "voc with a part.xml": voc(inside=HAND),
    "voc without a size.xml": voc(size=(0, 0)),
    "a.xml": voc(name="before it was renamed.jpg"),
    "labelme.json": labelme(rectangle([140, 35], [50, 125])),
    "four corners.json": labelme(rectangle([50, 35], [140, 35], [140, 125], [50, 125])),
    "ultralytics.json": [{"name": "toy", "class": 0, "confidence": 0.9, "box": CORNERS}],
    "normalised.json": [{"name": "toy", "box": dict(zip(CORNERS, SHARES, strict=True))}],
    "yolov5.json": [{"xmin": 50, "ymin": 35, "xmax": 140, "ymax": 125, "name": "toy"}],
    "results.json": [{"image_id": "a", "category_id": 0, "bbox": [50, 35, 90, 90], "score": 1}],
    "detectron2.json": [{"file_name": "a.jpg", "annotations": [{"bbox": SIDES, "bbox_mode": 0}]}],
    "negative.json": coco({"bbox": [140, 125, -90, -90]}),
    "one negative.json": coco({"bbox": [140, 35, -90, 90]}),
    "mode 0.json": coco({"bbox": SIDES, "bbox_mode": 0}),
    "mode 1.json": coco({"bbox": [50, 35, 90, 90], "bbox_mode": 1}),
    "mode 2.json": coco({"bbox": SHARES, "bbox_mode": "BoxMode.XYXY_REL"}),
    "mode 3.json": coco({"bbox": [0.25, 0.21875, 0.45, 0.5625], "bbox_mode": 3}),
    "mode 4.json": coco({"bbox": [95, 80, 90, 90, 90], "bbox_mode": 4}),
    "crowd.json": coco({"bbox": [0, 0, 9, 9], "iscrowd": 1}, {"bbox": [50, 35, 90, 90]}),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_box(name, encoding):
    write(name, FORMS[name], encoding)
    (found,) = read(name).photos
    (box,) = found.boxes
    assert box.pixels(*found.read().size) == pytest.approx(SIDES)


@pytest.mark.parametrize(
    ("content", "sides"),
    [
        (coco({"bbox": [100, 35, 140, 125]}), (100, 35, 140, 125)),
        (coco({"bbox": [100, 35, 140, 125]}, size=False), (100, 35, 140, 125)),
        (coco({"bbox": [*SIDES], "area": 8100}), SIDES),
        (coco({"bbox": [*SIDES]}), (50, 35, 190, 160)),
        (coco({"bbox": [70, 35, 140, 125]}), (70, 35, 210, 160)),  # a usual overshoot
        (coco({"bbox": [100, 35, 140, 125], "bbox_mode": 1}), (100, 35, 240, 160)),
        (coco({"bbox": [100, 35, 140, 125]}, {"bbox": [50, 50, 9, 9]}), (100, 35, 240, 160)),
    ],
)
def test_boxes_are_taken_as_corners_only_when_they_can_be_nothing_else(content, sides):
    write("b.json", content)
    work = read("b.json")
    assert work.photos[0].boxes[0].sides == sides
    are_corners = list(sides) == content["annotations"][0]["bbox"]
    assert any("corners" in notice for notice in work.notices) == are_corners


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "0 95 80 90 90", "shares of the photo"),
        ("a.txt", "0 0,475 0,5 0,45 0,5625", "points for decimals"),
        ("a.txt", "", "has no boxes"),
        ("a.txt", f"0 {YOLO} 0.1", "the best 0.1; give a lower --min-score"),
        ("a.xml", "<annotations/>", "takes COCO"),
        ("a.json", {"regions": []}, "takes COCO"),
        ("b.xml", voc(name="b.jpg"), r"\(b.jpg\) is among the photos"),
        ("a.json", labelme({"label": "toy", "points": [[1, 2]]}), "not rectangles"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(name, content, message):
    write(name, content)
    with pytest.raises(ShapeBMError, match=message):
        read(name)


def test_a_yolo_data_set_becomes_one_coco_file(run, kernel):
    write("set/data.yaml", "names: [ball, töy]")
    for split, number in ("train", 1), ("valid", 0):
        write_photo(f"set/{split}/images/a.jpg")
        write(f"set/{split}/labels/a.txt", f"{number} {YOLO} 0.8\n0 {YOLO} 0.1")
    write("set/README.txt", "Exported yesterday")
    told = run("segment set --boxes set -o out.json").err
    assert "left out 2 boxes that score under 0.25" in told
    assert Path("out.json").read_bytes().isascii()  # or pycocotools would misread it on Windows
    result = COCO("out.json")
    found = {
        result.imgs[each["image_id"]]["file_name"]: result.cats[each["category_id"]]["name"]
        for each in result.anns.values()
    }
    assert found == {"train/images/a.jpg": "töy", "valid/images/a.jpg": "ball"}
    assert all(overlap(result.annToMask(each) > 0, disc()) > 0.9 for each in result.anns.values())
    for label in "töy", "1":
        assert [each.name for each in read("set", "set", label).photos] == [
            str(Path("set/train/images/a.jpg"))
        ]


def test_a_bad_file_of_boxes_is_named_and_the_rest_go_on(run, kernel):
    write_photo("photos/a.jpg")
    write("boxes/a.xml", voc())
    write("boxes/b.xml", "<annotation>")
    assert "b.xml" in run("segment photos --boxes boxes -o out", status=1).err
    assert Path("out/a.png").is_file()


def test_the_result_states_no_mode_and_repeats_no_id(run, kernel):
    write("b.json", coco({"bbox": SIDES, "bbox_mode": 0}, {"bbox": [50, 35, 90, 90], "id": 1}))
    run("segment a.jpg --boxes b.json -o out.json")
    first, second = json.loads(Path("out.json").read_bytes())["annotations"]
    assert (first["id"], second["id"], "bbox_mode" in first) == (2, 1, False)
    assert first["bbox"] == pytest.approx([51, 36, 88, 88], abs=2)


def test_a_photo_never_gets_the_boxes_of_another_of_its_name():
    write_photo("photos/tuesday/IMG.jpg")
    write("boxes/monday/IMG.txt", f"0 {YOLO}")
    write("boxes/tuesday/IMG.txt", f"1 {YOLO}")
    found = {each.boxes[0].label: each.file for each in read("boxes", "photos").photos}
    assert (found["0"], found["1"].relative.name) == (None, "IMG.jpg")
    write("boxes/tuesday/IMG.xml", voc())
    with pytest.raises(ShapeBMError, match="both fit"):
        read("boxes", "photos")


def test_matching_photos_of_one_name_takes_linear_work(monkeypatch):
    names = [f"clip{n}/0001.jpg" for n in range(2000)]
    files = [SourceFile.on_disk(Path("/photos", name), PurePosixPath(name)) for name in names]
    calls, keys = [], matching._keys
    monkeypatch.setattr(matching, "_keys", lambda path: calls.append(path) or keys(path))
    finder = matching.PhotoFinder(files)
    assert [finder.find(f"D:\\data\\{name}").file for name in names] == files
    assert finder.find("0001.jpg") is None
    assert len(calls) == 2 * len(names) + 1


def test_a_yolo_set_is_read_in_any_usual_letter_case():
    write_photo("set/Images/a.Jpg")
    write("set/Labels/a.TXT", "0 0.1 0.1 0.9 0.1 0.9 0.9")
    write("set/classes.TXT", "toy")
    assert len(list(shapebm.read_masks("set", classes=["toy"]))) == 1
    assert [box.label for box in read("set/Labels", "set/Images").photos[0].boxes] == ["toy"]


def test_masks_of_one_box_keep_the_classes_of_their_folders(run, kernel):
    write_photo("photos/ball/a.jpg")
    run("segment -m horses photos --box 50,35,140,125 -o out")
    assert [mask.class_name for mask in MaskReader([Path("out")]).masks()] == ["ball"]
