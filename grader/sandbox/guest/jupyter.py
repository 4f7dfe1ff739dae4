"""Runs whole cells as Jupyter does: nbclient drives a real IPython kernel.

Both are inside the confinement and its limits, joined by in-process sockets. Outside, ZeroMQ would buffer
without limit whatever student code sent.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.agent import Agent
from grader.sandbox.guest.gpu_asserts import GpuAsserts
from grader.sandbox.guest.ipython import use_commands
from grader.sandbox.guest.patches import when_imported

PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4}
# Of one cell's outputs. It is below the usual limit on a reply.
MOST_OUTPUT_BYTES = 3 << 20
LONGEST_STREAM = 20_000


def prepare(agent: Agent) -> Callable[[], None]:
    """Start the IPython kernel, and return the function that serves both it and the grader."""
    # The debugger takes long to import, and opens sockets of its own.
    sys.modules["debugpy"] = None  # type: ignore[assignment]
    app = _start_kernel()
    use_commands(app.shell, agent.colab.commands)
    app.shell.ast_transformers.append(GpuAsserts())
    client = _client_of(app)
    when_imported("matplotlib.pyplot", lambda pyplot: app.shell.enable_matplotlib("inline"))

    def run_cell(code: str, cell: int, line: int, **history: Any) -> dict[str, Any]:
        from nbformat import v4

        client.nb.cells = [v4.new_code_cell(code)]
        outputs = client.execute_cell(client.nb.cells[0], 0).outputs
        errors = [output for output in outputs if output.output_type == "error"]
        shown = {"outputs": _within_limit(outputs)}
        if not errors:
            return shown
        frames = [[cell, line - 1 + _failing_line(), "<module>"]]
        message = getattr(getattr(sys, "last_value", None), "msg", None) or errors[0].evalue
        error = {"kind": errors[0].ename[:100], "message": str(message)[:1000], "frames": frames}
        return {**shown, "error": error}

    def serve_grader() -> None:
        try:
            client.kc.start_channels(stdin=False, hb=False, control=False)
            _wait_until_ready(client.kc)
            agent.serve(run_cell)
        finally:
            os._exit(1)

    def serve() -> None:
        # IPython needs the main thread, which is the one that gets signals.
        threading.Thread(target=serve_grader, daemon=True).start()
        app.start()

    return serve


def _within_limit(outputs: list[Any]) -> list[Any]:
    """Cut a cell's outputs down to size.

    Long text keeps its start and its end. Once there is no room left, the other outputs are only counted.
    """
    kept: list[Any] = []
    size = 0
    for output in outputs:
        if len(printed := output.get("text", "")) > LONGEST_STREAM:
            output["text"] = f"{printed[: LONGEST_STREAM // 2]}\n…\n{printed[-LONGEST_STREAM // 2 :]}"
        if (size := size + len(json.dumps(output))) > MOST_OUTPUT_BYTES:
            return [*kept, {"output_type": "dropped", "count": len(outputs) - len(kept)}]
        kept.append(output)
    return kept


def _start_kernel() -> Any:
    import zmq
    from ipykernel.iostream import IOPubThread
    from ipykernel.kernelapp import IPKernelApp
    from traitlets.config import Config

    class InProcessKernel(IPKernelApp):
        def _bind_socket(self, socket: Any, port: int) -> int:
            socket.bind(f"inproc://{port}")
            return port

        def init_iopub(self, context: Any) -> None:
            """As ipykernel's, without the pipe for child processes, which binds a TCP port."""
            publisher = context.socket(zmq.PUB)
            self._bind_socket(publisher, self.iopub_port)
            self.iopub_thread = IOPubThread(publisher, pipe=False)
            self.iopub_thread.start()
            self.iopub_socket = self.iopub_thread.background_socket

    config = Config({"HistoryManager": {"enabled": False}})
    app: Any = InProcessKernel.instance(config=config, transport="ipc", capture_fd_output=False, **PORTS)
    app.init_profile_dir()
    app.init_sockets()
    app.init_io()
    app.init_kernel()
    app.init_shell()
    return app


def _client_of(app: Any) -> Any:
    import zmq.asyncio
    from jupyter_client.asynchronous.client import AsyncKernelClient
    from nbclient import NotebookClient
    from nbformat import v4

    class InProcessClient(AsyncKernelClient):
        def _make_url(self, channel: str) -> str:
            return f"inproc://{PORTS[channel + '_port']}"

    client: Any = NotebookClient(v4.new_notebook(), allow_errors=True, timeout=None)
    client.kc = InProcessClient(context=zmq.asyncio.Context.shadow(app.context.underlying))
    client.kc.session.key = app.session.key
    client.kc.allow_stdin = False
    client.reset_execution_trackers()
    return client


def _wait_until_ready(connection: Any) -> None:
    from jupyter_core.utils import run_sync

    run_sync(connection.wait_for_ready)()


def _failing_line() -> int:
    """Return the line at which the cell failed, from the error that IPython keeps for its debugger."""
    error = getattr(sys, "last_value", None)
    for frame, line in traceback.walk_tb(getattr(error, "__traceback__", None)):
        if frame.f_globals.get("__name__") == "__main__":
            return line or 1
    return getattr(error, "lineno", None) or 1
