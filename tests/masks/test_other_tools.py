"""YOLO, CVAT, Label Studio, Cityscapes and SVG, and the formats that are only named."""

import json
import shutil
import time

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.editable import open_editable
from shapebm.masks.editable.photos import photos_of
from shapebm.masks.importing import import_for_training
from shapebm_app.cli.main import main
from tests.figures import letter_f
from tests.masks.annotating import coco_file, corners, labelme_file, packed, shape, yolo_set
from tests.masks.reading import read, read_described

F = letter_f()
BOX = np.zeros_like(F)
BOX[6:30, 11:33] = 1
CORNERS = np.array(corners(6, 11, 30, 33))
TURNED = np.zeros_like(F)  # a quarter turn about its middle
TURNED[7:29, 10:34] = 1


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize("names", ["[no, horse]", "{0: no, 1: horse}"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_yolo_set_with_its_names_splits_and_photos(tmp_path, names, zipped):
    source = yolo_set(tmp_path / "set", CORNERS, names)
    line = (source / "labels/train/a.txt").read_text()
    written(source / "labels/valid/a.txt", f"0{line[1:].rstrip()} 0.9\r\n\r\n1 .5 .5 .2 .2\r\n")
    written(source / "labels/train/nothing.txt", "")
    written(source / "README.txt", "Exported in 2024")
    for name in "valid/a.png", "train/unlabelled.png":
        (source / "images" / name).parent.mkdir(exist_ok=True)
        Image.fromarray(F).save(source / "images" / name)
    if zipped:
        source = shutil.make_archive(tmp_path / "zipped", "zip", source)
    masks, report = read_described(source)
    assert [(mask.split, mask.class_name) for mask in masks] == [("train", "horse"), ("val", "no")]
    np.testing.assert_array_equal([mask.labels for mask in masks], [BOX, BOX])
    assert ["YOLO boxes, which have no outline: 1" in each for each in report.lines()] == [True]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0,1 0,1 0,5 0,1 0,5 0,5", "line 1 .* points for decimals"),
        ("1 4 4 30 4 30 30", "not shares of the picture"),
        ("1 .5 .5 .2 .2", "only YOLO boxes"),
    ],
)
def test_yolo_that_is_something_else_is_refused_with_the_cause(tmp_path, line, cause):
    written(yolo_set(tmp_path, CORNERS) / "labels/train/a.txt", line)
    with pytest.raises(ShapeBMError, match=cause):
        read(tmp_path)


def test_yolo_needs_its_photo_and_takes_it_upright(tmp_path):
    photo, exif = yolo_set(tmp_path, CORNERS) / "images/train/a.jpg", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(F.T).save(photo, exif=exif)
    np.testing.assert_array_equal(read(tmp_path / "labels/train/a.txt")[0], [BOX])
    photo.unlink()
    with pytest.raises(ShapeBMError, match="do not hold their picture's size"):
        read(tmp_path)


def row_runs(mask):
    return ", ".join(
        map(str, np.diff([0, *np.flatnonzero(np.diff(mask.ravel(), prepend=0)), mask.size]))
    )


def test_cvat_for_images(tmp_path):
    path = written(
        tmp_path / "annotations.xml",
        f"""<annotations><image name="a.jpg" width="44" height="60" subset="Validation">
        <mask label="f" rle="{row_runs(F[6:54, 8:38])}" left="8" top="6" width="30" height="48"/>
        <polygon label="b" points="11,6;33,6;33,20;11,20" group_id="2"/>
        <polygon label="b" points="11,20;33,20;33,30;11,30" group_id="2"/>
        <box label="t" xtl="11" ytl="6" xbr="33" ybr="30" rotation="90"/>
        <ellipse label="e" cx="22" cy="30" rx="10" ry="20" z_order="-1"/>
        <polyline label="crack" points="1,1;5,5"/><tag label="day"/></image></annotations>""",
    )
    masks, report = read_described(path)
    rows, columns = np.indices(F.shape) + 0.5
    ellipse = np.hypot((rows - 30) / 20, (columns - 22) / 10) < 1
    np.testing.assert_array_equal([mask.labels for mask in masks], [ellipse, F, BOX, TURNED])
    assert [(mask.class_name, mask.split) for mask in masks] == [(n, "val") for n in "efbt"]
    assert ["no area: 1 (crack in" in line for line in report.lines()] == [True]


def test_cvat_for_video(tmp_path):
    points = 'points="11,6;33,6;33,30;11,30"'
    path = written(
        tmp_path / "annotations.xml",
        f"""<annotations><meta><original_size><width>44</width><height>60</height></original_size>
        </meta><track label="b"><polygon frame="3" outside="0" {points}/>
        <polygon frame="4" outside="1" {points}/></track></annotations>""",
    )
    [mask], _ = read_described(path)
    assert (mask.stem.name, mask.class_name) == ("frame_000003", "b")
    np.testing.assert_array_equal(mask.labels, BOX)


def brush(mask):
    """Label Studio's run lengths: long runs are repeated, and short ones listed."""
    values = (255 * mask).ravel().repeat(4)
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        is_long = len(run) > 32
        bits += f"{is_long:b}11{len(run) - 1:016b}" + f"{run[0]:08b}" * (1 if is_long else len(run))
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))


@pytest.mark.parametrize("is_minimal", [False, True], ids=["JSON", "JSON-MIN"])
def test_label_studio(tmp_path, is_minimal):
    percent, size = 100 / np.array([44, 60]), {"original_width": 44, "original_height": 60}
    (x, y), (width, height) = percent * (34, 7), percent * (22, 24)
    values = [
        {"points": (CORNERS * percent).tolist(), "polygonlabels": ["b"]},
        {"format": "rle", "rle": brush(F), "brushlabels": ["f"]},
        {"x": x, "y": y, "width": width, "height": height, "rotation": 90, "labels": ["t"]},
        {"x": 5, "y": 5, "width": 0.3, "keypointlabels": ["eye"]},
    ]
    data = {"image": "/data/local-files/?d=my%20photos/a.jpg"}
    done = [{"result": [size | {"value": value} for value in values]}, {"was_cancelled": True}]
    task = data | {"label": [size | each for each in values]}
    path = written(
        tmp_path / "a.json", [task if is_minimal else {"data": data, "annotations": done}]
    )
    masks, report = read_described(path)
    np.testing.assert_array_equal([mask.labels for mask in masks], [BOX, F, TURNED])
    assert (masks[1].stem.name, masks[1].class_name) == ("a_0001", "f")
    assert ["no area: 1 (eye in" in line for line in report.lines()] == [True]


def test_cityscapes_is_read_from_its_polygons_alone(tmp_path):
    car = {"label": "car", "polygon": CORNERS.tolist()}
    content = {"imgHeight": 60, "imgWidth": 44, "objects": [car, car | {"deleted": 1}]}
    written(tmp_path / "a_gtFine_polygons.json", content)
    Image.fromarray(F).save(tmp_path / "a_gtFine_labelIds.png")
    np.testing.assert_array_equal(read(tmp_path)[0], [BOX])


@pytest.mark.parametrize("ground", ["", '<rect width="88" height="120" fill="white"/>'])
def test_an_svg_keeps_its_size_or_is_enlarged(tmp_path, ground):
    drawing = f'{ground}<g transform="scale(2)"><path d="M11 6H33V30H11z"/></g></svg>'
    start = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 88 120"'
    written(tmp_path / "a.svg", f'{start} width="88px" height="120px">{drawing}')
    written(tmp_path / "b.svg", f"{start}>{drawing}")
    own, enlarged = read(tmp_path)[0]
    np.testing.assert_array_equal(own, BOX.repeat(2, axis=0).repeat(2, axis=1))
    assert (len(enlarged), enlarged.mean()) == (1024, pytest.approx(BOX.mean(), abs=0.003))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}, r"\(VIA\).*sizes"),
        ("a.json", {"annotations": [{"segments_info": []}]}, "panoptic"),
        ("a.json", {"objects": [{"geometryType": "bitmap"}]}, "Supervisely"),
        ("a.json", {"annotations": [{"bbox": [1, 1, 2, 2]}]}, "has a segmentation"),
        ("a.csv", "ImageId,EncodedPixels\na.jpg,1 3\n", "Kaggle.*sizes"),
        ("a.xml", "<annotation><object><bndbox/></object></annotation>", "Pascal VOC"),
        ("a.psd", "8BPS", "does not read Photoshop"),
        ("a.png", "8BPS\0\1" + "\0" * 40, "really a PSD"),
        ("a.npy", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) and "\n" not in value and "\0" not in value else ""
    ),
)
def test_a_format_that_is_not_read_is_named_and_not_called_damaged(tmp_path, name, content, cause):
    with pytest.raises(ShapeBMError, match=f"{name}.*{cause}") as refusal:
        read(written(tmp_path / name, content))
    assert "is damaged" not in str(refusal.value)


def test_a_slash_in_a_category_is_text_and_in_a_path_is_not(tmp_path):
    path = labelme_file(tmp_path, *(shape(n, CORNERS.tolist()) for n in ("T-shirt/top", "Coat")))
    assert import_for_training([path], (8, 8)).shapes.class_names == ("Coat", "T-shirt/top")
    with pytest.raises(ShapeBMError, match="the classes are: Coat, T-shirt/top"):
        read(path, classes=["top"])
    for name in "set/pets/cat", "set/cars/van":
        (tmp_path / name).mkdir(parents=True)
        np.save(tmp_path / name / "a", F)
    for source, names in (path, ("Coat", "T-shirt/top")), (tmp_path / "set", ("cat", "van")):
        masks, classes = zip(*shapebm.read_labelled(source), strict=True)
        options = {"kind": "bbp-rbm", "size": 8, "updates": 1, "sticks": False}
        assert shapebm.train(masks, classes=classes, **options).classes == names


@pytest.mark.parametrize(
    ("mask", "photo"),
    [
        ("Annotations/480p/walk/0.png", "JPEGImages/480p/walk/0.jpg"),
        ("annotations/trimaps/a.png", "images/a.jpg"),
        ("gtFine/val/bonn/a_gtFine_labelIds.png", "leftImg8bit/val/bonn/a_leftImg8bit.png"),
        ("a_mask.png", "a.png"),
        ("annotations/instances_val2017.json", "val2017/photos/1.png"),
        ("annotations/instances_default.json", "images/default/photos/1.png"),
    ],
)
def test_a_photo_is_found_in_the_usual_layouts(tmp_path, mask, photo):
    for path in tmp_path / mask, tmp_path / photo:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".json":
            coco_file(tmp_path, (1, 5, packed(F))).rename(path)
        else:
            Image.fromarray(F).save(path)
    assert list(photos_of(open_editable(tmp_path / mask), 0)) == [tmp_path / photo]


def test_the_cases_that_people_have_reported(data_folder, tmp_path):
    cases = sorted((data_folder / "annotation_cases").glob("*/expected.npy"))
    assert len(cases) > 14
    for expected in cases:
        [source] = (each for each in expected.parent.iterdir() if each != expected)
        chosen = ["--split", "val", "--class", "horse"] * ("roboflow" in str(source))
        assert not main(["import", str(source), *chosen, "-o", str(tmp_path / "out.npy")])
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.load(expected), str(source))


def test_a_yolo_class_with_a_high_number_is_converted_at_once(tmp_path):
    """Every lower number becomes a class too."""
    labels = yolo_set(tmp_path / "set", CORNERS) / "labels/train/a.txt"
    labels.write_text("19999" + labels.read_text()[1:])
    output, started = tmp_path / "coco.json", time.process_time()
    assert main(["convert", str(tmp_path / "set"), "--to", "coco", "-o", str(output)]) == 0
    assert time.process_time() - started < 4
    assert json.loads(output.read_text())["annotations"][0]["category_id"] == 20_000
