"""Language models, and other models whose outputs are fed back."""

from dataclasses import replace

import numpy as np
import pytest

import delegate
from tests.sources.model.nets import CODES, Net, signatures
from tests.support import ROOT

pytestmark = pytest.mark.litert


def decode(run):
    return next(r for r in run.results if r["id"].endswith("/whole"))


@pytest.mark.parametrize("name", ["float32", "int8", "int4"])
def test_a_converted_decoder_is_right_to_the_end_of_its_cache(cli, converted, name):
    run = cli("model", converted / f"{name}.tflite", "--backend", "XNNPACK", report=True)
    agreement = decode(run)["agreement"]
    assert (run.status, agreement["kind"]) == (0, "tokens")
    assert agreement["positions"] == list(range(8, 32))
    assert agreement["share"] >= (1 if name == "float32" else 0.7)
    assert decode(run)["outputs"][0]["name"] == "logits"
    assert "unsupported" not in run.verdicts()


def generated(path, prompt, count, change=lambda logits: logits):
    """Greedy decoding in a plain interpreter, one token at a time."""
    from ai_edge_litert.interpreter import Interpreter

    step = Interpreter(str(path)).get_signature_runner("decode")
    details = step.get_input_details().items()
    caches = {name: np.zeros(d["shape"], d["dtype"]) for name, d in details if "cache" in name}
    tokens, chosen = list(prompt), []
    for position in range(len(prompt) - 1 + count):
        mask = np.where(np.arange(32) <= position, 0, -np.inf).astype(np.float32)
        fed = {"tokens": np.int32([[tokens[position]]]), "input_pos": np.int32([position])}
        caches = step(**fed, mask=mask.reshape(1, 1, 1, 32), **caches)
        logits = caches.pop("logits")
        chosen.append((int(logits.argmax()), int(change(logits).argmax())))
        tokens += [chosen[-1][0]] * (position + 1 == len(tokens))
    return chosen[len(prompt) - 1 :]


@pytest.mark.parametrize("length", [1, 4, 9, 12])
def test_the_backend_is_given_the_tokens_of_a_plain_loop(cli, converted, faulty, length):
    model, prompt = converted / "float32.tflite", list(range(3, 3 + length))
    fault = faulty("lose_sign", operator=CODES["FULLY_CONNECTED"], elements=250)
    arguments = ["--prompt", ",".join(map(str, prompt)), "--id", "*/whole", *fault]
    agreement = decode(cli("model", model, *arguments, report=True))["agreement"]
    pairs = enumerate(generated(model, prompt, 33 - length, np.abs), length - 1)
    wanted = [(f"position {n}", str(a), str(b)) for n, (a, b) in pairs if a != b]
    named = [(d["sample"], d["expected"], d["actual"]) for d in agreement["disagreements"]]
    assert wanted
    assert [each for each in named if int(each[0].split()[1]) >= length - 1] == wanted


def test_a_long_cache_is_checked_at_both_ends(cli, shared, faulty):
    arguments = ["model", shared / "inputs/decoder.tflite", "--tokens", 6]
    run = cli(*arguments, "--backend", "XNNPACK", "--min-agreement", "100%", report=True)
    assert (run.status, decode(run)["agreement"]["positions"]) == (0, [0, 1, 2, 125, 126, 127])
    run = cli(*arguments, *faulty("low_bits", operator=CODES["DYNAMIC_UPDATE_SLICE"]), report=True)
    assert (run.status, decode(run)["verdict"]) == (1, "wrong")


def test_only_the_chosen_signature_is_checked(cli, converted):
    arguments = ["model", converted / "float32.tflite", "--backend", "builtin", "--signature"]
    assert {r["subgraph"] for r in cli(*arguments, "prefill_8", report=True).results} == {1}
    assert "it has decode, prefill_8" in cli(*arguments, "prefill").err


@pytest.mark.parametrize("prompt", ["hello", "1,,2", "250", "1 " * 33])
def test_a_bad_prompt_is_refused(cli, converted, prompt):
    run = cli("model", converted / "float32.tflite", "--backend", "builtin", "--prompt", prompt)
    assert (run.status, "--prompt" in run.err) == (2, True)


def test_profile_gives_tokens_a_second(cli, converted):
    run = cli("profile", converted / "int8.tflite", "--seconds", 0.1, report=True)
    for timing in (timings := [r["timing"] for r in run.results if "timing" in r]):
        assert timing["tokens_per_second"] == pytest.approx(1000 / timing["median_ms"])
        assert (timing["prompt_tokens"], timing["first_token_ms"] > timing["median_ms"]) == (
            9,
            True,
        )
    assert (len(timings), run.out.count("to the first token")) == (2, 2)


def test_a_named_output_is_carried_through_the_samples(cli, faulty, tmp_path):
    """Only a sum of several samples is large enough to show the fault."""
    net = Net()
    total = net.binary("ADD", net.input([4], name="total"), net.input([4], name="x"))
    left = net.binary("SUB", net.constant([20], "float32"), total)
    net.tensors[left] = replace(net.tensors[left], shape=(4,))
    net.outputs = [left, net.node("RELU", [total], like={"name": "next"})]
    model, fault = (
        signatures(tmp_path / "m.tflite", main=net),
        faulty("lose_sign", operator=CODES["SUB"]),
    )
    (tmp_path / "steps").mkdir()
    for n in range(6):
        np.savez(tmp_path / f"steps/{n}.npz", x=np.float32([4, 5, 6, 7]))
    arguments = ["model", model, "--input", "steps", *fault]
    assert cli(*arguments).status == 0
    assert decode(cli(*arguments, "--carry", "next=total", report=True))["verdict"] == "wrong"
    inputs = [np.float32([4, 5, 6, 7])] * 6
    results = delegate.check_model(
        model, inputs=inputs, carry={"next": "total"}, backends="builtin"
    )
    assert results[-1].verdict == "pass"
    assert "no output 'nxt'" in cli("model", model, "--carry", "nxt=total").err


def test_no_report_quotes_the_prompt(cli, faulty):
    flags = ["--prompt", "31,41,5,9", *faulty("zeros", operator=CODES["SOFTMAX"])]
    run = cli("model", ROOT / "examples/decoder.tflite", *flags, report=True)
    assert (run.status, "31,41" in f"{run.out}{run.report}") == (1, False)
