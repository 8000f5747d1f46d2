"""The built program, copied out of the checkout, and run where it can find no Python.

`make test-standalone` builds it, and names its folder in SHAPEBM_TEST_STANDALONE.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from pillow_heif import from_pillow

import shapebm
from shapebm.segmentation.sam import SAM_NAME, needs_download
from shapebm_app.document.storage.files import open_document
from tests.repair.making import horse
from tests.segmentation.photos import photo_of
from tests.standalone.desktop import running, virtual_desktop, wait_until

BUILD = os.environ.get("SHAPEBM_TEST_STANDALONE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BUILD, reason="needs a build; run `make test-standalone`"),
]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a Linux desktop")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The folder of the executable, under a name that needs quoting."""
    build = Path(BUILD).resolve()
    whole = build.parents[1] if build.name == "MacOS" else build  # all of a macOS bundle
    copy = tmp_path_factory.mktemp("standalone") / "Zoë's programs & $more" / whole.name
    shutil.copytree(whole, copy, symlinks=True)
    yield copy / build.relative_to(whole)
    shutil.rmtree(copy, ignore_errors=True)


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unset = "PYTHON", "VIRTUAL_ENV", "QT_", "NUMBA_"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    return {**variables, "PATH": str(tmp_path / "no programs")}


@pytest.fixture
def run(folder, environment):
    def run(line, cwd=None):
        command = [folder / "shapebm", *line.split()]
        done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_it_trains_a_model_and_samples_what_the_library_does(run):
    run("data synthetic -n 8 -o figures")
    shortened = "--updates 4 --filters 8 --set sticks.updates=1 --set sticks.batch=2"
    run(f"train figures -o mine.safetensors {shortened}")
    run("sample -m mine.safetensors -n 3 --seed 5 -o samples.npy")
    expected = shapebm.sample(shapebm.load_model("mine.safetensors"), 3, seed=5)
    np.testing.assert_array_equal(np.load("samples.npy"), expected)


def test_it_exports_curves_and_a_sprite_sheet(run):
    run("export -m horses --pose standing -o horse.svg")
    assert "<path" in Path("horse.svg").read_text(encoding="utf-8")
    run("export -m figures --motion run -o runner.png")
    assert len(json.loads(Path("runner.json").read_bytes())["frames"]) == 12
    assert 0.02 < np.asarray(Image.open("runner.png").getchannel("A")).mean() / 255 < 0.5


@pytest.mark.parametrize("compression", ["lzw", "zstd"])
def test_it_has_the_codecs_that_are_imported_only_for_a_file(run, compression):
    mask = horse((64, 64), (4, 4, 56, 56)).astype(np.uint16)
    tifffile.imwrite("mask.tif", 1000 * mask, compression=compression)
    run("import mask.tif -o mask.npy")
    assert np.load("mask.npy").any()


@pytest.mark.parametrize("options", ["", "--sam"])
def test_it_cuts_an_object_out_of_a_heic_photo(run, options):
    if options and needs_download(SAM_NAME):
        pytest.skip("SAM has not been downloaded")
    truth = horse((240, 320), (50, 40, 220, 170))
    from_pillow(Image.fromarray(photo_of(truth))).save("photo.heic")
    done = run(f"segment photo.heic --box 45,35,230,180 -m horses -o mask.png {options}")
    assert "without SAM" not in done.stderr
    mask = np.asarray(Image.open("mask.png")) > 0
    assert (mask & (truth > 0)).sum() / (mask | (truth > 0)).sum() > 0.8


def test_the_kernel_is_compiled_once_whatever_the_working_folder(run, folder, tmp_path):
    files_before = set(folder.rglob("*"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert "Compiling the CPU kernel" in run("sample -n 256 -o a.npy").stderr
    assert "Compiling the CPU kernel" not in run("sample -n 256 -o a.npy", elsewhere).stderr
    assert set(folder.rglob("*")) == files_before


def test_the_editor_starts_and_its_child_process_compiles_the_kernel(folder, environment):
    name = "ShapeBM Editor" if sys.platform == "win32" else "shapebm"
    cache = Path(environment["SHAPEBM_CACHE_DIR"])
    with running([folder / name], env={**environment, "QT_QPA_PLATFORM": "offscreen"}) as editor:
        wait_until(lambda: editor.poll() is not None or any(cache.rglob("*.nbc")), "the kernel")
        assert editor.poll() is None


def test_no_large_library_is_bundled_twice(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    large = [path.name for path in files if path.stat().st_size > 30_000_000]
    assert len(large) == len(set(large)) > 0


def test_it_has_the_licences_of_what_it_bundles(folder):
    resources = folder.parent / "Resources" if folder.name == "MacOS" else folder
    licences = resources / "licences"
    listing = (licences / "README.txt").read_text(encoding="utf-8")
    for name in "torch", "numpy", "PySide6_Essentials", "pillow_heif":
        assert f"\n{name} " in listing
    assert "pytest" not in listing
    assert any((licences / "torch").rglob("LICENSE"))
    assert (licences / "Python/LICENSE.txt").is_file()
    assert (licences / "common/LGPL-3.0.txt").is_file()


@linux_only
def test_a_stroke_in_its_window_is_saved_and_exported(folder, environment, run, tmp_path):
    def save():
        desktop.press("ctrl+s")
        if not document.exists():
            wait_until(lambda: desktop.title().startswith("Save"), "the file dialog")
            desktop.type(str(document))
            desktop.press("Return")
        wait_until(lambda: desktop.title().startswith("work "), "the saved document")
        return open_document(document).document.layer.labels

    document = tmp_path / "work.shapebm"
    with virtual_desktop() as desktop:
        environment["DISPLAY"] = desktop.display
        with running([folder / "shapebm", "--seed", "0"], env=environment):
            wait_until(desktop.shows_a_shape, "the first shape")
            before = save()
            desktop.press("b")
            desktop.drag((700, 330), (720, 260), (740, 200))  # up from the horse's back
            wait_until(lambda: desktop.title().startswith("work*"), "the edit")
            time.sleep(1)
            after = save()
    assert (after > before).sum() > 3000
    run("export work.shapebm -o work.png")
    exported = np.asarray(Image.open("work.png").getchannel("A")) > 127
    assert exported.mean() == pytest.approx(after.mean(), rel=0.02)


@linux_only
def test_it_joins_and_leaves_the_application_menu(folder, tmp_path):
    variables = {**os.environ, "XDG_DATA_HOME": str(tmp_path)}
    entry = tmp_path / "applications/shapebm.desktop"
    subprocess.run([folder / "add-to-menu.sh"], env=variables, check=True)
    program = str(folder / "shapebm").replace("$", r"\\$")
    assert f'Exec="{program}" %f' in entry.read_text(encoding="utf-8").splitlines()
    assert "*.shapebm" in (tmp_path / "mime/packages/shapebm.xml").read_text(encoding="utf-8")
    subprocess.run([folder / "add-to-menu.sh", "--remove"], env=variables, check=True)
    assert not entry.exists()
