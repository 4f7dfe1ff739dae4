"""An IPython kernel, set up to start quickly and to need nothing that confinement denies."""

import importlib
import os
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The debugger takes long to import and opens sockets of its own.
sys.modules["debugpy"] = None  # type: ignore[assignment]

from ipykernel.iostream import IOPubThread  # noqa: E402
from ipykernel.kernelapp import IPKernelApp  # noqa: E402
from ipykernel.zmqshell import ZMQInteractiveShell  # noqa: E402
from traitlets.config import Config  # noqa: E402

from grader.sandbox.guest import confine  # noqa: E402
from grader.sandbox.guest.agent import Agent  # noqa: E402
from grader.sandbox.guest.wire import Channel  # noqa: E402


class QuietKernelApp(IPKernelApp):
    def init_iopub(self, context: Any) -> None:
        """As ipykernel's, without the pipe for child processes, which binds a TCP port."""
        import zmq

        publisher = context.socket(zmq.PUB)
        self.iopub_port = self._bind_socket(publisher, self.iopub_port)  # type: ignore[no-untyped-call]
        self.iopub_thread = IOPubThread(publisher, pipe=False)
        self.iopub_thread.start()
        self.iopub_socket = self.iopub_thread.background_socket


def prepare(root: str) -> None:
    """Build the shell, the slowest part of a kernel, while there is no thread and so a fork is safe."""
    # Every kernel would otherwise import these for itself.
    for module in (
        "numpy.random",
        "multiprocessing.synchronize",
        "tornado.platform.asyncio",
        "ipykernel.debugger",
    ):
        importlib.import_module(module)
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"cache_size": 0}})
    shell = ZMQInteractiveShell.instance(config=config, ipython_dir=tempfile.mkdtemp(dir=root))
    # The first cell compiles the tokenizer's patterns.
    shell.transform_cell("%%statements\n[]")


def run_kernel(connection: socket.socket, once_confined: Callable[[], None] = lambda: None) -> None:
    channel = Channel(connection)
    try:
        setup = channel.receive()
        home = Path(setup["folder"])
        os.chdir(home / "content")
        os.environ.update(HOME=str(home), TMPDIR=str(home / "tmp"))
        tempfile.tempdir = None
        sys.path[:] = ["", *setup["libraries"]]
        confine.confine(home, setup["limits"], setup["confinement"])
        once_confined()
        shell = ZMQInteractiveShell.instance()
        app: Any = QuietKernelApp.instance(profile_dir=shell.profile_dir, **setup["connection"])
        app.session.key = setup["key"].encode()
        app.init_sockets()
        # In place of `init_io`, which would send everything that is printed to the grader.
        app.displayhook = shell.displayhook
        app.init_kernel()
        shell.kernel = app.kernel
        agent = Agent(channel, shell, setup)
        shell.register_magic_function(agent.serve, "cell", "statements")
    except BaseException:
        channel.send({"failure": traceback.format_exc(limit=-1).strip().splitlines()[-1]})
        raise
    channel.send({"ports": {"shell_port": app.shell_port}})
    app.start()
