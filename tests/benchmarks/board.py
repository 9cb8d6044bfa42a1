"""A sweep through ssh against one on this machine, and the agent's own memory.

As a program, it is ssh's ProxyCommand for a link with 20 ms of round trip.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.sweep import TOOL, show, timed
from tests.board.boards import Board, wait_until

SWEEP = [*TOOL, "sweep", "--backend", "builtin", "--operator", "SUB,MUL", "--cases", "20000"]
# TFLite 2.14 rejects or aborts on these, and the rest pass.
SWEEP += ["-tce", "*16*,*size=0*,*rank=5*,*rank=6*"]


def _own_memory(board):
    """Of the agent in mid-sweep, in MB: all that is not a library's file."""
    command = [*SWEEP, "--board", board.url]
    with subprocess.Popen(command, env=os.environ | board.env, stdout=subprocess.DEVNULL):
        wait_until(lambda: board.processes(b"serve"))
        time.sleep(3)
        lines = (Path(f"/proc/{pid}/status").read_text() for pid in board.processes(b"serve"))
        return sum(int(each.partition("RssAnon:")[2].split()[0]) for each in lines) / 1000


def measure():
    with tempfile.TemporaryDirectory() as folder:
        board = Board(Path(os.environ["DELEGATE_CHECK_BOARDS"], "amd64"), Path(folder)).start()
        try:
            said = timed(*SWEEP, "--board", board.url, env=os.environ | board.env)[1]
            print(f"{said.splitlines()[-1]}; against the same on this machine, medians of 3")
            near = (settings := board.folder / "ssh").read_text()
            far = f"{near}ProxyCommand {sys.executable} -m {__name__} %p\n"
            for label, text in (("through ssh", near), ("with 20 ms of round trip", far)):
                settings.write_text(text)
                ratios = [
                    timed(*SWEEP, "--board", board.url, env=os.environ | board.env)[0]
                    / timed(*SWEEP)[0]
                    for _ in range(3)
                ]
                show(label, f"{statistics.median(ratios):.2f}")
            settings.write_text(near)
            show("the agent, with the runtime's own heap", f"{_own_memory(board):.1f} MB")
        finally:
            board.stop()


async def _relay(port):
    loop, incoming = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(incoming), sys.stdin)
    outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def delay(source, target):
        while data := await source.read(2**20):
            loop.call_later(0.01, target.write, data)
        await asyncio.sleep(0.02)

    both = map(asyncio.create_task, (delay(incoming, writer), delay(reader, outgoing)))
    await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)


if __name__ == "__main__":
    asyncio.run(_relay(int(sys.argv[1])))
