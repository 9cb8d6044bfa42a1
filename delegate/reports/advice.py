"""In words: can a model ship on a backend and, if not, why and what next."""

from collections import defaultdict

from delegate.backends.spec import BackendSpec
from delegate.graph.graph import ranges
from delegate.reports import accuracy_view
from delegate.reports.console import Styled, say
from delegate.reports.text import counted
from delegate.results import shipping, status
from delegate.results.reasons import BEYOND_FLOAT16, Reason
from delegate.results.record import Record
from delegate.results.result import EXIT, Result, Verdict
from delegate.results.shipping import Answer, Outlook

_HOW = {
    Verdict.WRONG: "a wrong answer",
    Verdict.ERROR: "an error",
    Verdict.CRASH: "a crash",
    Verdict.TIMEOUT: "no answer in time",
    Verdict.FLAKY: "a failure that comes and goes",
}
_FEW_STEPS = 8


def show(record: Record) -> None:
    """A line for each model."""
    by_model: dict[str, list[Outlook]] = defaultdict(list)
    for outlook in shipping.outlooks(record):
        by_model[outlook.model].append(outlook)
    for model, own in by_model.items():
        sentences = [f"{title(each)} on {each.backend}: {why(each, record)}" for each in own]
        say(Styled(f"{model}: ", bold=True), " ".join(sentences))


def title(outlook: Outlook) -> str:
    return {"good": "Can ship", "bad": "Do not ship"}.get(tone(outlook), "Not shown to be right")


def tone(outlook: Outlook) -> str:
    if outlook.answer in (Answer.ONLY_COMPILED, Answer.NOT_JUDGED, Answer.PARTLY_CHECKED):
        return "none"
    return "good" if outlook.answer is Answer.SHIPS else "bad"


def why(outlook: Outlook, record: Record) -> str:
    """Whole sentences, of which the first starts in lower case."""
    cause, total = outlook.cause, counted(len(outlook.nodes), "node")
    match outlook.answer:
        case Answer.SHIPS:
            return _right(outlook, record)
        case Answer.FAILS:
            return f"{_failure(cause)}. {_next(outlook, record)}"
        case Answer.DISAGREES:
            return f"{status.disagreement(record, outlook.model, outlook.backend)}."
        case Answer.DECLINED:
            return "it takes none of the nodes, so the model would run on the CPU. -v says why."
        case Answer.MISLEADS:
            return f"it leaves {cause.name} to TFLite, whose own kernel gives a wrong answer."
        case Answer.ONLY_COMPILED:
            taken = sum(node.reason is Reason.ONLY_COMPILED for node in outlook.nodes)
            return f"the NPU takes {taken:,} of {total}, but nothing ran them. Add a --delegate."
        case Answer.NOT_JUDGED:
            return f"{cause.said[0] if cause.said else 'it could not be judged'}."
    return "nothing failed, but only some of its checks were run."


def _right(outlook: Outlook, record: Record) -> str:
    words, backend = ["it is right"], BackendSpec(outlook.backend)
    words[0] += "".join({f" with {r.relied_on}" for r in outlook.wholes if r.relied_on})
    # With no plan, the nodes' verdicts do not tell how many the backend ran.
    if partly := next((r for r in outlook.wholes if r.note(Reason.PARTLY_DELEGATED)), None):
        where = f" in {partly.signature}" * (len(outlook.wholes) > 1)
        words.append(f"{partly.note(Reason.PARTLY_DELEGATED)}{where}")
    elif left := sum(node.verdict is Verdict.FALLBACK for node in outlook.nodes):
        words.append(f"it leaves {left:,} of {counted(len(outlook.nodes), 'node')} to TFLite")
    found = (whole.agreement for whole in outlook.wholes if whole.agreement)
    words += [accuracy_view.sentences(each)[0] for each in found if not each.seeded][:1]
    applies = {"gpu": backend.on_gpu, "npu": backend.compiles}
    is_emulated = any(applies.get(part, True) for part in record.environment.emulated)
    return "; ".join(words) + "." + " That was emulated, so check it on hardware." * is_emulated


def _failure(cause: Result) -> str:
    how = "memory leaks" if cause.note(Reason.MEMORY_GROWS) else _HOW[cause.verdict]
    if cause.id == EXIT:
        return f"{how} when the delegate is destroyed"
    if cause.node is not None or cause.nodes:
        return f"{how} at {cause.name}"
    blame = next((n for n in cause.notes if "node" in n.facts and n.because), None)
    where = f", from {ranges([blame.facts['node']], cause.subgraph)}" if blame else ""
    return f"{how} in the {cause.name}{where}"


def _next(outlook: Outlook, record: Record) -> str:
    cause = outlook.cause
    if cause.note(*BEYOND_FLOAT16):
        other = ", or try `repair`" * (not record.repair)
        return f"float16 cannot hold its values: compute in float32{other}."
    errors = [node.deviation for node in outlook.nodes if node.verdict is Verdict.WRONG]
    if errors and all(e and e.unit == "steps" and e.error <= _FEW_STEPS for e in errors):
        return "No node is over a few steps off: if you accept that, give --steps, or try `repair`."
    if cause.verdict is Verdict.TIMEOUT:
        return "If it is only slow, raise --timeout."
    if cause.scenario or cause.id == EXIT:
        return "Avoid that in your application, and report it to the vendor."
    if record.repair:
        return "Choose another backend, and report it with `model --save-failures DIR`."
    return "Try `delegate-check repair`."
