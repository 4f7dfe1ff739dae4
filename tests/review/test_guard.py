import http.client
import socket
import sys

import psutil
import pytest

from grader.cli import main
from tests.helpers import write
from tests.review.app import running


@pytest.fixture(scope="module")
def app(graded_once, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    write(folder, {"open.py": f"import sys; open({str(folder / 'opened')!r}, 'w').write(sys.argv[1])"})
    with running(
        graded_once.out, "--port", "0", BROWSER=f"{sys.executable} {folder / 'open.py'} %s"
    ) as started:
        started.opened = folder / "opened"
        yield started


def status(app, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(app.root.split("/")[2], timeout=60)
    spelled = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path.replace("TOKEN", app.token), body, spelled)
    return connection.getresponse().status


@pytest.mark.parametrize(
    "path",
    ["/", "/static/app.js", "/groups?check=plot", "/nothing", "/?token=", "/?token=%D1%8F", "/?token=TOKENx"],
)
def test_nothing_is_served_without_the_token(app, path):
    assert status(app, path) == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
@pytest.mark.parametrize(("method", "path"), [("GET", "/"), ("POST", "/undo")])
def test_another_sites_request_is_refused_even_with_the_token(app, method, path, headers):
    assert status(app, f"{path}?token=TOKEN", method, '{"number": 1}', **headers) == 403


def test_a_bad_request_is_refused_and_the_app_goes_on(app):
    assert status(app, "/mark?token=TOKEN", "POST", b"\xff[") == 400
    assert status(app, "/student?student=../class&token=TOKEN") == 404
    assert status(app, "/undo?token=TOKEN", "POST", '{"number": 0}') == 409
    assert status(app, "/?token=TOKEN") == 200


def test_it_listens_on_this_machine_only_and_opens_its_link(app):
    listening = [
        each for each in psutil.Process(app.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    assert app.opened.read_text() == app.link


def test_what_keeps_it_from_starting_is_named(course, capsys):
    assert main(["review", str(course.folder / "class")]) == 2
    assert "holds no results" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["review", str(course.out), "--port", str(taken.getsockname()[1])]) == 2
    assert "cannot be used" in capsys.readouterr().err
    (course.folder / "ridge").rename(course.folder / "elsewhere")
    assert main(["review", str(course.out)]) == 2
    assert "--assignment" in capsys.readouterr().err
