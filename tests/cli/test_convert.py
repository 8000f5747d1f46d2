"""`shapebm convert`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image, ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import shapebm
from shapebm.masks.editable.object_pictures import NamedObject, ObjectPictureFile
from shapebm.masks.readers.coco import mask_record
from tests.figures import overlap
from tests.segmentation.photos import photo_of

SIZE = 90, 120
ROWS, COLUMNS = np.indices(SIZE)
RING = np.abs(np.hypot(ROWS - 45, COLUMNS - 40) - 24) < 10
PAIR = (np.abs(ROWS - 45) < 30) & (np.abs(np.abs(COLUMNS - 96) - 12) < 8)
SHOWN = RING & (COLUMNS < 50)
FORMATS = "coco", "yolo", "labelme"


def write_photo(path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo_of(RING)).save(path, **options)


def write_working_file(name, objects, split=""):
    """As a review writes it: one photo, and ids from 1. objects: class, whole and visible."""
    write_photo(Path("photos", split, f"{name}.jpg"))
    classes = list(dict.fromkeys(each[0] for each in objects))
    photo = Path("..", *[".."] * bool(split), "photos", split, f"{name}.jpg").as_posix()
    content = {
        "images": [{"id": 1, "file_name": photo, "height": SIZE[0], "width": SIZE[1]}],
        "categories": [{"id": n, "name": each} for n, each in enumerate(classes, start=1)],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": classes.index(label) + 1}
            | mask_record(whole, visible)
            for n, (label, whole, visible) in enumerate(objects, start=1)
        ],
    }
    (path := Path("work", split, f"{name}.json")).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture
def work(run):
    write_working_file("a", [("no", RING, SHOWN), ("Tür: 1", PAIR, None)])
    write_working_file("b", [("Tür: 1", PAIR, None)])
    write_working_file("c", [])


def read_back(path, split="all"):
    return [(name, mask > 0) for mask, name in shapebm.read_labelled(path, split=split)]


def assert_same(found, expected):
    def key(pair):
        return pair[0], pair[1].sum()

    np.testing.assert_equal(sorted(found, key=key), sorted(expected, key=key))


@pytest.mark.parametrize("to", [*FORMATS, "coco --polygons"])
@pytest.mark.parametrize(("masks", "ring"), [("", SHOWN), ("--masks whole", RING)])
def test_every_format_holds_the_exact_pixels_and_by_default_the_visible(run, work, to, masks, ring):
    assert "3 photos, 3 objects, 2 classes" in run(f"convert work --to {to} -o out {masks}").out
    assert_same(read_back("out"), [("no", ring), ("Tür: 1", PAIR), ("Tür: 1", PAIR)])
    assert next(Path("out").rglob("c.jpg")).read_bytes() == Path("photos/c.jpg").read_bytes()


@pytest.mark.parametrize(("form", "least"), [("--run-lengths", 1), ("--polygons", 0.96)])
def test_pycocotools_reads_both_masks(run, work, form, least):
    run(f"convert work --to coco -o set.json --masks both {form}")
    coco = COCO("set.json")
    assert [each["file_name"] for each in coco.imgs.values()] == [f"photos/{n}.jpg" for n in "abc"]
    assert len(coco.anns) == 3
    (ring,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["no"])))
    assert overlap(coco.annToMask(ring) > 0, RING) >= least
    assert (
        overlap(coco.annToMask(ring | {"segmentation": ring["visible_mask"]}) > 0, SHOWN) >= least
    )
    assert (ring["area"], ring["iscrowd"]) == (RING.sum(), 0)
    assert ring["bbox"] == coco_masks.toBbox(mask_record(RING)["segmentation"]).tolist()


def test_both_masks_are_two_data_sets_where_an_object_has_one(run, work):
    assert "out-whole" in run("convert work --to yolo -o out --masks both").err
    np.testing.assert_equal(
        [dict(read_back(each))["no"] for each in ("out", "out-whole")], [SHOWN, RING]
    )


def test_yolo_has_the_layout_that_ultralytics_reads(run, work):
    assert "no photo is held out" in run("convert work --to yolo -o out").err
    settings = yaml.safe_load(Path("out/data.yaml").read_bytes())
    assert settings == {"train": "images", "val": "images", "names": {0: "no", 1: "Tür: 1"}}
    assert Path("out/labels/c.txt").read_text() == ""
    lines = [line.split() for line in Path("out/labels/a.txt").read_text().splitlines()]
    assert [(line[0], len(line) % 2) for line in lines] == [("0", 1), ("1", 1)]
    assert all(0 <= float(word) <= 1 for line in lines for word in line[1:])


def test_labelme_groups_pieces_and_draws_them_as_its_own_program_does(run, work):
    run("convert work --to labelme -o out")
    content = json.loads(Path("out/b.json").read_bytes())
    assert (content["imagePath"], content["imageData"]) == ("b.jpg", None)
    assert [each["group_id"] for each in content["shapes"]] == [1, 1]
    picture = Image.new("1", SIZE[::-1])
    for shape in content["shapes"]:
        ImageDraw.Draw(picture).polygon(list(map(tuple, shape["points"])), 1, 1)
    assert overlap(np.array(picture), PAIR) > 0.9


def test_ids_stay_when_a_photo_is_added(run, work):
    def ids():
        run("convert work --to coco -o set.json")
        coco = COCO("set.json")
        return {key: coco.imgs[each["image_id"]]["file_name"] for key, each in coco.anns.items()}

    before = ids()
    write_working_file("0", [("no", RING, None)])
    assert before.items() < ids().items()


@pytest.mark.parametrize("to", FORMATS)
def test_splits_are_kept_through_every_format(run, to):
    for split, shape in ("train", RING), ("valid", PAIR), ("test", SHOWN):
        write_working_file("same", [("thing", shape, None)], split)
    run(f"convert work --to {to} -o out")
    run("convert out --to coco -o again.json")
    for source in "out", "again.json":
        for split, shape in ("train", RING), ("val", PAIR), ("test", SHOWN):
            assert_same(read_back(source, split), [("thing", shape)])


def test_a_held_out_photo_stays_held_out_and_nothing_stale_is_left(run):
    def held_out():
        run("convert work --to yolo -o work/out --hold-out 0.3")
        return {each.name for each in Path("work/out/images/val").iterdir()}

    for number in range(8):
        write_working_file(str(number), [("thing", PAIR, None)])
    run("convert work --to yolo -o work/out")
    first = held_out()
    assert 0 < len(first) < 8
    assert len(list(Path("work/out").rglob("*.txt"))) == 8
    write_working_file("new", [("thing", PAIR, None)])
    assert held_out() - {"new.jpg"} == first


def coco_source():
    write_photo("photos/a.jpg")
    crowd = mask_record(PAIR) | {"id": 8, "image_id": 40, "category_id": 17, "iscrowd": 1}
    polygon = [-10.5, 10.25, 60, 10, 60, 50, -10.5, 70]
    cat = {"id": 9, "image_id": 40, "category_id": 17, "segmentation": [polygon], "note": "old"}
    content = {
        "licenses": [{"id": 2, "name": "CC BY"}],
        "images": [{"id": 40, "file_name": "a.jpg", "height": 90, "width": 120, "license": 2}],
        "categories": [{"id": 3, "name": "car"}, {"id": 17, "name": "cat", "supercategory": "pet"}],
        "annotations": [cat, crowd],
    }
    Path("source.json").write_text(json.dumps(content))
    return content


def test_a_coco_source_keeps_its_ids_fields_polygons_and_crowds(run):
    source = coco_source()
    run("convert source.json --to coco -o out.json")
    written = json.loads(Path("out.json").read_bytes())
    for key in "images", "categories", "licenses":
        assert written[key] == source[key]
    for record, original in zip(written["annotations"], source["annotations"], strict=True):
        assert original.items() <= record.items()


def test_yolo_cuts_a_polygon_to_its_photo_and_names_the_crowd(run):
    coco_source()
    assert "crowds" in run("convert source.json --to yolo -o out").err
    number, *shares = Path("out/labels/a.txt").read_text().split()
    assert (number, min(map(float, shares))) == ("1", 0)
    assert_same(read_back("out"), read_back("source.json"))


@pytest.mark.parametrize("is_upright", [True, False])
def test_a_photo_with_an_exif_tag_is_written_as_its_masks_saw_it(run, is_upright):
    write_working_file("a", [("thing", RING, None)])
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    pixels = photo_of(RING)
    stored = np.rot90(pixels) if is_upright else pixels
    Image.fromarray(stored).save("photos/a.jpg", exif=exif, quality=95)
    run("convert work --to labelme -o out")
    with Image.open("out/a.jpg") as written:
        assert not written.getexif()
        assert np.abs(np.array(written, float) - pixels).mean() < 5


def test_pictures_of_masks_find_their_photos_and_take_their_folders_class(run):
    write_photo("set/images/a.jpg")
    Path("set/cow").mkdir()
    Image.fromarray(RING).save("set/cow/a.png")
    Image.fromarray(PAIR).save("set/cow/lost.png")
    errors = run("convert set --to labelme -o out").err
    assert "not found: 1 (lost.jpg)" in errors
    assert "photographs" not in errors
    assert_same(read_back("out"), [("cow", RING), ("cow", PAIR)])
    assert Path("out/a.jpg").exists()


def test_a_map_of_labels_has_an_object_for_each(run):
    Image.fromarray((RING + 2 * PAIR).astype(np.uint8)).save("map.png")
    Path("names.json").write_text('{"ring": [1], "pair": [2]}')
    run("convert map.png --to coco -o numbered.json")
    run("convert map.png --merge names.json --class pair --to coco -o named.json")
    assert_same(read_back("numbered.json"), [("1", RING), ("2", PAIR)])
    assert_same(read_back("named.json"), [("pair", PAIR)])


def test_the_pictures_that_segment_writes_are_one_photo(run):
    write_photo("photos/a.jpg")
    Path("found").mkdir()
    for name, named in ("a", NamedObject("cow", RING, SHOWN)), ("a_2", NamedObject("gate", PAIR)):
        path = Path(f"found/{name}.png")
        path.write_bytes(ObjectPictureFile.of_objects(path, [named]).content())
    Image.fromarray(SHOWN).save("found/a-visible.png")
    assert "1 photo, 2 objects" in run("convert found --to yolo -o out").out
    assert_same(read_back("out"), [("cow", SHOWN), ("gate", PAIR)])


def test_a_mask_is_read_although_its_name_ends_in_visible(run):
    Path("plain").mkdir()
    for name, mask in ("a", RING), ("a-visible", PAIR):
        Image.fromarray(mask).save(f"plain/{name}.png")
    assert "2 objects" in run("convert plain --to coco -o out.json").out


@pytest.mark.parametrize("to", FORMATS)
def test_an_archive_brings_its_photos(run, work, to):
    run(f"convert work --to {to} -o first")
    shutil.make_archive("packed", "zip", "first")
    run("convert packed.zip --to yolo -o out")
    assert sorted(each.name for each in Path("out/images").iterdir()) == ["a.jpg", "b.jpg", "c.jpg"]


def test_photos_of_one_name_get_their_folders(run):
    for folder in "north", "south":
        write_working_file("1", [("thing", RING, None)], folder)
    run("convert work --to yolo -o out")
    assert {each.name for each in Path("out/labels").iterdir()} == {"north_1.txt", "south_1.txt"}


def test_a_damaged_file_is_named_and_the_rest_are_written(run, work):
    Path("work/b.json").write_text("{")
    assert "b.json" in run("convert work --to coco -o out.json", status=1).err
    assert len(COCO("out.json").imgs) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("work --to yolo -o out.json", "is a folder"),
        ("work --to yolo -o out --run-lengths", "only COCO"),
        ("work --to coco -o work/a.json", "the input"),
        ("work --to labelme -o work", "the input"),
        ("work --to labelme -o photos", "the input"),
        ("work --to coco -o out --class cow", "no class 'cow'"),
        ("work --to coco -o out --hold-out 20", "from 0 to 0.5"),
        ("photos --to coco -o out", "photograph"),
    ],
)
def test_what_would_go_wrong_is_refused_before_anything_is_written(run, work, arguments, cause):
    before = {path: path.read_bytes() for path in Path().rglob("*.js*")}
    assert cause in run(f"convert {arguments}", status=2).err
    assert {path: path.read_bytes() for path in Path().rglob("*.js*")} == before
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "source",
    ["cvat_xml", "label_studio_json", "cityscapes_polygons", "yolo_seg", "gif_frames", "svg"],
)
def test_other_tools_files_give_the_masks_that_are_read_from_them(run, data_folder, source):
    files = (data_folder / "annotation_cases" / source).iterdir()
    (path,) = (each for each in files if each.name != "expected.npy")
    run(f"convert {path} --to coco -o out.json")
    found, expected = (sorted(m.sum() for _, m in read_back(each)) for each in ("out.json", path))
    assert found == expected
