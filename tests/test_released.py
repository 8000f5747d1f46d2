"""Whatever a release offered still works: its library, commands, models and stored formats.

tests/released has the list of each release. Additions are allowed, and nothing else.
"""

import inspect
import json
import platform
import re
import shutil
import time
import tomllib
import zipfile
from pathlib import Path

import pytest
import safetensors
from PIL import Image

import shapebm
import shapebm_resources
from shapebm.animation import people
from shapebm.artwork.sheets import INDEX_VERSION as SPRITES_VERSION
from shapebm.artwork.sheets import has_own_index
from shapebm.masks.shape_set import VERSION as SHAPES_VERSION
from shapebm.masks.shape_set import ShapeSet
from shapebm.recognition.network import VERSION as NETWORK_VERSION
from shapebm.recognition.photo_set import VERSION as PHOTOS_VERSION
from shapebm.recognition.photo_set import PhotoSet, write_histograms
from shapebm.rigging.poses import VERSION as POSES_VERSION
from shapebm.sampling.backends.rates import VERSION as DEVICES_VERSION
from shapebm.sampling.backends.rates import DeviceSurvey
from shapebm.storage.files import cache_folder
from shapebm.storage.model_file import VERSION as MODEL_VERSION
from shapebm.training.runs.checkpoint import VERSION as CHECKPOINT_VERSION
from shapebm.training.runs.checkpoint import load_checkpoint
from shapebm.training.runs.folder import PhotoRun, ShapeRun, open_run
from shapebm_app.cli.main import main
from shapebm_app.document.review.progress import VERSION as REVIEW_VERSION
from shapebm_app.document.review.review import Review
from shapebm_app.document.storage.files import VERSION as DOCUMENT_VERSION
from shapebm_app.document.storage.files import new_document, open_document
from shapebm_app.ui.services.settings import VERSION as SETTINGS_VERSION
from shapebm_app.ui.services.settings import Settings, settings_path
from tests.figures import letter_f
from tests.recognition.synthetic import topics
from tests.released import listing

TESTS = Path(__file__).parent
STORED = TESTS / "stored"
RELEASES = [tomllib.loads(path.read_text()) for path in sorted(TESTS.glob("released/*.toml"))]

# Each format's present version, and a stored file of every version that has been released.
FORMATS = {
    "model": (MODEL_VERSION, {n: f"model-{n}.safetensors" for n in range(1, 6)}),
    "document": (DOCUMENT_VERSION, {n: f"document-{n}.shapebm" for n in range(1, 9)}),
    "run": (ShapeRun.VERSION, {n: f"run-{n}.run/shapebm-run.json" for n in (1, 2, 3, 4)}),
    "shapes": (SHAPES_VERSION, {n: f"run-{n}.run/shapes.safetensors" for n in (1, 2, 3)}),
    "checkpoint": (
        CHECKPOINT_VERSION,
        {1: "run-1.run/checkpoint.safetensors", 2: "checkpoint-2.safetensors"},
    ),
    "review": (REVIEW_VERSION, {n: f"review-{n}.json" for n in (1, 2)}),
    "settings": (SETTINGS_VERSION, {1: "settings-1.json"}),
    "poses": (POSES_VERSION, {n: f"poses-{n}.json" for n in (1, 2)}),
    "motions": (people.VERSION, {1: "motions-1.json"}),
    "photo-network": (NETWORK_VERSION, {1: "network-1.safetensors"}),
    "photo-run": (PhotoRun.VERSION, {1: "photo-run-1.run/shapebm-run.json"}),
    "photos": (PHOTOS_VERSION, {1: "photo-run-1.run/photos.safetensors"}),
    "sprites": (SPRITES_VERSION, {n: f"sprites-{n}.json" for n in (1, 2, 3)}),
    "devices": (DEVICES_VERSION, {1: "devices-1.json"}),
}
# Without --device, the editor takes the device that it last used, which is "auto" until one is set.
MOVED_DEFAULTS = {("edit", "--device"): "auto"}
# CHANGELOG.md gives the upgrade step for each of these.
CHANGED_DEFAULTS = {
    (command, flag): "anything" for command in ("repair", "audit") for flag in ("-m", "--model")
}
BUNDLED_ONLY = {  # which no user stores
    *(f"{name}-network" for name in ("outline", "damage", "fill", "contour", "retired")),
    "sketch-reader",
    "recipe-state",
}
OPENED_ELSEWHERE = "objects-1.png", "parts-1.json"  # by document/test_keeping.py
NEVER_OPENED = "curves.csv", "descriptors-1.npz"  # an export, and another test's expected values


def released(table):
    """A test for each entry of `table`, in every release."""
    entries = [entry for release in RELEASES for entry in release[table].items()]
    return pytest.mark.parametrize(("name", "then"), entries, ids=[name for name, _ in entries])


@released("library")
def test_every_name_is_still_offered(name, then):
    assert set(then) <= set(shapebm.__all__)
    assert all(callable(listing.find(each)) for each in then)
    assert issubclass(shapebm.ShapeBMError, ValueError)


@released("parameters")
def test_every_call_still_means_the_same(name, then):
    before = inspect.signature(eval(f"lambda {then[1:-1]}: None")).parameters.values()
    now = list(listing.parameters(listing.find(name)).parameters.values())
    for place, old in enumerate(before):
        if old.kind is old.VAR_KEYWORD:  # the next test tries its keywords
            continue
        if old.kind is old.KEYWORD_ONLY:
            new = next((each for each in now if each.name == old.name), None)
            assert new, f"{name} has lost `{old.name}`"
            assert new.kind in (new.KEYWORD_ONLY, new.POSITIONAL_OR_KEYWORD)
        else:
            new = now[place]
            assert (new.name, new.kind) == (old.name, old.kind)
        assert old.default is old.empty or new.default == old.default, f"{new} was {old}"
    required = {each.name for each in before if each.default is each.empty}
    for new in now:
        is_variadic = new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
        assert new.name in required or is_variadic or new.default is not new.empty, new


def test_read_labelled_takes_the_keywords_of_read_masks(tmp_path):
    Image.fromarray(255 * letter_f()).save(tmp_path / "f.png")
    for release in RELEASES:
        keywords = eval(f"lambda {release['parameters']['read_masks'][1:-1]}: None").__kwdefaults__
        ((mask, name),) = shapebm.read_labelled(tmp_path / "f.png", **keywords)
        assert (mask.tolist(), name) == (letter_f().tolist(), "")


@released("attributes")
def test_every_attribute_is_still_there(name, then, horses, tmp_path):
    network = shapebm.load_photo_network(STORED / "network-1.safetensors")
    write_histograms(topics(6), photos := tmp_path / "histograms.npz")
    small = shapebm.load_model(STORED / "model-1.safetensors")
    example = {
        "Evidence": shapebm.Evidence,
        "LayerEvidence": shapebm.LayerEvidence,
        "Model": lambda: shapebm.load_model("silhouettes-bbp"),
        "Model.card": lambda: horses.card,
        "Model.parts": lambda: horses.parts[0],
        "PhotoNetwork": lambda: network,
        "evaluate()": lambda: shapebm.evaluate(small, [letter_f()], chains=1, sweeps=1),
        "recognise()": lambda: shapebm.recognise(network, photos, device="cpu"),
    }[name]()
    assert [each for each in then if not hasattr(example, each)] == []
    if name == "recognise()":  # a named tuple, which callers may unpack
        assert list(example._fields) == then


@released("models")
def test_every_bundled_model_keeps_its_grid(name, then):
    assert list(shapebm.load_model(name).size) == then


@pytest.fixture(scope="module")
def commands():
    return listing.commands()


@released("commands")
def test_every_command_keeps_its_options_and_arguments(name, then, commands):
    assert name in commands
    before, now = _by_spelling(then), _by_spelling(listing.options(commands[name]))
    assert before.keys() - now.keys() == set()
    for spelling, new in now.items():
        old, new = before.get(spelling), {"default": MOVED_DEFAULTS.get((name, spelling))} | new
        if old and (name, spelling) in CHANGED_DEFAULTS:
            old |= {"default": CHANGED_DEFAULTS[name, spelling]}
        assert not new.get("required") or (old and old.get("required")), f"{spelling} is needed"
        assert old is None or _accepts_as_much(new, old), f"{spelling} was {old}, and is {new}"


def _by_spelling(options):
    """An entry for each spelling of an option, which also notes the first spelling."""
    return {
        spelling: traits | {"means": spellings[0]}
        for key, traits in options.items()
        for spellings in [key.split() if key.startswith("-") else [key]]
        for spelling in spellings
    }


def _accepts_as_much(new, old):
    inf = float("inf")
    return (
        all(new.get(key) == old.get(key) for key in ("means", "switch"))
        and (old.get("required") or new.get("default") == old.get("default"))
        and new.get("many", False) >= old.get("many", False)
        and new.get("min", -inf) <= old.get("min", -inf)
        and new.get("max", inf) >= old.get("max", inf)
        and ("choices" not in new or set(new["choices"]) >= set(old.get("choices", [None])))
    )


@pytest.mark.parametrize("flag", ["--version", "--help", "-h"])
def test_the_bare_command_keeps_its_flags(flag, capsys):
    assert main([flag]) == 0
    assert "shapebm" in capsys.readouterr().out


def versions_in(path):
    """The formats that a file declares, each with its version. A checkpoint declares two."""
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["shapebm"])
    elif path.suffix == ".shapebm":
        header = json.loads(zipfile.Path(path, "document.json").read_bytes())
    else:
        header = json.loads(path.read_bytes())
    headers = [header, *([header["checkpoint"]] if "checkpoint" in header else [])]
    return {each["format"].removeprefix("shapebm-"): each["version"] for each in headers}


@pytest.mark.parametrize("name", FORMATS)
def test_every_version_of_a_format_has_a_stored_file(name):
    present, files = FORMATS[name]
    assert list(files) == list(range(1, present + 1))
    for version, file in files.items():
        assert versions_in(STORED / file)[name] == version


def test_the_table_has_every_format():
    sources = [path for top in ("models", "app") for path in (TESTS.parent / top).rglob("*.py")]
    text = "\n".join(path.read_text("utf-8") for path in sources)
    named = set(re.findall(r'^ *\w*FORMAT\b.*"shapebm-([a-z-]+)"', text, re.MULTILINE))
    assert named - BUNDLED_ONLY == set(FORMATS)


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in sorted(STORED.rglob("*"))
        if path.is_file() and path.name not in (*NEVER_OPENED, *OPENED_ELSEWHERE)
    ],
    ids=lambda path: path.relative_to(STORED).as_posix(),
)
def test_every_stored_file_opens_whole(path, tmp_path, monkeypatch):
    formats = versions_in(path)
    content = json.loads(path.read_bytes()) if path.suffix == ".json" else None
    match list(formats):
        case ["model"]:
            assert shapebm.load_model(path).parameters
        case ["photo-network"]:
            assert shapebm.load_photo_network(path).classes
        case [_, "checkpoint"]:
            *_, state = load_checkpoint(path)
            assert state
        case ["shapes"]:
            assert len(ShapeSet.load(path))
        case ["photos"]:
            assert len(PhotoSet.load(path))
        case ["run"] | ["photo-run"]:
            assert open_run(path.parent).name == content["name"]
        case ["document"]:
            assert any(layer.coverage for layer in open_document(path).document.layers)
        case ["review"]:
            _copy(path, tmp_path / "repaired" / "shapebm-review.json")
            (masks := tmp_path / "masks").mkdir()
            for name in (files := [stop["file"] for stop in content["stops"]]):
                Image.fromarray(255 * letter_f()).save(masks / name)
            review = Review(masks, tmp_path / "repaired")
            assert [stop.file for stop in review.items] == files
        case ["settings"]:
            _copy(path, settings_path())
            settings = Settings.load()
            for key in content.keys() - {"format", "version"}:
                assert getattr(settings, key) == content[key]
        case ["poses"]:
            monkeypatch.setattr(shapebm_resources, "POSES", tmp_path)
            _copy(path, tmp_path / "horses.json")
            assert list(new_document("horses").document.layer.starting_poses()) == list(
                content["poses"]
            )
        case ["motions"]:
            monkeypatch.setattr(shapebm_resources, "MOTIONS", path)
            joints = people._captured_joints.__wrapped__("walk")
            assert list(joints) == content["joints"]
        case ["sprites"]:  # which is read only to tell that it may be replaced
            _copy(path, tmp_path / "horse.json")
            assert has_own_index(tmp_path / "horse.png")
        case ["devices"]:  # which is kept only for its own computer, and only for a while
            _copy(path, cache_folder() / "devices.json")
            monkeypatch.setattr(platform, "node", lambda: content["computer"])
            monkeypatch.setattr(time, "time", lambda: content["made"])
            assert DeviceSurvey.load().rates.keys() == content["rates"].keys()
        case _:
            pytest.fail(f"nothing here opens {formats}")


def _copy(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)
