"""`--board`, and the command that runs a script there."""

import os
import re
import shlex
from dataclasses import dataclass

from delegate.errors import InputError

_SSH = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@+\\-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<address>[\w:.%-]+)\])"
    r"(?::(?P<port>\d{1,5}))?/?",
    re.IGNORECASE,
)
_ADB = re.compile(r"adb://(?P<serial>\w[\w.:@-]*)?/?", re.IGNORECASE)
# A socket's path holds about a hundred bytes, and ssh adds to it.
_LONGEST_FOLDER = 70


@dataclass(frozen=True)
class Board:
    url: str
    runtime: str = ""
    reset: str = ""
    compiler: str = ""
    # Once it is connected: a private folder on this machine, and the limit for one step there.
    folder: str = ""
    timeout: float = 0.0

    @property
    def name(self) -> str:
        found = _SSH.fullmatch(self.url)
        place = self.url.partition("://")[2].rstrip("/")
        return (place.removeprefix(f"{found['user']}@") if found else place) or "adb"

    @property
    def arguments(self) -> list[str]:
        runtime = ["--board-runtime", self.runtime] * bool(self.runtime)
        return [
            "--board",
            self.url,
            *runtime,
            *["--board-compiler", self.compiler] * bool(self.compiler),
        ]

    def command(self, script: str, *arguments: str, is_first: bool = False) -> list[str]:
        """Later commands share the first's connection, so a password is asked for once."""
        remote = shlex.join(["sh", "-c", script, "sh", *arguments])
        if found := _ADB.fullmatch(self.url):
            return ["adb", *["-s", found["serial"]] * bool(found["serial"]), "shell", "-T", remote]
        found = _SSH.fullmatch(self.url)
        assert found
        words = ["ssh", "-T", "-o", "ConnectTimeout=20"]
        if re.fullmatch(rf"[\w./-]{{1,{_LONGEST_FOLDER}}}", self.folder, re.ASCII):
            words += [
                "-o",
                f"ControlPath={os.path.join(self.folder, 'ssh')}",
                "-o",
                "ControlPersist=no",
            ]
            words += ["-o", f"ControlMaster={'auto' if is_first else 'no'}"]
        words += ["-p", found["port"]] * bool(found["port"]) + ["-l", found["user"]] * bool(
            found["user"]
        )
        return [*words, found["host"] or found["address"], remote]


def parse(
    url: str | None, runtime: str | None, reset: str | None, compiler: str | None = None
) -> Board | None:
    if url is None:
        if runtime or reset or compiler:
            raise InputError("--board-runtime, --board-reset and --board-compiler need --board")
        return None
    found = _SSH.fullmatch(url) or _ADB.fullmatch(url)
    if not found or not 0 < int(found.groupdict().get("port") or 1) < 2**16:
        raise InputError(f"--board {url!r} is not ssh://[USER@]HOST[:PORT] or adb://[SERIAL]")
    return Board(url, runtime or "", reset or "", compiler or "")
