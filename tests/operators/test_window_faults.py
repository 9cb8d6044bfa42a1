"""The usual slips in a convolution or a pool are all caught by the cases of `sweep --quick`."""

import pytest

from delegate.backends import choice as backends
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.sources.generated import sweep

PLANAR, POOLS = "CONV_2D,DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D,MAX_POOL_2D,L2_POOL_2D"
CONVOLUTIONS = f"{PLANAR},CONV_3D,TRANSPOSE_CONV"


@pytest.mark.parametrize(
    ("fault", "operators", "revealing", "harmless"),
    [
        ("shift_padding", f"{PLANAR},{POOLS}", "kernel=2", "kernel=1"),
        ("drop_bias", CONVOLUTIONS, "bias=runtime", None),
        ("first_scale", f"{PLANAR},TRANSPOSE_CONV", "type=qint8", "type=quint8"),
        ("wrong_channel_tail", "CONV_2D,CONV_3D,TRANSPOSE_CONV", "filters=17", "filters=4"),
        ("wrong_channel_tail", f"DEPTHWISE_CONV_2D,{POOLS}", "channels=17", "channels=16"),
        ("ignore_dilation", f"{PLANAR},CONV_3D", "dilation=2", "stride=2"),
        ("drop_activation", f"{CONVOLUTIONS},{POOLS}", "activation=RELU_N1_TO_1", "batch=3"),
    ],
)
def test_a_planted_fault_is_caught(faulty_library, fault, operators, revealing, harmless):
    names = operators.split(",")
    wanted = {f"sweep/{name}/{revealing}": "wrong" for name in names}
    wanted |= {f"sweep/{name}/{harmless}": "pass" for name in names if harmless}
    jobs = [job for job in sweep.quick_jobs(sweep.operators_named(names)) if job.id in wanted]
    choice = backends.choose(["external"], str(faulty_library), {"fault": fault})
    with Runner(fork_server(None, sweep.__name__), choice, workers=1, timeout=10) as runner:
        runner.load(["external"])
        verdicts = {result.id: result.verdict for result in runner.results("external", jobs)}
    assert verdicts == wanted
