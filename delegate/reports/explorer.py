"""Node data for Model Explorer. It takes one measure from a file, so there is a file for each."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from delegate import files
from delegate.errors import InputError
from delegate.graph.graph import Graph
from delegate.results.record import Record
from delegate.results.result import FAILURES, Result, Verdict

_GOOD, _LEFT, _BAD, _UNKNOWN, _TIME = "#8fdca8", "#f6d36b", "#f2777f", "#d5d9e0", "#5b9bf5"
_TITLES = {
    "verdict": "verdict",
    "error": "error, as a share of the tolerance",
    "placement": "placement",
    "time": "milliseconds",
}
# How a file of ours starts.
_OURS = re.compile(rf'{{}}$|{{".*?": {{"name": "({"|".join(_TITLES.values())}) \('.encode())
# By subgraph and node.
_Data = Mapping[tuple[int, int], Mapping[str, Any]]


def _side_files(path: Path) -> dict[str, Path]:
    measures = [] if files.is_stream(path) else list(_TITLES)[1:]
    return {each: path.with_name(f"{path.stem}.{each}{path.suffix}") for each in measures}


def check_side_files(path: Path) -> None:
    """The user did not name them, so only what --explorer wrote is ever replaced or deleted."""
    for side in filter(Path.exists, _side_files(path).values()):
        if not (side.is_file() and _OURS.match(_start(side))):
            raise InputError(f"{side}: --explorer would replace it; give another name than {path}")


def _start(path: Path) -> bytes:
    with files.naming(path), path.open("rb") as file:
        return file.read(4096)


def write(record: Record, model: Graph, path: Path) -> list[Path]:
    """Returns the side files that it wrote. Those of an earlier run go."""
    check_side_files(path)
    documents, sides = _documents(record, model), _side_files(path)
    for measure, target in {"verdict": path, **sides}.items():
        if documents[measure] or target is path:
            with files.replacing(target) as file:
                json.dump(documents[measure], file)
        else:
            with files.naming(target, "delete"):
                target.unlink(missing_ok=True)
    return [side for measure, side in sides.items() if documents[measure]]


def _documents(record: Record, model: Graph) -> dict[str, dict[str, object]]:
    """Of the first backend on which anything failed or, if there is none, of the last."""
    backends = [backend for _, backend, _ in record.tally]
    failing = (backend for _, backend, verdict in record.tally if verdict in FAILURES)
    backend = next(failing, backends[-1] if backends else "")
    results = [result for result in record if result.backend == backend]
    nodes = {(r.subgraph, r.node): r for r in results if r.node is not None}
    pieces = (f.shrunk for f in record.findings if f.shrunk and f.shrunk.backend == backend)
    together = {
        (piece.subgraph, node): {"value": f"{piece.verdict} as {piece.name}", "bgColor": _BAD}
        for piece in pieces
        for node in piece.nodes
    }
    measures: dict[str, _Data] = {
        "verdict": {place: _verdict(result) for place, result in nodes.items()} | together,
        "error": dict(_errors(nodes)),
        "placement": dict(_placement(results)),
        "time": dict(_times(results)),
    }
    return {
        measure: _document(model, f"{_TITLES[measure]} ({backend})", data)
        for measure, data in measures.items()
    }


def _document(model: Graph, name: str, data: _Data) -> dict[str, object]:
    document: dict[str, Any] = {}
    for graph in (model, *model.subgraphs):
        own = {str(node): datum for (number, node), datum in data.items() if number == graph.number}
        if own:
            document[_graph_id(graph)] = {"name": name, "results": own}
    return document


def _graph_id(graph: Graph) -> str:
    """As Model Explorer's reader of TFLite files names it."""
    unnamed = f"subgraph_{graph.number}" if graph.number else "main"
    return graph.name or graph.signature_key or unnamed


def _verdict(result: Result) -> dict[str, object]:
    colours = {Verdict.PASS: _GOOD, Verdict.FALLBACK: _LEFT}
    colour = _BAD if result.verdict in FAILURES else colours.get(result.verdict, _UNKNOWN)
    return {"value": str(result.verdict), "bgColor": colour}


def _errors(nodes: Mapping[tuple[int, int], Result]) -> Iterator[tuple[tuple[int, int], Any]]:
    for place, result in nodes.items():
        if (found := result.deviation) and result.verdict is not Verdict.FALLBACK:
            share = found.error / found.allowed if found.allowed else float(found.error > 0)
            colour = _BAD if result.verdict in FAILURES else _tint(_LEFT, share)
            yield place, {"value": float(f"{min(share, 1e30):.3g}"), "bgColor": colour}


def _placement(results: Sequence[Result]) -> Iterator[tuple[tuple[int, int], Any]]:
    steps = dict.fromkeys(step for result in results for step in result.plan)
    partitions = [step for step in steps if step.delegated]
    for step in steps:
        datum = {"value": "TFLite's own kernel", "bgColor": _LEFT}
        if step.delegated:
            number = partitions.index(step)
            datum = {"value": f"partition {number + 1}", "bgColor": (_GOOD, _TIME)[number % 2]}
        yield from (((step.subgraph, node), datum) for node in step.nodes)


def _times(results: Sequence[Result]) -> Iterator[tuple[tuple[int, int], Any]]:
    """A node that shares a layer or a partition with others gets an equal share of its time."""
    timing, subgraph = next(((r.timing, r.subgraph) for r in results if r.timing), (None, 0))
    times: dict[int, float] = {}
    for step in timing.steps if timing else ():
        for part in step.layers or [step]:
            for node in part.nodes:
                times[node] = times.get(node, 0) + part.median_ms / len(part.nodes)
    longest = max(times.values(), default=0) or 1
    for node, own in times.items():
        yield (
            (subgraph, node),
            {"value": float(f"{own:.3g}"), "bgColor": _tint(_TIME, own / longest)},
        )


def _tint(colour: str, share: float) -> str:
    """Between white and the colour."""
    channels = (255 + (full - 255) * min(share, 1) for full in bytes.fromhex(colour[1:]))
    return f"#{bytes(map(round, channels)).hex()}"
