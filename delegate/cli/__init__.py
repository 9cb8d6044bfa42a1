"""The command line: from the first signal handler to the exit status."""

import contextlib
import gc
import signal
import sys

from delegate.cli import interrupts, streams
from delegate.errors import ExitCode, InputError, InternalError
from delegate.reports.text import printable

# At Python's default, a short run keeps searching what it has just imported for garbage.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    streams.prepare()
    try:
        with interrupts.stopping_at_first_signal():
            from delegate.cli import program  # Only now, so that Ctrl-C may come while it loads.

            status = program.run(sys.argv[1:])
    except KeyboardInterrupt:
        status = ExitCode.INTERRUPTED
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE  # What a shell shows for any program piped to `head`.
    except (InputError, OSError) as error:
        _complain(str(error))
        status = error.status if isinstance(error, InputError) else ExitCode.BAD_INPUT
    except Exception as error:
        _complain(f"internal error, which says nothing of the delegate: {InternalError.of(error)}")
        status = ExitCode.BAD_INPUT
    streams.finish()
    gc.freeze()  # The process is about to end, so its last collections would be wasted.
    sys.exit(int(status))


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"delegate-check: {printable(message, keep=chr(10))}", file=sys.stderr)
