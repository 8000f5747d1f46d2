"""The one exception that the library raises on purpose."""


class ShapeBMError(ValueError):
    """Bad input, with a one-line message that is fit to show to a user."""


def first_line(error: BaseException) -> str:
    """Another library's error, cut to fit in a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
