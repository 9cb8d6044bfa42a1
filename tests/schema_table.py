"""delegate/graph/schema.json: what LiteRT's generated bindings say of TFLite's schema."""

import json

_FORMATS = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}


class _Recorder:
    """Stands in for a flatbuffers builder, to learn what a generated function asks of it."""

    def __getattr__(self, method):
        return lambda *arguments: setattr(self, "call", (method, *arguments))


def _slots(module, table):
    recorder, slots = _Recorder(), {}
    for name, add in vars(module).items():
        if name.startswith(f"{table}Add"):
            field, element_size = name.removeprefix(f"{table}Add"), 0
            if start := getattr(module, f"{table}Start{field}Vector", None):
                start(recorder, 0)
                element_size = recorder.call[1]
            add(recorder, 0)
            method, number, _, default = recorder.call
            kind = method.removeprefix("Prepend").removesuffix("Slot")
            slots[field] = [number, _FORMATS.get(kind, ""), default, element_size]
    return slots


def entries(module):
    """An enum's members, or the fields of `flat.Slot` for each field of a table."""
    found = {}
    for name, value in vars(module).items():
        if isinstance(value, type) and hasattr(value, "Init"):
            found[name] = _slots(module, name)
        elif isinstance(value, type) and not hasattr(value, "Pack"):
            found[name] = {k: v for k, v in vars(value).items() if not k.startswith("_")}
    return found


def render():
    from ai_edge_litert import schema_py_generated

    found = sorted(entries(schema_py_generated).items())
    return "{\n" + ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in found) + "\n}\n"
