"""Stand-ins for the modules through which a notebook talks to Colab, Google Drive, Kaggle and Otter."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.sandbox.guest import nose_tools, platforms
from grader.sandbox.guest.addresses import drive_link
from grader.sandbox.guest.commands import Commands
from grader.sandbox.guest.paths import CourseFiles, Paths

IDLE_COLAB_MODULES = ("output", "auth", "data_table", "sheets", "widgets", "patches", "runtime", "errors")
# In place of a password or a token.
SECRET = "secret"


class Idle:
    """Can be called, entered with `with` and asked for any attribute, and does nothing."""

    def __call__(self, *args: Any, **kwargs: Any) -> Idle:
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __enter__(self) -> Idle:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __bool__(self) -> bool:
        return False

    def _ipython_display_(self) -> None:
        """As a cell's last value, it shows nothing."""


class StandIn(ModuleType):
    """A module in which any function that was not given does nothing, and any exception class exists."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (Exception,), {}) if name.endswith(("Error", "Exception")) else Idle()


def install_stand_ins(paths: Paths, course_files: CourseFiles, commands: Commands) -> None:
    _install_colab(paths, course_files)
    _install_gdown(paths, course_files, commands)
    _install_kaggle(paths, course_files)
    # The self-check cell must not start grading inside a run that is being graded.
    install_module("grader")
    _install_test_tools()


def install_module(name: str, **content: Any) -> None:
    """Make `name` import as a StandIn that has `content`. Its parent must be loaded."""
    module = sys.modules[name] = StandIn(name)
    vars(module).update(content, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def _install_test_tools() -> None:
    """Stand in for nose and Otter. The grader runs Otter's tests itself, so its `check` does nothing."""
    for name in ("otter", "otter.test_files", "otter.check", "otter.export", "otter.api", "nose"):
        install_module(name)
    tools = sys.modules["nose.tools"] = ModuleType("nose.tools")
    vars(tools)["__getattr__"] = nose_tools.tool
    vars(sys.modules["nose"])["tools"] = tools


def _install_colab(paths: Paths, course_files: CourseFiles) -> None:
    def mount(mountpoint: str = "/content/drive", *args: Any, **kwargs: Any) -> None:
        drive = Path(paths.inside(mountpoint), "MyDrive").absolute()
        drive.mkdir(parents=True, exist_ok=True)
        if platforms.IS_POSIX and not drive.with_name("My Drive").exists():
            drive.with_name("My Drive").symlink_to(drive)

    def upload(*args: Any, **kwargs: Any) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in course_files.originals if path.is_file()}

    try:
        # A namespace package that protobuf shares, so it must not be hidden.
        importlib.import_module("google")
    except ImportError:
        sys.modules["google"] = ModuleType("google")
        sys.modules["google"].__path__ = []
    install_module("google.colab")
    install_module("google.colab.drive", mount=mount)
    install_module("google.colab.files", upload=upload)
    install_module("google.colab.userdata", get=lambda key: SECRET)
    for name in IDLE_COLAB_MODULES:
        install_module(f"google.colab.{name}")


def _install_gdown(paths: Paths, course_files: CourseFiles, commands: Commands) -> None:
    def download(url: str | None = None, output: Any = None, *args: Any, **kwargs: Any) -> str | None:
        return commands.download(drive_link(kwargs.get("id") or url or ""), output and os.fspath(output))

    def cached_download(url: str | None = None, path: Any = None, *args: Any, **kwargs: Any) -> str | None:
        return download(url, path, **kwargs)

    def download_folder(
        url: Any = None, id: Any = None, output: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        return [str(copy) for copy in course_files.copy_into(Path(paths.inside(output or "data")))]

    install_module(
        "gdown", download=download, cached_download=cached_download, download_folder=download_folder
    )


def _install_kaggle(paths: Paths, course_files: CourseFiles) -> None:
    def download(handle: str, path: str | None = None, **options: Any) -> str:
        folder = Path(paths.inside(options.get("output_dir") or f"/kaggle/input/{handle.split('/')[-1]}"))
        course_files.copy_into(folder)
        return str(folder / (path or ""))

    def load(adapter: Any, handle: str, path: str, **options: Any) -> Any:
        pandas = importlib.import_module("pandas")
        return pandas.read_csv(download(handle, path), **options.get("pandas_kwargs") or {})

    downloads = dict.fromkeys(("dataset_download", "competition_download"), download)
    install_module("kagglehub", **downloads, dataset_load=load, load_dataset=load)
    install_module(
        "kaggle_secrets", UserSecretsClient=type("Secrets", (Idle,), {"get_secret": lambda *_: SECRET})
    )
