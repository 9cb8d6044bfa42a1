"""Backends' names, and the options that each gets."""

import pytest

from delegate.backends import choice as backends
from delegate.errors import InputError
from tests.reports.samples import lava_results, result, save

ARMNN = "libarmnnDelegate.so"


def options_of(names, **options):
    choice = backends.choose(names, ARMNN, options)
    return {backend.name: list(backend.options.items()) for backend in choice.backends}


@pytest.mark.parametrize(
    ("typed", "name", "for_armnn"),
    [
        ("ethosnacc", "EthosNAcc", "EthosNAcc"),
        (" gpuacc + CPUACC+GpuAcc", "GpuAcc+CpuAcc", "GpuAcc,CpuAcc"),
        ("ArmNN:MyNpu+armnn:cpuref", "armnn:MyNpu+CpuRef", "MyNpu,CpuRef"),
    ],
)
def test_armnn_gets_its_backends_as_the_first_option(typed, name, for_armnn):
    assert options_of([typed], fast="1") == {name: [("backends", for_armnn), ("fast", "1")]}


def test_a_list_agrees_with_the_same_backends_in_the_options():
    found = options_of(["GpuAcc+CpuAcc"], fast="1", backends="GpuAcc,CpuAcc")
    assert found == {"GpuAcc+CpuAcc": [("backends", "GpuAcc,CpuAcc"), ("fast", "1")]}


@pytest.mark.parametrize("name", ["XNNPACK+CpuAcc", "CpuAcc+", "CupAcc", "armnn:", "armnn:a b"])
def test_bad_names_are_refused(name):
    with pytest.raises(InputError):
        backends.canonical([name])


def test_the_defaults_are_those_that_stored_baselines_know():
    assert list(options_of([])) == ["builtin", "XNNPACK", "CpuRef", "CpuAcc", "GpuAcc"]


def test_webgpu_takes_only_its_own_options():
    assert options_of(["WebGPU,CpuRef"], enforce_f32="False", fast="1") == {
        "WebGPU": [("enforce_f32", "0")],
        "CpuRef": [("backends", "CpuRef"), ("fast", "1")],
    }
    with pytest.raises(InputError, match="takes 0 or 1"):
        options_of(["WebGPU"], enforce_f32="maybe")


@pytest.mark.parametrize(
    ("names", "absent", "warns"),
    [
        (["XNNPACK"], [], True),
        (["WebGPU"], [], True),
        ([], ["CpuRef", "CpuAcc", "GpuAcc"], True),
        ([], [], False),
    ],
)
def test_options_that_nothing_takes(names, absent, warns):
    assert bool(backends.choose(names, ARMNN, {"fast": "1"}).unused_options(absent)) == warns


def test_a_run_warns_of_unused_options(cli):
    run = cli("--backend", "XNNPACK", "--id", "armnn/ADD_FP32", "--delegate-options", "threads:4")
    assert "warning: no backend of this run takes these --delegate-options: threads" in run.out


def test_names_hold_in_baselines_and_lava(cli, tmp_path):
    names = ["GpuAcc+CpuAcc", "CpuAcc+GpuAcc", "EthosNAcc", "armnn:MyNpu", "WebGPU"]
    results = [result("x", "wrong", name) for name in names]
    saved = save(tmp_path / "a.json", results, backends=names)
    cli("report", saved, "--write-baseline", "known.txt")
    run = cli("report", saved, "--baseline", "known.txt", "--lava")
    assert (run.status, run.err) == (0, "")
    assert len(lava_results(run.out)) == len(names)


def test_webgpu_without_a_device_does_not_load(cli, tmp_path):
    run = cli("--backend", "WebGPU", env={"VK_DRIVER_FILES": str(tmp_path / "none.json")})
    assert run.status == 2
    assert "cannot load WebGPU" in run.err
    assert "it needs " in run.err
