"""Start and stop kernel processes: forked from one warm server on Linux, cold elsewhere."""

import atexit
import contextlib
import json
import os
import secrets
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.sandbox.guest import platforms
from grader.sandbox.guest.system import remove_empty, remove_files, remove_tree
from grader.sandbox.host import protection, seatbelt
from grader.sandbox.host.environments import fonts_folder
from grader.sandbox.host.python import PACKAGE, Python

START_SECONDS = 300
LOOPBACK, PROBE_FILE = "127.0.0.1", "probe"
# Imports this very package, even where another copy is installed, and nothing else from the folder around it.
START_GUEST = """
import sys
package, *libraries = sys.argv.pop(1).splitlines()
sys.path.insert(0, package)
import grader
sys.path[:] = [entry for entry in sys.path[1:] if entry] + libraries
import grader.sandbox.guest.__main__
"""
PASSED_VARIABLES = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "SYSTEMROOT", "COMSPEC")
THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


@dataclass
class Process:
    pid: int
    channel: socket.socket
    # Kills it with all it started, and returns its exit status, or None if the fork server is gone.
    stop: Callable[[], int | None]


class Launcher:
    """Starts the kernels of one Python. Their folders all lie within `root`."""

    def __init__(self, python: Python) -> None:
        self._python = python
        self.root = Path(tempfile.mkdtemp(prefix="grader-")).resolve()
        self.forks = platforms.CAN_FORK and os.environ.get("GRADER_KERNEL_START") != "cold"
        self._owner = os.getpid()
        self._server: subprocess.Popen[bytes] | None = None
        if self.forks:
            self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with theirs:
                self._server = self._start_guest(
                    "serve", str(theirs.fileno()), str(self.root), home=self.root, fds=[theirs.fileno()]
                )
        self._listener = None
        # With no loopback, as in an empty network namespace, there is nothing to reach.
        with contextlib.suppress(OSError):
            self._listener = socket.create_server((LOOPBACK, 0))
        (self.root / PROBE_FILE).touch(0o600)
        atexit.register(self.close)

    @property
    def probe(self) -> dict[str, Any]:
        """What each confined kernel must fail to get at, as `guest.confine.escapes` takes it."""
        # A fallback user is promised only the protection of file permissions.
        listener = None if protection.fallback_user() else self._listener
        return {"file": str(self.root / PROBE_FILE), "port": listener and listener.getsockname()[1]}

    @property
    def is_alive(self) -> bool:
        return self._server is None or self._owner != os.getpid() or self._server.poll() is None

    def close(self) -> None:
        if self._owner != os.getpid():
            return
        if self._server:
            # Unlike closing, this reaches the server while forked workers still hold the socket.
            with contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            self._server.wait()
            self._control.close()
        if self._listener:
            self._listener.close()
        remove_tree(self.root)

    def remove(self, folder: Path) -> None:
        """Remove a kernel's folder.

        On some disks each folder takes milliseconds to remove, so a forked worker leaves that to a thread.
        """
        if self._owner == os.getpid():
            # A thread here would make it unsafe to fork those workers.
            remove_tree(folder)
        else:
            threading.Thread(target=remove_empty, args=(remove_files(folder),)).start()

    def launch(self, modules: Sequence[str], home: Path, confinement: dict[str, Any] | None) -> Process:
        """Start a kernel, in which those of `modules` that are well-known libraries are imported already."""
        return self._fork(modules) if self.forks else self._start_cold(modules, home, confinement)

    def preload(self, modules: Sequence[str]) -> None:
        """Have the server import these now: ask for a kernel that needs them, and hang up."""
        if self.forks:
            for connection in self._ask_for_kernel(modules):
                connection.close()

    def _ask_for_kernel(self, modules: Sequence[str]) -> tuple[socket.socket, socket.socket]:
        """Ask the fork server for a kernel, and return our ends of its lifeline and its channel.

        On the lifeline the server sends the process id and, once we shut our end, kills the kernel and sends
        its status.
        """
        lifeline, their_lifeline = socket.socketpair()
        channel, their_channel = socket.socketpair()
        with their_lifeline, their_channel:
            request = json.dumps(modules).encode()
            socket.send_fds(self._control, [request], [their_lifeline.fileno(), their_channel.fileno()])
        return lifeline, channel

    def _fork(self, modules: Sequence[str]) -> Process:
        lifeline, channel = self._ask_for_kernel(modules)
        lifeline.settimeout(START_SECONDS)
        answers = lifeline.makefile("rb")

        def stop() -> int | None:
            with lifeline, answers, channel:
                lifeline.shutdown(socket.SHUT_WR)
                status = answers.readline()
                return int(status) if status else None

        pid = answers.readline()
        if not pid:
            stop()
            raise OSError("the fork server has stopped")
        return Process(int(pid), channel, stop)

    def _start_cold(self, modules: Sequence[str], home: Path, confinement: dict[str, Any] | None) -> Process:
        # It stays open while the kernel lives, so that nothing else takes the one port that a Mac's kernel may use.
        listener = socket.create_server((LOOPBACK, 0))
        token, port = secrets.token_hex(16), listener.getsockname()[1]
        is_seatbelt = confinement and "seatbelt" in confinement
        wrapper = seatbelt.command(confinement, home, port) if confinement and is_seatbelt else []
        process = self._start_guest("cold", home=home, wrapper=wrapper)
        assert process.stdin

        def stop() -> int:
            platforms.kill_group(process.pid)
            process.communicate()
            listener.close()
            return process.returncode

        process.stdin.write(json.dumps({"port": port, "token": token, "modules": modules}).encode() + b"\n")
        process.stdin.flush()
        listener.settimeout(0.2)
        while process.poll() is None:
            with contextlib.suppress(TimeoutError):
                channel = listener.accept()[0]
                channel.settimeout(5)
                said = b""
                while len(said) < len(token) and (more := channel.recv(len(token) - len(said))):
                    said += more
                if said == token.encode():
                    channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return Process(process.pid, channel, stop)
                channel.close()
        raise OSError(f"Python exited with status {stop()}")

    def _start_guest(
        self, *arguments: str, home: Path, wrapper: Sequence[str] = (), fds: Iterable[int] = ()
    ) -> "subprocess.Popen[bytes]":
        """Start a fresh interpreter, which has never seen a check, a key or the grader's environment."""
        search_path = "\n".join([str(PACKAGE.parent), *self._python.packages])
        return subprocess.Popen(
            [*wrapper, self._python.executable, "-c", START_GUEST, search_path, *arguments],
            stdin=subprocess.DEVNULL if self.forks else subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=tuple(fds),
            cwd=home,
            env=_environment(self._python, home),
            start_new_session=True,
        )


def _environment(python: Python, root: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ},
        **dict.fromkeys(THREAD_COUNT_VARIABLES, "1"),
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(root)),
        "PATH": os.pathsep.join([str(Path(python.executable).parent), os.defpath]),
        "LANG": "C.UTF-8",
        # `getpass.getuser` would otherwise read /etc/passwd, which is denied.
        "USER": "student",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONBREAKPOINT": "0",
        "JOBLIB_MULTIPROCESSING": "0",
        "MALLOC_ARENA_MAX": "1",
        # pytest would otherwise load the grader's plugin, which a kernel cannot read.
        "PYTEST_ADDOPTS": "-p no:grader",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": str(fonts_folder()),
        # Under --trust, pip started from Python would otherwise really install.
        "PIP_DRY_RUN": "1",
        "PIP_NO_INDEX": "1",
    }


_launchers: dict[Python, Launcher] = {}
_lock = threading.Lock()


def launcher(python: Python) -> Launcher:
    """Return the launcher for `python`, which is shared with any workers that this process forks.

    Ask early: it warms up in the background.
    """
    with _lock:
        if python not in _launchers or not _launchers[python].is_alive:
            _launchers[python] = Launcher(python)
        return _launchers[python]
