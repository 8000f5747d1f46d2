import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

import shapebm
from tests.figures import overlap
from tests.repair.making import hole, horse, lame
from tests.segmentation.photos import behind_a_fence, photo_of

BOX, BBOX = "--box 46,37,274,213", [46, 37, 228, 176]


@pytest.fixture
def stable(run, kernel):
    Path("photos/yard").mkdir(parents=True)
    Image.fromarray(photo_of(horse())).save("photos/a.jpg", quality=95)
    Image.fromarray(photo_of(horse(mirrored=True))).save("photos/yard/b.png")
    return run


def write_boxes(*records, images=("a.jpg", "farm/yard/b.png")):
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images, start=7)],
        "categories": [{"id": 3, "name": "p\u00f4ny"}, {"id": 4, "name": "bush"}],
        "annotations": [{"category_id": 3, "bbox": BBOX} | record for record in records],
    }
    Path("boxes.json").write_text(json.dumps(content), "utf-8-sig")


def test_a_folder_goes_on_past_a_bad_file_and_its_masks_train(stable):
    Path("photos/bad.jpg").write_text("?")
    told = stable(f"segment -m horses photos {BOX} -o cut", status=1).err
    assert "bad.jpg" in told
    assert "1 of 3 objects got no mask" in told
    for name, mirrored in ("a", False), ("yard/b", True):
        found = np.array(Image.open(f"cut/{name}.png")) > 0
        assert overlap(found, horse(mirrored=mirrored) > 0) > 0.93
    assert len(list(shapebm.read_masks("cut"))) == 2


def test_coco_boxes_give_coco_masks_and_keep_their_records(stable):
    bush = {"image_id": 7, "category_id": 4, "bbox": [0, 0, 30, 30]}
    write_boxes({"image_id": 7, "id": 50, "score": 0.5}, {"image_id": 8}, bush)
    stable("segment photos --boxes boxes.json --label p\u00f4ny -o out.json")
    out = json.loads(Path("out.json").read_bytes())
    assert [(each["width"], each["height"]) for each in out["images"]] == [(320, 240)] * 2
    first, second = out["annotations"]
    assert (first["id"], first["score"], second["image_id"]) == (50, 0.5, 8)
    decoded = coco_masks.decode(first["segmentation"])
    assert overlap(decoded > 0, horse() > 0) > 0.93
    assert first["area"] == decoded.sum()
    assert len(list(shapebm.read_masks("out.json", classes=["p\u00f4ny"]))) == 2


def test_a_detectors_results_find_photos_named_by_number(stable):
    Path("photos/a.jpg").rename("photos/000042.jpg")
    Path("found.json").write_text(json.dumps([{"image_id": 42, "bbox": BBOX}] * 2))
    assert "1 photos have no box" in stable("segment photos --boxes found.json -o cut").err
    assert sorted(path.name for path in Path("cut").iterdir()) == ["000042.png", "000042_2.png"]


def test_a_missing_photo_and_a_bad_box_are_named(stable):
    write_boxes(
        {"image_id": 7}, {"image_id": 7, "bbox": [1]}, {"image_id": 8}, images=["a.jpg", "gone.jpg"]
    )
    told = stable("segment photos --boxes boxes.json -o out.json", status=1).err
    assert "gone.jpg: no photo has that name" in told
    assert "a.jpg, box 2: its bbox is not four numbers" in told
    assert len(json.loads(Path("out.json").read_bytes())["annotations"]) == 1


def test_both_the_whole_mask_and_the_visible_one_are_written(stable):
    photo, fence = behind_a_fence()
    Image.fromarray(photo).save("fenced.png")
    Image.fromarray(fence).save("fence.png")
    for output in "out.json", "out":
        stable(f"segment -m horses fenced.png {BOX} --hidden fence.png -o {output} --seed 0")
    (record,) = json.loads(Path("out.json").read_bytes())["annotations"]
    whole, visible = (
        coco_masks.decode(record[key]) > 0 for key in ("segmentation", "visible_mask")
    )
    assert whole[fence].any()
    np.testing.assert_array_equal(visible, whole & ~fence)
    np.testing.assert_array_equal(np.array(Image.open("out/fenced.png")) > 0, whole)
    np.testing.assert_array_equal(np.array(Image.open("out-visible/fenced.png")) > 0, visible)


@pytest.mark.slow
def test_it_works_on_without_a_sam_that_does_not_load(stable):
    Path("empty").mkdir()
    assert "without SAM" in stable(f"segment photos/a.jpg {BOX} --sam-model empty -o a.png").err
    assert overlap(np.array(Image.open("a.png")) > 0, horse() > 0) > 0.93


def test_a_repair_takes_what_the_photo_shows(stable):
    """The photo's horse has a bar where the model would draw legs."""
    truth = lame()
    truth[140:200, 100:150] = 1
    for folder in "labels", "images":
        Path(folder).mkdir()
    Image.fromarray(photo_of(truth)).save("images/a.jpg", quality=95)
    Image.fromarray(255 * lame()).save("labels/a.png")
    Image.fromarray(hole()).save("hole.png")
    errors = []
    for flag in "", "--no-photo":
        stable(f"repair labels/a.png --free hole.png -o out.png --seed 0 {flag}")
        wrong = (np.array(Image.open("out.png")) > 0) != truth
        assert not wrong[~hole()].any()
        errors.append(wrong[hole()].mean())
    assert errors[0] < 0.04 < 0.12 < errors[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("photos -o out", "either --box"),
        ("photos --box 1,2,3 -o out", "LEFT,TOP,RIGHT,BOTTOM"),
        ("photos/a.jpg --box 900,900,950,950 -o out", "boxes are in pixels"),
        (f"photos {BOX} -o out.png", "use a folder"),
        (f"photos {BOX} -o photos", "would overwrite the input"),
        ("photos --boxes photos/a.jpg -o out", "a.jpg"),
        ("photos --boxes boxes.json -o boxes.json", "would overwrite the input"),
        ("photos --boxes boxes.json --label cow -o out", "no label cow"),
    ],
)
def test_bad_input_is_refused(stable, line, message):
    write_boxes({"image_id": 7})
    assert message in stable(f"segment {line}", status=2).err
