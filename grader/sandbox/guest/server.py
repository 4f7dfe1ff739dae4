"""Start kernels: by forking a warm parent that has only ever imported libraries, or cold.

The fork server also cleans up. A kernel lives only while its grader holds a lifeline socket open, so no
kernel survives a grader that was killed.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from grader.derive.guest import probes, recorder, replay  # noqa: F401
from grader.gate.guest import file_watcher  # noqa: F401
from grader.networks.guest import training  # noqa: F401
from grader.predictions.guest import saved_models  # noqa: F401

# Checks and the gate import these by name, and a confined kernel can no longer read the grader's files.
from grader.sandbox.guest import confine, jupyter, platforms, processes
from grader.sandbox.guest.agent import Agent
from grader.sandbox.guest.channel import Channel
from grader.sandbox.guest.system import remove_tree

ALWAYS_WARM = ("numpy.random", "multiprocessing.synchronize", "resource")
# The server is not confined, so it imports nothing on a student's word but these.
WARMABLE = frozenset(
    """pandas matplotlib.pyplot mpl_toolkits.mplot3d seaborn scipy.linalg scipy.special scipy.stats scipy.optimize
    sklearn sklearn.base sklearn.compose sklearn.datasets sklearn.decomposition sklearn.dummy sklearn.ensemble
    sklearn.feature_selection sklearn.gaussian_process sklearn.impute sklearn.inspection sklearn.linear_model
    sklearn.metrics sklearn.model_selection sklearn.naive_bayes sklearn.neighbors sklearn.neural_network
    sklearn.pipeline sklearn.preprocessing sklearn.svm sklearn.tree sympy torch h5py PIL.Image
    plotly.express plotly.figure_factory plotly.graph_objs plotly.offline statsmodels.api
    numpy.testing scipy.ndimage scipy.sparse IPython IPython.display ipykernel.kernelapp nbclient""".split()  # noqa: SIM905
)


def run_kernel(connection: socket.socket, once_confined: Callable[[], None] = lambda: None) -> None:
    """Turn this process into a kernel: read its setup, confine it, and serve the grader."""
    channel = Channel(connection)
    try:
        setup = channel.receive()
        home = confine.confine(Path(setup["folder"]), setup["limits"], setup["confinement"])
        if setup["probe"] and (escapes := confine.escapes(**setup["probe"])):
            channel.send({"escapes": escapes})
            return
        setup["folder"] = str(home)
        os.chdir(home / "content")
        os.environ.update(HOME=str(home), TMPDIR=str(home / "tmp"))
        tempfile.tempdir = None
        sys.dont_write_bytecode = True
        sys.argv[:] = ["notebook"]
        # As in Jupyter, the student's files come after the standard library and before installed packages.
        sys.path[:] = [*setup["standard_library"], "", str(home / "content"), *setup["packages"]]
        once_confined()
        if platforms.CAN_FORK:
            processes.always_fork()
        agent = Agent(channel, setup)
        serve = jupyter.prepare(agent) if setup["in_jupyter"] else agent.serve
        signal.signal(signal.SIGINT, agent.interrupt)
    except BaseException:
        channel.send({"failure": traceback.format_exc(limit=-1).strip().splitlines()[-1]})
        raise
    serve()


def warm(modules: Iterable[str]) -> None:
    """Import those of `modules` that are WARMABLE, so that kernels inherit them."""
    wanted = {*ALWAYS_WARM, *WARMABLE.intersection(modules)}
    if "torch" in wanted:
        # Its optimisers import this on first use, which takes a second.
        wanted.add("torch._dynamo")
    gc.disable()
    for module in sorted(wanted - sys.modules.keys()):
        # The kernel meets the same error when it imports the module, and reports it.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    # Otherwise the collector touches, and so copies, every inherited page in each child.
    gc.freeze()
    gc.enable()


def serve(control_fd: int, root: str) -> None:
    """Fork a kernel for each request, until every grader process has closed the control socket."""
    try:
        # While this process is still quick to fork.
        confine.prepare()
        warm(())
        _serve(socket.socket(fileno=control_fd), stays_light=True)
    finally:
        remove_tree(root)
        os._exit(0)


def _serve(control: socket.socket, *, stays_light: bool) -> None:
    """Fork kernels until `control` is closed.

    Large libraries make every fork slower, so a server that `stays_light` hands their users to a second server.
    """
    kernels: dict[socket.socket, int] = {}
    heavy_server: dict[socket.socket, int] = {}
    confine.adopt_orphans()
    try:
        while True:
            for ready in select.select([control, *kernels], [], [])[0]:
                if ready is not control:
                    _end(kernels.pop(ready), ready)
                    continue
                request, fds, _, _ = socket.recv_fds(control, 1 << 16, 2)
                if not request:
                    return
                lifeline, channel = (socket.socket(fileno=fd) for fd in fds)
                modules = json.loads(request)
                inherited = [control, lifeline, *kernels, *heavy_server]
                with channel:
                    if stays_light and WARMABLE.intersection(modules):
                        heavy_server = heavy_server or _fork_server([*inherited, channel])
                        with lifeline:
                            socket.send_fds(next(iter(heavy_server)), [request], fds)
                        continue
                    warm(modules)
                    kernels[lifeline] = _fork(channel, inherited)
                with contextlib.suppress(OSError):
                    lifeline.sendall(b"%d\n" % kernels[lifeline])
    finally:
        for lifeline, pid in kernels.items():
            _end(pid, lifeline)
        for connection, pid in heavy_server.items():
            connection.close()
            os.waitpid(pid, 0)


def _fork_server(inherited: list[socket.socket]) -> dict[socket.socket, int]:
    """Start the second server, and return `{its control socket: its process id}`."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    pid = os.fork()
    if pid:
        theirs.close()
        return {ours: pid}
    try:
        for connection in (ours, *inherited):
            connection.close()
        _serve(theirs, stays_light=False)
    finally:
        os._exit(0)


def _fork(channel: socket.socket, inherited: list[socket.socket]) -> int:
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()
        confine.die_with_parent()
        for connection in inherited:
            connection.close()
        run_kernel(channel)
    finally:
        os._exit(1)


def _end(pid: int, lifeline: socket.socket) -> None:
    """Kill a kernel with all it started, and tell the grader how the kernel itself had ended."""
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-pid, 0)
    with lifeline, contextlib.suppress(OSError):
        lifeline.sendall(b"%d\n" % status)


def run_cold() -> None:
    """Run one kernel in this process. Standard input brings the grader's address, and is the lifeline."""
    request = json.loads(sys.stdin.buffer.readline())
    channel = socket.create_connection(("127.0.0.1", request["port"]))
    channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    channel.sendall(request["token"].encode())
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warm(request["modules"])

    def end_with_grader() -> None:
        os.read(lifeline, 1)
        platforms.kill_group(os.getpid())
        os._exit(1)

    # A thread started before confinement would stay free of it.
    run_kernel(channel, once_confined=threading.Thread(target=end_with_grader, daemon=True).start)
