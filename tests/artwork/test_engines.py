"""Sheets as Phaser and PixiJS read them, with their own parsers under Node."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm_app.cli.main import main
from tests.artwork.animated import DURATIONS, box_mask, write_animation

ENGINES = os.environ.get("SHAPEBM_TEST_ENGINES")
SCRIPT = Path(__file__).parent / "engines" / "read_sheet.cjs"

pytestmark = pytest.mark.skipif(
    not ENGINES,
    reason="SHAPEBM_TEST_ENGINES names no folder in which npm has installed "
    "tests/artwork/engines/package.json",
)


def read_by_engines(sheet):
    environment = os.environ | {"NODE_PATH": str(Path(ENGINES, "node_modules").resolve())}
    command = ["node", SCRIPT, sheet.with_suffix(".json")]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    read = json.loads(result.stdout)
    return read["phaser"], read["pixi"]


def cut_out(sheet, frame):
    x, y, width, height = frame["box"]
    return np.array(Image.open(sheet))[y : y + height, x : x + width, 3] > 127


def test_both_engines_play_the_frames_in_order_and_stand_them_on_the_ground(tmp_path):
    source, sheet = write_animation(tmp_path / "hop.gif"), tmp_path / "sheet.png"
    assert main(["export", str(source), "--width", "160", "-o", str(sheet)]) == 0
    phaser, pixi = read_by_engines(sheet)
    assert [frame["duration"] for frame in phaser["animations"]["hop"]] == DURATIONS
    for frames in phaser["animations"]["hop"], pixi["animations"]["hop"]:
        assert len(frames) == len(DURATIONS)
        for number, frame in enumerate(frames):
            assert (cut_out(sheet, frame) != box_mask(number)).sum() <= 4
            # The boxes reach from x = 20 to 80, and down to y = 100.
            assert frame["anchor"] == pytest.approx([50 / 160, 100 / 140])


def test_pictures_that_are_no_animation_are_found_by_name(tmp_path):
    sources = [tmp_path / name for name in ("mare.png", "foal.png", "mare.bmp")]
    for number, path in enumerate(sources):
        Image.fromarray(box_mask(number)).save(path)
    sheet = tmp_path / "sheet.png"
    assert main(["export", *map(str, sources), "--width", "160", "-o", str(sheet)]) == 0
    phaser, pixi = read_by_engines(sheet)
    names = ["mare", "foal", "mare (2)"]
    assert [frame["name"] for frame in phaser["frames"]] == names
    for number, name in enumerate(names):
        for frame in phaser["frames"][number], *pixi["animations"][name]:
            assert (cut_out(sheet, frame) != box_mask(number)).sum() <= 4


def test_both_engines_find_each_clip_of_a_sheet_at_its_own_rate(tmp_path):
    sheet = tmp_path / "sheet.png"
    flags = ["--motion", "idle", "--motion", "run", "--frames", "4", "--height", "64"]
    assert main(["export", "-m", "figures", "--pose", "striding", *flags, "-o", str(sheet)]) == 0
    phaser, pixi = read_by_engines(sheet)
    lengths = {name: sum(f["duration"] for f in own) for name, own in phaser["animations"].items()}
    assert lengths == {"idle": 1500, "run": 667}
    for animations in phaser["animations"], pixi["animations"]:
        frames = animations["idle"] + animations["run"]
        assert len({tuple(frame["box"]) for frame in frames}) == 8
        assert len({tuple(frame["anchor"]) for frame in frames}) == 1
