"""CVAT projects and Label Studio tasks, whose pictures each have their own size."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import MaskReader
from shapebm.masks.selection import Selection


def read(path, split="all"):
    return list(MaskReader([path], Selection([split])).masks())


def task(number, subset, width, height, frames=2, more=""):
    return (
        f"<task><id>{number}</id><size>{frames}</size><subset>{subset}</subset>{more}"
        f"<original_size><width>{width}</width><height>{height}</height></original_size></task>"
    )


def track(frame, side, attributes=""):
    box = f'<box frame="{frame}" outside="0" xtl="0" ytl="0" xbr="{side}" ybr="{side}"/>'
    return f'<track id="{side}" label="car" {attributes}>{box}</track>'


def cvat_file(folder, meta, *drawn):
    path = folder / "annotations.xml"
    path.write_text(f"<annotations><meta>{meta}</meta>{''.join(drawn)}</annotations>")
    return path


def project(*tasks):
    return f"<project><tasks>{''.join(tasks)}</tasks></project>"


def test_each_video_of_a_project_has_its_own_size_and_split(tmp_path):
    tasks = task(1, "Test", 240, 160), task(2, "Train", 120, 80), task(3, "Train", 60, 90)
    # Frames count from 0 in each subset.
    tracks = track(0, 150, 'task_id="1"'), track(0, 70, 'task_id="2"'), track(2, 50, 'task_id="3"')
    path = cvat_file(tmp_path, project(*tasks), *tracks)
    assert [(m.stem.name, m.split, m.labels.shape, m.labels.sum()) for m in read(path)] == [
        ("Test_frame_000000", "test", (160, 240), 22500),
        ("Train_frame_000000", "train", (80, 120), 4900),
        ("frame_000002", "train", (90, 60), 2500),
    ]
    assert len(read(path, "train")) == 2


def test_a_track_without_a_task_is_placed_by_its_frame(tmp_path):
    stepped = "<start_frame>3</start_frame><frame_filter>step=5</frame_filter>"
    meta = project(task(1, "", 120, 80, more=stepped), task(2, "", 240, 160))
    masks = read(cvat_file(tmp_path, meta, track(8, 10), track(13, 20)))
    assert [mask.labels.shape for mask in masks] == [(80, 120), (160, 240)]
    with pytest.raises(ShapeBMError, match="track 30 has no task_id"):
        read(cvat_file(tmp_path, meta, track(15, 30)))


def test_a_task_s_own_subset_is_its_split(tmp_path):
    image = (
        '<image name="a.jpg" width="9" height="9"><box xtl="0" ytl="0" xbr="5" ybr="5"/></image>'
    )
    path = cvat_file(tmp_path, task(1, "Test", 120, 80), image, track(0, 10))
    assert [mask.split for mask in read(path)] == ["test", "test"]


def region(width, height, value=None, **more):
    value = value or {"points": [[10, 10], [60, 10], [60, 60], [10, 60]], "polygonlabels": ["car"]}
    return {"original_width": width, "original_height": height, "value": value, **more}


def studio_file(folder, data, *results):
    content = [{"id": 7, "data": data, "annotations": [{"result": results}]}]
    (folder / "tasks.json").write_text(json.dumps(content))
    return folder / "tasks.json"


@pytest.mark.parametrize(
    ("data", "first", "second"),
    [
        ({"images": ["a.jpg", "x.jpg", "/d/?d=b.jpg"]}, {"item_index": 0}, {"item_index": 2.0}),
        ({"right": "b.jpg", "left": "a.jpg"}, {"to_name": "left"}, {"to_name": "right"}),
    ],
)
def test_each_image_of_a_task_has_its_own_size_and_name(tmp_path, data, first, second):
    path = studio_file(tmp_path, data, region(120, 80, **first), region(80, 240, **second))
    assert [(mask.stem.name, mask.labels.shape, mask.labels.sum()) for mask in read(path)] == [
        ("a", (80, 120), 2400),
        ("b", (240, 80), 4800),
    ]


def test_images_that_only_their_sizes_tell_apart_are_named_after_their_task(tmp_path):
    regions = [each.pop("value") | each for each in (region(120, 80), region(80, 240))]
    content = [{"id": 7, "images": ["a.jpg", "b.jpg"], "label": regions}]
    (tmp_path / "min.json").write_text(json.dumps(content))
    assert [(mask.stem.name, mask.labels.shape) for mask in read(tmp_path / "min.json")] == [
        ("task_7-1", (80, 120)),
        ("task_7-2", (240, 80)),
    ]


@pytest.mark.parametrize("rows", [slice(20, 60), slice(0, 80)])
@pytest.mark.parametrize("is_transparent", [True, False])
def test_a_bitmask_is_read(tmp_path, rows, is_transparent):
    shape = np.zeros((80, 120), np.uint8)
    shape[rows] = 255
    black = np.dstack([np.zeros((80, 120, 3), np.uint8), shape])
    Image.fromarray(black if is_transparent else shape).save(file := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    value = {"imageDataURL": url, "bitmasklabels": ["car"]}
    (mask,) = read(studio_file(tmp_path, {"image": "a.jpg"}, region(120, 80, value)))
    assert mask.class_name == "car"
    np.testing.assert_array_equal(mask.labels, shape > 0)
