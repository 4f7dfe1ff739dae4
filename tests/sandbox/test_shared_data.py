import io
import os
import shutil
import zipfile

import pytest

from grader.assignment.catalogue import find
from grader.assignment.files import digest_of
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import InputError
from tests.helpers import assignment, graded, losses, notebook, real_path

CHECKS = "@check(needs='done', points=1)\ndef done(student):\n    assert student.done == 1"
SETTINGS = "".join(
    f"[files.f{number}]\nnames = ['{name}']\n"
    for number, name in enumerate(["pictures", "faces.zip", "net.pth"])
)


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with zipfile.ZipFile(faces := io.BytesIO(), "w") as archive:
        for number in range(1001):
            archive.writestr(f"faces/{number}.jpg", "face")
    files = {"pictures/owl/1.jpg": "owl", "pictures/wren/1.jpg": "wren", "answers.csv": "secret"}
    files |= {"faces.zip": faces.getvalue(), "net.pth": ""}
    folder = assignment(tmp_path, CHECKS, SETTINGS, {f"data/{name}": each for name, each in files.items()})
    os.truncate(folder / "data/net.pth", 20 << 20)
    return folder


READS = """
import glob, os, posix, shutil, zipfile
from pathlib import Path
assert len(list(Path("/content").rglob("*.jpg"))) == sum("1.jpg" in names for _, _, names in os.walk(".")) == 2
assert sorted(glob.glob("../input/birds/pictures/*/1.jpg"))[0] == "../input/birds/pictures/owl/1.jpg"
assert Path("/content/pictures/owl/1.jpg").resolve().read_text() == open("any/root/pictures/owl/1.jpg").read()
assert os.path.getsize(os.path.expanduser("~/.cache/torch/hub/checkpoints/net.pth")) == 20 << 20
os.makedirs("split/pictures/owl")
assert os.listdir("split/pictures/owl") == []
!wget https://example.org/faces.zip -O tmp.zip
!unzip -q tmp.zip -d one && rm tmp.zip
zipfile.ZipFile("/content/drive/MyDrive/faces.zip").extractall("two")
shutil.unpack_archive("faces.zip")
assert [len(list(Path(each).rglob("*.jpg"))) for each in ("one", "two", "faces")] == [1001] * 3
assert os.path.realpath("one/faces/1.jpg") == os.path.realpath("two/faces/1.jpg")
!unzip -qj faces -d flat
assert len(os.listdir("flat")) == 1001
open("any/root/pictures/list.txt", "w").close()
assert sorted(os.listdir("any/root/pictures")) == ["list.txt", "owl", "wren"]
found = !find /content/drive/MyDrive/pictures -name 1.jpg
assert len(found) == 2
"""
CHANGES = """
Path("net.pth").write_text("own"), Path("pictures/owl/1.jpg").write_text("own")
with open("faces/1.jpg", "a") as file:
    file.write("s")
assert [Path(each).read_text() for each in ("net.pth", "faces/1.jpg", "two/faces/1.jpg")] == ["own", "faces", "face"]
shutil.move("faces/2.jpg", "2.jpg"), os.remove("faces/3.jpg"), os.mkdir("faces/new")
!mkdir moved && mv pictures/wren/* moved/
assert (os.listdir("moved"), os.listdir("pictures/wren"), len(os.listdir("faces"))) == (["1.jpg"], [], 1000)
shutil.rmtree("pictures"), shutil.rmtree("one/faces"), shutil.rmtree("two")
refused = 0
for path, flags in [("/answers.csv", os.O_RDONLY), ("/pictures/owl/1.jpg", os.O_WRONLY), ("/net.pth", os.O_RDWR)]:
    try:
        posix.open({data} + path, flags)
    except PermissionError:
        refused += 1
done = refused / 3
"""


@pytest.mark.parametrize("own_root", "10")
def test_shared_data_is_found_anywhere_and_a_run_changes_only_its_own_view(course, monkeypatch, own_root):
    monkeypatch.setenv("GRADER_OWN_ROOT", own_root)
    before = digest_of(course / "data")
    code = READS + CHANGES.replace("{data}", real_path(course / "data"))
    result = graded(course.parent, notebook(code), assignment=course, limits={"disk_mb": 1})
    assert ([(each.message, each.place.code) for each in result.errors], losses(result)) == ([], {})
    assert digest_of(course / "data") == before


@pytest.mark.parametrize(("trust", "status"), [(False, "unscored"), (True, "passed")])
def test_writing_to_the_original_costs_nothing_and_reaches_no_other_run(course, trust, status):
    code = "import os\ndone = open(os.path.realpath('pictures/owl/1.jpg'), 'w').write('x')"
    result = graded(course.parent, notebook(code), assignment=course, trust=trust)
    assert (result.checks[0].status, (course / "data/pictures/owl/1.jpg").read_text()) == (status, "owl")


@pytest.mark.parametrize(("make", "why"), [(os.symlink, "a link out of"), (shutil.copy, "the answer key")])
def test_a_folder_that_would_expose_the_key_is_refused(course, make, why):
    make(course / "data/answers.csv", course / "data/pictures/owl/labels.csv")
    with pytest.raises(InputError, match=f"labels.csv is {why}"):
        find(course).data_copy(with_key=False)


def test_an_archive_that_holds_the_key_is_refused(course):
    with zipfile.ZipFile(course / "data/faces.zip", "a") as archive:
        archive.write(course / "data/answers.csv", "labels.csv")
    with pytest.raises(InputError, match=r"faces\.zip/labels\.csv is the answer key"):
        graded(course.parent, notebook("done = 1"), assignment=course)


def test_shared_data_counts_in_the_fingerprint_and_goes_into_bundles(course):
    first = Grader(find(course), Options())
    assert not first.assignment.data.files
    assert first.assignment.data_copy(with_key=False)["pictures/wren/1.jpg"] == b"wren"
    (course / "data/pictures/owl/2.jpg").write_text("owl")
    assert Grader(find(course), Options()).fingerprint != first.fingerprint


def test_a_broken_archive_is_named(course):
    (course / "data/faces.zip").write_bytes(bytes(17 << 20))
    with pytest.raises(InputError, match=r"faces\.zip cannot be unpacked"):
        graded(course.parent, notebook("done = 1"), assignment=course)
