"""Small COCO and LabelMe files."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as coco_tools


def corners(top, left, bottom, right):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def packed(mask):
    encoded = coco_tools.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def plain(mask):
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0))
    return {"size": mask.shape, "counts": np.diff([0, *changes, mask.size]).tolist()}


def coco_file(folder, *annotations, encoding="utf-8"):
    """Each annotation is a picture's id, a category's id and a segmentation."""
    content = {
        "images": [
            {"id": n, "file_name": f"photos/{n}.png", "height": 60, "width": 44} for n in (1, 2, 3)
        ],
        "categories": [{"id": 5, "name": "body"}, {"id": 9, "name": "t\u00eate"}],
        "annotations": [
            {"id": 100 + row, "image_id": image, "category_id": category, "segmentation": shape}
            for row, (image, category, shape) in enumerate(annotations)
        ],
    }
    (folder / "set.json").write_text(json.dumps(content, ensure_ascii=False), encoding)
    return folder / "set.json"


def labelme_file(folder, *shapes, **changes):
    content = {"imagePath": "..\\photo.png", "imageHeight": 60, "imageWidth": 44, "shapes": shapes}
    (folder / "photo.json").write_text(json.dumps(content | changes))
    return folder / "photo.json"


def shape(label, points, shape_type="polygon", **more):
    return {"label": label, "points": points, "shape_type": shape_type, "group_id": None, **more}


def yolo_set(folder, outline, names="[cat, horse]", size=(60, 44)):
    """One photo with one horse, in Ultralytics' layout."""
    for kind in "images", "labels":
        (folder / kind / "train").mkdir(parents=True)
    Image.new("RGB", size[::-1], "grey").save(folder / "images/train/a.jpg")
    shares = " ".join(f"{share:.6f}" for share in np.ravel(np.divide(outline, size[::-1])))
    (folder / "labels/train/a.txt").write_text(f"1 {shares}\n")
    (folder / "horses.yaml").write_text(f"names: {names}\n")
    return folder
