"""Goes when its importers have been pointed at `session`."""

from tests.live.session import Session

__all__ = ["Session"]
