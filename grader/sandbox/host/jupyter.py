"""The nbclient end of a kernel."""

import asyncio
from collections.abc import Callable
from typing import Any

import zmq.asyncio
from jupyter_client.asynchronous.client import AsyncKernelClient
from nbclient import NotebookClient
from nbformat import from_dict


def start_cell(
    source: str, connection: dict[str, Any], key: str, wait_until_running: Callable[[], object]
) -> None:
    """Have the kernel execute one cell, which runs for as long as the kernel lives.

    The Jupyter sockets are closed before any student code runs: ZeroMQ would buffer without limit whatever
    that code sent over them.
    """
    context, loop = zmq.asyncio.Context(), asyncio.new_event_loop()

    def hang_up(**_: object) -> None:
        wait_until_running()
        raise _Running

    try:
        cell = from_dict({"cell_type": "code", "source": source, "metadata": {}, "outputs": []})
        client = NotebookClient(from_dict({"cells": [cell], "metadata": {}}), on_cell_complete=hang_up)
        client.kc = AsyncKernelClient(context=context, **connection)
        client.kc.session.key = key.encode()
        client.kc.start_channels(iopub=False, stdin=False, hb=False, control=False)
        client.kc.allow_stdin = False
        loop.run_until_complete(client.async_execute_cell(cell, 0, store_history=False))
    except _Running:
        pass
    finally:
        context.destroy(linger=0)
        loop.close()


class _Running(Exception):
    pass
