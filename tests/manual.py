"""Running the commands of the manual's pages, and holding them to the output shown."""

import os
import re
import shlex
import subprocess
import sys

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/how-to/*.md"))]
_NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(e[-+]?\d+)?")
# Times, sizes and errors differ between machines. A count of results does not.
_MEASURED = re.compile(r"\d\.\d|\d ms|\de-\d")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def can_be_followed(page):
    """One that needs a board shows its commands as text."""
    return bool(blocks(page, "console"))


def needs_armnn(page):
    commands = re.findall(r"^\$ .*", "".join(blocks(page, "console")), re.MULTILINE)
    return any("CpuRef" in command for command in commands)


def _plain(line):
    return " ".join((_NUMBER.sub("N", line) if _MEASURED.search(line) else line).split())


def follow(page, folder):
    """Each line that the page shows must be printed, in that order. `...` stands for others.

    The status must be 1 if the page shows a failure, and else 0. The pages show LiteRT on x86-64.
    """
    (folder / "examples").symlink_to(ROOT / "examples")
    for text in blocks(page, "jsonc"):
        (folder / re.match(r"// (\S+)", text)[1]).write_text(text)
    python = shlex.quote(sys.executable)
    define = f'python() {{ {python} "$@"; }}; delegate-check() {{ python -m delegate "$@"; }}; '
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    if not needs_armnn(page):
        environment.pop("ARMNN_DELEGATE", None)
    _, *steps = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)
    assert steps
    for command, *shown in map(str.splitlines, steps):
        run = subprocess.run(
            ["bash", "-c", f"{define}{command} 2>&1"],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        fails = any(line.startswith(("FAILED", "WRONG")) for line in shown)
        assert run.returncode == fails, run.stdout
        printed = map(_plain, run.stdout.splitlines())
        for line in shown:
            assert line in ("", "...") or _plain(line) in printed, (
                f"{line}\nis not in\n{run.stdout}"
            )
