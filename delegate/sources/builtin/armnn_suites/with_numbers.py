"""The scenarios that keep Arm's own numbers, for TILE, ADD, SUB and GATHER_ND."""

import functools

from delegate.case import Case, Quantisation
from delegate.sources.builtin.shorthand import tensor as t


@functools.cache
def cases() -> dict[str, Case]:
    unit, coarse = Quantisation(1.0, 0), Quantisation(7.0, 3)
    rows = t((3, 1), [1, 0, 4], "int32")
    # fmt: off
    return {
        "Tile_Float32": Case(
            "TILE", [t((2, 3), range(6)), t((2,), [2, 2], "int32", constant=True)],
            [t((4, 6), [0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5] * 2)]),
        "ADD_FP32": Case("ADD", [
            t((2, 2, 2, 3), [0, 2, 1, 0.2, 1, 2, 1, 2, 1, 0.2, 1, 2,
                             0, 2, 1, 4.2, 1, 2, 0, 0, 1, 0.2, 1, 2]),
            t((2, 2, 2, 3), [1, 2, 1, 0, 1, 2, 1, 2, -2, 0.2, 1, 2,
                             0, 2, 1, 4.2, 0, -3, 0, 0, 1, 0.7, 1, 5])],
            [t((2, 2, 2, 3), [1, 4, 2, 0.2, 2, 4, 2, 4, -1, 0.4, 2, 4,
                              0, 4, 2, 8.4, 1, -1, 0, 0, 2, 0.9, 2, 7])]),
        "ADD_Broadcast": Case(
            "ADD", [t((1, 3, 2, 1), range(6)), t((1, 1, 2, 3), [0.5, 1.5, 2.5, 3.5, 4.5, 5.5])],
            [t((1, 3, 2, 3), [0.5, 1.5, 2.5, 4.5, 5.5, 6.5, 2.5, 3.5, 4.5,
                              6.5, 7.5, 8.5, 4.5, 5.5, 6.5, 8.5, 9.5, 10.5])]),
        "ADD_Constant_Input": Case(
            "ADD", [t((1, 3, 2, 1), range(6)), t((1,), [0.5], constant=True)],
            [t((1, 3, 2, 1), [0.5, 1.5, 2.5, 3.5, 4.5, 5.5])]),
        "ADD_Activation": Case(
            "ADD", [t((1, 2, 2, 1), [4, 0.8, 0.7, -0.8]), t((1, 2, 2, 1), [0.7, -1.2, 0.8, 0.5])],
            [t((1, 2, 2, 1), [4.7, 0, 1.5, 0])], {"fused_activation_function": "RELU"}),
        "ADD_UINT8": Case("ADD", [
            t((1, 2, 2, 3), [63, 35, 77, 70, 56, 112, 203, 28, 252, 168, 245, 91], "uint8", coarse),
            t((1, 2, 2, 3), [21, 7, 175, 231, 175, 210, 126, 161, 63, 21, 105, 126],
              "uint8", coarse)],
            [t((1, 2, 2, 3), [81, 39, 249, 255, 228, 255, 255, 186, 255, 186, 255, 214],
               "uint8", coarse)]),
        "SUB_FP32": Case(
            "SUB", [t((1, 1, 2, 2), [1, 3, 3, -7]), t((1, 1, 2, 2), [1, -1, 0, -2])],
            [t((1, 1, 2, 2), [0, 4, 3, -5])]),
        "SUB_Broadcast": Case(
            "SUB", [t((1, 1, 2, 2), [2, 3, 4, 5]), t((1, 1, 1, 1), [10])],
            [t((1, 1, 2, 2), [-8, -7, -6, -5])]),
        "SUB_UINT8": Case("SUB", [
            t((1, 1, 2, 2), [10, 12, 14, 16], "uint8", unit), t((1, 1, 1, 1), [2], "uint8", unit)],
            [t((1, 1, 2, 2), [8, 10, 12, 14], "uint8", unit)]),
        "GATHER_ND_Uint8": Case(
            "GATHER_ND", [t((5, 2), range(1, 11), "uint8", unit), rows],
            [t((3, 2), [3, 4, 1, 2, 9, 10], "uint8", unit)]),
        "GATHER_ND_Fp32": Case(
            "GATHER_ND", [t((5, 2), [1.1, 2.2, 3.3, 4.4, 5.5, 6.6, 7.7, 8.8, 9.9, 10.1]), rows],
            [t((3, 2), [3.3, 4.4, 1.1, 2.2, 9.9, 10.1])]),
    }
    # fmt: on
