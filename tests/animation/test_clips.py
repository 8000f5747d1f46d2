"""A layer's clips, and the sheet that they make."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm_app.cli.main import main
from shapebm_app.document.edits import arranging, clips, keys, props
from shapebm_app.document.storage.files import open_document, save_document
from tests.animation.creatures import hero, starting
from tests.document.comparing import assert_same_documents
from tests.rigging.measures import all_frames, frames_of, moving

NAME = 'slash "\\ \u5263'


@pytest.fixture(scope="module")
def acted():
    document = props.set_trailing(hero(), [1], True).document
    for name, frames in ("idle", 4), ("run", 6), ("attack", 5):
        document = moving(document, name, frames)
    return clips.rename_clip(document, NAME).document


@pytest.fixture
def export(acted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_document(acted, Path("hero.shapebm"))

    def run(flags, status=0):
        assert main(["export", "hero.shapebm", "--height", "120", *flags.split()]) == status
        return json.loads(Path("a.json").read_text()) if Path("a.json").exists() else None

    return run


def cells(index):
    pixels = np.array(Image.open(index["meta"]["image"]))
    boxes = (frame["frame"] for frame in index["frames"])
    return [pixels[b["y"] : b["y"] + b["h"], b["x"] : b["x"] + b["w"]] for b in boxes]


def test_a_motion_adds_a_clip_and_leaves_the_others(acted):
    again = moving(acted, "run")
    assert [clip.name for clip in again.clips] == ["idle", "run", NAME, "run 2"]
    assert [clip.frame_count for clip in again.clips] == [4, 6, 5, 12]
    with pytest.raises(ShapeBMError, match="already has"):
        clips.rename_clip(again, "Idle")


def test_speed_and_exaggeration_change_only_their_own_clip(acted):
    before = clips.select_clip(acted, 1).document
    faster = clips.set_recipe_values(before, "", speed=2).document
    assert faster.clip.frame_rate == 2 * before.clip.frame_rate
    wilder = clips.set_recipe_values(before, "", exaggeration=1.6).document
    assert abs(wilder.clip.advance) > 1.1 * abs(before.clip.advance)
    assert [c.frame_rate for c in faster.clips[::2]] == [c.frame_rate for c in before.clips[::2]]


def test_edited_keys_are_never_overwritten_by_their_motion(acted):
    edited = keys.delete_key(acted, 0).document
    with pytest.raises(ShapeBMError, match="no longer a motion"):
        clips.set_recipe_values(edited, "", frames=8)
    assert len(props.set_trailing(edited, [1], False).document.keys) == 4


def test_a_travelling_clip_gets_on_by_its_stride_also_when_mirrored(acted):
    document = arranging.transform_about_centre(
        clips.select_clip(acted, 1).document, "", flips=True
    ).document
    travelling = clips.set_clip_values(document, "", travels=True).document
    here, on = (np.array([f.corners[0, 0] for f in frames_of(d)]) for d in (document, travelling))
    assert document.clip.advance.real > 300
    np.testing.assert_allclose(np.diff(on - here), document.clip.advance.real / 6, atol=0.5)


def test_a_saved_document_has_the_same_frames(acted, tmp_path):
    save_document(acted, tmp_path / "hero")
    opened = open_document(tmp_path / "hero").document
    assert_same_documents(opened, acted)
    np.testing.assert_equal(*([frame.curves for frame in all_frames(d)] for d in (opened, acted)))


def test_all_clips_share_one_sheet_with_one_cell_ground_and_pivot(export):
    index = export("--animate timeline -o a.png")
    tags = [(t["name"], t["from"], t["to"], t.get("repeat")) for t in index["meta"]["frameTags"]]
    assert tags == [("idle", 0, 3, None), ("run", 4, 9, None), (NAME, 10, 14, "1")]
    assert index["animations"]["run"] == list("456789")
    (anchor,) = {tuple(frame["anchor"].values()) for frame in index["frames"]}
    soles = [np.flatnonzero((cell[..., 3] > 127).any(axis=1))[-1] + 1 for cell in cells(index)]
    np.testing.assert_allclose(soles[:4] + soles[10:] + [max(soles)], 120 * anchor[1], atol=1)
    first = Path("a.png").read_bytes()
    export("--animate timeline -o a.png --seed 5")
    assert Path("a.png").read_bytes() == first


def test_the_velocity_in_the_index_is_that_of_the_travelling_frames(export):
    still = export("--motion run -o a.png")
    assert still["meta"]["frameTags"][0]["velocity"]["x"] < 0
    index = export("--motion run --travel -o a.png")
    lefts = [np.flatnonzero((cell[:60, :, 3] > 127).any(axis=0)).mean() for cell in cells(index)]
    seconds = 5 * index["frames"][0]["duration"] / 1000
    velocity = index["meta"]["frameTags"][0]["velocity"]["x"]
    assert (lefts[5] - lefts[0]) / seconds == pytest.approx(velocity, rel=0.1)


def test_motions_come_in_the_order_that_they_are_named(export, capsys):
    index = export("--motion jump --motion idle -o a.png")
    assert [(t["name"], t["to"]) for t in index["meta"]["frameTags"]] == [
        ("jump", 11),
        ("idle", 15),
    ]
    export("--motion walk --motion Walk -o a.png", 2)
    assert "twice" in capsys.readouterr().err


def test_each_clips_frames_are_numbered_apart_in_a_folder(export):
    export("--motion idle --motion run --frames 2 -o out")
    assert {path.stem for path in Path("out").glob("*.png")} == {
        f"frame_{clip}_000{number}" for clip in ("idle", "run") for number in range(2)
    }
    export("--motion idle --frames 2 -o out")
    assert len(list(Path("out").glob("*.png"))) == 2


def test_far_limbs_are_paler_within_the_same_silhouette(export):
    plain = cells(export("--motion run -o a.png --colour #400000"))
    paled = cells(export("--motion run -o a.png --colour #400000 --pale-far-limbs"))
    for one, other in zip(plain, paled, strict=True):
        is_solid = other[..., 3] > 127
        assert ((one[..., 3] > 127) != is_solid).sum() < 0.02 * is_solid.sum()
        assert 0.03 < (other[is_solid][:, 1] > 70).mean() < 0.35


def test_the_godot_resource_has_the_cells_the_rates_and_the_loops_of_the_index(export):
    index = export("--animate timeline -o a.png")
    text = Path("a.tres").read_text("utf-8")
    assert text.startswith('[gd_resource type="SpriteFrames" load_steps=17 format=3]')
    assert '[ext_resource type="Texture2D" path="a.png"' in text
    regions = dict(re.findall(r'id="(\w+)"\]\natlas = .*\nregion = Rect2\((.*)\)', text))
    # Apart from these two notations, Godot's values are JSON.
    listed = re.search(r"^animations = (\[.*\])\nmetadata", text, re.S | re.M)[1]
    animations = json.loads(re.sub(r'SubResource\((".*")\)', r"\1", listed.replace('&"', '"')))
    for animation, tag in zip(animations, index["meta"]["frameTags"], strict=True):
        frames = index["frames"][tag["from"] : tag["to"] + 1]
        assert (animation["name"], animation["loop"]) == (tag["name"], "repeat" not in tag)
        for own, frame in zip(animation["frames"], frames, strict=True):
            assert regions[own["texture"]] == "{x}, {y}, {w}, {h}".format(**frame["frame"])
            milliseconds = 1000 * own["duration"] / animation["speed"]
            assert milliseconds == pytest.approx(frame["duration"], abs=1)


def test_a_resource_that_the_user_has_changed_stays(export, caplog):
    export("--motion idle -o a.png")
    Path("a.tres").write_text("mine")
    assert export("--motion run -o a.png")["meta"]["frameTags"][0]["name"] == "run"
    assert Path("a.tres").read_text() == "mine"
    assert "a.tres" in caplog.text


def test_a_rider_plays_along_with_each_clip_of_the_horse():
    rider = moving(starting("figures", "striding"), "wave", 3).layer
    horse = moving(moving(starting("horses", "trotting"), "walk", 4), "trot", 2)
    frames = all_frames(arranging.paste_layer(horse, rider).document)
    assert len(frames) == 6
    assert len({frame.members[1].corners.tobytes() for frame in frames[:4]}) == 4
