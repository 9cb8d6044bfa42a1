"""Files that are made from the code. `python -m tests.generated` writes them again."""

import json
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from delegate.backends.environment import Environment
from delegate.reports import json_report
from delegate.results.result import ALWAYS, Finding, Repair, Result
from delegate.sources.cases.case_schema import CASE_FILE
from tests import examples, operator_table, schema_table
from tests.support import ROOT


@dataclass
class Report:
    """What --json writes. Later releases may add fields to any object in it."""

    format: Literal[json_report.FORMAT]
    environment: Environment
    results: list[Result]
    boards: list[Environment] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    repair: Repair | None = None


def _text(title, schema):
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **schema, "title": title}, indent=2) + "\n"


def report_schema():
    schema = TypeAdapter(Report).json_schema()
    schema["$defs"]["Result"]["required"] = list(ALWAYS)
    return _text("delegate-check report", schema)


def case_file_schema():
    schema = GenerateJsonSchema().generate(CASE_FILE)
    for entry in schema["$defs"].values():
        entry["additionalProperties"] = False
        entry["patternProperties"] = {"^[$_]": {}}  # The reader takes such keys for comments.
    return _text("delegate-check case file", schema)


# Each file's path in the repository, and the function that gives its text.
GENERATED = {
    "docs/contributing/operators.md": operator_table.render,
    "schema/report.schema.json": report_schema,
    "schema/case-file.schema.json": case_file_schema,
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        (ROOT / path).write_text(make(), "utf-8")
    (ROOT / "delegate/graph/schema.json").write_text(schema_table.render(), "utf-8")
    for path, make in examples.EXAMPLES.items():
        (ROOT / path).write_bytes(make())
