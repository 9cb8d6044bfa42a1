import json
import os
import select
import shutil
import subprocess
import sys

import pytest

from delegate.cli import main
from tests.support import Run

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe"""
_PATIENCE_SECONDS = 120
_EVALUATION = {"returnByValue": True, "awaitPromise": True}


@pytest.fixture
def render(tmp_path, monkeypatch, capsys):
    """Runs `report` in `tmp_path`, and in this process, which is far quicker than `cli`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        path = tmp_path / "rendered.json"
        path.unlink(missing_ok=True)
        words = ["delegate-check", "report", "--json", path, *arguments]
        monkeypatch.setattr(sys, "argv", list(map(str, words)))
        with pytest.raises(SystemExit) as exit:
            main()
        document = json.loads(path.read_text("utf-8")) if path.exists() else None
        return Run(exit.value.code, *capsys.readouterr(), document)

    return run


class Browser:
    """One tab of Chromium, driven by its DevTools protocol."""

    def __init__(self, process):
        self._process = process
        self._unread = b""
        self._session = {}
        self._events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0]
            data = self._process.stdout.read(65536)
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(message))
        return self._events[-1]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _navigate(self, url):
        self._events.clear()
        self.call("Page.navigate", url=url)
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def open(self, path, fragment="", width=1200):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        if fragment:
            self._navigate("about:blank")  # Or the page that is open would not be loaded again.
        self._navigate(path.as_uri() + fragment)
        requests = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, **_EVALUATION)
        assert "exceptionDetails" not in answer, answer
        assert not self._seen("Runtime.exceptionThrown", "Log.entryAdded")
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map((e) => {expression})")

    def click(self, selector):
        event = "new MouseEvent('click', {bubbles: true, cancelable: true})"
        assert self.each(selector, f"e.dispatchEvent({event})")

    def centre(self, selector):
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def in_view(self, selector):
        """Whether the first such element is on the screen, and neither covered nor cut off."""
        top = "document.elementFromPoint({x}, {y})".format(**self.centre(selector))
        return self.each(selector, f"e.contains({top})")[0]

    def press(self, selector):
        """Clicks the first such element with the mouse, as a user does."""
        if not self.in_view(selector):
            self.each(selector, "e.scrollIntoView({block: 'center'})")
        mouse = {**self.centre(selector), "button": "left", "clickCount": 1}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, **mouse)

    def ids(self):
        return self.each(".case button")

    def back(self):
        self.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")

    def enter(self, selector, value):
        event = "new Event('input', {bubbles: true})"
        assert self.each(selector, f"(e.value = {json.dumps(value)}, e.dispatchEvent({event}))")


@pytest.fixture
def show(render, browser, tmp_path):
    """Renders saved reports as a.html, and opens it."""

    def run(*arguments, width=1200):
        render(*arguments, "--html", "a.html")
        browser.open(tmp_path / "a.html", width=width)
        return browser

    return run


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    flags = [*_FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # It does not start as root otherwise.
    # The protocol runs over descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *flags]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
