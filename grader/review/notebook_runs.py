"""Run students' notebooks in the background, and store their outputs for the teacher to see."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from grader.grading.grader import Grader
from grader.grading.runs import run_in_jupyter
from grader.model.errors import GraderError
from grader.model.messages import Message, text
from grader.model.result import Result
from grader.model.submission import Submission
from grader.review.open_class import OpenClass
from grader.sandbox.guest.platforms import usable_cores

MOST_AT_ONCE = 4
UNDER_WAY = text("Our own run is under way.")


class NotebookOutputs(msgspec.Struct, frozen=True):
    """What a notebook showed in our own run, by cell number."""

    outputs: dict[int, list[dict[str, Any]]]
    # Why a cell did not finish, where that is no error of its own: a limit, for example.
    stops: dict[int, Message]


@dataclass(frozen=True)
class _RunRequest:
    # Files are read only when their turn comes.
    read: Callable[[], Submission]
    file: str
    grader: Grader


class BackgroundRuns:
    """A queue of notebooks to run, and the threads that run them."""

    def __init__(self, opened: OpenClass, *, trust: bool) -> None:
        self._opened, self._trust = opened, trust
        self._graders: dict[int, Grader] = {}
        self._waiting: OrderedDict[Path, _RunRequest] = OrderedDict()
        self._running: set[Path] = set()
        self._failures: dict[Path, Message] = {}
        self._lock = threading.Lock()
        self._width = min(max(usable_cores() - 1, 1), MOST_AT_ONCE)

    def path(self, result: Result, file: str) -> Path:
        """Return where a run is stored. Another submission, other data or other libraries give another path."""
        notebook = hashlib.sha256(f"{result.submission_hash} {file}".encode()).hexdigest()[:24]
        return self._opened.store.folder / "executed" / f"{notebook}.{result.fingerprint[:12]}.json"

    def stored(self, result: Result, file: str) -> NotebookOutputs | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self.path(result, file).read_bytes(), type=NotebookOutputs)
        return None

    def get(self, result: Result, file: str) -> NotebookOutputs | Message:
        """Return a stored run, or else start it before any other and say why there is none yet."""
        return self.stored(result, file) or self.ask_for(result, file, is_urgent=True)

    def ask_for(self, result: Result, file: str, *, is_urgent: bool = False) -> Message:
        """Queue a run, and return a message that it is under way, or why it cannot be made."""
        path = self.path(result, file)
        try:
            request = _RunRequest(self._opened.reader_of(result), file, self._grader())
        except GraderError as error:
            return _not_run(error.message)
        with self._lock:
            if path in self._failures:
                return self._failures[path]
            if path not in self._running:
                self._waiting[path] = request
                self._waiting.move_to_end(path, last=not is_urgent)
            # One more for what is on the screen, which should not wait for the rest of the class.
            if len(self._running) < self._width + is_urgent and (job := self._take()):
                threading.Thread(target=self._work, args=job, daemon=True).start()
        return UNDER_WAY

    def stop(self) -> None:
        with self._lock:
            self._waiting.clear()

    def _grader(self) -> Grader:
        opened = self._opened
        if opened.register.run not in self._graders:
            options = replace(opened.remembered(opened.register, ("manifest", "roster")), trust=self._trust)
            grader = Grader(opened.assignment, options, secrets=opened.assignment.left_out)
            self._graders = {opened.register.run: grader.require_confinement()}
        return self._graders[opened.register.run]

    def _take(self) -> tuple[Path, _RunRequest] | None:
        """Move the next request from waiting to running, and return it. The caller holds the lock."""
        if not self._waiting:
            return None
        path, request = self._waiting.popitem(last=False)
        self._running.add(path)
        return path, request

    def _work(self, path: Path, request: _RunRequest) -> None:
        job: tuple[Path, _RunRequest] | None = path, request
        while job:
            path, request = job
            try:
                content = msgspec.json.encode(_execute(request))
                for earlier in path.parent.glob(f"{path.name.partition('.')[0]}.*"):
                    earlier.unlink(missing_ok=True)
                self._opened.store.write(path, content)
            except Exception as error:
                self._failures[path] = _not_run(error.message if isinstance(error, GraderError) else error)
            with self._lock:
                self._running.remove(path)
                is_spare = len(self._running) >= self._width
                job = None if is_spare else self._take()


def _execute(request: _RunRequest) -> NotebookOutputs:
    with closing(request.grader.work_on(replace(request.read(), main=request.file), None)) as work:
        run = run_in_jupyter(work, work.program.main)
    outputs: dict[int, list[dict[str, Any]]] = {}
    for statement, shown in run.outputs.items():
        outputs.setdefault(statement.cell.number or 0, []).extend(shown)
    stops = {each.cell.number or 0: fault.message for each, fault in run.faults.items() if not fault.error}
    return NotebookOutputs(outputs, stops)


def _not_run(why: object) -> Message:
    return text("The notebook was not run. {why}", why=why)
