"""The groups of flags that commands share."""

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from delegate.backends import choice as backends
from delegate.backends.board import address
from delegate.backends.runtimes import RUNTIMES
from delegate.cli.options import Options
from delegate.cli.values import INPUT, LIBRARY, OUTPUT, OUTPUT_FOLDER, TEXT, Text
from delegate.reports.outputs import Outputs
from delegate.sources.model.feeding import (
    MIN_SCORE,
    MOST_INVOKES,
    TOKENS,
    Feeding,
    parse_pairs,
    parse_prompt,
    parse_range,
    parse_shapes,
)
from delegate.sources.selection import Filter, Selection

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = INPUT
DEFAULT_TIMEOUT = 60.0
MOST_WORKERS = 256


def _group(*flags: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return apply


def _pattern(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, type=TEXT, multiple=True, metavar="PATTERNS", help=help)


def _file(name: str, kind: Text, help: str) -> Callable[[Any], Any]:
    return click.option(name, type=kind, metavar="FILE", help=help)


def _shard(context: click.Context, flag: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])


def positive_seconds(context: click.Context, flag: click.Parameter, seconds: float) -> float:
    if not (math.isfinite(seconds) and seconds > 0):
        raise click.BadParameter("it must be a number of seconds above 0")
    return seconds


backend_flags = _group(
    click.option(
        "--backend",
        multiple=True,
        metavar="NAME",
        help=f"{', '.join(backends.SHORT_LIST)}; or several, with commas. Default: those found.",
    ),
    click.option(
        "--delegate",
        type=LIBRARY,
        metavar="LIB",
        help="The delegate library. Default: $ARMNN_DELEGATE, then libarmnnDelegate.so.",
    ),
    click.option("--delegate-options", default="", metavar="'K:V;K:V'", help="For the delegate."),
    click.option(
        "--runtime",
        type=click.Choice(list(RUNTIMES), case_sensitive=False),
        help="Default: the first installed.",
    ),
    click.option(
        "--compile",
        default="",
        type=TEXT,
        metavar="'COMMAND {input} {output}'",
        help="A vendor's compiler, run on each model before the delegate gets it.",
    ),
    click.option("--threads", metavar="N,N", help="Each count has its own verdict. Default: 1."),
    click.option(
        "--board",
        "boards",
        type=TEXT,
        multiple=True,
        metavar="URL",
        help="Run the backends on ssh://[USER@]HOST[:PORT] or adb://[SERIAL]. May be repeated.",
    ),
    click.option("--board-runtime", type=TEXT, metavar="LIB", help="The board's TFLite C library."),
    click.option(
        "--board-reset", type=TEXT, metavar="COMMAND", help="Run here when the board is lost."
    ),
    click.option(
        "--board-compiler",
        type=TEXT,
        metavar="COMMAND",
        help="The C compiler for the board's agent. Default: Zig's, from the extra `board`.",
    ),
    click.option(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        callback=positive_seconds,
        metavar="SECONDS",
        help=f"The limit for one case. Default: {DEFAULT_TIMEOUT:g}.",
    ),
)

tolerance_flags = _group(
    click.option(
        "--precision",
        type=click.Choice(["float32", "float16"], case_sensitive=False),
        help="What floats may be computed in. Default: as the delegate's options say.",
    ),
    click.option(
        "--steps",
        type=click.IntRange(1, 65535),
        metavar="N",
        help="How far a quantised node may be off. Default: its operator's rule.",
    ),
)

filter_flags = _group(
    _pattern("-ts", "--test-suite", help="Only these suites. * and ? are wildcards; commas: or."),
    _pattern("-tse", "--test-suite-exclude", help="Not these suites."),
    _pattern("-tc", "--test-case", help="Only cases of these names."),
    _pattern("-tce", "--test-case-exclude", help="Not cases of these names."),
    click.option("-cs", "--case-sensitive", is_flag=True, help="Letter case counts in names."),
    _pattern("--id", help="Only cases with these ids."),
)

report_flags = _group(
    _file("--json", OUTPUT, "Write the JSON report."),
    _file("--junit", OUTPUT, "Write JUnit XML."),
    _file("--html", OUTPUT, "Write a self-contained HTML report."),
    click.option("--lava", is_flag=True, help="Print LAVA's result signals."),
    click.option("-v", "--verbose", is_flag=True, help="Also show what did not fail, and why."),
)

output_flags = _group(
    report_flags,
    _file("--baseline", INPUT, "Fail exactly when a verdict differs from this file's."),
    _file("--write-baseline", OUTPUT, "Write all that did not pass as a baseline."),
    click.option("--require-delegation", is_flag=True, help="A fallback fails the run."),
)

worker_flags = _group(
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, MOST_WORKERS),
        default=1,
        metavar="N",
        help="Workers at a time. Default: 1.",
    ),
    click.option("--exclusive", is_flag=True, help="One process at a time holds the delegate."),
)

checking_flags = _group(
    backend_flags,
    tolerance_flags,
    filter_flags,
    _pattern("-sc", "--subcase", help="Only these backends."),
    _pattern("-sce", "--subcase-exclude", help="Not these backends."),
    click.option("-ltc", "--list-test-cases", is_flag=True, help="List the cases and stop."),
    click.option("-lts", "--list-test-suites", is_flag=True, help="List the suites and stop."),
    click.option("-c", "--count", is_flag=True, help="Count the cases and stop."),
    click.option("--shard", default="1/1", callback=_shard, metavar="I/N", help="One share."),
    worker_flags,
    output_flags,
    click.option(
        "--save-failures", type=OUTPUT_FOLDER, metavar="DIR", help="A reproducer per finding."
    ),
)


def share(context: click.Context, flag: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,3}\.?\d*|\.\d+) ?(%?)", text.strip())
    if not found or (value := float(found[1] + "e-2" * bool(found[2]))) > 1:
        raise click.BadParameter(f"{text!r} is not from 0 to 1, such as 0.99 or 99%")
    return value


agreement_flag = click.option(
    "--min-agreement",
    callback=share,
    metavar="SHARE",
    help="Fail if fewer classes, objects, pixels or tokens are the reference's, such as 0.99.",
)
explorer_flag = _file("--explorer", OUTPUT, "Write colours for the graph in Model Explorer.")
journal_flag = _file("--journal", OUTPUT, "Keep each result here at once, and go on from there.")


feeding_flags = _group(
    click.option(
        "--input",
        "inputs",
        multiple=True,
        type=INPUT,
        metavar="FILE",
        help="Arrays (.npy, .npz), pictures, WAV, raw .bin, or a folder. Default: seeded values.",
    ),
    click.option(
        "--shape", "shapes", multiple=True, metavar="NAME=1,8,3", help="For extents that are -1."
    ),
    click.option(
        "--pixel-range",
        metavar="BLACK,WHITE",
        help="For pictures. Default: as the model's metadata says, or else 0,1 or all of 8 bits.",
    ),
    click.option(
        "--sample-rate",
        type=click.IntRange(1000, 768_000),
        metavar="HZ",
        help="For sound. Default: as the model's metadata says, or else the file's own.",
    ),
    click.option("--signature", default="", metavar="KEY", help="Only this one. Default: all."),
    click.option(
        "--carry",
        multiple=True,
        metavar="OUT=IN",
        help="Feed this output back to that input. Default: caches and states of one name.",
    ),
    click.option(
        "--prompt", default="", metavar="ID,ID", help="A language model's first tokens, as ids."
    ),
    click.option(
        "--tokens",
        type=click.IntRange(1, MOST_INVOKES),
        default=TOKENS,
        metavar="N",
        help=f"How many a language model makes. Default: {TOKENS}.",
    ),
    click.option(
        "--invokes",
        type=click.IntRange(1, MOST_INVOKES),
        metavar="N",
        help="Invokes with seeded inputs, after any of your own. Default: 2 to 4.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**63), default=0, metavar="S", help="Other seeded inputs."
    ),
)


def feeding(flags: dict[str, Any]) -> Feeding:
    return Feeding(
        flags["inputs"],
        flags["invokes"],
        flags["seed"],
        flags.get("reference"),
        parse_shapes(flags["shapes"]),
        parse_range(flags["pixel_range"]) if flags["pixel_range"] else None,
        flags["signature"],
        flags["sample_rate"],
        carry=parse_pairs(flags["carry"]),
        prompt=parse_prompt(flags["prompt"]),
        tokens=flags["tokens"],
        min_score=flags.get("min_score", MIN_SCORE),
        pictures=flags.get("pictures", False),
    )


def choice(flags: dict[str, Any]) -> backends.Choice:
    options = backends.parse_options(flags["delegate_options"])
    tolerance = flags.get("precision"), flags.get("steps") or 0
    names = ("board_runtime", "board_reset", "board_compiler")
    board = address.parse(next(iter(flags["boards"]), None), *(flags[name] for name in names))
    threads = backends.parse_threads(flags["threads"])
    return backends.choose(
        flags["backend"], flags["delegate"], options, *tolerance, threads, board, flags["compile"]
    )


def selection(flags: dict[str, Any]) -> Selection:
    exact = flags["case_sensitive"]
    return Selection(
        Filter(flags["test_suite"], flags["test_suite_exclude"], exact),
        Filter(flags["test_case"], flags["test_case_exclude"], exact),
        Filter(flags.get("subcase", ()), flags.get("subcase_exclude", ()), exact),
        Filter(flags["id"]),
        flags.get("shard", (1, 1)),
    )


def outputs(flags: dict[str, Any]) -> Outputs:
    return Outputs(
        **{f.name: flags[f.name] for f in dataclasses.fields(Outputs) if f.name in flags}
    )


def listing(flags: dict[str, Any]) -> str | None:
    listings = {"count": "count", "list_test_cases": "cases", "list_test_suites": "suites"}
    return next((kind for flag, kind in listings.items() if flags.get(flag)), None)


def options(flags: dict[str, Any]) -> Options:
    return Options(
        choice=choice(flags),
        runtime=flags["runtime"],
        workers=flags["jobs"],
        timeout=flags["timeout"],
        selection=selection(flags) if "id" in flags else Selection(),
        outputs=outputs(flags),
        save_failures=flags.get("save_failures"),
        exclusive=flags["exclusive"],
        journal=flags.get("journal"),
        listing=listing(flags),
    )
