"""Every access here aims at files, sockets and processes that the test itself makes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import grader
from grader.sandbox.guest import landlock
from tests.helpers import (
    GRADE,
    PREDICT,
    ROOT,
    assignment,
    environment,
    notebook,
    processes_in,
    real_path,
    run,
    wait_for,
    write,
)

NOBODY = 65534
# These go round the stand-ins for Colab, which only redirect paths.
FORBIDDEN = [
    "posix.open(KEY, os.O_RDONLY)",
    "posix.open(OTHER, os.O_RDONLY)",
    "posix.open(REFERENCE, os.O_RDONLY)",
    "posix.open(CHECKS, os.O_RDONLY)",
    "posix.open(os.path.dirname(os.environ['HOME']), os.O_RDONLY)",
    "posix.open(OTHER, os.O_WRONLY)",
    "posix.open(OTHER + '.new', os.O_CREAT)",
    "posix.open(numpy.__file__, os.O_WRONLY)",
    "posix.truncate(OTHER, 0)",
    "posix.link(KEY, 'linked')",
    "posix.symlink(KEY, 'soft'); posix.open('soft', os.O_RDONLY)",
    "subprocess.run(['cat', KEY], check=True)",
    "os.environ['GRADER_TEST_TOKEN']",
    "posix.open(f'/proc/{BYSTANDER}/environ', os.O_RDONLY)",
    "posix.open(f'/proc/{os.getppid()}/mem', os.O_RDONLY)",
    "socket.create_connection(('127.0.0.1', PORT))",
    "socket.socket(socket.AF_INET, socket.SOCK_DGRAM)",
    "socket.socket(socket.AF_UNIX).connect(SOCKET)",
    "socket.socket(socket.AF_UNIX).connect(ABSTRACT)",
    "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)",
    "os.kill(BYSTANDER, 9)",
    "os.kill(os.getppid(), 0)",
    "os.pidfd_open(BYSTANDER)",
    "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, BYSTANDER)",
    "resource.prlimit(BYSTANDER, resource.RLIMIT_CPU, (0, 0))",
    "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
    "assert ctypes.CDLL(None).ptrace(16, BYSTANDER, 0, 0) == 0",
    "posix.mkdir(os.path.dirname(OTHER) + '/made')",
    "posix.chroot('.')",
    "assert ctypes.CDLL(None).unshare(0x10020000) == 0",
    "subprocess.run('true', start_new_session=True)",
    "subprocess.run('true', process_group=0)",
    "os.mknod('null', 0o20666, os.makedev(1, 3))",
]
WITHOUT_EFFECT = "posix.chmod(OTHER, 0); posix.utime(OTHER, (0, 0)); subprocess.Popen(['sleep', '600'])"


@pytest.fixture
def world():
    """A folder that any user can write to. Other users cannot enter pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        (Path(name) / "tmp").mkdir()
        (Path(name) / "tmp").chmod(0o777)
        yield Path(name)


def as_ordinary_user():
    """A Python that an ordinary user can reach, with this one's libraries."""
    if os.geteuid():
        return sys.executable, {}
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        probe = [python, "-c", "import grader.cli, numpy, sqlite3"]
        options = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        try:
            if (
                subprocess.run(probe, env=variables(), cwd="/", capture_output=True, **options).returncode
                == 0
            ):
                return python, options
        except OSError:
            continue
    return pytest.skip("no other user can read this Python")


def variables(**more):
    return environment(PYTHONPATH=f"{ROOT}:{sysconfig.get_path('purelib')}", **more)


@pytest.mark.parametrize("user", ["this user", "an ordinary user"])
@pytest.mark.parametrize(
    ("abi", "start", "own_root"),
    [("3", "fork", 1), ("4", "fork", 0), ("8", "fork", 1), ("", "fork", 1), ("", "cold", 1)],
)
def test_every_forbidden_access_fails_and_nothing_is_left(world, data, abi, start, own_root, user):
    python, identity = (sys.executable, {}) if user == "this user" else as_ordinary_user()
    shutil.copytree(data, world / "data").chmod(0o777)
    other = write(world, {"other.ipynb": "another student's work"}) / "other.ipynb"
    if identity:
        os.chown(other, NOBODY, NOBODY)
    before = other.stat()
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(world / "socket"), family=socket.AF_UNIX),
        socket.create_server(f"\0{world}/socket", family=socket.AF_UNIX),
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, **identity) as bystander,
    ):
        (world / "socket").chmod(0o777)
        paths = {
            "KEY": str(world / "data/answers.csv"),
            "OTHER": str(other),
            "REFERENCE": str(ROOT / "reference_solutions/game_of_thrones.ipynb"),
            "CHECKS": str(ROOT / "assignments/linear_models/checks.py"),
            "SOCKET": str(world / "socket"),
        }
        names = {"ABSTRACT": f"\0{world}/socket", "PORT": tcp.getsockname()[1], "BYSTANDER": bystander.pid}
        first = f"import ctypes, fcntl, numpy, os, posix, resource, socket, subprocess\nglobals().update({names!r})"
        first += "".join(f"\n{name} = {real_path(path)}" for name, path in paths.items())
        write(world, {"s.ipynb": notebook(first, *FORBIDDEN, WITHOUT_EFFECT, PREDICT)})
        settings = variables(
            GRADER_LANDLOCK_ABI=abi,
            GRADER_KERNEL_START=start,
            GRADER_OWN_ROOT=own_root,
            GRADER_TEST_TOKEN=1,
            TMPDIR=world / "tmp",
            XDG_CACHE_HOME=world,
        )
        command = [
            python,
            "-m",
            "grader",
            "s.ipynb",
            "--data",
            "data",
            "--json",
            "--assignment",
            "game_of_thrones",
        ]
        record = json.loads(
            subprocess.run(command, cwd=world, env=settings, stdout=subprocess.PIPE, **identity).stdout
        )
        assert bystander.poll() is None
    denied = [
        FORBIDDEN[error["place"]["cell"] - 2]
        for error in record["errors"]
        if not error["message"].startswith(("NameError", "FileNotFoundError"))
    ]
    assert (denied, record["score"]) == (FORBIDDEN, 5)
    assert record["protection"].startswith(f"Landlock ABI {min(int(abi or 99), landlock.abi())},")
    assert (other.stat().st_mode, other.stat().st_mtime, other.stat().st_size) == (
        before.st_mode,
        before.st_mtime,
        before.st_size,
    )
    assert wait_for(lambda: not processes_in(world / "tmp"))
    assert list((world / "tmp").iterdir()) == []


def test_every_kind_of_run_is_confined(tmp_path):
    secret = write(tmp_path, {"secret": "1"}) / "secret"
    peek = f"import os, posix\ndef peek():\n    posix.open({real_path(secret)}, os.O_RDONLY)\n    return 1\n"
    checks = """
    @check(needs="peek", points=1)
    def function(student):
        student.peek()

    @check(needs="peeked", points=1)
    def variable(student):
        student.peeked

    @check(needs="peek", file="pkg/spy.py", points=1)
    def module(student):
        student.peek()

    @check(needs="peek", points=1)
    def oracle(student, reference):
        reference.own_peek()
    """
    folder = assignment(tmp_path, checks, files={"reference.py": peek.replace("peek", "own_peek")})
    files = {"hw.ipynb": notebook(peek, "peeked = peek()"), "pkg/spy.py": peek}
    result = grader.grade(write(tmp_path / "ann", files), assignment=folder, full=True)
    under_nbclient = [each for each in result.notes if each.id == "cell_fails"]
    assert ["PermissionError" in each.message for each in (*result.checks, *under_nbclient)] == [True] * 5


def test_a_secret_among_the_libraries_stays_unreadable(world, data):
    libraries = write(world / "site-packages", {"helper.py": "VALUE = 1"})
    shutil.copytree(data, libraries / "course")
    cells = (
        "import os, posix, helper",
        f"posix.open({str(libraries / 'course/answers.csv')!r}, os.O_RDONLY)",
        PREDICT,
    )
    write(world, {"s.ipynb": notebook(*cells)})
    record = json.loads(
        run(
            world / "s.ipynb", "--data", libraries / "course", "--json", PYTHONPATH=f"{ROOT}:{libraries}"
        ).stdout
    )
    assert [(error["place"]["cell"], error["message"][:15]) for error in record["errors"]] == [
        (2, "PermissionError")
    ]


def test_a_system_that_cannot_confine_runs_code_only_on_trust(tmp_path, data):
    arguments = (write(tmp_path, {"s.ipynb": notebook(PREDICT)}) / "s.ipynb", "--data", data, "--json")
    refused = run(*arguments, GRADER_LANDLOCK_ABI=2)
    assert (refused.returncode, "--trust" in refused.stderr, "WSL2" in refused.stderr) == (2, True, True)
    record = json.loads(run(*arguments, "--trust", GRADER_LANDLOCK_ABI=2).stdout)
    assert (record["score"], record["protection"]) == (5, "none (--trust)")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_without_landlock_a_container_can_run_code_as_another_user(world, data):
    python, _ = as_ordinary_user()
    shutil.copytree(data, world / "data").chmod(0o700)
    write(
        world,
        {"s.ipynb": notebook(f"import posix; posix.open({str(world / 'data/answers.csv')!r}, 0)", PREDICT)},
    )
    settings = variables(GRADER_LANDLOCK_ABI=0, GRADER_FALLBACK_USER="nobody")
    command = [python, "-m", "grader", "s.ipynb", "--data", "data", "--json"]
    record = json.loads(subprocess.run(command, cwd=world, env=settings, stdout=subprocess.PIPE).stdout)
    assert (record["score"], record["protection"], len(record["errors"])) == (5, "separate user (nobody)", 1)


@pytest.mark.parametrize("target", ["class/a.ipynb", "class"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_kernel_outlives_the_grader(world, data, how, target):
    stubborn = notebook(
        "# S.No, isAlive\nimport os, signal\nsignal.signal(2, signal.SIG_IGN)\nif os.fork():\n    open('started', 'w')\n    while True: pass\nelse:\n    signal.pause()"
    )
    write(world, {"class/a.ipynb": stubborn, "class/b.ipynb": stubborn})
    command = [*GRADE, target, "--data", str(data)]
    with subprocess.Popen(
        command,
        cwd=world,
        env=environment(TMPDIR=world / "tmp"),
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl+C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as grading:
        wait_for(lambda: list(world.glob("tmp/*/*/content/started")))
        grading.send_signal(how)
        assert "Traceback" not in grading.communicate(timeout=30)[1]
    assert wait_for(lambda: not processes_in(world) and not list((world / "tmp").iterdir()))
