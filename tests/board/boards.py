"""Boards with no Python, from .ci/make-boards, behind a real sshd or adbd on loopback."""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def sshd_settings(folder, port):
    """Makes the keys `host` and `user` in the folder, which is also the login's home.

    Bash reads ~/.bashrc under sshd, and this machine's may be slow, or hold a lock when killed.
    """
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    return (
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        f"StrictModes no\nUsePAM no\nPermitUserRC no\nSetEnv HOME={folder}\n"
    )


class Board:
    """`folder` is its /opt, and `folder/tmp` its /tmp. `env` has an ssh that trusts it."""

    def __init__(self, root, folder, banner="", mount_options="rw"):
        self.root, self.folder, self.port = root, folder, free_port()
        self.url, self.tmp = f"ssh://root@127.0.0.1:{self.port}", folder / "tmp"
        for name in ("tmp", "bin"):
            (folder / name).mkdir(parents=True)
        self.script(
            "enter",
            f"""exec unshare -m sh -c '
            mount --bind {folder} {root}/opt; mount --bind -o {mount_options} {self.tmp} {root}/tmp
            mount -o bind,ro {root}/root {root}/root
            mount --rbind /proc {root}/proc; mount --rbind /dev {root}/dev
            mount -t tmpfs -o ro none {root}/dev/shm
            exec env -i HOME=/root PATH=/bin /usr/sbin/chroot {root} "$@"' sh "$@"
            """,
        )
        self.script(
            "login",
            f'printf %s {shlex.quote(banner)}; exec {folder}/enter sh -c "$SSH_ORIGINAL_COMMAND"',
        )
        (folder / "sshd").write_text(
            f"{sshd_settings(folder, self.port)}ForceCommand {folder}/login\n"
        )
        (folder / "known").write_text(f"* {(folder / 'host.pub').read_text()}")
        (folder / "ssh").write_text(
            f"IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
        )
        self.script("bin/ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh "$@"')
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self.server = None

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)

    def on_login(self, pattern, commands):
        """Runs them before each command that fits the shell's pattern."""
        rest = (self.folder / "login").read_text().partition("\n")[2]
        self.script("login", f"case $SSH_ORIGINAL_COMMAND in {pattern}) {commands};; esac; {rest}")

    def install(self, library):
        """Its path on the board."""
        shutil.copy(library, self.folder)
        return f"/opt/{Path(library).name}"

    def start(self):
        Path("/run/sshd").mkdir(exist_ok=True)
        self.server = subprocess.Popen(["/usr/sbin/sshd", "-Df", self.folder / "sshd"])
        wait_until(lambda: listens(self.port))
        return self

    def processes(self, word=b""):
        """Those that run in its root with its /opt."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_ours = (process / "root/opt").samefile(self.folder)
                found += [int(process.name)] * (
                    is_ours and word in (process / "cmdline").read_bytes()
                )
        return found

    def kill(self, pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def cut_links(self):
        self.kill(set(descendants(self.server.pid)) - set(self.processes()))

    def stop(self):
        """As when it loses power."""
        everything = [*descendants(self.server.pid), *self.processes()]
        self.server.kill()
        self.server.wait()
        self.kill(everything)

    def is_clean(self):
        return not self.processes() and not list(self.tmp.iterdir())


class AdbBoard(Board):
    """adbd listens on every address, so it and adb's server get a network of their own."""

    def start(self):
        launch = "/bin/ip link set lo up; exec /usr/sbin/adbd"
        self.server = subprocess.Popen(["unshare", "-n", self.folder / "enter", "sh", "-c", launch])
        network = (
            Path(f"/proc/{self.server.pid}/net/tcp6"),
            Path(f"/proc/{self.server.pid}/net/tcp"),
        )
        wait_until(lambda: any(":15B3 " in f.read_text() for f in network if f.exists()))
        adb = f"nsenter -n -t {self.server.pid} env HOME={self.folder} {shutil.which('adb')}"
        self.script("bin/adb", f'exec {adb} "$@"')
        self._adb = subprocess.Popen([self.folder / "bin/adb", "nodaemon", "server"])
        wait_until(lambda: any(":13AD " in f.read_text() for f in network if f.exists()))
        subprocess.run([self.folder / "bin/adb", "wait-for-device"], check=True, timeout=30)
        self.url = "adb://emulator-5554"
        return self

    def stop(self):
        self._adb.kill()
        self._adb.wait()
        super().stop()

    def is_clean(self):
        return self.processes() == [self.server.pid] and not list(self.tmp.iterdir())
