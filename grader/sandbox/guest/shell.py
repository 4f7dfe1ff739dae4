"""`!commands`. Downloads of course files are answered locally, and installers do nothing."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from grader.sandbox.guest.paths import CourseFiles, Paths
from grader.sandbox.guest.root import is_own_root

INSTALLER = re.compile(
    r"(sudo\s+)?(\S*python[\d.]*\s+-m\s+)?(\S*/)?(pip[\d.]*|uv|conda|mamba|apt|apt-get|git|kaggle|npm)(\s|$)"
)
DOWNLOADERS = {"gdown", "wget", "curl"}
OUTPUT_OPTIONS = {"-O", "-o", "--output", "--output-document", ">"}
# A quoted string, or else what separates two commands.
SEPARATOR = re.compile(r"""'[^']*'|"[^"]*"|(&&|;|\n)""")
OWN_FOLDER = re.compile(r"(?<![\w./])/(content|kaggle|tmp)\b(/[\w.-]+)*")


class Shell:
    def __init__(self, paths: Paths, course_files: CourseFiles) -> None:
        self._paths = paths
        self._course_files = course_files

    def run(self, script: str) -> str:
        """Run what is left of `script` without its installs and downloads, and return what it prints."""
        commands = re.split("\0", SEPARATOR.sub(lambda m: f"\0{m[1]}\0" if m[1] else m[0], script))
        commands[::2] = [self._remainder(command) for command in commands[::2]]
        if all(command.strip() in ("", "true") for command in commands[::2]):
            return ""
        done = subprocess.run(
            "".join(commands), shell=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        return done.stdout.decode(errors="replace")

    def download(self, link: str, output: str | None = None) -> str | None:
        """Copy the course file that `link` points at, as a download would, and return where it went."""
        original = self._course_files.linked(link)
        if original is None:
            return output
        target = output or original.name
        if target.endswith("/") or Path(target).is_dir():
            target = f"{target}/{original.name}"
        shutil.copyfile(original, target)
        # A download is not the notebook's own output.
        self._paths.written.pop(next(reversed(self._paths.written), ""), None)
        return target

    def _remainder(self, command: str) -> str:
        if INSTALLER.match(command.strip()):
            return "true"
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            return command
        if words and words[0] in DOWNLOADERS:
            words = [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
            after = zip(words, words[1:])
            output = next((b for a, b in after if a in OUTPUT_OPTIONS and "://" not in b), None)
            links = [word for word in words[1:] if word != output and self._course_files.linked(word)]
            for link in links or [output or ""]:
                self.download(link, output)
            return "true"
        if len(words) > 2 and words[0] in ("cp", "mv"):
            sources = [self._paths.for_reading(word) for word in words[1:-1]]
            target = self._paths.for_writing(words[-1] + ("/." if words[-1].endswith("/") else ""))
            return shlex.join([words[0], *sources, target])
        if is_own_root(self._paths.home):
            return command
        return OWN_FOLDER.sub(lambda folder: str(self._paths.inside(folder[0])), command)
