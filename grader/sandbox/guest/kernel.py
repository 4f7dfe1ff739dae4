"""The life of a kernel: it confines itself, then answers the grader until it is killed."""

from __future__ import annotations

import os
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

# Derived checks import these by name, and a confined kernel can no longer read the grader's files.
from grader.derive.guest import probes, recorder, replay  # noqa: F401
from grader.sandbox.guest import confine, jupyter, processes
from grader.sandbox.guest.agent import Agent
from grader.sandbox.guest.channel import Channel


def run_kernel(connection: socket.socket, once_confined: Callable[[], None] = lambda: None) -> None:
    channel = Channel(connection)
    try:
        setup = channel.receive()
        home = confine.confine(Path(setup["folder"]), setup["limits"], setup["confinement"])
        setup["folder"] = str(home)
        os.chdir(home / "content")
        os.environ.update(HOME=str(home), TMPDIR=str(home / "tmp"))
        tempfile.tempdir = None
        sys.dont_write_bytecode = True
        sys.argv[:] = ["notebook"]
        # As in Jupyter, the student's files come after the standard library and before installed packages.
        sys.path[:] = [*setup["standard_library"], "", str(home / "content"), *setup["packages"]]
        once_confined()
        if sys.platform == "linux":
            processes.always_fork()
        agent = Agent(channel, setup)
        serve = jupyter.prepare(agent) if setup["in_jupyter"] else agent.serve
        signal.signal(signal.SIGINT, agent.interrupt)
    except BaseException:
        channel.send({"failure": traceback.format_exc(limit=-1).strip().splitlines()[-1]})
        raise
    serve()
