"""Running a file as an application would, with none of this tool's code."""

import importlib
import importlib.util
import os

import numpy as np

_MODULES = {"ai_edge_litert": "interpreter", "tflite_runtime": "interpreter"}
runtime = next(
    importlib.import_module(f"{package}.{module}")
    for package, module in _MODULES.items()
    if importlib.util.find_spec(package)
)


def interpreter(path, backend=None):
    """With no backend, on the reference kernels."""
    resolver, delegates = "BUILTIN_REF" if backend is None else "BUILTIN", []
    if backend not in (None, "XNNPACK"):
        resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        delegates = [runtime.load_delegate(os.environ["ARMNN_DELEGATE"], {"backends": backend})]
    loaded = runtime.Interpreter(
        str(path),
        experimental_delegates=delegates,
        experimental_op_resolver_type=runtime.OpResolverType[resolver],
    )
    loaded.allocate_tensors()
    return loaded


def answers(path, backend=None, invokes=3):
    """Every output of every signature, or else of the main subgraph, for each invoke."""
    loaded, random, found = interpreter(path, backend), np.random.default_rng(99), []

    def value(details):
        low, high = (-1, 1) if details["dtype"] == np.float32 else (0, 127)
        return random.uniform(low, high, details["shape"]).astype(details["dtype"])

    for _ in range(invokes):
        for key in loaded.get_signature_list():
            run = loaded.get_signature_runner(key)
            feeds = {name: value(each) for name, each in sorted(run.get_input_details().items())}
            found += [output for _, output in sorted(run(**feeds).items())]
        if not loaded.get_signature_list():
            for details in loaded.get_input_details():
                loaded.set_tensor(details["index"], value(details))
            loaded.invoke()
            found += [loaded.get_tensor(each["index"]) for each in loaded.get_output_details()]
    return found


def distance(first, second):
    pairs = zip(first, second, strict=True)
    return max(float(abs(a.astype(np.float64) - b).max()) for a, b in pairs)


def bits(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def resized(path, value, resolver):
    """The first output, with the first input resized to this value."""
    kind = runtime.OpResolverType[resolver]
    interpreter = runtime.Interpreter(str(path), experimental_op_resolver_type=kind)
    interpreter.resize_tensor_input(
        index := interpreter.get_input_details()[0]["index"], value.shape
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, value)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
