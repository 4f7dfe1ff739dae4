"""Stand-ins for what a notebook finds in Colab: its modules, its shell, Drive and somewhere to draw."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import Any

from grader.sandbox.guest import screen
from grader.sandbox.guest.commands import Commands
from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.paths import CourseFiles, Paths
from grader.sandbox.guest.redirect import redirect
from grader.sandbox.guest.stand_ins import install_stand_ins


class Colab:
    def __init__(self, setup: dict[str, Any]) -> None:
        home = Path(setup["folder"])
        self.course_files = CourseFiles(home, setup["files"])
        self.paths = Paths(home, self.course_files, setup["real_folders"], setup["given"])
        self.commands = Commands(self.paths, self.course_files)
        self.paths.install()
        install_stand_ins(self.paths, self.course_files, self.commands)
        redirect(subprocess.Popen, "__init__", lambda process: process, self.commands.with_course_files)
        redirect(os, "system", self.commands.prepared)
        when_imported("urllib.request", self._answer_urlopen)
        when_imported("requests", self._answer_requests)
        if not setup["in_jupyter"]:
            screen.install()

    def take_written(self) -> list[str]:
        written = list(self.paths.written)[-100:]
        self.paths.written.clear()
        return written

    def _answer_urlopen(self, module: Any) -> None:
        from email.message import Message

        real_urlopen = module.urlopen

        def urlopen(request: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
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
