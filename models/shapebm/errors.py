"""The exception that the library raises for bad input, and helpers for error messages."""

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The exceptions that reading malformed JSON data can raise."""

TORCH_IS_MISSING = (
    "this needs torch, which is not installed. If `make run` is still installing it, try again "
    "when it has finished; otherwise run `pip install torch`"
)


class ShapeBMError(ValueError):
    """Bad input, with a one-line message that is fit to show to a user."""


def first_line(error: BaseException) -> str:
    """The first line of an exception's message, or its type's name if the message is empty."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
