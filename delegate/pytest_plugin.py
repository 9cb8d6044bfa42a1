"""The pytest plugin's flags. Every pytest run imports this, so the rest waits until asked for."""

import pytest

_ASKING = ("--delegate-suites", "--delegate-cases", "--delegate-models")
_SETTINGS = {
    "--delegate-library": ("LIB", "the delegate, as a path on the machine that runs the cases"),
    "--delegate-options": ("K:V;K:V", "options for the delegate"),
    "--delegate-runtime": ("NAME", "litert, tflite-runtime or tensorflow"),
    "--delegate-threads": ("N,N", "each count of threads has its own verdict"),
    "--delegate-board": ("URL", "run the backends on ssh://[USER@]HOST[:PORT] or adb://[SERIAL]"),
    "--delegate-board-runtime": ("LIB", "the board's TFLite C library"),
    "--delegate-board-reset": ("COMMAND", "run here when the board is lost"),
    "--delegate-timeout": ("SECONDS", "the limit for one case"),
    "--delegate-baseline": ("FILE", "fail exactly the cases whose verdicts differ from this file"),
    "--delegate-write-baseline": ("FILE", "write all that did not pass as a baseline"),
}
# Also the key under which pytest-xdist passes our order to its nodes.
_NAME = "delegate-check"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup(_NAME, "checking a TFLite delegate")
    group.addoption("--delegate-suites", action="store_true", help="run the built-in suites")
    group.addoption(
        "--delegate-cases", action="append", metavar="PATH", help="run a case file or a folder"
    )
    group.addoption(
        "--delegate-models", action="append", metavar="PATH", help="check a .tflite or a folder"
    )
    group.addoption(
        "--delegate-input", action="append", metavar="PATH", help="inputs for those models"
    )
    group.addoption(
        "--delegate-backend",
        action="append",
        metavar="NAME",
        help="a backend; repeated or with commas (default: those available)",
    )
    for flag, (metavar, text) in _SETTINGS.items():
        group.addoption(flag, metavar=metavar, help=text)
    group.addoption("--require-delegation", action="store_true", help="a fallback fails")


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        is_asked_for = _NAME in config.workerinput
    else:
        is_asked_for = any(map(config.getoption, _ASKING))
        for flag in ("--delegate-backend", "--delegate-input", *_SETTINGS, "--require-delegation"):
            if config.getoption(flag) and not is_asked_for:
                raise pytest.UsageError(f"{flag} needs {' or '.join(_ASKING)}")
    if is_asked_for:
        from delegate.pytest_support import controller

        controller.start(config)
