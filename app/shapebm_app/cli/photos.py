"""The commands for photo networks. See docs/photos.md."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.storage.files import write_atomically
from shapebm_app.cli.options import Classes, DeviceOption, Json, Split, model_option, output_option
from shapebm_app.cli.outputs import check_output, print_figures, progress_bar, write_png

if TYPE_CHECKING:
    from shapebm.masks.selection import Selection
    from shapebm.recognition.photo_set import PhotoSet
    from shapebm.recognition.vocabulary import Codebooks

Photos: TypeAlias = Annotated[
    list[Path],
    Argument(metavar="PHOTOS...", help="Photos, folders or archives, or one NPZ of histograms."),
]
Network: TypeAlias = Annotated[
    Path, model_option("FILE", "A photo network, as written by `train --kind photo-network`.")
]

TABLE_OPTION = Option(
    "--table", metavar="CSV", help="A CSV table of the photos' attributes. Repeatable."
)

_BOX_COLOUR = "#ffb000"


def classify_photos(
    model: Path, photos: list[Path], output: Path | None, split: str, as_json: bool, device: str
) -> None:
    """Run `shapebm classify` with a photo network."""
    from shapebm.masks.writers import csv_lines

    network = shapebm.load_photo_network(model)
    if output:
        check_output(output, [model, *photos])
    with progress_bar("Describing photos") as progress:
        found = shapebm.recognise(network, *photos, split=split, device=device, progress=progress)
    pairs = list(zip(found.names, found.classes, strict=True))
    if output:
        write_atomically(output, csv_lines([("name", "class"), *pairs]))
    elif as_json:
        print(json.dumps({"names": found.names, "classes": found.classes}))
    else:
        print(*(f"{name}\t{guess}" for name, guess in pairs), sep="\n")


def histograms_command(
    photos: Photos,
    output: Annotated[Path, output_option("OUT.npz", "The file to write.")],
    model: Annotated[
        Path | None,
        model_option("FILE", "Use this photo network's codebooks instead of learning new ones."),
    ] = None,
    classes: Classes = None,
    split: Split = "all",
) -> None:
    """Write each photo's histograms of visual words.

    The other commands for photo networks, and `train`, accept the file in place of the photos.
    """
    from shapebm.masks.selection import Selection
    from shapebm.recognition.photo_set import SUFFIX, write_histograms

    check_output(output, photos, SUFFIX)
    codebooks = shapebm.load_photo_network(model).codebooks if model else None
    write_histograms(describe_photos(photos, Selection([split], classes or ()), codebooks), output)


def attributes_command(
    photos: Photos,
    model: Network,
    tables: Annotated[list[Path], TABLE_OPTION],
    as_json: Json = False,
    device: DeviceOption = "auto",
) -> None:
    """Find the feature that best predicts each attribute.

    The command prints each feature's area under the ROC curve, also on the test split if the photos
    have one.
    """
    from shapebm.masks.selection import ALL_SPLITS, Selection
    from shapebm.recognition.attributes import match_attributes, read_attributes
    from shapebm.recognition.inference import feature_logits

    network = shapebm.load_photo_network(model)
    found = describe_photos(photos, Selection([ALL_SPLITS]), network.codebooks)
    listed = read_attributes(tables, found)
    logits = feature_logits(network, found.histograms, device)
    matches = match_attributes(logits, listed, found.splits == "test")
    if as_json:
        print(json.dumps({"attributes": [match._asdict() for match in matches]}))
        return
    print(f"{'Attribute':<20}{'ROC area':>9}{'On test':>9}{'Feature':>9}")
    for name, feature, area, test_area in matches:
        on_test = "" if test_area is None else f"{test_area:.3f}"
        print(f"{name:<20}{area:9.3f}{on_test:>9}{feature:9}  {network.feature_names[feature]}")


def locate_command(
    photo: Annotated[Path, Argument(metavar="PHOTO", help="The photo to search.")],
    model: Network,
    feature: Annotated[
        int,
        Option(
            min=0, help="The feature's column in the output of `shapebm features`, counting from 0."
        ),
    ],
    count: Annotated[int, Option("--count", "-n", min=1, help="The maximum number of boxes.")] = 3,
    output: Annotated[
        Path | None, output_option("OUT.png", "Also write the photo with the boxes drawn on it.")
    ] = None,
    as_json: Json = False,
    device: DeviceOption = "auto",
) -> None:
    """Find where a feature responds most in a photo.

    The command slides windows over the photo, and prints the best boxes. Their sides are fractions
    of the photo's width and height.
    """
    from PIL import ImageDraw

    from shapebm.recognition.localisation import Scan, open_scene

    network, picture = shapebm.load_photo_network(model), open_scene(photo)
    if feature >= len(network.feature_names):
        raise ShapeBMError(f"the features are numbered up to {len(network.feature_names) - 1}")
    if output:
        check_output(output, [photo], ".png")
    with progress_bar("Sliding windows") as progress:
        boxes = Scan.of(network, picture, device, progress).boxes(feature, count)
    if as_json:
        print(json.dumps({"boxes": [box._asdict() for box in boxes]}))
    else:
        lines = []
        for box in boxes:
            lines.append("  ".join(f"{name} {value:.3f}" for name, value in box._asdict().items()))
        print("\n".join(lines))
    if output:
        width, height = picture.size
        for rank, box in enumerate(boxes):
            left, top, right, bottom = box[:4]
            sides = [left * width, top * height, right * width, bottom * height]
            line_width = 5 if rank == 0 else 2
            ImageDraw.Draw(picture).rectangle(sides, outline=_BOX_COLOUR, width=line_width)
        write_png(picture, output)


def write_photo_features(
    model: str,
    photos: list[Path],
    output: Path,
    layer: int | None,
    selection: "Selection",
    device: str,
) -> None:
    """Run `shapebm features` with a photo network."""
    from shapebm.masks.writers import Table
    from shapebm.recognition.inference import photo_features

    network = shapebm.load_photo_network(model)
    columns, found = network.columns(layer), describe_photos(photos, selection, network.codebooks)
    values = photo_features(network, found.histograms, device)[:, columns]
    text_columns = {"name": found.names.tolist(), "class": found.classes.tolist()}
    Table(values, network.feature_names[columns], text_columns).write(output)


def print_photo_accuracy(
    model: str, photos: list[Path], selection: "Selection", as_json: bool, device: str
) -> None:
    """Run `shapebm evaluate` with a photo network."""
    from shapebm.recognition.inference import photo_features
    from shapebm.recognition.svm import Accuracy

    network = shapebm.load_photo_network(model)
    found = describe_photos(photos, selection, network.codebooks)
    if unknown := sorted(set(found.classes.tolist()) - set(network.classes)):
        raise ShapeBMError(
            f"the network has no class {unknown[0]!r}; each photo needs a folder of its class"
        )
    guesses = network.classify(photo_features(network, found.histograms, device))
    overall, per_class = Accuracy.of(guesses, found.classes)
    figures = {"photos": len(found), "accuracy": overall, "per_class_accuracy": per_class}
    print_figures(figures, as_json)


def describe_photos(
    photos: list[Path], selection: "Selection", codebooks: "Codebooks | None"
) -> "PhotoSet":
    """Read the photos as histograms of visual words, and show a progress bar."""
    from shapebm.recognition.extraction import read_photos

    with progress_bar("Describing photos") as progress:
        return read_photos(photos, selection, codebooks, progress)
