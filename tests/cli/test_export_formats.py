"""Exports as the programs that they are meant for need them: timing, cells, grounds and sizes."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.artwork.animated import (
    DURATIONS,
    box_mask,
    box_pictures,
    frames_of,
    timing_of,
    write_animation,
)
from tests.figures import overlap


def index_of(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize("target", ["gif", "webp", "apng"])
@pytest.mark.parametrize("source", ["gif", "webp", "png", "apng"])
def test_an_animation_keeps_its_durations_and_how_often_it_plays(run, source, target):
    """It plays three times, which a GIF states as two repeats."""
    write_animation(Path(f"in.{source}"), loop=2 if source == "gif" else 3)
    run(f"export in.{source} -o out.{target} --width 32")
    assert timing_of(f"out.{target}") == (DURATIONS, 2 if target == "gif" else 3)


@pytest.mark.parametrize(("options", "loops"), [({}, (None, 1)), ({"loop": 0}, (0, 0))])
def test_a_gif_that_plays_once_or_for_ever_still_does(run, options, loops):
    write_animation(Path("in.gif"), **options)
    for name, loop in zip(("out.gif", "out.webp"), loops, strict=True):
        run(f"export in.gif -o {name} --width 32")
        assert timing_of(name) == (DURATIONS, loop)


def test_a_sheet_has_the_timing_of_its_source_unless_a_rate_is_given(run):
    write_animation(Path("hop.gif"), loop=1)
    for rate, durations in ("", DURATIONS), ("--fps 60", [17, 16, 17]):
        run(f"export hop.gif -o out.png --width 32 {rate}")
        index = index_of("out.json")
        assert [(each["filename"], each["duration"]) for each in index["frames"]] == list(
            zip("012", durations, strict=True)
        )
        (tag,) = index["meta"]["frameTags"]
        assert (tag["name"], tag["repeat"]) == ("hop", "2")


def test_several_animations_play_in_turn(run):
    write_animation(Path("a.gif"), loop=0)
    write_animation(Path("b.webp"), [30, 70], loop=0)
    run("export a.gif b.webp -o out.gif --width 32")
    assert timing_of("out.gif") == ([*DURATIONS, 30, 70], 0)


def test_the_fallback_picture_of_an_animated_png_is_no_frame(run):
    fallback, *frames = box_pictures(4)
    fallback.save("in.png", append_images=frames, default_image=True, duration=DURATIONS)
    run("export in.png -o out.webp --width 160")
    assert timing_of("out.webp")[0] == DURATIONS
    assert overlap(frames_of("out.webp")[0][..., 3] > 127, box_mask(1)) > 0.99


def test_frames_without_a_duration_last_as_long_as_browsers_show_them(run):
    write_animation(Path("in.gif"), [50, 0, 10])
    run("export in.gif -o out.gif --width 32")
    assert timing_of("out.gif")[0] == [50, 100, 10]


def test_only_a_gif_is_limited_to_50_frames_a_second(run):
    write_animation(Path("in.gif"))
    assert "at most 50" in run("export in.gif --fps 60 -o out.gif", 2).err
    run("export in.gif --fps 60 -o fast.webp --width 32")
    assert timing_of("fast.webp")[0] == [17, 16, 17]
    assert "lengthened" in run("export fast.webp -o out.gif --width 32").err
    assert timing_of("out.gif")[0] == [20, 20, 20]


def test_a_chain_in_a_sheet_is_an_animation(run):
    run("export --pose standing --animate chain --frames 2 -o out.png --width 32 --seed 0")
    assert index_of("out.json")["animations"] == {"animation": ["0", "1"]}


@pytest.mark.parametrize(("layout", "columns", "rows"), [("strip", 7, 1), ("grid", 3, 3)])
def test_a_sheet_cut_into_equal_cells_does_not_drift(run, layout, columns, rows):
    np.save("same.npy", [box_mask(0)] * 7)
    run(f"export same.npy -o out.png --height 61 --layout {layout}")
    sheet = np.array(Image.open("out.png"))[..., 3]
    first, *others = (cell for row in np.vsplit(sheet, rows) for cell in np.hsplit(row, columns))
    assert first.any()
    assert all(np.array_equal(cell, first) for cell in others[:6])


@pytest.mark.parametrize("ground", ["transparent", "None", "#ffffff00"])
@pytest.mark.parametrize("colour", ["#ffffff", "#1f6fc5"])
def test_a_clear_gif_has_hard_edges_and_leaves_no_trail(run, ground, colour):
    write_animation(Path("in.gif"))
    run(f"export in.gif -o out.gif --width 240 --background {ground} --colour {colour}")
    frames = frames_of("out.gif")
    assert len(frames) == 3
    for number, frame in enumerate(frames):
        wanted = np.array(Image.fromarray(box_mask(number)).resize((240, 210)))
        assert overlap(frame[..., 3] > 0, wanted) > 0.98
        solid = np.unique(frame[frame[..., 3] > 0], axis=0)
        assert [bytes(each).hex() for each in solid] == [f"{colour[1:]}ff"]


def test_a_gif_is_on_white_by_default(run):
    write_animation(Path("in.gif"))
    run("export in.gif -o out.gif --width 64")
    assert frames_of("out.gif")[0][0, 0].tolist() == [255] * 4


def test_an_empty_frame_does_not_spoil_the_crop(run):
    np.save("blink.npy", [box_mask(0), np.zeros_like(box_mask(0))])
    run("export blink.npy -o out.png --crop --height 100")
    assert index_of("out.json")["frames"][0]["frame"]["w"] == 68


@pytest.mark.parametrize(
    ("options", "width", "height"),
    [
        ("--width 100mm", "100mm", "87.5mm"),
        ("--height 3.5IN", "4in", "3.5in"),
        ("--width 10cm --height .7cm", "10cm", "0.7cm"),
        ("--width 320px", "320", "280"),
    ],
)
def test_an_svg_has_a_size_on_paper(run, options, width, height):
    Image.fromarray(box_mask(0)).save("in.png")
    run(f"export in.png -o out.svg {options}")
    root = ElementTree.parse("out.svg").getroot()
    assert (root.get("width"), root.get("height")) == (width, height)
    *_, across, down = map(float, root.get("viewBox").split())
    assert across / down == pytest.approx(
        float(width.strip("mcin")) / float(height.strip("mcin")), 1e-4
    )
    heights = [float(pair.split(",")[1]) for pair in root[0].get("d").split() if "," in pair]
    assert np.ptp(heights) / down == pytest.approx(60 / 140, abs=0.01)


def test_frames_in_a_folder_have_that_size_too(run):
    write_animation(Path("in.gif"))
    run("export in.gif -o frames --format svg --width 30mm --crop")
    roots = [ElementTree.parse(path).getroot() for path in Path("frames").iterdir()]
    assert [(root.get("width"), root.get("height")) for root in roots] == [("30mm", "30mm")] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--width 100mm -o a.png", "only an SVG"),
        ("--width 100mm -o folder", "only an SVG"),
        ("--width 100mm --height 4in -o a.svg", "same unit"),
        ("--width 10ft -o a.svg", "not a size"),
        ("--width nan -o a.svg", "not a size"),
        ("--width 0mm -o a.svg", "from 0.26 to 4,233 mm"),
        ("--width 64.5 -o a.png", "whole number"),
    ],
)
def test_a_size_that_makes_no_sense_is_refused(run, options, cause):
    assert cause in run(f"export shapes.npy {options}", 2).err
