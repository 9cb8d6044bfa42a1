"""Which set of cases a case came with, so that a baseline does not judge what it never saw.

Each release that adds generated or built-in cases adds a set. Users' own cases are in the first.
"""

import re

from delegate.results.result import Result

FIRST, LATEST = 1, 2

FIRST_OPERATORS = frozenset(
    """
    ABS ADD ARG_MAX ARG_MIN BATCH_TO_SPACE_ND BROADCAST_TO CAST CEIL CONCATENATION DEPTH_TO_SPACE
    DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV GATHER GATHER_ND GELU GREATER
    GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR
    LOGISTIC LOG_SOFTMAX MAXIMUM MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 POW PRELU
    QUANTIZE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_N1_TO_1 RESHAPE REVERSE_V2 RSQRT
    SCATTER_ND SHAPE SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE UNPACK
    """.split()  # noqa: SIM905
)
_FIRST_SCENARIOS = frozenset(
    """
    ADD_Activation ADD_Broadcast ADD_Constant_Input ADD_FP32 ADD_UINT8 GATHER_ND_Fp32
    GATHER_ND_Uint8 SUB_Broadcast SUB_FP32 SUB_UINT8 Tile_Float32
    """.split()  # noqa: SIM905
)
# A user's file may be named sweep, armnn or graph too. Its ids have no capital and no `=`.
_SWEEP = re.compile(r"sweep/([A-Z][^/]*)")
_SCENARIO = re.compile(r"armnn/(.*[A-Z].*)")
_GRAPH = re.compile(r"graph/(\d+(/|$)|.*[=A-Z])")
_OTHER_SUBGRAPH = re.compile(r"/subgraph\d+/\d+\.[a-z][^/]*$")
_OTHER_SIGNATURE = re.compile(r"/whole/[^/]+$")


def of(result: Result) -> int:
    if found := _SWEEP.match(result.id):
        is_later = found[1] not in FIRST_OPERATORS
    elif found := _SCENARIO.match(result.id):
        is_later = found[1] not in _FIRST_SCENARIOS
    elif _OTHER_SIGNATURE.search(result.id):
        is_later = result.operator == "whole model"  # A case file's suite may be named "whole".
    else:
        is_later = bool(_GRAPH.match(result.id) or _OTHER_SUBGRAPH.search(result.id))
    return LATEST if is_later else FIRST
