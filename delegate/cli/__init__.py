"""The command line. A command imports what is slow only once the fork server is starting."""

import gc
import importlib
import io
import sys

import click

from delegate.cli import interrupts, spellings
from delegate.errors import ExitCode, InputError
from delegate.reports.text import printable
from delegate.version import VERSION

_COMMANDS = ("run", "build", "sweep", "model", "doctor", "report")
# At Python's default, a short run keeps searching what it has just imported for garbage.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """Each command is the function `command` in the module of its name. `run` is the default."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_default = not args or args[0] not in (*_COMMANDS, "-h", "--help", "--version")
        name, *rest = ["run", *args] if is_default else args
        if name in _COMMANDS:
            rest = list(spellings.respelt(rest, self.get_command(ctx, name)))
        return super().parse_args(ctx, [name, *rest])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="delegate-check")
def _program() -> None:
    """Tells whether a TFLite delegate really ran an operator, and whether the answer is right.

    With no command it means `run`. Exit status: 0 if nothing failed, 1 if something did, 2 for bad
    usage, bad input or a named backend that does not load.
    """


def main() -> None:
    interrupts.stop_at_first_signal()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A board's console may be ASCII.
    try:
        status = _program.main(prog_name="delegate-check", standalone_mode=False)
    except (InputError, OSError) as error:
        click.echo(f"delegate-check: {printable(str(error), keep=chr(10))}", err=True)
        status = ExitCode.BAD_INPUT
    except click.ClickException as error:
        click.echo(f"delegate-check: {printable(error.format_message())} (see --help)", err=True)
        status = ExitCode.BAD_INPUT
    except click.Abort:
        status = ExitCode.INTERRUPTED
    gc.freeze()  # The process is about to end, so its last collections would be wasted.
    sys.exit(int(status))
