"""`model` on many samples and on large models, against a plain loop over the same work."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.model import MOBILENET
from tests.benchmarks.sweep import HELPERS, TOOL, show, timed
from tests.sources.model.nets import Net

PLAIN = [sys.executable, "-m", "tests.benchmarks.large"]
XNNPACK = ["--backend", "XNNPACK"]


def _interpreters(path):
    """On the reference kernels, or the optimised ones where those reject it; and on XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    for kinds in (("BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"), ("BUILTIN",)):
        for kind in kinds:
            try:
                interpreter = Interpreter(path, experimental_op_resolver_type=OpResolverType[kind])
                interpreter.allocate_tensors()
            except (RuntimeError, ValueError):
                continue
            yield interpreter
            break


def plain_pictures(path, folder):
    from PIL import Image

    for interpreter in _interpreters(path):
        [fed] = interpreter.get_input_details()
        for file in Path(folder).iterdir():
            pixels = np.array(Image.open(file).resize(fed["shape"][1:3]))
            interpreter.set_tensor(fed["index"], pixels[None].astype(fed["dtype"]))
            interpreter.invoke()


def plain_tokens(path):
    for interpreter in _interpreters(path):
        [prefill] = (key for key in interpreter.get_signature_list() if key != "decode")
        caches = {}
        for key in [prefill, *["decode"] * 64]:
            step = interpreter.get_signature_runner(key)
            details = step.get_input_details().items()
            fed = {k: caches.get(k, np.zeros(d["shape"], d["dtype"])) for k, d in details}
            caches = step(**fed)


def _cost(*command):
    """Seconds, and the peak of any process in MB."""
    seconds, said = timed(*HELPERS, "peak", *command, statuses=[0])
    return seconds, float(said.split()[-1])


def _compare(label, ours, plain):
    (seconds, peak), (its_seconds, its_peak) = _cost(*TOOL, "model", *ours), _cost(*PLAIN, *plain)
    show(label, f"{seconds:.1f} s", f"{seconds / its_seconds:.1f} times a plain loop")
    show("", f"{peak:.0f} MB", f"{peak / its_peak:.1f} times")


def pictures():
    from PIL import Image

    shared = Path(os.environ["DELEGATE_CHECK_SHARED"], MOBILENET)
    model, random = os.environ.get("DELEGATE_CHECK_CLASSIFIER", shared), np.random.default_rng(0)
    print(f"{Path(model).name} on XNNPACK")
    with tempfile.TemporaryDirectory() as folder:
        for count in (100, 1000):
            for n in range(count):
                small = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
                small.resize((320, 240)).save(f"{folder}/{n}.jpg")
            ours = [model, *XNNPACK, "--input", folder]
            _compare(f"{count} pictures", ours, ["plain_pictures", model, folder])


def tokens():
    for name in ("float32", "int4"):
        model = Path(os.environ["DELEGATE_CHECK_CONVERTED"], f"{name}.tflite")
        _compare(f"{name}: 64 tokens, every node", [model, *XNNPACK], ["plain_tokens", model])


def weights():
    net = Net()
    net.dense(net.input([1, 5000]), 5000)
    with tempfile.TemporaryDirectory() as folder:
        _, peak = _cost(*TOOL, "model", net.save(Path(folder, "m.tflite")), *XNNPACK)
    show("one node with 100 MB of weights", f"{peak:.0f} MB", f"{peak / 100:.1f} times its weights")


def scenarios():
    command = [*TOOL, "model", Path(os.environ["DELEGATE_CHECK_SHARED"], MOBILENET), *XNNPACK]
    without = [*command, "-tce", "whole model (*"]
    ratios = [timed(*command)[0] / timed(*without)[0] for _ in range(7)]
    show("MobileNet with its scenarios, against without", f"{statistics.median(ratios):.2f}")


if __name__ == "__main__":
    {"plain_pictures": plain_pictures, "plain_tokens": plain_tokens}[sys.argv[1]](*sys.argv[2:])
