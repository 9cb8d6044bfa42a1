"""The fork server as this tool starts it. It imports nothing slow, so that it can start early."""

from delegate.backends import runtimes
from delegate.workers.fork_server import ForkServer


class RuntimeServer(ForkServer):
    def __init__(self, runtime: str | None, modules: list[str]) -> None:
        super().__init__(modules, runtimes.choose(runtime))
        self.runtime_named = runtime is not None


def fork_server(runtime: str | None, *preload: str) -> RuntimeServer:
    """`preload` names the modules that jobs will need. The greeting is the runtime's version."""
    return RuntimeServer(runtime, ["delegate.engine.run.warm_up", *preload])
