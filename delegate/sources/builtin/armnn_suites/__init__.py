"""The mirror of Arm NN's doctest suites.

Names, shapes, options and quantisation are those of `delegate/test` in Arm NN 23.08 (Arm Ltd and
contributors, MIT licence). Every scenario runs on every backend, as in Arm's later releases.
"""

import functools
from collections.abc import Iterator

from delegate.engine.run.job import Job
from delegate.sources.builtin.armnn_suites import arithmetic, layers, movement

_FAMILIES = (movement.SUITES, arithmetic.SUITES, layers.SUITES)

# Where Arm's names depart from `SCENARIO_BACKEND_Test`, or from one backend to the next.
_CASE_NAMES = {
    "BATCH_MATMUL_Fp32": "BATCH_MATMUL_Fp32_{}Tests",
    "BATCH_MATMUL_Int8": "BATCH_MATMUL_Int8_{}Tests",
    "TransposeConv_Fp32": "TransposeConv_{}_Fp32_Test",
    "TransposeConv_Int8": "TransposeConv_{}_Int8_Test",
}
_MISSPELT_CASES = {
    ("MUL_Activation", "CpuRef"): "MUL_Actiation_CpuRef_Test",
    ("MUL_Activation", "CpuAcc"): "MUL_Actiation_CpuAcc_Test",
}
_MISSPELT_SUITES = {"Slice_GpuAccTests": "StridedSlice_GpuAccTests"}


def jobs(backend: str) -> Iterator[Job]:
    for family in _FAMILIES:
        for pattern, scenarios in family.items():
            suite = pattern.format(backend)
            for key, scenario in scenarios.items():
                name = _CASE_NAMES.get(key, f"{key}_{{}}_Test").format(backend)
                yield Job(
                    id=f"armnn/{key}",
                    suite=_MISSPELT_SUITES.get(suite, suite),
                    name=_MISSPELT_CASES.get((key, backend), name),
                    operator=scenario.operator,
                    recipe=functools.partial(scenario.make, key),
                    origin=("run",),
                    mirrored=True,
                )
