"""A command replaces only a file that was named, or its own earlier output; never an input."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm.storage import files, output_record
from tests.cli.test_boxes import YOLO, write, write_photo

BOX = "--box 50,35,140,125"


def contents(folder="."):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if "cache" not in path.parts}


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in contents(folder))


@pytest.fixture
def run(run, kernel):
    write_photo("photos/a.jpg")
    write("a.txt", f"0 {YOLO}\n0 {YOLO} 0.5")
    shutil.copy("shapes.npy", "masks/stack.npy")
    Image.fromarray(np.eye(20, dtype=bool)).save("hole.png")
    return run


@pytest.mark.parametrize(
    "line",
    [
        "features -m creatures-bbp masks -o masks/stack.npy",
        "classify -m creatures-bbp masks -o masks/stack.npy",
        "classify -m creatures-bbp masks -o link.npy",
        "features masks -o masks/joints.CSV",
        "import masks -o masks/stack.npy --size 32x32",
        "import masks/train -o masks/train",
        "study samples masks -o masks/train/0.png",
        "repair masks/train/*.png --free hole.png -o masks/train",
        "repair masks/train/0.png --free hole.png -o hole.png --overwrite",
        "repair masks/train/0.png --free hole.png --photos masks/test -o masks/test/0.png",
        "repair masks/train/0.png --free hole.png -o masks/images/0.png",
        "segment photos --boxes b.json -o photos",
        "segment photos --boxes b.json -o photos/a.png",
    ],
)
def test_an_input_is_never_replaced(run, line):
    write_photo("photos/a.png")
    write_photo("masks/images/0.png")
    write("b.json", [{"file_name": "a.jpg", "bbox": [50, 35, 90, 90]}])
    write("masks/joints.CSV", "name,x,y")
    os.link("masks/stack.npy", "link.npy")
    before, line = (
        contents(),
        line.replace("masks/train/*.png", "masks/train/0.png masks/train/1.png"),
    )
    assert "would overwrite the input" in run(line, status=2).err
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "chosen"),
    [
        ("sample -n 2 -o out", "out/sample_0001.png"),
        ("complete shapes.npy --free free.png -o out", "out/shapes_0002.png"),
        ("import masks/test -o out", "out/0.png"),
        ("repair masks/test --free hole.png -o out --no-detail", "out/1.png"),
        ("data synthetic -n 1 -o out", "out/parts.json"),
        ("segment photos --boxes a.txt -o out", "out/a_2.png"),
        (f"segment photos {BOX} --hidden cover.png -o out", "out-visible/a.png"),
        (f"segment photos {BOX} --hidden cover.png -o x.png", "x-visible.png"),
    ],
)
def test_a_file_that_we_name_is_replaced_only_while_it_is_ours(run, line, chosen):
    Image.new("1", (200, 160)).save("cover.png")
    run(f"{line} --seed 0" if "import" not in line else line)
    run(line)
    Path(chosen).write_bytes(b"corrected by the user")
    before = contents()
    assert f"would replace {Path(chosen)}" in run(line, status=2).err
    assert contents() == before


def test_a_shorter_output_leaves_nothing_of_the_longer_one_but_what_the_user_made(run):
    run("sample -n 5 -o out")
    Path("out/sample_0003.png").write_bytes(b"corrected")
    Path("out/sample_0009.png").write_bytes(b"the user's")
    assert "sample_0003.png is from an earlier output" in run("sample -n 2 -o out").err
    assert names("out") == [f"sample_000{n}.png" for n in (0, 1, 3, 9)]


@pytest.mark.parametrize("command", ["import", "complete --free free.png"])
def test_pages_go_with_their_stack_and_numbered_inputs_stand_alone(run, command):
    for number in 1, 2:
        shutil.copy("free.png", f"scan_000{number}.png")
        run(f"{command} scan_000{number}.png -o out")
    run(f"{command} shapes.npy -o out")
    np.save("shapes.npy", np.load("shapes.npy")[:1])
    run(f"{command} shapes.npy -o out")
    assert names("out") == ["scan_0001.png", "scan_0002.png", "shapes_0000.png"]


def test_segment_removes_its_masks_of_boxes_that_are_gone(run):
    for name in "b", "c", "c_2":
        write_photo(f"photos/{name}.jpg")
        write(f"boxes/{name}.txt", f"0 {YOLO} {0.3 if name == 'b' else 0.9}")
    shutil.copy("a.txt", "boxes")
    run("segment photos --boxes boxes -o out")
    assert names("out") == ["a.png", "a_2.png", "b.png", "c.png", "c_2.png"]
    Path("boxes/c_2.txt").unlink()  # nothing is said of that photo now, so its mask stays
    run("segment photos --boxes boxes --min-score 0.6 -o out")
    assert names("out") == ["a.png", "c.png", "c_2.png"]


@pytest.mark.parametrize("output", ["photos", "photos/masks"])
def test_earlier_masks_among_the_photos_are_not_taken_for_photos(run, output):
    run(f"segment photos {BOX} -o {output}")
    first = names("photos")
    run(f"segment photos {BOX} -o {output}")
    assert names("photos") == first


def test_two_masks_that_repair_would_give_one_name_are_not_merged(run):
    Path("two").mkdir()
    Image.open("masks/test/0.png").save("two/a.jpg")
    shutil.copy("masks/test/1.png", "two/a.png")
    told = run("repair two/a.jpg two/a.png --free hole.png -o out --no-detail", status=1).err
    assert "two results would both be written" in told


def test_without_its_record_a_command_still_writes_but_replaces_nothing(run):
    output_record.record_path().parent.mkdir(parents=True, exist_ok=True)
    output_record.record_path().write_bytes(b"damaged" * 100)
    run("sample -n 1 -o out")
    assert "would replace" in run("sample -n 1 -o out", status=2).err


def test_several_files_are_taken_as_a_wildcard_gives_them(run):
    for name in "monday/a.jpg", "tuesday/a.jpg":
        write_photo(f"days/{name}")
    run(f"segment days/monday/a.jpg days/tuesday/a.jpg {BOX} -o cut")
    assert names("cut") == ["monday/a.png", "tuesday/a.png"]
    two = "masks/train/0.png masks/train/3.png"
    run(f"repair {two} --free hole.png -o out --no-detail")
    assert names("out") == ["0.png", "3.png"]
    assert {row["file"] for row in json.loads(run(f"audit {two} --json").out)} == {"0.png", "3.png"}
    assert "give it the folder" in run(f"repair masks/test --free {two} -o no", status=2).err


def test_names_that_windows_forbids_are_changed_there(run, monkeypatch):
    with zipfile.ZipFile("odd.zip", "w") as archive:
        for name in "what?.png", "what*.png", "aux.png", "con/a.png":
            archive.write("masks/train/0.png", name)
    monkeypatch.setattr(files, "_IS_WINDOWS", True)
    run("import odd.zip -o out")
    assert names("out") == ["aux_.png", "con_/a.png", "what_-2.png", "what_.png"]
    assert "Windows does not allow that name" in run("sample -o aux.png", status=2).err


def test_merged_parts_go_into_a_folder_that_is_there(run):
    write("parts.json", {"body": [255]})
    Path("out").mkdir()
    run("import free.png --merge parts.json -o out")
    assert names("out") == ["free.png"]


def test_a_picture_that_is_not_read_is_named_once(run):
    Path("masks/test/shot.cr2").write_bytes(b"raw")
    assert run("import masks/test -o out").err.count("shot.cr2") == 1
