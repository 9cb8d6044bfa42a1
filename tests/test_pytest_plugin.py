import contextlib
import getpass
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from delegate.errors import InputError
from delegate.pytest_support import order
from delegate.results.baseline.reader import Baseline
from delegate.sources import suites
from tests.board.boards import free_port, sshd_settings
from tests.support import addition, entry, suite, write_cases

# Each test starts a pytest of its own.
pytestmark = pytest.mark.slow

# The same few of the built-in cases, for pytest and for the command line.
SOME_ITEMS = ("-k", "not armnn/ or armnn/ADD")
SOME_IDS = ("--id", "requested/*,armnn/ADD*")


class Session(NamedTuple):
    status: int
    text: str
    # By id and backend: the verdict, and what pytest made of it.
    items: dict

    @property
    def verdicts(self):
        return {key: verdict for key, (verdict, _) in self.items.items()}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_with(mark):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark.encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


def command(*arguments):
    # Hypothesis's plugin would double the time of each run.
    return [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *map(str, arguments)]


@pytest.fixture
def run_pytest(tmp_path):
    """Runs pytest in `tmp_path`, and sees to it that no process is left."""

    def run(*arguments, env=None):
        mark, report = uuid.uuid4().hex, tmp_path / "junit.xml"
        report.unlink(missing_ok=True)
        done = subprocess.run(
            command(*arguments, f"--junitxml={report}"),
            cwd=tmp_path,
            env=os.environ | {"RUN_MARK": mark} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        wait_for(lambda: not processes_with(mark))
        assert "Traceback" not in done.stdout, done.stdout
        items = {}
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            facts = {each.get("name"): each.get("value") for each in case.iter("property")}
            outcomes = [each.get("type", each.tag) for each in case if each.tag != "properties"]
            if facts:
                outcome = outcomes[0].removeprefix("pytest.") if outcomes else "passed"
                items[facts["id"], facts["backend"]] = (facts["verdict"], outcome)
        return Session(done.returncode, done.stdout, items)

    return run


@pytest.fixture
def three_cases(tmp_path, faulty_library):
    """The flags for cases of 2, 3 and 4 elements, with a fault in the second."""
    write_cases(tmp_path / "c.json", *(addition(size, f"n{size}") for size in (2, 3, 4)))

    def flags(fault, options="elements:3"):
        return [
            *("--delegate-cases=c.json", "--delegate-backend=external"),
            f"--delegate-library={faulty_library}",
            f"--delegate-options=fault:{fault};{options}",
        ]

    return flags


def in_order(session):
    return [session.items[key] for key in sorted(session.items)]


def verdicts_of(run):
    return {(result["id"], result["backend"]): result["verdict"] for result in run.results}


PASSED = ("pass", "passed")


def test_inert_until_asked_for(run_pytest, tmp_path):
    write_cases(tmp_path / "cases.json", addition())
    (tmp_path / "test_own.py").write_text(
        "import sys\n"
        "def test_imports():\n"
        "    ours = {name for name in sys.modules if name.startswith(('delegate', 'numpy'))}\n"
        "    assert ours == {'delegate', 'delegate.pytest_plugin'}\n"
    )
    session = run_pytest()
    assert session.status == 0, session.text
    assert "collected 1 item\n" in session.text


@pytest.mark.parametrize("spread", [[], ["-n2"]], ids=["alone", "xdist"])
def test_suites_get_the_verdicts_of_the_command_line(run_pytest, cli, spread):
    session = run_pytest("--delegate-suites", *SOME_ITEMS, *spread)
    expected = verdicts_of(cli(*SOME_IDS, report=True))
    assert session.status == 0
    assert expected.items() <= session.verdicts.items()
    assert {v for key, v in session.verdicts.items() if key not in expected} <= {"skipped"}
    assert set(session.items.values()) == {PASSED, ("fallback", "skip"), ("skipped", "skip")}


@pytest.mark.parametrize(
    ("fault", "more", "item", "status"),
    [
        ("wrong_value", [], ("wrong", "failure"), 1),
        ("crash_invoke", [], ("crash", "failure"), 1),
        ("hang", ["--delegate-timeout=1"], ("timeout", "failure"), 1),
        ("decline", [], ("fallback", "skip"), 0),
        ("decline", ["--require-delegation"], ("fallback", "failure"), 1),
    ],
)
def test_a_fault_stays_with_its_item(run_pytest, three_cases, fault, more, item, status):
    session = run_pytest(*three_cases(fault), *more)
    assert (session.status, in_order(session)) == (status, [PASSED, item, PASSED])
    assert ("$ delegate-check run c.json --id c/add_suite/n3" in session.text) == bool(status)


def test_items_share_a_worker_and_failures_are_run_again_alone(run_pytest, three_cases):
    session = run_pytest(*three_cases("wrong_after_first", ""))
    assert in_order(session) == [PASSED, ("flaky", "failure"), ("flaky", "failure")]


def test_named_backend_that_passes_nothing_fails_the_run(run_pytest, three_cases):
    session = run_pytest(*three_cases("decline", ""), "-n2")
    assert (session.status, in_order(session)) == (1, [("fallback", "skip")] * 3)
    assert "external was asked for by name and passed no case" in session.text


def test_a_crash_at_exit_fails_the_run(run_pytest, three_cases):
    session = run_pytest(*three_cases("crash_exit"), "-n1")
    assert session.status == 1
    assert (
        "external: when the delegate was destroyed, the process died with SIGABRT" in session.text
    )


def test_baseline(run_pytest, cli, three_cases, faulty, tmp_path):
    run_pytest(*three_cases("wrong_value"), "--delegate-write-baseline=known.csv")
    cli("c.json", *faulty("wrong_value", elements=3), "--write-baseline", "cli.csv")
    known = (tmp_path / "known.csv").read_text()
    assert known == (tmp_path / "cli.csv").read_text()

    (tmp_path / "known.csv").write_text(f"{known}gone,external,crash\n")
    same = run_pytest(*three_cases("wrong_value"), "--delegate-baseline=known.csv", "-n1")
    assert (same.status, in_order(same)) == (0, [PASSED, ("wrong", "xfail"), PASSED])
    assert "stale, as no such case ran: line 5: gone" in same.text

    changed = run_pytest(*three_cases("decline", "elements:4"), "--delegate-baseline=known.csv")
    assert in_order(changed) == [PASSED, ("pass", "failure"), ("fallback", "failure")]
    assert "unexpected pass, where the baseline has wrong" in changed.text


def test_what_an_old_baseline_does_not_list_fails(run_pytest, faulty_library, tmp_path):
    (tmp_path / "known.csv").write_text("armnn/SUB_FP32,external,wrong\n")
    session = run_pytest(
        *("--delegate-suites", "--delegate-backend=external", "--delegate-baseline=known.csv"),
        *(f"--delegate-library={faulty_library}", "--delegate-options=fault:wrong_value"),
        *("-k", "SUB_FP32_ or MUL_FP32_", "-rx"),
    )
    assert session.status == 1
    assert "armnn/SUB_FP32 - as in the baseline: wrong" in session.text


def test_run_that_stops_early_writes_no_baseline(run_pytest, three_cases, tmp_path):
    session = run_pytest(*three_cases("wrong_value"), "-x", "--delegate-write-baseline=known.csv")
    assert session.status == 1
    assert not (tmp_path / "known.csv").exists()


def test_names_stay_text_and_unsupported_is_no_pass(run_pytest, tmp_path):
    name = "<b>\x1b[2J'::[x],\n"
    wrong = suite("Add", [entry([1]), entry([1])], [entry([3])], name)
    unknown = suite("No\x1bSuch", [entry([1])], [entry([1])], name)
    write_cases(tmp_path / "c.json", wrong, unknown)
    session = run_pytest("--delegate-cases=c.json", "--delegate-backend=builtin", "-v", "-rA")
    assert in_order(session) == [("wrong", "failure"), ("unsupported", "skip")]
    assert "\x1b" not in session.text


def test_own_tests_run_only_when_named_and_k_selects(run_pytest, tmp_path):
    (tmp_path / "test_own.py").write_text("def test_tile(): pass")
    flags = ["--delegate-suites", "--delegate-backend=builtin", "-k", "tile", "-q", "--co"]
    alone, both = (run_pytest(*flags, *paths).text for paths in ([], ["test_own.py"]))
    assert "delegate-check::builtin::armnn/Tile_Float32" in alone
    assert "ADD" not in alone
    assert ("test_own.py::test_tile" in alone, "test_own.py::test_tile" in both) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--delegate-cases=gone.json", "-n1"], "gone.json: cannot read it"),
        (["--delegate-cases=bad"], "bad: "),
        (["--delegate-suites", "--delegate-baseline=bad"], "line 1: expected id,backend,verdict"),
        (["--delegate-suites", "--delegate-backend=quantum"], "unknown backend 'quantum'"),
        (["--delegate-suites", "--delegate-timeout=nan"], "seconds above 0"),
        (["--delegate-suites", "--delegate-runtime=x"], "unknown runtime 'x'"),
        (["--delegate-suites", "--delegate-library=./gone.so", "-n1"], "cannot load external"),
        (["--delegate-backend=CpuRef"], "--delegate-backend needs --delegate-suites or"),
    ],
)
def test_bad_input_is_a_usage_error(run_pytest, tmp_path, arguments, cause):
    (tmp_path / "bad").write_text("[{")
    session = run_pytest(*arguments)
    assert session.status == pytest.ExitCode.USAGE_ERROR
    assert cause in session.text


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_pytest(three_cases, tmp_path, ending):
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        command(*three_cases("hang"), "-v"),
        cwd=tmp_path,
        env=os.environ | {"RUN_MARK": mark},
        stdout=subprocess.PIPE,
        text=True,
        # A shell that starts this test in the background has it ignore SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stdout if "PASSED" in line)
        assert len(processes_with(mark)) >= 3
        process.send_signal(ending)
        process.communicate(timeout=30)
    wait_for(lambda: not processes_with(mark))


def test_order_does_not_depend_on_the_versions_of_python_and_numpy(tmp_path):
    (tmp_path / "known.csv").write_text("a,builtin,wrong")
    jobs = {"builtin": list(suites.source([])("builtin"))}
    sent = order.Order(
        jobs, [], None, {}, None, 1, Baseline(tmp_path / "known.csv"), False, [], [], None
    )
    version, packed, _ = order.pack(sent)
    assert b"numpy" not in packed
    assert b"pathlib" not in packed
    assert order.unpack(version, packed).baseline.path == tmp_path / "known.csv"
    with pytest.raises(InputError, match="and the controller 0"):
        order.unpack("0", packed)


@pytest.fixture
def board(tmp_path):
    """An sshd on loopback. Gives the --tx flag for a node there, in an empty folder."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (sshd and shutil.which("ssh") and shutil.which("ssh-keygen")):
        pytest.skip("needs OpenSSH's server and client")
    folder = tmp_path / "ssh"
    folder.mkdir()
    port = free_port()
    (folder / "sshd_config").write_text(sshd_settings(folder, port))
    (folder / "known_hosts").write_text(f"board {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nHostKeyAlias board\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nBatchMode yes\n"
    )
    if os.geteuid() == 0:  # As root, sshd needs this folder, which its service would have made.
        os.makedirs("/run/sshd", exist_ok=True)

    def node(**environment):
        variables = "".join(f"//env:{name}={value}" for name, value in environment.items())
        place = f"python={sys.executable}//chdir={folder}/home"
        return f"--tx=ssh=board//ssh_config={folder}/config//{place}{variables}"

    serve = [sshd, "-D", "-E", folder / "log", "-f", folder / "sshd_config"]
    (folder / "log").touch()
    with subprocess.Popen(serve) as server:
        try:
            wait_for(lambda: server.poll() or "listening" in (folder / "log").read_text())
            assert server.poll() is None, (folder / "log").read_text()
            yield node
        finally:
            server.terminate()


def test_xdist_over_ssh_gets_the_verdicts_of_a_local_run(
    run_pytest, cli, board, faulty, faulty_library, tmp_path
):
    """Only the nodes know the delegate, and only the controller has the case file."""
    write_cases(tmp_path / "c.json", addition(3), addition(4))
    fault = faulty("crash_invoke", elements=4)
    local = verdicts_of(cli(*SOME_IDS, *fault, report=True))
    local |= verdicts_of(cli("c.json", *fault, report=True))
    assert {"pass", "crash"} <= set(local.values())

    mark = uuid.uuid4().hex
    node = board(ARMNN_DELEGATE=faulty_library, RUN_MARK=mark)
    flags = ["--delegate-suites", "--delegate-cases=c.json", "--delegate-backend=external"]
    flags += SOME_ITEMS
    session = run_pytest(*flags, f"--delegate-options={fault[-1]}", "--dist=load", node, node)
    assert (session.status, session.verdicts) == (1, local)
    assert (tmp_path / "ssh/log").read_text().count("Accepted publickey") == 2
    wait_for(lambda: not processes_with(mark))


def test_node_that_finds_other_backends_is_a_usage_error(run_pytest, board, faulty_library):
    session = run_pytest("--delegate-suites", "--dist=each", board(ARMNN_DELEGATE=faulty_library))
    assert session.status == pytest.ExitCode.USAGE_ERROR
    assert "give --delegate-backend (on board)" in session.text
