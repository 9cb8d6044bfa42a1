"""A board behind a real sshd gives what a run on this machine gives, whatever befalls the link."""

import os
import shutil
import subprocess
import sys
import threading

import pytest

import delegate
from delegate.backends.board import building
from tests.board.boards import AdbBoard, wait_until
from tests.sources.model.nets import CODES, Net, keypoints, loop, reproduce, signatures
from tests.support import ROOT, addition, compiled_delegate, write_cases

pytestmark = pytest.mark.board
SWEEP = ["sweep", "--operator", "TILE,NEG", "--cases", 1500]


@pytest.fixture
def board(new_board):
    return new_board()


@pytest.fixture
def there(cli, board, faulty_library):
    """Runs a command on the board, with the faulty delegate."""
    library = board.install(faulty_library)

    def run(*arguments, fault="none", **options):
        text = ";".join(f"{key}:{value}" for key, value in {"fault": fault, **options}.items())
        flags = ["--backend", "external", "--delegate", library, "--delegate-options", text]
        return cli(*arguments, "--board", board.url, *flags, report=True, env=board.env)

    return run


def essence(run):
    fields = ("id", "verdict", "reason", "symptom", "stage", "signal", "difference", "plan")
    return [{name: result.get(name) for name in fields} for result in run.results]


@pytest.mark.parametrize(
    "fault",
    [
        *("none", "decline", "wrong_value", "write_nothing", "raise_prepare", "raise_invoke"),
        *("crash_prepare", "crash_invoke", "hang", "crash_destroy", "wrong_after_first"),
    ],
)
def test_a_fault_is_what_it_is_on_this_machine(cli, faulty, there, tmp_path, fault):
    cases = [write_cases(tmp_path / "c.json", *map(addition, (2, 3, 5))), "--timeout", 0.5]
    options = {"elements": 3, "say": "hello"}
    far, near = (
        there(*cases, fault=fault, **options),
        cli(*cases, *faulty(fault, **options), report=True),
    )
    assert (far.status, essence(far)) == (near.status, essence(near))
    assert "hello" in far.results[1]["log"]


def test_a_model_is_narrowed_saved_repaired_and_timed(cli, faulty, there, board, tmp_path):
    model = keypoints().save(tmp_path / "m.tflite")
    pair = {"operator": CODES["MUL"], "after": CODES["GATHER_ND"]}
    far = there("model", model, "--save-failures", "out", fault="wrong_value", **pair)
    near = cli("model", model, *faulty("wrong_value", **pair), report=True)
    assert [r["verdict"] for r in far.results] == [r["verdict"] for r in near.results]
    assert far.report["findings"][0]["shrunk"]["name"] == "nodes 8-9 GATHER_ND, MUL"
    [folder] = (tmp_path / "out").iterdir()
    assert reproduce(folder).returncode == 1
    assert not any(b"127.0.0.1" in file.read_bytes() for file in folder.iterdir())
    facts = far.report["environment"]
    assert (facts["runtime"], facts["runtime_version"], facts["board"]) == (
        "tflite-c",
        "2.14.1",
        f"127.0.0.1:{board.port}",
    )
    repaired = there(
        "repair", model, "-o", "out.tflite", fault="wrong_value", operator=CODES["MUL"]
    )
    assert [edit["kind"] for edit in repaired.report["repair"]["edits"]] == ["pin"]
    timed = there(
        "profile",
        model,
        "--seconds",
        0.3,
        fault="decline",
        operator=CODES["MUL"],
        sleeps=CODES["SUB"],
    )
    steps = timed.results[-1]["timing"]["steps"]
    assert [step["median_ms"] >= 50 for step in steps] == [False, False, True]


def test_subgraphs_and_signatures_have_their_plans(cli, faulty, there, tmp_path):
    nets = {"first": Net(), "second": Net()}
    for net in nets.values():
        net.node("NEG", [net.node("TANH", [net.input([1, 4], shape_signature=(-1, 4))])])
    models = [loop(tmp_path / "loop.tflite"), signatures(tmp_path / "two.tflite", **nets)]
    for fault in ("decline", "drift"):
        far = there("model", *models, fault=fault, operator=CODES["NEG"])
        near = cli("model", *models, *faulty(fault, operator=CODES["NEG"]), report=True)
        taken = [
            [(r["verdict"], [s for s in r.get("plan", ()) if s["delegated"]]) for r in run.results]
            for run in (far, near)
        ]
        assert taken[0] == taken[1]


def test_weights_cross_the_link_once(there, board, tmp_path):
    net = Net()
    net.dense(net.dense(net.dense(net.input([1, 500]), 500), 500), 500)
    model = net.save(tmp_path / "m.tflite")
    real = (board.folder / "bin/ssh").rename(board.folder / "real")
    board.script("bin/ssh", f'exec {real} "$@" < <(exec tee -a {tmp_path}/sent)')
    (board.folder / "bin/ssh").write_text(
        (board.folder / "bin/ssh").read_text().replace("/bin/sh", "/bin/bash")
    )
    assert there("model", model).status == 0
    assert 1 < (tmp_path / "sent").stat().st_size / model.stat().st_size < 1.2


@pytest.mark.parametrize("mishap", ["agent", "keeper", "link", "server"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_broken_run_gives_the_report_of_an_unbroken_one(there, board, mishap, workers):
    arguments, count = [*SWEEP, "-j", workers], board.folder / "count"
    options = {"fault": "wrong_value", "elements": 7}
    unbroken = there(*arguments, **options)
    struck = []

    def strike():
        for _ in range(2):
            wait_until(lambda: (board.folder / "loads").exists() and board.processes(b"serve"))
            wait_until(lambda: sum(map(read_bytes, board.processes(b"serve"))) > 200_000)
            if mishap == "server":
                board.stop()
                for left in board.tmp.iterdir():  # As a restart empties /tmp.
                    shutil.rmtree(left)
                board.start()
            elif mishap == "link":
                board.cut_links()
            else:
                board.kill(board.processes(b"./agent\0serve" if mishap == "agent" else b"./agent"))
            struck.append(mishap)

    thread = threading.Thread(target=strike)
    thread.start()
    broken = there(*arguments, "--board-reset", f"echo >>{count}", loads="/opt/loads", **options)
    thread.join()
    assert len(struck) == 2
    assert (broken.status, essence(broken)) == (unbroken.status, essence(unbroken))
    assert count.exists() == (mishap != "agent")


def read_bytes(pid):
    try:
        with open(f"/proc/{pid}/io") as file:
            return int(file.readline().split()[1])
    except OSError:
        return 0


@pytest.mark.parametrize("workers", [1, 2])
def test_only_a_case_that_takes_the_board_down_alone_is_a_crash(cli, board, tmp_path, workers):
    library = board.install(compiled_delegate("device", tmp_path))
    cases = write_cases(tmp_path / "c.json", *map(addition, range(2, 9)))
    # The delegate kills the process group of the shell that holds the link.
    board.on_login("*umask*", f"echo $$ >{board.folder}/group")
    options = ["--delegate-options", "when_applied:reset;group:/opt/group;size:5"]
    reset = ["--board-reset", f"rm -rf {board.tmp}/*", "-j", workers]
    run = cli(
        cases,
        "--board",
        board.url,
        "--backend",
        "external",
        "--delegate",
        library,
        *options,
        *reset,
        report=True,
        env=board.env,
    )
    assert [r.get("reason") for r in run.results] == [None] * 3 + ["took_the_board_down"] + [
        None
    ] * 3
    assert run.verdicts() == {"pass": 6, "crash": 1}


def test_a_board_that_stays_away_gives_no_verdict(there, board):
    def strike():
        wait_until(lambda: sum(map(read_bytes, board.processes(b"serve"))) > 200_000)
        board.cut_links()
        board.server.kill()

    threading.Thread(target=strike).start()
    run = there(*SWEEP, "--timeout", 1)
    assert (run.status, "has not come back" in run.err, "crash" in run.out) == (
        2,
        True,
        False,
    )


def test_nothing_stays_behind_when_the_pc_is_killed_in_a_hang(board, faulty_library):
    flags = [
        "--backend",
        "external",
        "--delegate",
        board.install(faulty_library),
        "--delegate-options",
        "fault:hang",
    ]
    command = [sys.executable, "-m", "delegate", "--board", board.url, *flags]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | board.env) as process:
        wait_until(lambda: sum(map(read_bytes, board.processes(b"serve"))) > 20_000)
        process.kill()
    wait_until(board.is_clean)


def test_a_banner_and_hostile_names_are_only_text(cli, new_board, faulty_library):
    board = new_board(banner="Welcome!\n\x01\x1b[2J no newline")
    name = "a b;$(touch opt)'\"`x`.so"
    shutil.copy(faulty_library, board.folder / name)
    flags = ["--delegate", f"/opt/{name}", "--delegate-options", "say:$(touch /opt/touched) '"]
    run = cli(
        "--id",
        "armnn/ADD_FP32",
        "--board",
        board.url,
        "--backend",
        "external",
        *flags,
        report=True,
        env=board.env,
    )
    assert (run.status, run.results[0]["log"]) == (0, "$(touch /opt/touched) '")
    assert not (board.folder / "touched").exists()


def test_the_login_files_of_this_machine_are_not_run(board):
    board.script("login", "echo $HOME")
    home = subprocess.check_output([board.folder / "bin/ssh", board.url, "true"], text=True)
    assert home == f"{board.folder}\n"


def test_a_slow_login_is_waited_for(cli, board):
    board.on_login("*serve*", "sleep 32")
    run = cli("--id", "armnn/ADD_FP32", "--board", board.url, "--backend", "builtin", env=board.env)
    assert (run.status, run.err) == (0, "")


@pytest.mark.parametrize(
    "garbage",
    ["yes", "printf 'delegate-check-begins\\n'; yes", "printf 'delegate-check-begins\\n\\0\\0'"],
)
def test_garbage_in_place_of_the_agent_is_a_clear_error(cli, board, garbage):
    board.on_login("*serve*", f"{garbage}; exit")
    run = cli("--board", board.url, "--backend", "builtin", env=board.env)
    assert (run.status, "lost the board's agent" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--board-runtime", "/opt/none.so"], "No such file"),
        (["--board-runtime", "libm.so.6"], "lacks the symbol TfLiteVersion"),
        (["--delegate", "libm.so.6"], "lacks the symbol tflite_plugin_create_delegate"),
        (
            ["--delegate", "/opt/libarmnnDelegate.so"],
            "built for aarch64, and the board's architecture is x86_64",
        ),
    ],
)
def test_doctor_explains_what_does_not_load(cli, board, flags, words):
    board.install(board.root.parent / "arm64/usr/lib/libarmnnDelegate.so")
    run = cli("doctor", "--board", board.url, *flags, env=board.env)
    assert (run.status, words in run.out) == (2, True)


def test_doctor_explains_a_folder_that_runs_nothing(cli, new_board):
    board = new_board(mount_options="noexec")
    run = cli("doctor", "--board", board.url, env=board.env)
    assert (run.status, "noexec" in run.out) == (2, True)


def test_several_boards_are_compared(cli, new_board, tmp_path):
    first = new_board()
    others = [new_board("arm64"), new_board("armhf")]
    (first.folder / "ssh").write_text(
        "".join(f"IdentityFile {b.folder}/user\n" for b in (first, *others))
        + f"UserKnownHostsFile {' '.join(f'{b.folder}/known' for b in (first, *others))}\n"
    )
    flags = [word for board in (first, *others) for word in ("--board", board.url)]
    run = cli(
        *flags,
        "--backend",
        "builtin",
        "--id",
        "requested/*",
        "--html",
        "r.html",
        report=True,
        env=first.env,
    )
    assert (run.status, run.verdicts()) == (0, {"pass": 72})
    boards = run.report["boards"]
    assert [(b["architecture"], bool(b["emulated"])) for b in boards] == [
        ("x86_64", False),
        ("aarch64", True),
        ("armv7l", True),
    ]


def test_a_board_behind_adb(cli, new_board, faulty_library):
    board = new_board(kind=AdbBoard)
    run = cli(
        "--board", board.url, "--backend", "CpuRef", "--id", "armnn/*", env=board.env, report=True
    )
    assert (run.status, run.verdicts()["pass"] > 240) == (0, True)
    library = [
        "--delegate",
        board.install(faulty_library),
        "--delegate-options",
        "fault:crash_invoke",
    ]
    run = cli(
        "sweep",
        "--id",
        "sweep/ADD",
        "--board",
        "adb://",
        "--backend",
        "external",
        *library,
        env=board.env,
        report=True,
    )
    assert [(r["verdict"], r["signal"]) for r in run.results] == [("crash", "SIGSEGV")]


def test_a_cache_stays_on_the_board(cli, board, converted):
    flags = ["--board", board.url, "--backend", "builtin", "--id", "*/whole", "--min-agreement", 1]
    run = cli("model", converted / "float32.tflite", *flags, env=board.env, report=True)
    assert (run.status, run.results[0]["agreement"]["count"]) == (0, 24)


def test_the_api_and_pytest(board, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", board.env["PATH"])
    model = keypoints().save(tmp_path / "m.tflite")
    assert delegate.check_model(model, board=board.url, backends="CpuRef")[-1].verdict == "pass"
    assert (
        delegate.run(delegate.load_cases()[:1], board=board.url, backends="CpuRef")[0].verdict
        == "pass"
    )
    flags = [
        "--delegate-models=m.tflite",
        f"--delegate-board={board.url}",
        "--delegate-backend=CpuRef",
    ]
    session = subprocess.run(
        [sys.executable, "-m", "pytest", *flags], cwd=tmp_path, capture_output=True
    )
    assert (session.returncode, b"tflite-c" in session.stdout) == (0, True)


@pytest.mark.parametrize(("architecture", "backend"), [("amd64", "CpuRef"), ("arm64", "CpuAcc")])
def test_the_suites_give_the_verdicts_of_a_local_run(cli, new_board, architecture, backend):
    board = new_board(architecture)
    run = cli(
        "--board",
        board.url,
        "--backend",
        backend,
        "--baseline",
        ROOT / "docker/baselines/suites.txt",
        env=board.env,
    )
    assert run.status == 0, run.out


def test_a_real_fault_of_cpuacc_is_found_and_repaired(cli, new_board, shared):
    board = new_board("arm64")
    flags = ["--board", board.url, "--backend", "CpuAcc"]
    run = cli("model", shared / "inputs/lookup.tflite", *flags, env=board.env)
    assert (run.status, "GATHER_ND gives zeros" in run.out) == (1, True)
    assert (
        cli(
            "repair", shared / "inputs/lookup.tflite", "-o", "out.tflite", *flags, env=board.env
        ).status
        == 0
    )
    assert cli("model", "out.tflite", *flags, env=board.env).status == 0


def test_the_agent_is_built_for_musl():
    assert b"ld-musl-aarch64" in building.agent("aarch64", "musl", "")
