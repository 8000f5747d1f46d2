import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from shapebm_app.document import edits
from shapebm_app.document.files import save_document
from shapebm_app.document.rendering import drawn_shape
from tests.figures import overlap
from tests.live.session import Session


@pytest.fixture
def document(run, horses):
    """Saved as work.shapebm, with two poses pinned."""
    session = Session(horses)
    for name in "grazing", "rearing":
        session.draw(session.poses[name])
        session.drawing.apply(edits.pin(session.document))
    save_document(session.document, Path("work.shapebm"))
    return session.document


def opaque(path):
    return np.array(Image.open(path))[..., 3] > 127


def test_a_document_is_exported_as_it_was_shown(run, document):
    run("export work.shapebm -o out.png")
    shown = drawn_shape(document.layer).silhouette(document.layer.box)
    assert overlap(opaque("out.png"), shown) > 0.985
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
    assert Image.open("move.gif").n_frames == 8


def test_starting_poses_need_no_document(run):
    run("export --pose standing --pose galloping --animate move --frames 3 -o frames --width 80")
    first, *_, last = paths = sorted(Path("frames").iterdir())
    assert len(paths) == 4
    assert 0.2 < overlap(opaque(first), opaque(last)) < 0.8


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
