"""Stand-ins for what a notebook finds in Colab: its modules, its shell, Drive and somewhere to draw."""

from __future__ import annotations

import builtins
import os
from pathlib import Path
from typing import Any

from grader.sandbox.guest import screen
from grader.sandbox.guest.magics import Magics
from grader.sandbox.guest.patches import do_nothing, when_imported
from grader.sandbox.guest.paths import CourseFiles, Paths
from grader.sandbox.guest.shell import Shell
from grader.sandbox.guest.stand_ins import install_stand_ins


class Colab:
    def __init__(self, namespace: dict[str, Any], setup: dict[str, Any]) -> None:
        home = Path(setup["folder"])
        self.course_files = CourseFiles(home, setup["files"])
        self._paths = Paths(home, self.course_files, setup["real_folders"], setup["given"])
        self._shell = Shell(self._paths, self.course_files)
        self._cell = 0
        self._paths.install()
        install_stand_ins(self._paths, self.course_files, self._shell)
        self._namespace = namespace
        self._magics = Magics(namespace, self._shell)
        vars(builtins).update(display=do_nothing, get_ipython=self._get_ipython)
        vars(os)["system"] = self._system
        when_imported("urllib.request", self._answer_urlopen)
        when_imported("requests", self._answer_requests)
        if not setup["in_jupyter"]:
            screen.install()

    def before_statement(self, cell: int) -> None:
        if cell != self._cell:
            screen.close_figures()
        self._cell = cell
        # An export's `from IPython import get_ipython` would hide ours behind one that returns None.
        self._namespace.pop("get_ipython", None)

    def attach(self, ipython: Any) -> None:
        """Give a real IPython shell the same stand-ins."""

        def output_of(command: str) -> list[str]:
            return self._shell.run(ipython.var_expand(command, depth=1)).splitlines()

        # IPython gives notebooks an `open` of its own, which would pass the redirection by.
        ipython.user_ns.pop("open", None)
        ipython.system = ipython.getoutput = output_of

    def take_written(self) -> list[str]:
        written = list(self._paths.written)[-100:]
        self._paths.written.clear()
        return written

    def _get_ipython(self) -> Magics:
        return self._magics

    def _system(self, command: str) -> int:
        self._shell.run(command)
        return 0

    def _answer_urlopen(self, module: Any) -> None:
        from email.message import Message

        real_urlopen = module.urlopen

        def urlopen(request: Any, *args: Any, **kwargs: Any) -> Any:
            url = getattr(request, "full_url", request)
            if original := self.course_files.linked(url):
                return module.addinfourl(original.open("rb"), Message(), url, 200)
            return real_urlopen(request, *args, **kwargs)

        module.urlopen = urlopen

    def _answer_requests(self, requests: Any) -> None:
        real_send = requests.adapters.HTTPAdapter.send

        def send(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            original = self.course_files.linked(request.url)
            if original is None:
                return real_send(adapter, request, *args, **kwargs)
            response = requests.Response()
            response.status_code, response.raw, response.encoding = 200, original.open("rb"), "utf-8"
            response.url, response.request = request.url, request
            return response

        requests.adapters.HTTPAdapter.send = send
