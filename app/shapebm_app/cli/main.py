"""The `shapebm` command: it runs a sub-command, and reports bad input in one line."""

import errno
import os
import sys

import shapebm
from shapebm.errors import TORCH_IS_MISSING, ShapeBMError

# Exit statuses. The last two are what shells report for SIGINT and SIGPIPE.
_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141
_IS_WINDOWS = os.name == "nt"


def main(arguments: "list[str] | tuple[str, ...] | None" = None) -> int:
    try:
        _prepare_streams()
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ShapeBMError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("there is not enough memory for that")
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        return _refuse(TORCH_IS_MISSING)
    except OSError as error:
        return _refuse_for(error)
    return status


def _run(arguments: list[str]) -> int:
    import logging

    if arguments == ["--version"]:
        print(f"shapebm {shapebm.__version__}")
        return 0
    logging.basicConfig(format="shapebm: %(message)s")
    # With nothing to parse, the window need not wait for the parser and every command.
    if not arguments:
        from shapebm_app.cli.opening import open_editor

        return open_editor()
    from shapebm_app.cli.commands import run_command

    return run_command(arguments)


def _prepare_streams() -> None:
    """Make printing safe without a console, and in an encoding that lacks some characters."""
    for name in "stdout", "stderr":
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        elif hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def _refuse_for(error: OSError) -> int:
    """Explain a failure of the system that no command foresaw, such as a name that is too long."""
    if error.filename is not None:
        return _refuse(f"cannot use {error.filename}: {error.strerror}")
    # Windows reports a write to a closed pipe as an invalid argument.
    is_closed_pipe = error.errno == errno.EPIPE or (_IS_WINDOWS and error.errno == errno.EINVAL)
    if not is_closed_pipe and error.errno not in (errno.ENOSPC, errno.EBADF):
        return _refuse(str(error.strerror or error))
    # Otherwise Python would try the same output again as it exits.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if is_closed_pipe:
        return _BROKEN_PIPE
    return _refuse(f"cannot write the output: {error.strerror}")


def _refuse(message: str) -> int:
    print("shapebm:", *message.splitlines(), file=sys.stderr)
    return _BAD_INPUT
