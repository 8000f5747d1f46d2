"""Reading a file of each kind, and then using what was read as the program would."""

import contextlib
import functools
import shutil

import numpy as np

import shapebm
from shapebm.artwork import godot, sheets
from shapebm.artwork.plan import Content, ExportPlan, frame_members
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.masks.boxes.coco_output import CocoOutput
from shapebm.masks.boxes.photos import with_boxes_from
from shapebm.masks.conversion.formats import Extent
from shapebm.masks.conversion.reading import Sources
from shapebm.masks.conversion.writing import Format, Target
from shapebm.masks.editable import open_editable, read_item_shape
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.photo_pixels import decode_photo
from shapebm.masks.readers.coco import mask_record
from shapebm.masks.selection import Selection
from shapebm.masks.sources import SourceFile
from shapebm.masks.stick_figures import read_stick_figures
from shapebm.recognition.attributes import read_attributes
from shapebm.recognition.photo_set import read_histograms, write_histograms
from shapebm.repair.from_photos import checked_box
from shapebm.training.runs.folder import open_run
from shapebm.training.runs.runner import run_training
from shapebm_app.document.edits import clips, keys, sketching
from shapebm_app.document.edits.arranging import delete_layer
from shapebm_app.document.importing import drawn_lines, import_artwork
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.review.data_sets import export_review, export_sources
from shapebm_app.document.review.opening import picture_document
from shapebm_app.document.review.renaming import rename_throughout
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects, save_objects
from shapebm_app.document.storage.autosave import Autosave
from shapebm_app.document.storage.files import new_document, open_document, save_document
from shapebm_app.document.timeline import takes_of, timeline_frames, timing_of
from shapebm_app.ui.services.settings import Settings
from tests.recognition.synthetic import topics

PHOTOS = topics(6)


@functools.cache
def blank_layer():
    return new_document().document.layer


def use_masks(path):
    list(shapebm.read_masks(path))


def use_editable(path):
    file = open_editable(path)
    mask = read_item_shape(file, 0)
    file.change(0, ~mask, np.ones_like(mask))
    file.content()


def use_objects(path):
    finished = finished_objects(delete_layer(picture_document(path, blank_layer())).document)
    save_objects(finished, path.parents[1] / f"copy{path.suffix}".replace(".jpg", ".png"))


def use_data_set(path):
    """Convert the folder that it lies in to every format."""
    output = path.parent.with_name("converted")
    shutil.rmtree(output, ignore_errors=True)
    for kind in Format:
        export_sources(Sources([path.parent]), Target(output / kind, kind, Extent.BOTH))


def use_boxes(path):
    photos = [SourceFile.on_disk(path.with_name("photo.jpg"))]
    work = with_boxes_from(path, photos, None, 0.25, are_all=False)
    output = CocoOutput(work.header, "object")
    for photo in work.photos:
        width, height = photo.read().size
        for box in photo.boxes:
            checked_box(box.pixels(width, height), (height, width))
            output.add(photo, (height, width), box, mask_record(np.ones((height, width), bool)))
    output.content()


def use_photo(path):
    with contextlib.suppress(shapebm.ShapeBMError):
        ReferencePhoto.read(path).rgb()
    with contextlib.suppress(shapebm.ShapeBMError):
        picture_kind(path)
    decode_photo(path.name, path.read_bytes(), 64)


def use_artwork(path):
    import_artwork(path, blank_layer()).request()


def use_sketch(path):
    if lines := drawn_lines(path):
        sketching.layer_of_drawing(lines, blank_layer(), False).request()
    read_stick_figures(path, (32, 32))


def use_document(path):
    document = open_document(path).document
    for layer in *document.layers, *document.pins:
        layer.request()
    if document.is_of_masks:
        finished_objects(document)
    takes = [take._replace(frames=2) for take in takes_of(document)]
    timeline_frames(document, takes, is_sketch=True)
    save_document(document, copy := path.with_name("copy"))
    try:
        open_document(copy)
    except shapebm.ShapeBMError as error:
        raise AssertionError(f"its copy is refused: {str(error)[-40:]}") from error


def use_clips(path):
    """Describe a sheet of its clips, and edit one of them."""
    document = open_document(path).document
    if takes := [take._replace(frames=2) for take in takes_of(document)]:
        frames = timeline_frames(document, takes, is_sketch=True)
        style = Style(width=32, timing=timing_of(takes))
        sheets.encode_sprite_index(frames, style, "sheet.png")
        godot.encode_sprite_frames(frames, style, "sheet.png")
    if document.keys:
        keys.go_to_key(document, 0)
    if document.clip.recipe:
        clips.set_recipe_values(document, "Frames", frames=2)


def use_autosave(path):
    _, bookmark = Autosave(path).read()
    if bookmark:
        Review.at_bookmark(bookmark)


def use_review(path):
    Review(path.parents[1] / "masks", path.parent).rank()


def use_review_of_photos(project, _):
    """Go on with it, in a copy of the `project` folder: accept, rename a class, and export."""
    copy = project.with_name("continued")
    shutil.rmtree(copy, ignore_errors=True)
    review = Review(shutil.copytree(project, copy) / "photos")
    for place in range(len(review.items)):
        review.place = place
        review.accept(finished_objects(review.document(blank_layer())))
    list(review.accepted_masks("cat"))
    rename_throughout(review, "cat", "lynx")
    export_review(review, Target(copy / "exported", Format.COCO))


def use_sheet(sheet, _):
    """Export over `sheet`, which reads its old index and the record of outputs."""
    triangle = Silhouette("a", (9, 9), (np.eye(3)[:, :2] * 8,))
    content = Content.of_pictures([triangle, triangle], frame_members("a", 2))
    ExportPlan(content, Style(width=16), sheet).write()


def use_link(document, _):
    """Open a `document` that was moved away from its model."""
    open_document(document)


def use_model(path):
    model = shapebm.load_model(path)
    shapebm.features(model, np.ones((1, *model.size), np.uint8), device="cpu")
    if model.classes:
        shapebm.class_probabilities(model, np.ones((1, *model.size), np.uint8))
    shapebm.save_model(model, path.with_name("copy"))


def use_detail(path):
    shapebm.sample(shapebm.load_model(path), 1, seed=0, device="cpu", detail=True)


def use_network(path):
    write_histograms(PHOTOS, histograms := path.with_name("histograms.npz"))
    shapebm.recognise(shapebm.load_photo_network(path), histograms, device="cpu")


def use_histograms(path):
    read_histograms(path, Selection())


def use_attributes(path):
    read_attributes([path], PHOTOS)


def use_run(path):
    copy = path.parent.with_name("resumed")
    shutil.rmtree(copy, ignore_errors=True)
    run = open_run(shutil.copytree(path.parent, copy))
    run_training(run, id, lambda: True)


def use_settings(_):
    Settings.load().save()
