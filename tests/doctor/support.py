import json
import subprocess
from dataclasses import dataclass


@dataclass
class Visit:
    status: int
    document: dict

    def __getitem__(self, name):
        """The check of this name."""
        [check] = [check for check in self.document["checks"] if check["name"] == name]
        return check

    def statuses(self, *names):
        return [self[name]["status"] for name in names]


def visit(run):
    """Read the output of `doctor --json`, and hold it to what is promised of every visit."""
    document = json.loads(run.out)
    assert document["exit_status"] == run.status
    for check in document["checks"]:
        assert check["detail"]
        assert bool(check["remedy"]) == (check["status"] not in ("ok", "unchecked")), check
    return Visit(run.status, document)


def compile_library(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-x", "none", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path
