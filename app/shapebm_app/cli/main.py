"""The `shapebm` command: it picks a sub-command, and turns bad input into one line."""

import logging
import sys
from collections.abc import Sequence

import shapebm
from shapebm.errors import ShapeBMError

_BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"shapebm {shapebm.__version__}")
        return 0
    logging.basicConfig(format="shapebm: %(message)s")
    try:
        # With nothing to parse, the window need not wait for the parser and every command.
        if not arguments:
            from shapebm_app.cli.opening import open_editor

            return open_editor()
        from shapebm_app.cli.commands import run_command

        return run_command(arguments)
    except ShapeBMError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("there is not enough memory for that")


def _refuse(message: str) -> int:
    print("shapebm:", *message.splitlines(), file=sys.stderr)
    return _BAD_INPUT
