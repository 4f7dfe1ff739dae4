"""The nbclient end of a kernel. One execute request carries a whole plan, since each costs milliseconds."""

import asyncio
import contextlib
import logging
from typing import Any

import zmq
import zmq.asyncio
from jupyter_client.asynchronous.client import AsyncKernelClient
from nbclient import NotebookClient
from nbformat import from_dict

REPLY_SECONDS = 5
_log = logging.getLogger(__name__)
# What a kernel sends must not reach the grader's own output through a log message.
_log.disabled = True


class JupyterClient:
    def __init__(self, connection: dict[str, Any], key: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)
        self._context = zmq.asyncio.Context()
        for option, value in ((zmq.MAXMSGSIZE, 1 << 20), (zmq.RCVHWM, 16)):
            self._context.setsockopt(option, value)
        self._client = NotebookClient(
            from_dict({"cells": [None], "metadata": {}}), timeout=REPLY_SECONDS, record_timing=False, log=_log
        )
        self._client.kc = AsyncKernelClient(context=self._context, log=_log, **connection)
        self._client.kc.session.key = key.encode()
        self._client.reset_execution_trackers()
        self._client.kc.start_channels(stdin=False, hb=False, control=False)
        self._client.kc.allow_stdin = False

    def begin(self, source: str) -> None:
        """Send a cell and return while it runs."""
        sent = self._loop.create_future()
        self._ended = self._loop.create_future()

        async def pause(**_: object) -> None:
            sent.set_result(None)
            await self._ended

        self._client.on_cell_complete = pause
        cell = from_dict({"cell_type": "code", "source": source, "metadata": {}, "outputs": []})
        self._execution = self._loop.create_task(
            self._client.async_execute_cell(cell, 0, store_history=False)
        )
        self._loop.run_until_complete(
            asyncio.wait([sent, self._execution], return_when=asyncio.FIRST_COMPLETED)
        )

    def finish(self) -> bool:
        """Wait for the cell to end. False if the kernel is no longer in order."""
        self._ended.set_result(None)
        try:
            self._loop.run_until_complete(asyncio.wait_for(self._execution, REPLY_SECONDS))
        except Exception:
            return False
        return True

    def close(self) -> None:
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        if tasks:
            with contextlib.suppress(Exception):
                self._loop.run_until_complete(asyncio.wait(tasks, timeout=1))
        self._context.destroy(linger=0)
        self._loop.close()
