"""The fork server as this tool starts it. It imports nothing slow, so that it can start early."""

from delegate.runtime import runtimes
from delegate.workers.fork_server import ForkServer


def fork_server(runtime: str | None, *preload: str) -> ForkServer:
    """`preload` names the modules that jobs will need. The greeting is the runtime's version."""
    return ForkServer(["delegate.engine.warm_up", *preload], runtimes.choose(runtime))
