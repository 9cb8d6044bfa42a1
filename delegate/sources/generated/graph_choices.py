"""All that generated graphs choose from.

A graph follows from its number and these lists, so any change to them gives old ids new graphs.
That is why they are spelt out, and do not grow with the operators' entries.
"""

_CLAMPS = "RELU RELU6 RELU_N1_TO_1"
_ACTIVATIONS = f"{_CLAMPS} {_CLAMPS} ELU GELU HARD_SWISH LEAKY_RELU LOGISTIC PRELU TANH"
_CONVOLUTIONS = "CONV_2D CONV_2D DEPTHWISE_CONV_2D"
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_PRODUCTS = "BATCH_MATMUL FULLY_CONNECTED"
_LAYERS = f"{_CONVOLUTIONS} {_POOLS} {_PRODUCTS} TRANSPOSE_CONV"
_ARITHMETIC = "ADD ADD MUL MUL SUB DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE"
_RESHAPES = "RESHAPE RESHAPE EXPAND_DIMS"
_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN"
_SPLITS = "SPLIT SPLIT_V UNPACK"
_SLICES = "SLICE STRIDED_SLICE"
# Arm NN takes none of these, and XNNPACK few.
_OFTEN_DECLINED = "BROADCAST_TO SCATTER_ND GELU"

# A name that is repeated is chosen more often.
OPERATORS = f"""
    {_ACTIVATIONS} {_LAYERS} {_LAYERS} {_LAYERS} {_ARITHMETIC} {_ARITHMETIC} {_RESHAPES}
    {_REDUCTIONS} {_SPLITS} {_SLICES}
    ABS ARG_MAX ARG_MIN BATCH_TO_SPACE_ND BROADCAST_TO CAST CEIL CONCATENATION CONCATENATION CONV_3D
    DEPTH_TO_SPACE DEQUANTIZE EQUAL EXP FLOOR FLOOR_DIV GATHER GATHER_ND GREATER GREATER_EQUAL
    L2_NORMALIZATION L2_POOL_2D LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX LSTM MIRROR_PAD NEG NOT_EQUAL PACK PAD PADV2 POW QUANTIZE
    RANK REDUCE_PROD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SCATTER_ND SHAPE SIN
    SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SQRT SQUEEZE TILE TRANSPOSE TRANSPOSE
    UNIDIRECTIONAL_SEQUENCE_LSTM
    """

# What delegates fuse or fold. Each node is one of the operators named, and reads the node before.
PATTERNS = (
    ("PAD PAD PADV2 MIRROR_PAD", _CONVOLUTIONS),
    ("PAD PAD PADV2 MIRROR_PAD", _POOLS),
    (_LAYERS, _ACTIVATIONS),
    (_LAYERS, "MUL ADD SUB"),
    (_LAYERS, "MUL", "ADD", _CLAMPS),
    (_ARITHMETIC, _ACTIVATIONS),
    (_ACTIVATIONS, _ACTIVATIONS),
    (_ARITHMETIC, _ARITHMETIC),
    ("TRANSPOSE", _ARITHMETIC, "TRANSPOSE"),
    (_RESHAPES, _ARITHMETIC, _RESHAPES),
    ("TRANSPOSE", "BATCH_MATMUL"),
    ("TRANSPOSE", "BATCH_MATMUL", f"{_ARITHMETIC} SOFTMAX SOFTMAX TRANSPOSE"),
    (f"TRANSPOSE {_RESHAPES}", _PRODUCTS, f"TRANSPOSE {_RESHAPES}"),
    (f"TRANSPOSE {_RESHAPES}", f"TRANSPOSE {_RESHAPES} {_REDUCTIONS}"),
    ("QUANTIZE", "DEQUANTIZE QUANTIZE"),
    ("DEQUANTIZE", "QUANTIZE"),
    ("QUANTIZE", f"{_LAYERS} {_ARITHMETIC}", "DEQUANTIZE"),
    ("DEQUANTIZE", f"{_LAYERS} {_ARITHMETIC}", "QUANTIZE"),
    ("SPLIT", "CONCATENATION"),
    (_SPLITS, "CONCATENATION"),
    (_SPLITS, _ACTIVATIONS, "CONCATENATION PACK"),
    ("CONCATENATION PACK", f"{_SPLITS} {_SLICES} CONCATENATION"),
    ("SPACE_TO_BATCH_ND", _CONVOLUTIONS, "BATCH_TO_SPACE_ND"),
    (f"{_LAYERS} {_ACTIVATIONS}", _OFTEN_DECLINED, _ARITHMETIC),
)

# What makes an operand of a constant.
ON_CONSTANTS = "DEQUANTIZE DEQUANTIZE DEQUANTIZE ADD MUL NEG RESHAPE TANH TRANSPOSE"

TYPES = "float32 float32 float32 float32 float32 float32 qint8 qint8 quint8 qint16"
RANKS = (4, 4, 4, 4, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 2, 2, 2, 2, 1, 5)
EXTENTS = (1, 2, 3, 4, 4, 5, 6, 8)
CHANNELS = (*EXTENTS, 16, 17)

# The values of the entries' axes that a node may take. Any other axis stays at its first value.
# Corners that single operators cover, such as empty tensors and NaN, would only hide the rest.
AXES = {
    "activation": "NONE NONE NONE NONE RELU RELU6 RELU_N1_TO_1 TANH TANH TANH TANH",
    "adjoint": "none none none none x y both",
    "alpha": "0.2 0.01 3 0.3",
    "approximate": "false true",
    "axes": "inner last first second penultimate last_two alternate",
    "axis": "last first second penultimate 0 1 2 3 -1",
    "beta": "1 0.25 0.75",
    "bias of FULLY_CONNECTED": "constant constant absent",
    "bias of TRANSPOSE_CONV": "constant absent absent",
    "block": "2 2x2 2x3 3",
    "box": "inner whole first_axis last_axis to_end",
    "broadcast": "none none none nnb nbn bbn bbb scalar vector vector second lower_second",
    "columns": "4 1 17",
    "constant": "none first second second last indices",
    "dilation": "1 1 1 2",
    "filters": "3 4 16",
    "form": "operand both scalar",
    "grid": "neither align_corners half_pixel_centers",
    "index": "inner whole negative open first_axis_only shrink_first shrink_last",
    "inputs": "2 2 3",
    "keep_dims": "false true",
    "keep_num_dims": "false true",
    "kernel": "3 3 1 2 1x3",
    "lookups": "3 1 2x3",
    "margins": "none before after mixed",
    "mode": "REFLECT SYMMETRIC",
    "multiples": "mixed ones inner",
    "multiplier": "1 1 2",
    "padding": "SAME VALID VALID",
    "paddings": "image image image image mixed none before after first_axis last_axis",
    "parts": "2 2 3 1 single inferred_first inferred_last",
    "permutation": """reversed identity swap_inner swap_outer first_to_last last_to_first
        channels_first channels_last""",
    "quantisation": "fitted distinct",
    "squeeze": "first last second unlisted",
    "stride": "1 1 2 2x1 -1",
    "target": "matrix flat same reversed higher inferred_first inferred_last",
    "to": "float32 int32 qint8 qint8 quint8 qint16 double half larger taller_narrower",
    "units": "3 5 8 17",
    "weights": "per_channel per_tensor",
}
