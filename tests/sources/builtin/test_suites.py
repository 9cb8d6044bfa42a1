from delegate import Verdict, build_model, load_cases


def content(case):
    data = [tensor.data.tobytes() for tensor in (*case.inputs, *case.outputs)]
    return case.suite, case.name, case.lowerings, build_model(case), data


def test_the_requested_suite_restates_the_requested_files(shared):
    restated = [content(case) for case in load_cases() if case.id.startswith("requested/")]
    assert sorted(restated) == sorted(map(content, load_cases(shared / "cases/seeds")))
    assert len(restated) == 24


def test_the_requested_files_pass_on_builtin(cli, shared):
    run = cli(shared / "cases/seeds", "--backend", "builtin", report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 24})


def test_the_built_in_suites_without_arm_nn(cli):
    run = cli(report=True)
    failed = {(r["operator"], r["backend"]) for r in run.results if Verdict(r["verdict"]).fails()}
    # A known fault, which depends on the memory after the slope.
    is_old = run.report["environment"]["runtime"] == "tflite-runtime"
    assert failed <= ({("PRELU", "XNNPACK")} if is_old else set())
    assert run.status == bool(failed)
    unsupported = [r for r in run.results if r["verdict"] == "unsupported"]
    assert {result["operator"] for result in unsupported} == {"CUSTOM", "REDUCE_PROD"}
    assert run.verdicts(backend="builtin") == {"pass": 271, "unsupported": 8}
    assert run.verdicts(backend="XNNPACK", operator="TILE") == {"fallback": 6}
    adds = run.verdicts(backend="XNNPACK", operator="ADD")
    assert adds == ({"pass": 11, "fallback": 1} if is_old else {"pass": 12})
    assert run.verdicts(backend="GpuAcc") == {"skipped": 255}
    assert "--delegate" in run.results[-1]["detail"]
    assert not any("reference" in result["detail"] for result in run.results)
    assert "\x1b" not in run.out
