import gc
import os
import shutil
import sys
import threading
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

# Tests run side by side, where threads that spin while they wait slow each other many times over.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
import torch

import shapebm
from shapebm.sampling.backends.cpu.loading import LOADERS
from shapebm.sampling.backends.gpu.remote import GpuError, GpuProcess
from tests.no_downloads import refusing_downloads
from tests.recognition.synthetic import TINY, write_photos

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_folder" in item.fixturenames:
            item.add_marker("data")
        if any(item.get_closest_marker(mark) for mark in ("data", "gpu", "wgpu")):
            item.add_marker("slow")


def pytest_collection_finish():
    """What was imported lives for good, so the tests' collections need not search it."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    if item.get_closest_marker("wgpu") and not _adapters():
        refuse = pytest.fail if os.environ.get("SHAPEBM_TEST_WGPU") else pytest.skip
        refuse("needs a wgpu adapter; on Debian, mesa-vulkan-drivers has one for any computer")


@cache
def _adapters():
    with closing(GpuProcess()) as process, suppress(GpuError):
        return process.call("adapters")
    return []


@pytest.fixture
def gpu_adapter():
    """The one that "wgpu" means, for a test with that mark."""
    return _adapters()[0]


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEBM_CONFIG_DIR", str(tmp_path / "settings"))
    monkeypatch.setenv("SHAPEBM_DATA_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("SHAPEBM_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="session", autouse=True)
def _fonts_on_windows(tmp_path_factory):
    """There, Qt's offscreen platform finds no fonts. Matplotlib has the one that Linux uses."""
    if sys.platform == "win32":
        import matplotlib

        folder = tmp_path_factory.mktemp("fonts")
        for name in "DejaVuSans.ttf", "DejaVuSans-Bold.ttf":
            shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", name), folder)
        os.environ["QT_QPA_FONTDIR"] = str(folder)


@pytest.fixture(scope="session", autouse=True)
def refused_downloads():
    with refusing_downloads() as attempts:
        yield attempts


@pytest.fixture(autouse=True)
def _no_download_tried(refused_downloads):
    """The product goes on after a failed download, so a test might not notice one."""
    yield
    attempts = refused_downloads.copy()
    refused_downloads.clear()
    assert not attempts, "a test must download only from a server of its own"


@pytest.fixture(autouse=True)
def _no_leaked_sampler():
    yield
    assert "sampler" not in [thread.name for thread in threading.enumerate()]


@pytest.fixture(scope="session")
def kernel():
    """The CPU kernel for 16-bit weights, loaded into this process."""
    LOADERS["int16"].load(may_compile=True)
    return LOADERS["int16"].kernel


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def horses():
    return shapebm.load_model("horses")


@pytest.fixture(scope="session")
def people():
    return shapebm.load_model("people")


@pytest.fixture(scope="session")
def person(people):
    """A map of its parts, larger than the model's grid."""
    return np.pad(shapebm.sample(people, 1, seed=0)[0].repeat(6, axis=0).repeat(4, axis=1), 20)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def network_file(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPEBM_CACHE_DIR", str(folder))
        network = shapebm.train_photo_network(photos, settings=TINY, seed=0, device="cpu")
    shapebm.save_photo_network(network, folder / "network.safetensors")
    return folder / "network.safetensors"


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SHAPEBM_TEST_DATA", default))
    if not (folder / "weizmann_horses").is_dir():
        pytest.skip("needs the public data sets; point SHAPEBM_TEST_DATA at them")
    return folder
