"""Runs shell commands. They find the course's files, downloads of those are answered, and installers do nothing."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

from grader.sandbox.guest import platforms
from grader.sandbox.guest.addresses import drive_link
from grader.sandbox.guest.paths import CourseFiles, Paths, copy_quietly, exists
from grader.sandbox.guest.root import is_own_root

INSTALLER = re.compile(
    r"(sudo\s+)?(\S*python[\d.]*\s+-m\s+)?(\S*/)?(pip[\d.]*|uv|conda|mamba|apt|apt-get|git|kaggle|npm|nvidia-smi)(\s|$)"
)
SHELL_MAGICS = ("bash", "sh", "shell")
DOWNLOADERS = {"gdown", "wget", "curl"}
# Each with its options that name the folder to unpack into.
UNPACKERS = {"unzip": ("-d",), "tar": ("-C", "--directory")}
# With these, the files do not land as they lie in the archive.
OTHER_LAYOUT = {"unzip": r"-[a-z]*[jlp][a-z]*", "tar": r"-?[a-z]?[ctO][a-z]{0,2}f|--(strip|transform|list).*"}
CHANGERS = ("mv", "rm", "rmdir", "mkdir", "touch", "cd")
OUTPUT_OPTION = re.compile(r"-[a-zA-Z]*[Oo]|--output|--output-document|>")
FOLDER_OPTIONS = ("-P", "--directory-prefix")
# The option -O of curl takes no value, so it is followed by a link or another option.
NO_PATH = re.compile(r"://|^-")
# A quoted string, or else what separates two commands.
SEPARATOR = re.compile(r"""'[^']*'|"[^"]*"|(&&|;|\n)""")
OWN_FOLDER = re.compile(r"(?<![\w./])/(content|kaggle|tmp)\b(/[\w.-]+)*")
WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\<>|;&()])+""")


class Commands:
    def __init__(self, paths: Paths, course_files: CourseFiles) -> None:
        self._paths = paths
        self._course_files = course_files

    def run(self, script: str) -> subprocess.CompletedProcess[str]:
        """Run `script` in bash, as Colab does. The result's `stdout` holds its errors too."""
        return subprocess.run(
            self.prepared(script),
            shell=True,
            executable=shutil.which("bash") if platforms.IS_POSIX else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def show(self, script: str) -> int:
        """Run `script`, print its output, and return its exit status."""
        done = self.run(script)
        print(done.stdout, end="")
        return done.returncode

    def prepared(self, script: str) -> str:
        """Do the script's downloads, and return what is left of it without those and its installs."""
        commands = re.split("\0", SEPARATOR.sub(lambda m: f"\0{m[1]}\0" if m[1] else m[0], script))
        commands[::2] = [self._remainder(command) for command in commands[::2]]
        prepared: str = self.with_course_files("".join(commands))
        return prepared

    def with_course_files(self, arguments: Any) -> Any:
        """Return a command for `subprocess`, in which each path to a course file leads to that file."""
        if isinstance(arguments, str):
            return WORD.sub(lambda word: self._quoted_course_file(word[0]), arguments)
        if isinstance(arguments, (list, tuple)):
            return [*arguments[:1], *(self._course_file_at(each) or each for each in arguments[1:])]
        return arguments

    def _quoted_course_file(self, word: str) -> str:
        with contextlib.suppress(ValueError):
            if found := self._course_file_at("".join(shlex.split(word))):
                return shlex.quote(found)
        return word

    def _course_file_at(self, path: Any) -> str | None:
        """If `path` names a course file that lies elsewhere, put a copy there, since the command may change it."""
        if not isinstance(path, (str, os.PathLike)) or not re.fullmatch(r"[^$`*=]*\.\w+", os.fsdecode(path)):
            return None
        place, original = self._paths.inside(path), self._paths.for_reading(path)
        if exists(place) or not exists(original) or "://" in os.fsdecode(path):
            return None
        copy_quietly(Path(original), Path(place))
        return os.fsdecode(place)

    def download(self, link: str, output: str | None = None) -> str | None:
        """Copy the course file that `link` points at, as a download would, and return where it went."""
        original = self._course_files.linked(link)
        if original is None:
            return output
        target = output or original.name
        if target.endswith("/") or Path(target).is_dir():
            target = f"{target}/{original.name}"
        copy_quietly(original, Path(self._paths.inside(target)))
        return target

    def _remainder(self, command: str) -> str:
        """Do one command's download, if it is one, and return what the shell should run in its place."""
        if INSTALLER.match(command.strip()):
            return "true"
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            return command
        if words and words[0] in DOWNLOADERS:
            return self._after_download(command, words)
        if words and words[0] in UNPACKERS and self._unpacks_shared(words):
            return "true"
        if words and (self._course_files.shared.real_paths or self._course_files.folders):
            self._prepare_shared(words)
            # It would not look into links.
            command = re.sub(r"^\s*find(?=\s)", "find -L", command)
        if len(words) > 2 and words[0] in ("cp", "mv") and not any("*" in word for word in words):
            sources = [self._paths.for_reading(word) for word in words[1:-1]]
            target = self._paths.for_writing(words[-1] + ("/." if words[-1].endswith("/") else ""))
            return shlex.join([words[0], *sources, target])
        if is_own_root(self._paths.home):
            return command
        return OWN_FOLDER.sub(lambda folder: str(self._paths.inside(folder[0])), command)

    def _unpacks_shared(self, words: list[str]) -> bool:
        program, *words = (part for word in words for part in word.split("=", 1))
        if any(re.fullmatch(OTHER_LAYOUT[program], word) for word in words):
            return False
        target = next((value for option, value in zip(words, words[1:]) if option in UNPACKERS[program]), ".")
        archives = [*words, *(f"{word}.zip" for word in words if program == "unzip")]
        return any(self._course_files.shared.unpack(archive, target) for archive in archives)

    def _prepare_shared(self, words: list[str]) -> None:
        """Put the course folders that a command names in place, and make what it may change the run's own."""
        # What these name may be a folder of the notebook's own, which has the name of the course's.
        may_be_new = {"mkdir": words[1:], "rm": words[1:], "cp": words[-1:], "mv": words[-1:]}.get(
            words[0], []
        )
        for word in words[1:]:
            if word not in may_be_new and words[0] not in UNPACKERS:
                self._paths.place_folder(word.partition("*")[0])
            if words[0] in CHANGERS:
                folder = word if words[0] == "cd" else str(Path(word).parent)
                for each in glob.glob(self._paths.inside(folder)):  # noqa: PTH207
                    self._course_files.shared.open_folder(Path(each).absolute())

    def _after_download(self, command: str, words: list[str]) -> str:
        """Do the download of wget, curl or gdown, and return what the shell should run in its place."""
        words = [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        pairs = [(option, value) for option, value in zip(words, words[1:]) if not NO_PATH.search(value)]
        outputs = [value for option, value in pairs if OUTPUT_OPTION.fullmatch(option)]
        outputs += [f"{value}/" for option, value in pairs if option in FOLDER_OPTIONS]
        output = next(iter(outputs), None)
        links = [drive_link(word) if words[0] == "gdown" else word for word in words[1:] if word != output]
        links = [link for link in links if self._course_files.linked(link)]
        if links and "|" in words:
            return (
                f"cat {shlex.quote(str(self._course_files.linked(links[0])))} |{command.partition(' |')[2]}"
            )
        for link in links or [output or ""]:
            self.download(link, output)
        return "true"
