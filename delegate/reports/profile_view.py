"""Times in the terminal."""

from collections.abc import Sequence

from delegate.backends.spec import DEFAULT, PLAIN
from delegate.graph.graph import ranges
from delegate.reports import terminal
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.text import counted
from delegate.results import speed
from delegate.results.record import Record
from delegate.results.result import FAILURES, RIGHT, Result, StepTime, Timing, Verdict

_TITLES = ("backend", "verdict", "load", "first", "steady (10-90 %)", "memory")
_MOST_SHOWN = 3


def duration(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"


def show(record: Record) -> None:
    terminal.environment(record.environment)
    say()
    timed = speed.timed(record)
    remarks = []
    titles = (*_TITLES, f"against {PLAIN.name}", f"against {DEFAULT.name}")
    rows: list[Sequence[Sequence[Piece]]] = [[[Styled(title, bold=True)] for title in titles]]
    wholes = [result for result in record if result.is_whole or result.timing]
    firsts = {w.backend: w.subgraph for w in (*reversed(wholes), *(r for r, _ in timed))}
    for whole in (each for each in wholes if each.timing or each.subgraph == firsts[each.backend]):
        failed = [r for r in record.notable() if r.backend == whole.backend and speed.is_unfit(r)]
        worst = next((r for r in (whole, *failed) if r.verdict not in RIGHT), whole)
        if worst.verdict in FAILURES and not worst.scenario:
            remarks.append(f"`model` with --backend {whole.backend} shows what fails on it.")
        for each in (r for r in (whole, *failed) if r.scenario and r.verdict in FAILURES):
            known = f" (known fault: {each.known})" * bool(each.known)
            remarks.append(f"{each.id} on {each.backend}: {each.detail}{known}")
        if worst.verdict is Verdict.UNSUPPORTED:
            remarks.append(f"Not checked on {whole.backend}: {worst.detail}")
        if e := whole.estimate:
            memory = ", ".join(f"{size / 1024:,.0f} KiB of {kind}" for kind, size in e.memory)
            remarks.append(
                f"Vela's estimate for the nodes on {whole.backend}, not a measurement: "
                f"{e.cycles:,} cycles, or {duration(e.milliseconds)} on {e.system}; {memory}."
            )
        if whole.timing and any(r.subgraph != whole.subgraph for r in wholes):
            remarks.append(f"The times are of the signature {whole.signature}.")
        if (t := whole.timing) and t.cold_load_ms is not None and t.warm_load_ms is not None:
            cold, warm = duration(t.cold_load_ms), duration(t.warm_load_ms)
            remarks.append(
                f"{whole.backend} loads in {cold} with a cold cache, and {warm} with a warm one."
            )
        if (t := whole.timing) and t.first_token_ms and t.tokens_per_second:
            remarks.append(
                f"{speed.title(whole, timed)}: {duration(t.first_token_ms)} to the first token "
                f"after a prompt of {t.prompt_tokens}, "
                f"then {t.tokens_per_second:,.1f} tokens a second."
            )
        cells = _cells(whole.timing, timed) if whole.timing else ["-"] * (len(titles) - 2)
        rows.append(
            [[speed.title(whole, timed)], [verdict_piece(worst.verdict)], *([c] for c in cells)]
        )
    table(rows)
    if timed:
        say("First is the model's first run, and steady its median run. A ratio above 1 is faster.")
    for remark in dict.fromkeys(remarks):
        say(remark)
    if facts := record.environment.clocks:
        say("; ".join(f"{name}: {fact}" for name, fact in facts.items()))
    for note in record.environment.inputs:
        say(note)
    own = {whole.subgraph for whole, _ in timed}
    operators = {r.node: r.operator for r in record if r.node is not None and r.subgraph in own}
    for whole, timing in timed:
        heading(f"Where the time goes on {speed.title(whole, timed)}")
        if timing.steps:
            _steps(timing, operators, None if record.verbose else _MOST_SHOWN)
        if why := why_no_nodes(whole.backend, timing):
            say(f"  {why}")


def why_no_nodes(backend: str, timing: Timing) -> str:
    """Why some nodes have no time of their own, if some have none."""
    if not timing.steps:
        return f"{backend} runs the model in one go, and does not tell the times of its nodes."
    if any(len(step.nodes) > 1 and not step.layers for step in timing.steps):
        return "A partition runs in one go, and its delegate does not tell the times of its nodes."
    return ""


def _cells(timing: Timing, timed: Sequence[tuple[Result, Timing]]) -> list[str]:
    others = {r.backend: t for r, t in timed if t.threads == timing.threads}
    ratios = (
        others[name].median_ms / timing.median_ms if name in others else 0
        for name in (PLAIN.name, DEFAULT.name)
    )
    ends = (duration(end).removesuffix(" ms") for end in (timing.low_ms, timing.high_ms))
    return [
        duration(timing.load_ms),
        duration(timing.first_ms),
        f"{duration(timing.median_ms)} ({'-'.join(ends)})",
        f"{timing.peak_mb:,.1f} MB",
        *(f"{ratio:.3g}" if ratio else "-" for ratio in ratios),
    ]


def _steps(timing: Timing, operators: dict[int, str], most: int | None) -> None:
    total = sum(step.median_ms for step in timing.steps) or 1.0

    def line(milliseconds: float, text: str) -> None:
        say(f"{milliseconds / total:6.0%}  {duration(milliseconds):>11}  {text}")

    def name(step: StepTime) -> str:
        if step.delegated:
            return f"partition of {ranges(step.nodes)}"
        label = operators.get(step.nodes[0], "") if len(step.nodes) == 1 else ""
        runner = DEFAULT.name if step.by_default else "TFLite's own kernel"
        return f"{ranges(step.nodes)} {label}".rstrip() + f", on {runner}"

    for step in sorted(timing.steps, key=lambda step: -step.median_ms)[:most]:
        line(step.median_ms, name(step))
        for layer in sorted(step.layers, key=lambda layer: -layer.median_ms)[:most]:
            line(layer.median_ms, f"  {ranges(layer.nodes)}: {layer.name}")
    if most and (len(timing.steps) > most or any(step.layers[most:] for step in timing.steps)):
        say("        -v shows them all")
    if declined := speed.declined(timing):
        count = sum(step.delegated for step in timing.steps)
        say(f"  Declined, which leaves the delegate {count} partition{'s' * (count > 1)}:")
        splitters = [pair for pair in declined[most:] if pair[1]] if most else []
        for step, splits in declined[:most] + splitters[:most]:
            line(step.median_ms, name(step) + "; it lies between two partitions" * splits)


def recommendation(record: Record) -> None:
    if not record.environment.interrupted:
        say(Styled(speed.recommendation(record), bold=True))


def slowdowns(before: Record, after: Record) -> None:
    if not (pairs := speed.pairs(before, after)):
        return
    slower = [(name, old, new) for name, old, new in pairs if speed.is_slower(new, old)]
    say(f"  slower beyond the noise: {len(slower) or 'none'} of {counted(len(pairs), 'timing')}")
    for name, old, new in slower:
        change = f"{duration(old.median_ms)} -> {duration(new.median_ms)}"
        say(f"    {name}: ", Styled(f"{change}, {speed.percent(old, new):.0f} % slower", "yellow"))
    if speed.emulation(before) or speed.emulation(after):
        say("  these times are from an emulator, and mean nothing for hardware")
