"""COCO files with hidden parts, in the layouts of the amodal data sets, and with crowds."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_tools

from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import MaskReader
from shapebm.masks.editable import open_editable
from tests.masks.annotating import packed

SIZE = 80, 120
EVERYWHERE = np.ones(SIZE, bool)
WHOLE, VISIBLE, HIDDEN = (20, 20, 80, 60), (20, 20, 60, 60), (60, 20, 80, 60)


def pixels(left, top, right, bottom):
    shape = np.zeros(SIZE, bool)
    shape[top:bottom, left:right] = True
    return shape


def ring(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


def runs(sides):
    return packed(pixels(*sides))


# Each key, with what it describes and its value.
SEGMENTATION = {"segmentation": ("whole", [ring(*WHOLE)])}
PLAIN = {"bbox": ("whole", [20, 20, 60, 40]), "area": ("whole", 2400)}
COCOA = {
    "visible_mask": ("visible", runs(VISIBLE)),
    "invisible_mask": ("hidden", runs(HIDDEN)),
    "occlude_rate": ("hidden", 1 / 3),
}
AISTRON = {
    "amodal_segm": ("whole", [ring(*WHOLE)]),
    "visible_segm": ("visible", [ring(*VISIBLE)]),
    "amodal_bbox": ("whole", [20, 20, 60, 40]),
    "visible_bbox": ("visible", [20, 20, 40, 40]),
    "amodal_area": ("whole", 2400),
    "visible_area": ("visible", 1600),
}
AS_VISIBLE = {
    "segmentation": ("visible", runs(VISIBLE)),
    "bbox": ("visible", [20, 20, 40, 40]),
    "area": ("visible", 1600),
}
LAYOUTS = {
    "kins": SEGMENTATION
    | PLAIN
    | {"inmodal_seg": ("visible", runs(VISIBLE)), "inmodal_bbox": ("visible", [20, 20, 40, 40])},
    "kins2020": {
        "a_segm": ("whole", [ring(*WHOLE)]),
        "i_segm": ("visible", [ring(*VISIBLE)]),
        "a_bbox": ("whole", [20, 20, 60, 40]),
        "i_bbox": ("visible", [20, 20, 40, 40]),
        "a_area": ("whole", 2400),
        "i_area": ("visible", 1600),
    },
    "aistron": SEGMENTATION | PLAIN | AISTRON,
    "aistron, with the visible part under COCO's keys": AISTRON | AS_VISIBLE,
    "only an amodal key": {"amodal_segm": ("whole", runs(WHOLE))} | AS_VISIBLE,
    "cocoa-cls and d2sa": {"segmentation": ("whole", runs(WHOLE))} | PLAIN | COCOA,
    "cocoa": {"segmentation": ("whole", ring(*WHOLE)), "area": ("whole", 2400)} | COCOA,
    "runs in a list": {"segmentation": ("whole", [runs(WHOLE)])} | PLAIN | COCOA,
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def write(folder, *annotations):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 120, "height": 80}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"id": n, "image_id": 1} | each for n, each in enumerate(annotations, 1)],
    }
    (folder / "set.json").write_text(json.dumps(content))
    return folder / "set.json"


def record(layout):
    return {key: value for key, (_, value) in LAYOUTS[layout].items()}


def write_layout(folder, layout):
    if layout == "cocoa":
        region = record(layout) | {"name": "car", "order": 1}
        return write(folder, {"size": 1, "depth_constraint": "", "regions": [region]})
    return write(folder, record(layout) | {"category_id": 1})


def saved(file):
    annotations = json.loads(file.content())["annotations"]
    return annotations[0].get("regions", annotations)


def decoded(stored):
    """By pycocotools, as a data set's own loader would."""
    listed = [stored] if isinstance(stored, dict) or np.isscalar(stored[0]) else stored
    encoded = listed if isinstance(listed[0], dict) else coco_tools.frPyObjects(listed, *SIZE)
    return coco_tools.decode(coco_tools.merge(encoded)) > 0


def assert_describes(stored, layout, whole, visible):
    extents = {"whole": whole, "visible": visible, "hidden": whole & ~visible}
    for key, (extent, example) in LAYOUTS[layout].items():
        wanted, found = extents[extent], stored[key]
        if key.endswith("bbox"):
            assert found == pytest.approx(coco_tools.toBbox(packed(wanted)), abs=1), key
        elif key.endswith("area"):
            assert found == pytest.approx(wanted.sum(), rel=0.03), key
        elif key.endswith("rate"):
            assert found == pytest.approx(wanted.sum() / whole.sum(), abs=0.02), key
        else:
            assert (decoded(found) != wanted).sum() <= 0.03 * whole.sum(), key
            assert type(found) is type(example), key


@every_layout
def test_the_whole_object_is_read_and_its_hidden_part_is_known(tmp_path, layout):
    path = write_layout(tmp_path, layout)
    (mask,) = MaskReader([path]).masks()
    assert (mask.class_name, mask.labels.sum()) == ("car", 2400)
    file = open_editable(path)
    np.testing.assert_array_equal(file.shape(0), pixels(*WHOLE))
    np.testing.assert_array_equal(file.visible(0), pixels(*VISIBLE))
    assert json.loads(file.content()) == json.loads(path.read_bytes())


@every_layout
def test_every_key_follows_an_edit(tmp_path, layout):
    file = open_editable(write_layout(tmp_path, layout))
    whole = pixels(10, 20, 95, 50)  # it gains on its visible side and on its hidden one
    file.change(0, whole, whole != pixels(*WHOLE))
    (stored,) = saved(file)
    assert_describes(stored, layout, whole, pixels(10, 20, 60, 50))
    assert stored.keys() - {"id", "image_id", "category_id", "name", "order"} == set(record(layout))


@every_layout
@pytest.mark.parametrize("right", [40, 80])
def test_every_key_follows_what_is_visible(tmp_path, layout, right):
    file = open_editable(write_layout(tmp_path, layout))
    file.set_visible(0, pixels(*WHOLE), visible := pixels(20, 20, right, 60))
    assert_describes(saved(file)[0], layout, pixels(*WHOLE), visible)


@every_layout
@pytest.mark.parametrize("visible", [None, pixels(85, 10, 115, 30)])
def test_a_new_object_has_every_key(tmp_path, layout, visible):
    path = write_layout(tmp_path, layout)
    file, whole = open_editable(path), pixels(85, 10, 115, 70)
    file.add("a", "fence", whole, visible)
    old, new = saved(file)
    assert old.items() >= record(layout).items()
    assert_describes(new, layout, whole, whole if visible is None else visible)
    assert [each.label for each in open_editable(path, content=file.content()).items] == [
        "car",
        "fence",
    ]


def test_an_edit_that_left_the_other_keys_stale_is_the_one_that_is_read(tmp_path):
    edited = record("aistron") | {"segmentation": [ring(20, 20, 90, 60)]}
    assert open_editable(write(tmp_path, edited)).shape(0).sum() == 2800


def test_if_one_record_has_a_visible_mask_all_get_one(tmp_path):
    path = write(tmp_path, {"segmentation": [ring(*WHOLE)]}, {"segmentation": runs(HIDDEN)})
    file = open_editable(path)
    assert not any("visible_mask" in each for each in saved(file))
    file.set_visible(1, pixels(*HIDDEN), pixels(70, 20, 80, 60))
    assert [decoded(each["visible_mask"]).sum() for each in saved(file)] == [2400, 400]

    mixed = write(tmp_path, record("cocoa-cls and d2sa"), {"segmentation": runs(HIDDEN)})
    assert saved(open_editable(mixed))[1]["visible_mask"] == runs(HIDDEN)


def test_the_masks_of_neighbours_follow_the_objects_in_front(tmp_path):
    unlisted = ring(20, 20, 25, 25)
    file = open_editable(write(tmp_path, record("aistron") | {"occluder_segm": [unlisted]}))
    file.add("a", "fence", pixels(60, 0, 100, 80))
    wanted = pixels(*HIDDEN) | pixels(20, 20, 25, 25)
    assert (decoded(saved(file)[0]["occluder_segm"]) != wanted).sum() < 60

    file = open_editable(tmp_path / "set.json", content=file.content())
    file.remove(1)
    assert decoded(saved(file)[0]["occluder_segm"]).sum() == pytest.approx(25, abs=6)


def test_cocoa_s_order_of_depth_follows_a_deletion(tmp_path):
    regions = [{"segmentation": ring(*WHOLE), "name": f"n{n}", "order": n} for n in (1, 2, 3)]
    picture = {"size": 3, "depth_constraint": "1-2,1-3,2-3", "regions": regions}
    file = open_editable(write(tmp_path, picture))
    file.remove(1)
    file.relabel(2, "bus")
    (stored,) = json.loads(file.content())["annotations"]
    assert (stored["size"], stored["depth_constraint"]) == (2, "1-2")
    assert [(each["name"], each["order"]) for each in stored["regions"]] == [("n1", 1), ("bus", 2)]


def test_a_box_that_is_given_by_its_corners_stays_so(tmp_path):
    boxed = {"segmentation": runs(WHOLE), "bbox": list(WHOLE), "bbox_mode": 0}
    file = open_editable(write(tmp_path, boxed))
    file.change(0, pixels(*VISIBLE), EVERYWHERE)
    assert saved(file)[0]["bbox"] == list(VISIBLE)


@pytest.mark.parametrize("key", ["inmodal_seg", "shapebm_parts"])
def test_a_key_that_holds_something_else_is_refused(tmp_path, key):
    file = open_editable(write(tmp_path, {"segmentation": runs(WHOLE), key: True}))
    with pytest.raises(ShapeBMError, match=r"visible part of a|shapebm_parts are damaged"):
        file.change(0, pixels(*VISIBLE), EVERYWHERE)


def test_several_run_length_masks_in_a_list_are_one_object(tmp_path):
    (mask,) = MaskReader([write(tmp_path, {"segmentation": [runs(VISIBLE), runs(HIDDEN)]})]).masks()
    np.testing.assert_array_equal(mask.labels, pixels(*WHOLE))


@pytest.mark.parametrize("flag", [1, True, "1"])
def test_a_crowd_is_named_left_out_and_saved_as_it_was(tmp_path, flag):
    crowd = {"category_id": 1, "iscrowd": flag, "segmentation": runs(HIDDEN)}
    path = write(tmp_path, crowd, {"category_id": 1, "iscrowd": "0", "segmentation": runs(WHOLE)})
    reader = MaskReader([path])
    assert [mask.labels.sum() for mask in reader.masks()] == [2400]
    (line,) = reader.report.lines()
    assert "crowds" in line
    assert "car annotation 1" in line

    file = open_editable(path)
    assert [each.title for each in (*file.crowds, *file.items)] == ["a, car 1", "a, car 2"]
    file.change(0, pixels(*VISIBLE), EVERYWHERE)
    assert saved(file)[0] == {"id": 1, "image_id": 1} | crowd


def test_a_crowd_stays_one_when_the_last_object_is_deleted(tmp_path):
    crowd = {"iscrowd": 1, "segmentation": runs(HIDDEN)}
    file = open_editable(path := write(tmp_path, crowd, {"segmentation": runs(WHOLE)}))
    file.remove(0)
    again = open_editable(path, content=file.content(), may_be_empty=True)
    assert (len(again.crowds), again.items) == (1, [])


def test_a_flag_on_every_object_means_only_run_lengths(tmp_path):
    file = open_editable(path := write(tmp_path, {"iscrowd": 1, "segmentation": runs(WHOLE)}))
    file.add("a", "car", pixels(*HIDDEN))
    path.write_bytes(file.content())
    assert [mask.labels.sum() for mask in MaskReader([path]).masks()] == [2400, 800]


def test_an_object_that_was_painted_in_cvat_is_no_crowd(tmp_path):
    painted = {"iscrowd": 1, "segmentation": runs(WHOLE), "attributes": {"occluded": False}}
    path = write(tmp_path, painted, {"iscrowd": 0, "segmentation": [ring(*HIDDEN)]})
    assert len(list(MaskReader([path]).masks())) == 2


@pytest.mark.parametrize("constraints", [[1, 2], 3, "a", "1-2-3"])
def test_a_region_is_removed_whatever_its_depth_constraint_holds(tmp_path, constraints):
    regions = [record("cocoa") | {"name": name} for name in ("car", "van")]
    file = open_editable(write(tmp_path, {"depth_constraint": constraints, "regions": regions}))
    file.remove(0)
    assert [region["name"] for region in saved(file)] == ["van"]
