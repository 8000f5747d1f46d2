"""Runs the examples in the manual, and checks its links."""

import json
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
import typer
from nbclient import NotebookClient
from PIL import Image

import shapebm
from shapebm.repair import inpaint
from shapebm.sampling.backends import rates
from shapebm.storage.model_file import bundled_models
from shapebm_app.cli import commands, main
from shapebm_app.document.edits import drawing
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.storage.files import new_document, save_document
from shapebm_app.ui.shell import launch
from tests.figures import blobs, letter_f
from tests.masks.annotating import coco_file, packed
from tests.recognition.synthetic import TINY_FLAGS, striped, write_photos
from tests.rigging.measures import drawn, moving

ROOT = Path(__file__).parents[1]
LIBRARY = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")

# Extra arguments that make a slow example quick. The first key found in the example applies.
SHORTENED = {
    "photo-network": f"{TINY_FLAGS} --set hog_units=120 --updates 6",
    "--resume": "",
    "--sticks-for": "--set sticks.updates=1 --set sticks.batch=2",
    "--detail-for": "--set detail.updates=1 --set detail.batch=1",
    "--from": "--updates 1 --no-sticks --no-detail",
    "train": "--updates 2 --filters 8 --no-sticks",
    "evaluate": "--chains 1 --sweeps 1",
    "synthetic": "-n 1 -o new-figures",
    "bench": "--seconds 0.01",
    "timeline": "",
    "--animate": "--frames 2",
}


def examples_in(page):
    """The arguments of each `shapebm` command in the page's shell examples."""
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    uncommented = [re.sub(r"\s# .*", "", line) for line in lines if line.startswith("shapebm")]
    return [shlex.split(line)[1:] for line in uncommented]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


MANUAL = [p for p in sorted(ROOT.glob("docs/*.md")) if examples_in(p) and p.stem != "results"]


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Create small versions of the input files that the examples name."""
    monkeypatch.chdir(tmp_path)
    hole, sticks = np.zeros((2, 32, 32), np.uint8)
    hole[20:], sticks[12, 4:28] = 255, 255
    masks = blobs(4, (32, 32))
    pictures = {"hole": hole, "mask": 3 * masks[0], "sticks/0": sticks}
    for number, mask in enumerate(masks):
        in_parts = mask * (1 + (hole != 0).astype(np.uint8))
        pictures |= {f"masks/{number}": 255 * mask, f"holes/{number}": hole}
        pictures |= {f"{name}/{number % 2}/{number}": in_parts for name in ("maps", "people")}
        pictures[f"large/{number}"] = 255 * mask.repeat(8, axis=0).repeat(8, axis=1)
    pictures["scan"] = 255 - sticks.repeat(3, axis=0).repeat(3, axis=1)
    for name, pixels in pictures.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"{name}.png")
    shutil.copytree("maps", "figures")
    shutil.make_archive("masks", "zip", "masks")
    for name in "shapes.npy", "samples.npy":
        np.save(name, masks[:2])
    Path("parts.json").write_text(json.dumps({"hair": [1], "skin": [2]}))
    coco = coco_file(tmp_path, (1, 5, packed(letter_f()))).read_text(encoding="utf-8")
    Path("annotations.json").write_text(coco.replace("body", "wheel"), encoding="utf-8")
    shutil.copy(bundled_models()["horses"], "old.safetensors")
    shutil.copytree(write_photos(Path("photos")) / "test", "new-photos")
    shutil.copy("photos/train.csv", "attributes.csv")
    street = striped("bars", size=(120, 20))
    street.paste("purple", (24, 5, 86, 15))
    street.save("street.jpg")
    boxed = {
        "images": [{"id": 1, "file_name": "street.jpg"}],
        "annotations": [{"image_id": 1, "bbox": [20, 4, 70, 12]}],
    }
    Path("boxes.json").write_text(json.dumps(boxed))
    for folder in "streets", "covers":
        Path(folder).mkdir()
    shutil.copy("street.jpg", "streets")
    Image.new("1", (120, 20)).save("covers/street.png")


@pytest.mark.slow
@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_the_command_examples_run(page, monkeypatch):
    monkeypatch.setattr(launch, "run_editor", lambda *_: 0)
    monkeypatch.setattr(rates, "_measure_rates", lambda *_: (1.0, 1.0, 1))
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 16)
    source = "people" if page.stem == "parts" else "horses"
    document = new_document(source).document
    document = completed(drawing.shuffle(document), Solver(document.layer.model))
    save_document(drawing.pin(document).document, Path("work.shapebm"))
    if page.stem == "engines":
        save_document(moving(drawn("figures", "walking", 0), "run"), Path("hero.shapebm"))
    for words in examples_in(page):
        more = next((more for word, more in SHORTENED.items() if word in words), "")
        assert main.main(words + more.split()) == 0, words


def test_the_commands_behind_the_results_have_only_options_that_exist():
    """These are only parsed, because running them needs the public data sets and takes hours."""
    for words in examples_in(ROOT / "docs" / "results.md"):
        command = typer.main.get_command(commands._application())
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("shapebm", words).params


def test_the_library_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", LIBRARY, re.DOTALL)), {})
    assert shapebm.load_model("mine.safetensors").size == (16, 16)


@pytest.mark.slow
def test_the_notebook_runs_and_shows_pictures(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "bbp-rbm.ipynb", as_version=4)
    NotebookClient(notebook, timeout=350, resources={"metadata": {"path": tmp_path}}).execute()
    *shown, _ = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert all("image/png" in outputs[-1]["data"] for outputs in shown)


def test_every_public_name_exists_and_is_documented():
    for name in shapebm.__all__:
        assert getattr(shapebm, name).__name__ == name
        assert f"`{name}" in LIBRARY


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("resources/**/*.md")]:
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors_of(target), f"{page.name} links to #{anchor}"
