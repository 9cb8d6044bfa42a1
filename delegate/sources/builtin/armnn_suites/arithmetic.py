"""Arm's suites for element-wise operators, conversions and reductions."""

from delegate.sources.builtin.armnn_suites.scenario import (
    BOOL,
    F32,
    I8,
    I16,
    I32,
    U8,
    Operand,
    Single,
    Suites,
    Unshaped,
    WithNumbers,
    ints,
    node,
)

_POSITIVE, _WIDE = F32.within(0.5, 5), F32.within(-8, 8)
_CUBE, _FOUR, _ONE = (2, 2, 2, 2), (1, 2, 2, 1), (1, 1, 1, 1)
_MIDDLE = F32(*_ONE).within(0, 1)
_PRELU = node("PRELU", F32(1, 2, 3), F32(1).within(0.2, 0.8))
_CONSTANT_PRELU = node("PRELU", F32(1, 2, 3), F32(1).within(0.2, 0.8).const)
_FLAGS, _OTHER_FLAGS = BOOL(1, 2, 2).holding(1, 0), BOOL(1, 2, 2).holding(1, 1, 0, 0)


def _comparisons(operator: str) -> dict[str, Single]:
    """In each, some values are less, some equal and some greater."""

    def compared(kind: Operand, left: tuple[int, ...], right: tuple[int, ...]) -> Single:
        operands = kind(*left).holding(2, -1, 4, 3, -1), kind(*right).holding(2, 3, -1)
        return node(operator, *operands, to=BOOL)

    shape = _CUBE if operator in ("EQUAL", "NOT_EQUAL") else _FOUR
    return {
        f"{operator}_FP32": compared(F32, shape, shape),
        f"{operator}_Broadcast": compared(F32, (1, 2, 2, 3), (1, 1, 1, 3)),
        f"{operator}_INT32": compared(I32, _FOUR, _FOUR),
    }


def _reduce(operator: str, kind: Operand, *, keep_dims: bool = False) -> Single:
    return node(operator, kind(1, 1, 2, 3), ints(2), keep_dims=keep_dims)


# fmt: off
SUITES: Suites = {
    "ElementwiseBinary_{}Tests": {
        "ADD_FP32": WithNumbers("ADD"),
        "ADD_Broadcast": WithNumbers("ADD"),
        "ADD_Constant_Input": WithNumbers("ADD"),
        "ADD_Activation": WithNumbers("ADD"),
        "ADD_UINT8": WithNumbers("ADD"),
        "SUB_FP32": WithNumbers("SUB"),
        "SUB_Broadcast": WithNumbers("SUB"),
        "SUB_UINT8": WithNumbers("SUB"),
        "DIV_FP32": node("DIV", F32(*_CUBE), _POSITIVE(*_CUBE)),
        "DIV_Broadcast": node("DIV", F32(1, 2, 2, 2), F32(*_ONE).within(2, 5)),
        "DIV_UINT8": node("DIV", U8(*_CUBE).scaled(0.25), U8(*_CUBE).scaled(0.25).within(5, 20)),
        "FLOORDIV_FP32": node("FLOOR_DIV", F32(*_CUBE).within(-40, 50), _POSITIVE(*_CUBE)),
        "MAX_FP32": node("MAXIMUM", F32(*_CUBE), F32(*_CUBE)),
        "MAX_Broadcast": node("MAXIMUM", F32(1, 2, 2, 2), _MIDDLE),
        "MAX_UINT8": node("MAXIMUM", U8(*_CUBE), U8(*_CUBE)),
        "MIN_FP32": node("MINIMUM", F32(*_CUBE), F32(*_CUBE)),
        "MIN_Broadcast": node("MINIMUM", F32(1, 2, 2, 2), _MIDDLE),
        "MIN_UINT8": node("MINIMUM", U8(*_CUBE), U8(*_CUBE)),
        "MUL_FP32": node("MUL", F32(*_CUBE), F32(*_CUBE)),
        "MUL_Broadcast": node("MUL", F32(1, 2, 2, 2), F32(*_ONE).within(2, 5)),
        "MUL_Activation": node(
            "MUL", F32(*_FOUR), _POSITIVE(*_FOUR), fused_activation_function="RELU"),
        "MUL_UINT8": node("MUL", U8(1, 2, 2, 3).within(1, 36), U8(1, 1, 1, 3).within(2, 7)),
        "SqDiffFP32": node("SQUARED_DIFFERENCE", F32(1, 1, 2, 2), F32(1, 1, 2, 2)),
        # Like Arm's, it raises a negative base to a whole power.
        "PowerFP32": node("POW", F32(1, 1, 2, 2), F32(1, 1, 2, 2).holding(2, 3)),
    },
    "GATHER_ND_{}Tests": {
        "GATHER_ND_Uint8": WithNumbers("GATHER_ND"),
        "GATHER_ND_Fp32": WithNumbers("GATHER_ND"),
    },
    "ElementwiseUnary_{}Tests": {
        "Abs_Float32": node("ABS", F32(3, 1, 2)),
        "Ceil_Float32": node("CEIL", F32(3, 1, 2)),
        "Exp_Float32": node("EXP", F32(3, 1, 2)),
        "Log_Float32": node("LOG", _POSITIVE(3, 1, 2)),
        "Neg_Float32": node("NEG", F32(3, 1, 2)),
        "Rsqrt_Float32": node("RSQRT", F32(3, 1, 2).within(1, 100)),
        "Sqrt_Float32": node("SQRT", F32(3, 1, 2).within(0.1, 170)),
        "Sin_Float32": node("SIN", F32(3, 1, 2).within(-6, 36)),
    },
    "FLOOR_{}Tests": {"FLOOR_Fp32": node("FLOOR", F32(1, 3, 2, 3).within(-40, 40))},
    "Activation_{}Tests": {
        "Activation_ReLu": node("RELU", F32(4, 1, 4)),
        "Activation_Bounded_Relu6": node("RELU6", _WIDE(4, 1, 4)),
        "Activation_Sigmoid": node("LOGISTIC", F32(4, 1, 4)),
        "Activation_TanH": node("TANH", F32(4, 1, 4)),
        "Activation_Elu": node("ELU", F32(4, 1, 4)),
        "Activation_HardSwish": node("HARD_SWISH", F32(4, 1, 4)),
        "Activation_LeakyRelu": node("LEAKY_RELU", F32(4, 1, 4), alpha=0.3),
    },
    "Prelu_{}Tests": {
        "PreluFp32SimpleConstTest": _CONSTANT_PRELU,
        "PreluFp32SimpleTest": _PRELU,
        "PreluFp32SimpleConstDynamicTest": Unshaped("PRELU", _CONSTANT_PRELU),
        "PreluFp32SimpleDynamicTest": Unshaped("PRELU", _PRELU),
    },
    "Softmax_{}Tests": {
        "Softmax_Standard_Beta": node("SOFTMAX", F32(2, 5), beta=1.0),
        "Softmax_Different_Beta": node("SOFTMAX", F32(2, 5), beta=0.3),
        "Log_Softmax": node("LOG_SOFTMAX", F32(2, 5)),
    },
    "Comparison_{}Tests": {
        **_comparisons("EQUAL"), **_comparisons("NOT_EQUAL"),
        **_comparisons("GREATER"), **_comparisons("GREATER_EQUAL"),
        **_comparisons("LESS"), **_comparisons("LESS_EQUAL"),
    },
    "LogicalBinaryTests_{}Tests": {
        "LogicalBinary_AND_Bool": node("LOGICAL_AND", _FLAGS, _OTHER_FLAGS),
        "LogicalBinary_AND_Broadcast": node("LOGICAL_AND", _FLAGS, BOOL(1, 1, 1).holding(1)),
        "Logical_NOT_Bool": node("LOGICAL_NOT", _FLAGS),
        "LogicalBinary_OR_Bool": node("LOGICAL_OR", _FLAGS, _OTHER_FLAGS),
        "LogicalBinary_OR_Broadcast": node("LOGICAL_OR", _FLAGS, BOOL(1, 1, 1).holding(0)),
    },
    "CAST_{}Tests": {
        "CAST_UINT8_TO_FP32": node("CAST", U8(1, 3, 2, 3), to=F32),
        "CAST_INT32_TO_FP32": node("CAST", I32(1, 3, 2, 3), to=F32),
    },
    # Like Arm's, those that can saturate do.
    "{}_QuantizationTests": {
        "DEQUANTIZE_UINT8": node("DEQUANTIZE", U8(2, 4), to=F32),
        "DEQUANTIZE_INT8": node("DEQUANTIZE", I8(2, 4), to=F32),
        "DEQUANTIZE_INT16": node("DEQUANTIZE", I16(2, 5), to=F32),
        "QUANTIZE_FLOAT32_UINT8": node("QUANTIZE", F32(2, 4).within(-45, 300), to=U8),
        "QUANTIZE_FLOAT32_INT8": node("QUANTIZE", F32(2, 4).within(-175, 175), to=I8),
        "QUANTIZE_FLOAT32_INT16": node("QUANTIZE", F32(2, 4).within(-44000, 44000), to=I16),
        "QUANTIZE_INT16_INT16": node("QUANTIZE", I16(2, 4), to=I16),
        "QUANTIZE_INT16_INT8": node("QUANTIZE", I16(2, 4).within(-175, 175), to=I8),
        "QUANTIZE_INT8_UINT8": node("QUANTIZE", I8(2, 4).within(-45, 127), to=U8),
        "QUANTIZE_UINT8_INT8": node("QUANTIZE", U8(2, 4).within(0, 175), to=I8),
    },
    "ArgMinMax_{}Tests": {
        "ArgMaxFP32Test": node("ARG_MAX", F32(1, 3, 2, 4), ints(2), to=I32, output_type="INT32"),
        "ArgMinFP32Test": node("ARG_MIN", F32(1, 3, 2, 4), ints(3), to=I32, output_type="INT32"),
        "ArgMaxUint8Test": node("ARG_MAX", U8(1, 1, 1, 5), ints(-1), to=I32, output_type="INT32"),
    },
    "Mean_{}Tests": {
        "Mean_Uint8_KeepDims": node("MEAN", U8(1, 3), ints(1), keep_dims=True),
        "Mean_Uint8": node("MEAN", U8(1, 2, 2), ints(0)),
        "Mean_Fp32_KeepDims": node("MEAN", F32(1, 2, 2), ints(1), keep_dims=True),
        "Mean_Fp32": node("MEAN", F32(1, 2, 2, 1), ints(2)),
    },
    "ReduceMax_{}Tests": {
        "ReduceMax_Uint8_KeepDims": _reduce("REDUCE_MAX", U8, keep_dims=True),
        "ReduceMax_Uint8": _reduce("REDUCE_MAX", U8),
        "ReduceMax_Fp32_KeepDims": _reduce("REDUCE_MAX", F32, keep_dims=True),
        "ReduceMax_Fp32": _reduce("REDUCE_MAX", F32),
    },
    "ReduceMin_{}Tests": {"ReduceMin_Fp32": _reduce("REDUCE_MIN", F32)},
    "Sum_{}Tests": {
        "Sum_Uint8_KeepDims": _reduce("SUM", U8.within(1, 127), keep_dims=True),
        "Sum_Fp32": _reduce("SUM", F32),
    },
    "Prod_{}Tests": {
        "Prod_Uint8_KeepDims": _reduce("REDUCE_PROD", U8.within(2, 15), keep_dims=True),
        "Prod_Fp32": _reduce("REDUCE_PROD", F32),
    },
}
# fmt: on
