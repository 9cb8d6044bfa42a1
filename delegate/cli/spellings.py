"""doctest takes each option with any number of dashes, and with `dt-` in front. So do we."""

import re
from collections.abc import Iterator, Sequence

import click

_FILTERS = ("test-suite", "test-case", "subcase")
_DOCTEST_OPTIONS = {
    *(f"--{name}{ending}" for name in _FILTERS for ending in ("", "-exclude")),
    *("--case-sensitive", "--count", "--list-test-cases", "--list-test-suites"),
}
_SPELLING = re.compile(r"-+(?:dt-)?([a-z-]+)(=.*)?", re.DOTALL)
_TRUE, _FALSE = ("=1", "=true", "=on", "=yes"), ("=0", "=false", "=off", "=no")


def respelt(arguments: Sequence[str], command: click.Command) -> Iterator[str]:
    """The arguments, with doctest's options spelt as the command declares them."""
    options = [option for option in command.params if isinstance(option, click.Option)]
    takes_value = {name for option in options if not option.is_flag for name in option.opts}
    long_names = {
        name.lstrip("-"): long_name
        for option in options
        for long_name in _DOCTEST_OPTIONS.intersection(option.opts)
        for name in option.opts
    }
    rest = iter(arguments)
    for word in rest:
        if (found := _SPELLING.fullmatch(word)) and found[1] in long_names:
            name, value = long_names[found[1]], found[2] or ""
            is_switched = name == "--case-sensitive" and value.lower() in (*_TRUE, *_FALSE)
            if is_switched and value.lower() in _FALSE:
                continue
            word = name if is_switched else name + value
        yield word
        if word == "--":
            yield from rest
        elif word in takes_value and (following := next(rest, None)) is not None:
            yield following
