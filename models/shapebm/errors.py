"""The one exception that the library raises on purpose."""

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What taking apart stored JSON raises when it is not as it should be."""


class ShapeBMError(ValueError):
    """Bad input, with a one-line message that is fit to show to a user."""


def first_line(error: BaseException) -> str:
    """Another library's error, cut to fit in a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
