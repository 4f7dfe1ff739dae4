"""`grade new --online` fetches what the solution downloads, here from a server of the test's own."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from grader.assignment.folder import Assignment
from grader.cli import main
from grader.derive import downloads
from grader.sandbox.guest.addresses import DRIVE_DOWNLOAD, address_of, drive_link
from tests.derive.test_finding import marked
from tests.helpers import graded, notebook, statuses, write

FILES = {"/first.txt": b"my%20numbers.csv", "/my%20numbers.csv": b"x\n31\n47\n", "/cut": b"abc"}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.asked.append(self.path)
            content = FILES.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", len(content) + (self.path == "/cut"))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_the_solution_downloads_once_and_students_get_that_offline(server, tmp_path, capsys):
    cells = [
        f"from urllib.request import urlopen\nbase = '{server.url}/'\nurlopen(base + 'absent')",
        "link = base + urlopen(base + 'first.txt').read().decode()",
        marked("#<\ntotal = sum(map(int, urlopen(link).read().split()[1:]))\n#>\nprint(total)"),
    ]
    command = [
        "new",
        str(tmp_path / "hw"),
        "--from",
        str(write(tmp_path / "s", {"s.ipynb": notebook(*cells)})),
    ]
    main(command)
    assert f"{server.url}/first.txt: pass --online" in capsys.readouterr().out
    assert not server.asked
    main([*command, "--online"])
    assert "/absent: HTTP Error 404" in capsys.readouterr().out
    assert sorted(server.asked) == ["/absent", "/first.txt", "/my%20numbers.csv"]

    link, add_up = f"{server.url}/my numbers.csv", "total = sum(map(int, open({!r}).read().split()[1:]))"
    ways = [
        f"import pandas\ntotal = pandas.read_csv('{link}').x.sum()",
        f"import requests\ntotal = sum(map(int, requests.get('{link}').text.split()[1:]))",
        f"import os\nos.system('wget -q -P in \"{link}\"')\n" + add_up.format("in/my numbers.csv"),
        f"import os\nos.system('curl -L \"{link}\" | cat > b')\n" + add_up.format("b"),
        f"import gdown\ngdown.download('{link}', 'c')\n" + add_up.format("c"),
    ]
    bundled = write(tmp_path / "bundled", Assignment(tmp_path / "hw").whole_copy())
    for way in ways:
        assert statuses(graded(tmp_path, notebook(way), assignment=bundled)) == {"total": "passed"}, way
    elsewhere = notebook(f"import urllib.request as u\ntotal = len(u.urlopen('{server.url}/cut').read())")
    assert statuses(graded(tmp_path, elsewhere, assignment=bundled)) == {"total": "failed"}
    assert len(server.asked) == 3


def test_only_a_whole_file_from_the_web_is_kept(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "LARGEST_FILE", 10)
    on_disk = (write(tmp_path, {"mine.txt": "mine"}) / "mine.txt").as_uri()
    wanted = [on_disk, f"{server.url}/cut", f"{server.url}/first.txt"]
    failures = downloads.download_all(tmp_path / "hw", lambda: wanted, lambda doing: None)
    for address, why in zip(wanted, ("not an http", "ended before", "is over"), strict=True):
        assert why in failures[address]
    assert not (tmp_path / "hw").exists()


def test_every_link_to_a_file_on_drive_has_one_address():
    file = "1abcdefghijklmnopqrstuvwxyz_-0"
    links = [
        file,
        f"https://drive.google.com/uc?id={file}",
        f"https://drive.google.com/file/d/{file}/view?usp=sharing",
    ]
    assert {address_of(drive_link(each)) for each in links} == {DRIVE_DOWNLOAD + file}
