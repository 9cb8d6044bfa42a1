"""Where TFLite's own kernels fail the sweep. docs/reference/known-faults.md has each."""

import re
from typing import NamedTuple


class Fault(NamedTuple):
    operators: str
    verdicts: str
    # Patterns that each match a part of the id of every case that shows it.
    parts: str
    example: str
    runtimes: str = "litert tensorflow tflite-runtime"

    @property
    def example_id(self):
        return "/".join(filter(None, ["sweep", self.operators.split()[0], self.example]))

    def covers(self, runtime, case_id, verdict):
        _, operator, *parts = case_id.split("/")
        return (
            runtime in self.runtimes.split()
            and operator in self.operators.split()
            and verdict in self.verdicts.split()
            and all(any(re.fullmatch(p, part) for part in parts) for p in self.parts.split())
        )


NEW, OLD = "litert tensorflow", "tflite-runtime"
LSTMS = "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"
FAULTS = [
    Fault("ADD MUL", "crash", "constant=.* size=0", "broadcast=ban/constant=first/size=0"),
    Fault("PRELU", "crash", "broadcast=.* size=0", "broadcast=bbn/size=0"),
    Fault("SOFTMAX LOG_SOFTMAX", "crash", "size=0", "size=0"),
    Fault("QUANTIZE DEQUANTIZE", "crash", "channels=first size=0", "channels=first/size=0"),
    Fault("REVERSE_V2", "crash", "axes=.* size=0", "axes=first/size=0", NEW),
    Fault("SCATTER_ND", "crash", "size=0", "rank=1/size=0", OLD),
    Fault("REDUCE_PROD", "crash", "axes=none type=q.*", "axes=none/type=qint8", OLD),
    Fault("MEAN", "crash", "axes=all rank=6 type=q.*", "axes=all/rank=6/type=qint8", OLD),
    Fault("BATCH_MATMUL", "wrong", "rank=[45] weights=hybrid", "rank=4/weights=hybrid"),
    Fault(
        "BATCH_MATMUL",
        "wrong flaky",
        "adjoint=(x|both) broadcast=(second|both)",
        "adjoint=x/broadcast=second",
        OLD,
    ),
    Fault(LSTMS, "wrong", "activation=NONE", "activation=NONE"),
    Fault(
        LSTMS, "wrong", "clip=projection type=qint8", "clip=projection/projection=biased/type=qint8"
    ),
    Fault(
        LSTMS,
        "wrong",
        "peepholes=true projection=.* type=qint8",
        "invokes=2/peepholes=true/projection=biased/type=qint8",
    ),
    Fault("DEPTHWISE_CONV_2D", "crash", "bias=absent", "bias=absent"),
    Fault("DEPTHWISE_CONV_2D", "wrong", "type=qint16 weights=int4", "type=qint16/weights=int4"),
    Fault(
        "CONV_2D",
        "wrong",
        "invokes=2 weights=hybrid_per_channel weights_from=runtime",
        "invokes=2/weights=hybrid_per_channel/weights_from=runtime",
    ),
    Fault("CONV_2D", "wrong", "type=qint16 weights=int4", "type=qint16/weights=int4", OLD),
    Fault("RESIZE_BILINEAR", "wrong", "type=qint16", "type=qint16"),
    Fault(
        "RESIZE_BILINEAR",
        "wrong",
        "image=14x9|layer=.* type=qint8",
        "layer=segmentation/type=qint8",
    ),
    Fault("DIV", "wrong", "type=q.*", "size=67/type=quint8"),
    Fault("EQUAL NOT_EQUAL", "wrong", "type=qint16", "type=qint16", NEW),
    Fault("NOT_EQUAL", "wrong", "type=int16", "type=int16", NEW),
    Fault(
        "LESS LESS_EQUAL GREATER GREATER_EQUAL",
        "wrong",
        "quantisation=distinct type=qint16",
        "quantisation=distinct/type=qint16",
    ),
    Fault("MUL", "wrong", "quantisation=unit", "quantisation=unit/type=qint16/values=limits"),
    Fault("PADV2", "wrong", "values=special", "rank=1/values=special"),
    Fault("PRELU", "wrong", "slope_bits=16", "slope_bits=16/type=qint16", NEW),
    Fault("QUANTIZE", "wrong", "values=(large|special)", "values=special"),
    Fault(
        "REDUCE_PROD",
        "wrong",
        r"type=qint16 size=(8|\d\d)|quantisation=narrow|values=limits",
        "size=8/type=qint16",
    ),
    Fault(
        "REDUCE_PROD",
        "wrong",
        "type=qint8 quantisation=.*|values=limits",
        "axes=inner/quantisation=narrow/type=qint8",
    ),
    Fault("REDUCE_PROD", "wrong", "size=1|axes=none type=q.*", "size=1/type=qint16", NEW),
    Fault("REVERSE_V2", "wrong", "axes=(all|descending|inner)", "axes=all", OLD),
    Fault("STRIDED_SLICE", "wrong", "index=ellipsis rank=1", "index=ellipsis/rank=1/size=4"),
    Fault(
        "SUM", "wrong", "quantisation=(same|unit) type=qint16", "quantisation=same/type=qint16", OLD
    ),
    # These depend on memory that was never set, so a case's outcome may differ between processes.
    # No example can be right by luck.
    Fault("DEPTHWISE_CONV_2D", "wrong flaky", "weights=hybrid", "weights=hybrid"),
    Fault("CONV_3D", "wrong flaky", "dilation=.*", "dilation=2/image=1x1x1", OLD),
    Fault("SUM REDUCE_PROD", "wrong flaky", "size=0 type=q.*", "size=0/type=qint8"),
    Fault("REDUCE_PROD", "wrong flaky", "size=1|axes=none type=q.*", "size=1/type=qint8", OLD),
    Fault("TRANSPOSE", "wrong crash timeout flaky", "rank=0", "rank=0", NEW),
]


def is_listed(runtime, case_id, verdict):
    return any(fault.covers(runtime, case_id, verdict) for fault in FAULTS)
