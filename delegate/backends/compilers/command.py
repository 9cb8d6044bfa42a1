"""`--compile`: any vendor's compiler, as a command."""

import ctypes
import hashlib
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from delegate.backends.compilers.compiling import OUTPUT, Compiler, Report
from delegate.backends.environment import Facts
from delegate.backends.local.model import Rejected
from delegate.backends.spec import BackendSpec
from delegate.workers.trace import LOG_LIMIT, Crash, Crashed, Stage, describe_exit

_PR_SET_PDEATHSIG = 1
_PRCTL = ctypes.CDLL(None).prctl


def run(words: Sequence[str]) -> str:
    """What it printed. Raises Rejected or Crashed. It ends with the worker, should that hang."""
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: _PRCTL(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        raise Rejected(f"cannot run {words[0]}: {error.strerror}") from None
    log = done.stdout[-LOG_LIMIT:].decode(errors="replace").strip()
    if done.returncode < 0:
        raise Crashed(Crash(Stage.COMPILE, describe_exit(done.returncode), False, log))
    if done.returncode:
        raise Rejected(log or f"the compiler ended with {describe_exit(done.returncode)}")
    return log


def compiler(spec: BackendSpec) -> Compiler:
    def compile(model: Path) -> Report:
        source, target = str(model), str(model.with_name(OUTPUT))
        words = (
            w.replace("{input}", source).replace("{output}", target) for w in spec.compile_command
        )
        return Report(run(list(words)).replace(f"{model.parent}/", ""))

    program = Path(shutil.which(spec.compile_command[0]) or "")
    digest = hashlib.sha256(program.read_bytes()).hexdigest()[:16]
    return Compiler(compile, Facts({"compiler": f"{program.name} {digest}"}))
