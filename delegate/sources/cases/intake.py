"""Turning nodes from outside into jobs: ONNX's are lowered, and all are checked."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from delegate import limits
from delegate.case import Case, Tensor
from delegate.check.test import Test
from delegate.engine.run.job import given, refusal
from delegate.errors import InvalidCase, Unsupported, require
from delegate.graph import options as option_tables
from delegate.operators import onnx_mappings
from delegate.operators.onnx.lowering import OnnxNode
from delegate.operators.shared import numerics

_ONNX_DOMAIN_ALIAS = "ai.onnx"


def lower(
    operator: str,
    inputs: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    attributes: Mapping[str, Any],
    *,
    opset: int,
    domain: str = "",
) -> Case:
    """The TFLite node that means exactly what this ONNX node means. Raises Unsupported."""
    domain = "" if domain == _ONNX_DOMAIN_ALIAS else domain
    present = list(inputs)
    while present and present[-1] is None:
        present.pop()
    reasons = []
    for entry, mapping in onnx_mappings(operator):
        if domain not in mapping.domains:
            continue
        node = OnnxNode(list(present), list(outputs), dict(attributes), opset)
        try:
            with np.errstate(all="ignore"):
                operands, options = mapping.lower(node)
        except Unsupported as reason:
            reasons.append(str(reason))
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            reasons.append(str(InvalidCase(error)))
        else:
            # The builder refuses what is left of the attributes, unless TFLite has them.
            options = {**node.attributes, **options}
            return Case(entry.name, operands, node.outputs, options, lowerings=(*node.lowerings,))
    name = f"{domain}.{operator}" if domain else operator
    raise Unsupported("; ".join(dict.fromkeys(reasons)) or f"unknown operator {name!r}")


def lowered_name(operator: str) -> str:
    """TFLite's name for an ONNX operator whose case could not be lowered, where it has one."""
    return next((entry.name for entry, _ in onnx_mappings(operator)), operator)


def admit(make: Callable[[], Case], operator: str) -> tuple[str, Callable[[], Case | Test]]:
    """A job's operator and recipe. `operator` stands in if the case cannot be made."""
    try:
        case = checked(make())
    except Unsupported as reason:
        return operator, refusal(reason)
    return case.operator, given(case)


def checked(case: Case) -> Case:
    """The case with its options spelled our way. Raises Unsupported for tensors no model holds."""
    if case.unsupported:
        raise Unsupported(case.unsupported)
    twice = any(tensor.second is not None for tensor in case.operands)
    for tensor in (*case.operands, *case.outputs, *case.intermediates):
        limits.check_tensor(tensor.data.shape, tensor.data.itemsize)
        if tensor.quantisation:
            _check_quantisation(tensor)
        if tensor.second is not None:
            same_form = (tensor.second.shape, tensor.second.dtype)
            require(same_form == (tensor.data.shape, tensor.data.dtype), "second differs in form")
            require(not tensor.constant, "a constant cannot change on a second invoke")
    require(case.outputs, "it has no output")
    require(
        case.from_reference or all((tensor.second is not None) == twice for tensor in case.outputs),
        "a second invoke needs second data for an input and for every output",
    )
    options = {name: option_tables.spelled(name, value) for name, value in case.options.items()}
    inputs = [_reset(tensor) if tensor and tensor.variable else tensor for tensor in case.inputs]
    return replace(case, operator=case.operator.upper(), inputs=inputs, options=options)


def _reset(variable: Tensor) -> Tensor:
    """A model holds no data for a variable, and TFLite starts it at zero."""
    return replace(variable, data=numerics.stored(np.zeros(variable.data.shape), variable))


def _check_quantisation(tensor: Tensor) -> None:
    assert tensor.quantisation
    scale, zero_point, axis = tensor.quantisation
    data = tensor.data
    require(data.dtype.kind in "iu", f"{data.dtype} cannot be quantised")
    scales = scale if isinstance(scale, tuple) else (scale,)
    zero_points = zero_point if isinstance(zero_point, tuple) else (zero_point,) * len(scales)
    bounds, float32 = np.iinfo(data.dtype), np.finfo(np.float32)
    require(
        all(math.isfinite(s) and float(float32.tiny) <= s <= float(float32.max) for s in scales),
        "a scale must be a positive float32",
    )
    require(
        all(bounds.min <= point <= min(bounds.max, 2**31 - 1) for point in zero_points),
        f"a zero point is outside the range of {data.dtype}",
    )
    require(len(zero_points) == len(scales) > 0, "scales and zero points differ in number")
    require(0 <= axis < max(data.ndim, 1), f"quantised along axis {axis} at rank {data.ndim}")
    if len(scales) > 1:
        require(data.shape[axis : axis + 1] == (len(scales),), "not one scale for each channel")
