from dataclasses import replace

import pytest

from delegate.engine.shrink import shrink_case
from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.operators.shared.movement import Patterns
from delegate.sources.generated import sweep
from tests.operators.movement_support import ROWS, lowered, tensor


def test_a_pattern_that_does_not_apply_or_repeats_an_earlier_one_makes_no_case():
    rules = {"same": lambda n: n, "square": lambda n: n * n, "less": lambda n: n - 1 or None}
    patterns = Patterns("rule", rules, lambda point: point["n"])

    def made(n):
        points = [{"rule": name, "n": n} for name in rules]
        return [patterns[point] for point in points if patterns.axis.when(point)]

    assert made(3) == [3, 9, 2]
    assert made(1) == [1]


def test_rewrites_are_recorded_and_parameters_become_int32_constants():
    case = lowered("Reshape", tensor(ROWS, "uint32"), [0, 3])
    assert str(case).startswith("RESHAPE(int32[2,3], const int32[2])")
    assert case.lowerings == (
        "zeros in the shape replaced by the input's extents",
        "uint32 viewed as int32",
        "shape stored as a constant",
    )


def output_size(case):
    return sum(output.data.size for output in case.outputs)


def smallest(case):
    """Shrinks as if the fault showed in any output that is not empty."""
    seen, drafts = set(), shrink_case.drafts(case)
    while draft := next(drafts, None):
        try:
            candidate = replace(draft, outputs=registry()[case.operator].answers(draft))
        except Unsupported:
            continue
        identity = (str(candidate), *[operand.data.tobytes() for operand in candidate.operands])
        if identity not in seen and 0 < output_size(candidate) <= output_size(case):
            seen.add(identity)
            case, drafts = candidate, shrink_case.drafts(candidate)
    return case


@pytest.mark.parametrize(
    "name",
    [
        *("RESHAPE", "TRANSPOSE", "PACK/inputs=7", "UNPACK/axis=-1", "SPLIT/axis=-1/parts=7"),
        *("SPLIT_V/axis=-1", "SLICE/box=last_element", "STRIDED_SLICE/stride=-1", "SCATTER_ND"),
        *("BROADCAST_TO/source=same", "FILL", "SPACE_TO_DEPTH", "SPACE_TO_BATCH_ND/margins=mixed"),
    ],
)
def test_operands_that_depend_on_each_other_shrink_together(name):
    case = smallest(sweep.job_for(f"sweep/{name}/size=67").recipe())
    assert max(tensor.data.size for tensor in (*case.operands, *case.outputs)) <= 4
