"""What checking MobileNet on `builtin` costs, in runs of it on TFLite's reference kernels."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delegate.backends import runtimes
from tests.sources.model.nets import Net

MOBILENET = "models/mobilenet_v1_0.25_128_quant.tflite"
INVOKES = 2
ROUNDS = 9


def _processor_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + usage.ru_utime + usage.ru_stime


def _seconds(action):
    """Processor time, the workers' included, which other work on the machine disturbs least."""
    started = _processor_time()
    action()
    return _processor_time() - started


def _check(model):
    command = [sys.executable, "-m", "delegate", "model", model, "--backend", "builtin"]
    command += ["--invokes", str(INVOKES)]
    return _seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def measure():
    """Start-up is the same command on a model of one tiny node. The three are timed by turns."""
    if not os.environ.get("DELEGATE_CHECK_SHARED"):
        print("model: not measured: set DELEGATE_CHECK_SHARED to the folder that holds models/")
        return None
    model = Path(os.environ["DELEGATE_CHECK_SHARED"], MOBILENET)
    runtime, _ = runtimes.load(runtimes.choose(None))
    interpreter = runtime.Interpreter(
        str(model), experimental_op_resolver_type=runtime.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    net = Net()
    net.node("NEG", [net.input([1])])
    with tempfile.TemporaryDirectory() as folder:
        tiny = net.save(Path(folder, "tiny.tflite"))
        rounds = [
            (_seconds(interpreter.invoke), _check(tiny), _check(model)) for _ in range(ROUNDS)
        ]
    reference, start_up, total = map(statistics.median, zip(*rounds, strict=True))
    ratio = (total - start_up) / reference / INVOKES
    print(
        f"model: checking MobileNet takes {ratio:.1f} times one run on the reference kernels "
        f"for each of {INVOKES} invokes; "
        f"processor time, medians of {ROUNDS}: {total * 1000:.0f} ms in all, "
        f"{start_up * 1000:.0f} ms of start-up, {reference * 1000:.1f} ms for the run"
    )
    return ratio


if __name__ == "__main__":
    measure()
