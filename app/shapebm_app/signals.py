"""The signals by which a system asks a program to end."""

import signal


def ending_signals() -> list[signal.Signals]:
    """Those that this platform has, less any that the user chose to ignore, as `nohup` does."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    return [each for each in known if each and signal.getsignal(each) != signal.SIG_IGN]
