"""The main process's connection to a board. The agent and its folder last only as long as it."""

import contextlib
import re
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from delegate.backends import environment as environments
from delegate.backends.board import building
from delegate.backends.board.address import Board
from delegate.backends.board.channel import MARK, Channel, Lost
from delegate.backends.board.shell import BEGIN, LOGIN_SECONDS, Installed, ask
from delegate.backends.environment import Environment
from delegate.backends.place import Place
from delegate.backends.spec import BackendSpec
from delegate.errors import InputError
from delegate.files import needing_scratch_space

RUNTIME = "tflite-c"
_BEAT_SECONDS, _SILENT_SECONDS = 2.0, 10.0
_REBOOT_SECONDS = 180.0
_PART = "delegate-check-part"
# It tells of the board, takes the agent's size and bytes, and finds a folder in which that runs.
_SCRIPT = (
    BEGIN
    + f"""
part() {{ "$@" 2>/dev/null; echo {_PART}; }}
exists() {{ for path; do [ -e "$path" ] && echo "$path"; done; }}
runtimes() {{
  for place in $(echo "$LD_LIBRARY_PATH" | tr : ' ') /usr/local/lib /usr/lib /usr/lib64 \\
      /usr/lib/*-linux-* /lib /vendor/lib64 /system/lib64 /data/local/tmp; do
    for name in lite_c -lite lite; do exists "$place/libtensorflow$name".so*; done
  done
}}
part head -c 20 "$(exists /bin/sh /system/bin/sh | head -n 1)"
part exists /lib/ld-linux* /lib64/ld-linux* /lib/ld-musl-* /system/bin/linker*
part runtimes
part uname -sr
part grep -E '^(model name|CPU part)' /proc/cpuinfo
for file in /proc/device-tree/model /etc/os-release /proc/sys/kernel/arch; do part cat $file; done
read -r size || exit
umask 077
folder= agent=
trap 'cd /; rm -rf "$folder" "$agent"' EXIT
trap exit HUP INT TERM PIPE
for base in "${{TMPDIR:-/tmp}}" /tmp /data/local/tmp /var/tmp /dev/shm "$HOME"; do
  mkdir "$base/$1" 2>/dev/null || continue
  folder=$base/$1
  if [ -z "$agent" ]; then echo send; head -c "$size" >"$folder/agent"
  else cat "$agent/agent" >"$folder/agent"; rm -rf "$agent"; fi
  agent=$folder
  chmod 700 "$folder/agent"
  if problem=$("$folder/agent" </dev/null 2>&1); then
    echo "in $folder"; cd "$folder" && ./agent; exit
  fi
  echo "not $base: $problem" | head -n 1
done
cd /; rm -rf "$folder"; echo nowhere
"""
)


class Connection(Place):
    def __init__(self, board: Board, timeout: float) -> None:
        self._board = replace(board, timeout=timeout)
        super().__init__()
        self._channel: Channel | None = None
        self._talking, self._alone = threading.RLock(), threading.RLock()
        self._closed = threading.Event()
        # Once the board has been lost, threads take turns, so that what takes it down runs alone.
        self._was_lost = False
        self._thread = threading.local()

    def open(self, environment: Environment) -> None:
        if self._board.folder:
            return
        with needing_scratch_space():
            folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="dc."))
        self._board = replace(self._board, folder=folder)
        try:
            facts = self._connect()
        except Lost as why:
            raise InputError(f"cannot reach {self._board.url}: {why}") from None
        reference = (
            f"{environment.runtime} {environment.runtime_version} on {environment.architecture}"
        )
        vars(environment).update(
            facts, reference=reference, runtime_version="unknown", other_runtimes=[]
        )
        threading.Thread(target=self._beat_until_closed, daemon=True).start()

    def located(self, backend: BackendSpec) -> BackendSpec:
        return replace(super().located(backend), board=backend.board and self._board)

    def _connect(self) -> dict[str, object]:
        """Gives fields of the environment. Raises Lost, or InputError if trying again is no use."""
        board, name = self._board, f"delegate-check.{secrets.token_hex(8)}"
        Path(board.folder, "ssh").unlink(missing_ok=True)
        channel = Channel(board.command(_SCRIPT, name, is_first=True), LOGIN_SECONDS)
        try:
            channel.until(MARK)
            header, *texts = (channel.until(f"{_PART}\n".encode()) for _ in range(8))
            loaders, runtimes, system, cpus, model, release, kernel = (
                t.decode(errors="replace") for t in texts
            )
            architecture = building.architecture(header) or "unknown"
            c_library = (
                "glibc"
                if "ld-linux" in loaders
                else "musl"
                if "musl" in loaders
                else "Android's C library"
                if loaders
                else "no dynamic loader"
            )
            if not (runtime := board.runtime or next(iter(runtimes.splitlines()), "")):
                raise InputError(
                    f"{board.url} has no libtensorflowlite_c.so or libtensorflow-lite.so in the "
                    "usual folders",
                    remedy="name its TFLite C library with --board-runtime",
                )
            folder = _install(
                channel, building.agent(architecture, c_library, board.compiler), board, name
            )
        except BaseException:
            channel.close(2)
            raise
        channel.patience, self._channel = _SILENT_SECONDS, channel
        Installed(folder, runtime, architecture).save(board)
        emulation = environments.emulation(architecture, kernel.strip())
        return {
            "board": board.name,
            "architecture": architecture,
            "cpu": emulation or environments.cpu(cpus, model) or architecture,
            "os": environments.system(release, system.strip()),
            "emulated": {"cpu": emulation} if emulation else {},
            "runtime": RUNTIME,
            "runtime_path": runtime,
        }

    def _answers(self) -> bool:
        with self._talking:
            if self._channel:
                with contextlib.suppress(Lost):
                    self._channel.send(b".")
                    if self._channel.take(1) == b".":
                        return True
                self._channel.close()
            self._channel = None
            return False

    def _beat_until_closed(self) -> None:
        """A board that hears nothing takes the link for cut, and cleans up."""
        while not self._closed.wait(_BEAT_SECONDS):
            self._answers()

    def recover(self) -> None:
        self._was_lost = True
        if getattr(self._thread, "turn", None):
            self._thread.turn.enter_context(self._alone)
        with self._talking:
            if self._answers():
                return
            if self._board.reset and not self._closed.is_set():
                subprocess.run(
                    self._board.reset, shell=True, stdin=subprocess.DEVNULL, stdout=sys.__stderr__
                )
            deadline, why = (
                time.monotonic() + max(_REBOOT_SECONDS * self._board.timeout / 60, 10),
                "",
            )
            while time.monotonic() < deadline and not self._closed.is_set():
                try:
                    earlier = Installed.on(self._board).folder
                    self._connect()
                    self._ask('rm -rf "$1"', earlier)  # Its shell may have been killed outright.
                    return
                except Lost as lost:
                    why = str(lost)
                self._closed.wait(0.5)
            self._closed.set()
            raise InputError(f"lost {self._board.url}, and it has not come back: {why}")

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with contextlib.ExitStack() as self._thread.turn:
            if self._was_lost:
                self._thread.turn.enter_context(self._alone)
            yield

    def _ask(self, script: str, *arguments: str) -> str:
        try:
            return ask(self._board, script, *arguments).decode(errors="replace")
        except Lost:
            return ""

    @contextlib.contextmanager
    def private_folder(self) -> Iterator[str]:
        folder = f"{Installed.on(self._board).folder}/{secrets.token_hex(8)}"
        self._ask('mkdir "$1"', folder)
        yield folder
        self._ask('rm -rf "$1"', folder)

    def create(self, files: Iterable[str]) -> None:
        for file in files:
            self._ask(': >"$1"', file)

    def system_files(self, pattern: str) -> dict[str, str]:
        return dict(
            re.findall(r"^(/sys/[^:]*):(.*)", self._ask("grep -H '' /sys/$1", pattern), re.M)
        )

    def close(self) -> None:
        self._closed.set()
        with self._talking, self._resources:
            if self._channel:
                self._channel.close(5)
            self._channel = None


def _install(channel: Channel, agent: bytes, board: Board, name: str) -> str:
    """Gives its folder."""
    channel.send(b"%d\n" % len(agent))
    problems = []
    for _ in range(16):
        word, _, rest = channel.until(b"\n").decode(errors="replace").partition(" ")
        if word == "send":
            channel.send(agent)
        elif word == "in" and rest.endswith(f"/{name}"):
            return rest
        elif word == "not":
            problems.append(rest)
        else:
            break
    remedy = "set TMPDIR there to a folder that is writable and not mounted noexec"
    if problems and not any("denied" in problem for problem in problems):
        remedy = "it may be built for another architecture or C library: see --board-compiler"
    cause = "; ".join(problems) or "no folder is writable"
    raise InputError(f"the agent does not run on {board.url} ({cause})", remedy=remedy)
