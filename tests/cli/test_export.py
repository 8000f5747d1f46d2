import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from shapebm.editing.outlines import trace_labels
from shapebm_app.document.document import Document
from shapebm_app.document.edits import drawing, keys, sticks
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import ModelReference
from shapebm_app.document.storage.files import save_document
from tests.figures import overlap
from tests.rigging.measures import done, drawn, shown, with_timing


@pytest.fixture(scope="module")
def two_pins():
    document = drawing.pin(drawn("horses", "grazing", 0).updated(detail=False)).document
    rearing = document.layer.starting_poses()["rearing"]
    return drawing.pin(done(sticks.start_from_pose(document, rearing))).document


@pytest.fixture
def document(run, two_pins):
    """Saved as work.shapebm, with two poses pinned."""
    save_document(two_pins, Path("work.shapebm"))
    return two_pins


def opaque(path):
    return np.array(Image.open(path))[..., 3] > 127


def test_a_document_is_exported_as_it_was_shown(run, document):
    run("export work.shapebm -o out.png")
    assert overlap(opaque("out.png"), shown(document)) > 0.995
    assert not Path("out.json").exists()
    run("export work.shapebm -o big.png --width 1500 --crop --colour red")
    assert Image.open("big.png").width == 1500
    assert Image.open("big.png").getpixel((0, 0)) == (255, 0, 0, 0)


def test_pins_make_a_sprite_sheet_or_a_folder(run, document):
    run("export work.shapebm --pins -o sheet.png --height 64")
    frames = json.loads(Path("sheet.json").read_text())["frames"]
    assert [(frame["filename"], frame["frame"]["h"]) for frame in frames] == [
        ("work 1", 64),
        ("work 2", 64),
    ]
    run("export work.shapebm --pins -o each --format svg")
    assert sorted(path.name for path in Path("each").iterdir()) == ["work 1.svg", "work 2.svg"]


def test_animations_move_and_repeat_with_their_seed(run, document):
    for name in "one", "two":
        run(f"export work.shapebm --animate chain --frames 5 -o {name}.gif --width 99 --seed 1")
    assert Path("one.gif").read_bytes() == Path("two.gif").read_bytes()
    assert Image.open("one.gif").n_frames == 5
    run("export work.shapebm --pins --animate move --frames 4 -o move.gif --width 99")
    assert Image.open("move.gif").n_frames == 8, "there and back"


def test_starting_poses_need_no_document(run):
    run("export --pose standing --pose galloping --animate move --frames 3 -o frames --width 80")
    first, *_, last = paths = sorted(Path("frames").iterdir())
    assert len(paths) == 4
    assert 0.2 < overlap(opaque(first), opaque(last)) < 0.8


def test_a_pose_has_its_own_shape_unless_a_seed_asks_for_a_new_one(run):
    for name, seed in ("a", ""), ("b", ""), ("c", "--seed 1"):
        run(f"export -m mammals --pose wolf -o {name}.svg {seed}")
    first, again, new = (Path(f"{name}.svg").read_text() for name in "abc")
    assert first == again != new


def test_a_move_between_shapes_with_parts_invents_no_others(run, people, person):
    for name, labels in ("one", person), ("two", np.roll(person, 15, axis=1)):
        layer = Artwork.of_shape(
            trace_labels(labels, people.parts), Artwork.blank(people, "people")
        )
        save_document(Document((replace(layer, detail=False),)), Path(f"{name}.shapebm"))
    run("export one.shapebm two.shapebm --animate move --frames 2 -o out --parts indexed --seed 0")
    first, middle, _ = (np.array(Image.open(path)) for path in sorted(Path("out").iterdir()))
    shares = [
        np.bincount(each[each != 0], minlength=8) / np.count_nonzero(each)
        for each in (first, middle)
    ]
    np.testing.assert_allclose(*shares, atol=0.05)


def test_a_timeline_is_played_as_the_document_has_it(run, document):
    keyed = with_timing(keys.keys_from_pins(document).document, in_betweens=1, frame_rate=5)
    save_document(keyed, Path("keys.shapebm"))
    run("export keys.shapebm -o keys.gif --width 99")
    with Image.open("keys.gif") as image:
        assert (image.n_frames, image.info["duration"]) == (4, 200)
    assert "no keys" in run("export work.shapebm --animate timeline -o a.gif", 2).err


def test_a_document_is_exported_without_its_model(run, document):
    gone = ModelReference("gone.safetensors", "")
    save_document(document.updated(model_reference=gone), Path("gone.shapebm"))
    run("export gone.shapebm -o out.png")
    assert overlap(opaque("out.png"), shown(document)) > 0.995
    assert "gone.safetensors" in run("export gone.shapebm --animate chain -o a.gif", 2).err


def test_masks_of_a_models_size_take_its_aspect_ratio(run, horses):
    run("export shapes.npy -o square --height 100")
    run("export shapes.npy -o natural --height 100 -m horses")
    assert Image.open("square/shapes_0002.png").width == 100
    assert Image.open("natural/shapes_0002.png").width == round(100 * horses.card.aspect_ratio)


def test_sample_writes_svg(run):
    run("sample -n 3 -o out.svg")
    assert [path[0].text for path in ElementTree.parse("out.svg").getroot()] == [
        f"sample_000{number}" for number in range(3)
    ]


def test_a_motion_is_a_sheet_with_the_index_that_engines_read(run):
    run("export -m horses --motion trot --frames 4 -o trot.png --height 48 --layout strip --seed 0")
    index = json.loads(Path("trot.json").read_text())
    (tag,), (marks,) = index["meta"]["frameTags"], index["meta"]["slices"]
    assert (tag["name"], tag["from"], tag["to"]) == ("trot", 0, 3)
    assert sum(frame["duration"] for frame in index["frames"]) == 750
    assert {frame["sourceSize"]["h"] for frame in index["frames"]} == {48}
    ground = np.flatnonzero(opaque("trot.png").any(axis=1))[-1] + 1
    assert marks["keys"][0]["pivot"]["y"] == pytest.approx(ground, abs=1)


@pytest.mark.parametrize("suffix", ["gif", "webp", "apng"])
def test_a_documents_motion_has_exactly_its_frames(run, document, suffix):
    run(f"export work.shapebm --motion gallop --frames 3 --fps 10 -o out.{suffix} --width 99")
    with Image.open(f"out.{suffix}") as image:
        opacities = np.unique(image.convert("RGBA").getchannel("A"))
        assert (image.n_frames, image.info["duration"]) == (3, 100)
    assert len(opacities) == 1 if suffix == "gif" else len(opacities) > 20


def test_an_unknown_motion_is_refused_with_those_that_there_are(run):
    assert "idle, walk, run, jump" in run("export -m figures --motion gallop -o a.gif", 2).err
