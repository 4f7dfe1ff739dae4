"""The file system as a notebook expects it: its own folder stands for /content, Drive and any other place.

Where the kernel has a root of its own, /content, /kaggle and /tmp are real for every library and program. The
patches here do what no folder can: they find a course file by its name, and stand in for the folders of the
student's own machine. Elsewhere they stand in for those three as well.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import re
import stat
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

from grader.sandbox.guest import platforms
from grader.sandbox.guest.addresses import address_of
from grader.sandbox.guest.patches import redirect, replace, when_imported
from grader.sandbox.guest.root import SYSTEM_ROOT, is_own_root
from grader.sandbox.guest.shared_data import SharedData, link

SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/etc", "/usr", "/lib", "/lib64", "/bin", "/System", "/Library")
# Keeps the data files as they were given, whatever the notebook does to its own copies.
COURSE_FOLDER, DOWNLOADS_FOLDER = ".course", ".downloads"
# Browsers and Drive number their copies: "train (1).csv".
COPY_NUMBER = re.compile(r" ?\(\d+\)(?=\.\w+$)")
# Where a notebook may expect the course files to lie already.
DATA_FOLDER = re.compile(r"/(My ?Drive|kaggle/input)(/|$)")
# These open files without Python's help: module, function, the path's position, and whether it writes.
NATIVE_FILE_ACCESS = (
    ("polars", "read_csv", 0, False),
    ("polars", "scan_csv", 0, False),
    ("polars", "DataFrame.write_csv", 1, True),
    ("xgboost", "Booster.save_model", 1, True),
    ("xgboost", "Booster.load_model", 1, False),
    ("catboost", "CatBoost.save_model", 1, True),
    ("catboost", "CatBoost.load_model", 1, False),
    ("lightgbm", "Booster.save_model", 1, True),
    ("torch", "save", 1, True),
    ("torchvision.io.image", "read_file", 0, False),
    ("cv2", "imread", 0, False),
    ("h5py", "File.__init__", 1, False),
)
exists = functools.partial(os.access, mode=os.F_OK)


def copy_quietly(original: Path, copy: Path) -> None:
    """Copy a file without `open`, so that the copy does not count as the notebook's own output."""
    # `is_symlink` may ask `os.path.islink`, which denies links to shared data.
    if stat.S_ISLNK(original.lstat().st_mode) or original.is_dir():
        link(original, copy)
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    content = original.read_bytes()
    with io.BufferedWriter(io.FileIO(copy, "w")) as target:
        target.write(content)


class CourseFiles:
    """The assignment's data files, found by any of their names or by their Google Drive id, and its downloads."""

    def __init__(self, home: Path, files: list[dict[str, Any]], downloads: list[tuple[str, str]]) -> None:
        self._by_address = {
            address: home / DOWNLOADS_FOLDER / str(number) / name
            for number, (address, name) in enumerate(downloads)
        }
        self._wanted: set[str] = set()
        self.originals = [home / COURSE_FOLDER / file["names"][0] for file in files]
        pairs = list(zip(files, self.originals))
        self._by_name = {name.lower(): path for file, path in pairs for name in file["names"]}
        self.folders: dict[str, Path] = {
            name.lower(): path for file, path in pairs if file["is_folder"] for name in file["names"]
        }
        self.shared = SharedData(home, files, self.originals)
        self._by_id = {file["drive_id"]: path for file, path in pairs if file["drive_id"]}

    def named(self, path: str) -> Path | None:
        """Return the course file whose name `path` ends with, if any."""
        return self._by_name.get(COPY_NUMBER.sub("", re.split(r"[\\/]", path)[-1]).lower())

    def folder_in(self, path: str) -> tuple[Path, Path] | None:
        """Return the course folder that a path such as "any/root/MNIST/raw" leads through, and "any/root/MNIST".

        There is none if the notebook has made its own there, or if the rest of the path is not in it.
        """
        parts = Path(path).parts if self.folders else ()
        for end, part in enumerate(parts, 1):
            folder, place = self.folders.get(part.lower()), Path(*parts[:end])
            if folder and not exists(place) and exists(folder.joinpath(*parts[end:])):
                return folder, place
        return None

    def linked(self, link: str, method: str = "GET") -> Path | None:
        """Return the file that a URL or a Drive id points at. If there is none, note the address as wanted."""
        address = address_of(link) if method in ("GET", "HEAD") else ""
        by_id = (path for drive_id, path in self._by_id.items() if drive_id in link)
        found = self._by_address.get(address) or next(by_id, None) or self.named(link.partition("?")[0])
        if address and not found:
            self._wanted.add(address)
        return found

    def take_wanted(self) -> list[str]:
        wanted, self._wanted = sorted(self._wanted)[:100], set()
        return wanted

    def copy_into(self, folder: Path) -> list[Path]:
        """Copy every course file into `folder`, as a download would, but over no file that is there."""
        folder.mkdir(parents=True, exist_ok=True)
        copies = [folder / original.name for original in self.originals]
        for original, copy in zip(self.originals, copies):
            if not exists(copy):
                copy_quietly(original, copy)
        return copies


class Paths:
    """Maps the paths that a notebook uses to real ones, and notes which files it writes."""

    def __init__(self, home: Path, course_files: CourseFiles, libraries: list[str], given: list[str]) -> None:
        self.home = home
        self._given = set(given)
        names = Counter(PurePosixPath(path).name for path in self._given)
        by_name = {PurePosixPath(path).name: path for path in self._given if not path.endswith(".py")}
        self._only_one_named = {name: path for name, path in by_name.items() if names[name] == 1}
        # An ordered set of paths from `home`, with the latest last.
        self.written: dict[str, None] = {}
        self._course_files, self._shared = course_files, course_files.shared
        real = [str(home), SYSTEM_ROOT, *libraries, *course_files.shared.real_paths]
        real += SYSTEM_FOLDERS if platforms.IS_POSIX else ()
        self._real_folders = tuple(folder + os.sep for folder in real)
        self._above_real_folders = {str(parent) for folder in real for parent in Path(folder).parents}

    def install(self) -> None:
        """Patch the standard library, and other libraries once they are imported, to use these paths."""
        real_open = builtins.open

        @functools.wraps(real_open)
        def redirected_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if set(mode) & set("wax"):
                file = self.for_writing(file, appends="a" in mode)
            else:
                file = self._for_opening(file)
                if "+" in mode and (target := self._in_home(file)):
                    self._shared.release(target, keeps_content=True)
            return real_open(file, mode, *args, **kwargs)

        vars(builtins)["open"] = vars(io)["open"] = redirected_open
        for name in ("stat", "lstat", "access", "readlink", "chmod", "utime", "listxattr", "getxattr"):
            redirect(os, name, self.for_reading)
        for name in ("listdir", "scandir"):
            redirect(os, name, self._for_listing)
        for name in ("makedirs", "rmdir", "truncate", "statvfs", "setxattr"):
            redirect(os, name, self.inside)
        for name in ("remove", "unlink"):
            redirect(os, name, self._for_removing)
        for name in ("rename", "replace"):
            redirect(os, name, lambda path: self._shared.opened(self._for_opening(path)), self.for_writing)
        for name in ("link", "symlink"):
            redirect(os, name, self.for_reading, self.for_writing)
        redirect(os, "mkdir", self._with_parents)
        redirect(os, "chdir", self._for_entering)
        self._redirect_low_level_open()
        self._shared.install(self.for_reading, self.inside)
        if not is_own_root(self.home):
            for module in ("sqlite3", "sqlite3.dbapi2"):
                when_imported(module, lambda sqlite: redirect(sqlite, "connect", self._with_parents))
        when_imported("pandas.io.common", lambda io: setattr(io, "check_parent_directory", lambda path: None))
        # numpy kept the real `open` for loadtxt and savetxt.
        when_imported(
            "numpy.lib._datasource", lambda numpy: numpy._file_openers._file_openers.update({None: open})
        )
        for module, name, position, writes in NATIVE_FILE_ACCESS:
            when_imported(module, functools.partial(self._redirect_native, name, position, writes))

    def _redirect_low_level_open(self) -> None:
        real_open = os.open

        @functools.wraps(real_open)
        def redirected_open(
            path: Any, flags: int, *args: Any, dir_fd: int | None = None, **kwargs: Any
        ) -> int:
            __tracebackhide__ = True
            if dir_fd is None:
                path = self._with_parents(path) if flags & os.O_CREAT else self.for_reading(path)
            return real_open(path, flags, *args, dir_fd=dir_fd, **kwargs)

        replace(os, "open", redirected_open)

    def _redirect_native(self, name: str, position: int, writes: bool, module: Any) -> None:
        owner, _, function = name.rpartition(".")
        places = [*[lambda argument: argument] * position, self.for_writing if writes else self.for_reading]
        redirect(getattr(module, owner) if owner else module, function, *places)

    def inside(self, path: Any) -> Any:
        """Return where `path` lies within the run's own folder. Libraries and system files stay where they are."""
        name = os.fspath(path) if isinstance(path, os.PathLike) else path
        if isinstance(name, bytes):
            return os.fsencode(self.inside(os.fsdecode(name)))
        if not isinstance(name, str) or not name or (name + os.sep).startswith(self._real_folders):
            return path
        name = re.sub(r"^[A-Za-z]:(?=[\\/])", "", name).replace("\\", "/")
        if not name.startswith("/") and ".." not in name:
            return name
        absolute = os.path.abspath(name)  # noqa: PTH100
        if (absolute + os.sep).startswith(self._real_folders):
            return absolute
        return str(self.home.joinpath(*PurePosixPath(Path(absolute).as_posix()).parts[1:]))

    def for_reading(self, path: Any) -> Any:
        """Return `inside(path)` or, if nothing is there, the course file or given file that it names."""
        inside = self.inside(path)
        if not isinstance(inside, (str, os.PathLike)) or exists(inside):
            return inside
        # Resolving a library's path goes through each folder above it.
        if os.fspath(path) in self._above_real_folders and exists(path):
            return path
        name = os.fsdecode(inside)
        if found := self._course_files.folder_in(name):
            folder, place = found
            return str(folder / Path(name).relative_to(place))
        return str(self._course_files.named(name) or self._given_file(name) or name)

    def place_folder(self, path: Any) -> None:
        """If `path` leads through a course folder that only seems to be there, link the folder there.

        Otherwise the first file written in it would make an empty folder, which hides the course's.
        """
        target = (
            self._in_home(self.inside(path)) if self._course_files.folders and platforms.IS_POSIX else None
        )
        if target and not exists(target) and (found := self._course_files.folder_in(str(target))):
            link(found[0], self._shared.opened(found[1]))

    def _for_opening(self, path: Any) -> Any:
        self.place_folder(path)
        return self.for_reading(path)

    def _given_file(self, path: str) -> Path | None:
        """Find the file that a path such as "drive/MyDrive/hw/data/a.h5" ends with, or the only one of its name."""
        parts = Path(path).absolute().parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next((each for each in endings if each in self._given), self._only_one_named.get(parts[-1]))
        return self.home / "content" / found if found else None

    def stop_finding_by_name(self) -> None:
        """Stop finding a given file by its name alone.

        A test that asks whether a file has been made must not be shown another of the same name.
        """
        self._only_one_named.clear()

    def for_writing(self, path: Any, *, appends: bool = False) -> Any:
        """Return `inside(path)`, with the folders above it made, and note it as written."""
        inside = self.inside(path)
        if target := self._in_home(inside):
            target.parent.mkdir(parents=True, exist_ok=True)
            self._shared.release(target, keeps_content=appends)
            # Drive has two names, one a link to the other.
            name = target.relative_to(self.home).as_posix().replace("/My Drive/", "/MyDrive/", 1)
            self.written.pop(name, None)
            self.written[name] = None
        return inside

    def _with_parents(self, path: Any) -> Any:
        """Return `inside(path)`. If it is absolute, make the folders above it: the student's machine had them."""
        inside = self.inside(path)
        is_absolute = isinstance(inside, (str, os.PathLike)) and Path(os.fsdecode(inside)).is_absolute()
        # The folder above may only seem to be there, as a course folder does.
        if (
            (is_absolute or self._shared.real_paths)
            and (target := self._in_home(inside))
            and not exists(target.parent)
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
        return self._shared.opened(inside)

    def _for_removing(self, path: Any) -> Any:
        """Return `inside(path)`, with an empty file there if it names a course file that is not.

        A course file seems to lie in every folder, so removing it from one must not fail.
        """
        self.place_folder(path)
        inside = self._with_parents(path)
        if self._in_home(inside) and not exists(inside) and self._course_files.named(os.fsdecode(inside)):
            io.FileIO(inside, "w").close()
        return inside

    def _for_listing(self, path: Any) -> Any:
        """Return `for_reading(path)`, with the course files copied in if the student's own copy held them.

        That is taken to hold of Drive, and of any folder in it or among Kaggle's inputs that the notebook has
        not made.
        """
        inside = self._for_opening(path)
        folder = self._in_home(inside)
        if folder and DATA_FOLDER.search(folder.as_posix()):
            if folder == self.home / "kaggle/input":
                folder /= "data"
            if not exists(folder) or folder.name in ("MyDrive", "My Drive"):
                self._course_files.copy_into(folder)
        return inside

    def _in_home(self, path: Any) -> Path | None:
        """Return the absolute path if it lies in the run's folder, or else None."""
        target = Path(os.fsdecode(path)).absolute() if isinstance(path, (str, os.PathLike)) else None
        return target if target and target.is_relative_to(self.home) else None

    def _for_entering(self, path: Any) -> Any:
        self.place_folder(path)
        inside = self.inside(path)
        # In the shared folder itself, nothing could be written and ".." would lead out of the run.
        if target := self._in_home(inside):
            self._shared.open_folder(target)
        if not exists(inside):
            Path(inside).mkdir(parents=True)
        return inside
