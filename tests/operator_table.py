"""docs/contributing/operators.md, from the entries in `operators/`."""

from delegate.operators import registry
from delegate.sources.generated import sweep

_HEAD = """\
# Operators

`make generated` writes this page from the code. Types are those that the [sweep](sweep.md) uses;
`qint8` is quantised int8. Arm's float32 rule and the rules that hold for every operator are under
[Comparison](methods.md#comparison). An ONNX operator is mapped only where one TFLite node means
exactly the same, and is `unsupported` otherwise, with the reason.
[`model`](../reference/models.md) checks any builtin operator, in this table or not.

| Operator | Types | Other axes | Tolerance | From ONNX |
|---|---|---|---|---|
"""


def render():
    rows = []
    for entry in registry().values():
        types = sweep.Space(entry).values("type")
        axes = [axis.name for axis in entry.axes if axis.name != "type"]
        onnx = dict.fromkeys(mapping.operator for mapping in entry.onnx)
        cells = [
            entry.name,
            ", ".join(types),
            ", ".join(axes),
            entry.accuracy.reason,
            ", ".join(onnx),
        ]
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n")
    return _HEAD + "".join(rows)
