import sys

import pytest

from shapebm.sampling.backends.cpu.loading import KernelLoader
from shapebm_app.tasks.kernel_cache import KernelCache


@pytest.mark.slow
def test_the_child_process_fills_the_cache_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert KernelCache()._compile("int16") is None
    cached = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("kernel.*.nbc")}
    assert len(cached) == 2  # one for each entry point
    assert KernelCache()._compile("int16") is None
    assert cached == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("kernel.*.nbc")}


def test_a_failed_build_gives_its_reason_and_is_not_repeated_in_this_process(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('no LLVM here')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    loader, loads = KernelLoader("int16"), []
    monkeypatch.setattr(loader, "load", lambda may_compile: loads.append(may_compile))
    KernelCache().compile_and_load(loader)
    assert (loader.failure, loads) == ("ImportError: no LLVM here", [False])
