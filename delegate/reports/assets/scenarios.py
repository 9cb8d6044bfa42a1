"""For reproduce.py, which is `script` here: what the application did with the model."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def play(script: Any, tflite: Any, library: str | None) -> bool:
    """Whether all is well."""
    scenario, backend = script.fault["scenario"], script.fault["backend"]
    if scenario["kind"] == "cached":
        return cached(script, tflite, library)
    delegates = [script.load_delegate(tflite, library)] if library else []
    load = functools.partial(script.load, tflite, backend, delegates)
    if scenario["kind"] == "interleaved":
        return interleaved(script, load)
    if scenario["kind"] == "resized":
        return resized(script, load)
    return keeps_its_memory(script, load, reloads=scenario["kind"] == "reloaded")


def cached(script: Any, tflite: Any, library: str | None) -> bool:
    fault = script.fault
    with tempfile.TemporaryDirectory() as folder:
        for name in fault["scenario"]["cache_files"]:
            Path(name.replace("CACHE", folder)).touch()
        for step, options in zip(("storing", "loading"), fault["scenario"]["cache_options"]):  # noqa: B905
            print(f" a new process, {step} the cache:", flush=True)
            if not os.fork():
                fault["options"].update({k: v.replace("CACHE", folder) for k, v in options.items()})
                is_right = False
                try:
                    is_right = script.run(
                        tflite, fault["backend"], [script.load_delegate(tflite, library)]
                    )
                finally:
                    os._exit(not is_right)
            if os.wait()[1]:
                return False
    return True


def interleaved(script: Any, load: Any) -> bool:
    first, later = script.fault["prefixes"][0], script.fault["prefixes"][:2][-1]
    one, other = load(), load()
    answers = [script.is_right(one, first, "the first", True)]
    answers.append(script.is_right(other, first, "the second", True))
    del other
    answers.append(script.is_right(one, later, "the first, once the second is freed", True))
    return all([*answers, script.is_right(load(), first, "the second, loaded again", True)])


def resized(script: Any, load: Any) -> bool:
    other = script.fault["scenario"]["shapes"]
    values = [np.load(script.here / f"input_{n}.npy") for n in range(len(other))]
    sizes = [values, list(map(np.resize, values, other))]
    small, large = sorted(sizes, key=lambda inputs: sum(each.size for each in inputs))

    def answer(interpreter: Any, inputs: list[Any]) -> list[bytes]:
        indices = [tensor["index"] for tensor in interpreter.get_input_details()]
        for index, data in zip(indices, inputs):  # noqa: B905
            interpreter.resize_tensor_input(index, data.shape)
        interpreter.allocate_tensors()
        for index, data in zip(indices, inputs):  # noqa: B905
            interpreter.set_tensor(index, data)
        interpreter.invoke()
        return [
            interpreter.get_tensor(t["index"]).tobytes() for t in interpreter.get_output_details()
        ]

    live, is_right = load(), True
    for inputs in (small, large, small):
        agrees = answer(live, inputs) == answer(load(), inputs)
        word = "as a new interpreter answers" if agrees else "NOT as a new interpreter answers"
        print(f"  at {[list(each.shape) for each in inputs]}: {word}", flush=True)
        is_right &= agrees
    return is_right


def keeps_its_memory(script: Any, load: Any, *, reloads: bool) -> bool:
    interpreter, count, sizes = load(), 500 if reloads else 20_000, []
    script.is_right(interpreter, "", "invoke 1", True)
    for _ in range(3):
        for _ in range(count):
            (load() if reloads else interpreter).invoke()
        sizes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]))
        print(f"  {sizes[-1]:,} KB after {count * len(sizes):,}", flush=True)
    return min(sizes[1] - sizes[0], sizes[2] - sizes[1]) < 100
