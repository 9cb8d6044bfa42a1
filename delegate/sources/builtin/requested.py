"""The 24 requested cases. Their names and numbers are those of ONNX Runtime Web's operator tests
(Microsoft, MIT licence), and they are lowered like a case file's."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from delegate.case import Tensor
from delegate.engine.run.job import Job, given
from delegate.sources.builtin.shorthand import tensor as t
from delegate.sources.cases import intake
from delegate.sources.naming import Ids


class _Node(NamedTuple):
    operator: str
    suite: str
    name: str
    inputs: list[Tensor]
    output: Tensor
    attributes: tuple[tuple[str, Any], ...] = ()


def _add_and_sub() -> Iterator[_Node]:
    one, twos = t((), [1]), t((2, 2), [2] * 4)
    # fmt: off
    rows: list[tuple[str, Tensor, Tensor, list[int], list[int]]] = [
        ("T[0] T[2,4]", t((1,), [3]), t((2, 4), [2, 1, 1, 2, 2, 3, 2, 4]),
         [5, 4, 4, 5, 5, 6, 5, 7], [1, 2, 2, 1, 1, 0, 1, -1]),
        ("T[1] T[2,4]", t((4,), [1, 2, 3, 4]), t((2, 4), [2, 1, 1, 2, 2, 3, 3, 4]),
         [3, 3, 4, 6, 3, 5, 6, 8], [-1, 1, 2, 2, -1, -1, 0, 0]),
        ("T[2,4] T[2,4]", t((2, 4), [1, 2, 1, 3, 2, 3, 1, 2]), t((2, 4), [2, 1, 1, 2, 2, 3, 1, 4]),
         [3, 3, 2, 5, 4, 6, 2, 6], [-1, 1, 0, 1, 0, 0, 0, -2]),
        ("T[2,4] T[3,2,4]", t((2, 4), range(1, 9)),
         t((3, 2, 4), [2, 6, 1, 2, 1, 3, 1, 4, 3, 5, 3, 4, 1, 4, 1, 6, 4, 4, 5, 6, 2, 4, 2, 6]),
         [3, 8, 4, 6, 6, 9, 8, 12, 4, 7, 6, 8, 6, 10, 8, 14, 5, 6, 8, 10, 7, 10, 9, 14],
         [-1, -4, 2, 2, 4, 3, 6, 4, -2, -3, 0, 0, 4, 2, 6, 2, -3, -2, -2, -2, 3, 2, 5, 2]),
        ("Scalar T[2,2]", one, twos, [3] * 4, [-1] * 4),
        ("T[2,2] Scalar", twos, one, [3] * 4, [1] * 4),
        ("Scalar Scalar", one, one, [2], [0]),
    ]
    # fmt: on
    for column, operator in enumerate(("Add", "Sub")):
        for name, first, second, *answers in rows:
            output = t(max(first.data.shape, second.data.shape, key=len), answers[column])
            yield _Node(operator, f"{operator} with no attributes", name, [first, second], output)


def _gather_nd() -> Iterator[_Node]:
    whole = [100, 101, 102, 777, 778, 779, 1000, 1001, 1002]
    decimal = [100.1, 101.2, 102.3, 777.4, 778.5, 779.6, 1000.7, 1001.8, 1002.9]
    name = "data[4] indices[]"
    for type, data, picked in (
        ("int32", whole, [100, 778, 1002]),
        ("float32", decimal, [100.1, 778.5, 1002.9]),
        ("float16", decimal, [100.1, 778.5, 1002.9]),
    ):
        inputs = [t((9,), data, type), t((3, 1), [0, 4, 8], "int64")]
        yield _Node("GatherND", f"GatherND {type}", name, inputs, t((3,), picked, type))
    for type in ("int32", "uint32"):
        inputs = [t((2, 2, 2), range(8), type), t((2, 1), [1, 0], "int64")]
        suite, output = f"GatherND {type} [2 2 2], batch_dims", t((2, 2), [2, 3, 4, 5], type)
        yield _Node("GatherND", suite, name, inputs, output, (("batch_dims", 1),))


def _tile() -> Iterator[_Node]:
    square, side_by_side = [1, 2, 3, 4], [1, 2, 1, 2, 3, 4, 3, 4]
    # fmt: off
    for suite, name, data, multiples, output in (
        ("2D - float32", "T[1,2]", t((2, 2), square), [1, 2], t((2, 4), side_by_side)),
        ("2D - int32", "T[1,2]", t((2, 2), square, "int32"), [1, 2],
         t((2, 4), side_by_side, "int32")),
        ("2D - uint32", "T[1,2]", t((2, 2), square, "uint32"), [2, 1],
         t((4, 2), square * 2, "uint32")),
        ("1D - float32", "T[2]", t((2,), [1, 2]), [4], t((8,), [1, 2] * 4)),
        ("2D all dims", "T[2]", t((2, 2), range(4)), [2, 2],
         t((4, 4), [0, 1, 0, 1, 2, 3, 2, 3] * 2)),
    ):
        inputs = [data, t((len(multiples),), multiples, "int64")]
        yield _Node("Tile", f"Tile {suite}", name, inputs, output)
    # fmt: on


@functools.cache
def jobs() -> list[Job]:
    ids, everything = Ids(), []
    for node in (*_add_and_sub(), *_gather_nd(), *_tile()):
        attributes = dict(node.attributes)
        case = intake.lower(node.operator, node.inputs, [node.output], attributes, opset=21)
        case_id = ids.next("requested", node.suite, node.name)
        everything.append(Job(case_id, node.suite, node.name, case.operator, given(case), ("run",)))
    return everything
