"""The evidence that check/decide asks for, gathered in a worker."""

from collections.abc import Sequence

from delegate.backends.precision import Precision
from delegate.check.decide.evidence import BadNode, NodeChecks, Played, Survey
from delegate.check.scenario import Script
from delegate.check.test import Dataset, Expected, Test
from delegate.engine.evidence import accumulated_error, intermediates, one_node, samples, scripts
from delegate.engine.evidence.runs import Runs


class Gathering(Runs):
    def measured(self, precision: Precision) -> Sequence[Expected]:
        return one_node.measured(self.test.graph, self.expected, self.bench, precision)

    def accumulated(self, precision: Precision) -> Sequence[Expected]:
        return accumulated_error.allowed_for(self.test.graph, self.expected, self.bench, precision)

    def node_checks(self, precision: Precision, *, outputs_are_right: bool) -> NodeChecks:
        return intermediates.check_intermediates(
            self, precision, outputs_are_right=outputs_are_right
        )

    def beyond_float16(self, precision: Precision) -> BadNode | None:
        return intermediates.beyond_float16(self, precision)

    def survey(self, dataset: Dataset) -> Survey:
        return samples.survey(dataset, self.test.terms, self.bench)

    def played(self, script: Script) -> Played:
        return scripts.play(script, self.bench)

    def on(self, test: Test) -> "Gathering":
        return Gathering(test, self.bench)
