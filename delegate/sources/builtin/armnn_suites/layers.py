"""Arm's suites for convolutions, matrix products, pools, resizes, normalisations and LSTMs."""

from typing import Any

from delegate.operators.shared import lstm
from delegate.sources.builtin.armnn_suites.scenario import (
    F32,
    I8,
    I16,
    I32,
    U8,
    Custom,
    Operand,
    Several,
    Single,
    Suites,
    ints,
    node,
)

# With a scale of 1, larger values would saturate a sum of products.
_SMALL_I8, _SMALL_U8 = I8.within(-6, 7), U8.within(1, 9)
_BIAS, _FLOAT_BIAS = I32.scaled(1.0).within(10, 30), F32.within(1, 3)
_FILTER_SCALES = (1.858268, 2.0, 1.992126, 1.905512)
_DEPTHWISE_SCALES = tuple(0.1 + 0.025 * channel for channel in range(16))
_MAX, _AVERAGE, _L2 = "MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"
# One window has only negative values, for RELU to act on, and some have a positive mean.
_AROUND_ZERO = (-9, -5, 18, 14, -6, -3, 2, 9, 5, -4, -8, -2)
# With a stride of 2, every other value is seen: one below RELU6's range, two in it, one above.
_AROUND_SIX = (-3, 1, 2, 1, 1, 1, 1, 1, 9, 1, 3, 1)


def _convolve(
    operator: str, padding: str, stride: int, source: Operand, *weights: Operand, **more: Any
) -> Single:
    sides = "dhw" if operator == "CONV_3D" else "hw"
    options = {"padding": padding, **{f"stride_{side}": stride for side in sides}, **more}
    return node(operator, source, *(operand.const for operand in weights), **options)


def _transposed(kind: Operand) -> Single:
    operands = ints(1, 3, 3, 1), kind(1, 2, 2, 1).const, kind(1, 2, 2, 1)
    return node("TRANSPOSE_CONV", *operands, to=kind, padding="VALID", stride_h=1, stride_w=1)


def _fully_connected(prefix: str, *, constant: bool) -> dict[str, Single]:
    def layer(source: Operand, weights: Operand, bias: Operand, **more: Any) -> Single:
        others = (operand._replace(constant=constant) for operand in (weights(1, 4), bias(1)))
        return node("FULLY_CONNECTED", source, *others, **more)

    return {
        f"{prefix}_FP32": layer(F32(1, 4, 1, 1), F32, _FLOAT_BIAS),
        f"{prefix}_Int8": layer(_SMALL_I8(1, 4, 2, 1), _SMALL_I8, _BIAS, to=I8.scaled(2.0)),
        # As in Arm's, the only sum is negative.
        f"{prefix}_Activation": layer(
            F32(1, 4, 1, 1).within(1, 5),
            F32.within(-5, -1),
            _FLOAT_BIAS,
            fused_activation_function="RELU",
        ),
    }


def _products(kind: Operand) -> Several:
    alike = [(shape, shape) for shape in ((2, 2), (1, 2, 2), (1, 1, 2, 2), (2, 2, 2), (1, 1))]
    shapes = [*alike, ((2, 2, 2), (2, 2)), ((2, 5, 3), (2, 3, 4))]
    nodes = [node("BATCH_MATMUL", kind(*left), kind(*right)) for left, right in shapes]
    adjoint = node("BATCH_MATMUL", kind(3, 3), kind(3, 3), adj_x=True)
    return Several("BATCH_MATMUL", [*nodes, adjoint])


def _pool(operator: str, kind: Operand, form: str) -> Single:
    padding, stride, size, activation = {
        "PaddingValid": ("VALID", 2, 2, "NONE"),
        "PaddingSame": ("SAME", 2, 2, "NONE"),
        "Relu": ("VALID", 1, 2, "RELU"),
        "Relu6": ("SAME", 2, 1, "RELU6"),
    }[form]
    if kind.type != "uint8":
        kind = kind.holding(*{"RELU": _AROUND_ZERO, "RELU6": _AROUND_SIX}.get(activation, ()))
    window = {"stride_h": stride, "stride_w": stride, "filter_height": size, "filter_width": size}
    options = {"padding": padding, "fused_activation_function": activation, **window}
    return Single(operator, [kind(1, 3, 4, 1)], kind, options)


def _pools(prefix: str, operator: str, kind: Operand, *forms: str) -> dict[str, Single]:
    return {f"{prefix}_{form}": _pool(operator, kind, form) for form in forms}


def _lstm(source: Operand, units: int, outputs: int, features: str = "", **more: Any) -> Single:
    """`features` has any of the words cifg, peepholes, projection, norm and int8."""
    *outer, size = source.shape
    batch = outer[1 if more.get("time_major") else 0]
    weights = I8.scaled(0.1).within(-6, 7) if "int8" in features else F32.within(-0.5, 0.5)
    bias, state = F32.within(-0.5, 1), F32.holding(0)._replace(variable=True)
    inputs = dict.fromkeys(lstm.INPUT_WEIGHTS, weights(units, size))
    inputs |= dict.fromkeys(lstm.RECURRENT_WEIGHTS, weights(units, outputs))
    inputs |= dict.fromkeys(lstm.BIASES, bias(units))
    if "peepholes" in features:
        inputs |= dict.fromkeys(lstm.PEEPHOLES.values(), weights(units))
    if "projection" in features:
        inputs |= {lstm.PROJECTION: weights(outputs, units), lstm.PROJECTION_BIAS: bias(outputs)}
    if "norm" in features:
        inputs |= dict.fromkeys(lstm.NORMS, F32(units).within(0.1, 0.8))
    omitted = lstm.INPUT_GATE if "cifg" in features else ()
    inputs = {n: operand.const for n, operand in inputs.items() if n not in omitted}
    inputs[0] = source.within(-1, 1.5)
    inputs |= {lstm.OUTPUT_STATE: state(batch, outputs), lstm.CELL_STATE: state(batch, units)}
    operator = "LSTM" if len(outer) == 1 else "UNIDIRECTIONAL_SEQUENCE_LSTM"
    return node(operator, *map(inputs.get, range(24)), fused_activation_function="TANH", **more)


def _sequence(source: Operand, units: int, outputs: int, features: str = "", **more: Any) -> Single:
    return _lstm(source, units, outputs, features, cell_clip=10.0, **more)


_SEQUENCE = "UnidirectionalSequenceLstm"
# fmt: off
SUITES: Suites = {
    "Convolution2dTest_{}Tests": {
        "Conv2DWithBiases_Fp32": _convolve(
            "CONV_2D", "SAME", 2, F32(1, 5, 5, 1), F32(1, 3, 3, 1), _FLOAT_BIAS(1)),
        "Conv2DWithBiases_Int8": _convolve(
            "CONV_2D", "SAME", 1, _SMALL_I8(1, 2, 2, 1), _SMALL_I8(1, 2, 2, 1), _BIAS(1),
            to=I8.scaled(2.0)),
        "Conv2DPerChannel_Int8": _convolve(
            "CONV_2D", "SAME", 1, I8(1, 4, 4, 2).scaled(0.388235, 1),
            I8(4, 2, 2, 2).scaled(_FILTER_SCALES).within(-127, 127),
            I32(4).scaled(tuple(0.388235 * scale for scale in _FILTER_SCALES)).within(-9000, 9000),
            to=I8.scaled(401.960785, 3)),
    },
    "DepthwiseConv2d_{}_Tests": {
        "DepthwiseConv2d_Valid_Relu_Fp32": _convolve(
            "DEPTHWISE_CONV_2D", "VALID", 1, F32(1, 3, 2, 2), F32(1, 2, 2, 4), _FLOAT_BIAS(4),
            depth_multiplier=2, fused_activation_function="RELU"),
        "DepthwiseConv2d_Same_Uint8": _convolve(
            "DEPTHWISE_CONV_2D", "SAME", 1, _SMALL_U8(1, 3, 3, 1), _SMALL_U8(1, 3, 3, 1), _BIAS(1),
            depth_multiplier=1, to=U8.scaled(2.0)),
        "DepthwiseConv2d_Same_Int8_PerChannelQuantization": _convolve(
            "DEPTHWISE_CONV_2D", "SAME", 1, _SMALL_I8(1, 4, 4, 4),
            I8(1, 2, 2, 16).scaled(_DEPTHWISE_SCALES, axis=3).within(-20, 20),
            _BIAS(16).scaled(_DEPTHWISE_SCALES), depth_multiplier=4),
    },
    "Convolution3dTest_{}Tests": {
        "Conv3DWithBiasesSimpleWithPadding_Fp32": _convolve(
            "CONV_3D", "SAME", 1, F32(1, 2, 2, 2, 1), F32(2, 2, 2, 1, 1), _FLOAT_BIAS(1)),
        "Conv3DWithBiasesStrides_Fp32": _convolve(
            "CONV_3D", "VALID", 2, F32(1, 3, 10, 10, 1), F32(3, 5, 5, 1, 1), _FLOAT_BIAS(1)),
        "Conv3DWithBiasesDilation_Fp32": _convolve(
            "CONV_3D", "VALID", 1, F32(1, 5, 5, 5, 2), F32(2, 2, 2, 2, 2), _FLOAT_BIAS(2),
            dilation_d_factor=3, dilation_h_factor=3, dilation_w_factor=3),
        "Conv3DFp32Small_Fp32": _convolve(
            "CONV_3D", "VALID", 2, F32(1, 3, 10, 10, 1), F32(3, 3, 3, 1, 1).within(-0.15, 0.15),
            _FLOAT_BIAS(1)),
    },
    "TransposeConv_{}_Test": {
        "TransposeConv_Fp32": _transposed(F32),
        "TransposeConv_Int8": _transposed(_SMALL_I8),
    },
    "FullyConnected_{}Tests": {
        **_fully_connected("FullyConnected", constant=True),
        **_fully_connected("FullyConnected_Weights_As_Inputs", constant=False),
    },
    "BATCH_MATMUL_{}Tests": {
        "BATCH_MATMUL_Fp32": _products(F32),
        "BATCH_MATMUL_Int8": _products(_SMALL_I8),
    },
    "Pooling2d_{}Tests": {
        **_pools("MaxPooling2d_FP32", _MAX, F32, "PaddingValid", "PaddingSame", "Relu", "Relu6"),
        **_pools("MaxPooling2d_Int8", _MAX, I8.scaled(2.5, 1), "PaddingValid", "PaddingSame"),
        **_pools("MaxPooling2d_Int8", _MAX, I8.scaled(2.0, 1), "Relu", "Relu6"),
        **_pools("MaxPooling2d_Uint8", _MAX, U8.scaled(2.5, 1), "PaddingSame"),
        **_pools("MaxPooling2d_Uint8", _MAX, U8.scaled(2.0, 1), "Relu"),
        **_pools("MaxPooling2d_Int16", _MAX, I16.scaled(2.5), "PaddingSame"),
        **_pools("MaxPooling2d_Int16", _MAX, I16.scaled(2.0), "Relu"),
        **_pools("AveragePooling2d_FP32", _AVERAGE, F32,
                 "PaddingValid", "PaddingSame", "Relu", "Relu6"),
        **_pools("AveragePooling2d_Int8", _AVERAGE, I8.scaled(2.5, 1),
                 "PaddingValid", "PaddingSame", "Relu", "Relu6"),
        **_pools("AveragePooling2d_Uint8", _AVERAGE, U8.scaled(2.5, 1), "PaddingSame"),
        **_pools("AveragePooling2d_Uint8", _AVERAGE, U8.scaled(2.0, 1), "Relu"),
        **_pools("AveragePooling2d_Int16", _AVERAGE, I16.scaled(2.5), "PaddingSame", "Relu"),
        **_pools("L2Pooling2d_FP32", _L2, F32, "PaddingValid", "PaddingSame", "Relu", "Relu6"),
    },
    "Pooling3d_{}Tests": {
        "MaxPooling3d_FP32": Custom("MaxPool3D"),
        **{
            f"{kind}Pooling3d_FP32_{form}": Custom(f"{kind}Pool3D")
            for kind in ("Max", "Average") for form in ("PaddingValid", "PaddingSame", "H1")
        },
    },
    "ResizeTests_{}Tests": {
        "Resize_Biliniar_Float32": node("RESIZE_BILINEAR", F32(1, 3, 3, 1), ints(5, 5)),
        "Resize_NearestNeighbour_Float32": node(
            "RESIZE_NEAREST_NEIGHBOR", F32(1, 2, 2, 1), ints(1, 1)),
    },
    "L2Normalization_{}Tests": {
        "L2NormalizationFp32Test": node("L2_NORMALIZATION", F32(1, 1, 1, 10)),
    },
    "LocalResponseNormalization_{}Tests": {
        "LocalResponseNormalizationTest": node(
            "LOCAL_RESPONSE_NORMALIZATION", F32(2, 2, 2, 1),
            radius=3, bias=1.0, alpha=1.0, beta=1.0),
    },
    "LstmTest_{}Tests": {"LstmTest": _lstm(F32(2, 2), 4, 4)},
    "UnidirectionalSequenceLstmTest_{}Tests": {
        f"{_SEQUENCE}Test": _sequence(F32(3, 2, 3), 4, 4),
        f"{_SEQUENCE}TimeMajorTest": _sequence(F32(2, 3, 3), 4, 4, time_major=True),
        f"{_SEQUENCE}NoCifgWithPeepholeWithProjectionTest": _sequence(
            F32(2, 3, 4), 6, 5, "peepholes projection"),
        f"{_SEQUENCE}WithCifgWithPeepholeNoProjectionTest": _sequence(
            F32(3, 2, 3), 4, 4, "cifg peepholes"),
        f"{_SEQUENCE}NoCifgWithPeepholeWithProjectionWithLayerNormTest": _sequence(
            F32(3, 2, 3), 5, 4, "peepholes projection norm"),
        f"{_SEQUENCE}Int8Test": _sequence(F32(3, 2, 3), 4, 4, "int8"),
        f"{_SEQUENCE}TimeInt8TimeMajorTest": _sequence(F32(2, 3, 3), 4, 4, "int8", time_major=True),
        f"{_SEQUENCE}Int8NoCifgWithPeepholeWithProjectionTest": _sequence(
            F32(3, 2, 3), 4, 4, "int8 peepholes projection"),
        f"{_SEQUENCE}Int8WithCifgWithPeepholeNoProjectionTest": _sequence(
            F32(3, 2, 3), 4, 4, "int8 cifg peepholes"),
        f"{_SEQUENCE}Int8NoCifgWithPeepholeWithProjectionWithLayerNormTest": _sequence(
            F32(3, 2, 3), 5, 4, "int8 peepholes projection norm"),
    },
}
# fmt: on
