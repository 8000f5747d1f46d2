"""An undamaged file of every kind that is read, each with the function that uses it."""

import json
import shutil
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import scipy.io
import tifffile
from PIL import Image

import shapebm
from shapebm.editing.raster import Raster
from shapebm.machines.beta_bernoulli import ClassPriors, ClassReadout
from shapebm.recognition.photo_set import write_histograms
from shapebm.storage import output_record
from shapebm_app import home
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.review.progress import PROGRESS_FILE
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects
from shapebm_app.document.storage.autosave import Autosave
from shapebm_app.document.storage.files import OpenedDocument, read_header, save_document
from tests import exact
from tests.faults import uses
from tests.figures import blobs, letter_f
from tests.masks.annotating import coco_file, corners, labelme_file, packed, plain, shape
from tests.masks.test_amodal import write_layout
from tests.masks.test_other_tools import brush, row_runs
from tests.recognition.synthetic import striped
from tests.sketching.drawings import picture_of, stick_man
from tests.training.tiny_runs import tiny_run, train_run

STORED = Path(__file__).parents[1] / "stored"
OLD_DOCUMENTS = STORED.with_name("released") / "documents"

_POLYGON = corners(2, 2, 30, 20)
_SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="100" height="80" viewBox="0 0 100 80">
<g transform="scale(1)"><path d="M10 70 C10 10 50 0 60 30 L90 20 L80 70 Z"/></g>
<circle cx="15" cy="12" r="6" fill="none" stroke="black" stroke-width="0.2"/></svg>"""
_CVAT = f"""<annotations><image name="a.jpg" width="44" height="60" subset="Train">
<mask label="f" rle="{row_runs(letter_f()[6:54, 8:38])}" left="8" top="6" width="30" height="48"/>
<polygon label="b" points="11,6;33,6;33,20;11,20" group_id="2"/>
<box label="t" xtl="11" ytl="6" xbr="33" ybr="30" rotation="90"/>
<ellipse label="e" cx="22" cy="30" rx="10" ry="20" z_order="-1"/></image></annotations>"""
_CVAT_VIDEO = """<annotations><meta><original_size><width>44</width><height>60</height>
</original_size></meta><track label="b">
<polygon frame="3" outside="0" points="11,6;33,6;33,30;11,30"/></track></annotations>"""


def sound_files(folder):
    """Pairs of a path in `folder` and a function that takes it."""
    for write in (
        _masks,
        _collections,
        _annotations,
        _yolo,
        _photos,
        _boxes,
        _artwork_and_sketches,
        _stored,
        _models,
        _reviews,
        _outputs_and_links,
    ):
        yield from write(folder)


def _written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _masks(folder):
    (masks := folder / "masks").mkdir()
    for suffix in "png", "bmp", "gif", "tif", "jpg":
        Image.fromarray(255 * letter_f()).save(masks / f"mask.{suffix}")
    np.save(masks / "stack.npy", blobs(3))
    outlines = [np.ravel(_POLYGON).tolist()], packed(letter_f()), plain(letter_f())
    coco_file(masks, *((1, 5, outline) for outline in outlines))
    labelme_file(masks, shape("body", _POLYGON), shape("head", [[9, 9], [12, 9]], "circle"))
    for path in sorted(masks.iterdir()):
        yield from [(path, uses.use_masks), (path, uses.use_editable), (path, uses.use_objects)]


def _collections(folder):
    masks = folder / "masks"
    np.savez(folder / "stack.npz", train=blobs(3), train_labels=[0, 1, 0])
    scipy.io.savemat(folder / "plain.mat", {"masks": blobs(3), "notes": {"mask": letter_f()}})
    scipy.io.savemat(folder / "packed.mat", {"masks": blobs(3)}, do_compression=True)
    shutil.make_archive(folder / "masks", "zip", masks)
    for name, mode in ("masks.tar", "w"), ("masks.tar.gz", "w:gz"):
        with tarfile.open(folder / name, mode) as archive:
            archive.add(masks / "mask.png", "cat/mask.png")
    yield from [(path, uses.use_masks) for path in sorted(folder.iterdir()) if path.is_file()]


def _annotations(folder):
    """Each has a folder of its own, which is converted as a data set."""

    def own_folder(name):
        (folder / name).mkdir()
        return folder / name

    editable = [
        Path(shutil.copy(STORED / "objects-1.png", own_folder("listed"))),
        Path(shutil.copy(STORED / "parts-1.json", own_folder("parts"))),
        labelme_file(own_folder("labelme"), shape("body", _POLYGON), shape("head", _POLYGON)),
        *(write_layout(own_folder(name), name) for name in ("cocoa", "kins2020", "aistron")),
    ]
    size = {"original_width": 44, "original_height": 60}
    values = [
        {"points": _POLYGON, "polygonlabels": ["b"]},
        {"format": "rle", "rle": brush(letter_f()), "brushlabels": ["f"]},
    ]
    done = [{"result": [size | {"value": value} for value in values]}]
    car = {"label": "car", "polygon": _POLYGON}
    others = {
        "cvat/annotations.xml": _CVAT,
        "cvat-video/annotations.xml": _CVAT_VIDEO,
        "label-studio/a.json": [{"data": {"image": "a.jpg"}, "annotations": done}],
        "cityscapes/a_gtFine_polygons.json": {"imgHeight": 60, "imgWidth": 44, "objects": [car]},
    }
    for path in editable:
        yield from [(path, uses.use_objects), (path, uses.use_data_set)]
    for name, content in others.items():
        yield _written(folder / name, content), uses.use_data_set


def _yolo(folder):
    labels = _written(folder / "yolo/a.txt", "1 0.1 0.1 0.8 0.1 0.8 0.7\n0 0.2 0.9 0.5 0.2 0.7 0.9")
    striped("bars").save(photo := folder / "yolo/a.jpg")
    names = _written(folder / "yolo/data.yaml", "nc: 2\nnames: {0: cat, 1: horse}\n")
    yield labels, uses.use_objects
    yield from [(path, uses.use_data_set) for path in (labels, photo, names)]


def _photos(folder):
    pillow_heif.register_heif_opener()
    photo, upright = striped("bars").convert("RGB"), Image.Exif()
    upright[0x0112] = 6
    photo.save(turned := folder / "turned.jpg", exif=upright)
    yield turned, uses.use_photo
    for suffix in "jpg", "png", "webp", "avif", "heic", "tif", "bmp", "gif", "ppm":
        photo.save(path := folder / f"photo.{suffix}")
        yield path, uses.use_photo
    deep = 16 * np.asarray(photo, np.uint16)
    (folder / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(folder / "deep.tif", deep, photometric="rgb", compression="zlib")
    tifffile.imwrite(folder / "float.tif", np.float32(deep / 4096), photometric="rgb")
    yield from [(folder / name, uses.use_photo) for name in ("deep.png", "deep.tif", "float.tif")]


def _boxes(folder):
    box, picture = {"image_id": 1, "bbox": [2, 2, 9, 9]}, {"id": 1, "file_name": "photo.jpg"}
    sides = "<xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax>"
    turned = {"bbox": [9, 9, 6, 4, 30], "bbox_mode": 4, "category_id": 0}
    rectangle = shape("a", [[2, 2], [9, 9]], "rectangle", score=0.9)
    for name, content in {
        "boxes.json": {"images": [picture], "annotations": [box]},
        "boxes.txt": "0 0.5 0.5 0.2 0.2 0.9",
        "boxes.xml": f"<annotation><object><bndbox>{sides}</bndbox></object></annotation>",
        "found.json": [{"name": "a", "box": {"x1": 2, "y1": 2, "x2": 9, "y2": 9}}],
        "results.json": [box | {"image_id": "photo", "category_id": 3, "score": 0.9}],
        "detectron.json": [{"file_name": "photo.jpg", "annotations": [turned]}],
        "rectangles.json": {"imagePath": "photo.jpg", "shapes": [rectangle]},
    }.items():
        yield _written(folder / name, content), uses.use_boxes


def _artwork_and_sketches(folder):
    drawing = _written(folder / "art.svg", _SVG)
    yield from [(drawing, uses.use_artwork), (drawing, uses.use_masks)]
    (art := Image.new("RGB", (44, 60), "red")).putalpha(Image.fromarray(255 * letter_f()))
    art.save(folder / "art.png")
    yield folder / "art.png", uses.use_artwork
    for name in "sketch.png", "sketch.jpg":
        Image.fromarray(~picture_of(stick_man())).convert("L").save(folder / name)
        yield folder / name, uses.use_sketch


def _stored(folder):
    stored = shutil.copytree(STORED, folder / "stored")
    for pattern, use in {
        "document-*": uses.use_document,
        "document-8.*": uses.use_clips,  # it has motions and a prop
        "model-[13].*": uses.use_model,  # the second and the fourth are large
        "model-5.*": uses.use_detail,  # it has a contour network
        "network-*": uses.use_network,
        "*.run/*.json": uses.use_run,
        "*.run/*.safetensors": uses.use_run,
    }.items():
        yield from [(path, use) for path in sorted(stored.glob(pattern))]
    for path in sorted(shutil.copytree(OLD_DOCUMENTS, folder / "old").glob("*.shapebm")):
        yield path, uses.use_document
    yield shutil.copy(stored / "settings-1.json", folder / "settings.json"), uses.use_settings


def _models(folder):
    priors = ClassPriors(
        ("a", "b"),
        (1, 1),
        np.float32([[0.2] * 5, [0.7] * 5]),
        np.full((2, 2, 2, 2), 0.5, "f4"),
        ClassReadout((1, 1), (0, 0)),
        aliases={"A 1": "a"},
    )
    model = replace(exact.random_model(exact.RBM), kind="bbp-rbm", priors=priors)
    shapebm.save_model(model, path := folder / "classes.safetensors")
    yield path, uses.use_model
    run = tiny_run(folder / "readable.run", kind="bbp-rbm", updates=4, sticks=False)
    train_run(run, stop_at=1)
    yield from [(path, uses.use_run) for path in (run.checkpoint, *run.folder.glob("*.json"))]
    write_histograms(uses.PHOTOS, path := folder / "histograms.npz")
    yield path, uses.use_histograms
    attributes = "photo,red,round\n0,1,0\n1,0,1\n2,1,1\n"
    yield _written(folder / "attributes.csv", attributes), uses.use_attributes


def _reviews(folder):
    for version in 1, 2:
        (output := folder / f"review-{version}").mkdir()
        progress = shutil.copy(STORED / f"review-{version}.json", output / PROGRESS_FILE)
        yield progress, uses.use_review

    # A review of photos with a class, one accepted photo, and one in progress.
    project = folder / "project"
    (project / "photos").mkdir(parents=True)
    for name in "a.jpg", "b.jpg":
        striped("bars").resize((44, 60)).save(project / "photos" / name)
    review = Review(project / "photos", of_photos=True)
    review.classes.add("cat").model = str(folder / "classes.safetensors")
    labelled = {"shape": Raster.of(letter_f()), "name": "cat"}
    review.accept(finished_objects(review.document(uses.blank_layer()).updated(**labelled)))
    review.place = 1
    review.save_draft(document := review.document(uses.blank_layer()).updated(**labelled))
    for path in review.output / PROGRESS_FILE, *review.results().values(), *review.drafts():
        yield path, partial(uses.use_review_of_photos, project)

    autosave = Autosave(folder / "autosave.shapebm")
    autosave.write(OpenedDocument(document, folder / "saved.shapebm"), review.bookmark())
    autosave.release()
    yield autosave.path, uses.use_autosave


def _outputs_and_links(folder):
    sheet = folder / "sheets" / "sheet.png"
    export_again = partial(uses.use_sheet, sheet)
    export_again(None)
    yield from [(sheet.with_suffix(".json"), export_again), (sheet, export_again)]
    yield output_record.record_path(), export_again

    source = str(folder / "classes.safetensors")
    document = Document((Artwork.blank(shapebm.load_model(source), source, (32, 32)),))
    save_document(document, saved := folder / "linked.shapebm")
    key = read_header(saved)["layers"][0]["model_reference"]["source"]["key"]
    moved = saved.rename(folder / "sheets" / saved.name)
    yield home.links() / key, partial(uses.use_link, moved)
