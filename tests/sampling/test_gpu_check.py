"""`make gpu` tells a fault of the card from one of its own. CI also runs the whole script."""

import pytest

from tests.benchmarks import gpu, gpu_speed
from tests.benchmarks.gpu import CheckFailedError, GpuFailedError


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("assert 1 + 1 == 3", GpuFailedError),
        ("raise RuntimeError('CUDA error: an illegal memory access')", GpuFailedError),
        ("import no_such_package", CheckFailedError),
        ("open('no such file')", CheckFailedError),
        ("not Python at all", CheckFailedError),
        ("import pytest; pytest.skip()", CheckFailedError),
    ],
)
def test_a_failed_test_is_blamed_on_its_cause(tmp_path, body, verdict):
    (path := tmp_path / "test_card.py").write_text(f"def test_card():\n    {body}\n")
    with pytest.raises(verdict):
        gpu.run_tests([path], "")


@pytest.mark.slow
def test_a_missing_folder_is_not_the_cards_fault(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(gpu, "why_no_wgpu", lambda adapter: None)
    monkeypatch.setattr(gpu, "marked_files", lambda: [tmp_path / "removed"])
    assert gpu.main([]) == gpu.CHECK_FAILED
    assert "not the card" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status"),
    [(gpu_speed.GpuError("its driver hung"), gpu.GPU_FAILED), (KeyError(64), gpu.CHECK_FAILED)],
)
def test_a_failed_measurement_is_blamed_on_its_cause(monkeypatch, error, status):
    def measure(*_):
        raise error

    monkeypatch.setattr(gpu, "why_no_wgpu", lambda adapter: None)
    monkeypatch.setattr(gpu_speed, "measure", measure)
    assert gpu.main(["--no-tests"]) == status
