"""Arm's suites for the operators that only move data."""

from typing import Any

from delegate.sources.builtin.armnn_suites.scenario import (
    F16,
    F32,
    I8,
    I16,
    I32,
    U8,
    Operand,
    Single,
    Suites,
    WithNumbers,
    ints,
    node,
)

_NO_MARGINS, _MARGINS = ints((0, 0), (0, 0)), ints((0, 1), (2, 1), (2, 2))
_MARGINS_4D = ints((1, 1), (2, 1), (3, 1), (1, 1))
# Arm's scale for these is -2, which no valid model has.
_PADDED_I8, _PADDED_U8 = I8.scaled(2.0, 3), U8.scaled(2.0, 3)
_FILLER = F32(1).within(6, 9).const
_INDICES = I32(3).within(0, 7)


def _reshapes(name: str, kind: Operand, *shape: int) -> dict[str, Single]:
    """The new shape as an option, and as an operand."""
    return {
        f"Reshape_{name}": node("RESHAPE", kind(1, 3, 4, 1), new_shape=shape),
        f"Reshape_{name}_ShapeTensor": node("RESHAPE", kind(1, 3, 4, 1), ints(*shape)),
    }


def _pack(count: int, operand: Operand, axis: int) -> Single:
    return node("PACK", *[operand] * count, values_count=count, axis=axis)


def _mirror_pad(operand: Operand, mode: str, *margins: int) -> Single:
    return node("MIRROR_PAD", operand, ints(*zip(margins, margins, strict=True)), mode=mode)


def _strided(
    begin: tuple[int, ...], end: tuple[int, ...], strides: tuple[int, ...], **masks: Any
) -> Single:
    return node("STRIDED_SLICE", F32(3, 2, 3, 1), ints(*begin), ints(*end), ints(*strides), **masks)


def _fill(kind: Operand, *shape: int) -> Single:
    return node("FILL", ints(*shape), kind.within(2, 9).const, to=kind)


# fmt: off
SUITES: Suites = {
    "TileTests_{}Tests": {"Tile_Float32": WithNumbers("TILE")},
    "Reshape_{}Tests": {
        **_reshapes("Simple", F32, 1, 3, 2, 2),
        **_reshapes("ReduceDimension", F32, 1, 4, 3),
        **_reshapes("Flatten", F32, -1, 2),
        **_reshapes("FlattenAll", F32, -1),
        **_reshapes("Int8", I8.scaled(2.5, 1), -1, 2),
        **_reshapes("Uint8", U8.scaled(2.5, 1), -1, 2),
        **_reshapes("Int16", I16.scaled(2.5), -1, 2),
        **_reshapes("Float16", F16, 1, 3, 2, 2),
    },
    "ExpandDims_{}Tests": {
        "ExpandDims_Simple": node("EXPAND_DIMS", F32(2, 2, 1), ints(0)),
        "ExpandDims_With_Negative_Axis": node("EXPAND_DIMS", F32(1, 2, 2), ints(-1)),
    },
    "Squeeze_{}Tests": {
        "Squeeze_Simple": node("SQUEEZE", F32(1, 2, 2, 1), squeeze_dims=()),
        "Squeeze_With_Dims": node("SQUEEZE", F32(1, 2, 2, 1), squeeze_dims=(-1,)),
    },
    "SHAPE_{}Tests": {"SHAPE_Simple": node("SHAPE", I32(1, 3, 2, 3), out_type="INT32")},
    "Fill_{}Tests": {
        "Fill2d": _fill(F32, 2, 2),
        "Fill3d": _fill(F32, 3, 3, 3),
        "Fill4d": _fill(F32, 2, 2, 4, 4),
        "FillInt32": _fill(I32, 2, 2),
    },
    "Transpose_{}Tests": {"Transpose_Float32": node("TRANSPOSE", F32(4, 2, 3), ints(2, 0, 1))},
    "ReverseV2Tests_{}Tests": {
        "ReverseV2_Float32": node("REVERSE_V2", F32(3, 3, 3), ints(2)),
        "ReverseV2_NegativeAxis_Float32": node("REVERSE_V2", F32(3, 3, 3), ints(-2)),
    },
    "GATHER_{}Tests": {
        "GATHER_Uint8": node("GATHER", U8(8), _INDICES),
        "GATHER_Fp32": node("GATHER", F32(8), _INDICES),
    },
    "Slice_{}Tests": {
        "Slice_Simple": node("SLICE", F32(3, 2, 3), ints(1, 0, 0), ints(2, 1, 3)),
        "Slice_Size": node("SLICE", F32(3, 2, 3), ints(1, 0, 0), ints(2, 1, -1)),
    },
    "StridedSlice_{}Tests": {
        "StridedSlice_4D": _strided((1, 0, 0, 0), (2, 2, 3, 1), (1, 1, 1, 1)),
        "StridedSlice_4D_Reverse": _strided((1, -1, 0, 0), (2, -3, 3, 1), (1, -1, 1, 1)),
        "StridedSlice_SimpleStride": _strided((0, 0, 0, 0), (3, 2, 3, 1), (2, 2, 2, 1)),
        "StridedSlice_SimpleRange": _strided(*[(1, 1, 1, 1)] * 3, begin_mask=-1, end_mask=-1),
    },
    "Concatenation_{}Tests": {
        "Concatenation_Uint8": node("CONCATENATION", U8(2, 2), U8(2, 2)),
        "Concatenation_Int16": node("CONCATENATION", I16(2, 2), I16(2, 2)),
        "Concatenation_Float32": node("CONCATENATION", F32(2, 2), F32(2, 2)),
        "Concatenation_Three_Inputs": node("CONCATENATION", U8(2, 2), U8(2, 2), U8(2, 2)),
        "Concatenation_Axis": node("CONCATENATION", U8(1, 2, 2), U8(1, 2, 2), axis=2),
    },
    "Pack_{}Tests": {
        **{f"Pack_Fp32_Axis{axis}": _pack(2, F32(3, 2, 3), axis) for axis in range(4)},
        "Pack_Fp32_Inputs3": _pack(3, F32(3, 3), axis=1),
        "Pack_Uint8_Axis0": _pack(2, U8(3, 2, 3), axis=0),
        "Pack_Uint8_Inputs3": _pack(3, U8(3, 3), axis=1),
        "Pack_Int8_Axis0": _pack(2, I8(3, 2, 3), axis=0),
        "Pack_Int8_Inputs3": _pack(3, I8(3, 3), axis=1),
    },
    "Unpack_{}Tests": {
        "Unpack_Fp32_Axis0_Num4": node("UNPACK", F32(4, 1, 6), axis=0, num=4),
        "Unpack_Fp32_Axis2_Num6": node("UNPACK", F32(4, 1, 6), axis=2, num=6),
        "Unpack_Uint8_Axis0_Num4": node("UNPACK", U8(4, 1, 6), axis=0, num=4),
        "Unpack_Uint8_Axis2_Num6": node("UNPACK", U8(4, 1, 6), axis=2, num=6),
    },
    "SPLIT_{}Tests": {
        "SPLIT_Uint8": node("SPLIT", ints(3), U8(2, 2, 2, 2), to=U8, num_splits=2),
        "SPLIT_Fp32": node("SPLIT", ints(1), F32(2, 2, 2, 2), to=F32, num_splits=2),
    },
    "SPLIT_V_{}Tests": {
        "SPLIT_V_Uint8": node("SPLIT_V", U8(2, 4, 2, 2), ints(3, 1), ints(1), num_splits=2),
        "SPLIT_V_Fp32": node("SPLIT_V", F32(2, 4, 2, 2), ints(3, 1), ints(1), num_splits=2),
    },
    "Pad_{}Tests": {
        "Pad2d": node("PAD", F32(2, 2, 2), _MARGINS),
        "Pad3d": node("PAD", F32(2, 2, 2), _MARGINS),
        "Pad4d": node("PAD", F32(2, 2, 3, 2), _MARGINS_4D),
        "Pad_Int8": node("PAD", _PADDED_I8(2, 2, 2), _MARGINS),
        "Pad_Uint8": node("PAD", _PADDED_U8(2, 2, 2), _MARGINS),
        "PadV22d": node("PADV2", F32(2, 2, 2), _MARGINS, _FILLER.within(-9, -6)),
        "PadV23d": node("PADV2", F32(2, 2, 2), _MARGINS, _FILLER),
        "PadV24d": node("PADV2", F32(2, 2, 3, 2), _MARGINS_4D, _FILLER.within(-9, -6)),
        "PadV2_Int8": node(
            "PADV2", _PADDED_I8(2, 2, 2), _MARGINS, _PADDED_I8(1).within(-128, -1).const),
        "PadV2_Uint8": node(
            "PADV2", _PADDED_U8(2, 2, 2), _MARGINS, _PADDED_U8(1).within(128, 255).const),
    },
    "MirrorPad_{}Tests": {
        "MirrorPadSymmetric2d": _mirror_pad(F32(3, 3), "SYMMETRIC", 2, 2),
        "MirrorPadReflect2d": _mirror_pad(F32(3, 3), "REFLECT", 2, 2),
        "MirrorPadSymmetric3d": _mirror_pad(F32(2, 2, 2), "SYMMETRIC", 1, 1, 1),
        "MirrorPadReflect3d": _mirror_pad(F32(2, 2, 2), "REFLECT", 1, 1, 1),
        "MirrorPadSymmetricUint8": _mirror_pad(U8(3, 3).scaled(1.0, 1), "SYMMETRIC", 1, 2),
        # Arm's reflects, whatever its name says.
        "MirrorPadSymmetricInt8": _mirror_pad(I8(3, 3).scaled(1.0, 1), "REFLECT", 2, 1),
    },
    "BatchToSpaceND_{}Tests": {
        "BatchToSpaceND_Fp32": node("BATCH_TO_SPACE_ND", F32(4, 1, 1, 1), ints(2, 2), _NO_MARGINS),
        "BatchToSpaceND_Fp32_BatchOne": node(
            "BATCH_TO_SPACE_ND", F32(1, 2, 2, 1), ints(1, 1), _NO_MARGINS),
        "BatchToSpaceND_Uint8": node("BATCH_TO_SPACE_ND", U8(4, 1, 1, 3), ints(2, 2), _NO_MARGINS),
    },
    "SpaceToBatchND_{}Tests": {
        "SpaceToBatchND_Fp32": node("SPACE_TO_BATCH_ND", F32(1, 2, 2, 1), ints(2, 2), _NO_MARGINS),
        "SpaceToBatchND_Fp32_Padding": node(
            "SPACE_TO_BATCH_ND", F32(2, 2, 4, 1), ints(2, 2), ints((0, 0), (2, 0))),
        "SpaceToBatchND_Uint8": node("SPACE_TO_BATCH_ND", U8(1, 2, 2, 3), ints(2, 2), _NO_MARGINS),
    },
    "DepthToSpace_{}Tests": {
        "DepthToSpaceFp32Test": node("DEPTH_TO_SPACE", F32(1, 2, 2, 4), block_size=2),
        "DepthToSpaceUint8Test": node("DEPTH_TO_SPACE", U8(2, 1, 1, 4), block_size=2),
    },
    "SpaceToDepth_{}Tests": {
        "SpaceToDepthFp32Test": node("SPACE_TO_DEPTH", F32(1, 2, 2, 2), block_size=2),
        "SpaceToDepthUint8Test": node("SPACE_TO_DEPTH", U8(1, 2, 2, 1), block_size=2),
    },
}
# fmt: on
