"""The commands. Each imports what is slow only once the fork server is starting."""

import functools
import importlib
import os

import click

from delegate.cli import boards, spellings
from delegate.errors import InputError
from delegate.reports.text import printable
from delegate.spelling import suggestion
from delegate.version import VERSION

_COMMANDS = ("run", "build", "sweep", "model", "repair", "profile", "doctor", "report")


@functools.cache
def _with_boards(command: click.Command) -> click.Command:
    assert command.callback
    command.callback = boards.side_by_side(command.callback)
    return command


class _Commands(click.Group):
    """Each command is the function `command` in the module of its name. `run` is the default."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        return _with_boards(command)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_default = not args or args[0] not in (*_COMMANDS, "-h", "--help", "--version")
        is_word = is_default and args and args[0].isalpha() and not os.path.lexists(args[0])
        if is_word and (hint := suggestion(args[0], _COMMANDS)):
            raise click.UsageError(f"{args[0]!r} is neither a command nor a file{hint}")
        name, *rest = ["run", *args] if is_default else args
        if name in _COMMANDS:
            rest = list(spellings.respelt(rest, self.get_command(ctx, name)))
        return super().parse_args(ctx, [name, *rest])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="delegate-check")
def _program() -> None:
    """Tells whether a TFLite delegate really ran your model or an operator, whether the answer is
    right, which backend is fastest, and what to ship if it is wrong.

    For a model of your own, start with `model FILE.tflite`. If it is wrong, `repair` writes one
    that is right, and `profile` says where to run it. `run` and `sweep` check single operators.

    With no command it means `run`. Exit status: 0 if nothing failed, 1 if something did, 2 for bad
    usage, bad input or a named backend that does not load.
    """


def run(arguments: list[str]) -> int:
    """Not click's own `main`, which turns a closed pipe into status 1 and an EOFError into 130."""
    try:
        with _program.make_context("delegate-check", arguments) as context:
            return int(_program.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        raise InputError(f"{printable(error.format_message())} (see --help)") from None
