"""What works in Colab or on Kaggle works here, whether or not the system lets a kernel have its own root."""

import json
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from grader.code.statements import given_statements
from grader.model.settings import Limits
from grader.sandbox.guest import landlock
from grader.sandbox.host.protocol import SandboxSpec
from grader.sandbox.host.python import own_python
from grader.sandbox.host.sandbox import Sandbox
from tests.helpers import GRADE, PREDICT, environment, graded, ids, notebook, write

HAS_NAMESPACES = subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode == 0
START = "import glob, io, multiprocessing, os, pathlib, shutil, subprocess, sys, tempfile"
TEST = "game_of_thrones_test.csv"
EVERYWHERE = [
    "os.makedirs('/content/a/b'); open('/content/a/b/c', 'w').close(); shutil.rmtree('/content/a')\nassert not os.path.exists('a')",
    "os.makedirs('/home/ann/a'); shutil.rmtree('/home/ann/a')",
    "os.mkdir('/content/drive/MyDrive/ml/out'); os.rmdir('/content/drive/MyDrive/ml/out')",
    "import sqlite3\nsqlite3.connect('/content/a.db').execute('create table t (x)')\nassert os.path.getsize('a.db')",
    "sqlite3.dbapi2.connect(database='/tmp/b.db').execute('create table t (x)')",
    "open(b'/content/bytes', 'w').close(); os.remove('bytes')",
    "if os.path.exists('/content/out/submission.csv'):\n    os.remove('/content/out/submission.csv')",
    "sqlite3.connect(':memory:').execute('create table t (x)')",
    "with tempfile.NamedTemporaryFile(dir='/tmp', delete=False) as file:\n    os.replace(file.name, '/content/moved')",
    "with tempfile.TemporaryDirectory(dir='/content') as folder:\n    pathlib.Path(folder, 'a').touch()",
    "!echo 1 > /tmp/one\nassert open('/tmp/one').read() == '1\\n'",
    "assert pathlib.Path(sys.executable).resolve(strict=True).is_file()",
    "import getpass\nassert getpass.getuser()",
    "def double(x):\n    return 2 * x\nwith multiprocessing.get_context('spawn').Pool(1) as pool:\n    assert pool.map(double, [1]) == [2]",
    "from multiprocessing.shared_memory import SharedMemory\nmemory = SharedMemory(create=True, size=8)\nmemory.buf[0] = 7\nsame = SharedMemory(memory.name)\nassert same.buf[0] == 7\nmemory.unlink()",
    "import matplotlib.pyplot as plt\nplt.plot([1]); plt.savefig('/content/plot', bbox_inches='tight')\nassert plt.imread('plot.png').ndim == 3",
    "plt.savefig('a.pdf'); plt.savefig('a.svg'); plt.savefig(picture := io.BytesIO(), format='jpg')\nassert picture.getvalue()",
    f"assert {TEST!r} in [name for _, _, names in os.walk('/kaggle/input') for name in names]",
    "assert len(glob.glob('/kaggle/input/my-data/*.csv')) == 3",
    "os.listdir('/kaggle/working')",
    f"import kagglehub\nassert {TEST!r} in os.listdir(kagglehub.competition_download('got'))",
    "assert len(kagglehub.dataset_load(kagglehub.KaggleDatasetAdapter.PANDAS, 'ann/got', 'test.csv')) == 389",
    f"from google.colab import drive\ndrive.mount('/content/drive')\nassert {TEST!r} in os.listdir('/content/drive/My Drive')",
    "open('/content/drive/My Drive/note', 'w').close()\nassert os.path.exists('drive/MyDrive/note')\ndrive.flush_and_unmount()",
    "from google.colab import errors, output, runtime, userdata\nos.environ['KEY'] = userdata.get('key')",
    "with output.temporary():\n    runtime.unassign()",
    "try:\n    1 / 0\nexcept (errors.Error, userdata.SecretNotFoundError, ZeroDivisionError):\n    pass",
    "import gdown\nassert [os.path.isfile(path) for path in gdown.download_folder(id='1', output='got')] == [True] * 3",
]
# No patch reaches into another program, or into a library's own C code.
WITH_OWN_ROOT = [
    "subprocess.run('echo 1 > /content/one; cp /content/one /tmp/two; mv /tmp/two /kaggle/working', shell=True, check=True)",
    "import ctypes\nassert ctypes.CDLL(None).rename(b'/kaggle/working/two', b'/content/three') == 0",
    "subprocess.run([sys.executable, '-c', 'import numpy; numpy.loadtxt(\"/content/three\")'], check=True)",
]
WITH_MANAGER = "labels = multiprocessing.Manager().dict(column='book4')"


@pytest.fixture
def grade(tmp_path, data):
    return lambda *cells: graded(tmp_path, notebook(START, *cells), data=data, assignment="game_of_thrones")


@pytest.mark.parametrize("own_root", [True, False])
def test_ordinary_files_processes_and_services_work(grade, monkeypatch, own_root):
    monkeypatch.setenv("GRADER_OWN_ROOT", str(int(own_root)))
    result = grade(*EVERYWHERE, *(WITH_OWN_ROOT if own_root and HAS_NAMESPACES else ()), PREDICT)
    assert [(error.place.code, error.message) for error in result.errors] == []
    assert (result.score, result.flags) == (5, [])


@pytest.mark.skipif(
    landlock.abi() < landlock.OWN_SOCKETS_SINCE, reason="this Landlock cannot confine `connect`"
)
def test_a_manager_works_where_its_socket_can_be_confined(grade):
    result = grade(WITH_MANAGER, PREDICT.replace("'book4'", "labels['column']"))
    assert (result.score, result.errors) == (5, [])


def test_a_refusal_that_may_have_cost_points_is_told_and_flagged(grade, monkeypatch):
    monkeypatch.setenv("GRADER_LANDLOCK_ABI", "8")
    result = grade(WITH_MANAGER, PREDICT.replace("'book4'", "labels['column']"))
    assert "confinement_refused" in ids(result.notes)
    assert [(flag.id, flag.place.cell) for flag in result.flags] == [("confinement_refused", 2)]


def test_a_refusal_that_cost_nothing_needs_no_attention(grade, monkeypatch):
    monkeypatch.setenv("GRADER_LANDLOCK_ABI", "8")
    assert grade(WITH_MANAGER, PREDICT).flags == []


def test_files_that_were_handed_in_displace_neither_folders_nor_libraries(tmp_path):
    libraries = write(tmp_path / "site-packages", {"helper.py": "VALUE = 1"})
    python = replace(own_python(), folders=(*own_python().folders, str(libraries)))
    files = {"../dev": b"", f"..{libraries}/helper.py": b"VALUE = 2"}
    code = f"assert open({str(libraries / 'helper.py')!r}).read() == 'VALUE = 1'"
    with closing(Sandbox(SandboxSpec(python, Limits(), 0, files=files), given_statements(code))) as sandbox:
        assert sandbox.run_base().faults == {}


@pytest.mark.skipif(not HAS_NAMESPACES, reason="the test needs a namespace to imitate such a system")
def test_a_system_that_refuses_a_namespace_halfway_still_grades(tmp_path, data):
    """As on Ubuntu 24.04, `unshare` succeeds here and writing the user map then fails."""
    write(tmp_path, {"s.ipynb": notebook("import posix\nassert not posix.access('/.system', 0)", PREDICT)})
    script = 'mount -o remount,bind,ro /proc && exec "$@"'
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", *GRADE, "s.ipynb", "--data", data, "--json"]
    record = json.loads(subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True).stdout)
    assert (record["score"], record["errors"]) == (5, [])
