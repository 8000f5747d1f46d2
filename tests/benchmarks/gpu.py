"""All the checks of a GPU: its tests, its samplers beside the CPU kernel, and training.

    make gpu

It needs pytest, but no Qt, network or data. It checks wgpu if there is an adapter, and CUDA if
there is an NVIDIA card. The exit status is 1 if the GPU fails, and 2 if the check itself does.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

# Other packages are imported late, so that a missing one is reported as a fault of the set-up.

GPU_FAILED, CHECK_FAILED = 1, 2

_TESTS = Path(__file__).parents[1]
_NEED_THE_APP = {"ui", "cli"}
_MARK = re.compile(r"pytest\.mark\.w?gpu\b")
_SIGN_OF_GPU = re.compile(r"assert |AssertionError|[\w.]*(GpuError|GPU\w*Error)|\S+Error: .*CUDA")
_SOME_TESTS_FAILED = 1  # pytest's status; higher ones mean that it could not run them
_QUICK_TESTS = "test_it_draws_what_the_cpu_kernel_draws or test_a_seed_repeats_the_samples_on_a_gpu"


class GpuFailedError(Exception):
    """Code ran on the GPU, and crashed or gave a wrong result."""


class CheckFailedError(Exception):
    """The check could not be made, which says nothing of the GPU."""


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adapter", default="wgpu", help="to time; the tests take the first")
    parser.add_argument("--model", default="horses")
    parser.add_argument("--seconds", type=float, help="for each rate of sweeps")
    parser.add_argument("--updates", type=int, help="of training")
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--quick", action="store_true", help="every step, but each in brief")
    options = parser.parse_args(arguments)
    try:
        check(options)
    except GpuFailedError as error:
        return _report_gpu(error)
    except CheckFailedError as error:
        return _report_check(error)
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}"
        return _report_gpu(cause) if _SIGN_OF_GPU.match(cause) else _report_check(cause)
    return 0


def check(options):
    import torch

    from tests.benchmarks.gpu_speed import measure

    has_cuda, without_wgpu = torch.cuda.is_available(), why_no_wgpu(options.adapter)
    if without_wgpu and not has_cuda:
        raise CheckFailedError(f"torch sees no NVIDIA card, and {without_wgpu}")
    if not options.no_tests:
        marks = "gpu" if without_wgpu else "gpu or wgpu"
        run_tests(marked_files(), marks, _QUICK_TESTS if options.quick else "")
    chains, seconds, updates = ((1, 9), 0.1, 20) if options.quick else ((1, 9, 64, 1024), 2, 300)
    figures = measure(
        options.model,
        None if without_wgpu else options.adapter,
        has_cuda,
        chains,
        options.seconds or seconds,
        options.updates or updates,
    )
    print(json.dumps(figures, indent=2))
    if without_wgpu:
        print(f"wgpu was not checked: {without_wgpu}.")
    if not has_cuda:
        print("CUDA was not checked: torch sees no NVIDIA card.")


def why_no_wgpu(adapter):
    """None if there is an adapter to check."""
    from shapebm.sampling.backends.devices import adapter_number, device_name, is_wgpu
    from shapebm.sampling.backends.gpu.remote import GpuError, GpuProcess

    try:
        with closing(GpuProcess()) as process:
            adapters = process.call("adapters")
    except GpuError as error:
        return f"wgpu does not start ({error})"
    if not adapters:
        return "wgpu finds no adapter; on Linux it needs the Vulkan loader and a driver"
    if not is_wgpu(name := device_name(adapter)) or adapter_number(name) >= len(adapters):
        raise CheckFailedError(f"--adapter takes {', '.join(each.name for each in adapters)}")
    return None


def marked_files():
    """The library's test files that use a GPU. Others may import what this computer lacks."""
    return [
        path
        for path in sorted(_TESTS.glob("*/test_*.py"))
        if path.parent.name not in _NEED_THE_APP and _MARK.search(path.read_text(encoding="utf-8"))
    ]


def run_tests(files, marks, names=""):
    """Run pytest in a process of its own, which a driver may crash, and raise unless all pass."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        # pytest-qt, where it is installed, refuses to start without Qt's system libraries.
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "--junitxml", report]
        status = subprocess.call(
            [*command, "-m", marks, "-k", names, *files],
            env=os.environ | {"SHAPEBM_TEST_WGPU": "1"},
        )
        if status < 0:
            raise GpuFailedError(f"its tests crashed with signal {-status}")
        if status > _SOME_TESTS_FAILED or not report.exists():
            raise CheckFailedError(f"pytest could not run the tests, and ended with {status}")
        cases = list(ElementTree.parse(report).iter("testcase"))
    of_gpu, of_check = [], []
    for case in cases:
        for outcome in *case.iter("failure"), *case.iter("error"):
            message = outcome.get("message", "").partition("\n")[0]
            causes = of_gpu if _SIGN_OF_GPU.match(message) else of_check
            causes.append(f"{case.get('name')}: {message}")
    if of_gpu:
        raise GpuFailedError(f"{len(of_gpu)} of its tests failed, such as {of_gpu[0]}")
    if of_check:
        raise CheckFailedError(f"{len(of_check)} of the tests broke, such as {of_check[0]}")
    if all(case.find("skipped") is not None for case in cases):
        raise CheckFailedError("every test was skipped")


def _report_gpu(cause):
    print(f"The card, its driver or ShapeBM's code for them failed: {cause}", file=sys.stderr)
    return GPU_FAILED


def _report_check(cause):
    print(f"This script or its set-up failed, not the card: {cause}", file=sys.stderr)
    return CHECK_FAILED


if __name__ == "__main__":
    sys.exit(main())
