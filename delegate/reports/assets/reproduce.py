"""Shows the fault that fault.json describes, with only NumPy and a TFLite runtime.

Usage: python reproduce.py [DELEGATE_LIBRARY]
Exit status: 0 if the delegate ran the model and its answer is right, anything else if not.
"""

import contextlib
import importlib
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

here = Path(__file__).parent
fault = json.loads((here / "fault.json").read_text())
runtimes = ["ai_edge_litert", "tflite_runtime", "tensorflow.lite.python"]
# The one that showed the fault, if it is here.
runtimes.sort(key=lambda name: fault["runtime"].replace("-", "_") not in name)
package = next(name for name in runtimes if importlib.util.find_spec(name.split(".")[0]))
tflite = importlib.import_module(f"{package}.interpreter")
print(ascii(fault["case"]), "on", fault["backend"], flush=True)

library = sys.argv[1] if len(sys.argv) > 1 else fault["delegate"]
resolver = "BUILTIN" if fault["backend"] == "XNNPACK" else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
on_gpu = fault["backend"] == "WebGPU"
if on_gpu:
    from webgpu_interpreter import Interpreter

    interpreter = Interpreter((here / "model.tflite").read_bytes(), fault["options"])
else:
    interpreter = tflite.Interpreter(
        model_path=str(here / "model.tflite"),
        experimental_delegates=[tflite.load_delegate(library, fault["options"])] if library else [],
        experimental_op_resolver_type=tflite.OpResolverType[resolver],
    )
interpreter.allocate_tensors()
delegated = on_gpu or any(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())
if not delegated and fault["backend"] != "builtin":
    sys.exit("the delegate declined the model, so this shows nothing")

right = True
for prefix in fault["prefixes"]:  # One for each invoke.
    outputs = [tensor["index"] for tensor in interpreter.get_output_details()]
    wanted = [np.load(here / f"{prefix}expected_{n}.npy") for n in range(len(outputs))]
    for index, expected in zip(outputs, wanted):  # noqa: B905
        # So that what a kernel leaves unwritten cannot be right by luck.
        far = ~expected if expected.dtype == bool else np.where(abs(expected * 1.0) > 50, 0, 100)
        if delegated or not fault["answered_early"]:
            with contextlib.suppress(ValueError):  # A dynamic output has no memory yet.
                interpreter.set_tensor(index, np.asarray(far, expected.dtype))
    for number, tensor in enumerate(interpreter.get_input_details()):
        file = here / f"{prefix}input_{number}.npy"
        if file.exists() and np.load(file).size:
            print("input   ", np.load(file).ravel(), flush=True)
            interpreter.set_tensor(tensor["index"], np.load(file))
    interpreter.invoke()
    for number, (index, expected) in enumerate(zip(outputs, wanted)):  # noqa: B905
        tolerance = here / f"{prefix}tolerance_{number}.npy"
        found = next(t for t in interpreter.get_output_details() if t["index"] == index)
        is_empty = not found["shape"].all()  # get_tensor() refuses some empty tensors.
        actual = (
            np.empty(found["shape"], found["dtype"]) if is_empty else interpreter.get_tensor(index)
        )
        print("expected", expected.ravel(), list(expected.shape))
        print("actual  ", actual.ravel(), list(actual.shape), flush=True)
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            right = False
        elif not tolerance.exists():
            right &= actual.tobytes() == expected.tobytes()
        else:
            # Infinity may come back as the largest float.
            a, b = (np.nan_to_num(x, nan=np.nan).ravel().tolist() for x in (actual, expected))
            right &= all(
                abs(x - y) <= most or most == np.inf or (x != x and y != y)
                for x, y, most in zip(a, b, np.load(tolerance).ravel())  # noqa: B905
            )

if right and on_gpu and not interpreter.all_on_gpu:
    sys.exit("right, but the GPU did not run all of the model")
print("right" if right else "WRONG", flush=True)
sys.exit(0 if right else 1)
