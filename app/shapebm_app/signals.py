"""The signals with which an operating system asks a program to exit."""

import signal


def ending_signals() -> list[signal.Signals]:
    """Return this platform's exit signals, except those that are ignored, as under `nohup`."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    return [each for each in known if each and signal.getsignal(each) != signal.SIG_IGN]
