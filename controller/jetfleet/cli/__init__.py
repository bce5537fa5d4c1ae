"""The `ctl` command."""

import atexit
import gc
import io
import signal
import sys

from jetfleet.errors import CtlError, Exit


def main() -> None:
    # Searching freshly imported modules for garbage, on the way and again at the exit, costs a short command a third.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a table has signs that a Latin-1 terminal lacks
    try:
        from jetfleet.cli.app import app  # here, since Ctrl-C may come while it loads

        app(prog_name="ctl")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except CtlError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:  # this machine's disk is full, or a folder is not ours
        _fail(": ".join(map(str, filter(None, [error.filename, error.strerror or error]))), Exit.FAILED)


def _fail(message: str, exit_code: Exit) -> None:
    from jetfleet.terminal import say

    say(f"error: {message}", "red")
    sys.exit(exit_code)
