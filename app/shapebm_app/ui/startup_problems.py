"""Naming the cure when Qt cannot start. This imports no Qt, as that may be what fails."""

import os
import sys

from shapebm_app.system_libraries import missing_libraries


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
