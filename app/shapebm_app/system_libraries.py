"""The Linux libraries that Qt's wheels need but do not bring, and why else Qt may not start.

This uses only the standard library, so the Makefile can run it before anything is installed.
Run as a script, it prints the Debian and Ubuntu packages that are missing.
"""

import ctypes
import os
import sys

_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}


def missing_libraries() -> dict[str, str]:
    """Each library that cannot be loaded, with the Debian package that holds it."""
    if sys.platform != "linux":
        return {}
    return {name: package for name, package in _PACKAGES.items() if not _loads(name)}


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def explain_failed_start(complaint: str) -> str:
    """One line for the user. `complaint` is Qt's own message, for when nothing better is known."""
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    causes = []
    if platform and "Could not find the Qt platform plugin" in complaint:
        return f"Qt has no platform {platform!r}; unset QT_QPA_PLATFORM"
    if missing := missing_libraries():
        causes.append(
            f"Qt needs the system libraries {', '.join(missing)}; on Debian or Ubuntu, run: "
            f"sudo apt-get install {' '.join(missing.values())}"
        )
    if sys.platform == "linux" and not display:
        causes.append(
            "there is no display for the editor; start it from a desktop session, over `ssh -X`, "
            "or under `xvfb-run` (the other commands need none)"
        )
    elif not missing and "could not connect to display" in complaint:
        causes.append(
            f"the display {display} does not answer; set DISPLAY to a running X server, "
            "or use `xvfb-run`"
        )
    reinstall = "try `pip install --force-reinstall PySide6-Essentials`"
    return (
        "; also, ".join(causes) or f"Qt cannot start ({' '.join(complaint.split())}); {reinstall}"
    )


if __name__ == "__main__":
    print(*missing_libraries().values())
