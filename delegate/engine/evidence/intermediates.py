"""Judging each node in its place: beside its real neighbours, on what the backend really gave it.

The graph runs once more with every tensor as an output. No error adds up in that check, so one
node's tolerance is enough however deep the graph is.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from delegate.backends.precision import Precision
from delegate.check import (
    coarse_tolerance,
    extremes,
    figures,
    partitions,
    unsupported_reasons,
    verdict,
)
from delegate.check.compare import Mismatch, errors, identical
from delegate.check.decide.evidence import BadNode, NodeChecks
from delegate.check.test import Expected, Test
from delegate.engine.evidence import one_node
from delegate.engine.evidence.one_node import Outputs
from delegate.engine.evidence.runs import Runs
from delegate.errors import Unsupported
from delegate.graph import exposing
from delegate.graph.graph import Graph, Node, TensorSpec, cut
from delegate.results.reasons import Note, Reason
from delegate.results.result import NodeError

Tensors = Mapping[int, TensorSpec]

# How many times nearer an answer must be to one explanation than to the other.
_CLEARLY = 4
_JUMP = 32


def check_intermediates(runs: Runs, precision: Precision, *, outputs_are_right: bool) -> NodeChecks:
    """If the outputs are right, a node that is wrong alone is left to its own result."""
    if not runs.test.check_intermediates:
        return NodeChecks(doubt=Reason.NOT_EXPOSED.note())
    try:
        exposed = _Exposed(runs, precision)
    except Unsupported as why:
        return NodeChecks(doubt=Note.of(why))
    graph = runs.test.graph
    inside = NodeChecks(explains=True, wanted=exposed.wanted)
    finals, misreported = exposed.finals, None
    for node in graph.nodes:
        try:
            if not inside.bad and exposed.needs_judging(node):
                inside.bad = exposed.judge(node)
                if inside.bad and exposed.mend_if_misreported(node):
                    inside.bad, misreported = None, misreported or node
                if inside.bad and misreported:
                    break
                if not (inside.bad or outputs_are_right or inside.reference_off):
                    inside.reference_off = node if exposed.is_reference_off(node) else None
                if inside.bad and inside.bad.wrong_alone and outputs_are_right:
                    inside.bad = None
            real = {number: finals[number] for number in node.results if number in finals}
            if inside.explains and not exposed.same(real, exposed.got, list(real)):
                inside.explains = not exposed.mismatch(node, real)
        except Unsupported as why:
            inside.doubt = inside.doubt or Reason.NODE_UNJUDGED.note(Note.of(why), node=node.number)
            inside.explains &= exposed.same(finals, exposed.got, set(finals) & set(node.results))
    # A value that we put in may have to do with anything that is amiss after it.
    if misreported and (inside.bad or inside.doubt or not inside.explains):
        doubt = Reason.WRONG_ONLY_EXPOSED.note(node=misreported.number)
        return NodeChecks(doubt=doubt, wanted=inside.wanted)
    inside.growth = exposed.growth() if graph.file else []
    return inside


def beyond_float16(runs: Runs, precision: Precision) -> BadNode | None:
    """By the reference's values, since a GPU may give nothing true of an exposed tensor."""
    graph = runs.test.graph
    for node in graph.nodes:
        is_known = all(graph.tensors[n].values for n in (*node.operands, *node.results))
        if not is_known or unsupported_reasons.of_one_kernel(graph, node):
            continue
        alone = graph.cut([node])
        expected = list(map(Expected, _values(alone.tensors, alone.outputs, alone.invokes)))
        why = extremes.beyond_float16(alone, expected)
        if why and why.reason is not Reason.OPERAND_BEYOND_FLOAT16:
            with contextlib.suppress(Unsupported):
                actual = Runs(Test(alone), runs.bench).actual.outputs
                if len(actual) == alone.invokes and (
                    mismatch := one_node.mismatch_of(alone, actual, runs.bench, precision)
                ):
                    return BadNode(node, mismatch, True, why)
    return None


class _Exposed:
    """What every tensor holds on the backend and in the reference. Raises Unsupported."""

    def __init__(self, runs: Runs, precision: Precision) -> None:
        self._bench, self._precision = runs.bench, precision
        self._graph = graph = runs.test.graph
        self._inner = _inner(graph)
        # The outputs of the real run.
        self.finals = _holding(graph, graph.outputs, runs.actual.outputs)
        numbers = list(dict.fromkeys([*graph.outputs, *self._inner]))
        self.wanted = _with_unpacked(graph, numbers, runs)
        with exposing.with_outputs(graph, numbers) as opened:
            if not all(graph.tensors[number].values for number in numbers):
                expected = Runs(Test(opened), runs.bench).expected
                self.wanted |= _holding(graph, numbers, [each.outputs for each in expected])
            expected = [Expected(values) for values in _values(self.wanted, numbers, graph.invokes)]
            execution = Runs(
                Test(opened, expected, as_shipped=runs.test.as_shipped), runs.bench
            ).actual
        if execution.failed_at is not None or execution.not_run:
            raise Unsupported(
                Reason.FAILS_WHEN_EXPOSED.note(
                    *verdict.raised(execution, None, is_to_blame=True).notes
                )
            )
        self.got = self.wanted | _holding(graph, numbers, execution.outputs)
        plan = [s for s in partitions.steps(graph, execution) if s.subgraph == graph.number]
        self._on_cpu = {
            number for step in plan if partitions.on_own_kernels(step) for number in step.nodes
        }

    def same(self, one: Tensors, other: Tensors, numbers: Sequence[int] | set[int]) -> bool:
        return all(
            one[n] is other[n] or identical(one[n].value(invoke), other[n].value(invoke))
            for n in numbers
            for invoke in range(self._graph.invokes)
        )

    def needs_judging(self, node: Node) -> bool:
        """TFLite's own kernels are not on trial, but a subgraph that they call may be delegated."""
        if node.number in self._on_cpu and not (node.calls or node.unsupported_reason):
            return False
        has_outputs = any(self.got[n] is not self.wanted[n] for n in node.results)
        return has_outputs and not self.same(self.got, self.wanted, [*node.operands, *node.results])

    def judge(self, node: Node) -> BadNode | None:
        if not (mismatch := self.mismatch(node)):
            return None
        overflow = None
        with contextlib.suppress(Unsupported):
            if self._precision.float16:
                alone = self._alone(node, self.got)
                overflow = extremes.beyond_float16(alone, one_node.expected_of(alone, self._bench))
        return BadNode(node, mismatch, self._is_wrong_alone(node), overflow)

    def mismatch(self, node: Node, results: Tensors | None = None) -> Mismatch | None:
        """Of these results, or else of those that the node gave in this run."""
        got = {**self.got, **results} if results else self.got
        try:
            alone = self._alone(node, got)
            actual = _values(alone.tensors, alone.outputs, alone.invokes)
            return one_node.mismatch_of(alone, actual, self._bench, self._precision)
        except Unsupported as why:
            return coarse_tolerance.mismatch(
                self._graph, node, self.wanted, got, self._precision, Note.of(why)
            )

    def is_reference_off(self, node: Node) -> bool:
        """Asked only where a float's error jumps, which rounding seldom makes it do."""

        def distance(numbers: Sequence[int]) -> float:
            own = [n for n in numbers if self.got[n] is not self.wanted[n]]
            values = ([each[n].value() for n in own] for each in (self.wanted, self.got))
            return figures.distance(*values) if own else 0.0

        if node.calls or self.wanted[node.results[0]].element != "float32":
            return False
        if distance(node.results) < max(_JUMP * distance(node.operands), 1 / _JUMP**2):
            return False
        with contextlib.suppress(Unsupported):
            runs = Runs(Test(self._alone(node, self.wanted)), self._bench)
            return bool(runs.expected) and runs.remark == Reason.REFERENCE_KERNEL_IS_OFF.note()
        return False

    def mend_if_misreported(self, node: Node) -> bool:
        """Whether the nodes that use its result were given a right one, whatever we were given.

        Making a tensor an output can itself bring out a fault, which the user's model lacks. The
        right result then takes its place, and those nodes are judged on that.
        """
        if not set(node.results).isdisjoint(self._graph.outputs):
            return False
        users = [each for each in self._graph.nodes if set(each.operands) & set(node.results)]
        try:
            alone = self._alone(node, self.got)
            answers = one_node.answers_of(alone, self._bench)
            mended = {**self.got, **_holding(alone, alone.outputs, answers)}
            from_mended, from_reported = (
                sum(self._distance(user, tensors) for user in users)
                for tensors in (mended, self.got)
            )
        except Unsupported:
            return False
        if _CLEARLY * from_mended < from_reported or self._outputs_show_otherwise(node):
            self.got = mended
        return self.got is mended

    def _outputs_show_otherwise(self, node: Node) -> bool:
        """Its users' results may be misreported too, but the real run's outputs are not."""
        graph, reached, later = self._graph, set(node.results), []
        for each in graph.nodes:
            if not reached.isdisjoint(each.operands):
                reached.update(each.results)
                later.append(each)
        reported = graph.updated({**self.wanted, **{n: self.got[n] for n in node.results}})
        piece = reported.cut(later, graph.outputs)
        if not later or any(unsupported_reasons.of_node(graph, each) for each in later):
            return False
        if (run := Runs(Test(piece), self._bench).plain).failed_at is not None:
            return False
        would_be = _holding(piece, piece.outputs, run.outputs)
        from_right, from_reported = (
            sum(
                float(errors(tensors[n].value(invoke), self.finals[n].value(invoke)).sum())
                for n in set(piece.outputs) & set(graph.outputs)
                for invoke in range(graph.invokes)
            )
            for tensors in (self.wanted, would_be)
        )
        return _CLEARLY * from_right < from_reported

    def _distance(self, node: Node, tensors: Tensors) -> float:
        """Of the node's results from what these operands should give."""
        alone = self._alone(node, tensors)
        actual = _values(alone.tensors, alone.outputs, alone.invokes)
        invokes = zip(one_node.answers_of(alone, self._bench), actual, strict=True)
        return sum(float(gaps.sum()) for pair in invokes for gaps in map(errors, *pair))

    def _alone(self, node: Node, tensors: Tensors) -> Graph:
        why_not = unsupported_reasons.of_one_kernel(self._graph, node)
        if why_not and not _is_pin(self._graph, node):
            raise Unsupported(why_not)
        return replace(self._graph, tensors=tensors).cut([node])

    def _is_wrong_alone(self, node: Node) -> bool | None:
        with contextlib.suppress(Unsupported):
            actual = Runs(Test(alone := self._alone(node, self.got)), self._bench).actual
            if actual.failed_at is None and (actual.delegated or actual.in_tflite):
                found = one_node.mismatch_of(alone, actual.outputs, self._bench, self._precision)
                return found is not None
        return None

    def growth(self) -> list[NodeError]:
        """Of each node's first output, at the last invoke."""
        last, inner = self._graph.invokes - 1, {*self._inner, *self._graph.outputs}
        firsts = ((node.number, n) for node in self._graph.nodes for n in node.results[:1])
        return [
            figures.of_node(node, self.got[n], self.wanted[n].value(last), self.got[n].value(last))
            for node, n in firsts
            if n in inner
        ]


def _is_pin(graph: Graph, node: Node) -> bool:
    """It only stands for one node on TFLite's own kernel, and so can be held to that kernel."""
    called = graph.called_by([node])
    return node.operator == "IF" and all(
        each.is_pinned and each.is_one_node and not unsupported_reasons.of_node(each, each.nodes[0])
        for each in called
    )


def _inner(graph: Graph) -> list[int]:
    """Unpacked weights stay hidden, or a delegate could no longer take them for constants."""
    found, constants = [], {number for number, spec in graph.tensors.items() if spec.constant}
    for node in graph.nodes:
        if not node.may_unpack_weights or not constants.issuperset(node.operands):
            found += [n for n in node.results if graph.tensors[n].dtype is not None]
        else:
            constants.update(node.results)
    return found


def _with_unpacked(graph: Graph, exposed: Sequence[int], runs: Runs) -> dict[int, TensorSpec]:
    tensors, shown = dict(graph.tensors), set(exposed)
    for node in graph.nodes:
        if node.may_unpack_weights and shown.isdisjoint(node.results):
            for number in node.results:
                if not tensors[number].values:
                    [[value], *_] = one_node.answers_of(cut(tensors, [node]), runs.bench)
                    tensors[number] = tensors[number].holding(value)
                tensors[number] = replace(tensors[number], constant=True)
    return tensors


def _values(tensors: Tensors, numbers: Sequence[int], invokes: int) -> Outputs:
    return [[tensors[number].value(invoke) for number in numbers] for invoke in range(invokes)]


def _holding(graph: Graph, numbers: Sequence[int], outputs: Outputs) -> dict[int, TensorSpec]:
    pairs = zip(numbers, *outputs, strict=True)
    return {number: graph.tensors[number].holding(*values) for number, *values in pairs}
