"""Shows the fault that ISSUE.md describes, with only NumPy and a TFLite runtime.

Usage: python reproduce.py [DELEGATE_LIBRARY]
       python reproduce.py --control           only plain TFLite, with no delegate
Exit status: 0  the delegate ran the model, and its answer is right
             1  its answer is wrong, it raised, or it declined the model
             3  the delegate's library or a runtime does not load, so nothing was shown
             4  plain TFLite fails here too, so the delegate may not be to blame
A crash ends the script with its signal.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

RIGHT, FAULT, NOT_LOADED, CONTROL_FAILS = 0, 1, 3, 4
here = Path(__file__).parent
fault = json.loads((here / "fault.json").read_text())


def not_loaded(what: str, why: object) -> NoReturn:
    print(f"NOT LOADED: {what}: {why}", file=sys.stderr)
    sys.exit(NOT_LOADED)


def import_runtime() -> Any:
    """The one that showed the fault, if it is here."""
    names = ["ai_edge_litert", "tflite_runtime", "tensorflow.lite.python"]
    names.sort(key=lambda name: fault["runtime"].replace("-", "_") not in name)
    try:
        for name in names:
            if importlib.util.find_spec(name.split(".")[0]):
                return importlib.import_module(f"{name}.interpreter")
    except ImportError as error:
        not_loaded("the TFLite runtime", error)
    return not_loaded("a TFLite runtime", "install ai-edge-litert")


def load_delegate(tflite: Any, library: str) -> Any:
    try:
        ctypes.CDLL(library).tflite_plugin_create_delegate  # noqa: B018
        return tflite.load_delegate(library, fault["options"])
    except (OSError, AttributeError, ValueError) as error:
        return not_loaded(library, f"{error}\nGive its path: python reproduce.py DELEGATE_LIBRARY")


def differing(actual: Any, expected: Any, tolerance_file: Path) -> list[int]:
    """The flat positions of the wrong elements."""
    if not tolerance_file.exists():
        a, b = (x.ravel().view(np.uint8).reshape(-1, x.itemsize) for x in (actual, expected))
        return list(np.flatnonzero((a != b).any(axis=1)))
    # Infinity may come back as the largest float.
    a, b = (np.nan_to_num(x, nan=np.nan).ravel().tolist() for x in (actual, expected))
    return [
        place
        for place, (x, y, most) in enumerate(zip(a, b, np.load(tolerance_file).ravel()))  # noqa: B905
        if not (abs(x - y) <= most or most == np.inf or (x != x and y != y))
    ]


def complaint(actual: Any, expected: Any, tolerance_file: Path) -> str:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if not (wrong := differing(actual, expected, tolerance_file)):
        return ""
    first = [int(n) for n in np.unravel_index(wrong[0], expected.shape or (1,))]
    wanted, got = (" ".join(map(str, x.ravel()[wrong[0] :][:6])) for x in (expected, actual))
    return (
        f"differs in {len(wrong)} of {expected.size} elements, from {first} on\n"
        f"    expected {wanted}\n    actual   {got}"
    )


def is_right(interpreter: Any, prefix: str, name: str, may_fill: bool) -> bool:
    """Runs one invoke."""
    outputs = [tensor["index"] for tensor in interpreter.get_output_details()]
    wanted = [np.load(here / f"{prefix}expected_{n}.npy") for n in range(len(outputs))]
    for index, expected in zip(outputs, wanted) if may_fill else ():  # noqa: B905
        # So that what a kernel leaves unwritten cannot be right by luck.
        far = ~expected if expected.dtype == bool else np.where(abs(expected * 1.0) > 50, 0, 100)
        with contextlib.suppress(ValueError):  # A dynamic output has no memory yet.
            interpreter.set_tensor(index, np.asarray(far, expected.dtype))
    for number, tensor in enumerate(interpreter.get_input_details()):
        file = here / f"{prefix}input_{number}.npy"
        if file.exists() and np.load(file).size:
            interpreter.set_tensor(tensor["index"], np.load(file))
    interpreter.invoke()
    right = True
    for number, (index, expected) in enumerate(zip(outputs, wanted)):  # noqa: B905
        found = next(t for t in interpreter.get_output_details() if t["index"] == index)
        is_empty = not found["shape"].all()  # get_tensor() refuses some empty tensors.
        actual = (
            np.empty(found["shape"], found["dtype"]) if is_empty else interpreter.get_tensor(index)
        )
        wrong = complaint(actual, expected, here / f"{prefix}tolerance_{number}.npy")
        print(f"  {name}: output {number} {wrong or 'is right'}", flush=True)
        right &= not wrong
    return right


def compiled() -> Path:
    output = here / "model_vela.tflite"
    words = fault["compile"]
    for name, path in (("input", here / "model.tflite"), ("output", output), ("folder", here)):
        words = [word.replace(f"{{{name}}}", str(path)) for word in words]
    try:
        if status := subprocess.run(words).returncode:
            raise RuntimeError(f"the compiler ended with {status}")
    except OSError as error:
        not_loaded("the compiler", error)
    return output


def load(tflite: Any, backend: str, delegates: list[Any]) -> Any:
    # An application gets XNNPACK for whatever its delegate declines.
    with_xnnpack = backend == "XNNPACK" or (fault["as_shipped"] and backend != "builtin")
    resolver = "BUILTIN" if with_xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    is_special = backend != "builtin" and fault["interpreter"]
    model = compiled() if backend != "builtin" and fault["compile"] else here / "model.tflite"
    interpreter = tflite.Interpreter(
        model_path=str(model),
        experimental_delegates=delegates,
        experimental_op_resolver_type=tflite.OpResolverType[
            "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if is_special else resolver
        ],
        num_threads=fault["threads"],
    )
    if is_special:
        kind = importlib.import_module(fault["interpreter"]).Interpreter
        interpreter = kind(interpreter, model.read_bytes(), fault["options"], fault["as_shipped"])
    interpreter.allocate_tensors()
    return interpreter


def run(tflite: Any, backend: str, delegates: list[Any]) -> bool:
    """Whether every invoke is right."""
    interpreter = load(tflite, backend, delegates)
    is_special = hasattr(interpreter, "takes_all")
    delegated = is_special or any(
        n["op_name"] == "DELEGATE" for n in interpreter._get_ops_details()
    )
    if not delegated and backend != "builtin":
        sys.exit("the delegate declined the model, so this shows nothing")
    may_fill = delegated or not fault["answered_early"]
    invokes = enumerate(fault["prefixes"], 1)
    answers = [is_right(interpreter, prefix, f"invoke {n}", may_fill) for n, prefix in invokes]
    if all(answers) and is_special and not interpreter.takes_all:
        sys.exit("right, but the backend did not run all of the model")
    return all(answers)


def control_passes() -> bool:
    """In a process of its own, so that it leaves no right answers in this one's memory."""
    if fault["no_control"]:
        print(f"no control: {fault['no_control']}")
        return True
    done = subprocess.run([sys.executable, __file__, "--control"], capture_output=True)
    word = "FAILS TOO; --control shows how" if done.returncode else "right"
    print(f"plain TFLite, as a control: {word}")
    return not done.returncode


def named_library() -> Any:
    """The report holds only its name, which the loader then searches for."""
    usual = os.environ.get("ARMNN_DELEGATE", "")
    return usual if os.path.basename(usual) == fault["delegate"] else fault["delegate"]


def main(argument: str = "") -> int:
    tflite, is_control = import_runtime(), argument == "--control"
    backend = "builtin" if is_control else fault["backend"]
    library = None if is_control else argument or named_library()
    print(ascii(": ".join(filter(None, [fault["place"], fault["case"]])))[1:-1], flush=True)
    failure = FAULT if is_control or control_passes() else CONTROL_FAILS
    print("plain TFLite:" if is_control else f"{backend}:", flush=True)
    try:
        if fault["scenario"] and not is_control:
            play = importlib.import_module("scenarios").play
            is_good = play(sys.modules[__name__], tflite, library)
        else:
            is_good = run(tflite, backend, [load_delegate(tflite, library)] if library else [])
        word = "right" if is_good else "WRONG"
    except (RuntimeError, ValueError, MemoryError) as error:
        print(f"  {ascii(str(error).strip())[1:-1] or 'no message'}")
        word = "RAISED"
    print(word, flush=True)
    return RIGHT if word == "right" else failure


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:2]))  # Some drivers abort at exit, which would hide the status.
