"""Writing a case as a case file that reads back as the very same model."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from delegate.case import TYPE_NAMES, Array, Case, Tensor
from delegate.graph.case_graph import GRAPH, CaseGraph


def render(case: Case) -> str:
    entry: dict[str, Any] = {
        "name": case.name or "case",
        "inputs": [_tensor(tensor) for tensor in case.inputs],
        "outputs": [_tensor(tensor) for tensor in case.outputs],
    }
    if case.intermediates:
        entry["intermediates"] = [_tensor(tensor) for tensor in case.intermediates]
    if case.tolerance is not None:
        entry["tolerance"] = case.tolerance._asdict()
    suite = {
        "name": case.suite or case.operator,
        "operator": case.operator,
        "opset": {"domain": "tflite"} | ({"version": case.version} if case.version else {}),
        **({"optionsTable": case.options_table} if case.options_table else {}),
        "attributes": _attributes(case),
        "cases": [entry],
    }
    return _text(suite)


def render_graph(cases: CaseGraph, suite: str, name: str) -> str:
    def named(tensors: Mapping[str, Tensor]) -> list[dict[str, Any]]:
        return [{"name": name, **_tensor(tensor)} for name, tensor in tensors.items()]

    nodes = [
        {
            "operator": step.case.operator,
            "attributes": _attributes(step.case),
            "inputs": [name or None for name in step.inputs],
            "outputs": [
                {key: entry[key] for key in ("name", "type", "quantisation") if key in entry}
                for entry in named(step.results)
            ],
        }
        for step in cases.steps
    ]
    outputs = named({name: cases.made[name] for name in cases.outputs})
    entry = {"name": name, "inputs": named(cases.inputs), "outputs": outputs}
    return _text({"name": suite, "operator": GRAPH, "nodes": nodes, "cases": [entry]})


def _attributes(case: Case) -> list[dict[str, Any]]:
    return [
        {"name": name, "data": value.tolist() if isinstance(value, np.ndarray) else value}
        for name, value in case.options.items()
    ]


def _text(suite: Mapping[str, Any]) -> str:
    # One line for each list of values. A line break never stands inside a JSON string.
    text = json.dumps([suite], indent=2)
    return (
        re.sub(r"\[\n[^\[\]{}]*\n *\]", lambda flat: json.dumps(json.loads(flat[0])), text) + "\n"
    )


def _tensor(tensor: Tensor | None) -> dict[str, Any]:
    if tensor is None:
        return {"data": None, "type": "float32"}
    entry: dict[str, Any] = {
        "type": TYPE_NAMES[tensor.data.dtype],
        "dims": list(tensor.data.shape),
        "data": _values(tensor.data),
    }
    if tensor.second is not None:
        entry["second"] = _values(tensor.second)
    if tensor.quantisation:
        entry["quantisation"] = dict(
            zip(("scale", "zeroPoint", "axis"), tensor.quantisation, strict=True)
        )
    if tensor.storage != "dense":
        entry["storage"] = tensor.storage
    if tensor.same_as is not None:
        entry["sameAs"] = tensor.same_as
    return entry | {role: True for role in ("constant", "variable") if getattr(tensor, role)}


def _values(data: Array) -> list[Any]:
    if data.dtype.kind == "c":
        return [str(value) for value in data.ravel().tolist()]
    if data.dtype.kind != "f":
        return list(data.ravel().tolist())
    # NumPy's text is the shortest that reads back as the same value in its own type.
    return [float(str(value)) if math.isfinite(value) else str(value) for value in data.ravel()]
